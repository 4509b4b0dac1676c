"""Rows from text that is separated by commas, semicolons or tabs."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from leaktrace.errors import InputError
from leaktrace.files.tables.headings import ROWS_SEARCHED, Headings
from leaktrace.files.tables.rows import Row, Source
from leaktrace.files.text import detect_encoding, is_guess

# In order of preference: commas also occur inside names and numbers.
_SEPARATORS = "\t;,"
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;,|])"?[\t;,]*(?=[\r\n])', re.IGNORECASE)
_FENCE = re.compile(r"(`{3,}|~{3,}) ?\w*")  # Around a table that was copied from Markdown.


def scan_text(
    path: Path, data: bytes, headings: Headings, encoding: str | None, exact: bool
) -> tuple[Source, Iterator[Row]]:
    used = encoding or _detect_encoding(path, data)
    try:
        file = io.TextIOWrapper(io.BytesIO(data), used, newline="")  # StringIO is four times this.
        data.decode(used)
    except LookupError:
        raise InputError(f"{used!r} is not an encoding, such as utf-8 or cp1252") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not in the encoding {used} ({error})") from None

    top = file.read(1 << 20)
    start = top.removeprefix("\ufeff")
    file.seek(0)
    file.read(len(top) - len(start))
    if declared := _SEPARATOR_LINE.match(start):
        separator = declared[1]
        file.read(declared.end())
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(start, candidate, headings))
    guessed = used if not encoding and is_guess(used) else None
    return Source(path, separator, guessed), _split(path, file, separator, strict=True, exact=exact)


def _detect_encoding(path: Path, data: bytes) -> str:
    encoding, media_type = detect_encoding(data)
    if encoding is None:
        raise InputError(
            f"{path} is neither text nor an .xlsx workbook (it seems to be {media_type}):"
            " if it is text, give its encoding"
        )
    return encoding


def _split(
    path: Path, file: TextIO, separator: str, *, strict: bool, exact: bool = False
) -> Iterator[Row]:
    reader = csv.reader(file, delimiter=separator, skipinitialspace=not exact, strict=strict)
    line = 1
    try:
        for record in reader:
            cells = record if exact else [cell.strip() for cell in record]
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and not (
                len(cells) == 1 and cells[0][0] in "`~" and _FENCE.fullmatch(cells[0])
            ):
                yield Row(line, tuple(cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: check its quotation marks ({error})") from None


def _fit(text: str, separator: str, headings: Headings) -> tuple[int, int, int]:
    """How much the top of the file looks like a table with this separator. Larger is better."""
    try:
        file = io.StringIO(text, newline="")
        rows = list(islice(_split(Path(), file, separator, strict=False), ROWS_SEARCHED))
    except InputError:
        return (-1, 0, 0)
    if not rows:
        return (0, 0, 0)
    top = headings.find(rows)
    if top is not None:
        width = len(rows[top].cells)
        too_wide = sum(len(row.cells) > width for row in rows[top:])
        return (headings.score(rows[top])[1], width, -too_wide)
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    # Rows padded with separators, as in "1,5;;", are one cell wide but show the separator.
    padded = f"{separator}\n" in text or f"{separator}\r" in text
    return (0, widths[width] if width > 1 or padded else 0, -len(widths))
