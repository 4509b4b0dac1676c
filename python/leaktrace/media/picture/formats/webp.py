"""WebP. A lossless original gives lossless copies; a lossy one is coded again at high quality."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, WebPImagePlugin

from leaktrace.media.imaging.raster import Pixels, Raster, check_size, file_bytes
from leaktrace.media.picture.formats import metadata, omitted
from leaktrace.media.protocol import UnmarkableError, UnreadableFileError

_LOSSY_QUALITY = 95


def read(path: Path) -> Raster:
    data = file_bytes(path)
    if int.from_bytes(data[4:8], "little") + 8 > len(data):
        raise UnreadableFileError("it is truncated")
    image = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
    check_size(*image.size)
    if image.is_animated:
        raise UnmarkableError("it is animated")
    pixels = np.asarray(image)
    exif = image.info.get("exif", b"")
    # For lossless coding, quality is the effort spent.
    coding = {"lossless": True, "quality": 25, "method": 1} if _is_lossless(data) else {}
    options = {
        "quality": _LOSSY_QUALITY,
        "exact": True,
        "icc_profile": image.info.get("icc_profile"),
        "exif": metadata.clean_exif(exif) if exif else b"",
        "xmp": metadata.clean_text(image.info.get("xmp", b"")),
    } | coding

    def encode(marked: Pixels) -> list[bytes]:
        buffer = io.BytesIO()
        Image.fromarray(marked).save(buffer, "WEBP", **options)
        return [buffer.getvalue()]

    return Raster(
        pixels,
        colours=3,
        encode=encode,
        alpha=3 if pixels.shape[2] == 4 else None,
        orientation=metadata.orientation_of(exif),
    )


def decode(parts: list[bytes]) -> Pixels:
    return np.asarray(WebPImagePlugin.WebPImageFile(io.BytesIO(b"".join(parts))))


def is_lossy(path: Path) -> bool:
    return not _is_lossless(file_bytes(path))


def _is_lossless(data: bytes) -> bool:
    return any(kind == b"VP8L" for kind, _, _ in chunks(data))


def omissions(path: Path) -> list[str]:
    return [omitted.CREDENTIALS for kind, _, _ in chunks(file_bytes(path)) if kind == b"C2PA"]


def chunks(data: bytes) -> Iterator[tuple[bytes, memoryview, int]]:
    """Each chunk's type, its body as far as the file goes, and the size that it should have."""
    start = 12
    while start + 8 <= len(data):
        kind, size = struct.unpack_from("<4sI", data, start)
        yield kind, memoryview(data)[start + 8 : start + 8 + size], size
        start += 8 + size + size % 2
