"""The files to trace, among files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from leaktrace.arguments import AnyPath
from leaktrace.vault import Vault
from leaktrace.workflow.stream.clues import has_clues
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


def texts_among(leaks: Iterable[Path], vault: Vault) -> tuple[list[Path], list[Path]]:
    """A stream's playlists, addresses and tokens, to be looked up, and what is left to trace."""
    texts: list[Path] = []
    others: list[Path] = []
    for leak in leaks:
        files = list(files_in([leak], vault)) if os.path.isdir(leak) else [leak]  # noqa: PTH112
        found = dict.fromkeys(each for each in files if isinstance(each, Path) and has_clues(each))
        texts += found
        rest = (each.path if isinstance(each, Unreadable) else each for each in files)
        others += [each for each in rest if each not in found] if found else [leak]
    return texts, others
