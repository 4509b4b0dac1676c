"""Hosts and observations from files."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from leaktrace.audit.observations import Array, check_size
from leaktrace.audit.pictures import is_picture, read_luma
from leaktrace.errors import InputError
from leaktrace.files.npy import load_array
from leaktrace.files.tables import holds_npy
from leaktrace.progress import Notify, warn_of
from leaktrace.spread.blocks import BlockLayout

# A file with such a name is taken whatever it holds, so that a damaged picture is an error.
_PICTURE_SUFFIXES = {".avif", ".bmp", ".gif", ".heic", ".heif", ".jpeg", ".jpg", ".pgm", ".png"}
_PICTURE_SUFFIXES |= {".ppm", ".tif", ".tiff", ".webp"}
_NAMES_SHOWN = 5


def load_rows(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    layout: BlockLayout | None = None,
    *,
    notify: Notify = warn_of,
) -> Array:
    """The rows of .npy matrices, and the block-DCT hosts of pictures or folders of them.

    `notify` is told of whatever else a folder holds. By default that is a Python warning.
    """
    files = list_files([paths] if isinstance(paths, str | PathLike) else paths, notify)
    parts: list[Array] = []
    entries = 0
    for file in files:
        parts.append(part := _rows(file, layout or BlockLayout()))
        if part.shape[1] != parts[0].shape[1]:
            raise InputError(
                f"{file} has dimension {part.shape[1]}, but {files[0]} has {parts[0].shape[1]}"
            )
        check_size(f"the files up to {file}", entries := entries + part.size)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def list_files(paths: Iterable[str | PathLike[str]], notify: Notify | None = None) -> list[Path]:
    """The paths, with each folder replaced by its pictures in order of name."""
    files: list[Path] = []
    for path in map(Path, paths):
        files += _pictures_in(path, notify) if path.is_dir() else [path]
    if not files:
        raise InputError("no files were given")
    return files


def _pictures_in(folder: Path, notify: Notify | None) -> list[Path]:
    pictures, others = [], []
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if path.suffix.lower() in _PICTURE_SUFFIXES or (path.is_file() and is_picture(path)):
            pictures.append(path)
        else:
            others.append(path.name)
    if not pictures:
        raise InputError(f"{folder} holds no pictures")
    if others and notify:
        more = f" and {len(others) - _NAMES_SHOWN:,} more" if len(others) > _NAMES_SHOWN else ""
        shown = ", ".join(others[:_NAMES_SHOWN])
        notify(f"Left out of {folder}, as not pictures that can be read: {shown}{more}.")
    return pictures


def _rows(path: Path, layout: BlockLayout) -> Array:
    if not holds_npy(path):
        luma = read_luma(path)
        try:
            return layout.hosts(luma)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    rows = load_array(path)
    if rows.ndim != 2:
        raise InputError(f"{path} must hold observations x dimension, not shape {rows.shape}")
    return rows
