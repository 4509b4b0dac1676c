"""Encrypted PDFs, office files, and what `mark` says of a document."""

import io
import shutil
import zipfile
from pathlib import Path

import pdfs
import pikepdf
import pytest

import leaktrace as lt
from leaktrace.cli.app import main

SECRET, OWNERS = "open sesame", "the owner's"


def locked(pdf, path, revision=6):
    allow = pikepdf.Permissions(extract=False)
    encryption = pikepdf.Encryption(OWNERS, SECRET, revision, allow, revision > 3, revision > 3)
    return pdfs.saved(pdf, path, encryption=encryption)


@pytest.mark.parametrize(("revision", "given"), [(3, OWNERS), (4, SECRET), (6, SECRET)])
def test_copies_keep_their_encryption_and_are_traced_without_the_password(revision, given, named):
    original = locked(pdfs.document(0), "locked.pdf", revision)
    lt.mark(original, ["Ana", "Ben", "Cy"], "out", password=given, threads=2)
    with pytest.raises(pikepdf.PasswordError):
        pikepdf.open(copy := "out/Ben/locked.pdf")
    with pikepdf.open(copy, password=OWNERS) as pdf:
        assert (pdf.encryption.R, pdf.allow.extract) == (revision, False)
    pdfs.screenshot(copy, password=SECRET).save("leak.png")
    assert named(copy) == named("leak.png") == ["Ben"]


def test_the_password_is_asked_for_and_is_kept_nowhere(capsys, monkeypatch):
    pdf = pdfs.document(0)
    pdf.add_blank_page()
    locked(pdf, "locked.pdf")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"wrong\n{SECRET}\n"))
    for command in "mark locked.pdf --to Ana --out out", "trace out/Ana/locked.pdf --report r.html":
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        assert stop.value.code == 0
    out, err = capsys.readouterr()
    assert err.count("Enter the password of locked.pdf") == 2
    assert "letters, names one leaker" in out
    assert "from one page alone: page 2." in out
    files = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert SECRET.encode() not in files + (out + err).encode()
    with pikepdf.open("locked.pdf", password=SECRET) as pdf:
        assert pdf.encryption.encryption_key.hex() not in out + err + Path("r.html").read_text()


@pytest.mark.parametrize(("password", "reason"), [(None, "needs a"), ("wrong", "does not open")])
def test_without_its_password_it_is_refused_and_not_passed_through(password, reason):
    original = locked(pdfs.document(0), "locked.pdf")
    (refused,) = lt.mark(original, ["Ana"], "out", password=password, pass_through=True).refused
    assert isinstance(refused.error, lt.PasswordError)
    assert reason in refused.reason


def test_a_copy_that_its_holder_locked_needs_their_password(sent, named):
    with pikepdf.open(sent.Ana) as pdf:
        locked(pdf, "leak.pdf")
    with pytest.raises(lt.PasswordError):
        named("leak.pdf", vault=sent.vault)
    assert named("leak.pdf", vault=sent.vault, password=SECRET) == ["Ana"]


@pytest.fixture
def kit():
    Path("kit").mkdir()
    text = "".join(f"<text:p>{line}</text:p>" for line in pdfs.lines(0))
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    kind = "application/vnd.oasis.opendocument.text"
    with zipfile.ZipFile("kit/notes.odt", "w") as file:
        file.writestr("mimetype", kind)
        file.writestr(
            "META-INF/manifest.xml",
            f'<m:manifest xmlns:m="{urn}:manifest:1.0"><m:file-entry m:full-path="/"'
            f' m:media-type="{kind}"/><m:file-entry m:full-path="content.xml"'
            ' m:media-type="text/xml"/></m:manifest>',
        )
        file.writestr(
            "content.xml",
            f'<office:document-content xmlns:office="{urn}:office:1.0" xmlns:text="{urn}:text:1.0">'
            f"<office:body><office:text>{text}</office:text></office:body></office:document-content>",
        )
    return "kit"


def test_without_conversion_the_advice_is_to_export_a_pdf(kit, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    plain, wanted = (lt.mark(kit, ["Ana"], "out", as_pdf=each).refused[0] for each in (False, True))
    assert "export it as a PDF" in plain.reason
    assert "LibreOffice is not installed" in wanted.reason
    pdfs.saved(pdfs.document(0), "kit/notes.pdf")
    assert "the same name" in lt.mark(kit, ["Ana"], "out", as_pdf=True).refused[0].reason


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_an_office_file_is_sent_as_a_pdf_and_is_one_work_however_often(kit, named):
    lt.mark(kit, ["Ana"], "out", pass_through=True)
    for people in ["Ana"], ["Ana", "Ben"]:
        result = lt.mark(kit, people, "out", as_pdf=True)
    assert [copy.new for copy in result.copies] == [False, True]
    assert [path.name for path in Path("out/Ana").iterdir()] == ["notes.pdf"]
    assert named("out/Ben/notes.pdf") == ["Ben"]
