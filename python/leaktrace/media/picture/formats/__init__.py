"""Picture files: telling them apart, decoding them, and writing others like them."""

import importlib
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from leaktrace.errors import Error
from leaktrace.media.picture.formats.raster import Raster, check_size
from leaktrace.media.protocol import UnreadableFileError, naming

_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "webp": rb"RIFF....WEBP",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    # Leaks turn up in these too, but they are not marked.
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM....\0\0\0\0",
    "avif": rb"....ftypavi[fs]",
}
_DECODER_ERRORS = (
    *(OSError, SyntaxError, ValueError, RuntimeError, LookupError, EOFError, TypeError),
    *(ArithmeticError, struct.error, zlib.error),
)


def format_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise UnreadableFileError(f"cannot read {path}: {error.strerror}") from None
    return next((name for name, magic in _SIGNATURES.items() if re.match(magic, start, re.S)), None)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into one of our errors, with the file's name."""
    with naming(path):
        try:
            yield
        except Image.DecompressionBombError as error:
            raise UnreadableFileError(f"it has too many pixels: {error}") from None
        except Error:
            raise
        except _DECODER_ERRORS as error:
            if isinstance(error, OSError) and error.errno:
                raise  # the system's fault, such as a full disk, not the file's
            raise UnreadableFileError(f"it is damaged or truncated ({error})") from error


def read_raster(path: Path) -> Raster:
    """All the pixels of a picture other than a JPEG. Call it within `decoding`."""
    name = format_of(path)
    if name is None:
        raise UnreadableFileError("it is not a JPEG, PNG, WebP or TIFF picture")
    if name in ("png", "tiff", "webp"):
        raster: Raster = importlib.import_module(f"{__name__}.{name}").read(path)
        return raster
    with Image.open(path, formats=[name]) as image:
        check_size(*image.size)
        pixels = np.asarray(image.convert("RGBA"))
    refusal = f"it is in {name.upper()} format; save it as PNG, JPEG, WebP or TIFF"
    return Raster(pixels, colours=3, encode=None, refusal=refusal, alpha=3)
