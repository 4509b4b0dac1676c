"""From matching features to a guess at where a work lies in a leak."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix, Shape
from leaktrace.media.imaging.registration.features import FEATURE, FeatureIndex, Features

LEAST_MATCHES = 4
_WORKS_AT_ONCE = 256
_ANGLE_BINS, _SCALE_BINS = 12, 16
POSES = 2 * _ANGLE_BINS * _SCALE_BINS


def poses(stored: Features, index: FeatureIndex, found: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each match, four numbers below `POSES`: the nearest bins of mirroring, turn and scale."""
    seen, mirrored = index.features.take(found), found >= index.count
    angles = stored["angle"].astype(np.float32)
    turn = seen["angle"] - np.where(mirrored, np.pi - angles, angles)
    turn_bin = np.floor(turn * (_ANGLE_BINS / (2 * np.pi))).astype(np.intp)
    scale_bin = np.floor(1.5 * np.log2(seen["size"] / stored["size"].astype(np.float32))).astype(
        np.intp
    )
    bins = [
        (mirrored * _ANGLE_BINS + (turn_bin + i) % _ANGLE_BINS) * _SCALE_BINS
        + (scale_bin + j) % _SCALE_BINS
        for i in (0, 1)
        for j in (0, 1)
    ]
    return np.stack(bins, axis=1)


class StoredFeatures:
    """The features of many works, gathered once to be matched with many pictures."""

    def __init__(self, works: Sequence[Features]) -> None:
        self._batches = []
        for first in range(0, len(works), _WORKS_AT_ONCE):
            batch = works[first : first + _WORKS_AT_ONCE]
            stored = np.frombuffer(b"".join(work.view(np.uint8).data for work in batch), FEATURE)
            ends = np.cumsum([len(work) for work in batch])
            self._batches.append((stored, stored["code"].copy(), ends))

    def votes(self, index: FeatureIndex) -> NDArray[np.intp]:
        """For each work, the most matches that agree on mirroring, turn and scale."""
        most = [np.zeros(0, np.intp)]
        for stored, codes, ends in self._batches:
            matched, found = index.match(codes)
            owners = np.searchsorted(ends, matched, side="right")
            bins = owners[:, None] * POSES + poses(stored.take(matched), index, found)
            counts = np.bincount(bins.ravel(), minlength=len(ends) * POSES)
            most.append(counts.reshape(len(ends), -1).max(axis=1))
        return np.concatenate(most)


def from_matches(
    stored: Features, index: FeatureIndex, found: NDArray[np.intp], shape: Shape
) -> list[Matrix]:
    """The maps, from a work of `shape` to the leak, that most matches agree with."""
    if len(found) < LEAST_MATCHES:
        return []
    bins = poses(stored, index, found)
    votes = np.bincount(bins.ravel(), minlength=POSES).reshape(2, -1)
    source, target = stored["place"], index.features["place"][found]
    guesses = []
    # A symmetrical subject matches both ways round.
    for mirrored, row in enumerate(votes):
        if row.max() < max(LEAST_MATCHES, votes.max() / 3):
            continue
        alike = (bins == mirrored * len(row) + row.argmax()).any(axis=1)
        flip = np.diag([1.0 - 2 * mirrored, 1, 1])
        slack = 0.008 * float(np.hypot(*np.ptp(target[alike], axis=0))) + 1
        similarity, agree = cv2.estimateAffinePartial2D(
            geometry.apply(flip, source[alike]), target[alike], ransacReprojThreshold=slack
        )
        if similarity is None or len(np.unique(target[alike][agree.ravel() > 0], axis=0)) < 3:
            continue
        guesses.append(np.vstack([similarity, [0, 0, 1]]) @ flip)
        side = (found >= index.count) == mirrored
        if side.sum() >= 8 and agree.sum() < 0.9 * alike.sum():
            perspective, more = cv2.findHomography(
                source[side], target[side], cv2.USAC_DEFAULT, slack, maxIters=1000
            )
            if perspective is not None and more.sum() > max(6, 1.1 * agree.sum()):
                guesses.append(np.asarray(perspective, np.float64))
    return [guess for guess in guesses if geometry.is_plausible(guess, shape)]
