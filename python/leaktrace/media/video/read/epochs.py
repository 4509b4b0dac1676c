"""Reading one epoch: its frames are averaged, and then read as one picture."""

from dataclasses import dataclass

import numpy as np

from leaktrace.media.imaging.geometry import Plane
from leaktrace.media.imaging.residual import Host, TileResidual
from leaktrace.media.video.read.original import OriginalFrame


@dataclass(frozen=True)
class FramePair:
    """A frame of the leak and the original's frame that it shows, on one grid."""

    time: float
    """In the leak."""
    original: OriginalFrame
    samples: Plane
    shown: Plane
    """1 where the leak shows the original."""


class EpochSum:
    """The weighted sums of an epoch's frames, in the leak and in the original.

    They share one pattern, so averaging keeps the mark and lessens the noise. It also leaves one
    fit of tone and sharpness to be made for the epoch, in place of one for each frame.
    """

    def __init__(self, first: FramePair) -> None:
        self.first = self.last = first
        self._weight = 0.0
        self._seen, self._shown = np.zeros_like(first.samples), first.shown
        self._terms, self._mask = (
            np.zeros_like(first.original.terms),
            np.zeros_like(first.original.mask),
        )

    def add(self, pair: FramePair, weight: float) -> None:
        """`weight` is the strength of the epoch's pattern in that frame."""
        self.last = pair
        self._weight += weight
        self._seen += weight * pair.samples
        self._terms += weight * pair.original.terms
        self._mask += weight**2 * pair.original.mask
        if pair.shown is not self._shown:
            self._shown = self._shown * pair.shown

    @property
    def luma(self) -> Plane:
        """The original's mean brightness."""
        return np.asarray(self._terms[0] / self._weight)

    @property
    def mask(self) -> Plane:
        return self._mask / self._weight

    def residual(self) -> TileResidual:
        """Evidence on the sign of each tile."""
        luma, red, blue = self._terms / self._weight
        host, mask = Host(luma, red, blue, retouched=False), self.mask
        found = host.subtract_from(self._seen / self._weight, self._shown)
        return TileResidual(found.evidence * mask, found.precision * mask**2)
