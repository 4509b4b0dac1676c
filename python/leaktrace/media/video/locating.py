"""From a guess to the very frame that a probe shows, and its framing to a fraction of a sample."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from leaktrace.media.picture.alignment import Alignment, refine
from leaktrace.media.picture.geometry import Matrix
from leaktrace.media.video.epochs import Shot, Sighting
from leaktrace.media.video.framing import Framing, Laid
from leaktrace.media.video.index import Index
from leaktrace.media.video.original import Original
from leaktrace.media.video.pattern import Layout
from leaktrace.media.video.probes import Guess, Probe

SURE_AGREEMENT, _LEAST_AGREEMENT = 0.8, 0.45
_STRETCHES_TRIED = 3
_ROUGH_PIXELS, _FAIR_PIXELS = 4000, 16_000
# Seconds either way over which a moving camera may pass for a crop.
_CAMERA_REACH = 1.0
_RIVALS = 6
_CLEAR = 5.0


@dataclass(frozen=True)
class Placement:
    probe: Probe
    shot: Shot
    fit: Alignment
    framing: Framing

    @property
    def laid(self) -> Laid:
        return Laid(self.probe.time, self.probe.luma, self.framing)


@dataclass(frozen=True)
class Locator:
    original: Original
    index: Index
    layout: Layout
    clarity: Callable[[Sighting], float]
    """How plainly the mark is in a sighting, by a measure that uses no codeword."""

    def place(self, probe: Probe) -> Placement | None:
        best = None
        for guess in probe.guesses(self.index):
            found = self._settle(probe, guess)
            if found and (best is None or found.fit.agreement > best.fit.agreement):
                best = found
                if best.fit.agreement > SURE_AGREEMENT:
                    break
        return best if best and best.fit.agreement >= _LEAST_AGREEMENT else None

    def closest(self, laid: Laid, stretches: Iterable[tuple[float, float]]) -> Shot | None:
        """The frame in these stretches of the film that fits best."""
        shots = (shot for stretch in sorted(stretches) for shot in self.original.between(*stretch))
        return min(shots, key=laid.misfit, default=None)

    def _settle(self, probe: Probe, guess: Guess) -> Placement | None:
        framing = self._framing(probe, guess.matrix)
        stretches = framing.likely_stretches(probe.luma, _STRETCHES_TRIED)
        if guess.landmark_time is not None:
            stretches.append((guess.landmark_time, guess.landmark_time))
        shot = self.closest(Laid(probe.time, probe.luma, framing), stretches)
        found = shot and self._fit(probe, shot, guess.matrix, _ROUGH_PIXELS, _FAIR_PIXELS)
        if not found:
            return None
        if guess.landmark_time is None:
            near = [(found.shot.time - 0.2, found.shot.time + 0.2)]
            shot = self.closest(found.laid, near) or found.shot
            return self._fit(probe, shot, found.fit.matrix, self._finest)
        return self._follow_camera(found)

    def _follow_camera(self, start: Placement) -> Placement | None:
        """Try the frames around, each with a framing of its own, since a pan looks like a shift."""
        probe, best = start.probe, start
        tried = {start.shot.time: start}
        for _ in range(4):
            centre = best
            around = centre.shot.time - _CAMERA_REACH, centre.shot.time + _CAMERA_REACH
            shots = [shot for shot in self.original.between(*around) if shot.time not in tried]
            for shot in sorted(shots, key=lambda shot: abs(shot.time - centre.shot.time)):
                nearest = tried[min(tried, key=lambda time: abs(time - shot.time))]
                if nearest.fit.agreement > best.fit.agreement - 0.25:
                    found = self._fit(probe, shot, nearest.fit.matrix, _FAIR_PIXELS)
                    tried[shot.time] = found or nearest
                    best = max(best, tried[shot.time], key=lambda each: each.fit.agreement)
            if abs(best.shot.time - centre.shot.time) < _CAMERA_REACH / 2:
                break
        rivals = sorted(tried.values(), key=lambda each: -each.fit.agreement)[:_RIVALS]
        fine = [self._fit(probe, each.shot, each.fit.matrix, self._finest) for each in rivals]

        def merit(each: Placement) -> tuple[float, float]:
            clarity = self.clarity(each.laid.on(each.shot))
            return clarity if clarity > _CLEAR else 0, each.fit.agreement

        return max(filter(None, fine), key=merit, default=None)

    @property
    def _finest(self) -> int:
        return 2 * math.prod(self.layout.samples)

    def _fit(self, probe: Probe, shot: Shot, matrix: Matrix, *sizes: int) -> Placement | None:
        if shot.frame.shape != self.index.shape:
            return None
        fit = None
        for pixels in sizes:
            if not (fit := refine(shot.frame.luma, probe.luma, matrix, pixels)):
                break
            matrix = fit.matrix
        return Placement(probe, shot, fit, self._framing(probe, matrix)) if fit else None

    def _framing(self, probe: Probe, matrix: Matrix) -> Framing:
        return Framing(matrix, probe.luma.shape, self.index, self.layout)
