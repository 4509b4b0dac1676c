"""How a leak frames a film, and how well one of its frames fits one of the film's."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Plane, Pyramid, Shape
from leaktrace.media.imaging.registration.warp import Warp
from leaktrace.media.video.index import FINGERPRINT, FilmIndex, fingerprint_of
from leaktrace.media.video.pattern import VideoLayout
from leaktrace.media.video.read.epochs import FramePair
from leaktrace.media.video.read.original import OriginalFrame, detail_of

_LEAST_LIKENESS = 0.3
# Seconds by which a frame may lie outside the interval of the fingerprint that is most like it.
_MARGIN = 0.2


def _inner(shown: Plane, reach: int) -> Plane:
    return cv2.erode(shown, np.ones((2 * reach + 1,) * 2, np.uint8))


@dataclass(frozen=True, eq=False)
class Framing:
    warp: Warp
    """From the film's stored pixels to those of a leak's frame of `leak_shape`."""
    leak_shape: Shape
    index: FilmIndex
    layout: VideoLayout

    @cached_property
    def shown(self) -> Plane:
        return self._covered(self.layout.samples)

    @cached_property
    def compared(self) -> Plane:
        """The samples whose detail owes nothing to the leak's own edges."""
        return _inner(self.shown, 3)

    def to_leak(self, shape: Shape) -> Warp:
        """A recording of a stream may change its size as it goes."""
        return geometry.stretching(self.leak_shape, shape) @ self.warp

    def likenesses(self, leak: Pyramid) -> Plane:
        """Of a leak's frame to each of the film's fingerprints."""
        fingerprint = fingerprint_of(leak, self.to_leak(leak.shape), self.index.shape)
        return np.asarray(
            self.index.likenesses(fingerprint[None], _inner(self._covered(FINGERPRINT), 1))[0]
        )

    def likely_intervals(self, leak: Pyramid, most: int) -> list[tuple[float, float]]:
        """The intervals of the film that a leak's frame most resembles, the best first."""
        scores, times = self.likenesses(leak), self.index.times
        found: list[tuple[float, float]] = []
        least = max(_LEAST_LIKENESS, scores.max() - 0.1)
        while len(found) < most and scores[best := int(scores.argmax())] >= least:
            found.append(((times[max(0, best - 1)] + times[best]) / 2 - _MARGIN, times[best + 1]))
            scores[best] = -1
        return found

    def _covered(self, grid: Shape) -> Plane:
        to_leak = self.warp @ geometry.stretching(grid, self.index.shape)
        return to_leak.inside(self.leak_shape, grid)


class RegisteredFrame:
    """A leak's frame, sampled on the film's grid."""

    def __init__(self, time: float, leak: Pyramid, framing: Framing) -> None:
        self.time, self.framing = time, framing
        grid = framing.layout.samples
        to_leak = framing.to_leak(leak.shape) @ geometry.stretching(grid, framing.index.shape)
        self._samples = to_leak.sample(leak, grid)
        self._detail = detail_of(self._samples) * framing.compared
        self._size = float(np.linalg.norm(self._detail))

    @property
    def is_blank(self) -> bool:
        return self._size**2 < 0.01 * self._detail.size

    def misfit(self, original: OriginalFrame) -> float:
        """0 if their detail is the same, and about 1 if it is unrelated."""
        detail, size, compared = self._detail, self._size, self.framing.compared
        if original.opaque is not None:
            compared = compared * _inner(original.opaque, 2)
            size = float(np.linalg.norm(detail := detail * compared))
        size *= float(np.linalg.norm(original.detail * compared))
        return float(1 - np.vdot(detail, original.detail) / (size + 1e-6))

    def paired_with(self, original: OriginalFrame) -> FramePair:
        shown = (
            self.framing.shown if original.opaque is None else self.framing.shown * original.opaque
        )
        return FramePair(self.time, original, self._samples, shown)
