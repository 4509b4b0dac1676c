"""Files that appear whole or not at all, and never in place of another."""

import errno
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from leaktrace.errors import InputError

PARTIAL_SUFFIX = ".partial"
OWNER_ONLY = 0o600
LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"})
"""What systems leave in a folder that its owner takes to be empty."""


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_new(path: Path) -> None:
    """Refuse, before any work is done, a path that `new_file` would refuse afterwards."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is not overwritten: choose another name")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")


def partial_path(folder: Path) -> Path:
    """A fresh name for a file that is still being written."""
    return folder / f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}"


@contextmanager
def durable_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Create a file whose content is on the disk when the block ends."""
    try:
        with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        if error.errno == errno.ENOSPC:  # A failed write does not say which disk is full.
            error.filename = error.filename or str(path.parent)
        raise


@contextmanager
def new_file(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Write a file that takes its name only once complete; FileExistsError if that is taken."""
    partial = partial_path(path.parent)
    try:
        with durable_file(partial, mode) as file:
            yield file
        publish(partial, path)
        sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def publish(partial: Path, path: Path) -> None:
    """Rename a finished file, or raise FileExistsError."""
    try:
        os.link(partial, path)  # Unlike a rename, this fails if the name is taken.
    except OSError:
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
        partial.rename(path)  # FAT and many network shares have no hard links.
    else:
        partial.unlink()


def sync_folder(folder: Path) -> None:
    """Make a folder's new names survive a power cut. Windows offers no such call."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some shares do not offer it.
                raise
        finally:
            os.close(descriptor)
