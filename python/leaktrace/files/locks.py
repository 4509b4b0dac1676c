"""Locks on files, which end with the process that holds them."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from leaktrace.errors import InputError
from leaktrace.files.durable import OWNER_ONLY


@contextmanager
def locked(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock. If another has it, `on_wait` is called first, and may raise."""
    # filelock's fallback is a marker file, which a kill would leave to block every later run.
    lock = filelock.FileLock(path, mode=OWNER_ONLY, fallback_to_soft=False)
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        on_wait()
        held = lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK):
            raise
        raise InputError(f"the disk of {path.parent} cannot lock files: use a local one") from None
    with held:
        yield
