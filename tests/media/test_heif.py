"""HEIC and AVIF originals. Copies are opened by libheif and by Pillow's libavif."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

from leaktrace import media
from leaktrace.media.picture.formats import heif_items
from leaktrace.media.picture.formats.heif_items import Property
from leaktrace.media.picture.formats.views import open_view

PICTURES = media.medium_named("picture")
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<rdf:Description GPano:ProjectionType="equirectangular"/>'
ARTIST, ORIENTATION, EXIF, MAKER_NOTE = 315, 274, 34665, 37500


def save(image, path, **options):
    if path.suffix == ".avif":
        image.save(path, **options)
    else:
        pillow_heif.encode(image.mode, image.size, image.tobytes(), path, **options)
    return path


def shown(data):
    if data[8:12] == b"avif":
        return ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    return pillow_heif.open_heif(data).to_pillow()


@pytest.mark.parametrize("suffix", ["heic", "avif"])
@pytest.mark.parametrize(("mode", "orientation"), [("RGB", 6), ("RGBA", 7), ("L", 1)])
def test_a_copy_looks_like_its_original(tmp_path, small, register, psnr, suffix, mode, orientation):
    image, exif = small.convert(mode), Image.Exif()
    if mode == "RGBA":
        image.putalpha(Image.radial_gradient("L").resize(image.size).point(lambda v: 800 - 4 * v))
    exif.update({ARTIST: "The Studio", ORIENTATION: orientation, EXIF: {MAKER_NOTE: b"private"}})
    path = save(image, tmp_path / f"a.{suffix}", exif=exif.tobytes(), xmp=XMP, icc_profile=ICC)
    work = register(path)
    data = work.copy(7)
    original, copy = shown(path.read_bytes()), shown(data)
    assert data[8:11] == suffix[:3].encode()
    assert (copy.mode, copy.size) == (original.mode, original.size)
    assert psnr(copy.convert("L"), original.convert("L")) > 41
    assert psnr(copy, original) > 38
    if mode == "RGBA":
        assert np.array_equal(copy.getchannel("A"), original.getchannel("A"))
    assert (copy.info["icc_profile"], copy.info["xmp"]) == (ICC, XMP)
    assert copy.getexif()[ARTIST] == "The Studio"
    assert b"private" not in data
    assert len(data) <= work.plan.copy_bytes
    assert work.accused(data) == [7]


@pytest.mark.parametrize("suffix", ["heic", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_read_as_viewers_turn_it(tmp_path, small, psnr, suffix, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    path = save(small.resize((71, 53)), tmp_path / f"a.{suffix}", exif=exif.tobytes())
    assert psnr(open_view(path).rgb + 0.01, shown(path.read_bytes())) > 25


@pytest.mark.parametrize("depth", [10, 12])
@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_hdr_stays_hdr(tmp_path, small, register, psnr, suffix, depth):
    deep, path = np.asarray(small) * np.uint16(257), tmp_path / f"a.{suffix}"
    if suffix == "avif":
        options = {"bitspersample": depth, "primaries": 9, "transfer": 16, "matrix": 9}
        path.write_bytes(imagecodecs.avif_encode(deep >> 16 - depth, 80, speed=10, **options))
    else:
        light = {"max_content_light_level": 1000, "max_pic_average_light_level": 400}
        options = {"color_primaries": 9, "transfer_characteristics": 16, "matrix_coefficients": 9}
        options |= {"bit_depth": depth, "content_light_level": light, "full_range_flag": 0}
        pillow_heif.encode("RGB;16", small.size, deep.tobytes(), path, **options)
    work = register(path)
    original, copy = (pillow_heif.open_heif(data).info for data in (path, work.copy(1)))
    assert copy["bit_depth"] == depth
    assert copy.get("content_light_level") == original.get("content_light_level")
    for name in "color_primaries", "transfer_characteristics", "matrix_coefficients":
        assert copy["nclx_profile"][name] == original["nclx_profile"][name]
    assert psnr(shown(work.copy(1)), shown(path.read_bytes())) > 38
    assert work.accused(work.copy(1)) == [1]


def test_tiles(tmp_path, photo, register, psnr):
    path = save(photo.resize((2101, 130)), tmp_path / "a.heic", tile_size=256, icc_profile=ICC)
    copy = shown(register(path).copy(0))
    assert (copy.info["tiling"]["tile_width"], copy.info["icc_profile"]) == (512, ICC)
    assert psnr(copy, shown(path.read_bytes())) > 40


def test_no_other_image_hands_out_the_picture(tmp_path, small, register):
    data = save(small, tmp_path / "a.heic", thumbnails=[128]).read_bytes()
    items = heif_items.read(data)
    for role in b"urn:com:apple:photo:2020:aux:hdrgainmap", b"urn:mpeg:hevc:2015:auxid:2":
        extra = heif_items.read(save(small.convert("L"), tmp_path / "b.heic").read_bytes())[0]
        extra.properties.insert(0, Property(b"auxC", bytes(4) + role + b"\0", essential=True))
        extra.references[b"auxl"] = items[:1]
        items.append(extra)
    (path := tmp_path / "a.heic").write_bytes(b"".join(heif_items.write(data[8:24], items)))
    before = pillow_heif.open_heif(path).info
    assert all(before[name] for name in ("thumbnails", "aux", "depth_images"))
    copy = register(path).copy(0)
    after = pillow_heif.open_heif(copy).info
    assert not any(after[name] for name in ("thumbnails", "aux", "depth_images"))
    assert not any(item.data[-40:] in copy for item in items if item.kind == b"hvc1")
    gain_map, depth, _ = PICTURES.omissions(path)
    assert "gain map" in gain_map
    assert "depth map" in depth


def test_several_pictures_are_not_cut_to_one(tmp_path, small):
    file = pillow_heif.from_pillow(small)
    file.add_from_pillow(small.rotate(9))
    file.save(tmp_path / "a.heic")
    with pytest.raises(media.UnmarkableError, match="several pictures"):
        PICTURES.plan(tmp_path / "a.heic", "picture")
