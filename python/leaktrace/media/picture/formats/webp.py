"""WebP. A lossless original gives lossless copies; a lossy one is coded again at high quality."""

import io
import struct
from pathlib import Path

import numpy as np
from PIL import Image, WebPImagePlugin

from leaktrace.media.picture.formats import metadata
from leaktrace.media.picture.formats.raster import Pixels, Raster, check_size, file_bytes
from leaktrace.media.protocol import UnreadableFileError

_LOSSY_QUALITY = 95


def read(path: Path) -> Raster:
    data = file_bytes(path)
    if int.from_bytes(data[4:8], "little") + 8 > len(data):
        raise UnreadableFileError("it is truncated")
    image = WebPImagePlugin.WebPImageFile(io.BytesIO(data))
    check_size(*image.size)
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
        encode=None if image.is_animated else encode,
        refusal="it is animated",
        alpha=3 if pixels.shape[2] == 4 else None,
        orientation=metadata.orientation_of(exif),
    )


def _is_lossless(data: bytes) -> bool:
    start = 12
    while start + 8 <= len(data):
        kind, size = struct.unpack_from("<4sI", data, start)
        if kind == b"VP8L":
            return True
        start += 8 + size + size % 2
    return False
