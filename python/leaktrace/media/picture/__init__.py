"""Still pictures as a medium. docs/pictures.md gives the method."""

from pathlib import Path

from leaktrace.media.picture import formats, planning
from leaktrace.media.picture.descriptor import Descriptor
from leaktrace.media.picture.formats.jpeg import JpegTemplate
from leaktrace.media.picture.layout import pattern_of
from leaktrace.media.picture.leak import PictureLeak
from leaktrace.media.picture.marking import JpegMarker, RasterMarker
from leaktrace.media.picture.view import open_view
from leaktrace.media.protocol import MarkedWork, MarkPlan


class Pictures:
    name = "picture"

    def recognises(self, path: Path) -> bool:
        return formats.format_of(path) is not None

    def plan(self, original: Path) -> MarkPlan:
        return planning.plan(original)

    def describe(self, original: Path) -> bytes:
        return Descriptor.of(open_view(original)).to_bytes()

    def open_marker(self, work: MarkedWork) -> JpegMarker | RasterMarker:
        pattern = pattern_of(work)
        with formats.decoding(work.original):
            if formats.format_of(work.original) == "jpeg":
                return JpegMarker(JpegTemplate(work.original), pattern)
            return RasterMarker(formats.read_raster(work.original), pattern)

    def open_leak(self, path: Path) -> PictureLeak:
        return PictureLeak(open_view(path))
