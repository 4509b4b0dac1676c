"""Copies made long ago are read with this arithmetic. If a digest changes, they are lost."""

import hashlib

import numpy as np
import pytest

import leaktrace as lt
from leaktrace.media.imaging.raster import Raster
from leaktrace.media.picture.layout import PictureLayout, PicturePattern, cells_of
from leaktrace.media.picture.mark.marking import RasterMarker

KEY = lt.Key.from_seed(7)
SHAPE = (75, 101)
CODEWORD = KEY.derive("codeword").stream(32) & 1


def pattern(tile: int, steps: tuple[int, ...]) -> PicturePattern:
    cells = cells_of(SHAPE, tile)
    mask = (KEY.derive("mask").stream(cells[0] * cells[1]) >> 1).reshape(cells)
    stored = PictureLayout(SHAPE, tile, steps, mask).to_parameters()
    return PicturePattern(PictureLayout.from_parameters(stored), KEY, len(CODEWORD))


def digest(values: np.ndarray) -> str:
    return hashlib.sha256(values.astype("<i4").tobytes()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("tile", "steps", "expected"),
    [(4, (5, 3, 4), "c98f0f411bffa535"), (8, (1,), "9e9cda594991a05a")],
)
def test_jpeg_moves(tile, steps, expected):
    assert digest(pattern(tile, steps).moves(CODEWORD)) == expected


@pytest.mark.parametrize(
    ("kind", "steps", "expected"),
    [
        ("u1", (), "3a2c452034de9973"),
        ("<u2", (), "3ecf720175bc839f"),
        ("u1", (8,), "c83cba9aa2e82a16"),
    ],
)
def test_pixels(kind, steps, expected):
    stream = KEY.derive("pixels").stream(SHAPE[0] * SHAPE[1] * 3 * np.dtype(kind).itemsize)
    raster = Raster(stream.view(kind).reshape(*SHAPE, 3), colours=3, encode=lambda _: [])
    assert digest(RasterMarker(raster, pattern(5, steps)).mark(CODEWORD)) == expected
