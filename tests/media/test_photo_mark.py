"""A photo's mark is smooth, and cannot be cancelled by subtracting an estimate of it."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import fft

import leaktrace as lt
from leaktrace.media.imaging.raster import Raster
from leaktrace.media.imaging.residual import TileResidual
from leaktrace.media.picture.formats.jpeg import FREQUENCIES, JpegTemplate
from leaktrace.media.picture.layout import PictureLayout, PicturePattern, cells_of
from leaktrace.media.picture.mark.marking import JpegMarker, RasterMarker
from leaktrace.media.picture.read import combining

KEY = lt.Key.from_seed(3)
SHAPE = (480, 640)


def even_pattern(tile, length=512):
    mask = np.full(cells_of(SHAPE, tile), 24, np.uint8)
    return PicturePattern(PictureLayout(SHAPE, tile, (), mask), KEY, length)


def field_of(pattern, codeword):
    grey = Raster(np.full((*SHAPE, 1), 2**15, np.uint16), colours=1, encode=lambda _: [])
    return RasterMarker(grey, pattern).mark(codeword)[..., 0] / 256 - 128


@pytest.mark.parametrize("quality", [60, 95])
def test_a_jpeg_moves_by_the_smooth_field_on_average(tmp_path, quality):
    pattern, codeword = even_pattern(5), KEY.stream(512) & 1
    Image.new("L", SHAPE[::-1], 128).save(tmp_path / "a.jpg", quality=quality)
    template = JpegTemplate(tmp_path / "a.jpg", 10)
    marker = JpegMarker(template, pattern)
    blocks = field_of(pattern, codeword).reshape(60, 8, 80, 8)
    wanted = fft.dctn(blocks, axes=(1, 3), norm="ortho")
    moves = marker.mark(codeword)
    for move, step, (down, across) in zip(moves, template.steps, FREQUENCIES, strict=False):
        exact = wanted[:, down, :, across]
        assert abs(move * step - exact).max() < step + 0.1
        assert np.sum(move * step * exact) / np.sum(exact**2) == pytest.approx(1, abs=0.2)
    assert np.array_equal(marker.mark(1 - codeword), -moves)


def test_the_field_has_next_to_nothing_finer_than_its_tiles():
    energy = fft.dctn(field_of(even_pattern(8), KEY.stream(512) & 1), norm="ortho") ** 2
    assert energy[: 2 * 480 // 8, : 2 * 640 // 8].sum() > 0.995 * energy.sum()


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_subtracting_an_estimate_does_not_cancel_the_mark(tmp_path, photo, register, psnr, suffix):
    photo.save(path := tmp_path / f"a.{suffix}", quality=90)
    work = register(path)
    copy = np.asarray(work.image(42), np.float32)
    luma = cv2.cvtColor(copy, cv2.COLOR_RGB2GRAY)
    detail = luma - cv2.GaussianBlur(luma, (0, 0), 3)
    estimate = detail / (1 + cv2.GaussianBlur(detail**2, (0, 0), 3) / 4)
    for gain in 1, 1.5, 2, 3:
        cleaned = np.rint(copy - gain * estimate[..., None]).clip(0, 255).astype(np.uint8)
        assert psnr(cleaned, photo) > 35
        assert work.accused(Image.fromarray(cleaned), format="PNG") == [42]


def test_branches_are_weighted_only_where_a_mark_calls_for_it():
    code, pattern = lt.Codebook.tardos(KEY, users=100, length=512), even_pattern(4)
    codeword = code.codewords([7])[0]
    random = np.random.default_rng(0)
    precision = random.uniform(0.9, 1.1, pattern.layout.tiles).astype(np.float32)
    mark = pattern.moves(codeword)[0] / np.float32(32)
    noise = random.standard_normal(mark.shape, np.float32)

    def readings(evidence):
        combined = combining.read(pattern, TileResidual(evidence, precision), code.biases)
        return pattern.read(evidence, precision), combined

    assert np.array_equal(*readings(noise))
    assert np.array_equal(*readings(noise + mark / 4))
    plain, combined = readings(noise + np.where(precision > 1, -mark, mark))
    assert abs(np.corrcoef(plain, codeword)[0, 1]) < 0.2
    assert np.corrcoef(combined, codeword)[0, 1] > 0.9


def test_a_plan_promises_little_of_a_picture_that_a_blur_cleans(tmp_path, photo, register):
    y, x = np.mgrid[:512, :512] / 200
    sky = 120 + 25 * y + 9 * np.sin(x) + np.random.default_rng(0).random(x.shape)
    Image.fromarray(sky.astype(np.uint8)).save(tmp_path / "sky.png")
    photo.save(tmp_path / "photo.png")
    plans = [register(tmp_path / name).plan for name in ("sky.png", "photo.png")]
    smooth, detailed = (plan.snr_db + 10 * np.log10(plan.length) for plan in plans)
    assert smooth < 19 < detailed < 35
