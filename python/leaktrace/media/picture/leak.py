"""A suspect picture: ranked against many works, then read against one."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from leaktrace.media.picture import geometry, pilot
from leaktrace.media.picture.alignment import Alignment, refine
from leaktrace.media.picture.descriptor import Descriptor
from leaktrace.media.picture.formats.raster import Pixels
from leaktrace.media.picture.geometry import Plane
from leaktrace.media.picture.layout import Pattern, pattern_of
from leaktrace.media.picture.residual import Reference
from leaktrace.media.picture.search import SURE_AGREEMENT, Search
from leaktrace.media.picture.view import View, open_view
from leaktrace.media.protocol import Candidate, MarkedWork, Reading

_LEAST_SIDE = 16
_PREVIEW_SIDE = 1024


class PictureLeak:
    def __init__(self, view: View) -> None:
        self._view = view

    @cached_property
    def _search(self) -> Search | None:
        return Search(self._view) if min(self._view.shape) >= _LEAST_SIDE else None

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
        return Reading(soft, *self._previews(original, alignment), self._facts(original, alignment))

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

    def _previews(self, original: View, alignment: Alignment) -> tuple[Pixels, Pixels]:
        factor = min(1.0, _PREVIEW_SIDE / max(original.shape))
        shape = max(1, int(original.shape[0] * factor)), max(1, int(original.shape[1] * factor))
        to_leak = alignment.matrix @ geometry.stretching(shape, original.shape)
        rgb = self._view.rgb
        while geometry.magnification(to_leak, shape) > 1.5:
            rgb, to_leak = cv2.pyrDown(rgb), np.diag([0.5, 0.5, 1]) @ to_leak
        rgba = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        aligned = cv2.warpPerspective(rgba, to_leak, shape[::-1], flags=flags)
        return aligned, geometry.resized(original.rgb, shape)

    def _facts(self, original: View, alignment: Alignment) -> dict[str, float | bool | str]:
        (a, b), (c, d) = geometry.derivative(alignment.matrix, original.shape)
        mirrored = bool(a * d < b * c)
        a, c = (-a, -c) if mirrored else (a, c)
        scale = math.sqrt(a * d - b * c) * self._view.reduction / original.reduction
        return {
            "scale": round(scale, 3),
            "rotation, degrees clockwise": round(math.degrees(math.atan2(c - b, a + d)), 1) + 0.0,
            "mirrored": mirrored,
            "share of the original shown": round(alignment.coverage, 2),
            "agreement of fine detail": round(alignment.agreement, 2),
        }


def _lean(soft: Plane, biases: Plane) -> float:
    """How clearly symbols lean the way of their biases, as they do in any marked picture."""
    known = np.nan_to_num(soft)
    return float(known @ (2 * biases - 1) / (np.linalg.norm(known) + 1e-12))
