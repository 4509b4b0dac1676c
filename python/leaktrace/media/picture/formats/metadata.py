"""Metadata without the pictures that hide in it: a preview would be an unmarked original.

What is known to describe the picture is kept. What is opaque may hold a picture, and is dropped.
"""

import re
import struct

from leaktrace.media.picture.formats import directories
from leaktrace.media.picture.formats.directories import Directory, Field

EXIF_PREFIX = b"Exif\0\0"

_ORIENTATION, _XMP, _PHOTOSHOP, _ICC = 274, 700, 34377, 34675
_DESCRIPTIVE_TAGS = {
    *(269, 270, 271, 272, 285, 305, 306, 315, 316, 33432),  # names, captions, dates, rights
    *(_ORIENTATION, 282, 283, 286, 287, 296),  # resolution and position
    *(290, 291, 301, 318, 319, 332, 333, 334, 336, 337, 342, _ICC),  # colour
    *(_XMP, 33723, _PHOTOSHOP),  # with IPTC
    *(18246, 18249, 40091, 40092, 40093, 40094, 40095),  # Windows ratings and captions
    *(33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113),  # GeoTIFF
}
# These describe the compressed data in a JPEG, but would misdescribe a TIFF written anew.
_EXIF_ONLY_TAGS = {529, 531, 532}
_MAKER_NOTE, _USER_COMMENT = 37500, 37510
_TEXT_KINDS = (2, 129)
_LONGEST_OPAQUE_VALUE = 256

# Resolution, caption, IPTC, copyright flag, URL, IPTC digest, saved paths and clipping path.
_PHOTOSHOP_RESOURCES = {1005, 1008, 1028, 1034, 1035, 1061, *range(2000, 2998), 2999}

_XMP_THUMBNAILS = re.compile(rb"<(\w{1,20}:Thumbnails)>.*?(?:</\1>|\Z)", re.DOTALL)
# What tells a viewer to look for a gain map or a clip after the picture, where a copy has none.
_XMP_APPENDED = re.compile(
    rb"<(Container:Directory)>.*?(?:</\1>|\Z)"
    rb'|\s(?:hdrgm:Version|G?Camera:(?:MotionPhoto|MicroVideo)\w*)="[^"]{,40}"',
    re.DOTALL,
)
# Base64, hex or URL-encoded data: one long word, or many long lines without a space.
_ENCODED_DATA = re.compile(
    rb"(?<![\w+/=%])(?:[\w+/=%]{400,}+|(?:[\w+/=]{60,}+(?:&#xA;|&#xD;|&#10;|\s)*+){6,}[\w+/=]*)"
)


def clean_text(text: bytes) -> bytes:
    """XMP or free text, less its thumbnails and any other encoded data."""
    return _ENCODED_DATA.sub(b"", _XMP_THUMBNAILS.sub(b"", _XMP_APPENDED.sub(b"", text)))


def clean_photoshop(resources: bytes) -> bytes:
    """Photoshop's image resources, less thumbnails and everything about layers."""
    kept = bytearray()
    start = 0
    while resources[start : start + 4] == b"8BIM" and start + 12 <= len(resources):
        number, name_length = struct.unpack_from(">HB", resources, start + 4)
        body = start + 6 + (name_length + 2) // 2 * 2 + 4
        size = int.from_bytes(resources[body - 4 : body])
        end = body + size + size % 2
        if number in _PHOTOSHOP_RESOURCES and body + size <= len(resources):
            kept += resources[start:end].ljust(end - start, b"\0")
        start = end
    return bytes(kept)


def descriptive_fields(directory: Directory) -> Directory:
    """The fields of a picture's first directory that belong in a copy."""
    kept: Directory = {}
    for tag, field in directory.items():
        if isinstance(field, dict):
            kept[tag] = _transparent_fields(field)
        elif tag == _XMP:
            kept[tag] = Field(field.kind, clean_text(bytes(field.value)))
        elif tag == _PHOTOSHOP:
            kept[tag] = Field(7, clean_photoshop(bytes(field.value)))
        elif tag in _DESCRIPTIVE_TAGS:
            kept[tag] = field
    return {tag: field for tag, field in kept.items() if isinstance(field, dict) or field.value}


def _transparent_fields(directory: Directory) -> Directory:
    return {
        tag: _transparent_fields(field) if isinstance(field, dict) else field
        for tag, field in directory.items()
        if isinstance(field, dict)
        or tag == _USER_COMMENT
        or (
            tag != _MAKER_NOTE
            and len(field.value) <= (4096 if field.kind in _TEXT_KINDS else _LONGEST_OPAQUE_VALUE)
        )
    }


def clean_exif(exif: bytes) -> bytes:
    """Exif from its TIFF header on, less its thumbnail and maker note."""
    exif = exif.removeprefix(EXIF_PREFIX)
    order = directories.byte_order(exif)
    fields = directories.read_first(exif)
    kept = descriptive_fields(fields) | {tag: fields[tag] for tag in _EXIF_ONLY_TAGS & set(fields)}
    return directories.header(order, 8) + directories.serialize(kept, order, 8)


def orientation_of(exif: bytes) -> int:
    exif = exif.removeprefix(EXIF_PREFIX)
    field = directories.read_first(exif).get(_ORIENTATION)
    if not isinstance(field, Field):
        return 1
    value = int.from_bytes(field.value, "little" if exif[:2] == b"II" else "big")
    return value if 1 <= value <= 8 else 1
