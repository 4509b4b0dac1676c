"""What a copy keeps of its original, and what it must not hold."""

import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pdfs
import pikepdf
import pypdfium2
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from pikepdf import Array, Dictionary, Name

import leaktrace as lt


def copy_of(pdf, **options):
    result = lt.mark(pdfs.saved(pdf, "original.pdf", **options), ["Ana"], "out")
    assert result.refused == []
    return result.copies[0].path, result.works[0]


def moves(original, copy, page=0):
    """By PDFium's own text layer: the characters, and how far each has moved, in points."""
    files = [pypdfium2.PdfDocument(str(path)) for path in (original, copy)]
    before, after = (file[page].get_textpage() for file in files)
    text = before.get_text_range()
    assert text == after.get_text_range()
    boxes = [[each.get_charbox(n)[:2] for n in range(len(text))] for each in (before, after)]
    return np.array(list(text)), np.subtract(boxes[1], boxes[0])


def test_letters_move_sideways_by_a_hair_and_the_file_hardly_grows(sent):
    text, moved = moves(sent.original, sent.Ana)
    right, up = moved[np.char.isalpha(text)].T
    assert np.allclose(abs(right), 0.15, atol=1e-3)
    assert np.allclose(up, 0, atol=1e-3)
    assert 0.4 < np.mean(right > 0) < 0.6
    assert sent.Ana.stat().st_size <= 1.02 * sent.original.stat().st_size + 6 * len(right)
    with pikepdf.open(sent.Ana) as pdf:
        assert pdf.check_pdf_syntax() == []


def test_gaps_of_every_width_give_the_same_words():
    pdf = pdfs.document(0)
    pairs = (f"[(no) {gap} (un) ( no) {gap} (un)] TJ" for gap in range(-300, 260, 4))
    placed = (f"1 0 0 1 {10 + n % 5 * 65} {285 - n // 5 * 10} Tm {p}" for n, p in enumerate(pairs))
    pdfs.add_page(pdf, f"BT /F 8 Tf {' '.join(placed)} ET".encode())
    copy, _ = copy_of(pdf)
    assert pdfs.words(copy) == pdfs.words("original.pdf")
    if shutil.which("pdftotext"):
        before, after = (
            subprocess.check_output(["pdftotext", "-raw", path, "-"]).split()
            for path in ("original.pdf", copy)
        )
        assert before == after


def test_glyphs_that_touch_move_together():
    pdf = pdfs.document(0)
    pdfs.add_page(pdf, b"BT /F 10 Tf 20 200 Td (%b) Tj ET" % (b"_" * 30))
    copy, _ = copy_of(pdf)
    assert np.ptp(moves("original.pdf", copy, 1)[1], axis=0).max() < 1e-3


@pytest.mark.parametrize("font_type", [3, 42])
def test_type_3_and_two_byte_fonts_are_marked(font_type, named):
    figure = Figure(figsize=(6, 2))
    figure.text(0.02, 0.1, "\n".join(pdfs.lines(1, 7)), size=9)
    with rc_context({"pdf.fonttype": font_type}):
        figure.savefig("figure.pdf")
    lt.mark("figure.pdf", ["Ana", "Ben"], "out")
    assert pdfs.words("out/Ben/figure.pdf") == pdfs.words("figure.pdf")
    assert named("out/Ben/figure.pdf") == ["Ben"]


def test_vertical_writing_moves_along_its_columns(named):
    figure = Figure()
    figure.text(0, 0, "abcdefghijklmnopqrstuvwxyz")
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig("font.pdf")
    with pikepdf.open("font.pdf") as pdf:
        page, random = pdf.pages[0], np.random.default_rng(0)
        ((name, font),) = page.Resources.Font.items()
        font.Encoding = Name("/Identity-V")
        shown = pikepdf.parse_content_stream(page, "TJ")[0].operands[0]
        codes = np.frombuffer(
            b"".join(bytes(s) for s in shown if isinstance(s, pikepdf.String)), ">u2"
        )
        columns = "".join(
            f"-20 0 Td <{random.choice(codes, 25).tobytes().hex()}> Tj " for _ in range(12)
        )
        page.Contents.write(f"BT {name} 10 Tf 400 320 Td {columns}ET".encode())
        copy, _ = copy_of(pdf)
    text, moved = moves("original.pdf", copy)
    assert np.allclose(abs(moved[np.char.isalpha(text)]), [0, 0.15], atol=1e-3)
    pdfs.screenshot(copy, dpi=150).save("leak.png")
    assert named(copy) == named("leak.png") == ["Ana"]


def test_every_way_of_showing_text_moves_each_glyph_alone(named):
    a, b, c, d, e, f = pdfs.lines(2, 6)
    pdf = pikepdf.new()
    form = pdf.make_stream(f"BT /F 9 Tf 9 9 Td ({f}) Tj ET".encode(), Subtype=Name.Form)
    form.BBox, form.Matrix = [0, 0, 340, 300], [1, 0, 0, 1, 3, 40]
    text = f"/X Do BT /F 10 Tf 14 TL 80 Tz 9 280 Td ({a[:9]}) Tj <{a[9:].encode().hex()}> Tj ({b})'"
    page = pdfs.add_page(pdf, b"", XObject=Dictionary(X=form))
    rest = f'2 0.1 ({c})" 0 -30 TD [({d}) -900] TJ 0 1 -1 0 330 9 Tm ({e}) Tj ET'
    page.Contents, page.Rotate = Array(pdf.make_stream(s.encode()) for s in (text, rest)), 90
    pdfs.add_page(pdf, b"/X Do", XObject=Dictionary(X=form))
    copy, _ = copy_of(pdf)
    for number in 0, 1:
        text, moved = moves("original.pdf", copy, number)
        sizes = np.hypot(*moved[np.char.isalpha(text)].T)
        assert sizes.min() > 0.11
        assert sizes.max() < 0.16
    assert named(copy) == ["Ana"]


def test_structure_is_kept():
    pdf = pdfs.document(0, 1)
    first = pdf.pages[0].obj
    first.Contents.write(b"/P <</MCID 0>> BDC %b EMC" % pdfs.content(0))
    tag = Dictionary(S=Name.P, Pg=first, K=0)
    field = pdf.make_indirect(Dictionary(Subtype=Name.Widget, FT=Name.Sig, T="sign", Rect=[0] * 4))
    link = Dictionary(Subtype=Name.Link, Rect=[0, 0, 9, 9], Dest=[pdf.pages[1].obj, Name.Fit])
    first.Annots, pdf.Root.AcroForm = [field, link], Dictionary(Fields=[field])
    pdf.Root.StructTreeRoot = Dictionary(K=tag)
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.r)])
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Second", 1))
    with pdf.open_metadata() as metadata:
        metadata["pdfaid:part"], metadata["pdfaid:conformance"] = "2", "B"
    with pikepdf.open(copy_of(pdf)[0]) as copy, copy.open_outline() as outline:
        first, second = copy.pages
        assert (second.label, outline.root[0].destination[0]) == ("ii", second.obj)
        assert first.Annots[1].Dest[0] == second.obj
        assert first.Annots[0].objgen == copy.Root.AcroForm.Fields[0].objgen
        assert copy.Root.StructTreeRoot.K.Pg == first.obj
        assert first.Contents.read_bytes().startswith(b"/P <</MCID 0>> BDC")
        assert copy.open_metadata().pdfa_status == "2B"
        assert Name.Filter not in copy.Root.Metadata


def test_nothing_unmarked_is_left_in_a_copy():
    pdf, unmarked = pdfs.document(0, 1), pdfs.content(0)
    page = pdf.pages[0].obj
    page.Thumb = pdf.make_stream(unmarked)
    page.PieceInfo = Dictionary(Editor=Dictionary(Private=pdf.make_stream(unmarked)))
    pdf.Root.Elsewhere = page.Contents
    pdf.Root.OpenAction = [deleted := pdfs.add_page(pdf, unmarked), Name.Fit]
    pdf.pages.remove(pikepdf.Page(deleted))
    pdf.trailer.AdditionalStreams = [Name.Text, pdf.make_stream(unmarked)]
    pdf.attachments["draft.pdf"] = pikepdf.AttachedFileSpec(pdf, b"%PDF-1.4 " + unmarked)
    pdf.attachments["invoice.xml"] = pikepdf.AttachedFileSpec(pdf, b"<total>5</total>")
    pinned = pikepdf.AttachedFileSpec(pdf, b"PK\3\4" + unmarked, filename="a.docx").obj
    page.Annots = [Dictionary(Subtype=Name.FileAttachment, FS=pinned, Rect=[0, 0, 9, 9])]
    pdf.save(buffer := io.BytesIO(), compress_streams=False)
    # An incremental save, which leaves the first revision in the file.
    with pikepdf.open(buffer) as first:
        data, number = buffer.getvalue(), first.pages[1].Contents.objgen[0]
    new = b"%d 0 obj <</Length %d>> stream\n%b\nendstream endobj\n" % (
        (number, len(pdfs.content(2)), pdfs.content(2))
    )
    trailer = data[data.rindex(b"trailer") : data.rindex(b">>")]
    ending = b"xref\n%d 1\n%010d 00000 n \n%b /Prev %b>>\nstartxref\n%d\n%%%%EOF\n"
    parts = number, len(data), trailer, data.split()[-2], len(data + new)
    Path("original.pdf").write_bytes(data + new + ending % parts)

    result = lt.mark("original.pdf", ["Ana"], "out")
    with pikepdf.open(result.copies[0].path) as copy:
        streams = [each.read_bytes() for each in copy.objects if isinstance(each, pikepdf.Stream)]
        assert list(copy.attachments) == ["invoice.xml"]
    everything = b"".join(streams) + result.copies[0].path.read_bytes()
    assert not any(pdfs.lines(seed)[0].encode() in everything for seed in range(3))
    said = " ".join(result.works[0].omissions)
    assert all(word in said for word in ("draft.pdf", "a.docx", "thumbnails", "LibreOffice"))
