"""Copies keep what describes a picture, and lose every other picture inside the file."""

import base64
import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin

from leaktrace import media

PICTURES = media.medium_named("picture")
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ARTIST, EXIF, GPS, MAKER_NOTE, TAKEN = 315, 34665, 34853, 37500, 36867


@pytest.fixture(scope="module")
def preview(photo) -> bytes:
    buffer = io.BytesIO()
    photo.resize((80, 80)).save(buffer, "JPEG")
    return buffer.getvalue()


def exif_with(preview: bytes) -> bytes:
    exif = Image.Exif()
    exif[ARTIST] = "The Studio"
    exif[EXIF] = {TAKEN: "2020:01:02 03:04:05", MAKER_NOTE: preview}
    exif[GPS] = {1: "N", 2: (51.0, 30.0, 0.5)}
    tiff = bytearray(exif.tobytes()[6:])
    order = "<" if tiff[:2] == b"II" else ">"
    link = 10 + 12 * struct.unpack_from(order + "H", tiff, 8)[0]
    struct.pack_into(order + "I", tiff, link, len(tiff))
    thumbnail = (2, 513, 4, 1, len(tiff) + 30, 514, 4, 1, len(preview), 0)
    return b"Exif\0\0" + tiff + struct.pack(order + "H HHII HHII I", *thumbnail) + preview


def xmp_with(preview: bytes) -> bytes:
    lines = base64.encodebytes(preview).replace(b"\n", b"&#xA;")
    return (
        b'<x:xmpmeta><rdf:Description GImage:Data="%s"><dc:rights>Ours</dc:rights>'
        b"<xmp:Thumbnails><xmpGImg:image>%s</xmpGImg:image></xmp:Thumbnails>"
        b"<other:picture>%s</other:picture></rdf:Description></x:xmpmeta>"
    ) % (base64.b64encode(preview), lines, lines)


def resources_with(preview: bytes) -> bytes:
    return b"".join(
        b"8BIM" + struct.pack(">HHI", number, 0, len(body)) + body + bytes(len(body) % 2)
        for number, body in ((1036, bytes(28) + preview), (1028, b"\x1c\x02\x78\x00\x06A rock"))
    )


def assert_no_preview(data: bytes, preview: bytes) -> None:
    for form in preview, base64.b64encode(preview), preview.hex().encode():
        assert all(
            form[at : at + 16] not in data for at in range(len(form) // 2, len(form) - 16, 50)
        )


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_description_stays_and_previews_go(tmp_path, small, register, preview, suffix):
    options = {"icc_profile": ICC, "exif": exif_with(preview), "xmp": xmp_with(preview)}
    if suffix == "png":
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", xmp_with(preview).decode())
    if suffix == "tif":
        options["tiffinfo"] = Image.Exif()
        options["tiffinfo"].load(options.pop("exif"))
        options["tiffinfo"][700] = xmp_with(preview)
        options["tiffinfo"][34377] = resources_with(preview)
        options["tiffinfo"][37724] = b"Adobe Photoshop Document Data Block\0" + preview
    small.save(path := tmp_path / f"a.{suffix}", **options)
    assert preview in path.read_bytes()
    work = register(path)
    copy = work.image(0)
    assert_no_preview(work.copy(0), preview)
    exif = copy.getexif()
    assert exif[ARTIST] == "The Studio"
    assert exif.get_ifd(EXIF) == {TAKEN: "2020:01:02 03:04:05"}
    assert exif.get_ifd(GPS)[2] == (51, 30, 0.5)
    assert copy.info["icc_profile"] == ICC
    assert b"<dc:rights>Ours</dc:rights>" in copy.info["xmp"]
    assert copy.info["xmp"].endswith(b"</rdf:Description></x:xmpmeta>")
    assert copy.info == work.image(1).info


def test_jpeg_segments(tmp_path, small, register, preview):
    def segment(marker: int, body: bytes) -> bytes:
        return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body

    extra = segment(0xE0, b"JFXX\0\x10" + preview) + segment(0xEB, b"JP" + preview) * 20
    extra += segment(0xED, b"Photoshop 3.0\0" + resources_with(preview)) + segment(0xE5, b"x") * 80
    small.save(path := tmp_path / "a.jpg", extra=extra, comment="Embargoed", dpi=(300, 300))
    path.write_bytes(path.read_bytes() + preview)
    work = register(path)
    copy = work.image(0)
    assert_no_preview(work.copy(0), preview)
    assert (copy.info["comment"], copy.info["dpi"]) == (b"Embargoed", (300, 300))
    assert IptcImagePlugin.getiptcinfo(copy) == {(2, 120): b"A rock"}
    assert copy.quantization == Image.open(path).quantization


def test_second_picture_of_a_multi_picture_jpeg_goes(tmp_path, small, register):
    small.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[small])
    assert register(tmp_path / "a.jpg").copy(0).count(b"\xff\xd8\xff") == 1
    (sentence,) = PICTURES.omissions(tmp_path / "a.jpg")
    assert "further pictures" in sentence


@pytest.mark.parametrize(
    ("claim", "word"), [(b'hdrgm:Version="1.0"', "gain map"), (b'GCamera:MotionPhoto="1"', "clip")]
)
def test_what_follows_a_jpeg_is_reported_and_not_promised(tmp_path, small, register, claim, word):
    sphere = b'GPano:ProjectionType="equirectangular"'
    listing = b"<Container:Directory><rdf:Seq/></Container:Directory>"
    xmp = b"<rdf:Description %s %s>%s</rdf:Description>" % (sphere, claim, listing)
    small.save(path := tmp_path / "a.jpg", xmp=xmp)
    (sentence,) = PICTURES.omissions(path)
    assert word in sentence
    assert register(path).image(0).info["xmp"] == b"<rdf:Description %s></rdf:Description>" % sphere


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_a_plain_picture_has_nothing_to_report(tmp_path, small, suffix):
    small.save(path := tmp_path / f"a.{suffix}", lossless=True)
    assert PICTURES.omissions(path) == []


@pytest.mark.parametrize("suffix", ["webp", "gif", "avif"])
def test_a_lossy_format_reports_the_psnr_of_its_copies(tmp_path, small, register, psnr, suffix):
    small.save(path := tmp_path / f"a.{suffix}")
    (sentence,) = PICTURES.omissions(path)
    reached = psnr(register(path).image(0).convert("RGB"), Image.open(path).convert("RGB"))
    assert int(sentence.split("about ")[1][:2]) == pytest.approx(reached, abs=1)


def test_png_colour_chunks_stay(tmp_path, small, register):
    def chunk(kind, body):
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    indexed = small.quantize()
    indexed.save(path := tmp_path / "a.png")
    data, colour = (
        path.read_bytes(),
        chunk(b"gAMA", bytes([0, 0, 200, 0])) + chunk(b"cICP", b"\t\x10\0\1"),
    )
    at = data.index(b"IDAT") - 4
    path.write_bytes(data[:33] + colour + data[33:at] + chunk(b"bKGD", b"\2") + data[at:])
    background = chunk(b"bKGD", struct.pack(">3H", *indexed.getpalette()[6:9]))
    assert colour + background in register(path).copy(0)


def test_png_text_and_private_chunks(tmp_path, small, register, preview):
    exif = exif_with(preview)
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", "Launch day", zip=True)
    info.add_text("source", base64.b64encode(preview).decode(), zip=True)
    info.add_text("Raw profile type exif", f"\nexif\n{len(exif):8}\n{exif.hex()}\n")
    info.add(b"mkBT", preview)
    small.save(tmp_path / "a.png", pnginfo=info)
    work = register(tmp_path / "a.png")
    assert_no_preview(work.copy(0), preview)
    assert set(work.image(0).text) == {"Title", "Raw profile type exif"}
    assert work.image(0).text["Title"] == "Launch day"
    assert work.image(0).getexif()[ARTIST] == "The Studio"


def test_tiff_overviews_and_spare_channels_go(tmp_path, small, register):
    pixels = np.dstack([small, small.convert("L")])
    options = {"photometric": "rgb", "extrasamples": ["unspecified"]}
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(pixels, subifds=1, resolution=(300, 300), **options)
        file.write(pixels[::2, ::2], subfiletype=1, **options)
        file.write(pixels[::4, ::4], subfiletype=1, **options)
    copy = tifffile.TiffFile(io.BytesIO(register(tmp_path / "a.tif").copy(0)))
    (page,) = copy.pages
    assert (page.shape, page.subifds) == ((small.height, small.width, 3), None)
    assert page.resolution == (300, 300)
    (sentence,) = PICTURES.omissions(tmp_path / "a.tif")
    assert "extra channels" in sentence
