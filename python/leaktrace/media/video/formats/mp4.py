"""The boxes of an MP4 or MOV file that its copies take over byte for byte."""

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from av.stream import Stream

from leaktrace.media.boxes import boxed, boxes_in, content_of
from leaktrace.media.protocol import UnreadableFileError
from leaktrace.media.video.formats.extras import Extras

_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_SPHERICAL = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_C2PA = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
# Tags of the film or of a track. A track's `uuid` holds the first version of the 360° flag.
_TAGS = (b"udta", b"meta", b"uuid")
_APERTURES = b"tapt"
# Boxes of a sample description that do not depend on the codec, and the side data that they give.
_DESCRIPTIONS = {
    b"sv3d": "SPHERICAL",
    b"st3d": "STEREO3D",
    b"vexu": "STEREO3D",
    b"hfov": "",
    b"clap": "",
    b"gama": "",
    b"mdcv": "MASTERING_DISPLAY_METADATA",
    b"clli": "CONTENT_LIGHT_LEVEL",
    b"amve": "AMBIENT_VIEWING_ENVIRONMENT",
    b"colr": "ICC_PROFILE",
    b"SA3D": "",  # ambisonic sound
    b"SAND": "",
}
_ICC = (b"prof", b"rICC")
_SECOND_LAYER = b"lhvC"
_TO_DESCRIPTIONS = (b"mdia", b"minf", b"stbl", b"stsd")
# The bytes of a sample description that come before its boxes. For sound they go by its version.
_VIDEO_FIELDS, _SOUND_FIELDS = 78, {0: 28, 1: 44, 2: 64}


class _Part(NamedTuple):
    kind: bytes
    content: bytes


class _Track(NamedTuple):
    tags: list[_Part]
    description: list[_Part]
    shown_size: bytes
    """The end of the track's header, if a clean aperture makes it differ from the coded size."""


class Mp4Extras(Extras):
    def __init__(self, original: Path) -> None:
        super().__init__(original)
        self.muxer_options = {"use_stream_ids_as_track_ids": "1"}
        self._xmp, movie = b"", None
        with original.open("rb") as file:
            for box in boxes_in(file):
                if box.kind == b"moov" and movie is None:
                    movie = content_of(file, box)
                elif box.kind in _TAGS:
                    self._take_outer(_Part(box.kind, content_of(file, box)))
        if movie is None:
            raise UnreadableFileError("it is damaged or truncated: its index is not whole")
        self._tags = [part for part in _parts(movie) if part.kind in _TAGS]
        tracks = (part.content for part in _parts(movie) if part.kind == b"trak")
        self._tracks = {_id_of(track): _carried(track) for track in tracks}
        described = (part.kind for track in self._tracks.values() for part in track.description)
        self.side_data = {_DESCRIPTIONS[kind] for kind in described}
        tags = (part.content for track in self._tracks.values() for part in track.tags)
        if any(content.startswith(_SPHERICAL) for content in tags):
            self.side_data |= {"SPHERICAL", "STEREO3D"}

    def _take_outer(self, part: _Part) -> None:
        """Other boxes beside the movie describe the original's own bytes, or point into them."""
        if part.content.startswith(_XMP):
            self._xmp = boxed(*part)
        elif part.content.startswith(_C2PA):
            self.lost.append("its Content Credentials, which vouch for the unmarked bytes alone")
        else:
            self.lost.append("a camera's or editor's private notes on the file")

    def prepare(self, tracks: Mapping[Stream, Stream]) -> None:
        for source, track in tracks.items():
            track.id = source.id

    def restore(self, copy: BinaryIO) -> None:
        # FFmpeg writes the movie box last, so changing its size moves no samples.
        box = next(box for box in boxes_in(copy) if box.kind == b"moov")
        parts = [
            _Part(kind, self._restored(content) if kind == b"trak" else content)
            for kind, content in _parts(content_of(copy, box))
        ]
        copy.seek(box.start)
        copy.write(boxed(b"moov", _joined(_replaced(parts, self._tags))) + self._xmp)
        copy.truncate()

    def _restored(self, track: bytes) -> bytes:
        if not (carried := self._tracks.get(_id_of(track))):
            return track
        if carried.description:
            describe = partial(_described, handler=_handler_of(track), extra=carried.description)
            track = _edited(track, _TO_DESCRIPTIONS, describe)
        if carried.shown_size:
            track = _edited(track, [b"tkhd"], lambda header: header[:-8] + carried.shown_size)
        return _joined(_replaced(_parts(track), carried.tags))


def _carried(track: bytes) -> _Track:
    entries = _parts(_found(track, _TO_DESCRIPTIONS)[8:])
    boxes = _split(entries[0].content, _handler_of(track))[1] if entries else []
    # Copies hold one eye's view of a spatial video, and must not claim both.
    unwanted = b"vexu" if any(part.kind == _SECOND_LAYER for part in boxes) else b""
    description = [
        part
        for part in boxes
        if part.kind in _DESCRIPTIONS
        and part.kind != unwanted
        and (part.kind != b"colr" or part.content.startswith(_ICC))
    ]
    is_cropped = any(part.kind == b"clap" for part in description)
    return _Track(
        [part for part in _parts(track) if part.kind in (*_TAGS, _APERTURES)],
        description,
        _found(track, [b"tkhd"])[-8:] if is_cropped else b"",
    )


def _described(table: bytes, handler: bytes, extra: list[_Part]) -> bytes:
    first, *others = _parts(table[8:])
    fields, boxes = _split(first.content, handler)
    # An ICC profile goes beside the colour tags, though both are `colr` boxes.
    tags = [part for part in boxes if part.kind == b"colr" and not part.content.startswith(_ICC)]
    rest = _replaced([part for part in boxes if part not in tags], extra)
    codec, rest = rest[:1], rest[1:]
    entry = _Part(first.kind, fields + _joined([*codec, *tags, *rest]))
    return table[:8] + _joined([entry, *others])


def _split(entry: bytes, handler: bytes) -> tuple[bytes, list[_Part]]:
    """A sample description's fixed fields, and its boxes."""
    sizes = {b"vide": _VIDEO_FIELDS, b"soun": _SOUND_FIELDS.get(int.from_bytes(entry[8:10]))}
    size = sizes.get(handler) or len(entry)
    return entry[:size], _parts(entry[size:])


def _id_of(track: bytes) -> bytes:
    header = _found(track, [b"tkhd"])
    return header[20:24] if header[:1] == b"\1" else header[12:16]


def _handler_of(track: bytes) -> bytes:
    return _found(track, [b"mdia", b"hdlr"])[8:12]


def _parts(content: bytes) -> list[_Part]:
    return [_Part(b.kind, content[b.content : b.stop]) for b in boxes_in(io.BytesIO(content))]


def _joined(parts: list[_Part]) -> bytes:
    return b"".join(boxed(*part) for part in parts)


def _replaced(parts: list[_Part], others: list[_Part]) -> list[_Part]:
    kinds = {part.kind for part in others}
    return [part for part in parts if part.kind not in kinds] + others


def _found(content: bytes, path: Sequence[bytes]) -> bytes:
    for kind in path:
        content = next((part.content for part in _parts(content) if part.kind == kind), b"")
    return content


def _edited(content: bytes, path: Sequence[bytes], edit: Callable[[bytes], bytes]) -> bytes:
    if not path:
        return edit(content)
    return b"".join(
        boxed(kind, _edited(inner, path[1:], edit) if kind == path[0] else inner)
        for kind, inner in _parts(content)
    )
