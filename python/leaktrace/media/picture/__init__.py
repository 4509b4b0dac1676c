"""Still pictures as a medium. docs/pictures.md gives the method."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.imaging.insets import Canvas, guises, least_source_pixels
from leaktrace.media.imaging.view import View
from leaktrace.media.picture import formats
from leaktrace.media.picture.formats.jpeg import JpegTemplate
from leaktrace.media.picture.formats.views import open_canvas, open_view, open_views
from leaktrace.media.picture.layout import pattern_of
from leaktrace.media.picture.mark import planning
from leaktrace.media.picture.mark.marking import JpegMarker, RasterMarker
from leaktrace.media.picture.read.leak import PictureLeak, leak_of
from leaktrace.media.protocol import (
    Advance,
    Leak,
    MarkedTrack,
    Reading,
    TrackPlan,
    unwatched,
)
from leaktrace.media.sufficiency import MoreNeeded
from leaktrace.media.visual import PartFinder, VisualMedium

# A crop with fewer pixels than this often goes unrecognised, however well it is marked.
_RECOGNISED_PIXELS = 150**2
# No such crop is in a file this large, so large pictures need not be decoded again.
_MOST_TINY_BYTES = 2**20


class Pictures(VisualMedium):
    name = "picture"
    signal = "picture"
    symbol_gain = 0.27
    finds_parts_unaided = True

    def recognises(self, path: Path) -> bool:
        return self.may_show(path) and not formats.is_animated_gif(path)

    def may_show(self, path: Path) -> bool:
        return formats.format_of(path) is not None

    def omissions(self, original: Path) -> list[str]:
        return formats.omissions(original)

    def plan(self, original: Path, track: str, advance: Advance = unwatched) -> TrackPlan:
        return planning.plan(original)

    def open_marker(self, tracks: Sequence[MarkedTrack]) -> JpegMarker | RasterMarker:
        (track,) = tracks
        pattern = pattern_of(track)
        with formats.decoding(track.original):
            if formats.format_of(track.original) == "jpeg":
                return JpegMarker(JpegTemplate(track.original), pattern)
            return RasterMarker(formats.read_raster(track.original), pattern)

    def open_leak(self, path: Path, advance: Advance = unwatched) -> Leak:
        return leak_of(open_views(path))

    def more_to_recognise(self, leak: Path) -> MoreNeeded | None:
        if leak.stat().st_size > _MOST_TINY_BYTES:
            return None
        factor = _RECOGNISED_PIXELS / math.prod(open_view(leak).shape)
        return MoreNeeded(factor) if factor > 1 else None

    def open_still(self, view: View) -> PictureLeak:
        return PictureLeak(view)

    def canvases(self, original: Path, advance: Advance) -> list[Canvas]:
        return [open_canvas(original)]

    def insets(
        self,
        original: Path,
        canvases: Iterable[Canvas],
        descriptors: Sequence[bytes],
        read: Collection[int],
    ) -> Iterator[tuple[int, Leak]]:
        works = [Descriptor.from_bytes(data) for data in descriptors]
        for canvas in canvases:
            yield from ((n, PictureLeak(part)) for n, part in canvas.insets(works, read))

    def part_finder(self, leak: Path, reading: Reading) -> PartFinder:
        looks = guises(open_view(leak) if self.may_show(leak) else None, reading)
        least_pixels = least_source_pixels(reading)

        def parts(original: Path, against_it: Reading | None) -> Iterator[View]:
            canvas = open_canvas(original)
            if against_it:
                yield canvas.part_shown(against_it)
            yield from canvas.parts_like(looks, least_pixels)

        return parts


MEDIUM = Pictures()
