"""Every kind of original gives a faithful copy that can be traced."""

import io

import imagecodecs
import jpeglib
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFont, ImageOps

KINDS = [
    ("jpg", "RGB", {"quality": 90}, "RGB"),
    ("jpg", "RGB", {"quality": 90, "keep_rgb": True}, "RGB"),
    ("jpg", "L", {"progressive": True}, "L"),
    ("jpg", "CMYK", {"quality": 90}, "CMYK"),
    ("png", "RGB", {}, "RGB"),
    ("png", "L", {}, "L"),
    ("png", "LA", {}, "LA"),
    ("png", "RGBA", {}, "RGBA"),
    ("png", "P", {}, "RGB"),
    ("png", "P", {"transparency": 0}, "RGBA"),
    ("webp", "RGBA", {"lossless": True, "exact": True}, "RGBA"),
    ("tif", "RGB", {"compression": "tiff_lzw"}, "RGB"),
    ("tif", "RGB", {"compression": "jpeg"}, "RGB"),
    ("tif", "RGBA", {"compression": "packbits"}, "RGBA"),
    ("tif", "CMYK", {}, "CMYK"),
    ("tif", "P", {}, "RGB"),
    ("tif", "LA", {}, "LA"),
    ("tif", "L", {"big_tiff": True}, "L"),
]


@pytest.mark.parametrize(("suffix", "mode", "options", "copy_mode"), KINDS)
def test_copy_keeps_its_kind(tmp_path, small, register, psnr, suffix, mode, options, copy_mode):
    image = small.convert(mode)
    if "A" in mode:
        image.putalpha(Image.radial_gradient("L").resize(image.size).point(lambda v: 800 - 4 * v))
    image.save(path := tmp_path / f"фото é.{suffix}", **options)
    work = register(path)
    original, copy = Image.open(path), work.image(7)
    assert (copy.format, copy.mode, copy.size) == (original.format, copy_mode, original.size)
    original = original.convert(copy_mode)
    assert 45 < psnr(copy, original) < 52
    if "A" in copy_mode:
        assert np.array_equal(copy.getchannel("A"), original.getchannel("A"))
    assert len(work.copy(7)) <= work.plan.copy_bytes
    assert work.accused(work.copy(7)) == [7]


def test_lossy_webp(tmp_path, small, register):
    small.save(tmp_path / "a.webp", quality=85)
    work = register(tmp_path / "a.webp")
    assert work.copy(3)[8:16] == b"WEBPVP8 "
    assert work.accused(work.image(3)) == [3]


@pytest.mark.parametrize(
    "options", [{}, {"interlace": False, "transparency": 5, "comment": "Ours"}]
)
@pytest.mark.parametrize("colours", [40, 256])
def test_gif_of_one_frame(tmp_path, small, register, psnr, options, colours):
    small.quantize(colours).save(path := tmp_path / "a.gif", **options)
    work = register(path)
    original, copy = Image.open(path), work.image(3)
    assert (copy.format, copy.n_frames, copy.size) == ("GIF", 1, small.size)
    assert copy.info.get("comment") == original.info.get("comment")
    original, copy = original.convert("RGBA"), copy.convert("RGBA")
    assert np.array_equal(copy.getchannel("A"), original.getchannel("A"))
    assert psnr(copy.convert("RGB"), original.convert("RGB")) > 37
    assert len(work.copy(3)) <= work.plan.copy_bytes
    assert work.accused(work.copy(3)) == [3]


def test_a_logo_whose_ink_is_nowhere_solid(tmp_path, register):
    shape = Image.new("L", (400, 300))
    ImageDraw.Draw(shape).ellipse((80, 30, 320, 270), outline=1, width=24)
    logo = Image.new("RGBA", shape.size, "#d11")
    grain = np.random.default_rng(0).integers(130, 255, (300, 400), np.uint8)
    logo.putalpha(Image.fromarray(grain * np.asarray(shape)))
    logo.save(tmp_path / "a.png")
    work = register(tmp_path / "a.png")
    for colour in "white", "black":
        flat = Image.alpha_composite(Image.new("RGBA", logo.size, colour), work.image(2))
        assert work.open_leak(flat, format="PNG").rank([work.plan.descriptor], limit=1)
        assert work.accused(flat, format="PNG") == [2]


def test_arithmetic_jpeg_gives_copies_that_any_viewer_opens(tmp_path, photo, register, psnr):
    with jpeglib.version("turbo210"):
        file = jpeglib.from_spatial(np.array(photo))
        file.write_spatial(str(tmp_path / "a.jpg"), qt=96, flags=["+ARITH_CODE"])
    data = (path := tmp_path / "a.jpg").read_bytes()
    # Pillow hands its decoder 64 kB at a time, unless it is told otherwise.
    assert b"\xff\xc9" in data[:300]
    assert len(data) > 1 << 16
    work = register(path)
    assert psnr(work.image(3), imagecodecs.jpeg8_decode(data)) > 45
    assert work.accused(work.copy(3)) == [3]


def test_ycck_jpeg(tmp_path, small, register):
    inks = 255 - np.asarray(small.convert("CMYK"))
    coded = imagecodecs.jpeg8_encode(inks, 90, colorspace="CMYK", outcolorspace="YCCK")
    (tmp_path / "a.jpg").write_bytes(coded)
    work = register(tmp_path / "a.jpg")
    assert work.image(3).info["adobe_transform"] == 2
    assert work.accused(work.image(3).convert("RGB")) == [3]


@pytest.mark.parametrize(
    "options",
    [
        None,
        {"photometric": "rgb", "byteorder": ">", "compression": "zlib", "tile": (64, 64)},
        {"photometric": "rgb", "planarconfig": "separate"},
    ],
)
def test_sixteen_bits_stay_sixteen(tmp_path, small, register, psnr, options):
    deep = np.asarray(small) * np.uint16(256) + np.uint16(77)
    path = tmp_path / "deep"
    if options is None:
        path.write_bytes(imagecodecs.png_encode(deep))
    else:
        stored = np.moveaxis(deep, -1, 0) if "planarconfig" in options else deep
        tifffile.imwrite(path, stored, **options)
    work = register(path)
    data = work.copy(5)
    copy = imagecodecs.png_decode(data) if options is None else tifffile.imread(io.BytesIO(data))
    assert copy.dtype == np.uint16
    assert 45 < psnr(copy, deep, peak=65535) < 48
    assert work.accused(Image.fromarray((copy >> 8).astype(np.uint8))) == [5]


def test_premultiplied_colour_stays_within_its_alpha(tmp_path, small, register):
    alpha = np.full((small.height, small.width, 1), 255, np.uint8)
    alpha[:, :60] = np.arange(60)[:, None]
    pixels = np.dstack([np.asarray(small) * (alpha / 255), alpha]).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    copy = tifffile.imread(io.BytesIO(register(tmp_path / "a.tif").copy(1)))
    assert (copy <= alpha).all()
    assert not np.array_equal(copy, pixels)


def test_transparency_flattened_on_any_colour(tmp_path, photo, register):
    cutout = photo.copy()
    cutout.putalpha(Image.radial_gradient("L").resize(photo.size).point(lambda v: 255 * (v < 170)))
    cutout.save(tmp_path / "a.png")
    work = register(tmp_path / "a.png")
    for colour in "black", "white", "teal":
        flat = Image.alpha_composite(Image.new("RGBA", photo.size, colour), work.image(2))
        assert work.accused(flat.convert("RGB")) == [2]


@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_rotation(tmp_path, small, register, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    small.save(path := tmp_path / ("a.jpg" if orientation % 2 else "a.png"), exif=exif)
    work = register(path)
    assert work.image(4).getexif()[274] == orientation
    shown = ImageOps.exif_transpose(work.image(4))
    reading = work.read(shown)
    assert reading.facts["mirrored"] is False
    assert abs(reading.facts["rotation, degrees clockwise"]) < 0.2
    assert np.array_equal(reading.original_preview, ImageOps.exif_transpose(Image.open(path)))
    assert work.accused(shown) == [4]


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.jpg", "L"), ("a.tif", "1")])
def test_white_page(tmp_path, register, name, mode):
    page = Image.new("L", (700, 900), 255)
    rng, draw = np.random.default_rng(0), ImageDraw.Draw(page)
    for y in range(200, 800, 28):
        line = "".join(rng.choice(list("etaoin shrdlu "), 60))
        draw.text((60, y), line, 0, ImageFont.load_default(20))
    page.convert(mode, dither=Image.Dither.NONE).save(tmp_path / name)
    work = register(tmp_path / name)
    assert (np.asarray(work.image(9).convert("L"))[:120] == 255).all()
    assert work.accused(work.image(9)) == [9]


def test_flat_graphic_stays_small(tmp_path, register):
    chart = Image.new("RGB", (900, 600), "#eee")
    for i, height in enumerate([200, 420, 310, 90, 500]):
        box = (80 + 160 * i, 550 - height, 190 + 160 * i, 550)
        ImageDraw.Draw(chart).rectangle(box, ["#c33", "#36c"][i % 2])
    chart.save(tmp_path / "a.png")
    work = register(tmp_path / "a.png")
    assert len(work.copy(9)) < 25_000
    assert work.accused(work.image(9)) == [9]


@pytest.mark.parametrize(("name", "side"), [("a.png", 64), ("a.jpg", 100)])
def test_thumbnail(tmp_path, photo, register, name, side):
    photo.resize((side, side)).save(tmp_path / name, quality=90)
    work = register(tmp_path / name)
    assert work.accused(work.copy(9)) == [9]
