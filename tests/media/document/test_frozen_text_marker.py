"""Copies made long ago are read with this arithmetic. If a digest changes, they are lost."""

import hashlib
import io
from pathlib import Path

import numpy as np
import pdfs
import pikepdf
from pikepdf import Dictionary, Name
from PIL import Image

import leaktrace as lt
from leaktrace import media
from leaktrace.media.document.formats.content import ContentId
from leaktrace.media.document.formats.pages import Document
from leaktrace.media.document.image_layout import MarkedImage
from leaktrace.media.document.index import shingles_of
from leaktrace.media.document.layout import MarkedContent, TextPattern, to_parameters

KEY = lt.Key.from_seed(7)
TEXT = rb"""BT /F 9 Tf 9 TL 9 200 Td (Dear \(sir\),) Tj [(A) 70.5 <56> -300 (it)] TJ 1 0 (ok)"
/None 9 Tf (unseen) Tj /Mixed 9 Tf <41 8140> ' /Down 9 Tf <0001000d> Tj ET"""


def digest(*arrays):
    return hashlib.sha256(np.concatenate(arrays).astype("<i8").tobytes()).hexdigest()[:16]


def test_the_dealing_of_chips_in_text_1():
    moves = np.array([15, -15, 0, 15, 15, 900], np.int16)
    contents = [MarkedContent.of(ContentId(page), np.tile(moves, 13)) for page in range(3)]
    pattern = TextPattern(to_parameters(contents), KEY, 40)
    assert (
        digest(*(each for c in contents for each in pattern.carriers(c.id))) == "398b90c33931f760"
    )


def test_the_stream_of_a_copy_in_text_1():
    pdf = pikepdf.new()
    fonts = pdfs.add_page(pdf, TEXT).Resources.Font
    fonts.Mixed = Dictionary(Subtype=Name.Type0, Encoding=Name("/90ms-RKSJ-H"))
    fonts.Down = Dictionary(Subtype=Name.Type0, Encoding=Name("/Identity-V"))
    moves = np.array([15, 15, -15, 15, 0] + [15] * 16, np.int16)
    parameters = to_parameters([MarkedContent.of(ContentId(0), moves)])
    track = media.MarkedTrack(pdfs.saved(pdf, Path("a.pdf")), KEY, "text-1", parameters, np.ones(8))
    marker, file = media.medium_named("document").open_marker([track]), io.BytesIO()
    marker.write_copies([np.array([[1, 0, 0, 1, 1, 1, 0, 1]], np.uint8)], [file])
    with pikepdf.open(file) as copy:
        assert copy.pages[0].Contents.read_bytes() == (
            b"BT /F 9 Tf 9 TL 9 200 Td [15(Dea)-30(r)15( )15(\\()-30(s)30(i)-30(r)30(\\))"
            b"-30(,)15]TJ [-15(A)100.5(V)-330(i)30(t)]TJ 1 Tw 0 Tc  T*[-15(o)30(k)-15]TJ\n"
            b"/None 9 Tf (unseen) Tj /Mixed 9 Tf  T*[15(A\x81@)-15]TJ"
            b" /Down 9 Tf [-15(\x00\x01\x00\\r)]TJ ET"
        )


def test_the_key_and_symbols_of_an_image_in_images_1():
    image = pdfs.add_image(pdf := pikepdf.new(), Image.new("L", (8, 8))).Resources.XObject.I
    marked = MarkedImage(*image.objgen, 0, False, "any", {}, first_symbol=11, length=4)
    track = media.MarkedTrack(Path(), KEY, "images-1", {}, np.arange(7.0))
    with marked.as_picture(track, pdf) as own:
        assert own.biases.tolist() == [4, 5, 6, 0]
        assert own.key == KEY.derive("image", str(image.objgen[0]))


def test_stored_shingles():
    pdfs.add_page(pdf := pikepdf.new(), b"BT /F 5 Tf 9 9 Td (%b) Tj ET" % (b"abracadabra" * 5))
    with Document(pdfs.saved(pdf, Path("a.pdf"))) as document:
        assert digest(shingles_of(document.glyphs(document.page(0)))) == "46268a80a9fb7d08"
