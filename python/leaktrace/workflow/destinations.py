"""Checks on a folder that copies or a package are about to fill."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from rich.filesize import decimal

from leaktrace.errors import OutputError
from leaktrace.files.outputs import real_path


def check_apart(vault: Path, out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise OutputError(f"{out} is a file, and the output needs a folder")
    vault, out = real_path(vault), real_path(out)
    if out.is_relative_to(vault) or vault.is_relative_to(out):
        raise OutputError(
            f"the output ({out}) and the vault ({vault}) must not be one inside the other, or the"
            " key might be sent out with it: give the output a folder of its own"
        )


def check_space(needs: Sequence[tuple[Path, int]]) -> None:
    """Refuse a job whose folders, which may share a disk or not exist yet, lack these bytes."""
    totals: dict[int, int] = {}
    for folder, size in needs:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        disk = existing.stat().st_dev
        totals[disk] = totals.get(disk, 0) + size
        free = shutil.disk_usage(existing).free
        if totals[disk] > free:
            raise OutputError(
                f"the disk of {folder} has {decimal(free)} free, and this needs about"
                f" {decimal(totals[disk])}"
            )
