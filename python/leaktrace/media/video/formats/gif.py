"""Animated GIFs. Pillow compresses each frame, which is written at once so that none is held."""

import struct
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import GifImagePlugin, Image, ImageSequence

from leaktrace.media.imaging.geometry import Shape
from leaktrace.media.imaging.raster import Pixels
from leaktrace.media.picture import formats
from leaktrace.media.picture.formats.gif import comment_block

CLEAR = 255
"""The index of a transparent pixel, which leaves 255 for colours."""

_LEAVE, _ERASE = 1, 2
_GLOBAL_TABLE_OF_256 = 0xF7


def check_whole(path: Path) -> None:
    """FFmpeg shows a frame that is cut short, and does not say so."""
    with formats.decoding(path), GifImagePlugin.GifImageFile(path) as image:
        for frame in ImageSequence.Iterator(image):
            frame.load()


class GifWriter:
    """A GIF that loops as another does, and has its comment and pixel shape."""

    def __init__(self, file: BinaryIO, like: Path, shape: Shape, is_transparent: bool) -> None:
        self._file, self._is_transparent = file, is_transparent
        self._shown: Pixels | None = None
        with formats.decoding(like), GifImagePlugin.GifImageFile(like) as image:
            loops, comment = image.info.get("loop"), image.info.get("comment")
        with like.open("rb") as original:
            pixel_aspect = original.read(13)[12]
        # Each frame has its own colours. The global table is there to make the background clear.
        screen = struct.pack("<2H3B", *shape[::-1], _GLOBAL_TABLE_OF_256, CLEAR, pixel_aspect)
        file.write(b"GIF89a" + screen + b"\xff" * 3 * 256)
        if loops is not None:
            file.write(b"!\xff\x0bNETSCAPE2.0" + struct.pack("<BBHB", 3, 1, loops, 0))
        if comment:
            file.write(comment_block(comment))

    def add(self, indexes: Pixels, palette: Pixels, seconds: float) -> None:
        """`palette` is RGB, with 256 rows."""
        left = top = 0
        # A pixel can turn transparent only if the frame before is erased. Otherwise that frame
        # stays, and shows through wherever nothing has changed.
        if not self._is_transparent:
            before, self._shown = self._shown, palette[indexes]
            if before is not None:
                changed = (before != self._shown).any(axis=2)
                left, top, width, height = cv2.boundingRect(changed.astype(np.uint8))
                part = np.s_[top : top + max(height, 1), left : left + max(width, 1)]
                indexes = np.where(changed, indexes, np.uint8(CLEAR))[part]
        image = Image.fromarray(indexes)
        image.putpalette(palette.tobytes())
        chunks = GifImagePlugin.getdata(
            image,
            (left, top),
            duration=10 * round(100 * seconds),
            disposal=_ERASE if self._is_transparent else _LEAVE,
            transparency=CLEAR,
            include_color_table=True,
        )
        self._file.writelines(chunks)

    def finish(self) -> None:
        self._file.write(b";")
