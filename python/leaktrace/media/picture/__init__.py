"""Still pictures as a medium. docs/pictures.md gives the method."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from leaktrace.media.picture import formats, planning
from leaktrace.media.picture.formats.jpeg import JpegTemplate
from leaktrace.media.picture.insets import Canvas, guises
from leaktrace.media.picture.layout import pattern_of
from leaktrace.media.picture.leak import PictureLeak
from leaktrace.media.picture.marking import JpegMarker, RasterMarker
from leaktrace.media.picture.view import open_view, view_of_rgb
from leaktrace.media.protocol import (
    Advance,
    Leak,
    MarkedWork,
    MarkPlan,
    Medium,
    PartFinder,
    Reading,
    unwatched,
)


class Pictures(Medium):
    name = "picture"

    def recognises(self, path: Path) -> bool:
        return formats.format_of(path) is not None

    def plan(self, original: Path, advance: Advance = unwatched) -> MarkPlan:
        return planning.plan(original)

    def open_marker(self, work: MarkedWork) -> JpegMarker | RasterMarker:
        pattern = pattern_of(work)
        with formats.decoding(work.original):
            if formats.format_of(work.original) == "jpeg":
                return JpegMarker(JpegTemplate(work.original), pattern)
            return RasterMarker(formats.read_raster(work.original), pattern)

    def open_leak(self, path: Path, advance: Advance = unwatched) -> PictureLeak:
        return PictureLeak(open_view(path))

    def insets(
        self, original: Path, descriptors: Sequence[bytes], read: Collection[int]
    ) -> Iterator[tuple[int, Leak]]:
        return Canvas(original).insets(descriptors, read)

    def part_finder(self, leak: Path, reading: Reading) -> PartFinder:
        looks = guises(leak, reading)

        def parts(original: Path, against_it: Reading | None) -> Iterator[Leak]:
            if self.recognises(original):
                canvas = Canvas(original)
                if against_it:
                    yield canvas.part_shown(against_it)
                yield from canvas.parts_like(looks)
            elif against_it:  # a film, whose preview is the frame that the leak shows
                yield PictureLeak(view_of_rgb(against_it.original_preview))

        return parts


MEDIUM = Pictures()
