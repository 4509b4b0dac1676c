"""From a guess to the very frame that a probe shows, and its framing to a fraction of a sample."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from operator import itemgetter

from leaktrace.media.imaging.geometry import Matrix
from leaktrace.media.imaging.registration.alignment import Alignment, refine
from leaktrace.media.imaging.registration.warp import Warp
from leaktrace.media.video.index import FilmIndex
from leaktrace.media.video.pattern import VideoLayout
from leaktrace.media.video.read.epochs import FramePair, OriginalFrame
from leaktrace.media.video.read.framing import Framing, RegisteredFrame
from leaktrace.media.video.read.leak_frames import FramingGuess, LeakFrame
from leaktrace.media.video.read.original import OriginalFilm

# Misfits: a frame under the first is surely the film's, and one over the second is not.
_SURE, LOST = 0.15, 0.6
# A rival must do this much better, so that noise does not move what is right.
CLEARLY_BETTER = 0.93
_PROBES_TRIED, _STRETCHES_TRIED = 3, 3
_ROUGH_PIXELS, _FAIR_PIXELS = 4000, 16_000
# Seconds either way over which a moving camera may pass for a crop.
_CAMERA_REACH = 3.0
# Agreements this far under the best end the trial; and a tie is within this share of its shortfall.
_GIVEN_UP, _TIE = 0.1, 0.3
_CLEAR = 4.5


@dataclass(frozen=True)
class FrameMatch:
    probe: LeakFrame
    shot: OriginalFrame
    fit: Alignment
    framing: Framing
    ambiguous: bool = False
    """Other frames, framed otherwise, fit as well."""
    confirmed: bool = False
    """The mark shows that it is right."""

    @cached_property
    def laid(self) -> RegisteredFrame:
        return RegisteredFrame(self.probe.time, self.probe.luma, self.framing)

    @cached_property
    def misfit(self) -> float:
        return self.laid.misfit(self.shot)


@dataclass(frozen=True)
class Locator:
    original: OriginalFilm
    index: FilmIndex
    layout: VideoLayout
    clarity: Callable[[FramePair], float]
    """How plainly the mark is in a sighting, by a measure that uses no codeword."""

    def place(self, probes: Iterable[LeakFrame]) -> FrameMatch | None:
        """The first placement that is sure, or else the best of those of a few probes."""
        found: list[FrameMatch] = []
        for probe in probes:
            for guess in probe.guesses(self.index):
                if (each := self._settle(probe, guess)) and each.misfit < LOST:
                    if each.confirmed or (each.misfit < _SURE and not each.ambiguous):
                        return each
                    if self._clarity_of(each) > _CLEAR:
                        return replace(each, confirmed=True)
                    found.append(each)
                    if each.misfit < _SURE:
                        break
            if len({each.probe for each in found}) == _PROBES_TRIED:
                break
        return min(found, key=lambda each: each.misfit, default=None)

    def closest(
        self, laid: RegisteredFrame, stretches: Iterable[tuple[float, float]]
    ) -> OriginalFrame | None:
        """The frame in these stretches of the film that fits best."""
        shots = (shot for stretch in sorted(stretches) for shot in self.original.between(*stretch))
        return min(shots, key=laid.misfit, default=None)

    def _settle(self, probe: LeakFrame, guess: FramingGuess) -> FrameMatch | None:
        framing = self._framing(probe, Warp(guess.matrix))
        stretches = framing.likely_stretches(probe.luma, _STRETCHES_TRIED)
        if guess.landmark_time is not None:
            stretches.append((guess.landmark_time, guess.landmark_time))
        shot = self.closest(RegisteredFrame(probe.time, probe.luma, framing), stretches)
        found = shot and self._fit(probe, shot, guess.matrix, _ROUGH_PIXELS, _FAIR_PIXELS)
        if not (shot and found):
            return None
        if guess.landmark_time is not None:
            return self._follow_camera(found)
        # An outline is often exact, and fitting it to a blocky frame would only unsettle it.
        as_guessed = replace(found, fit=replace(found.fit, warp=framing.warp), framing=framing)
        if found.misfit > CLEARLY_BETTER * as_guessed.misfit:
            return as_guessed
        shot = self.closest(found.laid, [(shot.time - 0.2, shot.time + 0.2)]) or shot
        return self._fit(probe, shot, found.fit.matrix, self._finest)

    def _follow_camera(self, start: FrameMatch) -> FrameMatch | None:
        """Try the frames around, each with a framing of its own, since a pan looks like a shift."""
        tried = {start.shot.time: start}
        for step in (1, -1):
            last = start
            for shot in self._outward(start.shot, step):
                found = self._fit(start.probe, shot, last.fit.matrix, _FAIR_PIXELS)
                most = max(each.fit.agreement for each in tried.values())
                if not found or found.fit.agreement < most - _GIVEN_UP:
                    break
                last = tried[shot.time] = found
        best = max(tried.values(), key=lambda each: each.fit.agreement)
        # In a pure pan many frames fit alike, and only the mark, which stays put, tells them apart.
        tie = best.fit.agreement - _TIE * (1.02 - best.fit.agreement)
        rivals = [each for each in tried.values() if each.fit.agreement >= tie]
        clarity, clearest = max(
            ((self._clarity_of(each), each) for each in rivals), key=itemgetter(0)
        )
        best = clearest if clarity > _CLEAR else best
        fine = self._fit(start.probe, best.shot, best.fit.matrix, self._finest)
        return fine and replace(fine, ambiguous=len(rivals) > 2, confirmed=clarity > _CLEAR)

    def _outward(self, start: OriginalFrame, step: int) -> Iterator[OriginalFrame]:
        """The frames after (1) or before (-1) one, as far as a pan is followed."""
        if step > 0:
            yield from islice(
                self.original.between(start.time, start.time + _CAMERA_REACH), 1, None
            )
            return
        end = start.time
        while end > max(0, start.time - _CAMERA_REACH):
            second = [shot for shot in self.original.between(end - 1, end) if shot.time < end]
            yield from reversed(second)
            end = second[0].time if second else 0

    def _clarity_of(self, placement: FrameMatch) -> float:
        return self.clarity(placement.laid.on(placement.shot))

    @property
    def _finest(self) -> int:
        return 2 * math.prod(self.layout.samples)

    def _fit(
        self, probe: LeakFrame, shot: OriginalFrame, matrix: Matrix, *sizes: int
    ) -> FrameMatch | None:
        fit = None
        for pixels in sizes:
            if not (fit := refine(shot.frame.luma, probe.luma, matrix, pixels)):
                break
            matrix = fit.matrix
        return FrameMatch(probe, shot, fit, self._framing(probe, fit.warp)) if fit else None

    def _framing(self, probe: LeakFrame, warp: Warp) -> Framing:
        return Framing(warp, probe.luma.shape, self.index, self.layout)
