"""Every migration starts from the frozen vault of format 1."""

import itertools
import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import leaktrace as lt
from leaktrace.vault import database, migrations
from leaktrace.vault.migrations import FORMAT_VERSION

FROZEN = Path(__file__).parent.parent / "workflow" / "frozen"
# Where the columns of format 1's tables are to be found.
MOVED = {
    "works": "(SELECT * FROM works JOIN tracks ON work = works.number)",
    "descriptors": "(SELECT * FROM descriptors JOIN tracks ON number = track)",
}


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FROZEN / "vault", tmp_path / "vault")


def query(folder, statement, *values):
    with closing(sqlite3.connect(folder / "records.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


def columns_of(folder):
    tables = query(folder, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    return {
        table: ", ".join(row[1] for row in query(folder, f"PRAGMA table_info({table})"))
        for (table,) in tables
    }


def contents(folder):
    return {
        table: query(folder, f"SELECT {columns} FROM {table} ORDER BY 1, {columns}")
        for table, columns in columns_of(folder).items()
    }


def make_read_only(folder, monkeypatch):
    """SQLite opens it as it would a file on a read-only disk. Permissions would not bind root."""
    connect, uri = sqlite3.connect, database.Database(folder / "records.sqlite").uri
    read_only = {uri: uri.replace("mode=rw", "mode=ro")}
    monkeypatch.setattr(sqlite3, "connect", lambda at, **k: connect(read_only.get(at, at), **k))


def test_migrating_loses_nothing_and_gives_the_tables_of_a_new_vault(old, tmp_path):
    untouched = shutil.copytree(old, tmp_path / "untouched")
    assert query(old, "PRAGMA user_version") == [(1,)]
    assert lt.Vault(old).verify() == []
    assert query(old, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    for table, columns in columns_of(untouched).items():
        rows = f"SELECT {columns} FROM %s ORDER BY 1, {columns}"
        assert query(old, rows % MOVED.get(table, table)) == query(untouched, rows % table)

    def layout(folder):
        tables = {table: query(folder, f"PRAGMA table_info({table})") for table in contents(folder)}
        return tables, query(folder, "SELECT name FROM sqlite_schema ORDER BY name")

    assert layout(old) == layout(lt.Vault.create(tmp_path / "new").path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_statement_leaves_one_whole_format(old, tmp_path, monkeypatch):
    whole = {}
    for version in range(1, FORMAT_VERSION + 1):
        folder = shutil.copytree(old, tmp_path / f"format {version}")
        with monkeypatch.context() as patch:
            patch.setattr(migrations, "_STEPS", migrations._STEPS[:version])
            database.Database(folder / "records.sqlite").bring_up_to_date()
        whole[version] = contents(folder)
    connect, formats = sqlite3.connect, set()

    def migrate_until(last):
        counter = itertools.count()

        def dying(*arguments, **options):
            db = connect(*arguments, **options)
            db.execute("PRAGMA cache_size = 1")  # So that unfinished changes reach the file.
            db.set_trace_callback(lambda _: next(counter) == last and os.kill(os.getpid(), 9))
            return db

        sqlite3.connect = dying
        lt.Vault(old)

    for last in itertools.count():
        shutil.copy(FROZEN / "vault" / "records.sqlite", old)
        if not (child := os.fork()):
            try:
                migrate_until(last)
            finally:
                os._exit(0)
        killed = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        ((version,),) = query(old, "PRAGMA user_version")
        assert contents(old) == whole[version]
        assert contents(lt.Vault(old).path) == whole[FORMAT_VERSION]
        if not killed:
            break
        formats.add(version)
    assert formats == set(whole)


def test_commands_that_open_it_at_once_migrate_it_once(old):
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: len(lt.Vault(old).works()), range(6))) == {5}


@pytest.mark.parametrize("as_export", [False, True])
def test_a_read_only_vault_of_format_1_traces_and_issues_nobody(
    old, tmp_path, monkeypatch, as_export
):
    if as_export:
        vault = lt.Vault(shutil.copytree(old, tmp_path / "migrated"))
        (old / "work-keys").mkdir()
        for work in vault.works():
            (old / "work-keys" / work.id).write_text(vault.work_key(work).secret_bytes().hex())
        (old / "key").unlink()
        query(old, "UPDATE vault SET key_check = NULL, created = (SELECT max(issued) FROM issues)")
    make_read_only(old, monkeypatch)
    before = (old / "records.sqlite").read_bytes()

    found = lt.trace(FROZEN / "landscape.jpg", vault=old)
    assert ([each.recipient.name for each in found.accused], found.recorded) == (
        ["recipient-3"],
        False,
    )
    assert any("cannot check other works" in note for note in found.notes) == as_export
    with pytest.raises(lt.VaultError, match="cannot write"):
        lt.stream.Issuer("streamed.mp4", vault=old).codeword("newcomer")
    with pytest.raises(lt.VaultError, match="cannot write"):
        lt.Vault(old).enrol([lt.Recipient("Ana")])
    assert lt.Vault(old).export(found.works, tmp_path / "export").verify() == []
    assert (old / "records.sqlite").read_bytes() == before


@pytest.mark.parametrize(
    ("details", "former", "shown", "in_doubt"),
    [
        (("Ana", "a@x.org", "1", "Ana (2)"), [], "Ana <a@x.org> (id 1)", False),
        (("Ana", "b@x.org", "1", "Ana"), ["a@x.org"], "Ana (id 1)", False),
        (("Carl", "c@x.org", "2", "Ben"), ["Ben", "b@x.org"], "Ben or Carl", True),
        (("Ana", "desk@x.org", "101", "desk@x.org"), [], "desk@x.org or Ana", True),
        (("Ben", None, "7", "7"), [], "7 or Ben", True),
    ],
)
def test_details_that_format_1_overwrote_are_not_shown_as_certain(
    old, details, former, shown, in_doubt
):
    query(
        old, "UPDATE people SET name = ?, email = ?, id = ?, folder = ? WHERE number = 3", *details
    )
    for name in former:
        query(old, "INSERT INTO former_names VALUES (3, ?)", name)
    found = lt.trace(FROZEN / "landscape.jpg", vault=old)
    assert [str(each.recipient) for each in found.accused] == [shown]
    assert any("under which name" in note for note in found.notes) == in_doubt


def test_a_migrated_vault_knows_which_works_came_after_a_copy(old):
    query(old, "UPDATE works SET registered = '2999' WHERE name = 'landscape.png'")
    vault = lt.Vault(old)
    later = vault.tracks_made_after(vault.work("landscape.jpg"))
    assert {vault.track(each)[0].name for each in later} == {"landscape.png", "streamed.mp4"}


@pytest.mark.parametrize(
    ("version", "mode"),
    [((3, 40, 1), "delete"), ((3, 50, 7), "wal"), ((3, 51, 2), "delete"), ((3, 51, 3), "wal")],
)
def test_a_write_ahead_log_is_used_only_where_sqlite_keeps_it_sound(
    old, tmp_path, monkeypatch, version, mode
):
    monkeypatch.setattr(database.sqlite3, "sqlite_version_info", version)
    vault = lt.Vault(old)
    export = vault.export(vault.work("streamed.mp4"), tmp_path / "web", issue_only=True)
    assert query(export.path, "PRAGMA journal_mode") == [(mode,)]
    query(export.path, "PRAGMA journal_mode = WAL")
    assert query(lt.Vault(export.path).path, "PRAGMA journal_mode") == [(mode,)]
