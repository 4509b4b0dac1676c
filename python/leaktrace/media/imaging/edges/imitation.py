"""Making the original look as it does in a leak, so that only the mark tells them apart.

The mark moves edges by a tenth of a pixel or so, and any error in the model of the leak looks
like such a move. Scaling the leak back up would leave the aliasing of its coarser pixels, which
is as large as the mark. So the original is brought to the leak's own pixels instead:

    leak ≈ tone(sample(kernel ∗ (mix of the original's channels), homography))

Each of the four is fitted by least squares, in turn, at the leak's pixels near edges.
"""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.edges.graphic import Graphic
from leaktrace.media.imaging.geometry import Plane, Pyramid
from leaktrace.media.imaging.registration.warp import Warp

_KERNEL_REACH = 4
_FITTED_POINTS = 8000
_ROUNDS = 3
_TONE_KNOTS = 16
_LEAST_POINTS = 200
# A leak whose pixels are larger than this many of the original's is read on its own grid.
_COARSER = 1.05
_REMAP_COLUMNS = 1024


@dataclass(frozen=True)
class Samples:
    """A leak's brightness at its pixels near the edges that move."""

    values: Plane
    points: Plane
    """Where each lies in the original: x, y."""
    spacing: float
    """The distance between neighbours, in the original's pixels."""


def samples_of(leak: Pyramid, to_leak: Warp, moving: Plane) -> Samples | None:
    """`moving` is 255 at the original's pixels that may change. None if few are in the leak."""
    shape = geometry.shape_of(moving)
    spacing = max(1, 1 / to_leak.magnification(shape))
    grid, grid_to_leak, to_original = shape, to_leak, geometry.scaling(1)
    if spacing > _COARSER and to_leak.field is None:
        grid, grid_to_leak = leak.shape, Warp(np.eye(3))
        to_original = geometry.inverse(to_leak.matrix)
    reach = 2 * round(spacing) + 1
    near = cv2.warpPerspective(
        cv2.dilate(moving, np.ones((reach, reach), np.uint8)),
        to_original,
        grid[::-1],
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
    )
    shown = cv2.erode(grid_to_leak.covers(leak, grid), np.ones((3, 3), np.uint8))
    y, x = np.nonzero((near > 0) & (shown > 0))
    if len(y) < _LEAST_POINTS:
        return None
    values = grid_to_leak.sample(leak, grid, cv2.INTER_LANCZOS4)[y, x]
    points = geometry.apply(to_original, np.stack([x, y], axis=1).astype(np.float64))
    return Samples(values, points.astype(np.float32), spacing)


class Imitation:
    """The edits that lead from an original to some samples of a leak."""

    def __init__(self, graphic: Graphic, samples: Samples) -> None:
        # The kernel has few taps, so the original is first reduced to near the leak's size.
        self._reduction = max(1, int(samples.spacing / 1.3))
        every = slice(None, None, 1 + len(samples.values) // _FITTED_POINTS)
        self._wanted, self._trust = samples.values[every], np.ones_like(samples.values[every])
        self._points = geometry.apply(geometry.scaling(1 / self._reduction), samples.points)
        self._points = self._points.astype(np.float32)
        self._every = every
        self._blur = 0.4 * samples.spacing / self._reduction
        self.mix = self._fitted_mix(graphic)
        """What each of the original's channels adds to the leak's brightness."""

    def fit(self, original: Plane) -> None:
        """`original` is the mix of the channels of an average copy."""
        plane = self._reduced(original)
        filtered, target = geometry.blurred(plane, self._blur), self._wanted
        for _ in range(_ROUNDS):
            for _ in range(2):
                self._align(filtered, target)
            self._kernel = self._fitted_kernel(plane, target)
            filtered = cv2.filter2D(plane, -1, self._kernel, borderType=cv2.BORDER_REPLICATE)
            linear = sampled(filtered, self._points[self._every])
            self._fit_tone(linear)
            expected, gain = self._toned(linear)
            error = self._wanted - expected
            self._trust = 1 / (1 + error**2 / (9 * np.median(error**2) + 25))
            # Where the tone curve is flat, as where white is clipped, the leak says nothing of
            # the value before it, and the model's own value stands in.
            usual = np.mean(gain**2) + 1e-6
            target = linear + error * gain / (gain**2 + 0.05 * usual)
        self.expected, self._gain = self._toned(sampled(filtered, self._points))
        """What each sample would be in an average copy."""

    def effect(self, change: Plane) -> Plane:
        """What a small change to the mixed original does to each sample."""
        filtered = cv2.filter2D(self._reduced(change), -1, self._kernel)
        return np.asarray(sampled(filtered, self._points) * self._gain)

    def _reduced(self, plane: Plane) -> Plane:
        if self._reduction == 1:
            return plane
        factor = 1 / self._reduction
        return cv2.resize(plane, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)

    def _fitted_mix(self, graphic: Graphic) -> Plane:
        """The usual brightness, corrected for a tint or for another background."""
        usual = graphic.to_brightness
        if len(usual) == 1:
            return usual
        blurred = (
            geometry.blurred(self._reduced(c), self._blur) for c in cv2.split(graphic.levels)
        )
        channels = np.stack([sampled(c, self._points[self._every]) for c in blurred])
        terms = np.vstack([usual @ channels, np.ones_like(self._wanted), channels])
        fit = self._solved(terms, self._wanted, np.array([0, 0, *[2.0] * len(usual)]))
        return np.asarray(fit[0] * usual + fit[2:], np.float32)

    def _align(self, filtered: Plane, target: Plane) -> None:
        """One step of Lucas and Kanade's method, on a homography."""
        points = self._points[self._every]
        u, v = (
            sampled(filtered, points + half) - sampled(filtered, points - half)
            for half in np.eye(2, dtype=np.float32) / 2
        )
        centre, radius = points.mean(axis=0), points.std(axis=0).max()
        x, y = ((points - centre) / radius).T
        zoom = u * x + v * y
        moves = [u, v, u * x, u * y, v * x, v * y, zoom * x, zoom * y]
        terms = np.stack([*moves, sampled(filtered, points), np.ones_like(u)])
        fit = self._solved(terms, target, np.array([0.1] * 8 + [0, 0]))
        step = (fit[:8] / max(fit[8], 0.2)).clip(-1, 1)
        unit = (self._points - centre) / radius
        self._points += step[:2] + unit @ step[2:6].reshape(2, 2).T + unit * (unit @ step[6:, None])

    def _fitted_kernel(self, plane: Plane, target: Plane) -> Plane:
        """It is the same when mirrored, so that it cannot shift the picture."""
        points, taps = self._points[self._every], range(-_KERNEL_REACH, _KERNEL_REACH + 1)
        terms = np.zeros((_KERNEL_REACH + 1, _KERNEL_REACH + 1, len(points)), np.float32)
        for down, right in product(taps, repeat=2):
            terms[abs(down), abs(right)] += sampled(plane, points + np.array([right, down]))
        rows = np.vstack([terms.reshape(-1, len(points)), np.ones_like(target)])
        fit = self._solved(rows, target, np.array([0.05] * (len(rows) - 1) + [0]))
        return np.asarray(fit[:-1].reshape(terms.shape[:2])[np.ix_(np.abs(taps), np.abs(taps))])

    def _fit_tone(self, linear: Plane) -> None:
        self._knots = np.linspace(linear.min() - 1, linear.max() + 1, _TONE_KNOTS + 1)
        bends = np.maximum(linear - self._knots[1:-1, None], 0)
        terms = np.vstack([np.ones_like(linear), linear, bends])
        fit = self._solved(terms, self._wanted, np.array([0, 0, *[0.02] * len(bends)]))
        at_knots = np.maximum(self._knots - self._knots[1:-1, None], 0)
        self._curve = fit[0] + fit[1] * self._knots + fit[2:] @ at_knots

    def _toned(self, linear: Plane) -> tuple[Plane, Plane]:
        """The tone curve's value and its slope."""
        slopes = np.diff(self._curve) / np.diff(self._knots)
        middles = (self._knots[1:] + self._knots[:-1]) / 2
        return np.interp(linear, self._knots, self._curve), np.interp(linear, middles, slopes)

    def _solved(self, terms: Plane, target: Plane, ridge: Plane) -> Plane:
        """Weighted least squares. `ridge` is in squared grey levels for each point."""
        weighted = terms.astype(np.float64) * self._trust
        normal = weighted @ terms.T + np.diag((ridge + 1e-6) * self._trust.sum())
        return np.linalg.solve(normal, weighted @ target).astype(np.float32)


def sampled(plane: Plane, points: Plane) -> Plane:
    # OpenCV takes points only as a picture, of under 32,767 a side.
    rows = 1 + len(points) // _REMAP_COLUMNS
    table = np.resize(points.astype(np.float32), (rows, _REMAP_COLUMNS, 2))
    values = cv2.remap(plane, table, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return values.ravel()[: len(points)].astype(np.float32, copy=False)
