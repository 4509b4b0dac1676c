"""The files to trace, among files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from leaktrace.arguments import AnyPath
from leaktrace.vault import Vault
from leaktrace.workflow.verdicts import Unreadable


def files_in(paths: Iterable[AnyPath], vault: Vault) -> Iterator[Path | Unreadable]:
    """In order of name. The vault's own folder and links to folders are passed over."""
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        failures: list[OSError] = []
        for folder, folders, names in os.walk(path, onerror=failures.append):
            if Path(folder).samefile(vault.path):
                folders.clear()
                continue
            folders.sort()
            yield from (Path(folder, name) for name in sorted(names))
        yield from (Unreadable(Path(error.filename), error) for error in failures)
