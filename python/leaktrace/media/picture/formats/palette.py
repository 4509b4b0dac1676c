"""Holding a mark in a picture of 256 colours.

A mark is a grey level or two, and a palette's colours are ten or so apart, so the nearest colour
to a marked pixel is the one that it had. Instead, where a tile is to be one level lighter and a
similar colour is ten levels lighter, one pixel in ten takes that colour.
"""

from collections.abc import Sequence

import numpy as np

from leaktrace.media.imaging.raster import Pixels

LUMA = np.array([0.299, 0.587, 0.114])
"""The weights of red, green and blue in brightness."""

_MOST_SHIFT = 8
# The squared colour error that is worth bearing for each squared level of mark that it brings.
_WORTH = 80
_ADDED_SHADES = (1, -1, 3, -3)
# Steps of the R2 sequence in 16 bits, whose thresholds spread the changed pixels evenly.
_ACROSS, _DOWN = 49_471, 37_345


class Palette:
    def __init__(self, colours: Pixels, indices: Pixels, transparent: int | None) -> None:
        counts = np.bincount(indices.ravel(), minlength=256)
        visible = np.arange(256) != transparent
        self.colours = _with_shades(colours, counts * visible, (counts == 0) & visible)
        self._indices = indices

        # Axes: the shift that is wanted, a pixel's own colour, and the colour that it might take.
        shifts = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1)[:, None, None]
        change = self.colours.astype(float) - self.colours[:, None]
        gain = change @ LUMA
        share = np.divide(
            shifts, gain, out=np.zeros(shifts.shape[:1] + gain.shape), where=gain != 0
        )
        share = share.clip(0, 1) * (visible & visible[:, None])
        cost = share * np.square(change).sum(axis=2) + _WORTH * (shifts - share * gain) ** 2
        best = cost.argmin(axis=2, keepdims=True)
        self._targets = best[..., 0].astype(np.uint8)
        self._shares = (np.take_along_axis(share, best, axis=2)[..., 0] * 65_535).astype(np.uint16)

    def indices_for(self, marked: Pixels) -> Pixels:
        """Indices whose brightness, over a few pixels, is that of the marked picture."""
        change = marked[..., :3].astype(np.int16) - self.colours[self._indices]
        # A channel at its limit has not moved, so the one that moved most tells the shift.
        shifts = np.where(change.max(axis=2) > 0, change.max(axis=2), change.min(axis=2))
        place = shifts.clip(-_MOST_SHIFT, _MOST_SHIFT) + _MOST_SHIFT, self._indices
        rows, columns = (np.arange(side, dtype=np.uint16) for side in self._indices.shape)
        thresholds = rows[:, None] * np.uint16(_DOWN) + columns * np.uint16(_ACROSS)
        return np.where(thresholds < self._shares[place], self._targets[place], self._indices)


def shades_of(colours: Pixels, counts: Pixels, steps: Sequence[int]) -> Pixels:
    """Each colour made lighter by each of `steps`, beginning with the commonest colour."""
    commonest = colours[np.argsort(-counts, kind="stable"), None].astype(int)
    shades = commonest + np.array(steps)[:, None]
    return np.asarray(shades.reshape(-1, 3).clip(0, 255), np.uint8)


def _with_shades(colours: Pixels, counts: Pixels, spare: Pixels) -> Pixels:
    """The palette with its spare places given to shades of its commonest colours."""
    wanted = min(len(_ADDED_SHADES) * int(np.count_nonzero(counts)), int(np.count_nonzero(spare)))
    shades = shades_of(colours, counts, _ADDED_SHADES)[:wanted]
    filled = colours.copy()
    filled[np.flatnonzero(spare)[: len(shades)]] = shades
    return filled
