"""Lists of recipients, as spreadsheets save them."""

from os import PathLike

from leaktrace.errors import InputError
from leaktrace.tables import Row, Table, read_table
from leaktrace.vault.people import EMAIL, Recipient
from leaktrace.workflow.recipients import identity, is_repeat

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
        earlier, earlier_row = lines.setdefault(identity(recipient), (recipient, row))
        if earlier_row is not row and not is_repeat(earlier, recipient):
            raise table.error(
                row,
                f"{recipient} cannot be told from {earlier} on line {earlier_row.line}: if they"
                " are two people, give each an email or an id of their own",
            )
    return [recipient for recipient, _ in lines.values()]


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
