"""A PDF's images as picture files, which the picture medium can mark and read, and back again."""

import io
from typing import Any, NamedTuple

import numpy as np
import tifffile
from pikepdf import Array, Dictionary, Name, Object, Pdf, Stream, StreamDecodeLevel
from PIL import Image

from leaktrace.media.document.formats import pdfium
from leaktrace.media.document.formats.content import decoded
from leaktrace.media.document.formats.pages import image_size
from leaktrace.media.document.formats.writing import deflated
from leaktrace.media.imaging.raster import Pixels, check_size, with_channel_axis

_CHANNELS = {"/DeviceGray": 1, "/CalGray": 1, "/DeviceRGB": 3, "/CalRGB": 3, "/DeviceCMYK": 4}
_PHOTOMETRIC = {1: "minisblack", 3: "rgb", 4: "separated"}


def _filters(image: Object) -> list[str]:
    given = image.get(Name.Filter)
    return [str(each) for each in (given if isinstance(given, Array) else [given] if given else [])]


def _is_jpeg(image: Object) -> bool:
    return _filters(image)[-1:] == ["/DCTDecode"]


def _is_indexed(space: Object | None) -> bool:
    return isinstance(space, Array) and len(space) == 4 and space[0] == Name.Indexed


def _is_bilevel(image: Object) -> bool:
    if image.get(Name.ImageMask):
        return True
    return image.get(Name.BitsPerComponent) == 1 and _channels(image.get(Name.ColorSpace)) == 1


def _channels(space: Any) -> int | None:
    """None unless larger samples are plainly lighter, or are more ink."""
    if isinstance(space, Array) and space[0] == Name.ICCBased:
        return int(space[1].N)
    return _CHANNELS.get(str(space[0] if isinstance(space, Array) else space))


def is_markable(image: Any) -> bool:
    """Whether it can be written again with other pixels, and nothing else changed."""
    space, filters = image.get(Name.ColorSpace), _filters(image)
    if "/JPXDecode" in filters or isinstance(image.get(Name.Mask), Array):
        return False
    if _is_bilevel(image):
        return True
    decode, bits = list(image.get(Name.Decode, ())), image.get(Name.BitsPerComponent)
    if _is_indexed(space):
        is_plain = decode in ([], [0, 2**bits - 1]) and not _is_jpeg(image)
        return is_plain and _channels(space[1]) is not None and _is_unpacked_by_qpdf(image)
    # Adobe's CMYK JPEGs are stored inverted, and say so themselves.
    is_plain = decode in ([], [0, 1] * (len(decode) // 2)) or (len(decode) == 8 and _is_jpeg(image))
    return is_plain and bits == 8 and _channels(space) is not None


def _is_unpacked_by_qpdf(image: Object) -> bool:
    return not {"/CCITTFaxDecode", "/JBIG2Decode"} & set(_filters(image))


def picture_file(image: Object) -> bytes:
    """A markable image's own samples, or else the image as it is seen."""
    check_size(*image_size(image))
    if _is_jpeg(image):
        return _jpeg_of(image)
    buffer = io.BytesIO()
    if not is_markable(image):
        Image.fromarray(pdfium.image_pixels(image)).save(buffer, "PNG", compress_level=1)
    elif _is_bilevel(image):
        Image.fromarray(pdfium.image_pixels(image, as_stored=True) > 127).save(buffer, "PNG")
    else:
        samples = _samples(image)
        tifffile.imwrite(buffer, samples.squeeze(), photometric=_PHOTOMETRIC[samples.shape[2]])
    return buffer.getvalue()


def _jpeg_of(image: Object) -> bytes:
    """It may lie under further filters."""
    if not (outer := _filters(image)[:-1]):
        return image.read_raw_bytes()
    with Pdf.new() as scratch:
        wrapped = Stream(scratch, image.read_raw_bytes(), Filter=Array(map(Name, outer)))
        return wrapped.read_bytes(StreamDecodeLevel.specialized)


def _samples(image: Object) -> Pixels:
    """Rows × columns × channels. A palette's indices give way to its colours."""
    (width, height), space = image_size(image), image.ColorSpace
    data = np.frombuffer(decoded(image), np.uint8)
    if not _is_indexed(space):
        return data[: height * width * (_channels(space) or 1)].reshape(height, width, -1)
    bits, channels = int(image.BitsPerComponent), _channels(space[1]) or 1
    rows = data[: height * -(-width * bits // 8)].reshape(height, -1, 1)
    shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    indices = (rows >> shifts & 2**bits - 1).reshape(height, -1)[:, :width]
    table = decoded(space[3]) if isinstance(space[3], Stream) else bytes(space[3])
    colours = np.frombuffer(table.ljust(256 * channels, b"\0"), np.uint8, 256 * channels)
    return np.asarray(colours.reshape(256, channels)[indices.clip(0, int(space[2]))])


class CodedImage(NamedTuple):
    data: bytes
    filter: str
    parameters: dict[str, int]


def coded(file: bytes) -> CodedImage:
    """From a marked copy of a `picture_file`."""
    if file.startswith(b"\xff\xd8"):
        return CodedImage(file, "/DCTDecode", {})
    if file.startswith(b"\x89PNG"):
        return _as_fax(np.asarray(Image.open(io.BytesIO(file), formats=["PNG"]).convert("1")))
    samples = with_channel_axis(tifffile.imread(io.BytesIO(file)))
    rows = samples.reshape(len(samples), -1)
    # PNG's filter "up" suits photos, and none suits flat colours.
    plain, filtered = (
        deflated(np.pad(each, ((0, 0), (1, 0)), constant_values=kind).tobytes())
        for kind, each in ((0, rows), (2, np.diff(rows, axis=0, prepend=np.uint8(0))))
    )
    layout = {"/Predictor": 15, "/Columns": samples.shape[1], "/Colors": samples.shape[2]}
    return CodedImage(min(plain, filtered, key=len), "/FlateDecode", layout)


def _as_fax(samples: Pixels) -> CodedImage:
    """In a fax's coding, as Pillow writes it, a bit of 1 is black. In a PDF's it is white."""
    buffer = io.BytesIO()
    Image.fromarray(~samples).save(buffer, "TIFF", compression="group4", strip_size=2**31 - 1)
    with tifffile.TiffFile(io.BytesIO(buffer.getvalue())) as file:
        (start,), (size,) = file.pages.first.dataoffsets, file.pages.first.databytecounts
    layout = {"/K": -1, "/Columns": samples.shape[1], "/Rows": len(samples)}
    return CodedImage(buffer.getvalue()[start : start + size], "/CCITTFaxDecode", layout)


def replace(image: Any, new: CodedImage) -> None:
    if new.filter == "/DCTDecode":  # Its parameters may say how its colours are coded.
        given = image.get(Name.DecodeParms)
        own = given[-1] if isinstance(given, Array) and len(given) else given
        image.write(new.data, filter=Name.DCTDecode, decode_parms=own or None)
        return
    if _is_indexed(image.get(Name.ColorSpace)):
        image.ColorSpace, image.BitsPerComponent = image.ColorSpace[1], 8
        if Name.Decode in image:
            del image[Name.Decode]
    image.write(new.data, filter=Name(new.filter), decode_parms=Dictionary(new.parameters))
