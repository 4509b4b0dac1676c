"""What an MP4's movie box says of its sound track, and FFmpeg does not pass on."""

from typing import BinaryIO, NamedTuple

from leaktrace.media.boxes import (
    TAGS,
    TO_SAMPLE_ENTRIES,
    boxed,
    boxes_in,
    children,
    content_of,
    edited,
    found,
    handler_of,
    of_kinds,
    packed,
    replaced,
    split_sample_entry,
)

# In a sample entry: ambisonics, the channels' places, and instructions for downmix and compression.
_RENDERING = (b"SA3D", b"SAND", b"chan", b"chnl", b"dmix", b"udc1", b"udc2", b"udi1", b"udi2")
# Counted from a header's end, since its start has two versions.
_SPEED_AND_VOLUME, _TRACK_VOLUME, _BALANCE = slice(-80, -74), slice(-48, -46), slice(-4, -2)
_AS_IS = b"\0\1\0\0"


class EditListEntry(NamedTuple):
    start: int
    """In the track's units of time, or -1 for a pause."""
    has_own_speed: bool


def movie_in(file: BinaryIO) -> bytes:
    return next((content_of(file, box) for box in boxes_in(file) if box.kind == b"moov"), b"")


def edits_in(movie: bytes) -> list[EditListEntry]:
    """The sound track's edit list."""
    table = found(_sound_track(movie), [b"edts", b"elst"])
    size = 8 if table.startswith(b"\1") else 4
    rows = (table[at : at + 2 * size + 4] for at in range(8, len(table), 2 * size + 4))
    return [
        EditListEntry(int.from_bytes(row[size:-4], signed=True), row[-4:] != _AS_IS) for row in rows
    ]


def unedited_duration(movie: bytes) -> int:
    """Of the sound track, in its units of time."""
    header = found(_sound_track(movie), [b"mdia", b"mdhd"])
    return int.from_bytes(header[24:32] if header.startswith(b"\1") else header[16:20])


def restored(movie: bytes, original: bytes) -> bytes:
    """A copy's movie box with the original's tags, volume and hints for rendering."""
    source = _sound_track(original)

    def restore_track(track: bytes) -> bytes:
        if handler_of(track) != b"soun":
            return track
        track = _with_tags(track, source)
        track = _with_field(track, source, (b"tkhd",), _TRACK_VOLUME)
        track = _with_field(track, source, (b"mdia", b"minf", b"smhd"), _BALANCE)
        described = found(source, TO_SAMPLE_ENTRIES)
        return edited(track, TO_SAMPLE_ENTRIES, lambda table: _with_rendering(table, described))

    movie = _with_field(movie, original, (b"mvhd",), _SPEED_AND_VOLUME)
    return _with_tags(edited(movie, [b"trak"], restore_track), original)


def _with_rendering(table: bytes, original: bytes) -> bytes:
    kind, entry = children(table[8:])[0]
    fields, boxes = split_sample_entry(entry, b"soun")
    sources = children(original[8:])
    hints = split_sample_entry(sources[0].content, b"soun")[1] if sources else []
    hints = [box for box in hints if box.kind in _RENDERING]
    return table[:8] + boxed(kind, fields + packed(replaced(boxes, hints)))


def _with_tags(content: bytes, source: bytes) -> bytes:
    """A track's tags include its loudness (`ludt`)."""
    kept = [box for box in children(content) if box.kind not in TAGS]
    return packed(kept + of_kinds(source, TAGS))


def _with_field(content: bytes, source: bytes, path: tuple[bytes, ...], field: slice) -> bytes:
    value = found(source, path)[field]
    if len(value) != field.stop - field.start:
        return content
    return edited(content, path, lambda old: old[: field.start] + value + old[field.stop :])


def _sound_track(movie: bytes) -> bytes:
    tracks = (box.content for box in of_kinds(movie, [b"trak"]))
    return next((track for track in tracks if handler_of(track) == b"soun"), b"")
