"""Choosing a picture's layout, strength and code length."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.imaging.view import View, view_of
from leaktrace.media.picture import formats
from leaktrace.media.picture.formats.jpeg import LOWEST, JpegTemplate
from leaktrace.media.picture.formats.views import view_of_jpeg
from leaktrace.media.picture.layout import (
    MARKER_VERSION,
    WHOLE_LEVELS,
    PictureLayout,
    PicturePattern,
)
from leaktrace.media.picture.mark import marking
from leaktrace.media.picture.mark.masking import Allowance, Texture
from leaktrace.media.picture.mark.rehearsal import PictureOutcome, Rehearsal
from leaktrace.media.protocol import TrackPlan, UnmarkableError
from leaktrace.media.rehearsal import REHEARSAL_KEY, decibels

_LEAST_SIDE = 48
# Tiles are a share of the picture, not a count of pixels: large photos get shared small.
_TILES = 50_000
# The faintest mark is tried first, and kept if length × signal-to-noise ratio reaches its figure.
# About 12,000 names ten colluders who average, and 400 names one leaker with room to spare.
_EDGE_SHARES = ((0.05, 12_000), (0.1, 3000), (0.3, 1500), (1.0, 400))
# A graphic is a picture in which this share of the pixels equal their neighbours.
_FLAT_SHARE = 0.85
_MOSTLY_TRANSPARENT = 0.5
_MOST_JPEG_GROWTH = 1.09
# A JPEG's DC step of this size moves a block by two grey levels, which shows in sky.
_VISIBLE_STEP = 16


class _RasterDesigner:
    def __init__(self, original: Path) -> None:
        raster = formats.read_raster(original)
        assert raster.encode is not None
        self.view = _large_enough(view_of(raster))
        self._raster, self._encode = raster, raster.encode
        self.rehearsal = Rehearsal(self.view, self._trial_copy if raster.round_trip else None)
        # Blended tiles would swell a file of flat colours several times over.
        rows = raster.pixels[:: 1 + len(raster.pixels) // 200]
        self._is_graphic = (rows[:, 1:] == rows[:, :-1]).all(axis=2).mean() > _FLAT_SHARE
        pixels = math.prod(self.view.stored_shape)
        least = 4 if pixels >= 200_000 else 3 if pixels >= 40_000 else 2
        self._tile = max(least, round(math.sqrt(pixels / _TILES)))
        self._texture = Texture(self.view, self._tile)

    def layout(self, allowance: Allowance) -> PictureLayout:
        if self._is_graphic:
            mask = self._texture.mask(_for_hard_tiles(allowance, self._tile), power=1, rounding=0)
            return PictureLayout(self.view.stored_shape, self._tile, WHOLE_LEVELS, mask)
        mask = self._texture.mask(allowance, marking.blend_power(self._tile), rounding=1 / 6)
        return PictureLayout(self.view.stored_shape, self._tile, (), mask)

    def copy_bytes(self, layout: PictureLayout) -> int:
        """Scaled up from some bands of a trial copy."""
        marker = marking.RasterMarker(self._raster, PicturePattern(layout, REHEARSAL_KEY, 1))
        marked = marker.mark(np.ones(1, np.uint8))
        if self._raster.round_trip:  # these formats code only whole pictures
            return int(1.2 * sum(map(len, self._encode(marked))))
        period = 16 * (1 + len(marked) // 256)
        bands = marked[np.arange(len(marked)) % period < 16]
        overhead, sample = (sum(map(len, self._encode(part))) for part in (marked[:1], bands))
        return overhead + int(1.2 * max(0, sample - overhead) * len(marked) / len(bands))

    def _trial_copy(self, pattern: PicturePattern, codeword: np.ndarray) -> View:
        assert self._raster.round_trip is not None
        marked = marking.RasterMarker(self._raster, pattern).mark(codeword)
        return view_of(replace(self._raster, pixels=self._raster.round_trip(marked)))


class _JpegDesigner:
    def __init__(self, original: Path) -> None:
        self.view = _large_enough(view_of_jpeg(original))
        self.rehearsal = Rehearsal(self.view)
        self._template = JpegTemplate(original)
        blocks_per_tile = math.prod(self._template.blocks) / (0.75 * _TILES)
        # With coarse steps few tiles move, so there must be more of them.
        moving = min(1.0, max(0.3, (6 / self._template.steps[0]) ** 2))
        across = max(blocks_per_tile >= 1, math.isqrt(int(blocks_per_tile * moving)))
        self._tile = 8 * across or 4
        self._steps = self._template.steps[: 1 if across else LOWEST]
        self._texture = Texture(self.view, self._tile)
        # Some encoders beat ours, and no mark could make up for that.
        unmarked = self._encoded_bytes(np.zeros((1, *self._template.blocks), np.int16))
        self._most_bytes = max(_MOST_JPEG_GROWTH * original.stat().st_size, 1.03 * unmarked)

    def layout(self, allowance: Allowance) -> PictureLayout:
        """The strongest layout whose copies are not much larger than the original."""
        if self._steps[0] >= _VISIBLE_STEP:
            allowance = replace(allowance, least=self._steps[0] / 32)
        mask = self._texture.mask(_for_hard_tiles(allowance, self._tile), power=1, rounding=0.2)
        layout = PictureLayout(self.view.stored_shape, self._tile, self._steps, mask)
        while layout.mask.any() and self.copy_bytes(layout) > self._most_bytes:
            # The smoothest parts cost the most bytes, so they give way first.
            faintest = np.quantile(layout.mask[layout.mask > 0], 0.25)
            thinned = np.where(layout.mask <= faintest, layout.mask // 4 * 3, layout.mask)
            layout = replace(layout, mask=thinned)
        return layout

    def copy_bytes(self, layout: PictureLayout) -> int:
        strengths = layout.strengths(REHEARSAL_KEY)
        moves = strengths * REHEARSAL_KEY.signs(strengths.size).reshape(strengths.shape)
        return self._encoded_bytes(marking.block_moves(layout, moves, self._template.blocks))

    def _encoded_bytes(self, moves: np.ndarray) -> int:
        return sum(map(len, self._template.encode(moves)))


def plan(original: Path) -> TrackPlan:
    with formats.decoding(original):
        is_jpeg = formats.format_of(original) == "jpeg"
        designer = _JpegDesigner(original) if is_jpeg else _RasterDesigner(original)
        layout, outcome = _faintest_that_reads(designer)
    return TrackPlan(
        MARKER_VERSION,
        layout.to_parameters(),
        outcome.length,
        decibels(outcome.snr),
        outcome.edit,
        int(1.05 * designer.copy_bytes(layout)) + 4096,
        Descriptor.of(designer.view).to_bytes(),
    )


def _faintest_that_reads(
    designer: _RasterDesigner | _JpegDesigner,
) -> tuple[PictureLayout, PictureOutcome]:
    error = _allowed_error(designer.view)
    rehearsal = designer.rehearsal
    harshest, *milder = rehearsal.edits
    for edge_share, enough in _EDGE_SHARES:
        layout = designer.layout(Allowance(error, edge_share))
        if outcome := rehearsal.after(harshest, layout, enough):
            return layout, outcome
    for edit in milder:
        if outcome := rehearsal.after(edit, layout, enough):
            return layout, outcome
    opacity = designer.view.opacity
    if opacity is not None and opacity.mean() < 255 * _MOSTLY_TRANSPARENT:
        raise UnmarkableError(
            "too little of it is opaque and detailed enough to hide a mark; put it on a background"
        )
    raise UnmarkableError("it is too small, or too nearly blank, to hide a mark")


def _for_hard_tiles(allowance: Allowance, tile: int) -> Allowance:
    """The edges of unblended tiles show the more, the longer they are."""
    return replace(allowance, most=(0.5 + 16 / tile) * (1 + allowance.edge_share))


def _large_enough(view: View) -> View:
    rows, columns = view.stored_shape
    if min(rows, columns) < _LEAST_SIDE:
        raise UnmarkableError(f"it is {columns} × {rows} pixels, and needs {_LEAST_SIDE} a side")
    return view


def _allowed_error(view: View) -> float:
    """A mean squared error. The more pixels share the mark, the fainter it can be."""
    psnr = np.interp(math.prod(view.stored_shape), (1e6, 1.9e6, 10e6), (45.3, 48.3, 50.5))
    return float(255**2 / 10 ** (psnr / 10))
