"""`mark` is killed, or its disk fills, at each step that touches a file; and runs race."""

import errno
import itertools
import os
import random
import shutil
import signal
import sqlite3
import sys
import time
import zipfile
from pathlib import Path

import pytest

import leaktrace as lt
from leaktrace.files.durable import file_sha256

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]

NAMES = ["Ana", "Ben"]
STEPS = {"open", "os.link", "os.rename", "os.remove", "os.mkdir", "sqlite3.connect"}
FINISHED, FAILED, CRASHED, NEVER_STRUCK = range(4)


@pytest.fixture(autouse=True)
def original(toy):
    toy("a.npy")
    lt.mark("a.npy", NAMES, "warm-up", vault="warm-vault")  # Children then import nothing.


def start(job):
    if child := os.fork():
        return child
    try:
        os._exit(job() or FINISHED)
    except (lt.Error, OSError):
        os._exit(FAILED)
    finally:
        os._exit(CRASHED)


def finish(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def at_each_step(strike, job, stride=1):
    """Run the job in a child again and again, striking at its first step, its second, and so on."""
    for step in itertools.count(1, stride):

        def stricken(step=step):
            steps = itertools.count(1)
            sys.addaudithook(lambda event, _: event in STEPS and next(steps) == step and strike())
            job()
            return NEVER_STRUCK if next(steps) <= step else FINISHED

        status = finish(start(stricken))
        if status == NEVER_STRUCK:
            assert step > 15
            return
        assert status in (FINISHED, FAILED, -signal.SIGKILL)
        yield


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def mark(names=NAMES, out="out"):
    assert lt.mark("a.npy", names, out, threads=2).vault


def check_and_resume(names=NAMES):
    survivors = {path: file_sha256(path) for path in Path("out").glob("[!.]*/*")}
    if survivors or lt.Vault.exists():
        assert lt.Vault().verify() == []
        owners = lt.Vault().owners(survivors.values())
        for path, sha256 in survivors.items():
            assert owners[sha256].name == path.parent.name
    result = lt.mark("a.npy", names, "out")
    assert len({copy.sha256 for copy in result.copies}) == len(names)
    assert {copy.path: copy.sha256 for copy in result.copies if not copy.new} == survivors
    assert {path.name for path in Path("out").iterdir()} == {*names, "deliveries.csv"}
    assert len(list(Path("vault/originals").iterdir())) == 1
    assert not list(Path("vault").glob("*partial*"))
    shutil.rmtree("out"), shutil.rmtree("vault")
    return len(survivors)


@pytest.mark.parametrize("strike", [kill, fill_disk])
def test_mark_survives_at_every_step(strike):
    survivors = {check_and_resume() for _ in at_each_step(strike, mark)}
    assert survivors == {0, 1, 2}


def test_mark_survives_kills_at_random_moments():
    """These also land inside SQLite's commits, which the steps above cannot reach."""
    names = [f"r{n}" for n in range(20)]
    began = time.monotonic()
    assert finish(start(lambda: mark(names))) == FINISHED
    duration = time.monotonic() - began
    check_and_resume(names)
    for attempt in range(12):
        child = start(lambda: mark(names))
        time.sleep(random.Random(attempt).random() * duration)
        os.kill(child, signal.SIGKILL)
        finish(child)
        check_and_resume(names)


def test_a_killed_update_of_a_kit_is_finished_by_the_next_run(toy):
    def send():
        result = lt.mark("kit", ["Ana"], "out", zip=True, threads=1)
        assert not result.refused
        return result

    toy("kit/a.npy"), toy("kit/old/b.npy", scene=1), send()
    toy("kit/a.npy", take=1), shutil.rmtree("kit/old")
    for name in "out", "vault":
        shutil.copytree(name, f"first/{name}")
    for _ in at_each_step(kill, lambda: send() and None, stride=4):
        (copy,) = send().copies
        with zipfile.ZipFile("out/Ana.zip") as archive:
            assert list(map(archive.read, archive.namelist())) == [copy.path.read_bytes()]
        assert copy.work.version == 2
        for name in "out", "vault":
            shutil.rmtree(name), shutil.copytree(f"first/{name}", name)


def test_a_killed_backup_is_whole_or_is_no_vault():
    mark()
    for _ in at_each_step(kill, lambda: lt.Vault().backup("backup") and None):
        assert not lt.Vault.exists("backup") or lt.Vault("backup").verify() == []
        shutil.rmtree("backup", ignore_errors=True)
    assert lt.Vault("backup").works() == lt.Vault().works()


def snapshot(folder):
    vault = lt.Vault(folder)
    assert vault.verify() == []
    return {w.name: [str(each.person) for each in vault.issues(w)] for w in vault.works()}


def test_a_killed_merge_is_all_or_nothing_and_can_be_repeated(toy, monkeypatch):
    """It is killed at each step that touches a file, and at every seventh statement."""
    mark(["Anastasia", "Ben"])
    colleague = lt.Vault().backup("colleague")
    lt.mark(["a.npy", toy("b.npy", scene=1)], ["Ben", "Cy"], "theirs", vault=colleague)
    colleague.erase("Anastasia")
    shutil.copytree("vault", "before")
    before, after, seen = snapshot("vault"), snapshot("colleague"), []

    def merge():
        connect, statements = sqlite3.connect, itertools.count()

        def traced(*arguments, **more):
            db = connect(*arguments, **more)
            db.set_trace_callback(lambda _: next(statements) % 7 or sys.audit("os.link"))
            return db

        monkeypatch.setattr(sqlite3, "connect", traced)
        lt.Vault().merge("colleague")

    for _ in at_each_step(kill, merge):
        seen.append(snapshot("vault"))
        assert (b"Anastasia" in Path("vault/records.sqlite").read_bytes()) == (seen[-1] == before)
        lt.Vault().merge("colleague")
        assert (snapshot("vault"), len(list(Path("vault/originals").iterdir()))) == (after, 2)
        shutil.rmtree("vault"), shutil.copytree("before", "vault")
    assert seen == [before] * seen.count(before) + [after] * seen.count(after)
    assert (seen[0], seen[-1]) == (before, after)


def test_runs_at_once_share_one_vault_one_work_and_one_list():
    lists = [[f"r{n}" for n in range(first, first + 10)] for first in (0, 5, 10, 15)]
    children = [start(lambda names=names: mark(names)) for names in lists]
    assert [finish(child) for child in children] == [FINISHED] * 4
    (work,) = lt.Vault().works()
    assert len(lt.Vault().holders(work)) == 25
    assert len(Path("out/deliveries.csv").read_bytes().splitlines()) == 26
    assert check_and_resume([f"r{n}" for n in range(25)]) == 25
