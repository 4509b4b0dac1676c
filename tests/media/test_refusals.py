import dataclasses
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import leaktrace as lt
from leaktrace import media
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.picture.formats.views import open_view

PICTURES = media.medium_named("picture")
SUFFIXES = ["jpg", "png", "webp", "tif"]


@pytest.mark.parametrize("content", [b"", b"name,email\n", b"BMW owners"])
def test_not_a_picture(tmp_path, content):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(media.UnreadableFileError, match=r"a\.jpg is not a JPEG"):
        media.medium_for(tmp_path / "a.jpg")


@pytest.mark.parametrize("suffix", [*SUFFIXES, "avif", "gif"])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
def test_truncated(tmp_path, small, suffix, share):
    small.save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: 16 + int(share * path.stat().st_size)])
    with pytest.raises(media.UnreadableFileError, match=rf"a\.{suffix}.*truncated"):
        PICTURES.plan(path, "picture")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_damaged_headers_give_our_errors_or_a_result(tmp_path, photo, suffix):
    exif = Image.Exif()
    exif[274] = 6
    photo.resize((112, 112)).save(path := tmp_path / f"a.{suffix}", exif=exif)
    sound, rng = path.read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(25):
        damaged = bytearray(sound)
        for place in rng.integers(8, 300, 2):
            damaged[place] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            PICTURES.plan(path, "picture")
        except lt.Error:
            refused += 1
    assert refused


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_pixel_bomb(tmp_path, small, suffix):
    small.save(path := tmp_path / f"a.{suffix}")
    data = bytearray(path.read_bytes())
    if suffix == "png":
        struct.pack_into(">II", data, 16, 60_000, 60_000)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    elif suffix == "jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 60_000, 60_000)
    elif suffix == "webp":
        struct.pack_into("<HH", data, 26, 16_000, 16_000)
    else:
        struct.pack_into("<I8xI", data, 18, 60_000, 60_000)
        data[22:30] = path.read_bytes()[22:30]
    path.write_bytes(data)
    for use in (lambda path: PICTURES.plan(path, "picture")), PICTURES.open_leak:
        with pytest.raises(media.UnreadableFileError, match=r"210 megapixels|too many pixels"):
            use(path)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize(("size", "reason"), [((800, 600), "blank"), ((20, 900), "48 a side")])
def test_nothing_to_hide_a_mark_in(tmp_path, suffix, size, reason):
    Image.new("RGB", size, "white").save(path := tmp_path / f"a.{suffix}")
    with pytest.raises(media.UnmarkableError, match=reason):
        PICTURES.plan(path, "picture")


@pytest.mark.parametrize(
    ("suffix", "reason"),
    [("png", "animated"), ("webp", "animated"), ("tif", "several pages"), ("avif", "animated")],
)
def test_several_frames_are_not_cut_to_one(tmp_path, small, suffix, reason):
    small.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=[small.rotate(9)])
    with pytest.raises(media.UnmarkableError, match=reason):
        PICTURES.plan(path, "picture")


def test_an_animated_gif_is_no_original_but_may_be_a_leak(tmp_path, small):
    small.save(path := tmp_path / "a.gif", save_all=True, append_images=[small.rotate(9)])
    assert (PICTURES.recognises(path), PICTURES.may_show(path)) == (False, True)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(media.UnreadableFileError, match="truncated"):
        PICTURES.plan(path, "picture")


@pytest.mark.parametrize(
    ("encode", "reason"),
    [
        (lambda rgb: imagecodecs.jpeg8_encode(rgb, lossless=True), "a lossless JPEG"),
        (lambda rgb: imagecodecs.jpeg8_encode(rgb * np.uint16(16), bitspersample=12), "12-bit"),
        (imagecodecs.jpegls_encode, "JPEG-LS"),
        (imagecodecs.jpegxl_encode, "JPEG XL"),
        (imagecodecs.jpeg2k_encode, "JPEG 2000"),
        (imagecodecs.bmp_encode, "BMP"),
    ],
)
def test_a_format_that_is_only_read_is_refused_by_name(tmp_path, small, encode, reason):
    (path := tmp_path / "a.jpg").write_bytes(encode(np.asarray(small)))
    with pytest.raises(media.UnmarkableError, match=reason):
        media.medium_for(path).plan(path, "picture")


def test_too_little_is_opaque(tmp_path, photo):
    canvas = Image.new("RGBA", (400, 300))
    canvas.paste(photo.resize((12, 12)), (50, 50))
    canvas.save(tmp_path / "a.png")
    with pytest.raises(media.UnmarkableError, match="too little of it is opaque"):
        PICTURES.plan(tmp_path / "a.png", "picture")


def test_libjpeg_prints_nothing_of_damage_that_it_passes_over(tmp_path, small, register, capfd):
    small.save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:-300] + b"\xff\xd9")
    work = register(path)
    assert work.accused(work.copy(2)) == [2]
    assert capfd.readouterr().err == ""


def test_a_raw_files_preview_is_not_taken_for_the_picture(tmp_path, small):
    tifffile.imwrite(tmp_path / "a.nef", np.asarray(small), subfiletype=1)
    with pytest.raises(media.UnreadableFileError, match="camera raw"):
        PICTURES.plan(tmp_path / "a.nef", "picture")


def test_endless_scans(tmp_path, small):
    small.save(path := tmp_path / "a.jpg", progressive=True)
    data = path.read_bytes()[:-2]
    path.write_bytes(data + data[data.rindex(b"\xff\xda") :][:12] * 5000 + b"\xff\xd9")
    with pytest.raises(media.UnreadableFileError, match="scans"):
        PICTURES.open_leak(path)


def test_floating_point_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((64, 64), np.float32))
    with pytest.raises(media.UnreadableFileError, match="8 or 16 bits"):
        PICTURES.plan(tmp_path / "a.tif", "picture")


def test_a_newer_marker_or_descriptor(tmp_path, small, register):
    small.save(tmp_path / "a.png")
    work = register(tmp_path / "a.png")
    with pytest.raises(lt.InputError, match="upgrade"):
        PICTURES.open_marker([dataclasses.replace(work.marked, marker_version="picture-9")])
    newer = b"\x09" + Descriptor.of(open_view(tmp_path / "a.png")).to_bytes()[1:]
    with pytest.raises(lt.InputError, match="too new"):
        work.open_leak(small).rank([newer], limit=1)
