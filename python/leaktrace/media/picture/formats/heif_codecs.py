"""The two codecs of HEIF pictures: HEVC in HEIC, and AV1 in AVIF. Deep samples fill 16 bits."""

import io
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import imagecodecs
import numpy as np

from leaktrace.media.imaging.raster import Pixels, with_channel_axis
from leaktrace.media.picture.formats import heif_items
from leaktrace.media.picture.formats.heif_items import Item, with_inputs
from leaktrace.media.protocol import UnreadableFileError

# High, since a codec takes a faint mark for noise. Copies are two to four times the usual size.
_HEVC_QUALITY, _AV1_QUALITY = 76, 94
# Phones decode large pictures in hardware, and only in tiles such as they write themselves.
_HEVC_TILE, _LARGEST_UNTILED = 512, 2048
# Code points of ITU-T H.273.
_UNSPECIFIED, _RGB_MATRIX, _BT601_MATRIX, _USUAL_MATRICES = 2, 0, 6, (1, 5, 6, 9)
_SRGB = (1, 13, _BT601_MATRIX)


@dataclass(frozen=True)
class HeifCoding:
    is_av1: bool
    depth: int
    chroma: int
    """400 for grey, 420, 422 or 444."""
    primaries: int
    transfer: int
    matrix: int
    lossless: bool

    @classmethod
    def of(cls, picture: Item) -> Self:
        parts = with_inputs(picture)
        coded = next((part for part in parts if not part.inputs), picture)
        if coded.kind == b"av01":
            flags = coded.find(b"av1C")[2]
            depth = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
            chroma = 400 if flags & 0x10 else 420 if flags & 4 else 422 if flags & 8 else 444
        elif coded.kind == b"hvc1":
            settings = coded.find(b"hvcC")
            depth, chroma = 8 + (settings[17] & 7), (400, 420, 422, 444)[settings[16] & 3]
        else:
            codec = coded.kind.decode("latin-1")
            raise UnreadableFileError(f"it is a HEIF picture coded as {codec!r}, not HEVC or AV1")
        primaries, transfer, matrix = _SRGB
        if stated := picture.find(b"colr", b"nclx") or coded.find(b"colr", b"nclx"):
            primaries, transfer, matrix = struct.unpack_from(">3H", stated, 4)
        elif picture.find(b"colr") or coded.find(b"colr"):
            primaries = transfer = _UNSPECIFIED  # an ICC profile says
        # Encoders leave out the conversion from RGB only when they are to lose nothing.
        lossless = matrix == _RGB_MATRIX and chroma == 444
        if not lossless and matrix not in _USUAL_MATRICES:
            matrix = _BT601_MATRIX
        return cls(coded.kind == b"av01", depth, chroma, primaries, transfer, matrix, lossless)

    def decode(self, items: Sequence[Item]) -> Pixels:
        """The first item, with its alpha if that is among the others."""
        brands = b"avif\0\0\0\0avifmif1" if self.is_av1 else b"heic\0\0\0\0heicmif1"
        data = b"".join(heif_items.write(brands, items))
        if self.is_av1:
            pixels = imagecodecs.avif_decode(data)
            return with_channel_axis(pixels << (16 - self.depth) if self.depth > 8 else pixels)
        import pillow_heif

        return with_channel_axis(np.asarray(pillow_heif.open_heif(data, convert_hdr_to_8bit=False)))

    def encode(self, pixels: Pixels) -> tuple[bytes, Item]:
        """Grey or RGB as a coded picture, and the brands of a file that holds it."""
        if self.depth > 8:
            rounded = cv2.add(pixels, np.full_like(pixels, 1 << (15 - self.depth)))
            pixels = with_channel_axis(rounded)
        data = self._av1(pixels) if self.is_av1 else self._hevc(pixels)
        return bytes(next(heif_items.boxes(data))[1]), heif_items.read(data)[0]

    def encode_alpha(self, alpha: Pixels) -> Item:
        coding = replace(self, lossless=True, primaries=_UNSPECIFIED, transfer=_UNSPECIFIED)
        return replace(coding, matrix=_BT601_MATRIX).encode(alpha)[1]

    def _av1(self, pixels: Pixels) -> bytes:
        if self.depth > 8:
            pixels = pixels >> (16 - self.depth)
        is_grey = pixels.shape[2] == 1
        coded = imagecodecs.avif_encode(
            np.ascontiguousarray(pixels[..., 0] if is_grey else pixels),
            100 if self.lossless else _AV1_QUALITY,
            speed=8,
            bitspersample=self.depth,
            pixelformat=None if is_grey else f"yuv{self.chroma}",
            primaries=self.primaries,
            transfer=self.transfer,
            matrix=self.matrix,
            numthreads=1,
        )
        return bytes(coded)

    def _hevc(self, pixels: Pixels) -> bytes:
        import pillow_heif

        rows, columns, channels = pixels.shape
        buffer = io.BytesIO()
        pillow_heif.encode(
            ("L" if channels == 1 else "RGB") + (";16" if self.depth > 8 else ""),
            (columns, rows),
            pixels.tobytes(),
            buffer,
            quality=-1 if self.lossless else _HEVC_QUALITY,
            enc_params={"preset": "ultrafast"},
            tile_size=_HEVC_TILE if max(rows, columns) > _LARGEST_UNTILED else 0,
            bit_depth=self.depth,
            chroma=None if channels == 1 else max(420, self.chroma),
            color_primaries=self.primaries,
            transfer_characteristics=self.transfer,
            matrix_coefficients=self.matrix,
            full_range_flag=1,
        )
        return buffer.getvalue()
