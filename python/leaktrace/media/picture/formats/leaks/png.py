"""A PNG that is animated or damaged."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from leaktrace.media.imaging.raster import Raster, file_bytes
from leaktrace.media.picture.formats import png
from leaktrace.media.picture.formats.leaks.frames import by_pillow
from leaktrace.media.protocol import UnreadableFileError

_SHOWN = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"acTL", b"fcTL", b"fdAT")


def frames(path: Path) -> Iterator[Raster]:
    """Viewers pass over bad checksums and text, so the picture's own chunks are packed afresh."""
    data = file_bytes(path)
    parts = [data[: png.SIGNATURE_BYTES]]
    with suppress(UnreadableFileError):
        for kind, body in png.chunks(data):
            if kind in _SHOWN:
                parts.append(png.chunk(kind, bytes(body)))
    return by_pillow(io.BytesIO(b"".join([*parts, png.chunk(b"IEND", b"")])), "png")
