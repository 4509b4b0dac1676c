"""Leaks bent by a known field. SciPy bends them, so that none of our own sampling is trusted."""

import io

import av
import films
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import leaktrace as lt
from leaktrace.media.imaging import coverage, geometry, previews
from leaktrace.media.imaging.geometry import Pyramid
from leaktrace.media.imaging.registration.alignment import assess
from leaktrace.media.imaging.registration.field import fit_field
from leaktrace.media.imaging.registration.warp import DisplacementField, Warp
from leaktrace.media.imaging.view import view_of_rgb
from leaktrace.media.picture.formats.views import open_view
from leaktrace.media.picture.layout import pattern_of
from leaktrace.media.picture.read.reference import Reference
from leaktrace.media.video.formats.frames import Frame
from leaktrace.media.video.index import Indexer
from leaktrace.media.video.mark.embedding import Embedder
from leaktrace.media.video.pattern import VideoLayout, VideoPattern
from leaktrace.media.video.read.epochs import EpochSum
from leaktrace.media.video.read.framing import Framing, RegisteredFrame
from leaktrace.media.video.read.original import OriginalFrame

MATRIX = np.array([[1.1, 0.12, 9], [-0.08, 1.15, 30], [1e-4, -5e-5, 1]])


def wave(x, y):
    return np.stack([4 * np.sin(y / 45 + x / 110), 3 * np.cos(x / 38)], axis=-1)


def grid(shape):
    return np.indices(shape, float)[::-1]


def projected(matrix, x, y):
    u, v, depth = np.tensordot(matrix, [x, y, np.ones_like(x)], 1)
    return np.stack([u / depth, v / depth])


def wavy(shape, nodes=(70, 90)):
    """`wave` at the centres of a grid's cells, followed by `MATRIX`."""
    column, row = grid(nodes)
    x, y = (column + 0.5) * shape[1] / nodes[1] - 0.5, (row + 0.5) * shape[0] / nodes[0] - 0.5
    return Warp(MATRIX, DisplacementField.over(shape, wave(x, y)))


def leaked(image, *, bent):
    """Through `MATRIX`, and first through `wave`, which is inverted by iteration."""
    shape = round(1.3 * image.shape[0]), round(1.3 * image.shape[1])
    points = target = projected(np.linalg.inv(MATRIX), *grid(shape))
    for _ in range(6 * bent):
        points = target - np.moveaxis(wave(*points), -1, 0)
    planes = np.moveaxis(np.atleast_3d(image).astype(float), -1, 0)
    leak = [ndimage.map_coordinates(each, points[::-1], mode="nearest") for each in planes]
    return np.dstack(leak).round().clip(0, 255).astype(np.uint8).squeeze()


def snr_db(soft, codeword):
    agreement = np.nan_to_num(soft) * (2.0 * codeword - 1)
    return 10 * np.log10(agreement.mean() ** 2 / agreement.var())


def test_a_warp_composes_with_matrices_on_both_sides():
    first = np.array([[0.3, 2, 20], [-1.8, 0.2, 150], [1e-3, 0, 1]])
    last = np.array([[-0.5, 0, 200], [0.1, 0.5, 3], [0, 0, 1]])
    points = projected(first, *grid((60, 70)))
    expected = projected(last @ MATRIX, *(points + np.moveaxis(wave(*points), -1, 0)))
    found = (last @ wavy((200, 300)) @ first).positions((60, 70))
    assert abs(found - np.moveaxis(expected, 0, -1)).max() < 0.05


@pytest.mark.parametrize("step", [1, 2, 7])
def test_a_level_field_samples_and_covers_as_a_shift_does(step):
    picture = films.texture(1, 300, 200)[..., 0]
    known = np.full_like(picture, 255)
    known[120:] = 0
    leak, shape = Pyramid(picture, known=known), (200 // step, 300 // step)
    field = DisplacementField.over((200, 300), np.full((2, 3, 2), (21.0, -14.0)))
    by_field = Warp(np.eye(3), field) @ geometry.scaling(step)
    by_matrix = Warp(geometry.shifting(21, -14) @ geometry.scaling(step))
    assert abs(by_field.sample(leak, shape) - by_matrix.sample(leak, shape)).max() < 0.5
    assert np.array_equal(by_field.covers(leak, shape), by_matrix.covers(leak, shape))
    assert 0.5 < by_field.covers(leak, shape).mean() < 0.6


def page_of_text():
    page, rng = Image.new("L", (500, 640), 255), np.random.default_rng(1)
    for top in range(30, 600, 15):
        line = "".join(rng.choice(list("etaoin shrdlu cmfw"), 80))
        ImageDraw.Draw(page).text((30, top), line, 0, ImageFont.load_default(11))
    return np.asarray(page)


def errors_of(found, true, shape, margin=30):
    errors = np.linalg.norm(found.positions(shape) - true.positions(shape), axis=2)
    return errors[margin:-margin, margin:-margin]


@pytest.mark.parametrize("subject", ["photo", "text"])
def test_a_field_is_found_from_a_rough_start_under_noise_and_shade(subject, photo):
    grey = page_of_text() if subject == "text" else np.asarray(photo.convert("L"))
    leak = leaked(grey, bent=True)
    leak = leak * np.linspace(0.5, 0.9, leak.shape[1])
    leak += np.random.default_rng(1).normal(20, 2, leak.shape)
    start = Warp(MATRIX @ geometry.shifting(5, -4))
    found = fit_field(Pyramid(grey), Pyramid(leak), start, 100_000)
    errors = errors_of(found, wavy(grey.shape, (160, 160)), grey.shape)
    assert np.median(errors) < 0.15
    assert np.quantile(errors, 0.95) < 1


def test_a_field_stays_level_where_nothing_is_bent_even_under_a_caption(photo):
    grey = np.asarray(photo.convert("L"))
    leak = leaked(grey, bent=False)
    leak[300:360, 100:500] = page_of_text()[100:160, 50:450]
    found = fit_field(Pyramid(grey), Pyramid(leak), Warp(MATRIX), 60_000)
    assert errors_of(found, Warp(MATRIX), grey.shape).max() < 0.3


@pytest.mark.parametrize("shape", [(9, 9), (12, 900), (200, 300)])
@pytest.mark.parametrize("blank", [False, True])
def test_no_field_makes_unrelated_pictures_agree(shape, blank):
    work, leak = (Pyramid(films.texture(n, *shape[::-1])[..., 0] * (not blank)) for n in (1, 2))
    found = fit_field(work, leak, Warp(np.eye(3)), 60_000)
    assert np.isfinite(found.positions(shape)).all()
    assert shape == (9, 9) or assess(work, leak, found, 60_000).agreement < 0.35


@pytest.fixture(scope="module")
def work(tmp_path_factory, small, register):
    small.save(path := tmp_path_factory.mktemp("work") / "a.png")
    return register(path)


def test_a_bent_picture_reads_as_well_as_a_flat_one_given_its_field(work):
    original, pattern = open_view(work.marked.original), pattern_of(work.marked)
    reference = Reference(original, pattern.layout)

    def read(warp, *, bent):
        Image.fromarray(leaked(np.asarray(work.image(7)), bent=bent)).save(
            file := io.BytesIO(), "JPEG", quality=85
        )
        residual = reference.subtract_from(view_of_rgb(np.asarray(Image.open(file))).luma, warp)
        soft = pattern.read(residual.evidence, residual.precision)
        return snr_db(soft, work.code.codewords([7])[0])

    flat = read(Warp(MATRIX), bent=False)
    assert read(wavy(original.shape), bent=True) > flat - 1
    assert read(Warp(MATRIX), bent=True) < flat - 15


def test_previews_and_agreement_follow_the_field(small):
    original = view_of_rgb(np.asarray(small))
    leak, warp = view_of_rgb(leaked(original.rgb, bent=True)), wavy(original.shape)
    aligned, preview = previews.overlay(leak, original, warp)
    assert abs(aligned[..., :3].astype(int) - preview)[aligned[..., 3] == 255].mean() < 2.5
    assert coverage.part_shown(aligned, preview)[0] > 0.95
    assert assess(original.luma, leak.luma, warp, 30_000).agreement > 0.95
    assert assess(original.luma, leak.luma, Warp(MATRIX), 30_000).agreement < 0.6


def test_a_bent_frame_reads_as_well_as_a_flat_one_given_its_field():
    frame = Frame(0.0, av.VideoFrame.from_ndarray(next(films.scene(1, 1)), "rgb24"))
    (indexer := Indexer(frame)).add(frame)
    layout, key = VideoLayout(24, 32, 1.0, 0.5, 1.0), lt.Key.from_seed(1)
    pattern, codeword = VideoPattern(layout, key, 256), (key.signs(256) > 0).astype(np.uint8)
    tiles = Embedder(pattern, codeword[None]).marks(frame)[0]
    mark = ndimage.zoom(tiles, 8, order=1, grid_mode=True, mode="nearest")
    copy = frame.plane(0) + mark + np.random.default_rng(1).normal(0, 4, frame.shape)

    def read(warp, *, bent):
        leak = Pyramid(leaked(copy, bent=bent))
        framing = Framing(warp, leak.shape, indexer.finished(1.0), layout)
        pair = RegisteredFrame(0.0, leak, framing).paired_with(OriginalFrame(frame, layout))
        (frames := EpochSum(pair)).add(pair, 1.0)
        residual = frames.residual()
        return snr_db(pattern.read(0, residual.evidence, residual.precision).soft(256), codeword)

    flat = read(Warp(MATRIX), bent=False)
    assert read(wavy(frame.shape), bent=True) > flat - 1
    assert read(Warp(MATRIX), bent=True) < flat - 8
