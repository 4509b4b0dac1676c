"""Our scans against libjpeg's decoder."""

import io

import jpeglib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from leaktrace.media.picture.formats.jpeg import JpegTemplate


def rewritten(path) -> Image.Image:
    template = JpegTemplate(path, 3)
    parts = template.encode(np.zeros((3, *template.blocks), np.int16))
    return Image.open(io.BytesIO(b"".join(parts)))


@given(
    size=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    mode=st.sampled_from(["L", "RGB", "CMYK"]),
    contrast=st.sampled_from([0, 8, 1000]),
    quality=st.sampled_from([1, 50, 100]),
    subsampling=st.integers(0, 2),
    progressive=st.booleans(),
    restart_marker_blocks=st.sampled_from([0, 3]),
)
def test_a_file_written_without_moves_decodes_to_the_same_pixels(
    tmp_path_factory, size, mode, contrast, **options
):
    noise = np.random.default_rng(0).normal(128, contrast, (size[1], size[0], len(mode)))
    path = tmp_path_factory.mktemp("jpeg") / "noise.jpg"
    Image.frombytes(mode, size, noise.clip(0, 255).astype(np.uint8).tobytes()).save(path, **options)
    assert np.array_equal(rewritten(path), Image.open(path))


def test_runs_of_empty_blocks_longer_than_one_code(tmp_path, small):
    page = Image.new("L", (2400, 2000), 255)
    page.paste(small, (2099, 1777))
    page.save(tmp_path / "page.jpg")
    assert np.array_equal(rewritten(tmp_path / "page.jpg"), Image.open(tmp_path / "page.jpg"))


def test_sixteen_bit_tables(tmp_path, small):
    small.save(tmp_path / "a.jpg", qtables=[[4] * 32 + [300] * 32])
    assert np.array_equal(rewritten(tmp_path / "a.jpg"), Image.open(tmp_path / "a.jpg"))


@pytest.mark.parametrize("count", [3, 6, 10])
def test_only_the_lowest_luma_coefficients_move(tmp_path, small, count):
    small.save(tmp_path / "a.jpg")
    template = JpegTemplate(tmp_path / "a.jpg", count)
    moves = np.random.default_rng(0).integers(-3, 4, (count, *template.blocks), np.int16)
    (tmp_path / "b.jpg").write_bytes(b"".join(template.encode(moves)))
    before, after = (jpeglib.read_dct(tmp_path / name) for name in ("a.jpg", "b.jpg"))
    expected = before.Y.copy()
    zigzag = [(0, 0), (0, 1), (1, 0), (2, 0), (1, 1), (0, 2), (0, 3), (1, 2), (2, 1), (3, 0)]
    for move, (down, across) in zip(moves, zigzag, strict=False):
        expected[..., down, across] += move
    assert np.array_equal(after.Y, expected)
    assert np.array_equal(after.Cb, before.Cb)
    assert np.array_equal(after.qt, before.qt)
