"""CSV files as spreadsheets save them: the one reader and the one writer."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TextIO

from leaktrace.errors import InputError
from leaktrace.outputs import replacing

MAX_BYTES = 256 << 20

# In order of preference: commas also occur inside names and numbers.
_SEPARATORS = "\t;,"
# NUL is in binary files and in UTF-16 without its mark; ISO 2022 shifts with ESC $.
_NOT_TEXT = re.compile("\0|\x1b\\$")
_SAMPLE_ROWS = 100
_SEPARATOR_LINE = re.compile(r'"?sep=([\t;,|])"?[\t;,]*(?=[\r\n])', re.IGNORECASE)
_FENCE = re.compile(r"(`{3,}|~{3,}) ?\w*")  # Around a table that was copied from Markdown.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Row(NamedTuple):
    """A row that is not empty. Its cells are stripped, and empty ones at its end are dropped."""

    line: int
    cells: tuple[str, ...]

    def cell(self, column: int | None) -> str:
        """The text in a column, or "" where there is none."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """A file's rows below its header, or all of them if it has no header."""

    path: Path
    separator: str | None
    """None for a single column."""
    header: Row | None
    rows: list[Row]

    def column(self, *names: str) -> int | None:
        """The column headed by the first of these names that occurs, in any case or spacing."""
        headings = [plain_heading(cell) for cell in self.header.cells] if self.header else []
        for name in names:
            if self.header and headings.count(plain_heading(name)) > 1:
                raise self.error(self.header, f"two columns are headed {name!r}")
            if plain_heading(name) in headings:
                return headings.index(plain_heading(name))
        return None

    def error(self, row: Row, problem: str) -> InputError:
        """An error that points to a row."""
        return InputError(f"{self.path}, line {row.line}: {problem}")


def read_table(
    path: str | PathLike[str], columns: Collection[str] = (), *, max_bytes: int = MAX_BYTES
) -> Table:
    """Read a file separated by commas, semicolons or tabs.

    The header is the early row that holds most of the names in `columns`, and rows above it are
    titles. If no row holds any, `header` is None and `rows` starts at the top of the file.
    """
    path, names = Path(path), {plain_heading(name) for name in columns}
    separator, scanned = scan_table(path, columns, max_bytes=max_bytes)
    rows = list(scanned)
    top = _find_header(rows[:_SAMPLE_ROWS], names)
    header, rows = (None, rows) if top is None else (rows[top], rows[top + 1 :])
    several = any(len(row.cells) > 1 for row in ([header] if header else []) + rows)
    return Table(path, separator if several else None, header, rows)


def scan_table(
    path: Path, columns: Collection[str] = (), *, max_bytes: int = MAX_BYTES, exact: bool = False
) -> tuple[str, Iterator[Row]]:
    """A file's separator, and all its rows one by one. With `exact`, cells keep their spaces."""
    file = _open_text(path, max_bytes)
    start = file.read(1 << 20)
    file.seek(0)
    if declared := _SEPARATOR_LINE.match(start):
        separator = declared[1]
        file.read(declared.end())
    else:
        names = {plain_heading(name) for name in columns}
        separator = max(_SEPARATORS, key=lambda candidate: _fit(start, candidate, names))

    def rows() -> Iterator[Row]:
        try:
            yield from _split(file, separator, strict=True, exact=exact)
        except InputError as error:
            raise InputError(f"{path}, {error}") from None

    return separator, rows()


def write_table(
    file: TextIO, header: Sequence[str], rows: Iterable[Sequence[str | float | None]]
) -> None:
    """Write rows to a file opened with newline="". Text that looks like a formula stays text.

    Open the file as "utf-8-sig" if Excel is to show its accents.
    """
    writer = csv.writer(file)
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)


def save_table(
    path: str | PathLike[str], header: Sequence[str], rows: Iterable[Sequence[str | float | None]]
) -> None:
    """`write_table` to a file, which replaces any earlier one only once it is complete."""
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
        write_table(file, header, rows)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet might take it for one, so that `write_table` puts a ' before it."""
    return text.startswith(_FORMULA_STARTS)


def _as_text(value: str | float | None) -> str | float | None:
    if isinstance(value, str) and is_formula(value):
        return "'" + value
    return value


def _open_text(path: Path, max_bytes: int) -> TextIO:
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes >> 20} MB for this table")
    # Nothing in a file says which legacy code page it is in, and a wrong guess would garble names.
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if utf16 else "utf-8-sig"
    try:
        found = _NOT_TEXT.search(data.decode(encoding))
        problem = "holds control codes" if found else None
    except UnicodeDecodeError:
        problem = "is not in Unicode, so its letters cannot be read for certain"
    if problem:
        raise InputError(f'{path} {problem}: save it as "CSV UTF-8"')
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")  # StringIO is four times this.


def _split(file: TextIO, separator: str, *, strict: bool, exact: bool = False) -> Iterator[Row]:
    reader = csv.reader(file, delimiter=separator, skipinitialspace=not exact, strict=strict)
    line = 1
    try:
        for record in reader:
            cells = record if exact else [cell.strip() for cell in record]
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and not (len(cells) == 1 and _FENCE.fullmatch(cells[0])):
                yield Row(line, tuple(cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: check its quotation marks ({error})") from None


def _fit(text: str, separator: str, names: set[str]) -> tuple[int, int, int]:
    """How much the top of the file looks like a table with this separator. Larger is better."""
    try:
        file = io.StringIO(text, newline="")
        rows = list(islice(_split(file, separator, strict=False), _SAMPLE_ROWS))
    except InputError:
        return (-1, 0, 0)
    if not rows:
        return (0, 0, 0)
    top = _find_header(rows, names)
    if top is not None:
        width = len(rows[top].cells)
        too_wide = sum(len(row.cells) > width for row in rows[top:])
        return (_matches(rows[top], names), width, -too_wide)
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    # Rows padded with separators, as in "1,5;;", are one cell wide but show the separator.
    padded = f"{separator}\n" in text or f"{separator}\r" in text
    return (0, widths[width] if width > 1 or padded else 0, -len(widths))


def _find_header(rows: Sequence[Row], names: set[str]) -> int | None:
    """Among equals the lowest row wins, since a title such as "Recipients" may be a name too."""
    if not names:
        return None
    matches = [_matches(row, names) for row in rows]
    if not any(matches):
        return None
    top = matches.index(max(matches))
    while matches[top + 1 : top + 2] == [matches[top]]:
        top += 1
    return top


def _matches(row: Row, names: set[str]) -> int:
    return len(names.intersection(map(plain_heading, row.cells))) if names else 0


def plain_heading(heading: str) -> str:
    """Makes "E-mail address", "email_address" and "EMAIL ADDRESS" equal."""
    return re.sub(r"[\s_.:-]+", "", heading).casefold()
