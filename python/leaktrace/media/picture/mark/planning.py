"""Choosing a picture's layout, strength and code length."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.imaging.geometry import Plane
from leaktrace.media.imaging.raster import Pixels, Raster
from leaktrace.media.imaging.view import View, view_of
from leaktrace.media.picture import formats
from leaktrace.media.picture.formats.jpeg import FREQUENCIES, JpegTemplate
from leaktrace.media.picture.formats.views import view_of_jpeg
from leaktrace.media.picture.layout import (
    MARKER_VERSION,
    WHOLE_LEVELS,
    PictureLayout,
    PicturePattern,
)
from leaktrace.media.picture.mark import field, marking
from leaktrace.media.picture.mark.graphics import plan_graphic
from leaktrace.media.picture.mark.masking import Allowance, Texture
from leaktrace.media.picture.mark.rehearsal import PictureOutcome, Rehearsal, with_mark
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
# Squared grey levels: what a JPEG's mark may add to sky, and what its decoder's rounding adds.
_SKY_ERROR = 0.3
_DECODING_ERROR = 0.17


class _RasterDesigner:
    def __init__(self, raster: Raster) -> None:
        assert raster.encode is not None
        self.view = _large_enough(view_of(raster))
        self._raster, self._encode = raster, raster.encode
        self.rehearsal = Rehearsal(self.view, self._trial_copy)
        # A smooth field would swell a file of flat colours several times over.
        rows = raster.pixels[:: 1 + len(raster.pixels) // 200]
        self._is_graphic = (rows[:, 1:] == rows[:, :-1]).all(axis=2).mean() > _FLAT_SHARE
        self._tile = _tile_for(self.view)
        self._texture = Texture(self.view, self._tile)

    def layout(self, allowance: Allowance) -> PictureLayout:
        if self._is_graphic:
            mask = self._texture.mask(_for_hard_tiles(allowance, self._tile), 1, np.square)
            return PictureLayout(self.view.stored_shape, self._tile, WHOLE_LEVELS, mask)
        power = field.power(self._tile)
        mask = self._texture.mask(allowance, power, lambda mask: power * mask**2 + (mask > 0) / 6)
        return PictureLayout(self.view.stored_shape, self._tile, (), mask)

    def marked(self, layout: PictureLayout) -> Pixels:
        marker = marking.RasterMarker(self._raster, PicturePattern(layout, REHEARSAL_KEY, 1))
        return marker.mark(np.ones(1, np.uint8))

    def copy_bytes(self, layout: PictureLayout) -> int:
        """Scaled up from some bands of a trial copy."""
        marked = self.marked(layout)
        if self._raster.round_trip:  # these formats code only whole pictures
            return int(1.2 * sum(map(len, self._encode(marked))))
        period = 16 * (1 + len(marked) // 256)
        bands = marked[np.arange(len(marked)) % period < 16]
        overhead, sample = (sum(map(len, self._encode(part))) for part in (marked[:1], bands))
        return overhead + int(1.2 * max(0, sample - overhead) * len(marked) / len(bands))

    def _trial_copy(self, pattern: PicturePattern, codeword: Pixels) -> Plane:
        if self._raster.round_trip:
            marked = marking.RasterMarker(self._raster, pattern).mark(codeword)
            view = view_of(replace(self._raster, pixels=self._raster.round_trip(marked)))
            return cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY)
        layout = pattern.layout
        levels = (pattern.moves(codeword) * layout.levels_per_move())[0]
        if layout.steps:
            return with_mark(self.view, levels, layout.tile, cv2.INTER_NEAREST)
        down, across = (field.pixel_weights(3 * count, 3) / field.UNIT for count in layout.tiles)
        return with_mark(self.view, down @ (across @ levels.T).T, layout.tile / 3)


class _JpegDesigner:
    def __init__(self, original: Path) -> None:
        self.view = _large_enough(view_of_jpeg(original))
        self._tile = _tile_for(self.view)
        movable = marking.movable_coefficients(self._tile)
        self._template = JpegTemplate(original, movable)
        self._powers = field.coefficient_powers(self._tile, FREQUENCIES[:movable])
        self._texture = Texture(self.view, self._tile)
        self.rehearsal = Rehearsal(self.view, self._trial_copy)
        # Some encoders beat ours, and no mark could make up for that.
        unmarked = self._encoded_bytes(np.zeros((movable, *self._template.blocks), np.int16))
        self._most_bytes = max(_MOST_JPEG_GROWTH * original.stat().st_size, 1.03 * unmarked)

    def layout(self, allowance: Allowance) -> PictureLayout:
        """The strongest layout whose copies are not much larger than the original."""
        power, steps = self._powers.sum() / 64, self._template.steps
        # Rounding adds grain, which counts against what a sky hides.
        masks = np.linspace(0, 1, 50)
        smooth = np.interp(_SKY_ERROR, self._error_at(masks), masks) * power**0.5
        allowance = replace(allowance, smooth=min(allowance.smooth, smooth))
        if steps[0] >= _VISIBLE_STEP:
            allowance = replace(allowance, least=steps[0] / 32)
        mask = self._texture.mask(
            allowance, power, lambda m: self._error_at(m) + _DECODING_ERROR * (m > 0)
        )
        layout = PictureLayout(self.view.stored_shape, self._tile, (), mask)
        while layout.mask.any() and self.copy_bytes(layout) > self._most_bytes:
            # The smoothest parts cost the most bytes, so they give way first.
            faintest = np.quantile(layout.mask[layout.mask > 0], 0.25)
            thinned = np.where(layout.mask <= faintest, layout.mask // 4 * 3, layout.mask)
            layout = replace(layout, mask=thinned)
        return layout

    def copy_bytes(self, layout: PictureLayout) -> int:
        marker = marking.JpegMarker(self._template, PicturePattern(layout, REHEARSAL_KEY, 1))
        return self._encoded_bytes(marker.mark(np.ones(1, np.uint8)))

    def _error_at(self, masks: Plane) -> Plane:
        """Rounding at random makes a size x well under a step q a whole step with chance x / q,
        for a mean square of x q. To a larger size it adds q² / 6. Sizes are about half-normal."""
        steps, spreads = np.array(self._template.steps), np.outer(masks, self._powers**0.5)
        small, large = 0.8 * spreads * steps, spreads**2 + steps**2 / 6
        return np.asarray(np.where(spreads < 0.4 * steps, small, large).sum(axis=1) / 64)

    def _trial_copy(self, pattern: PicturePattern, codeword: Pixels) -> Plane:
        moves = marking.JpegMarker(self._template, pattern).mark(codeword)
        steps = np.array(self._template.steps, np.float32).reshape(-1, 1, 1)
        side = 4 if self._tile < 16 else 2
        return with_mark(self.view, field.drawn(moves * steps, FREQUENCIES, side), 8 / side)

    def _encoded_bytes(self, moves: np.ndarray) -> int:
        return sum(map(len, self._template.encode(moves)))


def plan(original: Path) -> TrackPlan:
    with formats.decoding(original):
        is_jpeg = formats.format_of(original) == "jpeg"
        designer = (
            _JpegDesigner(original) if is_jpeg else _RasterDesigner(formats.read_raster(original))
        )
        if graphic := plan_graphic(original, designer.view):
            return graphic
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


def trial_pixels(raster: Raster) -> Pixels:
    """The picture with the mark that is tried first, which is nearly always the one it gets."""
    designer = _RasterDesigner(raster)
    allowance = Allowance(_allowed_error(designer.view), edge_share=_EDGE_SHARES[0][0])
    return designer.marked(designer.layout(allowance))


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


def _tile_for(view: View) -> int:
    pixels = math.prod(view.stored_shape)
    least = 4 if pixels >= 200_000 else 3 if pixels >= 40_000 else 2
    return max(least, round(math.sqrt(pixels / _TILES)))


def _for_hard_tiles(allowance: Allowance, tile: int) -> Allowance:
    """The edges of flat tiles show the more, the longer they are."""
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
