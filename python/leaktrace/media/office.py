"""Telling Word, PowerPoint and OpenDocument files, which can be marked only as PDFs."""

import zipfile
from contextlib import suppress
from pathlib import Path

_MAIN_PARTS = {"word/document.xml", "ppt/presentation.xml"}
_OPEN_DOCUMENT = b"mimetypeapplication/vnd.oasis.opendocument."
# Old Word and PowerPoint files begin as many other kinds do.
_COMPOUND_FILE, _OLD_SUFFIXES = b"\xd0\xcf\x11\xe0", (".doc", ".ppt", ".pps")


def is_office_file(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(128)
        if start.startswith(b"PK"):
            with suppress(zipfile.BadZipFile, UnicodeError, NotImplementedError):
                names = zipfile.ZipFile(file).namelist()
                return _OPEN_DOCUMENT in start or not _MAIN_PARTS.isdisjoint(names)
    is_old = start.startswith(_COMPOUND_FILE) and path.suffix.lower() in _OLD_SUFFIXES
    return is_old or start.startswith(b"{\\rtf")
