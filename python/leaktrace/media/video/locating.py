"""From a guess to the very frame that a probe shows, and its framing to a fraction of a sample."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from leaktrace.media.picture.alignment import Alignment, refine
from leaktrace.media.picture.geometry import Matrix
from leaktrace.media.video.epochs import Shot, Sighting
from leaktrace.media.video.framing import Framing, Laid
from leaktrace.media.video.index import Index
from leaktrace.media.video.original import Original
from leaktrace.media.video.pattern import Layout
from leaktrace.media.video.probes import Guess, Probe

# Misfits: a frame under the first is surely the film's, and one over the second is not.
_SURE, LOST = 0.15, 0.6
# A rival must do this much better, so that noise does not move what is right.
CLEARLY_BETTER = 0.93
_PROBES_TRIED, _STRETCHES_TRIED = 2, 3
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

    @cached_property
    def laid(self) -> Laid:
        return Laid(self.probe.time, self.probe.luma, self.framing)

    @cached_property
    def misfit(self) -> float:
        return self.laid.misfit(self.shot)


@dataclass(frozen=True)
class Locator:
    original: Original
    index: Index
    layout: Layout
    clarity: Callable[[Sighting], float]
    """How plainly the mark is in a sighting, by a measure that uses no codeword."""

    def place(self, probes: Iterable[Probe]) -> Placement | None:
        """The first placement that is sure, or else the best of those of a few probes."""
        found: list[Placement] = []
        for probe in probes:
            for guess in probe.guesses(self.index):
                if (each := self._settle(probe, guess)) and each.misfit < LOST:
                    if each.misfit < _SURE or self._clarity_of(each) > _CLEAR:
                        return each
                    found.append(each)
            if len({each.probe for each in found}) == _PROBES_TRIED:
                break
        return min(found, key=lambda each: each.misfit, default=None)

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
        if not (shot and found):
            return None
        if guess.landmark_time is not None:
            return self._follow_camera(found)
        # An outline is often exact, and fitting it to a blocky frame would only unsettle it.
        as_guessed = replace(found, fit=replace(found.fit, matrix=guess.matrix), framing=framing)
        if found.misfit > CLEARLY_BETTER * as_guessed.misfit:
            return as_guessed
        shot = self.closest(found.laid, [(shot.time - 0.2, shot.time + 0.2)]) or shot
        return self._fit(probe, shot, found.fit.matrix, self._finest)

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
            clarity = self._clarity_of(each)
            return clarity if clarity > _CLEAR else 0, each.fit.agreement

        return max(filter(None, fine), key=merit, default=None)

    def _clarity_of(self, placement: Placement) -> float:
        return self.clarity(placement.laid.on(placement.shot))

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
