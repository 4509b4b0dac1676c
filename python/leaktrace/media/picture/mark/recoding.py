"""Telling the sender what it costs to code a lossy format again."""

from pathlib import Path

import cv2
import numpy as np

from leaktrace.media.picture import formats
from leaktrace.media.picture.formats import webp
from leaktrace.media.picture.mark.planning import trial_pixels

_SAMPLE_PIXELS = 500_000
# A whole number of the codecs' blocks.
_BAND_ROWS = 64
# Colour bleeds across the joins of the bands, as it would not in a copy.
_JOIN_ROWS = 2
_NOTABLE_DB = 1.0


def omissions(original: Path) -> list[str]:
    """A sentence with the copies' PSNR, if their format leaves less than the mark alone would."""
    kind = formats.format_of(original)
    if kind not in ("heif", "gif") and not (kind == "webp" and webp.is_lossy(original)):
        return []
    with formats.decoding(original):
        raster = formats.read_raster(original)
        pixels, marked = raster.pixels, trial_pixels(raster)
        # A GIF's palette and a HEIF's alpha are tied to the whole picture.
        if kind == "webp" or (kind == "heif" and raster.alpha is None):
            period = _BAND_ROWS * (1 + pixels[..., 0].size // _SAMPLE_PIXELS)
            bands = np.arange(len(pixels)) % period < _BAND_ROWS
            pixels, marked = pixels[bands], marked[bands]
        assert raster.encode is not None
        coded = (
            raster.round_trip(marked) if raster.round_trip else webp.decode(raster.encode(marked))
        )
    rows = (np.arange(len(pixels)) + _JOIN_ROWS) % _BAND_ROWS >= 2 * _JOIN_ROWS
    peak, colours = np.iinfo(pixels.dtype).max, np.s_[rows, :, : raster.colours]
    alone, reached = (cv2.PSNR(pixels[colours], each[colours], peak) for each in (marked, coded))
    if reached > alone - _NOTABLE_DB:
        return []
    return [
        f"Its format has to be compressed again, so its copies have a PSNR of about {reached:.0f} "
        f"dB. Copies of a PNG would have about {alone:.0f} dB."
    ]
