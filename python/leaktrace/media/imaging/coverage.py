"""Which part of an original a leak shows. No bound rests on it.

The leak's frame is not the answer: a crop inside a screenshot has a surround, which lies over
parts of the original that were cut away. So each place votes on whether it looks like the
original there, and the part shown is the convex region that the votes favour. A crop is convex
however it was turned, and flat places, whose votes say little, go with their neighbours.
"""

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix, Plane, blurred
from leaktrace.media.imaging.raster import Pixels

_PIXELS = 40_000
_DIRECTIONS = np.radians(np.arange(0, 360, 5))
_MOST_SIDES = 6
# A side must cut off at least this share of votes against.
_LEAST_LOSS = 0.004
# Squared grey levels of detail at which a place counts as half flat.
_FLAT = 2.0
# Grey levels by which a place may differ from the toned original, beyond the usual error.
_TONE_TOLERANCE = 20


def part_shown(aligned: Pixels, original: Pixels) -> tuple[float, Matrix]:
    """Given a leak laid on the original's frame as RGBA, and the original as RGB.

    Returns the share of the original that is shown, and points all over that part, as (x, y).
    """
    shape = geometry.fitted(geometry.shape_of(original), min(_PIXELS, original.size // 3))
    to_original = geometry.stretching(shape, geometry.shape_of(original))
    seen, original = geometry.resized(aligned, shape), geometry.resized(original, shape)
    inside = seen[..., 3] > 127
    if not inside.any():
        return 0.0, np.empty((0, 2))
    y, x = (places[::3] for places in np.nonzero(inside))  # a third of them is enough
    points = geometry.apply(to_original, np.column_stack([x, y]).astype(np.float64))
    field = _votes(seen, original, inside) * inside
    votes = field[y, x]
    if -votes.clip(max=0).sum() < _LEAST_LOSS * len(votes):
        return float(inside.mean()), points
    # For each direction, how far along it each place lies, in whole pixels.
    depths = np.rint(np.outer(np.cos(_DIRECTIONS), x) + np.outer(np.sin(_DIRECTIONS), y))
    depths = (depths - depths.min(axis=1, keepdims=True)).astype(np.intp)
    # The region starts as a small square around the surest place. Each of its sides in turn is
    # then taken away and put back where it does most good, and so are some further sides.
    surest = blurred(field, 4)[y, x].argmax()
    everywhere = np.ones(len(votes), np.bool_)
    sides = [depth > depth[surest] - 6 for depth in depths[:: len(depths) // 4]]
    sides += [everywhere] * (_MOST_SIDES - len(sides))
    for turn in (*range(4), *range(4), *range(_MOST_SIDES), *range(_MOST_SIDES)):
        sides[turn] = everywhere
        within = np.flatnonzero(np.logical_and.reduce(sides))
        losses = [np.cumsum(np.bincount(depth[within], votes[within])) for depth in depths]
        best = int(np.argmin([loss.min() for loss in losses]))
        if losses[best].min() < -_LEAST_LOSS * len(votes):
            sides[turn] = depths[best] > losses[best].argmin()
    shown = np.logical_and.reduce(sides)
    return float(shown.mean() * inside.mean()), points[shown]


def _votes(seen: Pixels, original: Pixels, inside: Plane) -> Plane:
    """From 1 where the leak is like the original to -1 where it is not."""
    theirs, ours = (
        cv2.cvtColor(picture[..., :3].astype(np.float32), cv2.COLOR_RGB2GRAY)
        for picture in (seen, original)
    )
    likeness, texture = _compared(theirs, ours)

    # The leak's tone curve, as a line through the places whose detail agrees best.
    weights = inside * (likeness.clip(0) ** 8 * texture + 1e-6)
    terms = np.dstack([original, np.ones_like(ours)]).reshape(-1, 4)
    root = np.sqrt(weights).reshape(-1, 1)
    fit = np.linalg.lstsq(terms * root, theirs.ravel() * root[:, 0])[0]
    toned = (terms @ fit).reshape(ours.shape)
    error = abs(theirs - toned)
    foreign = (error > _TONE_TOLERANCE + 3 * np.average(error, weights=weights)) & (likeness < 0.9)
    # The edge of a surround would drown the detail beside it, so the surround is filled in first.
    likeness, texture = _compared(np.where(foreign | ~inside, toned, theirs), ours)
    return np.where(foreign, -1, texture * (2 * likeness - 1).clip(-1) + (1 - texture) * 0.1)


def _compared(one: Plane, other: Plane) -> tuple[Plane, Plane]:
    """At each place, the correlation of their detail, and how much either has, from 0 to 1."""
    first, second = (blurred(plane, 0.7) - blurred(plane, 1.5) for plane in (one, other))
    energies = [blurred(detail * detail, 1.5) for detail in (first, second)]
    likeness = blurred(first * second, 1.5) / np.sqrt(energies[0] * energies[1] + 1e-4)
    return likeness, np.maximum(*energies) / (np.maximum(*energies) + _FLAT)
