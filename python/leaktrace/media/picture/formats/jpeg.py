"""JPEG. Copies are written from the original's own coefficients, so nothing is quantised again."""

import io
import re
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import JpegImagePlugin

from leaktrace.media.picture.formats import jpeg_scans, metadata
from leaktrace.media.picture.formats.jpeg_scans import Coefficients, segment
from leaktrace.media.picture.formats.raster import Raster, check_size, file_bytes, with_channel_axis
from leaktrace.media.protocol import UnmarkableError, UnreadableFileError

_APP0, _APP1, _APP2, _APP13, _APP14, _COMMENT = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xFE
_TABLES, _PROGRESSIVE_FRAME, _START_OF_SCAN = 0xDB, 0xC2, 0xDA
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
_XMP_PREFIX, _PHOTOSHOP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_LONGEST_SEGMENT = 65_533
_MOST_SCANS = 200

# Diagonal by diagonal, in alternating directions.
_ZIGZAG = sorted(range(64), key=lambda i: (i // 8 + i % 8, (i % 8, i // 8)[(i // 8 + i % 8) % 2]))
LOWEST = 3
"""The coefficients that may carry a mark: DC, then the first horizontal and vertical ones."""
# What 8-bit JPEG can code.
_LEAST = np.array([-1024, -1023, -1023], np.int16).reshape(LOWEST, 1, 1)
_BAND_EDGES = (LOWEST, 10, 64)

# jpeglib keeps its library version and its parser's state in globals.
_jpeglib_lock = threading.Lock()


def _open(path: Path) -> tuple[bytes, JpegImagePlugin.JpegImageFile]:
    data = file_bytes(path)
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    check_size(*image.size)
    first_scan = _split_header(data)[1]
    if (end := data.find(b"\xff\xd9", first_scan)) < 0:
        raise UnreadableFileError("it is truncated")
    # Each scan, however short, costs a pass over the whole picture.
    if data.count(b"\xff\xda", first_scan, end) > _MOST_SCANS:
        raise UnreadableFileError(f"it has more than {_MOST_SCANS} scans")
    return data, image


def read_reduced(path: Path, most_pixels: int) -> tuple[Raster, int, tuple[int, int]]:
    """The pixels, reduced while decoding towards `most_pixels`; that factor; the stored size."""
    _, image = _open(path)
    width, height = image.size
    factor = next((f for f in (1, 2, 4) if width * height <= most_pixels * f * f), 8)
    image.draft(None, (max(1, width // factor), max(1, height // factor)))
    pixels = with_channel_axis(np.asarray(image))
    raster = Raster(
        pixels,
        colours=pixels.shape[2],
        encode=None,
        inked=image.mode == "CMYK",
        orientation=metadata.orientation_of(image.info.get("exif", b"")),
    )
    return raster, round(max(width, height) / max(image.size)), (width, height)


def _split_header(data: bytes) -> tuple[list[tuple[int, bytes]], int]:
    """The segments before the first scan, and where that scan starts."""
    segments: list[tuple[int, bytes]] = []
    start = 2
    while found := _MARKER.search(data, start):
        marker = found[1][0]
        if marker == _START_OF_SCAN:
            return segments, found.start()
        start = found.end() + max(2, int.from_bytes(data[found.end() : found.end() + 2]))
        segments.append((marker, data[found.end() + 2 : start]))
    raise UnreadableFileError("it is truncated")


def _clean_metadata(segments: list[tuple[int, bytes]]) -> bytes:
    kept, resources = [], b""
    for marker, body in segments:
        if marker == _APP0 and body.startswith(b"JFIF\0"):
            kept.append(segment(marker, body[:12] + bytes(2)))  # a thumbnail of no pixels
        elif marker == _APP1 and body.startswith(metadata.EXIF_PREFIX):
            exif = metadata.EXIF_PREFIX + metadata.clean_exif(body)
            if len(exif) > _LONGEST_SEGMENT:
                raise UnreadableFileError("its Exif data is damaged")
            kept.append(segment(marker, exif))
        elif marker == _COMMENT or (marker == _APP1 and body.startswith(_XMP_PREFIX)):
            kept.append(segment(marker, metadata.clean_text(body)))
        elif (marker, body[:5]) in ((_APP2, b"ICC_P"), (_APP14, b"Adobe")):
            kept.append(segment(marker, body))
        elif marker == _APP13 and body.startswith(_PHOTOSHOP_PREFIX):
            resources += body.removeprefix(_PHOTOSHOP_PREFIX)
    resources = metadata.clean_photoshop(resources)
    room = _LONGEST_SEGMENT - len(_PHOTOSHOP_PREFIX)
    for start in range(0, len(resources), room):
        kept.append(segment(_APP13, _PHOTOSHOP_PREFIX + resources[start : start + room]))
    return b"".join(kept)


def _read_coefficients(
    segments: list[tuple[int, bytes]], scans: memoryview
) -> list[tuple[Coefficients, Coefficients]]:
    """Each component's rows × columns × 64 coefficients and its table, in natural order."""
    import jpeglib  # type: ignore[import-untyped]

    # jpeglib takes only a path, and only a few metadata segments.
    with tempfile.TemporaryDirectory() as folder, _jpeglib_lock, jpeglib.version("turbo210"):
        bare = Path(folder, "bare.jpg")
        header = b"".join(segment(marker, body) for marker, body in segments if marker < _APP0)
        bare.write_bytes(b"\xff\xd8" + header + scans)
        file = jpeglib.read_dct(bare)
        file.load()
        planes = [getattr(file, name) for name in ("Y", "Cb", "Cr", "K")[: file.num_components]]
        return [
            (plane.reshape(*plane.shape[:2], 64), file.get_component_qt(index).ravel())
            for index, plane in enumerate(planes)
        ]


@dataclass(frozen=True)
class _Component:
    identifier: int
    unit: tuple[int, int]
    """Blocks down and across in a coding unit."""
    lowest: Coefficients
    """`LOWEST` × rows × columns."""

    def dc_by_unit(self, dc: Coefficients) -> Coefficients:
        down, across = self.unit
        padded = np.pad(dc, ((0, -dc.shape[0] % down), (0, -dc.shape[1] % across)), mode="edge")
        units = padded.reshape(-1, down, padded.shape[1] // across, across).swapaxes(1, 2)
        return units.reshape(-1, down * across)

    def lowest_ac_scan(self, lowest: Coefficients) -> bytes:
        return jpeg_scans.ac_scan(self.identifier, lowest[1:].reshape(LOWEST - 1, -1).T, 1)


class JpegTemplate:
    """A JPEG whose lowest brightness coefficients can be moved; the rest is coded once."""

    def __init__(self, path: Path) -> None:
        data, image = _open(path)
        segments, first_scan = _split_header(data)
        planes = _read_coefficients(segments, memoryview(data)[first_scan:])
        sampling = [
            (name, 1, 1) if len(planes) == 1 else (name, v, h) for name, h, v, _ in image.layer
        ]

        transform = image.info.get("adobe_transform")
        named_rgb = bytes(name for name, _, _ in sampling) == b"RGB"
        plain_rgb = "jfif" not in image.info and (
            named_rgb if transform is None else transform == 0
        )
        plain = (len(planes) == 3 and plain_rgb) or (len(planes) == 4 and transform != 2)
        self._marked = 3 if plain else 1
        # YCCK holds the brightness of the inks, which is the picture's darkness.
        self._polarity = -1 if len(planes) == 4 and not plain else 1
        width, height = image.size
        self.blocks = (-(-height // 8), -(-width // 8))
        if any(plane.shape[:2] != self.blocks for plane, _ in planes[: self._marked]):
            # Of subsampled RGB or CMYK, the first plane alone is whole.
            self._marked = 1
        if planes[0][0].shape[:2] != self.blocks:
            raise UnmarkableError("its brightness is subsampled; save it again as a usual JPEG")
        tables = [table[_ZIGZAG] for _, table in planes]
        self.steps = tuple(np.max(tables[: self._marked], axis=0)[:LOWEST].clip(1).tolist())

        frame = bytes([8]) + height.to_bytes(2) + width.to_bytes(2) + bytes([len(planes)])
        distinct = list(dict.fromkeys(_table_bytes(table) for table in tables))
        for (name, down, across), table in zip(sampling, tables, strict=True):
            frame += bytes([name, across << 4 | down, distinct.index(_table_bytes(table))])
        self._header = b"".join(
            [b"\xff\xd8", _clean_metadata(segments)]
            + [
                segment(_TABLES, bytes([(len(t) > 64) << 4 | i]) + t)
                for i, t in enumerate(distinct)
            ]
            + [segment(_PROGRESSIVE_FRAME, frame)]
        )

        self._components: list[_Component] = []
        self._fixed_scans: list[bytes] = []
        for (name, down, across), (plane, _) in zip(sampling, planes, strict=True):
            lowest = np.moveaxis(plane[..., _ZIGZAG[:LOWEST]], -1, 0).copy()
            self._components.append(_Component(name, (down, across), lowest))
            for first, end in pairwise(_BAND_EDGES):
                band = plane.reshape(-1, 64).take(_ZIGZAG[first:end], axis=1)
                self._fixed_scans.append(jpeg_scans.ac_scan(name, band, first))
        self._lowest_scans = [part.lowest_ac_scan(part.lowest) for part in self._components]

    def encode(self, moves: Coefficients) -> list[bytes]:
        """The parts of the file with its first `len(moves)` coefficients moved by whole steps."""
        dc = [part.lowest[0] for part in self._components]
        lowest_scans = list(self._lowest_scans)
        for index, part in enumerate(self._components[: self._marked]):
            moved = part.lowest[: len(moves)] + self._polarity * moves
            moved = moved.clip(_LEAST[: len(moves)], 1023)
            dc[index] = moved[0]
            if len(moves) > 1:
                lowest_scans[index] = part.lowest_ac_scan(moved)
        return [self._header, self._dc_scan(dc), *lowest_scans, *self._fixed_scans, b"\xff\xd9"]

    def _dc_scan(self, dc: Sequence[Coefficients]) -> bytes:
        return jpeg_scans.dc_scan(
            [part.identifier for part in self._components],
            [part.dc_by_unit(values) for part, values in zip(self._components, dc, strict=True)],
        )


def _table_bytes(table: Coefficients) -> bytes:
    return table.astype(">u2" if table.max() > 255 else np.uint8).tobytes()
