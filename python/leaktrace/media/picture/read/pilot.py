"""Aligning a picture too smooth to be aligned by its content, by the mark itself.

Symbol i is +1 with probability p, so every copy and every mix of copies leans towards one pattern,
the pilot, whose amplitudes are 2p − 1. It follows from the carriers and the biases, not from any
codeword. Patches of it are looked for near where a rough alignment puts them.
"""

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix, Plane, Pyramid, blurred

# In tiles.
_PATCH = 32
_REACHES = (20, 6, 2)
# An unmarked picture gives such a peak in a few patches of a hundred, each at a random place. Six
# that agree do not happen by chance, so the search does not make such a picture look marked.
_LEAST_PEAK = 4.0
_LEAST_PATCHES = 6


def lock(pilot: Plane, leak: Pyramid, tiles_to_leak: Matrix) -> Matrix | None:
    """A better map from the tiles to the leak, or None if the pilot is not found near this one."""
    for reach in _REACHES:
        expected, found = _patch_places(pilot, leak, tiles_to_leak, reach)
        if len(found) < _LEAST_PATCHES:
            return None
        affine, agree = cv2.estimateAffine2D(expected, found, ransacReprojThreshold=1.0)
        if affine is None or agree.sum() < _LEAST_PATCHES:
            return None
        correction = np.vstack([affine, [0, 0, 1]])
        if len(found) >= 2 * _LEAST_PATCHES:
            perspective, more = cv2.findHomography(expected, found, cv2.RANSAC, 1.0)
            if perspective is not None and more.sum() >= agree.sum():
                correction = np.asarray(perspective, np.float64)
        tiles_to_leak = tiles_to_leak @ correction
        if not geometry.is_plausible(tiles_to_leak, geometry.shape_of(pilot)):
            return None
    return tiles_to_leak


def correlation(soft: Plane, biases: Plane) -> float:
    """How clearly soft symbols lean the way of the pilot, as they do in any marked picture."""
    known = np.nan_to_num(soft)
    return float(known @ (2 * biases - 1) / (np.linalg.norm(known) + 1e-12))


def _patch_places(
    pilot: Plane, leak: Pyramid, tiles_to_leak: Matrix, reach: int
) -> tuple[Matrix, Matrix]:
    """The centres of the patches that were clearly found, and where each was found."""
    rows, columns = pilot.shape
    margin = geometry.shifting(-reach, -reach)
    shape = rows + 2 * reach, columns + 2 * reach
    seen = leak.sample(tiles_to_leak @ margin, shape)
    detail = (seen - blurred(seen, 1.0)) * leak.covers(tiles_to_leak @ margin, shape)
    detail /= blurred(detail * detail, 2.0) + 0.1
    pairs = []
    for top in range(0, rows - _PATCH + 1, _PATCH):
        for left in range(0, columns - _PATCH + 1, _PATCH):
            patch = pilot[top : top + _PATCH, left : left + _PATCH]
            window = detail[top : top + _PATCH + 2 * reach, left : left + _PATCH + 2 * reach]
            scores = cv2.matchTemplate(window, patch, cv2.TM_CCORR_NORMED) * _PATCH
            _, peak, _, (x, y) = cv2.minMaxLoc(scores)
            if peak > _LEAST_PEAK and 0 < x < 2 * reach and 0 < y < 2 * reach:
                offset = geometry.summit(scores, x, y)
                centre = np.array([left, top]) + (_PATCH - 1) / 2
                pairs.append((centre, centre + offset - reach))
    places = np.array(pairs, np.float32).reshape(-1, 2, 2)
    return places[:, 0].copy(), places[:, 1].copy()
