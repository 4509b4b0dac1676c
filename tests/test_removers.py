"""Each of the benchmark's removers takes off a toy mark of the kind that it is meant for."""

import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import ndimage

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))
from removers import search, snapping, spatial, spectral, temporal

SIDE, TILE = 192, 8


def signs(seed):
    return np.random.default_rng(seed).choice(np.float32([-1, 1]), (SIDE // TILE,) * 2)


def hard(seed):
    return signs(seed).repeat(TILE, 0).repeat(TILE, 1)


def blended(seed):
    return cv2.blur(hard(seed), (5, 5))


def noise(seed, shape=(SIDE, SIDE)):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def scenery(sigma, shape=(SIDE, SIDE)):
    plane = ndimage.gaussian_filter(noise(99, shape), sigma)
    return 128 + 10 * plane / plane.std()


def likeness(estimate, mark):
    """Their correlation, which is what matters once the gain is searched for."""
    return np.vdot(estimate, mark) / np.linalg.norm(estimate) / np.linalg.norm(mark)


SPATIAL = {
    "block edges": (hard, lambda copy: spatial.block_edges(copy, TILE)),
    "tile levels": (blended, lambda copy: spatial.tile_levels(copy, TILE)),
    "linear predictor": (
        hard,
        lambda copy: spatial.linear_prediction(copy, [hard(n) for n in range(1, 9)], TILE),
    ),
    "non-local means": (noise, lambda copy: spatial.non_local_means(copy, 2, 1)),
    "wavelets": (blended, lambda copy: spatial.wavelet_shrinkage(copy, [blended(1)], 4)),
}


@pytest.mark.parametrize("name", SPATIAL)
def test_a_mark_is_found_in_a_smooth_picture(name):
    mark_of, remover = SPATIAL[name]
    assert likeness(remover(scenery(25) + mark_of(0)), mark_of(0)) > 0.6


def test_a_faint_mark_is_rounded_off_a_decoded_jpeg():
    coded = cv2.imencode(".jpg", (128 + 30 * noise(1)).astype("u1"), [cv2.IMWRITE_JPEG_QUALITY, 60])
    copy = cv2.imdecode(coded[1], cv2.IMREAD_GRAYSCALE) + noise(0)
    assert likeness(spatial.jpeg_grid(copy), noise(0)) > 0.8


@pytest.mark.parametrize(
    "remover",
    [
        lambda copy: snapping.commonest_colours(copy, TILE),
        lambda copy: snapping.palette(copy, 8),
        lambda copy: snapping.coarser_jpeg(copy, 10),
        snapping.threshold,
    ],
)
def test_a_mark_is_snapped_off_flat_colours(remover):
    graphic = np.full((SIDE, SIDE, 3), 208)
    graphic[48:144, 48:144] = 48
    mark = np.dstack([hard(0) * (hard(1) > 0)] * 3)
    estimate = remover((graphic + mark).astype(np.uint8))
    assert np.abs(estimate - mark).mean() < 0.01


@pytest.mark.parametrize("remover", [temporal.still_background, temporal.midrange])
def test_changing_marks_are_found_on_a_still_scene(remover):
    marks = np.stack([blended(n) for n in range(10)])
    assert likeness(remover(scenery(2) + marks, 1), marks) > 0.8


def test_changing_marks_are_found_on_a_pan():
    marks, wide = np.stack([blended(n) for n in range(6)]), scenery(2, (SIDE, SIDE + 18))
    frames = np.stack([wide[:, 3 * n : 3 * n + SIDE] for n in range(6)]) + marks
    assert likeness(temporal.motion_compensated(frames, (-2, -1, 1, 2), np.mean, 1), marks) > 0.5


def test_a_reused_carrier_is_found():
    marks = np.sign(noise(0, (60, 1))) * noise(1, 200)
    assert likeness(temporal.shared_carriers(noise(2, (60, 200)) + marks), marks) > 0.8


@pytest.mark.parametrize(
    "remover",
    [
        spectral.wiener,
        spectral.linear_prediction,
        lambda *given: spectral.wiener(*given, exponent=0.5),
        lambda *given: spectral.resynthesis(*given, share=0.8),
    ],
)
def test_white_noise_is_found_beside_a_tone(remover):
    time = np.arange(16_000, dtype=np.float32)[None]
    tone = np.sin(0.3 * time) * np.hanning(time.size).astype(np.float32)
    mark, own = (0.01 * noise(seed, time.shape) for seed in (0, 1))
    assert likeness(remover(tone + mark, own, 256), mark) > 0.5


def test_the_search_finds_a_narrow_escape_between_two_failures():
    def attempt(gain):
        return search.Trial(gain, 50 - gain, 700 * (1 - gain / 4) / (1 + gain))

    ends = [attempt(0), attempt(20)]
    assert not any(each.escapes for each in ends)
    assert search.best_escape(attempt, ends).gain == pytest.approx(4, abs=0.3)
    assert search.cancelling_gain(attempt, ends) == pytest.approx(4, abs=0.1)
    assert search.best_escape(attempt, [attempt(0), attempt(2)]) is None
