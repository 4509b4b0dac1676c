"""The Vault: the key, the originals, and who received which copy."""

from collections.abc import Sequence
from os import PathLike

from leaktrace.vault import layout, upkeep
from leaktrace.vault.database import IDENTIFIER_BYTES, WORK
from leaktrace.vault.descriptors import Descriptors
from leaktrace.vault.holders import Holders
from leaktrace.vault.records import PastTrace, Work
from leaktrace.vault.sendings import Sendings


class Vault(Holders, Descriptors, Sendings):
    """Opens the vault in a folder: by default $LEAKTRACE_VAULT, or the user's data folder.

    It keeps nothing open, so threads and processes may share it, and it needs no closing.
    """

    def record_trace(self, work: Work, trace: PastTrace) -> None:
        facts = trace.traced, trace.leak_sha256, trace.false_accusation, trace.outcome
        with self._write() as db:
            db.execute(
                f"""INSERT INTO traces
                (work, traced, leak_sha256, false_accusation, outcome, accused)
                VALUES ({WORK}, ?, ?, ?, ?, ?)""",
                (work.id, *facts, b"".join(trace.accused)),
            )

    def traces(self, work: Work) -> list[PastTrace]:
        query = f"""SELECT traced, leak_sha256, false_accusation, outcome, accused FROM traces
            WHERE work = {WORK} ORDER BY number"""
        with self._read() as db:
            return [
                PastTrace(traced, leak, rate, outcome, _split_identifiers(accused))
                for traced, leak, rate, outcome, accused in db.execute(query, (work.id,))
            ]

    def verify(self) -> list[str]:
        """Check the records, the keys and every original. Returns what is wrong."""
        return upkeep.verify(self)

    def backup(self, destination: str | PathLike[str]) -> "Vault":
        """Copy the whole vault, even while it is in use, to a new or empty folder."""
        return Vault(upkeep.backup(self, layout.at_home(destination)))

    def export(
        self,
        works: Work | Sequence[Work],
        destination: str | PathLike[str],
        *,
        issue_only: bool = False,
    ) -> "Vault":
        """Make a vault that can trace these works, without the main key or any other work.

        `issue_only` is for a web server. It leaves out the originals and all who have them so far.
        """
        works = [works] if isinstance(works, Work) else works
        return Vault(upkeep.export(self, works, layout.at_home(destination), issue_only))

    def merge(self, other: "Vault | str | PathLike[str]") -> list[tuple[Work, int]]:
        """Add the viewers who were issued in an export or a backup of this vault.

        Returns each of its streams, with the number of viewers who were new here.
        """
        return upkeep.merge(self, Vault.open(other))


def _split_identifiers(joined: bytes) -> tuple[bytes, ...]:
    starts = range(0, len(joined), IDENTIFIER_BYTES)
    return tuple(joined[start : start + IDENTIFIER_BYTES] for start in starts)
