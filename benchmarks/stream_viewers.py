"""A million viewers: recording them, issuing one, merging an export, and tracing among them.

    python benchmarks/stream_viewers.py [--viewers N] [--length N] [--folder DIR]

Commands run as processes of their own, so that each has its peak memory. The folder's disk decides
what a first issue costs.
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np

import leaktrace as lt

SEGMENT_SECONDS, CALLS = 2, 1000


def command(label: str, *arguments: object) -> str:
    """Runs `leaktrace`, and prints its CPU time and peak memory."""
    # A child's peak would count that of the process which it was forked from.
    script = (
        "import atexit, sys, time; from leaktrace.cli.app import main;"
        "peak = lambda: open('/proc/self/status').read().split('VmHWM:')[1].split()[0];"
        "atexit.register(lambda: print(time.process_time(), peak(), file=sys.stderr)); main()"
    )
    words = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    seconds, peak = map(float, done.stderr.split()[-2:])
    print(f"{label}: {seconds:.1f} s of CPU, {peak * 1024 / 1e6:.0f} MB", flush=True)
    return done.stdout


def latency(label: str, call: Callable[[str], object]) -> None:
    times, began = [], time.process_time()
    for number in range(CALLS):
        start = time.perf_counter()
        call(f"newcomer-{number}")
        times.append(time.perf_counter() - start)
    middle, slow = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(
        f"{label}: median {1e3 * middle:.2f} ms (1/{SEGMENT_SECONDS / middle:,.0f} of a segment),"
        f" 99% within {1e3 * slow:.2f} ms; CPU {1e3 * (time.process_time() - began) / CALLS:.2f} ms"
    )


def bare_sqlite(path: Path, ids: list[str]) -> None:
    start = time.process_time()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE viewers (id TEXT PRIMARY KEY, issued TEXT) WITHOUT ROWID")
        db.executemany("INSERT INTO viewers VALUES (?, datetime())", ((each,) for each in ids))
    print(f"SQLite alone, inserting those ids under one index: {time.process_time() - start:.1f} s")


def measure(folder: Path, viewers: int, length: int) -> None:
    os.environ["LEAKTRACE_VAULT"] = str(folder / "vault")
    random = np.random.default_rng(0)
    ids = [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(viewers)]
    (folder / "viewers.csv").write_text("\n".join(["viewer", *ids]))
    work = lt.stream.register("film", length, audience=viewers).work
    export = lt.Vault().export(work, folder / "export", issue_only=True)
    listed = "stream", "issue", "film", "--viewers", folder / "viewers.csv"
    command(f"Recording {viewers:,} viewers", *listed)
    bare_sqlite(folder / "bare.sqlite", ids)
    command("Recording them again", *listed)

    lt.stream.issue(work, ids, vault=export)
    keys = lt.stream.TokenKeys.create(folder / "keys.toml")
    with (folder / "synced").open("ab", buffering=0) as file:
        latency(
            "One append and sync", lambda text: (file.write(b"." * 99), os.fsync(file.fileno()))
        )
    for name, vault in ("an export for issuing", export), ("the vault", lt.Vault()):
        with lt.stream.Issuer(work, vault=vault) as issuer:
            for turn in ("first", "repeat"):
                latency(
                    f"A {turn} token from {name}",
                    lambda viewer: issuer.token(viewer, keys, expires_in=3600),
                )
    command("Merging an export of them all", "vault", "merge", export.path)

    # Viewers are searched in the order of their identifiers, so this one takes longest.
    last = max(ids, key=lt.Vault().identifier_of)
    token = lt.stream.Issuer(work).token(last, keys, expires_in=3600)
    assert last in command("Looking up a token", "trace", token)

    words = np.array([lt.stream.Issuer(work).codeword(each) for each in ids[:4]])
    np.save(folder / "leak.npy", words[random.integers(4, size=length), np.arange(length)])
    verdict = command(
        f"Decoding 4 pirates from {length:,} positions",
        *("decode", folder / "leak.npy", "--work", "film", "--threads", 1),
    )
    print(verdict.splitlines()[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--viewers", type=int, default=1_000_000)
    parser.add_argument("--length", type=int, default=2048)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        measure(Path(scratch), options.viewers, options.length)
