"""What a report shows and says of an alignment."""

import math

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix, Shape
from leaktrace.media.imaging.raster import Pixels
from leaktrace.media.imaging.registration.alignment import Alignment
from leaktrace.media.imaging.view import View

_PREVIEW_SIDE = 1024


def overlay(leak: View, original: View, matrix: Matrix) -> tuple[Pixels, Pixels]:
    """The leak laid on the original's frame, and the original at that size."""
    factor = min(1.0, _PREVIEW_SIDE / max(original.shape))
    shape = max(1, int(original.shape[0] * factor)), max(1, int(original.shape[1] * factor))
    to_leak = matrix @ geometry.stretching(shape, original.shape)
    rgb = leak.rgb
    while geometry.magnification(to_leak, shape) > 1.5:
        rgb, to_leak = cv2.pyrDown(rgb), np.diag([0.5, 0.5, 1]) @ to_leak
    rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpPerspective(rgba, to_leak, shape[::-1], flags=flags)
    if leak.known is not None:
        aligned[
            leak.luma.covers(matrix @ geometry.stretching(shape, original.shape), shape) == 0
        ] = 0
    return aligned, geometry.resized(original.rgb, shape)


def facts(alignment: Alignment, shape: Shape, scale: float) -> dict[str, float | bool | str]:
    """`scale` is that between the two files as they are stored."""
    (a, b), (c, d) = geometry.derivative(alignment.matrix, shape)
    mirrored = bool(a * d < b * c)
    a, c = (-a, -c) if mirrored else (a, c)
    return {
        "scale": round(scale, 3),
        "rotation, degrees clockwise": round(math.degrees(math.atan2(c - b, a + d)), 1) + 0.0,
        "mirrored": mirrored,
        "share of the original shown": round(alignment.coverage, 2),
        "agreement of fine detail": round(alignment.agreement, 2),
    }
