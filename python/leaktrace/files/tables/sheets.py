"""The cells of a workbook's sheets, as text.

openpyxl's read-only sheets do not tell of hidden rows or merged cells, and its ordinary ones make
an object for every cell of a merged range, of which a tiny file can declare billions. So this
drives the parser that both are built on.
"""

import datetime
import io
import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import openpyxl  # type: ignore[import-untyped]
from openpyxl.cell.read_only import ReadOnlyCell  # type: ignore[import-untyped]
from openpyxl.utils.escape import unescape  # type: ignore[import-untyped]
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser  # type: ignore[import-untyped]

from leaktrace.errors import InputError
from leaktrace.files.tables.cells import DIGITS_KEPT, UNCALCULATED, Altered
from leaktrace.files.tables.rows import Row, Source

# Empty cells to the left of a filled one count too: they cost memory here, and none in the file.
MAX_CELLS = 20_000_000

_PLAIN_FORMAT = re.compile(r"General|@|[#,0. ]+", re.IGNORECASE)
_ESCAPED_CONTROL = re.compile("_x00[01][0-9A-F]_")
_AS_TEXT = "format the column as text, and enter it again"


class _Parser(WorkSheetParser):  # type: ignore[misc]
    def parse_cell(self, element: Element) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        cell["formula"] = element.find(FORMULA_TAG) is not None
        return cell


def visible_sheets(path: Path, data: bytes, exact: bool) -> Iterator[tuple[Source, list[Row]]]:
    """Each sheet that is not hidden. With `exact`, cells keep their spaces."""
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
    room = MAX_CELLS

    def spend(cells: int) -> None:
        nonlocal room
        if (room := room - cells) < 0:
            raise InputError(f"{path} spans more than the limit of {MAX_CELLS:,} cells")

    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        grid: dict[int, list[str]] = {}
        zeros: list[tuple[int, int]] = []
        calculated = False
        with sheet._get_source() as xml:
            parser = _Parser(
                xml, sheet._shared_strings, True, book.epoch, date_formats=book._date_formats
            )
            for line, cells in parser.parse():
                spend(len(cells))
                for cell in cells:
                    text, column = _text(sheet, cell, exact), cell["column"] - 1
                    if cell["formula"] and text == "0":
                        zeros.append((line, column))
                    elif cell["formula"] and text is not UNCALCULATED:
                        calculated = True
                    if text.strip():
                        spend(_put(grid.setdefault(line, []), column, text))
        # Programs that write formulas without working them out save 0 as the result of each.
        for line, column in () if calculated else zeros:
            grid[line][column] = UNCALCULATED

        lines = sorted(grid)
        for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
            # A cell that is merged downwards is seen in each of its rows.
            above, column = grid.get(merged.min_row, []), merged.min_col - 1
            if column < len(above) and above[column]:
                first, last = (bisect_right(lines, n) for n in (merged.min_row, merged.max_row))
                for line in lines[first:last]:
                    spend(1 + _put(grid[line], column, above[column]))
        hidden = frozenset(
            int(line)
            for line, details in parser.row_dimensions.items()
            if details.get("hidden") in ("1", "true")
        )
        # A table need not begin in column A.
        margin = min(
            (next(n for n, text in enumerate(grid[line]) if text) for line in lines), default=0
        )
        rows = [Row(line, tuple(grid.pop(line)[margin:])) for line in lines]
        yield Source(path, sheet=sheet.title, hidden_rows=hidden), rows


def _put(cells: list[str], column: int, text: str) -> int:
    """Returns the number of empty cells that were added before it."""
    gap = column - len(cells)
    cells.extend([""] * (gap + 1))
    cells[column] = text
    return max(gap, 0)


def _text(sheet: Any, cell: dict[str, Any], exact: bool) -> str:
    value = cell["value"]
    if value is None:
        # A formula whose result is empty text has the type "str".
        return UNCALCULATED if cell["formula"] and cell["data_type"] == "n" else ""
    if isinstance(value, str):
        if "_x00" in value:
            value = _ESCAPED_CONTROL.sub(lambda match: unescape(match[0]), value)
        return value if exact else value.strip()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        text = str(value).removesuffix(" 00:00:00")
        return Altered(text, f"{text} is stored as a date or a time: {_AS_TEXT}")
    if abs(value) >= 10**DIGITS_KEPT:
        text = f"{value:.{DIGITS_KEPT - 1}E}"
        return Altered(text, f"a spreadsheet has rounded {text}: {_AS_TEXT}")
    if value % 1:  # "1.1" and "1.10" have become one.
        return Altered(repr(value), f"{value!r} is stored as a fraction: {_AS_TEXT}")
    text = str(int(value))
    shown_as = ReadOnlyCell(sheet, 0, 0, value, style_id=cell["style_id"] or 0).number_format
    if not shown_as.strip("0"):
        return text.zfill(len(shown_as))
    if _PLAIN_FORMAT.fullmatch(shown_as):
        return text
    return Altered(text, f"{text} is stored as a number, but shown as {shown_as}: {_AS_TEXT}")
