"""A suspect picture: ranked against many works, then read against one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from leaktrace.media.imaging import coverage, geometry, previews
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.imaging.geometry import Plane
from leaktrace.media.imaging.registration.alignment import Alignment, refine
from leaktrace.media.imaging.search import LEAST_SIDE, SURE_AGREEMENT, Search
from leaktrace.media.imaging.view import View
from leaktrace.media.picture.formats.views import open_view
from leaktrace.media.picture.layout import PicturePattern, pattern_of
from leaktrace.media.picture.read import pilot
from leaktrace.media.picture.read.reference import Reference
from leaktrace.media.protocol import Candidate, MarkedTrack, Reading

_MOST_FRAMES_READ = 4
_DARK = 48


class PictureLeak:
    def __init__(self, view: View) -> None:
        self._view = view

    @cached_property
    def _search(self) -> Search | None:
        return Search(self._view) if min(self._view.shape) >= LEAST_SIDE else None

    @cached_property
    def _is_on_black(self) -> bool:
        rgb = self._view.rgb
        return bool(np.median(np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]])) < _DARK)

    @cached_property
    def _search_of_negative(self) -> Search:
        return Search(replace(self._view, rgb=255 - self._view.rgb))

    def rank(self, descriptors: Sequence[bytes], limit: int) -> list[Candidate]:
        if not descriptors or self._search is None:
            return []
        works = [Descriptor.from_bytes(data) for data in descriptors]
        found = self._search.rank(works, limit)
        # Works are described as they look on white. On black, the edges of a transparent one run
        # the other way, as they do in a negative.
        if self._is_on_black and not any(each.likeness > 0 for each in found):
            return _likeliest([*found, *self._search_of_negative.rank(works, limit)], limit)
        return found

    def read(self, work: MarkedTrack) -> Reading | None:
        original = open_view(work.original)
        looks = [original]
        if original.opacity is not None and self._is_on_black:
            looks.append(original.on_black())
        return _clearest([self._read(work, look) for look in looks], work)

    def _read(self, work: MarkedTrack, original: View) -> Reading | None:
        pattern = pattern_of(work)
        alignments = self._alignments(original, pattern, work.biases)
        if not alignments:
            return None
        reference = Reference(original, pattern.layout)
        readings = []
        for alignment in alignments:
            residual = reference.subtract_from(self._view.luma, alignment.matrix)
            readings.append((pattern.read(residual.evidence, residual.precision), alignment))
        soft, alignment = max(readings, key=lambda pair: _lean(pair[0], work.biases))
        if np.isnan(soft).all():
            return None
        scale = geometry.magnification(alignment.matrix, original.shape)
        scale *= self._view.reduction / original.reduction
        overlay = previews.overlay(self._view, original, alignment.matrix)
        alignment = replace(alignment, coverage=coverage.share_shown(*overlay))
        return Reading(soft, *overlay, previews.facts(alignment, original.shape, scale))

    def _alignments(
        self, original: View, pattern: PicturePattern, biases: Plane
    ) -> list[Alignment]:
        """The one by content and, if that is in doubt, the one by the pilot."""
        if self._search is None:
            return []
        finest = 4 * math.prod(pattern.layout.tiles)
        by_content, tried = self._search.align(original, finest)
        if by_content and by_content.agreement > SURE_AGREEMENT:
            return [by_content]
        tiles_to_view = original.from_stored @ pattern.layout.to_stored(samples_per_tile=1)
        expected, leak = pattern.pilot(biases), self._view.luma
        by_pilot = None
        for start in [by_content.matrix, *tried] if by_content else tried:
            locked = pilot.lock(expected, leak, start @ tiles_to_view)
            if locked is not None:
                matrix = locked @ geometry.inverse(tiles_to_view)
                by_pilot = refine(original.luma, leak, matrix, finest, improve=False)
                break
        return [alignment for alignment in (by_content, by_pilot) if alignment]


class FramesLeak:
    """The frames of an animation, or the pages of a file, any of which may show a work."""

    def __init__(self, frames: Sequence[PictureLeak]) -> None:
        self._frames = frames

    def rank(self, descriptors: Sequence[bytes], limit: int) -> list[Candidate]:
        found = [each for frame in self._frames for each in frame.rank(descriptors, limit)]
        return _likeliest(found, limit)

    def read(self, work: MarkedTrack) -> Reading | None:
        """The frame that shows the mark most clearly, among those most like the work."""

        def likeness(frame: PictureLeak) -> float:
            return max((each.likeness for each in frame.rank([work.descriptor], 1)), default=-1)

        frames = self._frames
        if work.descriptor and len(frames) > _MOST_FRAMES_READ:
            frames = sorted(frames, key=likeness, reverse=True)[:_MOST_FRAMES_READ]
        return _clearest([frame.read(work) for frame in frames], work)


def _likeliest(candidates: Sequence[Candidate], limit: int) -> list[Candidate]:
    """Each work once."""
    best: dict[int, Candidate] = {}
    for each in sorted(candidates, key=lambda each: -each.likeness):
        best.setdefault(each.index, each)
    return list(best.values())[:limit]


def _clearest(readings: Sequence[Reading | None], work: MarkedTrack) -> Reading | None:
    return max(filter(None, readings), key=lambda each: _lean(each.soft, work.biases), default=None)


def _lean(soft: Plane, biases: Plane) -> float:
    """How clearly symbols lean the way of their biases, as they do in any marked picture."""
    known = np.nan_to_num(soft)
    return float(known @ (2 * biases - 1) / (np.linalg.norm(known) + 1e-12))
