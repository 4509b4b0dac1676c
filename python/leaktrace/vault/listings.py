"""Under which details a codeword was given out, and so whom a verdict shows.

An identifier is random, so a vault and its backup never give a new one to two people. But either
may declare that someone whom both know has a new name, and give them copies under it. If that was
wrong, two people hold one codeword, and only one of the vaults has heard of the second. So each
issue keeps every listing under which it was given out, and a merge brings these home without
adopting the other vault's declaration. A verdict then shows those who were sent that copy and
nobody else: Ben, or Carl, or "Ben or Carl" if both were.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from leaktrace.vault.people import Person, label


class Listing(NamedTuple):
    issued: str
    name: str
    email: str | None
    id: str | None
    name_in_doubt: bool = False

    @property
    def names(self) -> list[str]:
        return self.name.split(" or ") if self.name_in_doubt else [self.name]


def all_listings(schema: str = "main") -> str:
    """A subquery for every listing, the one in the issue's own row included."""
    return f"""(SELECT number AS issue, person, issued, name, email, id, name_in_doubt
            FROM {schema}.issues WHERE name != ''
        UNION ALL SELECT issue, person, l.issued, l.name, nullif(l.email, ''), nullif(l.id, ''),
            l.name_in_doubt FROM {schema}.listings l JOIN {schema}.issues ON number = issue)"""


def listings_of(db: sqlite3.Connection, issue: int) -> list[Listing]:
    """The earliest first. Someone who is erased, or withheld from an export, has none."""
    query = f"""SELECT issued, name, email, id, name_in_doubt FROM {all_listings()}
        WHERE issue = ? ORDER BY 1, 2, 3, 4"""
    return [Listing(*row) for row in db.execute(query, (issue,))]


def add_listings(db: sqlite3.Connection, rows: Iterable[tuple[int, Listing]]) -> None:
    """Add to each issue a listing that it lacks. One that it has keeps its earliest time."""
    same = """UPDATE main.issues SET issued = min(issued, :issued), name = :name, email = :email,
        id = :id, name_in_doubt = CASE name WHEN '' THEN :name_in_doubt ELSE name_in_doubt END
        WHERE number = :issue AND (name = '' OR (name = :name AND email IS :email AND id IS :id))"""
    other = """INSERT INTO main.listings (issue, name, email, id, issued, name_in_doubt)
        VALUES (:issue, :name, coalesce(:email, ''), coalesce(:id, ''), :issued, :name_in_doubt)
        ON CONFLICT (issue, name, email, id) DO UPDATE SET issued = min(issued, excluded.issued)"""
    for issue, listing in rows:
        values = listing._asdict() | {"issue": issue}
        if not db.execute(same, values).rowcount:
            db.execute(other, values)


def is_own(listing: Listing, person: Person) -> bool:
    """Whether this vault's own sender has these details as the person's, now or earlier."""
    known = {text.casefold() for text in (person.name, person.email or "", *person.former_names)}
    return all(text.casefold() in known for text in (*listing.names, listing.email) if text)


def as_shown(person: Person, listings: Sequence[Listing]) -> tuple[Person, bool]:
    """The holder of an issue with these listings, and whether there is doubt about who that is."""
    if not listings:
        return person, False
    first = next((each for each in listings if each.name_in_doubt), listings[0])
    if all(is_own(each, person) for each in listings):
        return person.listed_as(first.name, first.email, first.id), bool(first.name_in_doubt)
    stranger = replace(person, former_names=())
    entries = dict.fromkeys((name, each.email) for each in listings for name in each.names)
    # Without an email, a name adds nothing to the same name with one.
    with_email = {name for name, email in entries if email}
    holders = [(name, email) for name, email in entries if email or name not in with_email]
    if len(holders) == 1:
        return stranger.listed_as(*holders[0], first.id), False
    counts = Counter(name for name, _ in holders)
    names = [label(name, email if counts[name] > 1 else None, None) for name, email in holders]
    return stranger.listed_as(" or ".join(names), None, None), True
