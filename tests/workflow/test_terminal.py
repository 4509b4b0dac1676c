"""What a command prints where there is no terminal, and when it fails."""

import errno
import os
import subprocess
import sys

import pytest

import leaktrace as lt
from leaktrace import media
from leaktrace.cli import output


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe in another way")
def test_a_reader_that_stops_early_is_no_error():
    lt.stream.register("match", 64, audience=10, max_colluders=3)
    lt.stream.issue("match", [f"viewer {n}" for n in range(5000)])
    command = sys.executable, "-m", "leaktrace", "vault", "list", "match"
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_debug_shows_where_a_command_failed(run):
    assert "Traceback" not in run("vault", "list").err
    for command in ("--debug", "vault", "list"), ("vault", "list", "--debug"):
        result = run(*command)
        assert (result.code, "Traceback" in result.err) == (2, True)


def test_refusals_come_before_the_work_and_progress_comes_in_lines(toy, run, monkeypatch):
    monkeypatch.setattr(output, "_SECONDS_A_LINE", 0)
    lines = run("mark", "gone.npy", toy("a.npy"), "--to", "Ana", "--out", "out").err.splitlines()
    assert lines[:2] == ["refused gone.npy: it does not exist", "Checking: 0 of 1"]
    assert "Writing files: 1 of 1" in lines


def test_what_copies_lack_is_reported_every_time(toy, run, monkeypatch):
    monkeypatch.setattr(media.medium_named("toy"), "omissions", lambda path: ["No glitter."])
    command = "mark", toy("a.npy"), "--to", "Ana", "--out", "out"
    assert "No glitter." in run(*command).out
    assert run(*command, "--json").json[0]["works"][0]["omissions"] == ["No glitter."]


def test_a_disk_without_locks_is_refused(monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    with pytest.raises(lt.InputError, match="cannot lock files"):
        lt.Vault.create()
