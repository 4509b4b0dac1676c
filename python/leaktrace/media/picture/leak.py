"""A suspect picture: ranked against many works, then read against one."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leaktrace.media.picture import geometry, pilot, previews
from leaktrace.media.picture.alignment import Alignment, refine
from leaktrace.media.picture.descriptor import Descriptor
from leaktrace.media.picture.geometry import Plane
from leaktrace.media.picture.layout import Pattern, pattern_of
from leaktrace.media.picture.residual import Reference
from leaktrace.media.picture.search import LEAST_SIDE, SURE_AGREEMENT, Search
from leaktrace.media.picture.view import View, open_view
from leaktrace.media.protocol import Candidate, MarkedWork, Reading


class PictureLeak:
    def __init__(self, view: View) -> None:
        self._view = view

    @cached_property
    def _search(self) -> Search | None:
        return Search(self._view) if min(self._view.shape) >= LEAST_SIDE else None

    def rank(self, descriptors: Sequence[bytes], limit: int) -> list[Candidate]:
        if not descriptors or self._search is None:
            return []
        return self._search.rank([Descriptor.from_bytes(data) for data in descriptors], limit)

    def read(self, work: MarkedWork) -> Reading | None:
        pattern = pattern_of(work)
        original = open_view(work.original)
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
        return Reading(soft, *overlay, previews.facts(alignment, original.shape, scale))

    def _alignments(self, original: View, pattern: Pattern, biases: Plane) -> list[Alignment]:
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


def _lean(soft: Plane, biases: Plane) -> float:
    """How clearly symbols lean the way of their biases, as they do in any marked picture."""
    known = np.nan_to_num(soft)
    return float(known @ (2 * biases - 1) / (np.linalg.norm(known) + 1e-12))
