"""Lists of recipients, as spreadsheets save them."""

import re
from dataclasses import dataclass
from os import PathLike

from leaktrace.errors import InputError
from leaktrace.files.tables import Row, Table, plain_heading, read_table
from leaktrace.files.tables.cells import (
    check_intact,
    check_not_rounded,
    is_figure,
    is_rule,
    is_summary_label,
)
from leaktrace.files.tables.headings import Headings
from leaktrace.progress import Notify, warn_of
from leaktrace.vault.people import EMAIL, Recipient
from leaktrace.workflow.recipients import identity, is_repeat, some_of

MAX_LIST_BYTES = 64 << 20

_NAMES = (
    *("name", "full name", "recipient name", "display name", "contact name", "names"),
    *("recipient", "recipients", "nom", "nombre", "nome", "naam", "contact"),
)
_GIVEN_NAMES = ("first name", "given name", "forename", "vorname", "prénom")
_FAMILY_NAMES = ("last name", "family name", "surname", "nachname", "apellidos")
_EMAILS = ("email", "email address", "emails", "mail", "courriel", "correo", "e-mail-adresse")
_HOLDERS = ("recipient", "person", "user", "contact", "member", "customer", "employee", "staff")
_IDS = ("id", "identifier", *(f"{holder} id" for holder in _HOLDERS))
_KINDS = (_NAMES, _GIVEN_NAMES, _FAMILY_NAMES, _EMAILS, _IDS)
_KIND_OF = {plain_heading(heading): kind for kind in _KINDS for heading in kind}
# A person, a desk or a newspaper may be called one of these.
_WEAK = ("contact", "mail", "correo", "nom", "nome", "naam")
_HEADINGS = Headings(_KIND_OF, _WEAK)
_NAME_LIKE = re.compile(r"[^\s\d:]+( [^\s\d:]+){0,4}")


@dataclass(frozen=True)
class _Columns:
    """The columns that say who a row is."""

    names: list[int]
    email: int | None
    id: int | None

    def name(self, row: Row) -> str:
        return " ".join(filter(None, map(row.cell, self.names)))

    def all(self) -> list[int]:
        return [column for column in (*self.names, self.email, self.id) if column is not None]


def read_recipients(
    path: str | PathLike[str], *, encoding: str | None = None, notify: Notify = warn_of
) -> list[Recipient]:
    """Read a CSV or .xlsx file with a column headed name, email or id. Others are ignored.

    `notify` is told of a guessed encoding, and of each row that might be a person and is left out.
    By default these are Python warnings.
    """
    table = read_table(
        path, _KIND_OF, weak=_WEAK, max_bytes=MAX_LIST_BYTES, encoding=encoding, notify=notify
    )
    rows = [row for row in _visible_rows(table, notify) if not is_rule(row.cells)]
    if not rows:
        raise InputError(f"{table.source.path} lists no recipients")
    columns = _find_columns(table, rows)
    _check_titles(table, columns, notify)

    lines: dict[str, tuple[Recipient, Row]] = {}
    ids: list[str] = []
    for row in rows:
        if _repeats_header(table, columns, row):
            if len(row.cells) == 1:
                notify(_left_out(table, row, "a heading"))
            continue
        if _is_summary(columns, row, ids, is_last=row is rows[-1]):
            notify(_left_out(table, row, "a total or a note"))
            continue
        recipient = _recipient(table, columns, row)
        ids.append(recipient.id or "")
        earlier, earlier_row = lines.setdefault(identity(recipient), (recipient, row))
        if earlier_row is not row and not is_repeat(earlier, recipient):
            raise table.error(
                row,
                f"{recipient} cannot be told from {earlier} on line {earlier_row.line}: if they"
                " are two people, give each an email or an id of their own",
            )
    if not lines:
        raise InputError(f"{table.source.path} lists no recipients")
    try:
        check_not_rounded(ids)
    except InputError as error:
        raise InputError(f"{table.source.path}: {error}") from None
    return [recipient for recipient, _ in lines.values()]


def _visible_rows(table: Table, notify: Notify) -> list[Row]:
    """Whoever filters a list and sends to it means the people that they can see."""
    hidden = [row.line for row in table.rows if row.line in table.source.hidden_rows]
    if hidden:
        lines = some_of([str(line) for line in hidden])
        notify(f"{table.source.path}: rows that are hidden or filtered out get no copy: {lines}.")
    return [row for row in table.rows if row.line not in table.source.hidden_rows]


def _find_columns(table: Table, rows: list[Row]) -> _Columns:
    email = table.column(*_EMAILS)
    if email is None:
        with_emails = {
            column for row in rows for column, cell in enumerate(row.cells) if EMAIL.fullmatch(cell)
        }
        with_emails -= {table.column(*_NAMES), table.column(*_IDS)}
        email = with_emails.pop() if len(with_emails) == 1 else None
    if table.header is None:
        # Only emails show that the first row is a person, and not a title or an unknown heading.
        people = [row for row in rows if EMAIL.fullmatch(row.cell(email))]
        others = (row for row in rows if not EMAIL.fullmatch(row.cell(email)))
        if email not in (0, 1) or not all(is_summary_label(row.cell(0)) for row in others):
            raise _needs_headings(table, rows[0])
        return _Columns(
            [1 - email] if all(len(row.cells) <= 2 for row in people) else [], email, None
        )
    if _HEADINGS.score(table.header) == (0, 1) and any(map(str.isdecimal, table.header.cells)):
        raise _needs_headings(table, table.header)  # As in "Contact, 17".
    name, given, family = (table.column(*names) for names in (_NAMES, _GIVEN_NAMES, _FAMILY_NAMES))
    if given is None:
        given = name
    elif family is None:
        family = name  # As in "Vorname; Name".
    parts = [column for column in (given, family) if column is not None]
    return _Columns(parts, email, table.column(*_IDS))


def _needs_headings(table: Table, row: Row) -> InputError:
    return table.error(row, 'put a row of headings first: "name", "email" or "id"')


def _check_titles(table: Table, columns: _Columns, notify: Notify) -> None:
    """Refuse rows above the header that are surely people, and tell of those that may be.

    People come to stand there when a sheet is sorted with its header, when two lists are joined,
    and when a list has no header and somebody in it is called "Contact".
    """
    if not (header := table.header):
        return
    titles = [row for row in table.titles if not all(map(_is_heading, filter(None, row.cells)))]
    # A title usually has an empty row below it, and people do not.
    touching = {
        row.line for n, row in enumerate(table.titles[::-1], 1) if row.line == header.line - n
    }
    named = [row for row in titles if _NAME_LIKE.fullmatch(columns.name(row))]
    for row in titles:
        is_label = row.cell(0).endswith((":", " by"))
        if is_label:
            sure = False
        elif any(
            EMAIL.fullmatch(row.cell(at).rpartition("<")[2].strip(">")) for at in columns.all()
        ):
            sure = True
        elif len(header.cells) > 1:
            fills_columns = len(row.cells) == len(header.cells) and all(
                map(row.cell, columns.all())
            )
            sure = row.line in touching and fills_columns and columns.email is None
        else:
            several = sum(each.line in touching for each in named) > 1
            sure = row in named and (several or not _HEADINGS.score(header)[0])
        if sure:
            raise table.error(
                row,
                f"{row.quoted()} looks like a recipient, but is above the headings on line"
                f' {header.line}, {header.quoted()}: begin the list with a heading such as "name"',
            )
        could_be_entry = not is_label and len(row.cells) == len(header.cells)
        if row in named or could_be_entry or any("@" in cell for cell in row.cells):
            notify(_left_out(table, row, "a title"))


def _is_heading(cell: str) -> bool:
    return plain_heading(cell) in _KIND_OF and plain_heading(cell) not in _WEAK


def _repeats_header(table: Table, columns: _Columns, row: Row) -> bool:
    """Whether it heads a second list, joined to the first. Its columns must be the same."""
    if not table.header or "@" in row.cell(columns.email):
        return False
    if row.cells == table.header.cells:
        return True
    if not any(_is_heading(row.cell(column)) for column in columns.all()):
        return False
    for column in columns.all():
        first, second = (plain_heading(each.cell(column)) for each in (table.header, row))
        if _KIND_OF.get(first) != _KIND_OF.get(second):
            raise table.error(
                row,
                f"{row.quoted()} looks like a second row of headings, with other columns than line"
                f" {table.header.line}: give the list one row of headings",
            )
    return True


def _is_summary(columns: _Columns, row: Row, ids_above: list[str], *, is_last: bool) -> bool:
    """Whether it is a total or a footer: nothing but its label and figures says who it is."""
    if "@" in row.cell(columns.email):
        return False
    if (id_ := row.cell(columns.id)).isdecimal():
        # Someone called Total may have an id, but hardly the count or the sum of those above.
        numbers = (int(each) for each in ids_above if each.isdecimal())
        if not is_last or id_ not in (str(len(ids_above)), str(sum(numbers))):
            return False
    if words := [cell for cell in map(row.cell, columns.all()) if cell and not is_figure(cell)]:
        beside_figures = is_last and any(map(is_figure, row.cells))
        return all(is_summary_label(word, beside_figures=beside_figures) for word in words)
    if label := next((cell for cell in row.cells if cell and not is_figure(cell)), None):
        return is_summary_label(label)
    return is_last and bool(ids_above) and not (columns.name(row) or id_)


def _left_out(table: Table, row: Row, taken_for: str) -> str:
    return f"{table.source.locate(row)}: {row.quoted()} is taken for {taken_for}, and gets no copy."


def _recipient(table: Table, columns: _Columns, row: Row) -> Recipient:
    name, email, id_ = columns.name(row), row.cell(columns.email), row.cell(columns.id)
    # A comma in a name shifts the later cells, which shows at once only in an email.
    unchecked = table.separator == "," and not email
    if unchecked and table.header and len(row.cells) > len(table.header.cells):
        raise table.error(
            row, "it has more cells than the header: quote the name, or head every column"
        )
    try:
        for column in columns.all():
            check_intact(row.cell(column))
        if name and not email:
            parsed = Recipient.parse(name)
            return Recipient(parsed.name, parsed.email, id_)
        return Recipient(name, email, id_)
    except InputError as error:
        raise table.error(row, str(error)) from None
