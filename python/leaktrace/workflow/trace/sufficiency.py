"""Whether there was enough of a leak to say that it has no mark, and how much more it takes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leaktrace.media import Reading, medium_for
from leaktrace.tracing.decode.presence import Shortfall, shortfall
from leaktrace.vault import Work
from leaktrace.workflow.stream.registering import positions_in
from leaktrace.workflow.verdicts import Evidence, MoreNeeded, Trace

# What a symbol reads as in a lightly edited copy, by medium. Knowing this scale, values that are
# far larger can be told for noise: a second of sound has a value at every position, and no more.
_GAINS = {"picture": 0.27, "video": 0.18, "stream": 0.18, "audio": 0.7}
# Of the gain. Even at CRF 44, a marked segment reads as about three times this.
_BLANK = 0.05
# A crop with fewer pixels than this often goes unrecognised, however well it is marked.
_RECOGNISED_PIXELS = 150**2
# No such crop is in a file this large, so large pictures need not be decoded again.
_MOST_SMALL_BYTES = 2**20


def more_needed(leaks: Sequence[Evidence], by_length: Shortfall | None) -> MoreNeeded | None:
    """What the work that lacks most would need. `by_length` is the decoder's own figure."""
    works = {leak.work.id: leak.work for leak in leaks if leak.work}
    if by_length and not works:
        return MoreNeeded(by_length.factor, positions=by_length.positions)
    needs = []
    for work in works.values():
        if readings := [leak.reading for leak in leaks if leak.work == work and leak.reading]:
            needs.append(_needed_of(work, readings))
        elif by_length:  # Another detector read it, at a scale of its own.
            unit = "segments" if work.is_stream else "positions"
            needs.append(MoreNeeded(by_length.factor, **{unit: by_length.positions}))
    return max(filter(None, needs), key=lambda need: need.factor, default=None)


def unrecognised(result: Trace) -> Trace:
    """The verdict on leaks that match no work. A tiny picture may be a piece of any of them."""
    pixels = [count for leak in result.leaks if (count := _pixels_if_tiny(leak))]
    if not pixels:
        return result
    needed = MoreNeeded(_RECOGNISED_PIXELS / min(pixels))
    return replace(result, outcome="inconclusive", more_needed=needed)


def _pixels_if_tiny(leak: Evidence) -> int | None:
    if leak.path.stat().st_size > _MOST_SMALL_BYTES or medium_for(leak.path).name != "picture":
        return None
    from leaktrace.media.picture.formats.views import open_view

    pixels = math.prod(open_view(leak.path).shape)
    return pixels if pixels < _RECOGNISED_PIXELS else None


def _needed_of(work: Work, readings: Sequence[Reading]) -> MoreNeeded | None:
    soft = np.ma.masked_invalid([reading.soft for reading in readings]).mean(axis=0)
    gain = _GAINS.get(work.marking.medium)
    if not (lacking := shortfall(work.biases, soft.filled(np.nan), gain)):
        return None
    if work.is_stream:
        unread = max(0, positions_in(work.marking) - int(soft.count()))
        # A short stream has too few symbols to lean, even whole. But its master still shows for
        # what it is, since it differs from the original by far less than any variant does.
        if gain and soft.count() > unread and np.sqrt(np.mean(soft**2)) < _BLANK * gain:
            return None
        segments = min(lacking.positions, unread)
        seconds = math.ceil(segments * work.marking.parameters["epoch"])
        return MoreNeeded(lacking.factor, segments=segments, seconds=seconds)
    lasted = sum(each.end - each.start for reading in readings for each in reading.stretches)
    if lasted and math.isfinite(lacking.factor):
        return MoreNeeded(lacking.factor, seconds=math.ceil(lasted * (lacking.factor - 1)))
    return MoreNeeded(lacking.factor)
