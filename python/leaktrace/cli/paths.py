"""Checks on the files that a command is about to write."""

import os
from collections.abc import Iterable
from pathlib import Path

from leaktrace.errors import OutputError
from leaktrace.files.outputs import real_path


def check_outputs(outputs: Iterable[Path | None], input_files: Iterable[Path | None]) -> None:
    """Fail before the long part, and never write over an input. None stands for no file."""
    taken = {real_path(path) for path in filter(None, input_files)}
    for path in filter(None, outputs):
        if real_path(path) in taken:
            raise OutputError(f"{path} is also an input or another output: choose another name")
        if path.is_dir() or not path.parent.is_dir():
            raise OutputError(f"{path} must name a file in a folder that exists")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise OutputError(f"{path} cannot be written: permission denied")
        taken.add(real_path(path))
