"""Finding the row of headings among titles and data."""

import re
from collections.abc import Collection, Sequence

from leaktrace.files.tables.rows import Row

ROWS_SEARCHED = 100

_EMAIL = re.compile(r"[^@\s]@[^@\s]+\.\w")


def plain_heading(heading: str) -> str:
    """Makes "E-mail address", "email_address" and "EMAIL ADDRESS *" equal."""
    # Where two files were joined, the second one's byte order mark stands before a heading.
    return re.sub(r"[\s_.:*\ufeff-]+", "", heading).casefold()


class Headings:
    """The headings that a reader knows. The `weak` ones are also met as titles or as data."""

    def __init__(self, names: Collection[str], weak: Collection[str] = ()) -> None:
        self._all = {plain_heading(name) for name in names}
        self._strong = self._all - {plain_heading(name) for name in weak}

    def score(self, row: Row) -> tuple[int, int]:
        """How many strong headings a row holds, and how many in all."""
        found = self._all.intersection(map(plain_heading, row.cells)) if self._all else set()
        # "Contact, desk@example.org" is somebody's entry, whatever else it holds.
        if not found or any(map(_EMAIL.search, row.cells)):
            return 0, 0
        return len(found & self._strong), len(found)

    def find(self, rows: Sequence[Row]) -> int | None:
        """The index of the early row with the best score, and of those the widest."""
        scores = [(*self.score(row), len(row.cells)) for row in rows[:ROWS_SEARCHED]]
        if not scores or not (best := max(scores))[1]:
            return None
        top = scores.index(best)
        # In a single column, a title such as "Names" may stand right above the heading.
        while best[2] == 1 and scores[top + 1 : top + 2] == [best]:
            top += 1
        return top
