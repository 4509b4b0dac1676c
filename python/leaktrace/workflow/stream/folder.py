"""A package's folder, which is whole or else plainly unfinished."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from leaktrace.errors import InputError
from leaktrace.outputs import real_path
from leaktrace.vault import Work
from leaktrace.vault.files import LITTER, durable_file, sync_folder
from leaktrace.vault.outgoing import LABEL, LABEL_FORMAT, label_of
from leaktrace.workflow.stream.addresses import FOLDERS, MASTER
from leaktrace.workflow.stream.description import Description, Layout

_UNFINISHED = ".leaktrace-unfinished"
_LOCK = "lock"
# Servers that would list a folder, and with it every secret address, show this file instead.
_NO_LISTING = "index.html"


def check_free(folder: Path) -> None:
    for above in real_path(folder).parents:
        if label_of(above):
            raise InputError(
                f"{folder} is inside the package {above}, whose viewers could fetch it: give each"
                " package a folder of its own"
            )
    if folder.exists() and {path.name for path in folder.iterdir()} - {_UNFINISHED, *LITTER}:
        raise InputError(f"{folder} is not empty: give each package a new folder")


class Draft:
    """The files of a package that is being written."""

    def __init__(self, folder: Path, layout: Layout) -> None:
        self._folder, self._subfolders = folder, FOLDERS[layout]
        self._begun = int(time.time())
        for name in ("", *self._subfolders):
            (folder / name).mkdir(exist_ok=True)
            self.write(f"{name or '.'}/{_NO_LISTING}", b"")

    def write(self, name: str, content: bytes | str) -> None:
        """All files get one time, since servers make Last-Modified and ETag from it."""
        with durable_file(self._folder / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        os.utime(self._folder / name, (self._begun, self._begun))

    def publish(self, work: Work, package: Description) -> None:
        label = {"format": LABEL_FORMAT, "work": work.id, "package": package.id}
        self.write(LABEL, json.dumps(label) + "\n")
        for name in self._subfolders:
            sync_folder(self._folder / name)
        names = {path.name for path in self._folder.iterdir()} - {_LOCK, LABEL}
        out = self._folder.parent
        for name in sorted(names, key=lambda name: name == MASTER):
            (self._folder / name).rename(out / name)
        sync_folder(out)
        (self._folder / LABEL).rename(out / LABEL)
        sync_folder(out)


@contextmanager
def drafting(out: Path, layout: Layout) -> Iterator[Draft]:
    """Write in a hidden folder inside `out`. What a killed run left there is cleared."""
    hidden = out / _UNFINISHED
    hidden.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(hidden / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another command is writing a package in {out}") from None
    try:
        with held:
            check_free(out)
            for path in hidden.iterdir():
                if path.is_dir():
                    shutil.rmtree(path)
                elif path.name != _LOCK:
                    path.unlink()
            yield Draft(hidden, layout)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
