"""Who is who. Taking two people for one would give them one codeword, so doubt is refused."""

import re
import secrets
import sqlite3
import unicodedata
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from itertools import count

from leaktrace.errors import InputError
from leaktrace.vault.database import IDENTIFIER_BYTES
from leaktrace.vault.folder_names import folder_key, folder_name

MAX_TEXT = 500
EMAIL = re.compile(r"[^@\s<>,;]+@[^@\s<>,;]+")


@dataclass(frozen=True)
class Recipient:
    """Someone to mark for. The id identifies them; failing that the email; failing that the name.

    Without a name, the email or the id serves as one.
    """

    name: str = ""
    email: str | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        name, email, id_ = _tidy(self.name), _tidy(self.email).lower(), _tidy(self.id)
        if email and not EMAIL.fullmatch(email):
            raise InputError(f"{self.email!r} is not one email address")
        if not (name or email or id_):
            raise InputError("a recipient needs a name, an email or an id")
        object.__setattr__(self, "name", name or email or id_)
        object.__setattr__(self, "email", email or None)
        object.__setattr__(self, "id", id_ or None)

    @classmethod
    def parse(cls, text: str) -> "Recipient":
        """From "Ana Silva", "ana@example.org" or "Ana Silva <ana@example.org>"."""
        text = _tidy(text)
        if match := re.fullmatch(rf"(.*)<({EMAIL.pattern})>", text):
            return cls(match[1].strip(' "'), match[2])
        return cls(email=text) if EMAIL.fullmatch(text) else cls(text)

    def __str__(self) -> str:
        return _label(self.name, self.email, self.id)


@dataclass(frozen=True)
class Person:
    """A recipient as the vault knows them."""

    identifier: bytes = field(repr=False)
    """The same in every work. With a work's key it gives their codeword."""
    name: str
    email: str | None
    id: str | None
    folder: str
    former_names: tuple[str, ...] = ()
    """Other names and emails under which this person was given copies."""

    def __str__(self) -> str:
        return _label(self.name, self.email, self.id)


def enrol(db: sqlite3.Connection, recipients: Sequence[Recipient], renamed: bool) -> list[Person]:
    """The person behind each recipient, added if new."""
    seen: dict[int, Recipient] = {}
    for recipient in recipients:
        known = _find(db, recipient)
        if known is None:
            number = _add(db, recipient)
        elif (number := known["number"]) in seen:
            raise InputError(
                f"{seen[number]} and {recipient} would get the same copy: if they are two people,"
                " give each an email or an id of their own"
            )
        else:
            if not renamed:
                _check_same(known, recipient)
            _update(db, known, recipient)
        seen[number] = recipient
    return [load_person(db, number) for number in seen]


def load_person(db: sqlite3.Connection, number: int) -> Person:
    row = db.execute("SELECT * FROM people WHERE number = ?", (number,)).fetchone()
    former = db.execute("SELECT name FROM former_names WHERE person = ? ORDER BY rowid", (number,))
    details = (row[column] for column in ("identifier", "name", "email", "id", "folder"))
    identifier, name, email, id_, folder = details
    others = tuple(other for (other,) in former if other not in (name, email))
    return Person(identifier, name, email, id_, folder, others)


def _find(db: sqlite3.Connection, recipient: Recipient) -> sqlite3.Row | None:
    def where(condition: str, value: str | None) -> list[sqlite3.Row]:
        return db.execute(f"SELECT * FROM people WHERE {condition}", (value,)).fetchall()

    if recipient.id:
        # Someone first listed without an id keeps their copy, unless they may only share a mailbox.
        rows = where("id = ?", recipient.id) or [
            row
            for row in where("email = ? AND +id IS NULL", recipient.email)
            if row["name"] in (recipient.name, recipient.email)
        ]
    elif recipient.email:
        rows = where("email = ?", recipient.email)
    else:
        # The + keeps SQLite on the index of names.
        rows = where("name = ? AND +email IS NULL AND +id IS NULL", recipient.name)
    if len(rows) > 1:
        rows = [row for row in rows if row["name"] == recipient.name]
        if len(rows) != 1:
            raise InputError(f"several people in the vault have the email of {recipient}: add ids")
    return rows[0] if rows else None


def _check_same(known: sqlite3.Row, new: Recipient) -> None:
    """Ids are often just a list's row numbers, and mailboxes are shared or handed on.

    So an entry that says who it is must agree with what is known, and in at least one detail.
    """
    names = _own_name(known["name"], known["email"], known["id"]), _own_name(*astuple(new))
    details = (names[0].casefold(), names[1].casefold()), (known["email"], new.email)
    agreements = [one == other for one, other in details if one and other]
    if not (names[1] or new.email) or (agreements and all(agreements)):
        return
    if new.id:
        shared, advice = f"id {new.id}", "give a new person a new id"
        before = _label(known["name"], known["email"], None)
        now = _label(new.name, new.email, None)
    else:
        shared, advice = str(new.email), "give a new person an email or an id of their own"
        before, now = known["name"], new.name
    problem = "not to" if agreements else "and nothing shows that this is"
    raise InputError(
        f"{shared} belongs to {before} in this vault, {problem} {now}: {advice}, or pass --renamed"
        " if this is the same person"
    )


def _own_name(name: str, email: str | None, id_: str | None) -> str:
    """Empty if an email or id only stands in for a name."""
    return "" if name in (email, id_) else name


def _update(db: sqlite3.Connection, known: sqlite3.Row, new: Recipient) -> None:
    email = new.email or known["email"]
    name = _own_name(*astuple(new)) or _own_name(known["name"], known["email"], known["id"])
    name = name or email or known["name"]
    db.executemany(
        "INSERT OR IGNORE INTO former_names VALUES (?, ?)",
        [
            (known["number"], old)
            for old in (known["name"], known["email"])
            if old not in (None, name, email, known["id"])
        ],
    )
    db.execute(
        "UPDATE people SET name = ?, email = ?, id = ? WHERE number = ?",
        (name, email, new.id or known["id"], known["number"]),
    )


def _add(db: sqlite3.Connection, recipient: Recipient) -> int:
    folder = base = folder_name(recipient.name)
    for attempt in count(1):
        taken = db.execute("SELECT 1 FROM people WHERE folder_key = ?", (folder_key(folder),))
        if not taken.fetchone():
            break
        # Whoever sends the folders must be able to tell two of one name apart.
        detail = recipient.email or recipient.id
        folder = f"{base} ({folder_name(detail) if detail and attempt == 1 else attempt + 1})"
    identifier = secrets.token_bytes(IDENTIFIER_BYTES)
    added = db.execute(
        "INSERT INTO people VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (identifier, recipient.name, recipient.email, recipient.id, folder, folder_key(folder)),
    )
    assert added.lastrowid is not None
    return added.lastrowid


def _tidy(text: str | None) -> str:
    if text and len(text) > MAX_TEXT:
        raise InputError(f"{text[:30]!r}... is longer than the limit of {MAX_TEXT} characters")
    if text and re.search("[\ud800-\udfff]", text):
        raise InputError(f"{text!r} is not valid Unicode")
    return " ".join(unicodedata.normalize("NFC", text or "").split())


def _label(name: str, email: str | None, id_: str | None) -> str:
    label = f"{name} <{email}>" if email and email != name else name
    return f"{label} (id {id_})" if id_ and id_ != name else label
