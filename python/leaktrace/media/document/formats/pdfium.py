"""What PDFium is asked for: pictures of pages, the sizes of glyphs, and the pixels of images."""

import io
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pypdfium2
from numpy.typing import NDArray
from pikepdf import Dictionary, Name, Object, Pdf

from leaktrace.media.imaging.geometry import Shape
from leaktrace.media.imaging.raster import Pixels

# PDFium must not be entered by two threads at once, even for different files.
_LOCK = threading.RLock()
_PROBE_SIZE = 100


def as_bytes(pdf: Pdf) -> bytes:
    """Unencrypted, and with its streams as they are."""
    file = io.BytesIO()
    pdf.save(file, compress_streams=False, fix_metadata_version=False)
    return file.getvalue()


class Renderer:
    # PDFium keeps whatever it has parsed until the file is closed.
    _PAGES_AN_OPENING = 32

    def __init__(self, source: Path | bytes) -> None:
        self._source, self._drawn = source, 0
        self._document: pypdfium2.PdfDocument | None = None

    def render(self, number: int, shape: Shape, *, colour: bool = False) -> Pixels:
        """A page stretched over so many pixels, in grey or RGB."""
        raw = pypdfium2.raw
        with _LOCK:
            if self._drawn % self._PAGES_AN_OPENING == 0:
                self.close()
            self._document = self._document or pypdfium2.PdfDocument(self._source)
            self._drawn += 1
            rows, columns = shape
            kind = raw.FPDFBitmap_BGR if colour else raw.FPDFBitmap_Gray
            bitmap = pypdfium2.PdfBitmap.new_native(columns, rows, kind)
            with closing(bitmap), closing(self._document[number]) as page:
                pixels = bitmap.to_numpy()
                pixels[:] = 255
                raw.FPDF_RenderPageBitmap(bitmap, page, 0, 0, columns, rows, 0, raw.FPDF_ANNOT)
                return np.array(pixels[..., ::-1] if colour else pixels.reshape(shape))

    def close(self) -> None:
        with _LOCK:
            if self._document is not None:
                self._document.close()
            self._document = None

    __del__ = close


def measure_glyphs(wanted: Sequence[tuple[Object, bytes]]) -> NDArray[np.float64]:
    """For each font and code, in ems: the advance as (x, y), and the ink's two corners.

    A font's widths can lie in the file, in the font program or in the viewer, behind any of several
    encodings. So PDFium is given a page that shows each glyph twice, and asked where they are.
    """
    with Pdf.new() as probe:
        names: dict[tuple[int, int], str] = {}
        fonts, lines = Dictionary(), []
        for font, code in wanted:
            if font.objgen not in names:
                names[font.objgen] = f"/F{len(names)}"
                fonts[names[font.objgen]] = probe.copy_foreign(font)
            shown = f"<{code.hex()}> Tj"
            lines.append(f"BT {names[font.objgen]} {_PROBE_SIZE} Tf {shown} {shown} ET")
        data = _one_page(probe, Dictionary(Font=fonts), "\n".join(lines))
    with _LOCK, closing(pypdfium2.PdfDocument(data)) as document:
        shown_glyphs = list(document[0].get_objects(max_depth=1))
        if len(shown_glyphs) != 2 * len(wanted):  # A font that it cannot use shows nothing.
            return np.zeros((len(wanted), 6))
        pairs = zip(shown_glyphs[::2], shown_glyphs[1::2], strict=True)
        rows = [(*second.get_matrix().get()[4:], *first.get_bounds()) for first, second in pairs]
    return np.array(rows, np.float64) / _PROBE_SIZE


def image_pixels(image: Object, *, as_stored: bool = False) -> Pixels:
    """In grey or RGB. `as_stored` gives a bilevel image's bits as 0 and 255, whatever they mean."""
    with Pdf.new() as probe:
        copy = probe.copy_foreign(image)
        if as_stored:
            for key in {"/Decode", "/ImageMask", "/Mask", "/SMask"} & copy.keys():
                del copy[key]
            copy.ColorSpace, copy.BitsPerComponent = Name.DeviceGray, 1
        data = _one_page(probe, Dictionary(XObject=Dictionary(Image=copy)), "/Image Do")
    with _LOCK, closing(pypdfium2.PdfDocument(data)) as document:
        shown = next(document[0].get_objects()).get_bitmap().to_pil()
        return np.array(shown.convert("L" if as_stored or shown.mode == "L" else "RGB"))


def _one_page(pdf: Pdf, resources: Dictionary, content: str) -> bytes:
    page = pdf.add_blank_page().obj
    page.Resources, page.Contents = resources, pdf.make_stream(content.encode())
    return as_bytes(pdf)
