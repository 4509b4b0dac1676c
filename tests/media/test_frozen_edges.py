"""Copies marked "edges-1" are read with this arithmetic. If a digest changes, they are lost."""

import hashlib

import numpy as np
import pytest

import leaktrace as lt
from leaktrace.media.imaging.edges.graphic import Graphic
from leaktrace.media.imaging.edges.pattern import EdgeLayout, EdgePattern, Grid
from leaktrace.media.imaging.raster import raster_of

KEY = lt.Key.from_seed(7)
SHAPE = (75, 101)
CODEWORD = KEY.derive("codeword").stream(32) & 1


def rings():
    """Coverage from 0 to 255, by whole numbers alone, with a straight bar across it."""
    y, x = np.indices(SHAPE)
    cover = (abs(((x - 40) ** 2 + 2 * (y - 30) ** 2) % 900 - 450) * 4 - 700).clip(0, 255)
    cover[60:64, 10:90] = np.array([[90], [255], [255], [160]])
    return cover


def graphic(kind):
    cover = rings()
    colour = np.dstack([255 - cover, 255 - cover // 2, 250 - cover // 5]).astype("u1")
    if kind == "palette":
        colour = colour // 32 * 32
        return Graphic(raster_of(colour), np.unique(colour.reshape(-1, 3), axis=0))
    pixels = {
        "colour": colour,
        "16 bits": (cover * 251).astype("u2"),
        "alpha": np.dstack([colour, cover]).astype("u1"),
        "hard": ((cover > 127) * 255).astype("u1"),
    }
    return Graphic(raster_of(pixels[kind]))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("colour", "ebd9581ad7090c5a"),
        ("16 bits", "b663ac2524842f33"),
        ("alpha", "b474a17ad36ea961"),
        ("palette", "5311a86a87a3c13b"),
        ("hard", "1a8bd1d66e732c5f"),
    ],
)
def test_pixels(kind, expected):
    grid, original = Grid(SHAPE, 6, hard=kind == "hard"), graphic(kind)
    grades = KEY.derive("grades").stream(2 * grid.cells[0] * grid.cells[1]).reshape(-1, 2) >> 5
    layout = EdgeLayout.from_parameters(EdgeLayout(grid, 300, grades).to_parameters())
    marked = EdgePattern(original, layout, KEY, len(CODEWORD)).embed(CODEWORD)
    assert (marked != original.raster.pixels).sum() > 20
    assert hashlib.sha256(marked.astype("<i4").tobytes()).hexdigest()[:16] == expected
