"""A picture in a remover's hands, and the removers that are tried on it."""

import math
from functools import cached_property

import cv2
import numpy as np
from PIL import ExifTags, Image

from removers import snapping, spatial

_TRAINING_PIXELS = 2e6


def luma_of(rgb):
    return cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)


def _rgb_of(path):
    with Image.open(path) as image:
        if image.mode.startswith("I;16"):
            return np.dstack([np.rint(np.asarray(image) / 257).astype(np.uint8)] * 3)
        return np.asarray(image.convert("RGB"))


def _tile_period(copy):
    """Small tiles are taken several at a time, as they lie in a JPEG's blocks."""
    return copy.tile * math.ceil(6 / copy.tile)


def _denoised(copy, deviations, samples_per_tile):
    noise = deviations * max(0.5, float(copy.marks[0].std()))
    return spatial.non_local_means(copy.luma, noise, max(1, copy.tile / samples_per_tile))


class Picture:
    """One recipient's copy. Only `quality` sees the original."""

    measure = "PSNR"
    limit = 30.0
    """No removal that leaves more than this may escape."""
    colluders_limit = 35.0
    removers = {  # noqa: RUF012
        "block edges": lambda c: spatial.block_edges(c.luma, 8 if c.is_jpeg else max(3, c.tile)),
        "tile levels": lambda c: spatial.tile_levels(c.luma, c.tile),
        "linear predictor, tiles": lambda c: spatial.linear_prediction(
            c.luma, c.marks, _tile_period(c)
        ),
        "linear predictor, blocks": lambda c: (
            spatial.linear_prediction(c.luma, c.marks, 8)
            if c.is_jpeg and _tile_period(c) != 8
            else None
        ),
        "non-local means, mild": lambda c: _denoised(c, 1.5, 2),
        "non-local means, strong": lambda c: _denoised(c, 6, 3),
        "wavelet shrinkage": lambda c: spatial.wavelet_shrinkage(
            c.luma, c.marks, math.ceil(math.log2(c.tile)) + 1
        ),
        "blur to 35 dB": lambda c: spatial.widest_blur(c.luma, c.tile, c.colluders_limit),
        "blur to 30 dB": lambda c: spatial.widest_blur(c.luma, c.tile, c.limit),
        "a mark of their own": lambda c: c.marks[0],
        "shrinkage and noise to 35 dB": lambda c: spatial.shrinkage_and_noise(
            c.luma, c.marks, c.tile, c.colluders_limit
        ),
        "shrinkage and noise to 30 dB": lambda c: spatial.shrinkage_and_noise(
            c.luma, c.marks, c.tile, c.limit
        ),
        "commonest colours": lambda c: snapping.commonest_colours(c.samples, c.tile),
        "palette": lambda c: snapping.palette(c.samples, 64),
        "grid of an earlier JPEG": lambda c: None if c.is_jpeg else spatial.jpeg_grid(c.luma),
        "grid of JPEG 30": lambda c: snapping.coarser_jpeg(c.samples, 30),
        "threshold": lambda c: snapping.threshold(c.samples) if c.is_two_toned else None,
    }
    """Each gives None where it does not apply."""

    def __init__(self, work, user):
        self._work, self.path = work, work.copy(user)
        self.samples, self._original = _rgb_of(self.path), _rgb_of(work.original)
        self.luma = luma_of(self.samples)
        usual_tile = max(4, round(math.sqrt(self.luma.size / 50_000)))
        self.tile = round(work.plan.parameters.get("tile", usual_tile))
        with Image.open(self.path) as image:
            self.is_jpeg = image.format in ("JPEG", "MPO")
            self._alpha = image.convert("RGBA").split()[3] if image.has_transparency_data else None
            self._exif = Image.Exif()
            self._exif[ExifTags.Base.Orientation] = image.getexif().get(
                ExifTags.Base.Orientation, 1
            )
        self._dither = spatial.dither((*self.luma.shape, 1), user)

    @cached_property
    def marks(self):
        count = min(6, math.ceil(_TRAINING_PIXELS / self.luma.size))
        again = (self._work.imitation(self.path, number).copy(0) for number in range(count))
        return [luma_of(_rgb_of(path)) - self.luma for path in again]

    @property
    def is_two_toned(self):
        return np.mean(abs(snapping.threshold(self.samples[::4, ::4].copy())) < 24) > 0.8

    def without(self, estimate, gain, rows=slice(None)):
        change = self._dither[rows] - np.float32(gain) * np.atleast_3d(estimate[rows])
        return (self.samples[rows] + np.rint(change)).clip(0, 255).astype(np.uint8)

    def quality(self, samples, rows=slice(None)):
        return min(99.0, cv2.PSNR(samples, self._original[rows]))

    def rough_quality(self, estimate, gain):
        """From some of the rows, drawn at random so as not to keep step with the tiles."""
        rows = np.random.default_rng(0).permutation(len(self.luma))[:300]
        return self.quality(self.without(estimate, gain, rows), rows)

    def saved(self, samples, *, edited=False):
        """As a leak: without loss, or after the edit that `mark` gives its figure for."""
        image, path = Image.fromarray(np.rint(samples).astype("u1")), self._work.folder / "leak"
        edit = self._work.plan.typical_edit if edited else ""
        if self._alpha:
            image.putalpha(self._alpha)
        if "half size" in edit:
            image = image.resize((image.width // 2, image.height // 2), Image.Resampling.LANCZOS)
        if "JPEG 75" in edit:
            flat = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
            flat.convert("RGB").save(path, "JPEG", quality=75, exif=self._exif)
        else:
            image.save(path, "PNG", compress_level=0, exif=self._exif)
        return path
