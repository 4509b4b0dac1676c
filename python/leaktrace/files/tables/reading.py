"""A table from a file, which is told to be text or a workbook by its content."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from leaktrace.errors import InputError
from leaktrace.files.tables.delimited import scan_text
from leaktrace.files.tables.headings import Headings, plain_heading
from leaktrace.files.tables.rows import Row, Source
from leaktrace.files.tables.workbooks import is_workbook, scan_workbook
from leaktrace.progress import Notify, warn_of

MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Table:
    """A file's rows below its header, or all of them if it has no header. Cells are stripped."""

    source: Source
    separator: str | None
    """None for a single column, or a sheet."""
    titles: list[Row]
    """The rows above the header."""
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
        return self.source.error(row, problem)


def holds_npy(path: Path) -> bool:
    """Whether it begins as NumPy's files do, whatever it is called."""
    with path.open("rb") as file:
        return file.read(6) == b"\x93NUMPY"


def read_table(
    path: str | PathLike[str],
    columns: Collection[str] = (),
    *,
    weak: Collection[str] = (),
    max_bytes: int = MAX_BYTES,
    encoding: str | None = None,
    notify: Notify = warn_of,
) -> Table:
    """Read an .xlsx workbook, or text separated by commas, semicolons or tabs.

    The header is the early row that holds most of the names in `columns`, of which the `weak`
    ones count least. If no row holds any, `header` is None and `rows` starts at the top.
    """
    headings = Headings(columns, weak)
    source, scanned = scan_table(
        Path(path), headings, max_bytes=max_bytes, encoding=encoding, notify=notify
    )
    rows = list(scanned)
    titles, header = [], None
    if (top := headings.find(rows)) is not None:
        titles, header, rows = rows[:top], rows[top], rows[top + 1 :]
    several = any(len(row.cells) > 1 for row in ([header] if header else []) + rows)
    return Table(source, source.separator if several else None, titles, header, rows)


def scan_table(
    path: Path,
    headings: Headings,
    *,
    max_bytes: int,
    encoding: str | None,
    notify: Notify,
    exact: bool = False,
) -> tuple[Source, Iterator[Row]]:
    """All of a file's rows, one by one. With `exact`, cells keep their spaces."""
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes >> 20} MB for this table")
    if is_workbook(data):
        return scan_workbook(path, data, headings, max_bytes, exact, notify)
    source, rows = scan_text(path, data, headings, encoding, exact)
    if source.guessed_encoding:
        notify(
            f"{path} is not Unicode, so it is read as {source.guessed_encoding}, which is a guess."
            ' If letters come out wrong, give its encoding, or save it as "CSV UTF-8".'
        )
    return source, rows
