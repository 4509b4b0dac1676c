"""Hosts and observations from files."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from leaktrace.audit.observations import Array, check_size
from leaktrace.errors import InputError
from leaktrace.files.npy import load_array
from leaktrace.files.tables import holds_npy
from leaktrace.spread.blocks import BlockLayout

PICTURE_SUFFIXES = ".bmp .gif .jpeg .jpg .pgm .png .ppm .tif .tiff .webp".split()  # noqa: SIM905
# Pillow names the format of .pgm files PPM too.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
MAX_PIXELS = 150_000_000


def load_rows(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]], layout: BlockLayout | None = None
) -> Array:
    """The rows of .npy matrices, and the block-DCT hosts of pictures or folders of them."""
    files = list_files([paths] if isinstance(paths, str | PathLike) else paths)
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


def list_files(paths: Iterable[str | PathLike[str]]) -> list[Path]:
    """The paths, with each folder replaced by its pictures in order of name."""
    files: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        visible = (file for file in path.iterdir() if not file.name.startswith("."))
        pictures = sorted(file for file in visible if file.suffix.lower() in PICTURE_SUFFIXES)
        if not pictures:
            raise InputError(f"{path} holds no pictures")
        files += pictures
    if not files:
        raise InputError("no files were given")
    return files


def _rows(path: Path, layout: BlockLayout) -> Array:
    if not holds_npy(path):
        return _picture_hosts(path, layout)
    rows = load_array(path)
    if rows.ndim != 2:
        raise InputError(f"{path} must hold observations x dimension, not shape {rows.shape}")
    return rows


def _picture_hosts(path: Path, layout: BlockLayout) -> Array:
    from PIL import Image, UnidentifiedImageError

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            # The pixels are taken as stored, not turned upright: that is where the blocks lie.
            with Image.open(file, formats=_FORMATS) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise InputError(f"it has more than {MAX_PIXELS:,} pixels, the limit")
                grey = picture if len(picture.getbands()) == 1 else picture.convert("RGB")
                luma = np.asarray(grey.convert("F"))
                # Pillow holds 16-bit grey on a scale of 65535, and everything else on 255.
                return layout.hosts(luma / 257 if picture.mode.startswith("I;16") else luma)
        except UnidentifiedImageError:
            raise InputError(f"{path} is neither a picture nor a .npy file") from None
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"{path}: {error}") from None
