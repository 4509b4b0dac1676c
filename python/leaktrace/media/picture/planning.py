"""Choosing a picture's layout and code length, by marking it once and trying an edit."""

import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from leaktrace.keys import Key
from leaktrace.media.picture import formats, geometry, marking, masking
from leaktrace.media.picture.formats.jpeg import LOWEST, JpegTemplate
from leaktrace.media.picture.geometry import Pyramid
from leaktrace.media.picture.layout import MARKER_VERSION, Layout, Pattern
from leaktrace.media.picture.residual import Reference
from leaktrace.media.picture.view import View, open_view, view_of
from leaktrace.media.protocol import MarkPlan, UnmarkableError

_LEAST_SIDE = 48
# Tiles are a share of the picture, not a count of pixels: large photos get shared small.
_TILES = 50_000
_MOST_JPEG_GROWTH = 1.09
# A JPEG's DC step of this size moves a block by two grey levels, which shows in sky.
_VISIBLE_STEP = 16

_LENGTHS = (256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096)
_LEAST_CHIPS_PER_SYMBOL = 2
_AMPLE_CHIPS_PER_SYMBOL = 8
_AMPLE_SNR = 3.0
# Length × signal-to-noise ratio at which one leaker is named with room to spare.
_LEAST_TOTAL_SNR = 400
# Name, scale and JPEG quality, harshest first.
_EDITS = (("half size and JPEG 75", 0.5, 75), ("JPEG 75", 1.0, 75), ("lossless copying", 1.0, None))
_TRIAL_KEY = Key.from_seed(0)


def plan(original: Path) -> MarkPlan:
    with formats.decoding(original):
        if formats.format_of(original) == "jpeg":
            view = _large_enough(open_view(original))
            layout, copy_bytes = _jpeg_layout(view, JpegTemplate(original), original.stat().st_size)
        else:
            raster = formats.read_raster(original)
            if raster.encode is None:
                raise UnmarkableError(raster.refusal)
            view = _large_enough(view_of(raster))
            layout = _raster_layout(view)
            size = original.stat().st_size
            copy_bytes = max(2 * size, min(raster.pixels.nbytes // 2, 8 * size))
        length, snr, edit = _choose_length(view, layout)
    snr_db = round(10 * math.log10(snr), 1)
    return MarkPlan(MARKER_VERSION, layout.to_parameters(), length, snr_db, edit, copy_bytes + 4096)


def _large_enough(view: View) -> View:
    rows, columns = view.stored_shape
    if min(rows, columns) < _LEAST_SIDE:
        raise UnmarkableError(f"it is {columns} × {rows} pixels, and needs {_LEAST_SIDE} a side")
    return view


def _allowed_error(view: View) -> float:
    """The mean squared error for a PSNR just over 45 dB up to 1 megapixel, and 48 dB from 1.9."""
    psnr = np.interp(math.prod(view.stored_shape), (1e6, 1.9e6), (45.3, 48.3))
    return float(255**2 / 10 ** (psnr / 10))


def _raster_layout(view: View) -> Layout:
    pixels = math.prod(view.stored_shape)
    least = 4 if pixels >= 200_000 else 3 if pixels >= 40_000 else 2
    tile = max(least, round(math.sqrt(pixels / _TILES)))
    mask = masking.Texture(view, tile).mask(
        _allowed_error(view), masking.SMOOTH_AMPLITUDE, marking.blend_power(tile), rounding=1 / 6
    )
    return Layout(view.stored_shape, tile, (), mask)


def _jpeg_layout(view: View, template: JpegTemplate, original_bytes: int) -> tuple[Layout, int]:
    """The strongest layout whose copies are not much larger than the original, and their size."""
    across = math.isqrt(int(math.prod(template.blocks) / (0.75 * _TILES)))
    tile, steps = (8 * across, template.steps[:1]) if across else (4, template.steps[:LOWEST])
    texture = masking.Texture(view, tile)
    smooth = masking.SMOOTH_AMPLITUDE if steps[0] < _VISIBLE_STEP else 0.0
    if not smooth:
        texture.contrast[texture.contrast < steps[0] / 16] = 0
    layout = Layout(
        view.stored_shape, tile, steps, texture.mask(_allowed_error(view), smooth, 1, 0.2)
    )

    def copy_bytes(trial: Layout) -> int:
        strengths = trial.strengths(_TRIAL_KEY)
        moves = strengths * _TRIAL_KEY.signs(strengths.size).reshape(strengths.shape)
        return sum(map(len, template.encode(marking.block_moves(trial, moves, template.blocks))))

    # Some encoders beat ours, and no mark could make up for that.
    unmarked = copy_bytes(replace(layout, mask=np.zeros_like(layout.mask)))
    allowed = max(_MOST_JPEG_GROWTH * original_bytes, 1.03 * unmarked)
    size, error = copy_bytes(layout), _allowed_error(view)
    for attempt in range(12):
        if size <= allowed:
            break
        # Smooth parts cost the most bytes, so they give way first.
        smooth, error = smooth * 0.8, error * (0.8 if attempt > 2 else 1)
        layout = replace(layout, mask=np.minimum(layout.mask, texture.mask(error, smooth, 1, 0.2)))
        size = copy_bytes(layout)
    return layout, int(1.05 * size)


def _choose_length(view: View, layout: Layout) -> tuple[int, float, str]:
    """The code length, the signal-to-noise ratio of each symbol, and the edit that it is after."""
    # Another key moves a few chips more or fewer.
    chips = 0.85 * np.count_nonzero(layout.strengths(_TRIAL_KEY))
    if chips < _LEAST_CHIPS_PER_SYMBOL * _LENGTHS[0]:
        raise UnmarkableError("it is too small or too nearly blank to hide a mark")
    lengths = [n for n in _LENGTHS if n * _AMPLE_CHIPS_PER_SYMBOL <= chips] or [_LENGTHS[0]]
    reference = Reference(view, layout)
    pattern = Pattern(layout, _TRIAL_KEY, lengths[-1])
    codeword = (_TRIAL_KEY.derive("codeword").signs(lengths[-1]) > 0).astype(np.uint8)
    marked = _marked_luma(view, layout, pattern.moves(codeword))
    for edit, scale, quality in _EDITS[math.prod(view.stored_shape) < 1e6 :]:
        shape = geometry.fitted(
            view.shape, math.prod(view.shape) * min(1, scale * view.reduction) ** 2
        )
        leak = geometry.resized(marked, shape)
        if quality is not None:
            coded = cv2.imencode(".jpg", leak, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            leak = np.asarray(cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE))
        residual = reference.subtract_from(Pyramid(leak), geometry.stretching(view.shape, shape))
        agreement = np.nan_to_num(pattern.read(residual.evidence, residual.precision))
        agreement *= 2.0 * codeword - 1
        total = len(agreement) * max(0, agreement.mean()) ** 2 / (agreement.var() + 1e-12)
        if total >= _LEAST_TOTAL_SNR:
            length = max((n for n in lengths if total / n >= _AMPLE_SNR), default=lengths[0])
            return length, total / length, edit
    raise UnmarkableError("it has too little detail to hide a mark that could be read again")


def _marked_luma(view: View, layout: Layout, moves: geometry.Plane) -> geometry.Plane:
    """Nearly the view of a copy, without the cost of making one at full size."""
    tiles = layout.tiles_of(moves * layout.levels_per_move())
    mark = cv2.warpPerspective(
        tiles.repeat(2, 0).repeat(2, 1),
        view.from_stored @ layout.to_stored(samples_per_tile=2),
        view.shape[::-1],
        flags=cv2.INTER_NEAREST if layout.steps else cv2.INTER_LINEAR,
    )
    dither = np.resize(_TRIAL_KEY.stream(65_521), view.shape) / np.float32(256)
    return (
        (cv2.cvtColor(view.rgb, cv2.COLOR_RGB2GRAY) + mark + dither).clip(0, 255).astype(np.uint8)
    )
