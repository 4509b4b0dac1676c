"""Rows from the one sheet of an .xlsx workbook that holds the table."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from leaktrace.errors import InputError
from leaktrace.files.tables.headings import Headings
from leaktrace.files.tables.rows import Row, Source
from leaktrace.progress import Notify

_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = bytes.fromhex("d0cf11e0a1b11ae1")


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _COMPOUND_FILE))


def scan_workbook(
    path: Path, data: bytes, headings: Headings, max_bytes: int, exact: bool, notify: Notify
) -> tuple[Source, Iterator[Row]]:
    from leaktrace.files.tables.sheets import visible_sheets

    if data.startswith(_COMPOUND_FILE):
        raise InputError(
            f"{path} is an old Office file, such as .xls, or has a password: save it as .xlsx,"
            " without a password"
        )
    try:
        _check_archive(path, data, max_bytes)
        # openpyxl warns of what it would lose in saving, and nothing is saved.
        with warnings.catch_warnings(action="ignore"):
            sheets = [sheet for sheet in visible_sheets(path, data, exact) if sheet[1]]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error of its own for damaged XML.
        cause = str(error).partition("\n")[0][:100]
        raise InputError(f"{path} is a damaged workbook ({cause})") from None
    if not sheets:
        raise InputError(f"{path} has no visible sheet with anything in it")

    chosen = [sheet for sheet in sheets if _is_headed(sheet[1], headings)] or sheets
    if len(chosen) > 1:
        names = " or ".join(repr(source.sheet) for source, _ in chosen)
        raise InputError(
            f"{path}: the table may be on the sheet {names}: hide the others, or put all the rows"
            " on one sheet"
        )
    source, rows = chosen[0]
    if others := ", ".join(repr(other.sheet) for other, _ in sheets if other is not source):
        notify(f"{path}: only the sheet {source.sheet!r} is read, and not {others}.")
    return source, iter(rows)


def _is_headed(rows: list[Row], headings: Headings) -> bool:
    """A heading with nothing below it is only a word on a cover sheet."""
    return headings.find(rows) not in (None, len(rows) - 1)


def _check_archive(path: Path, data: bytes, max_bytes: int) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names, parts = archive.namelist(), archive.infolist()
        if not any(name.endswith("workbook.xml") for name in names):
            raise InputError(
                f"{path} is a zip archive or another kind of document, such as .ods or .numbers:"
                " save the table as .xlsx or CSV"
            )
        if sum(part.file_size for part in parts) > max_bytes:
            raise InputError(
                f"{path} unpacks to more than the limit of {max_bytes >> 20} MB for this table:"
                " save it as CSV"
            )
        # The sizes may be false. This unpacks a little at a time, which only these methods allow.
        methods = {part.compress_type for part in parts}
        if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED} or archive.testzip():
            raise zipfile.BadZipFile("a part of it cannot be unpacked")
