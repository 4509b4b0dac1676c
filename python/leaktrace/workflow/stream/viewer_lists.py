"""Files that list viewers, read without altering any id."""

from collections.abc import Collection, Sequence
from itertools import chain, islice
from os import PathLike
from pathlib import Path

from leaktrace.errors import InputError
from leaktrace.files.tables import Row, Source, plain_heading, scan_table
from leaktrace.files.tables.cells import (
    check_intact,
    check_not_rounded,
    is_figure,
    is_rule,
    is_summary_label,
)
from leaktrace.files.tables.headings import Headings
from leaktrace.progress import Notify, warn_of
from leaktrace.vault.viewers import checked_viewer
from leaktrace.workflow.stream.viewer_ids import (
    look_like_row_numbers,
    looks_like_heading,
    looks_like_name,
)

MAX_LIST_BYTES = 200 << 20

_HOLDERS = ("user", "account", "subscriber", "customer")
_NAMES = ("name", "names", "full name", "first name", "last name", "surname", "display name")
# The first kind that a file has is taken. A new heading goes below the others, or a list that has
# been issued would be read by another column, and its viewers would get second codewords.
_HEADINGS = (
    ("viewer", "viewer id"),
    ("id", *(f"{holder} id" for holder in _HOLDERS)),
    (*_HOLDERS, "username", "recipient"),
    ("email", "email address"),
    ("viewers", "viewer ids", "user ids", "member id", "account number", "customer number"),
    *((name,) for name in _NAMES),
)
# A column of roles may hold these.
_WEAK = (*_HOLDERS, "viewer", "recipient", "email")
_ROWS_SEARCHED = 20
_IDS_SAMPLED = 1000


def read_viewers(
    path: str | PathLike[str],
    *,
    column: str | None = None,
    keep_spaces: bool = False,
    encoding: str | None = None,
    notify: Notify = warn_of,
) -> list[str]:
    """The ids in a file with one a line, or in a table's column headed viewer, id or `column`.

    An id that begins or ends with a space is refused, unless `keep_spaces` says that it is meant.
    `notify` is told of rows that are left out, and of a guessed encoding that alters no id.
    """
    path, kinds = Path(path), [[column]] if column else _HEADINGS
    headings = Headings([*chain(*kinds)], () if column else _WEAK)
    source, rows = scan_table(
        path, headings, max_bytes=MAX_LIST_BYTES, encoding=encoding, notify=notify, exact=True
    )
    top = list(islice(rows, _ROWS_SEARCHED))
    header, place = _find_header(source, [row for row in top if any(headings.score(row))], kinds)
    if column and not header:
        raise InputError(f"{path} has no column headed {column!r}")
    if header:
        titles, top = top[: top.index(header)], top[top.index(header) + 1 :]
        _check_header(source, titles, header, is_weak=headings.score(header) == (0, 1))
        if top and is_rule(top[0].cells):
            titles.append(top.pop(0))
        for title in titles:
            notify(_left_out(source, title, "a title"))
    width = len(header.cells) if header else 1
    heading = header.cells[place] if header else ""
    spellings = {
        spelling
        for cell in (header.cells if header else ())
        for spelling in (cell, cell.lower(), cell.title(), cell.upper(), f"\ufeff{cell}")
    }
    # Unless the operator has said which column holds the ids, it may not tell everyone apart.
    guessed = not column and plain_heading(heading) not in ("viewer", "viewerid")
    remedy = f"give {heading!r} as `column`" if header else 'put the heading "viewer" above them'

    viewers: dict[str, int] = {}
    repeats: list[str] = []
    row = None
    for row in chain(top, rows):
        viewer = row.cell(place)
        if header and viewer in spellings and _repeats_header(source, row, header, bool(column)):
            if width == 1:
                notify(_left_out(source, row, "a heading"))
            continue
        try:
            if len(row.cells) > width:
                raise InputError(
                    "it has more cells than there are headings: head the column of ids"
                    ' "viewer", and quote an id that holds a separator'
                )
            if checked_viewer(check_intact(viewer)) != viewer.strip() and not keep_spaces:
                raise InputError(
                    f"{viewer!r} begins or ends with a space: remove it, or pass `keep_spaces` if"
                    " it is a part of the id"
                )
            if source.guessed_encoding and not viewer.isascii():
                raise InputError(
                    f"the id is {viewer!r} only if the file is in {source.guessed_encoding}, and"
                    ' ids must be exact: give its encoding, or save it as "CSV UTF-8"'
                )
            details = hash(row.cells) if guessed and width > 1 else 0
            if viewer in viewers:
                repeats.append(viewer)
                if viewers[viewer] != details:
                    raise InputError(
                        f"{viewer!r} is listed again with other details, and two people must not"
                        f" share an id: if it is one person, {remedy}"
                    )
        except InputError as error:
            raise source.error(row, str(error)) from None
        viewers[viewer] = details
    if row and len(viewers) > 1 and row.cell(place) not in repeats and _is_total(row, place):
        del viewers[row.cell(place)]
        notify(_left_out(source, row, "a total or a note"))
    if not viewers:
        raise InputError(f"{path} lists no viewers")

    if guessed and (doubt := _doubt(heading, viewers, repeats)):
        raise InputError(f"{path}: {doubt}. If they are all ids, {remedy}")
    if not column:
        try:
            check_not_rounded(chain(filter(str.isdecimal, viewers), repeats))
        except InputError as error:
            raise InputError(
                f"{path}: {error}. If they are exact, name them with `column`"
            ) from None
    return list(viewers)


def _doubt(heading: str, viewers: Collection[str], repeats: list[str]) -> str | None:
    """Why these may not be ids that tell everyone apart, in this list and in the next."""
    sample = list(islice(viewers, _IDS_SAMPLED))
    below = sample if heading else sample[1:] or sample  # The first line may be a heading.
    names = list(filter(looks_like_name, below))
    headed_name = plain_heading(heading) in map(plain_heading, _NAMES)
    namesake = next(filter(looks_like_name, set(repeats)), None)
    if headed_name or namesake or 2 * len(names) >= len(below):
        name = namesake or (names or sample)[-1]
        return f"{name!r} looks like a name, and viewers with the same name would share a codeword"
    bare = plain_heading(heading) in ("", "id")
    # A long list that has lost some rows still begins by counting.
    begins_counting = plain_heading(heading) == "id" and look_like_row_numbers(
        sample[:_ROWS_SEARCHED], allow_gaps=False
    )
    if begins_counting or look_like_row_numbers(viewers, allow_gaps=bare):
        return "its ids look like row numbers, which another list would give to other people"
    if not heading and looks_like_heading(sample[0], sample[1:]):
        return f"its first line, {sample[0]!r}, may be a heading, which must not become a viewer"
    return None


def _repeats_header(source: Source, row: Row, header: Row, column_named: bool) -> bool:
    """Whether it heads a second list, joined to the first. Its columns must be the same."""
    cells, headings = ([*map(plain_heading, each.cells)] for each in (row, header))
    shared = set(filter(None, cells)).intersection(headings)
    if cells != headings and len(shared) > (1 if column_named else 0):
        raise source.error(
            row,
            f"{row.quoted()} may be a second row of headings: remove it, or if it is a viewer,"
            " name the column of ids with `column`",
        )
    return cells == headings


def _is_total(last: Row, place: int) -> bool:
    """An account may be called "total", so there must be figures, or more words, beside it."""
    label, others = last.cell(place), [cell for cell in last.cells if cell.strip()]
    if not is_summary_label(label):
        return False
    others.remove(label)
    return all(map(is_figure, others)) and (" " in label or (bool(others) and not label.islower()))


def _left_out(source: Source, row: Row, taken_for: str) -> str:
    return f"{source.locate(row)}: {row.quoted()} is taken for {taken_for}, and not for a viewer."


def _check_header(source: Source, titles: list[Row], header: Row, *, is_weak: bool) -> None:
    """Refuse what may be the row of a viewer who is called "user", or has that role."""
    width = len(header.cells)
    alike = [row for row in titles if len(row.cells) == width and not row.cell(0).endswith(":")]
    amid_data = any(row.line == header.line - 1 for row in alike)
    if (width == 1 and alike) or (is_weak and (amid_data or header.cell(0).isdecimal())):
        raise source.error(
            header,
            f"{header.quoted()} may be a heading or an id: begin the list with the heading"
            ' "viewer", and put no title above it',
        )


def _find_header(
    source: Source, candidates: list[Row], headings: Sequence[Sequence[str]]
) -> tuple[Row | None, int]:
    """The row of headings, if there is one, and the column of ids."""
    kinds = [{plain_heading(heading) for heading in kind} for kind in headings]
    # A title may look like a heading, so a row of several cells comes first.
    for row in sorted(candidates, key=lambda row: len(row.cells) == 1):
        cells = [plain_heading(cell) for cell in row.cells]
        found = ([at for at, cell in enumerate(cells) if cell in kind] for kind in kinds)
        columns = next(filter(None, found))
        if len(columns) > 1:
            names = " or ".join(repr(row.cells[at]) for at in columns)
            raise source.error(row, f"the ids may be under {names}: choose with `column`")
        return row, columns[0]
    return None, 0
