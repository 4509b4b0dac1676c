"""First guesses at where a work lies in a leak: from features, from an outline, or by sliding."""

import cv2
import numpy as np
from numpy.typing import NDArray

from leaktrace.media.picture import geometry
from leaktrace.media.picture.features import FeatureIndex, Features
from leaktrace.media.picture.geometry import Matrix, Plane, Pyramid, Shape
from leaktrace.media.picture.view import View

LEAST_MATCHES = 4
_ANGLE_BINS, _SCALE_BINS = 12, 16
POSES = 2 * _ANGLE_BINS * _SCALE_BINS
SIGNATURE_SHAPE = (12, 12)


def poses(stored: Features, index: FeatureIndex, found: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each match, four numbers below `POSES`: the nearest bins of mirroring, turn and scale."""
    seen, mirrored = index.features[found], found >= index.count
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


def outlines(leak: View) -> list[Matrix]:
    """Corners that may be a whole work's: the leak's own, and those of what its border holds."""
    shape = geometry.fitted(leak.shape, 150_000)
    small = geometry.resized(leak.rgb, shape)
    rim = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    background = np.full_like(small, np.median(rim, axis=0))
    differs = (cv2.absdiff(small, background).max(axis=2) > 10).astype(np.uint8)
    solid = cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    quads = [geometry.corners(leak.shape)]
    for contour in sorted(contours, key=cv2.contourArea)[-2:]:
        hull = cv2.convexHull(contour)
        if len(hull) >= 4 and 0.05 < cv2.contourArea(hull) / differs.size < 0.97:
            quad = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(-1, 2)
            if len(quad) == 4:
                quad += 0.5 * np.sign(quad - quad.mean(axis=0))  # contours run through centres
                quads.append(geometry.apply(geometry.stretching(shape, leak.shape), quad))
    return [
        np.roll(quad[::way], turn, axis=0) for quad in quads for way in (1, -1) for turn in range(4)
    ]


def signature(picture: Pyramid, outline: Matrix) -> Plane:
    """The broad shading inside an outline, as a unit vector."""
    fine = (4 * SIGNATURE_SHAPE[0], 4 * SIGNATURE_SHAPE[1])
    sampled = picture.sample(geometry.between(geometry.corners(fine), outline), fine)
    shading = geometry.resized(sampled, SIGNATURE_SHAPE)
    shading = (shading - 0.8 * geometry.blurred(shading, 2)).ravel()
    shading -= shading.mean()
    return np.asarray(shading / (np.linalg.norm(shading) + 1e-3))


def by_sliding(work: Pyramid, leak: Pyramid, most: int) -> list[Matrix]:
    """Where in a work an upright crop of it fits best, for pictures too smooth for features."""

    def slopes(picture: Pyramid, shape: Shape) -> Plane:
        grey = picture.sample(geometry.stretching(shape, picture.shape), shape)
        both = np.dstack([cv2.Sobel(grey, -1, x, 1 - x)[1:-1, 1:-1] for x in (1, 0)])
        return np.asarray(both / np.sqrt(np.square(both).sum(axis=2, keepdims=True) + 16))

    frame = geometry.fitted(work.shape, 3000)
    if min(frame) < 12:
        return []
    field = slopes(work, frame)
    widest = min(frame[0] / leak.shape[0], frame[1] / leak.shape[1])
    mirror = np.array([[-1, 0, leak.shape[1] - 1], [0, 1, 0], [0, 0, 1]])
    scored = []
    for factor in widest * 0.94 ** np.arange(16):
        shape = round(leak.shape[0] * factor), round(leak.shape[1] * factor)
        if min(shape) < 8:
            break
        patch = slopes(leak, shape)
        for flip, template in (np.eye(3), patch), (mirror, patch[:, ::-1] * np.float32([-1, 1])):
            _, score, _, (x, y) = cv2.minMaxLoc(
                cv2.matchTemplate(field, template, cv2.TM_CCOEFF_NORMED)
            )
            shift = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])
            to_frame = geometry.stretching(work.shape, frame)
            scored.append((score, flip @ geometry.stretching(shape, leak.shape) @ shift @ to_frame))
    scored.sort(key=lambda pair: -pair[0])
    return [matrix for score, matrix in scored[:most] if score > 0.8]
