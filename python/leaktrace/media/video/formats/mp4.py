"""The boxes of an MP4 or MOV file that its copies take over byte for byte."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from av.stream import Stream

from leaktrace.media.boxes import (
    TAGS,
    TO_SAMPLE_ENTRIES,
    LoadedBox,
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
from leaktrace.media.protocol import UnreadableFileError
from leaktrace.media.video.formats.extras import Extras

_XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
# In a track's `uuid` box, this is the first version of the 360° flag.
_SPHERICAL = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_C2PA = bytes.fromhex("d8fec3d61b0e483c92975828877ec481")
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


class _TrackBoxes(NamedTuple):
    tags: list[LoadedBox]
    description: list[LoadedBox]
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
                elif box.kind in TAGS:
                    self._take_outer(LoadedBox(box.kind, content_of(file, box)))
        if movie is None:
            raise UnreadableFileError("it is damaged or truncated: its index is not whole")
        self._tags = of_kinds(movie, TAGS)
        tracks = (part.content for part in of_kinds(movie, [b"trak"]))
        self._tracks = {_id_of(track): _carried(track) for track in tracks}
        described = (part.kind for track in self._tracks.values() for part in track.description)
        self.side_data = {_DESCRIPTIONS[kind] for kind in described}
        tags = (part.content for track in self._tracks.values() for part in track.tags)
        if any(content.startswith(_SPHERICAL) for content in tags):
            self.side_data |= {"SPHERICAL", "STEREO3D"}

    def _take_outer(self, part: LoadedBox) -> None:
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
            LoadedBox(kind, self._restored(content) if kind == b"trak" else content)
            for kind, content in children(content_of(copy, box))
        ]
        copy.seek(box.start)
        copy.write(boxed(b"moov", packed(replaced(parts, self._tags))) + self._xmp)
        copy.truncate()

    def _restored(self, track: bytes) -> bytes:
        if not (carried := self._tracks.get(_id_of(track))):
            return track
        if carried.description:
            describe = partial(_described, handler=handler_of(track), extra=carried.description)
            track = edited(track, TO_SAMPLE_ENTRIES, describe)
        if carried.shown_size:
            track = edited(track, [b"tkhd"], lambda header: header[:-8] + carried.shown_size)
        return packed(replaced(children(track), carried.tags))


def _carried(track: bytes) -> _TrackBoxes:
    entries = children(found(track, TO_SAMPLE_ENTRIES)[8:])
    boxes = split_sample_entry(entries[0].content, handler_of(track))[1] if entries else []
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
    return _TrackBoxes(
        of_kinds(track, (*TAGS, _APERTURES)),
        description,
        found(track, [b"tkhd"])[-8:] if is_cropped else b"",
    )


def _described(table: bytes, handler: bytes, extra: list[LoadedBox]) -> bytes:
    first, *others = children(table[8:])
    fields, boxes = split_sample_entry(first.content, handler)
    # An ICC profile goes beside the colour tags, though both are `colr` boxes.
    tags = [part for part in boxes if part.kind == b"colr" and not part.content.startswith(_ICC)]
    rest = replaced([part for part in boxes if part not in tags], extra)
    codec, rest = rest[:1], rest[1:]
    entry = LoadedBox(first.kind, fields + packed([*codec, *tags, *rest]))
    return table[:8] + packed([entry, *others])


def _id_of(track: bytes) -> bytes:
    header = found(track, [b"tkhd"])
    return header[20:24] if header[:1] == b"\1" else header[12:16]
