"""Where and when a video's mark lies. This file is marker version "video-1".

A grid of tiles is stretched over the stored frame, and time is cut into epochs. In each epoch the
tiles are dealt afresh among the symbols, with fresh signs. What follows from the parameters and
the key must never change: copies marked long ago are read with it.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leaktrace import spread
from leaktrace.keys import Key
from leaktrace.media.imaging.geometry import Plane, Shape
from leaktrace.media.protocol import MarkedTrack
from leaktrace.spread.keyed_carriers import KeyedCarriers
from leaktrace.tracing.decode.pieces import Piece

MARKER_VERSION = "video-1"
# Stamps are rounded, so a segment's first frame may seem to come just before it.
_EARLY = 0.002


@dataclass(frozen=True)
class VideoLayout:
    rows: int
    columns: int
    epoch: float
    """In seconds."""
    fade: float
    """The seconds over which an epoch's pattern comes and goes, so that nothing flickers."""
    strength: float
    segments: int = 0
    """For a stream, the number of epochs. Each is a segment, and carries one symbol alone."""

    @property
    def tiles(self) -> Shape:
        return self.rows, self.columns

    @property
    def samples(self) -> Shape:
        """The grid on which frames are compared and masked."""
        return 2 * self.rows, 2 * self.columns

    def to_parameters(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> Self:
        return cls(*(parameters[name] for name in cls.__dataclass_fields__))

    def epoch_at(self, time: float) -> int:
        return max(0, math.floor((time + _EARLY) / self.epoch))

    def weights_at(self, time: float) -> dict[int, float]:
        """The strength of each epoch's pattern in a frame."""
        epoch = self.epoch_at(time)
        since = max(0, time - epoch * self.epoch)
        if self.segments:  # The next segment may be either variant, so patterns cannot overlap.
            ramp = min(1, min(since, self.epoch - since) / self.fade)
            return {epoch: math.sin(ramp * math.pi / 2)} if ramp > 0 else {}
        if epoch == 0 or since >= self.fade:
            return {epoch: 1.0}
        angle = since / self.fade * math.pi / 2
        return {epoch - 1: math.cos(angle), epoch: math.sin(angle)}


class VideoPattern:
    """A layout under one key: the way between symbols and tiles."""

    def __init__(self, layout: VideoLayout, key: Key, length: int) -> None:
        self.layout, self.length, self._key = layout, length, key
        self._carriers = lru_cache(8)(self._derive)

    def signs(self, epoch: int, codewords: NDArray[np.uint8]) -> Plane:
        """Which way each tile moves in an epoch, for each row of `codewords`."""
        return self._spread(epoch, spread.antipodal(codewords))

    def read(self, epoch: int, evidence: Plane, precision: Plane) -> Piece:
        """From each tile's `evidence`, which is about `precision` × its sign."""
        sums, seen = self.sums(epoch, evidence), self._carriers(epoch).totals(precision)
        if self.layout.segments:
            return Piece(sums, seen, epoch % self.length)
        return Piece(sums, np.roll(seen, self._turn(epoch)))

    def sums(self, epoch: int, evidence: Plane) -> Plane:
        """Each symbol's share of the tiles' `evidence`."""
        return np.roll(spread.read(evidence, self._carriers(epoch)), self._turn(epoch))

    def pilot_score(self, epoch: int, evidence: Plane, biases: NDArray[np.float64]) -> float:
        """How plainly an epoch's pattern is there, in standard deviations. It uses no codeword.

        Any mix of copies leans the way of the biases, and a segment shows its pattern or the
        negative of it.
        """
        lean = np.ones(self.length) if self.layout.segments else 2 * biases - 1
        terms = evidence * self._spread(epoch, lean.astype(np.float32))
        score = float(terms.sum() / (np.linalg.norm(terms) + 1e-12))
        return abs(score) if self.layout.segments else score

    def _spread(self, epoch: int, symbols: Plane) -> Plane:
        if self.layout.segments:
            symbols = symbols[..., epoch % self.length, None]
        else:
            symbols = np.roll(symbols, -self._turn(epoch), axis=-1)
        return self._carriers(epoch).synthesize(symbols)

    def _turn(self, epoch: int) -> int:
        """The deal goes on from where the last epoch's ended, so that all symbols get as much."""
        return epoch * self.layout.rows * self.layout.columns % self.length

    def _derive(self, epoch: int) -> KeyedCarriers:
        count = 1 if self.layout.segments else self.length
        everywhere = np.ones(self.layout.tiles, np.int8)
        return KeyedCarriers(self._key.derive("epoch", str(epoch)), count, everywhere)


def pattern_of(track: MarkedTrack) -> VideoPattern:
    track.check_marker(MARKER_VERSION)
    return VideoPattern(VideoLayout.from_parameters(track.parameters), track.key, len(track.biases))
