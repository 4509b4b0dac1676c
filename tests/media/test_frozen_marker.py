"""Copies made long ago are read with this arithmetic. If a digest changes, they are lost."""

import hashlib

import numpy as np
import pytest
from PIL import Image

import leaktrace as lt
from leaktrace.media.imaging.raster import Raster
from leaktrace.media.picture.formats.jpeg import JpegTemplate
from leaktrace.media.picture.layout import PictureLayout, PicturePattern, cells_of
from leaktrace.media.picture.mark.marking import JpegMarker, RasterMarker, movable_coefficients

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
    [
        (4, (5, 3, 4), "c98f0f411bffa535"),
        (8, (1,), "9e9cda594991a05a"),
        (5, (), "a938a458e74f2057"),
        (5, (8,), "48f1189c4aca369e"),
    ],
)
def test_moves_of_chips(tile, steps, expected):
    """The first two are the JPEGs of picture-1. The others serve both versions."""
    assert digest(pattern(tile, steps).moves(CODEWORD)) == expected


@pytest.mark.parametrize(("tile", "expected"), [(4, "74b9240c73a1e474"), (9, "b48f197555c91d57")])
def test_jpeg_coefficients_of_picture_2(tmp_path, tile, expected):
    Image.new("L", SHAPE[::-1]).save(tmp_path / "a.jpg", qtables=[list(range(2, 66))])
    template = JpegTemplate(tmp_path / "a.jpg", movable_coefficients(tile))
    assert digest(JpegMarker(template, pattern(tile, ())).mark(CODEWORD)) == expected


@pytest.mark.parametrize(
    ("kind", "steps", "expected"),
    [
        ("u1", (), "dca95cd49547ca8e"),
        ("<u2", (), "dd4a254fc03a550f"),
        ("u1", (8,), "c83cba9aa2e82a16"),
    ],
)
def test_pixels_of_picture_2(kind, steps, expected):
    stream = KEY.derive("pixels").stream(SHAPE[0] * SHAPE[1] * 3 * np.dtype(kind).itemsize)
    raster = Raster(stream.view(kind).reshape(*SHAPE, 3), colours=3, encode=lambda _: [])
    assert digest(RasterMarker(raster, pattern(5, steps)).mark(CODEWORD)) == expected
