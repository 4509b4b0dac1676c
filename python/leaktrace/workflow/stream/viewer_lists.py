"""Files that list viewers, read without altering any id."""

import re
from collections.abc import Sequence
from itertools import chain, islice
from os import PathLike
from pathlib import Path

from leaktrace.errors import InputError
from leaktrace.tables import Row, plain_heading, scan_table
from leaktrace.vault.viewers import checked_viewer

MAX_LIST_BYTES = 200 << 20

_HOLDERS = ("user", "account", "subscriber", "customer")
# The first kind that a file has is taken.
_HEADINGS = (
    ("viewer", "viewer id"),
    ("id", *(f"{holder} id" for holder in _HOLDERS)),
    (*_HOLDERS, "username", "recipient"),
    ("email", "email address"),
    ("name",),
)
_ROWS_SEARCHED = 20
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def read_viewers(
    path: str | PathLike[str], *, column: str | None = None, keep_spaces: bool = False
) -> list[str]:
    """The ids in a file with one a line, or in a CSV file's column headed viewer, id or `column`.

    An id that begins or ends with a space is refused, unless `keep_spaces` says that it is meant.
    """
    path, headings = Path(path), [[column]] if column else _HEADINGS
    _, rows = scan_table(path, [*chain(*headings)], max_bytes=MAX_LIST_BYTES, exact=True)
    top = list(islice(rows, _ROWS_SEARCHED))
    header, place = _find_header(path, top, headings)
    if column and not header:
        raise InputError(f"{path} has no column headed {column!r}")
    width = len(header.cells) if header else 1
    body = top[top.index(header) + 1 :] if header else top

    heading = header.cells[place] if header else ""
    # Unless the operator has said which column holds the ids, it may not tell everyone apart.
    guessed = bool(header) and not column and plain_heading(heading) not in ("viewer", "viewerid")
    if guessed and (doubt := _doubt(heading, [row.cell(place) for row in body])):
        raise InputError(f"{path}: {doubt}. If they are ids, pass --column {heading!r}")

    viewers: dict[str, int] = {}
    for row in chain(body, rows):
        viewer = row.cell(place)
        try:
            if len(row.cells) > width:
                raise InputError(
                    "it has more cells than there are headings: head the column of ids"
                    ' "viewer", and quote an id that holds a separator'
                )
            if checked_viewer(viewer) != viewer.strip() and not keep_spaces:
                raise InputError(
                    f"{viewer!r} begins or ends with a space: remove it, or pass --keep-spaces if"
                    " it is a part of the id"
                )
            if "E+" in viewer and _ROUNDED.fullmatch(viewer):  # Several viewers would share it.
                raise InputError(f"a spreadsheet has rounded {viewer}: save the ids as text")
            details = hash(row.cells) if guessed else 0
            if viewers.get(viewer, details) != details:
                raise InputError(
                    f"{viewer!r} is listed again with other details, and two people must not share"
                    f" an id: if it is one person, pass --column {heading!r}"
                )
        except InputError as error:
            raise InputError(f"{path}, line {row.line}: {error}") from None
        if not (width > 1 and header and row.cells == header.cells):  # As in two files joined.
            viewers[viewer] = details
    if not viewers:
        raise InputError(f"{path} lists no viewers")
    return list(viewers)


def _doubt(heading: str, first_values: list[str]) -> str | None:
    if plain_heading(heading) == "name":
        return "two viewers may have the same name, and would share a codeword"
    counts = ([str(start + n) for n in range(len(first_values))] for start in (0, 1))
    if plain_heading(heading) == "id" and first_values and first_values in counts:
        return "its ids look like row numbers, which another list would give to other people"
    return None


def _find_header(
    path: Path, top: list[Row], headings: Sequence[Sequence[str]]
) -> tuple[Row | None, int]:
    """The row of headings, if there is one, and the column of ids."""
    kinds = [{plain_heading(heading) for heading in kind} for kind in headings]
    # A title may look like a heading, so a row of several cells comes first.
    for row in sorted(top, key=lambda row: len(row.cells) == 1):
        cells = [plain_heading(cell) for cell in row.cells]
        found = ([at for at, cell in enumerate(cells) if cell in kind] for kind in kinds)
        if not (columns := next(filter(None, found), None)):
            continue
        if len(columns) > 1:
            names = " or ".join(repr(row.cells[at]) for at in columns)
            raise InputError(
                f"{path}, line {row.line}: the ids may be under {names}: choose with --column"
            )
        if len(cells) == 1 and row is not top[0]:
            raise InputError(
                f"{path}, line {row.line}: {row.cells[0]!r} may be a heading or an id: make the"
                ' first line the heading "viewer", with only ids below it'
            )
        return row, columns[0]
    return None, 0
