"""A decoded picture, with the means to write another like it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaktrace.media.protocol import UnreadableFileError

Pixels = NDArray[Any]

MAX_PIXELS = 210_000_000
MAX_SIDE = 65_535
MAX_BYTES = 2 << 30


def file_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise UnreadableFileError(f"it is larger than the limit of {MAX_BYTES >> 30} GB")
    return path.read_bytes()


def check_size(width: int, height: int) -> None:
    """Refuse, from the header alone, a picture that would exhaust memory."""
    if not (0 < min(width, height) <= max(width, height) <= MAX_SIDE) or (
        width * height > MAX_PIXELS
    ):
        raise UnreadableFileError(
            f"it claims {width:,} × {height:,} pixels; the limits are "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side"
        )


@dataclass(frozen=True)
class Raster:
    pixels: Pixels
    """Rows × columns × channels as stored, uint8 or uint16: colour first, then any others."""
    colours: int
    """1 for grey, 3 for RGB, 4 for CMYK."""
    encode: Callable[[Pixels], list[bytes]] | None
    """The parts of a file like the original that holds other pixels; None if there is none."""
    refusal: str = ""
    """Why `encode` is None."""
    alpha: int | None = None
    premultiplied: bool = False
    inked: bool = False
    """Larger values are darker."""
    orientation: int = 1


def with_channel_axis(pixels: Pixels) -> Pixels:
    return pixels[..., np.newaxis] if pixels.ndim == 2 else pixels
