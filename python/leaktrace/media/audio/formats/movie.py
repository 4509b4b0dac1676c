"""What an MP4's movie box says of its sound track, and FFmpeg does not pass on."""

import io
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from leaktrace.media.boxes import boxed, boxes_in, content_of

_Boxes = list[tuple[bytes, bytes]]
"""Each box's kind and content."""

# A track's tags include its loudness (`ludt`).
_TAGS = (b"udta", b"meta", b"uuid")
# In a sample entry: ambisonics, the channels' places, and instructions for downmix and compression.
_RENDERING = (b"SA3D", b"SAND", b"chan", b"chnl", b"dmix", b"udc1", b"udc2", b"udi1", b"udi2")
_TO_SAMPLE_ENTRY = (b"mdia", b"minf", b"stbl", b"stsd")
# Counted from a header's end, since its start has two versions.
_SPEED_AND_VOLUME, _TRACK_VOLUME, _BALANCE = slice(-80, -74), slice(-48, -46), slice(-4, -2)
_AS_IS = b"\0\1\0\0"


class Edit(NamedTuple):
    start: int
    """In the track's units of time, or -1 for a pause."""
    has_own_speed: bool


def movie_in(file: BinaryIO) -> bytes:
    return next((content_of(file, box) for box in boxes_in(file) if box.kind == b"moov"), b"")


def edits_in(movie: bytes) -> list[Edit]:
    """The sound track's edit list."""
    table = _find(_sound_track(movie), b"edts", b"elst")
    size = 8 if table.startswith(b"\1") else 4
    rows = (table[at : at + 2 * size + 4] for at in range(8, len(table), 2 * size + 4))
    return [Edit(int.from_bytes(row[size:-4], signed=True), row[-4:] != _AS_IS) for row in rows]


def unedited_duration(movie: bytes) -> int:
    """Of the sound track, in its units of time."""
    header = _find(_sound_track(movie), b"mdia", b"mdhd")
    return int.from_bytes(header[24:32] if header.startswith(b"\1") else header[16:20])


def restored(movie: bytes, original: bytes) -> bytes:
    """A copy's movie box with the original's tags, volume and hints for rendering."""
    source = _sound_track(original)

    def restore_track(track: bytes) -> bytes:
        if not _is_sound(track):
            return track
        track = _with_boxes(track, source, _TAGS)
        track = _with_field(track, source, (b"tkhd",), _TRACK_VOLUME)
        track = _with_field(track, source, (b"mdia", b"minf", b"smhd"), _BALANCE)
        described = _find(source, *_TO_SAMPLE_ENTRY)
        return _changed(track, _TO_SAMPLE_ENTRY, lambda table: _with_rendering(table, described))

    movie = _with_field(movie, original, (b"mvhd",), _SPEED_AND_VOLUME)
    return _with_boxes(_changed(movie, (b"trak",), restore_track), original, _TAGS)


def _with_rendering(table: bytes, original: bytes) -> bytes:
    kind, fields, boxes = _sample_entry(table)
    source = _sample_entry(original)[2]
    present = tuple(each for each, _ in _split(source) if each in _RENDERING)
    return table[:8] + boxed(kind, fields + _with_boxes(boxes, source, present))


def _sample_entry(table: bytes) -> tuple[bytes, bytes, bytes]:
    """The first entry's kind, fields and boxes. QuickTime's later versions have more fields."""
    kind, entry = next(iter(_split(table[8:])), (b"", b""))
    size = {b"\0\1": 44, b"\0\2": 64}.get(entry[8:10], 28)
    return kind, entry[:size], entry[size:]


def _with_boxes(content: bytes, source: bytes, kinds: tuple[bytes, ...]) -> bytes:
    kept = [box for box in _split(content) if box[0] not in kinds]
    return _joined(kept + [box for box in _split(source) if box[0] in kinds])


def _with_field(content: bytes, source: bytes, path: tuple[bytes, ...], field: slice) -> bytes:
    value = _find(source, *path)[field]
    if len(value) != field.stop - field.start:
        return content
    return _changed(content, path, lambda old: old[: field.start] + value + old[field.stop :])


def _changed(content: bytes, path: tuple[bytes, ...], change: Callable[[bytes], bytes]) -> bytes:
    if not path:
        return change(content)
    return _joined(
        [
            (kind, _changed(inner, path[1:], change) if kind == path[0] else inner)
            for kind, inner in _split(content)
        ]
    )


def _sound_track(movie: bytes) -> bytes:
    tracks = (content for kind, content in _split(movie) if kind == b"trak")
    return next(filter(_is_sound, tracks), b"")


def _is_sound(track: bytes) -> bool:
    return _find(track, b"mdia", b"hdlr")[8:12] == b"soun"


def _find(content: bytes, *path: bytes) -> bytes:
    for wanted in path:
        content = next((inner for kind, inner in _split(content) if kind == wanted), b"")
    return content


def _split(content: bytes) -> _Boxes:
    return [(box.kind, content[box.content : box.stop]) for box in boxes_in(io.BytesIO(content))]


def _joined(boxes: _Boxes) -> bytes:
    return b"".join(boxed(*box) for box in boxes)
