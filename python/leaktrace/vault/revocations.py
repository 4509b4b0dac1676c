"""Viewers who are issued nothing more. Their rows stay, so they are still counted and traced."""

import os
from pathlib import Path

from leaktrace.files.outputs import real_path
from leaktrace.vault.database import WORK, now
from leaktrace.vault.records import Work
from leaktrace.vault.viewers import check_is_stream, checked_viewer, identifier_of
from leaktrace.vault.works import Works

_DECIDE = f"""INSERT INTO revocations (work, identifier, is_revoked, changed)
    VALUES ({WORK}, ?, ?, ?) ON CONFLICT (work, identifier)
    DO UPDATE SET is_revoked = excluded.is_revoked, changed = max(changed, excluded.changed)"""


class Revocations(Works):
    def identifier_of(self, viewer: str) -> bytes:
        return identifier_of(self._salt, checked_viewer(viewer))

    def revoke(self, work: Work, viewer: str) -> bytes:
        """Returns their identifier."""
        check_is_stream(work)
        identifier = self.identifier_of(viewer)
        with self._write() as db:
            db.execute(_DECIDE, (work.id, identifier, True, now()))
        return identifier

    def reinstate(self, work: Work, viewer: str) -> bool:
        """Returns whether they were revoked here. Either way, no earlier revocation comes back."""
        check_is_stream(work)
        identifier = self.identifier_of(viewer)
        was_revoked = identifier in self.revoked(work)
        with self._write() as db:
            db.execute(_DECIDE, (work.id, identifier, False, now()))
        return was_revoked

    def revoked(self, work: Work) -> dict[bytes, str]:
        """By identifier, when each was revoked."""
        query = f"SELECT identifier, changed FROM revocations WHERE work = {WORK} AND is_revoked"
        with self._read() as db:
            return dict(db.execute(query, (work.id,)).fetchall())

    def merge_revocations(self, work: Work, other: "Revocations") -> int:
        """The later decision holds. Returns how many more viewers are revoked.

        An export may have been in a stranger's hands, so it cannot reinstate anyone.
        """
        query = f"""SELECT identifier, is_revoked, changed FROM revocations
            WHERE work = {WORK} AND (is_revoked OR NOT ?)"""
        with other._read() as db:
            rows = [(work.id, *row) for row in db.execute(query, (work.id, other.is_export))]
        before = self.revoked(work)
        with self._write() as db:
            db.executemany(f"{_DECIDE} WHERE excluded.changed > changed", rows)
        return len(self.revoked(work).keys() - before)

    def note_package_folder(self, work: Work, folder: Path) -> None:
        """Remember where a revoked viewer's playlists may have to be removed."""
        if (path := real_path(folder)) not in self.package_folders(work):
            with self._write() as db:
                query = f"INSERT OR IGNORE INTO package_folders (work, path) VALUES ({WORK}, ?)"
                db.execute(query, (work.id, os.fsencode(path)))

    def package_folders(self, work: Work) -> list[Path]:
        query = f"SELECT path FROM package_folders WHERE work = {WORK}"
        with self._read() as db:
            return [Path(os.fsdecode(path)) for (path,) in db.execute(query, (work.id,))]
