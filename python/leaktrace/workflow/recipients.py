"""Lists of recipients, as spreadsheets save them."""

from collections.abc import Callable, Iterable
from os import PathLike

from leaktrace.errors import InputError
from leaktrace.tables import Row, Table, read_table
from leaktrace.vault import Person, Vault
from leaktrace.vault.people import EMAIL, Recipient

MAX_LIST_BYTES = 64 << 20
_MOST_NAMES_SHOWN = 10

_NAMES = (
    *("name", "full name", "recipient name", "display name", "contact name", "names"),
    *("recipient", "recipients", "nom", "nombre", "nome", "naam", "contact"),
)
_GIVEN_NAMES = ("first name", "given name", "forename", "vorname", "prénom")
_FAMILY_NAMES = ("last name", "family name", "surname", "nachname", "apellidos")
_EMAILS = ("email", "email address", "emails", "mail", "courriel", "correo", "e-mail-adresse")
_HOLDERS = ("recipient", "person", "user", "contact", "member", "customer", "employee", "staff")
_IDS = ("id", "identifier", *(f"{holder} id" for holder in _HOLDERS))


def read_recipients(path: str | PathLike[str]) -> list[Recipient]:
    """Read a CSV file with a column headed name, email or id. Other columns are ignored."""
    headings = (*_NAMES, *_GIVEN_NAMES, *_FAMILY_NAMES, *_EMAILS, *_IDS)
    table = read_table(path, headings, max_bytes=MAX_LIST_BYTES)
    rows = [row for row in table.rows if not table.header or row.cells != table.header.cells]
    if not rows:
        raise InputError(f"{table.path} lists no recipients")
    name_columns, email_column, id_column = _columns(table, rows)

    lines: dict[str, tuple[Recipient, Row]] = {}
    for row in rows:
        # A comma in a name shifts the later cells, which shows at once only in an email.
        unchecked = table.separator == "," and not row.cell(email_column)
        if unchecked and table.header and len(row.cells) > len(table.header.cells):
            raise table.error(
                row, "it has more cells than the header: quote the name, or head every column"
            )
        name = " ".join(filter(None, map(row.cell, name_columns)))
        try:
            recipient = _recipient(name, row.cell(email_column), row.cell(id_column))
        except InputError as error:
            raise table.error(row, str(error)) from None
        earlier, earlier_row = lines.setdefault(_identity(recipient), (recipient, row))
        if earlier_row is not row and not _is_repeat(earlier, recipient):
            raise table.error(
                row,
                f"{recipient} cannot be told from {earlier} on line {earlier_row.line}: if they"
                " are two people, give each an email or an id of their own",
            )
    return [recipient for recipient, _ in lines.values()]


def as_recipients(recipients: Iterable[Recipient | str]) -> list[Recipient]:
    """Parse any that are text, and refuse two that might be one person or two."""
    if isinstance(recipients, str | PathLike):
        raise InputError("recipients must be a list: for a CSV file, use read_recipients")
    found: dict[str, Recipient] = {}
    for each in recipients:
        if not isinstance(each, Recipient | str):
            raise InputError(f"a recipient must be text or a Recipient, not {type(each).__name__}")
        recipient = Recipient.parse(each) if isinstance(each, str) else each
        earlier = found.get(_identity(recipient))
        if earlier and not _is_repeat(earlier, recipient):
            raise InputError(
                f"{recipient} cannot be told from {earlier}: if they are two people, give each an"
                ' email of their own, as in "Ana <ana@example.org>"'
            )
        found[_identity(recipient)] = recipient
    if not found:
        raise InputError("there are no recipients: give --to NAME or --recipients LIST.csv")
    return list(found.values())


def enrol(
    vault: Vault, recipients: list[Recipient], renamed: bool, notify: Callable[[str], None]
) -> list[Person]:
    """Find or add each person, and say who was recognised by nothing but a name or an id."""
    people = vault.enrol(recipients, renamed=renamed)
    bare = [
        person
        for person, each in zip(people, recipients, strict=True)
        if not each.email and each.id in (None, each.name)
    ]
    since = vault.first_issued() if bare else {}
    known = [
        f"{p} (first marked {since[p.identifier][:10]})" for p in bare if p.identifier in since
    ]
    if known:
        more = len(known) - _MOST_NAMES_SHOWN
        notify(
            "Taken to be the same person as before, by name or id alone: "
            + ", ".join(known[:_MOST_NAMES_SHOWN])
            + (f" and {more:,} more" if more > 0 else "")
            + ". If one is someone else, do not send that copy: mark again with their email."
        )
    return people


def _columns(table: Table, rows: list[Row]) -> tuple[list[int], int | None, int | None]:
    """Those that make up the name, then that of the email and that of the id."""
    email = table.column(*_EMAILS)
    if email is None:
        with_emails = {
            column for row in rows for column, cell in enumerate(row.cells) if EMAIL.fullmatch(cell)
        }
        with_emails -= {table.column(*_NAMES), table.column(*_IDS)}
        email = with_emails.pop() if len(with_emails) == 1 else None
    if table.header is None:
        # Only emails show that the first row is a person, and not a title or an unknown heading.
        if email not in (0, 1) or not all(EMAIL.fullmatch(row.cell(email)) for row in rows):
            raise table.error(rows[0], 'put a row of headings first: "name", "email" or "id"')
        return ([1 - email] if all(len(row.cells) <= 2 for row in rows) else []), email, None
    name, given, family = (table.column(*names) for names in (_NAMES, _GIVEN_NAMES, _FAMILY_NAMES))
    if given is None:
        given = name
    elif family is None:
        family = name  # As in "Vorname; Name".
    parts = given, family
    return [column for column in parts if column is not None], email, table.column(*_IDS)


def _recipient(name: str, email: str, id_: str) -> Recipient:
    if name and not email:
        parsed = Recipient.parse(name)
        return Recipient(parsed.name, parsed.email, id_)
    return Recipient(name, email, id_)


def _identity(recipient: Recipient) -> str:
    if recipient.id:
        return f"id {recipient.id}"
    return f"email {recipient.email}" if recipient.email else f"name {recipient.name}"


def _is_repeat(earlier: Recipient, later: Recipient) -> bool:
    """Two people may share a name, but not a name and an email or id as well."""
    return earlier == later and bool(later.email or later.id)
