"""Following a leak through the film, frame by frame, across cuts and changes of speed."""

from leaktrace.media.video.read.epochs import FramePair, OriginalFrame
from leaktrace.media.video.read.framing import RegisteredFrame
from leaktrace.media.video.read.leak_frames import LeakFrame
from leaktrace.media.video.read.locating import CLEARLY_BETTER, LOST, FrameMatch, Locator

# A misfit of so many times the usual, and a little more, may follow a cut.
_SUSPECT, _NEGLIGIBLE = 2.0, 0.01
_FRAMES_BETWEEN_CHECKS = 4


class Backoff:
    """Spaces out a costly search that keeps failing. Times are the leak's."""

    def __init__(self, least: float, most: float) -> None:
        self._least, self._most = least, most
        self.reset()

    def reset(self) -> None:
        self._wait, self._next = self._least, -float("inf")

    def allows(self, time: float) -> bool:
        if time < self._next:
            return False
        self._next, self._wait = time + self._wait, min(2 * self._wait, self._most)
        return True


class Synchroniser:
    def __init__(self, locator: Locator, start: FrameMatch) -> None:
        self._locator, self._framing = locator, start.framing
        self._offset = start.shot.time - start.probe.time
        self._usual = start.misfit
        self._seeking, self._framing_anew = Backoff(0.2, 2.0), Backoff(2.0, 30.0)
        self._unchecked = 0
        self._lost_since: float | None = None
        self._in_doubt, self._framing_confirmed = False, start.confirmed

    def shift(self, sighting: FramePair, seconds: float) -> None:
        """The mark shows that a sighting was really this much later in the film."""
        if seconds:
            self._offset = sighting.shot.time + seconds - sighting.time

    def confirm(self) -> None:
        """The mark is plainly there, so the framing is right."""
        self._framing_confirmed = True

    def doubt(self) -> None:
        """The mark is missing, so the time or the framing may be wrong although they fit."""
        self._in_doubt = True

    def follow(self, probe: LeakFrame) -> FramePair | None:
        laid = RegisteredFrame(probe.time, probe.luma, self._framing)
        if laid.is_blank:
            return None
        shot, misfit = self._expected(laid)
        in_doubt, self._in_doubt = self._in_doubt, False
        suspect = misfit > min(LOST, _SUSPECT * self._usual + _NEGLIGIBLE)
        if (suspect or in_doubt) and self._seeking.allows(probe.time):
            other = self._locator.closest(laid, self._elsewhere(probe, misfit < LOST))
            if other and (better := laid.misfit(other)) < CLEARLY_BETTER * misfit:
                shot, misfit, self._offset = other, better, other.time - probe.time
        elif not (suspect or in_doubt):
            self._seeking.reset()

        if misfit < LOST:
            self._lost_since = None
        elif self._lost_since is None:
            self._lost_since = probe.time
        long_lost = self._lost_since is not None and probe.time > self._lost_since + 0.5
        unsure = in_doubt and not self._framing_confirmed
        if (long_lost or unsure) and self._framing_anew.allows(probe.time):
            found = self._locator.place([probe])
            if found and (found.confirmed or found.misfit < CLEARLY_BETTER * misfit):
                self._framing, self._offset = found.framing, found.shot.time - probe.time
                laid, shot, misfit = found.laid, found.shot, found.misfit
                self._usual = misfit
                self._framing_confirmed = found.confirmed
                if long_lost:
                    self._framing_anew.reset()
        if shot is None or misfit >= LOST:
            return None
        self._usual += 0.2 * (misfit - self._usual)
        return laid.on(shot)

    def _expected(self, laid: RegisteredFrame) -> tuple[OriginalFrame | None, float]:
        """The frame that is due, or the best one that can be reached from it downhill."""
        original = self._locator.original
        if not (due := original.at(laid.time + self._offset)):
            return None, 1.0
        best, least = due, laid.misfit(due)
        self._unchecked += 1
        if least > 1.2 * self._usual or self._unchecked >= _FRAMES_BETWEEN_CHECKS:
            self._unchecked = 0
            for step in (1, -1):
                while (shot := original.beside(best, step)) and (
                    misfit := laid.misfit(shot)
                ) < CLEARLY_BETTER * least:
                    best, least = shot, misfit
            if best is not due and least < LOST:
                self._offset = best.time - laid.time
        return best, least

    def _elsewhere(self, probe: LeakFrame, fits_here: bool) -> list[tuple[float, float]]:
        """Where else to look: only nearby, if the index too points here."""
        now = probe.time + self._offset
        stretches = self._framing.likely_stretches(probe.luma, 2)
        if fits_here and stretches and stretches[0][0] - 0.3 <= now <= stretches[0][1] + 0.3:
            return stretches[:1]
        return stretches
