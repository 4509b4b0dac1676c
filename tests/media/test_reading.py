"""Edited and mixed copies, from the search for their work to the names."""

import dataclasses
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from scipy import ndimage
from skimage import data

import leaktrace as lt
from leaktrace import media
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.picture.formats.views import open_view

PICTURES = media.medium_named("picture")
BICUBIC = Image.Resampling.BICUBIC


def screenshot(image):
    screen = Image.new("RGB", (700, 1100), "white")
    screen.paste(image.resize((420, 420)), (150, 300))
    draw = ImageDraw.Draw(screen)
    for y in 40, 120, 640, 800, 900:
        draw.text((30, y), f"{y} people like this picture", "red", ImageFont.load_default(48))
    return screen


def bent(image, move):
    """Through SciPy. `move` takes places from -1 to 1, and tells where each comes from."""
    half = np.reshape([image.height, image.width], (2, 1, 1)) / 2
    places = (np.stack(move(*np.indices((image.height, image.width)) / half - 1)) + 1) * half
    return Image.fromarray(ndimage.map_coordinates(image.convert("L"), places, mode="nearest"))


BENDS = {
    "wave": lambda y, x: (y + 0.02 * np.sin(9 * x), x),
    "lens": lambda y, x: np.stack([y, x]) * (0.9 + 0.08 * (x * x + y * y)),
    "dent": lambda y, x: (y, x + 0.06 * np.exp(-12 * ((x - 0.2) ** 2 + y * y))),
}

EDITS = {
    "third": lambda image: image.resize((171, 171)),
    "stretch": lambda image: image.resize((600, 400)),
    "crop": lambda image: image.crop((201, 13, 457, 269)),
    "turn": lambda image: image.rotate(147, BICUBIC, expand=True),
    "mirrored crop": lambda image: ImageOps.mirror(image.crop((40, 30, 400, 330))),
    "perspective": lambda image: image.transform(
        image.size,
        Image.Transform.PERSPECTIVE,
        (1.2, 0.1, -40, 0.05, 1.2, -30, 2e-4, 3e-4),
        BICUBIC,
    ),
    "screenshot": screenshot,
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    "sharpen": lambda image: image.filter(ImageFilter.UnsharpMask(3, 200)),
    "denoise": lambda image: image.filter(ImageFilter.MedianFilter(5)),
    "negative": ImageOps.invert,
    "turned negative": lambda image: ImageOps.invert(image.rotate(65, BICUBIC)),
    "grey": lambda image: image.getchannel("G"),
    "tone": lambda image: ImageEnhance.Color(image.point(lambda v: 16 * v**0.5)).enhance(1.6),
}


@pytest.fixture(scope="module", params=["jpg", "png"])
def work(request, tmp_path_factory, photo, register):
    photo.save(path := tmp_path_factory.mktemp("work") / f"a.{request.param}", quality=90)
    return register(path)


def describe(image, folder) -> bytes:
    image.save(folder / "other.png", compress_level=1)
    return Descriptor.of(open_view(folder / "other.png")).to_bytes()


@pytest.fixture(scope="module")
def descriptors(tmp_path_factory, photo):
    """The photo is the third."""
    folder = tmp_path_factory.mktemp("others")
    others = [Image.fromarray(load()) for load in (data.coffee, data.chelsea, data.camera)]
    return [describe(image, folder) for image in (*others[:2], photo, others[2])]


@pytest.mark.parametrize(
    ("work", "edit"),
    [(("jpg", "png")[i % 2], edit) for i, edit in enumerate(EDITS)],
    indirect=["work"],
)
def test_one_leaker_after_an_edit(work, descriptors, edit):
    leak = work.open_leak(EDITS[edit](work.image(42)))
    assert leak.rank(descriptors, limit=8)[0].index == 2
    assert lt.decode(work.code, leak.read(work.marked).soft, values="soft").accused == [42]


@pytest.mark.parametrize("work", ["png"], indirect=True)
@pytest.mark.parametrize(("surround", "angle"), [("black", 0), ("white", 20), (data.grass, 0)])
def test_a_surround_is_no_part_of_the_share_shown(work, surround, angle):
    if callable(surround):
        screen = Image.fromarray(surround()).resize((600, 440)).convert("RGB")
    else:
        screen = Image.new("RGB", (600, 440), surround)
    crop = (
        work.image(1).crop((100, 40, 400, 320)).convert("RGBA").rotate(angle, BICUBIC, expand=True)
    )
    screen.paste(crop, (120, 30), crop)
    share = work.read(screen).facts["share of the original shown"]
    assert share == pytest.approx(300 * 280 / 512**2, abs=0.03)


@pytest.mark.parametrize("work", ["png"], indirect=True)
@pytest.mark.parametrize("edit", ["third", "blur", "tone", "grey", "screenshot"])
def test_an_edit_takes_nothing_from_the_share_shown(work, edit):
    assert work.read(EDITS[edit](work.image(1))).facts["share of the original shown"] > 0.97


@pytest.mark.parametrize("work", ["jpg"], indirect=True)
@pytest.mark.parametrize("bend", BENDS)
def test_a_bend_costs_little_and_is_reported(work, descriptors, bend):
    leak = work.open_leak(bent(work.image(42), BENDS[bend]), quality=90)
    assert leak.rank(descriptors, limit=8)[0].index == 2
    found, flat = leak.read(work.marked), work.read(work.image(42), quality=90)
    symbols = 2.0 * work.code.codewords([42])[0] - 1
    agreements = [np.nan_to_num(each.soft) * symbols for each in (found, flat)]
    bent_db, flat_db = (20 * np.log10(each.mean() / each.std()) for each in agreements)
    assert bent_db > flat_db - 4
    assert found.facts["bend, per cent of the width"] > 0.2
    assert "bend, per cent of the width" not in flat.facts


def test_three_colluders(work):
    copies = np.stack([work.image(user) for user in (5, 50, 95)]).astype(np.float32)
    blocks = np.random.default_rng(0).integers(3, size=(16, 16)).repeat(32, 0).repeat(32, 1)
    for mix in (
        copies.mean(axis=0),
        np.median(copies, axis=0),
        (copies.min(axis=0) + copies.max(axis=0)) / 2,
        np.choose(blocks[..., None], copies),
    ):
        assert work.accused(Image.fromarray(np.rint(mix).astype(np.uint8))) == [5, 50, 95]


@pytest.mark.parametrize("quality", [50, 75])
def test_averaging_then_saving_with_the_originals_tables(tmp_path, photo, register, quality):
    photo.save(tmp_path / "a.jpg", quality=quality)
    work = register(tmp_path / "a.jpg")
    assert len(work.copy(1)) < 1.1 * (tmp_path / "a.jpg").stat().st_size
    mix = np.rint(np.mean([work.image(user) for user in (1, 2, 3)], axis=0)).astype(np.uint8)
    assert work.accused(Image.fromarray(mix), quality=quality) == [1, 2, 3]


def test_unmarked_pictures_show_no_mark(work, photo, register, descriptors):
    stranger = register(work.marked.original, seed=2)
    for leak in (
        work.marked.original.read_bytes(),
        photo.rotate(3),
        bent(photo, BENDS["wave"]),
        stranger.copy(42),
    ):
        assert lt.tracing.mark_presence(work.code.biases, work.read(leak).soft) > 1e-3
    rocket = Image.fromarray(data.rocket())
    assert work.read(rocket) is None
    for leak in rocket, Image.new("RGB", (300, 200)), photo.resize((1, 1)), photo.resize((900, 17)):
        assert all(c.likeness < 0.2 for c in work.open_leak(leak).rank(descriptors, limit=8))


def test_a_second_mark_leaves_the_first(work, tmp_path, register):
    (tmp_path / "copy").write_bytes(work.copy(42))
    second = register(tmp_path / "copy", seed=2)
    assert work.accused(second.copy(8)) == [42]
    assert second.accused(second.copy(8)) == [8]


def test_facts_and_aligned_picture(work):
    leak = ImageOps.mirror(work.image(0).crop((0, 0, 512, 256))).resize((384, 192))
    reading = work.read(leak.rotate(-30, BICUBIC, expand=True).crop((40, 40, 390, 320)))
    assert reading.facts["mirrored"] is True
    assert reading.facts["scale"] == pytest.approx(0.75, abs=0.01)
    assert reading.facts["rotation, degrees clockwise"] == pytest.approx(30, abs=0.3)
    shown = np.s_[60:200, 150:350]
    assert (
        abs(reading.aligned[shown][..., :3] - reading.original_preview[shown].astype(int)).mean()
        < 8
    )
    assert not reading.aligned[-20:, :, 3].any()


def test_the_right_one_of_overlapping_stills_ranks_first(work, tmp_path, photo):
    stills = [photo.crop((x, y, x + 420, y + 420)) for x in (0, 40, 80) for y in (0, 40, 80)]
    descriptors = [describe(still, tmp_path) for still in stills]
    assert work.open_leak(screenshot(stills[4])).rank(descriptors, limit=9)[0].index == 4


def test_a_picture_without_features_is_aligned_by_its_pilot(tmp_path, register):
    y, x = np.mgrid[:600, :800] / 200
    sky = np.dstack(
        [90 + 25 * y + 9 * np.sin(x), 150 + 12 * y + 8 * np.cos(x * y / 3), 220 - 5 * x]
    )
    grain = np.random.default_rng(0).random(sky.shape)
    Image.fromarray((sky + grain).astype(np.uint8)).save(tmp_path / "sky.png")
    work = register(tmp_path / "sky.png")
    assert work.accused(work.image(3).crop((14, 9, 790, 596)), quality=85) == [3]
    unmarked = work.read(Image.open(tmp_path / "sky.png").crop((14, 9, 790, 596)))
    assert unmarked is None or lt.tracing.mark_presence(work.code.biases, unmarked.soft) > 1e-3


def test_threads_and_a_new_marker_give_the_same_copies(work):
    again = dataclasses.replace(work, marker=PICTURES.open_marker([work.marked]))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(again.copy, range(8))) == [work.copy(user) for user in range(8)]


@pytest.mark.parametrize("kind", ["GIF", "BMP", "WEBP"])
def test_leaks_in_other_formats(work, kind):
    buffer = io.BytesIO()
    work.image(42).save(buffer, kind)
    assert work.accused(buffer.getvalue()) == [42]
