"""Estimates of the mark in 8-bit RGB pixels, as what moves them onto a few colours or levels."""

import cv2
import numpy as np
from scipy.spatial import KDTree

_SHIFTS = sorted(range(-4, 5), key=abs)


def _packed(rgb):
    return rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2]


def _unpacked(colours):
    return (colours[..., None] >> np.array([16, 8, 0]) & 255).astype(np.float32)


def commonest_colours(rgb, tile):
    """For each tile, the shift of brightness that makes its colours the commonest."""
    packed = _packed(rgb)
    counts = np.bincount(packed.ravel(), minlength=2**24).astype(np.float32)
    darkest, lightest = rgb.min(axis=2).astype(np.int16), rgb.max(axis=2).astype(np.int16)
    starts = [np.arange(0, length, tile) for length in packed.shape]
    votes = []
    for shift in _SHIFTS:
        fits = (darkest >= shift) & (lightest <= 255 + shift)
        common = counts.take(packed - shift * 0x010101, mode="clip") * fits
        votes.append(np.add.reduceat(np.add.reduceat(common, starts[0]), starts[1], axis=1))
    shifts = np.float32(_SHIFTS)[np.argmax(votes, axis=0)].repeat(tile, 0).repeat(tile, 1)
    return shifts[: rgb.shape[0], : rgb.shape[1], None]


def palette(rgb, size, spacing=8):
    """Snap to the commonest colours that lie `spacing` apart. Those far from all of them stay."""
    colours, places, counts = np.unique(_packed(rgb), return_inverse=True, return_counts=True)
    colours, chosen = _unpacked(colours), []
    left = colours[np.argsort(-counts)[:20_000]]
    while len(left) and len(chosen) < size:
        chosen.append(left[0])
        left = left[abs(left - left[0]).max(axis=1) > spacing]
    distances, nearest = KDTree(chosen).query(colours, p=np.inf)
    offsets = (colours - np.array(chosen)[nearest]) * (distances <= 2 * spacing)[:, None]
    return offsets[places.reshape(rgb.shape[:2])]


def coarser_jpeg(rgb, quality):
    coded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return rgb - cv2.imdecode(coded, cv2.IMREAD_COLOR_RGB).astype(np.float32)


def threshold(rgb):
    """Snap to two colours, those of ink and paper, divided by Otsu's method."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    is_paper = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1]
    sides = [rgb[is_paper == side] for side in (0, 1)]
    colours = [np.median(side, axis=0) if len(side) else np.zeros(3) for side in sides]
    return rgb - np.float32(colours)[is_paper]
