"""A table's rows, and where they came from."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from leaktrace.errors import InputError, TableError


class Row(NamedTuple):
    """A row that is not empty. Empty cells at its end are dropped."""

    line: int
    cells: tuple[str, ...]

    def cell(self, column: int | None) -> str:
        """The text in a column, or "" where there is none."""
        return self.cells[column] if column is not None and column < len(self.cells) else ""

    def quoted(self) -> str:
        """Its start, for a message."""
        text = ", ".join(filter(None, self.cells))
        return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True)
class Source:
    """The text file or the sheet that rows were read from."""

    path: Path
    separator: str | None = None
    """None for a sheet."""
    guessed_encoding: str | None = None
    """None if the file is Unicode, or its encoding was given."""
    sheet: str | None = None
    hidden_rows: frozenset[int] = frozenset()

    def locate(self, row: Row) -> str:
        if self.sheet is None:
            return f"{self.path}, line {row.line}"
        return f"{self.path}, sheet {self.sheet!r}, row {row.line}"

    def error(self, row: Row, problem: str) -> InputError:
        """An error that points to a row."""
        return TableError(f"{self.locate(row)}: {problem}")
