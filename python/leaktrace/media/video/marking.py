"""Writing copies: the video is marked and encoded again, and all else is copied as it is."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import av
import numpy as np
from av import Packet, VideoFrame
from av.stream import Disposition, Stream
from numpy.typing import NDArray

from leaktrace.media import containers
from leaktrace.media.protocol import Advance, MarkedWork, UnmarkableError, unwatched
from leaktrace.media.video.embedding import Embedder, marked
from leaktrace.media.video.encoding import Form
from leaktrace.media.video.frames import Film
from leaktrace.media.video.pattern import pattern_of

# Decoding and masking are then a small share of the work, and an interruption loses little.
_COPIES_AT_ONCE = 4
# An encoder's frames in waiting, with its tables.
_BYTES_A_PIXEL = 220


@dataclass(frozen=True)
class Opening:
    """What must be known of a file before a copy of it can begin."""

    muxer: str
    first: VideoFrame
    covers: dict[int, bytes]
    """By the number of their track."""

    @classmethod
    def of(cls, path: Path) -> Self:
        covers = {}

        def keep_cover(packet: "Packet[Stream]") -> None:
            if packet.size and packet.stream.disposition & Disposition.attached_pic:
                covers[packet.stream.index] = bytes(packet)

        with containers.decoding(path), Film(path) as film:
            return cls(_muxer_for(film, path), film.first_frame(keep_cover).picture, covers)


def _muxer_for(film: Film, path: Path) -> str:
    # One demuxer reads both MP4 and MOV, and one both MKV and WebM, which cannot hold H.264.
    with path.open("rb") as file:
        demuxer, head = film.container.format.name, file.read(64)
    if demuxer.startswith("mov"):
        return "mp4" if head[4:8] == b"ftyp" and head[8:10] != b"qt" else "mov"
    if demuxer.startswith("matroska") and b"matroska" in head:
        return "matroska"
    raise UnmarkableError("it is not an MP4, MOV or MKV file; save it as one")


class Copy:
    """One file being written."""

    def __init__(self, film: Film, opening: Opening, destination: BinaryIO, threads: int) -> None:
        muxer, first = opening.muxer, opening.first
        # Cameras name their tags as "com.apple.quicktime.make", which needs another kind of box.
        named = muxer != "matroska" and any("." in name for name in film.container.metadata)
        options = {"movflags": "use_metadata_tags"} if named else {}
        self._container = containers.start_copy(film.container, destination, muxer, options)
        self._tracks: dict[int, Stream] = {}
        for source in film.container.streams:
            if source is film.track:
                self._video = Form.like(film, first).add_track(
                    self._container, film, first, threads
                )
                track: Stream = self._video
            elif source.type == "data":  # The muxer makes chapter and timecode tracks anew.
                continue
            elif source.index in opening.covers and muxer == "matroska":  # It attaches them.
                name, kind = (source.metadata[tag] for tag in ("filename", "mimetype"))
                self._container.add_attachment(name, kind, opening.covers[source.index])
                continue
            elif source.type == "video" and source.index not in opening.covers:
                raise UnmarkableError("it has a second video track, which would go out unmarked")
            else:
                track = self._tracks[source.index] = containers.copy_track(source, self._container)
            containers.copy_labels(source, track)

    def start(self) -> None:
        """Open the encoder and write the header, as the first packet would."""
        try:
            self._container.start_encoding()
        except av.FFmpegError as error:
            raise UnmarkableError(
                f"its tracks cannot be written again ({error.strerror})"
            ) from error

    def encode(self, picture: VideoFrame | None) -> None:
        self._container.mux(self._video.encode(picture))

    def pass_on(self, packet: "Packet[Stream]", index: int) -> None:
        if index in self._tracks:
            packet.stream = self._tracks[index]
            self._container.mux(packet)

    def close(self) -> None:
        self._container.close()


class VideoMarker:
    copies_at_once = _COPIES_AT_ONCE

    def __init__(self, work: MarkedWork) -> None:
        self._work = work
        self._opening = Opening.of(work.original)
        pixels = self._opening.first.width * self._opening.first.height
        self.bytes_per_call = _COPIES_AT_ONCE * _BYTES_A_PIXEL * pixels

    def write_copies(
        self,
        codewords: NDArray[np.uint8],
        destinations: Sequence[BinaryIO],
        threads: int = 1,
        advance: Advance = unwatched,
    ) -> None:
        original, embedder = self._work.original, Embedder(pattern_of(self._work), codewords)
        with containers.decoding(original), Film(original, threads) as film, ExitStack() as stack:
            copies = [
                stack.enter_context(closing(Copy(film, self._opening, file, threads)))
                for file in destinations
            ]

            def pass_on(packet: "Packet[Stream]") -> None:
                index = packet.stream.index
                for copy in copies if packet.size else ():
                    copy.pass_on(packet, index)

            form = Form.like(film, self._opening.first)
            for frame in film.frames(pass_on):
                pictures = marked(frame, embedder.marks(frame), form)
                for copy, picture in zip(copies, pictures, strict=True):
                    copy.encode(picture)
                advance(film.share_before(frame))
            for copy in copies:
                copy.encode(None)
