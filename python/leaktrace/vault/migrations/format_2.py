"""Format 2: each copy keeps the details under which it was made, and no check rests on a clock."""

import sqlite3

from leaktrace.vault.folder_names import folder_name

_CHANGES = """
-- When this vault was copied from another, as a backup or an export.
ALTER TABLE vault ADD COLUMN copied TEXT;
UPDATE vault SET copied = created WHERE key_check IS NULL;

-- The number of the last issue before the work. Only copies up to that one can be inside it.
ALTER TABLE works ADD COLUMN last_issue INTEGER NOT NULL DEFAULT 0;
CREATE TEMP TABLE first_issues AS
    SELECT min(number) AS number, min(issued) AS issued FROM issues GROUP BY work;
UPDATE works SET last_issue =
    (SELECT coalesce(max(number), 0) FROM first_issues WHERE issued <= works.registered);
DROP TABLE first_issues;

-- An id is no longer unique, as two lists can use one for different people. SQLite can drop a
-- constraint only by making the table again.
CREATE TABLE new_people (
    number INTEGER PRIMARY KEY,
    identifier BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    email TEXT,
    id TEXT,
    folder TEXT NOT NULL,
    folder_key TEXT NOT NULL UNIQUE
);
INSERT INTO new_people (number, identifier, name, email, id, folder, folder_key)
    SELECT number, identifier, name, email, id, folder, folder_key FROM people;
DROP TABLE people;
ALTER TABLE new_people RENAME TO people;
CREATE INDEX people_by_name ON people (name);
CREATE INDEX people_by_email ON people (email);
CREATE INDEX people_by_id ON people (id);

ALTER TABLE issues ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE issues ADD COLUMN email TEXT;
ALTER TABLE issues ADD COLUMN id TEXT;
ALTER TABLE issues ADD COLUMN name_in_doubt INTEGER NOT NULL DEFAULT 0;
CREATE INDEX issues_by_person ON issues (person)
"""


def migrate(db: sqlite3.Connection) -> None:
    for statement in _CHANGES.split(";"):
        db.execute(statement)
    people = db.execute("SELECT number, name, email, id, folder FROM people").fetchall()
    for number, *details in people:
        query = "SELECT name FROM former_names WHERE person = ? ORDER BY rowid"
        former = [name for (name,) in db.execute(query, (number,))]
        db.execute(
            "UPDATE issues SET name = ?, email = ?, id = ?, name_in_doubt = ? WHERE person = ?",
            (*_listed_as(former, *details), number),
        )


def _listed_as(
    former: list[str], name: str, email: str | None, id_: str | None, folder: str
) -> tuple[str, str | None, str | None, bool]:
    """The details to show for a person's copies, and whether the name is in doubt.

    Format 1 overwrote a person's details, and did not note when. It could also take two people for
    one, so showing the latest name might show someone who never had the copy. If there were several
    names, all are therefore shown, as "Ben or Carl". An email or id that first stood in for a name
    was not kept among the former names, but the person's folder is still called after it.
    """

    def named_the_folder(text: str | None) -> bool:
        return bool(text) and f"{folder} (".startswith(f"{folder_name(text or '')} (")

    former_emails = [text for text in former if "@" in text and not named_the_folder(text)]
    names = [*(text for text in former if text not in former_emails), name]
    if not any(map(named_the_folder, names)):
        names.insert(0, next(filter(named_the_folder, (email, id_)), None) or folder)
    distinct = list({text.casefold(): text for text in names}.values())
    if len(distinct) == 1:
        return name, None if former_emails else email, id_, False
    return " or ".join(distinct), None, None, True
