import os
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import leaktrace as lt
from leaktrace.files.durable import file_sha256, new_file
from leaktrace.vault import Marking, NewTrack

MARKING = Marking("test", "1", {"strength": 2.5}, 256, 6.0, "nothing", 100)


@pytest.fixture
def vault(tmp_path):
    return lt.Vault.create(tmp_path / "vault")


def register(vault, name, *names):
    source = vault.path.parent / name
    source.write_text(f"the content of {name}")
    work = vault.register(
        source, file_sha256(source), "test", [NewTrack("a", MARKING, b"descriptor")]
    )
    source.unlink()
    vault.issue(work, vault.enrol([lt.Recipient(each) for each in names]))
    return work


def codewords(vault, work):
    holders = vault.holders(work)
    return vault.codebook(work, holders).codewords(np.arange(len(holders)))


def execute(vault, statement):
    with closing(sqlite3.connect(vault.path / "records.sqlite")) as db, db:
        db.execute(statement)


def test_opening_creates_nothing(tmp_path):
    with pytest.raises(lt.VaultError, match="there is no vault"):
        lt.Vault(tmp_path / "none")
    assert not (tmp_path / "none").exists()


def test_creating_again_or_at_once_keeps_one_key(tmp_path):
    def create(_):
        return (lt.Vault.create(tmp_path / "vault").path / "key").read_text()

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(create, range(12)))) == 1


def test_a_folder_in_other_use_does_not_become_a_vault(tmp_path):
    (tmp_path / "holiday.jpg").touch()
    with pytest.raises(lt.VaultError, match="holds other files"):
        lt.Vault.create(tmp_path)


def test_lost_records_are_not_replaced_by_empty_ones(vault):
    register(vault, "a.jpg", "Ana")
    (vault.path / "records.sqlite").unlink()
    for attempt in (lt.Vault, lt.Vault.create):
        with pytest.raises(lt.VaultError, match="has lost its records"):
            attempt(vault.path)


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_all_is_owner_only(vault, tmp_path):
    work = register(vault, "a.jpg", "Ana")
    for each in (vault, vault.backup(tmp_path / "b"), vault.export(work, tmp_path / "e")):
        for path in (each.path, *each.path.rglob("*")):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_a_newer_format_is_refused(vault):
    execute(vault, "PRAGMA user_version = 99")
    with pytest.raises(lt.VaultError, match=r"format 99.*upgrade"):
        lt.Vault(vault.path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("key", "00" * 32, "not the key of its records"),
        ("key", "00", "damaged"),
        ("records.sqlite", "", "damaged"),
        ("records.sqlite", "no database" * 100, "not a database"),
    ],
)
def test_damage_is_named(vault, name, content, message):
    (vault.path / name).write_text(content)
    with pytest.raises(lt.VaultError, match=message):
        lt.Vault(vault.path)


def test_verify_finds_a_changed_original_and_a_changed_record(vault, tmp_path):
    first, _ = register(vault, "a.jpg", "Ana"), register(vault, "b.jpg", "Ana")
    assert vault.verify() == []
    vault.original(first).write_text("something else")
    execute(vault, "UPDATE works SET max_colluders = 3 WHERE name = 'b.jpg'")
    original, record = vault.verify()
    assert "original of a.jpg" in original
    assert "record of b.jpg" in record
    with pytest.raises(lt.VaultError, match="damaged"):
        vault.backup(tmp_path / "backup")
    assert list((tmp_path / "backup").iterdir()) == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE descriptors SET descriptor = x'00'", "descriptor"),
        ("DELETE FROM people", "missing"),
    ],
)
def test_verify_finds_damaged_records(vault, statement, message):
    register(vault, "a.jpg", "Ana")
    execute(vault, statement)
    (problem,) = vault.verify()
    assert message in problem


@pytest.mark.parametrize("newcomer", ["Ben", "Ana"])
def test_no_codeword_is_reissued_after_a_restore(vault, tmp_path, newcomer):
    work = register(vault, "a.jpg", "Early")
    restored = vault.backup(tmp_path / "backup")
    vault.issue(work, vault.enrol([lt.Recipient("Ana")]))
    restored.issue(work, restored.enrol([lt.Recipient(newcomer)]))
    (early, ana), (early_again, other) = codewords(vault, work), codewords(restored, work)
    assert np.array_equal(early, early_again)
    assert np.sum(ana != other) > 20


def test_a_person_keeps_their_identifier_across_works_but_not_their_codeword(vault):
    first, second = register(vault, "a.jpg", "Ana"), register(vault, "b.jpg", "Ana")
    assert vault.holders(first) == vault.holders(second)
    assert np.sum(codewords(vault, first) != codewords(vault, second)) > 50


def test_large_descriptors_are_read_only_when_asked_for(vault, tmp_path):
    small = register(vault, "a.jpg", "Ana")
    (film := tmp_path / "film").write_text("a film")
    large = vault.register(film, file_sha256(film), "test", [NewTrack("a", MARKING, bytes(10**6))])
    assert list(vault.descriptors("test")) == [small.main_track.number]
    vault.issue(large, vault.enrol([lt.Recipient("Ana")]))
    descriptors = vault.descriptors("test")
    execute(vault, "UPDATE descriptors SET descriptor = x'01'")
    assert descriptors[small.main_track.number] == b"descriptor"
    with pytest.raises(lt.VaultError, match="has changed"):
        descriptors[large.main_track.number]


def test_an_original_that_was_sound_is_checked_again_once_changed(vault):
    work = register(vault, "a.jpg", "Ana")
    vault.original(work).write_text("something else")
    with pytest.raises(lt.VaultError, match="damaged"):
        vault.original(work)


def test_a_backup_stands_alone(vault, tmp_path):
    work = register(vault, "a.jpg", "Ana", "Ben")
    expected = codewords(vault, work)
    vault.backup(tmp_path / "backup")
    shutil.rmtree(vault.path)
    moved = lt.Vault((tmp_path / "backup").rename(tmp_path / "é #?%20"))
    assert moved.verify() == []
    assert np.array_equal(codewords(moved, moved.work("a.jpg")), expected)


def test_a_backup_overwrites_nothing(vault, tmp_path):
    vault.backup(tmp_path / "backup")
    with pytest.raises(lt.InputError, match="not empty"):
        vault.backup(tmp_path / "backup")
    with pytest.raises(lt.InputError, match="inside the vault"):
        vault.backup(vault.path / "backup")
    assert lt.Vault(tmp_path / "backup").verify() == []


def test_an_export_holds_one_work_and_nothing_of_the_rest(vault, tmp_path):
    other = register(vault, "unrelated.jpg", "Outsider", "Ana")
    work = register(vault, "a.jpg", "Ana", "Ben")
    export = vault.export(work, tmp_path / "export").backup(tmp_path / "its backup")
    assert export.is_export
    assert export.verify() == []
    assert np.array_equal(codewords(export, work), codewords(vault, work))
    content = b"".join(path.read_bytes() for path in export.path.rglob("*") if path.is_file())
    keys = (vault.path / "key").read_text().strip(), vault.work_key(other).secret_bytes().hex()
    for secret in (b"Outsider", b"unrelated", *map(str.encode, keys), *map(bytes.fromhex, keys)):
        assert secret not in content
    with pytest.raises(lt.VaultError, match="export"):
        register(export, "new.jpg", "Ana")


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_new_file_never_replaces_another(tmp_path, monkeypatch, hard_links):
    def refuse(*_):
        raise PermissionError

    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    with new_file(tmp_path / "file") as file:
        file.write(b"first")
    with pytest.raises(FileExistsError), new_file(tmp_path / "file") as file:
        file.write(b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]
