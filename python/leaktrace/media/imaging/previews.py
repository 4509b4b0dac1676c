"""What a report shows and says of an alignment."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from leaktrace.media.imaging import coverage, geometry
from leaktrace.media.imaging.geometry import Matrix, Shape
from leaktrace.media.imaging.raster import Pixels
from leaktrace.media.imaging.registration.alignment import Alignment
from leaktrace.media.imaging.registration.warp import Warp
from leaktrace.media.imaging.view import View
from leaktrace.media.places import Place, Region
from leaktrace.media.protocol import Reading

_PREVIEW_SIDE = 1024


def reading(
    soft: NDArray[np.float64], leak: View, original: View, alignment: Alignment, scale: float
) -> Reading:
    """`scale` is that between the two files as they are stored."""
    aligned, preview = overlay(leak, original, alignment.warp)
    share, points = coverage.part_shown(aligned, preview)
    to_original = geometry.stretching(geometry.shape_of(preview), original.shape)
    region = _region(points, alignment.warp.matrix @ to_original, leak.shape)
    facts = _facts(alignment, original.shape, scale, share)
    return Reading(soft, aligned, preview, facts, place=Place(region))


def _region(points: Matrix, to_leak: Matrix, leak: Shape) -> Region:
    if not len(points):
        return Region()
    shares = ((geometry.apply(to_leak, points) + 0.5) / leak[::-1]).clip(0, 1)
    return Region(*shares.min(axis=0).tolist(), *shares.max(axis=0).tolist())


def overlay(leak: View, original: View, warp: Warp) -> tuple[Pixels, Pixels]:
    """The leak laid on the original's frame, and the original at that size."""
    factor = min(1.0, _PREVIEW_SIDE / max(original.shape))
    shape = max(1, int(original.shape[0] * factor)), max(1, int(original.shape[1] * factor))
    to_leak = warp @ geometry.stretching(shape, original.shape)
    rgb, to_rgb = leak.rgb, to_leak
    while to_rgb.magnification(shape) > 1.5:
        rgb, to_rgb = cv2.pyrDown(rgb), np.diag([0.5, 0.5, 1]) @ to_rgb
    aligned = to_rgb.resample(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), shape)
    if leak.known is not None:
        aligned[to_leak.covers(leak.luma, shape) == 0] = 0
    return aligned, geometry.resized(original.rgb, shape)


def _facts(
    alignment: Alignment, shape: Shape, scale: float, share: float
) -> dict[str, float | bool | str]:
    (a, b), (c, d) = geometry.derivative(alignment.warp.matrix, shape)
    mirrored = bool(a * d < b * c)
    a, c = (-a, -c) if mirrored else (a, c)
    return {
        "scale": round(scale, 3),
        "rotation, degrees clockwise": round(math.degrees(math.atan2(c - b, a + d)), 1) + 0.0,
        "mirrored": mirrored,
        "share of the original shown": round(share, 2),
        "agreement of fine detail": round(alignment.agreement, 2),
    }
