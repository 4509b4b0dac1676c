"""Reading one epoch: its frames are averaged, and then read as one picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Plane
from leaktrace.media.imaging.residual import Host, TileResidual
from leaktrace.media.video.formats.frames import Frame
from leaktrace.media.video.masking import mask_of, opaque_samples, samples_of
from leaktrace.media.video.pattern import VideoLayout


def detail_of(samples: Plane) -> Plane:
    """What tells one frame from the next, with strong edges, such as a logo's, played down."""
    detail = samples - geometry.blurred(samples, 1.2)
    return np.asarray(detail / np.sqrt(abs(detail) + 2))


class OriginalFrame:
    """A frame of the original, on a layout's grid."""

    def __init__(self, frame: Frame, layout: VideoLayout, on_background: bool = False) -> None:
        """`on_background` says that the leak shows something else through the frame's alpha."""
        self.frame, self.time, self._layout = frame, frame.time, layout
        self._on_background = on_background

    @cached_property
    def opaque(self) -> Plane | None:
        """The samples that a leak must show as they are. Elsewhere it may show any background."""
        return opaque_samples(self.frame, self._layout) if self._on_background else None

    @cached_property
    def samples(self) -> Plane:
        return samples_of(self.frame, self._layout)

    @cached_property
    def detail(self) -> Plane:
        return detail_of(self.samples)

    @cached_property
    def terms(self) -> Plane:
        """Brightness, red and blue."""
        colours = (geometry.resized(self.frame.plane(n), self._layout.samples) for n in (2, 1))
        return np.stack([self.samples, *(plane - np.float32(128) for plane in colours)])

    @cached_property
    def mask(self) -> Plane:
        return mask_of(self.samples, self._layout)


@dataclass(frozen=True)
class FramePair:
    """A frame of the leak, laid on the shot that it shows."""

    time: float
    """In the leak."""
    shot: OriginalFrame
    samples: Plane
    shown: Plane
    """1 where the leak shows the shot."""


class EpochSum:
    def __init__(self, first: FramePair) -> None:
        self.first = self.last = first
        self._weight = 0.0
        self._seen, self._shown = np.zeros_like(first.samples), first.shown
        self._terms, self._mask = np.zeros_like(first.shot.terms), np.zeros_like(first.shot.mask)

    def add(self, sighting: FramePair, weight: float) -> None:
        """`weight` is the strength of the epoch's pattern in that frame."""
        self.last = sighting
        self._weight += weight
        self._seen += weight * sighting.samples
        self._terms += weight * sighting.shot.terms
        self._mask += weight**2 * sighting.shot.mask
        if sighting.shown is not self._shown:
            self._shown = self._shown * sighting.shown

    def residual(self) -> TileResidual:
        """Evidence on the sign of each tile."""
        luma, red, blue = self._terms / self._weight
        host, mask = Host(luma, red, blue, retouched=False), self._mask / self._weight
        found = host.subtract_from(self._seen / self._weight, self._shown)
        return TileResidual(found.evidence * mask, found.precision * mask**2)
