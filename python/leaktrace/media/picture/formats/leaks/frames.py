"""What the readers of leaks share: choosing frames, and telling what is missing from one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageFile

from leaktrace.errors import InputError
from leaktrace.media.imaging.raster import Pixels, Raster, check_size, raster_of
from leaktrace.media.picture.formats import DECODER_ERRORS, metadata

FAILURES = (InputError, *DECODER_ERRORS)
MOST_FRAMES = 24
# Pillow decodes the others whole or not at all, and skips that if pixels are already allocated.
_DECODED_IN_PARTS = ("PNG", "GIF", "BMP", "PPM", "QOI", "PSD")
# The passes of an interlaced picture after the first: top, left, and the steps down and across.
_PASSES = {
    "PNG": ((0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)),
    "GIF": ((4, 0, 8, 1), (2, 0, 4, 1), (1, 0, 2, 1)),
}


def chosen(count: int) -> list[int]:
    """Which of so many frames are read: all, or some spread evenly from first to last."""
    return list(np.linspace(0, count - 1, min(count, MOST_FRAMES)).round().astype(int).tolist())


def without_fill(raster: Raster, fill: int | Pixels = 0) -> Raster:
    """A picture that is missing wherever it still has the value that its decoder started with."""
    filled = (raster.pixels[..., : raster.colours] == fill).all(axis=2).astype(np.uint8)
    # Only an area counts, since a real picture has that value here and there.
    missing = cv2.morphologyEx(filled, cv2.MORPH_OPEN, np.ones((3, 31), np.uint8))
    return raster.known_where(missing == 0)


def before_the_cut(decode: Callable[[bytes], Pixels]) -> tuple[Pixels, int]:
    """A truncated picture, and how many of its rows are real.

    Some decoders give nothing for a short file, but go on to the end if it is padded. `decode`
    pads it with the byte given. The rows that do not depend on that byte are the file's own.
    """
    pixels = decode(b"\0")
    for padding in b"\x01", b"\x55":
        try:
            differs = (pixels != decode(padding)).any(axis=(1, 2))
        except FAILURES:
            continue
        return pixels, int(differs.argmax()) if differs.any() else len(pixels)
    return pixels, len(pixels)


def by_pillow(file: BinaryIO, name: str) -> Iterator[Raster]:
    image = Image.open(file, formats=[name])
    check_size(*image.size)
    yield (first := _loaded(image))
    # A Photoshop file's further frames are its layers.
    if first.known is None and name != "psd":
        for index in chosen(getattr(image, "n_frames", 1))[1:]:
            image.seek(index)
            check_size(*image.size)
            yield _loaded(image)


def _loaded(image: ImageFile.ImageFile) -> Raster:
    tiles = image.tile
    interlaced = image.info.get("interlace") or (
        image.format == "GIF" and tiles and tuple(tiles[0].args or ())[1]
    )
    # On a failure Pillow drops the pixels, unless they were allocated before the call. Its own
    # switch for truncated files is global, and would also let a truncated original be marked.
    if in_parts := image.format in _DECODED_IN_PARTS:
        ImageFile.ImageFile.load_prepare(image)
    try:
        image.load()
    except DECODER_ERRORS:
        # What was decoded before the failure is still there, once Pillow has no tiles left to try.
        image.tile = []
        if not (in_parts and np.asarray(image).any()):
            raise
        if interlaced:
            image.frombytes(_without_gaps(np.array(image), str(image.format)).tobytes())
        blank = _raster(image.crop((-1, -1, 0, 0)))  # outside a picture, Pillow gives zeros
        return without_fill(_raster(image), blank.pixels[0, 0, : blank.colours])
    return _raster(image)


def _without_gaps(stored: Pixels, name: str) -> Pixels:
    """An interlaced picture whose missing passes repeat the earlier ones, as in a browser."""
    for top, left, down, across in _PASSES[name]:
        part = stored[top::down, left::across]
        earlier = stored[::down, ::across][: part.shape[0], : part.shape[1]]
        missing = ~part.reshape(len(part), -1).any(axis=1)
        part[missing] = earlier[missing]
    return stored


def _raster(image: Image.Image) -> Raster:
    if image.mode.startswith("I"):
        pixels = np.asarray(image).clip(0, 65_535).astype(np.uint16)
    else:
        pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    orientation = metadata.orientation_of(image.info.get("exif", b""))
    return replace(raster_of(pixels), orientation=orientation)
