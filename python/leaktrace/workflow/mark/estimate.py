"""How long the copies will take, from a short trial on this machine."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic

import numpy as np

from leaktrace.errors import InputError
from leaktrace.keys import Key
from leaktrace.media import MarkedTrack
from leaktrace.tracing.threads import thread_count
from leaktrace.vault import Vault
from leaktrace.workflow.mark.originals import Original

_TRIAL_SECONDS = 2.0
_MOST_TRIAL_COPIES = 4
# A job of fewer copies and fewer bytes than these would be half done by the end of its trial.
_FEW_COPIES = 10
_FEW_BYTES = 20 * 10**6
_ROUGH_BYTES_A_SECOND = 2 * 10**6
_DISK_BYTES_A_SECOND = 100 * 10**6
_SECONDS_A_FILE = 0.003
_SOUND_SAMPLES_A_SECOND = 1.5 * 10**6


def seconds_to_mark(
    jobs: Sequence[tuple[Original, int]], threads: int, vault: Vault, scratch: Path
) -> float:
    """For these originals, each with its number of copies.

    One original of each format is tried, and the others are taken to cost as much for each byte.
    """

    def format_of(job: tuple[Original, int]) -> tuple[str, str]:
        return job[0].medium.name, job[0].path.suffix.lower()

    seconds = 0.0
    for _, group in groupby(sorted((job for job in jobs if job[1]), key=format_of), format_of):
        alike = sorted(group, key=lambda job: job[0].size)
        size = sum(original.size * copies for original, copies in alike)
        rate = 1 / _ROUGH_BYTES_A_SECOND
        if size >= _FEW_BYTES or sum(copies for _, copies in alike) >= _FEW_COPIES:
            original, copies = alike[len(alike) // 2]
            with suppress(InputError):  # The real run will say what is wrong with it.
                rate = _trial(original, copies, threads, vault, scratch) / original.size / copies
        seconds += rate * size
    return seconds


def seconds_to_splice(original: Original, copies: int, threads: int) -> float:
    """From variants that are kept. There are none yet to try it with, so this is rough."""
    samples = sum(each.parameters.get("samples", 0) for each in original.markings.values())
    size = min(original.size, max(each.copy_bytes for each in original.markings.values()))
    sound: float = copies * samples / _SOUND_SAMPLES_A_SECOND / min(threads, thread_count(None))
    return sound + seconds_to_write(copies, copies * size)


def seconds_to_write(files: int, size: int) -> float:
    return files * _SECONDS_A_FILE + size / _DISK_BYTES_A_SECOND


def _trial(original: Original, copies: int, threads: int, vault: Vault, scratch: Path) -> float:
    """Start a few copies under a key that is thrown away, and scale up to all of them."""
    key, random = Key.generate(), np.random.default_rng(0)
    descriptors = original.descriptors(vault)
    tracks = [
        MarkedTrack(
            original.path,
            key,
            each.marker_version,
            each.parameters,
            np.full(each.length, 0.5),
            descriptors[name],
        )
        for name, each in original.markings.items()
    ]
    began = monotonic()
    marker = original.medium.open_marker(tracks)
    opened, share = monotonic(), 1.0
    count = min(copies, marker.copies_at_once, _MOST_TRIAL_COPIES)

    def advance(done: float) -> None:
        nonlocal share
        if done > 0 and monotonic() > opened + _TRIAL_SECONDS:
            share = done
            raise CancelledError

    codewords = [random.integers(2, size=(count, len(t.biases)), dtype=np.uint8) for t in tracks]
    with ExitStack() as stack, suppress(CancelledError):
        files = [stack.enter_context(TemporaryFile(dir=scratch)) for _ in range(count)]
        marker.write_copies(codewords, files, 1, advance)
    each = (monotonic() - opened) / share / count
    return opened - began + each * copies / min(threads, thread_count(None))
