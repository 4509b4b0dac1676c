"""A suspect picture: ranked against many works, then read against one."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from leaktrace.media.picture import geometry
from leaktrace.media.picture.alignment import Alignment
from leaktrace.media.picture.descriptor import Descriptor
from leaktrace.media.picture.formats.raster import Pixels
from leaktrace.media.picture.layout import pattern_of
from leaktrace.media.picture.residual import Reference
from leaktrace.media.picture.search import Search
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
        finest = 4 * math.prod(pattern.layout.tiles)
        alignment = self._search.align(original, finest) if self._search else None
        if alignment is None:
            return None
        residual = Reference(original, pattern.layout).subtract_from(
            self._view.luma, alignment.matrix
        )
        soft = pattern.read(residual.evidence, residual.precision)
        if np.isnan(soft).all():
            return None
        return Reading(soft, *self._previews(original, alignment), self._facts(original, alignment))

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
