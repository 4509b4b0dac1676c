"""Writing copies: the video is marked and encoded again, and all else is copied as it is."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO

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


def muxer_for(film: Film, path: Path) -> str:
    """The format in which copies of a file are written."""
    demuxer = film.container.format.name
    if demuxer.startswith("mov"):
        return "mov" if film.container.metadata.get("major_brand", "qt").startswith("qt") else "mp4"
    with path.open("rb") as file:  # FFmpeg does not tell WebM, which cannot hold H.264, from MKV.
        if demuxer.startswith("matroska") and b"matroska" in file.read(64):
            return "matroska"
    raise UnmarkableError("it is not an MP4, MOV or MKV file; save it as one")


class Copy:
    """One file being written."""

    def __init__(
        self, film: Film, first: VideoFrame, muxer: str, destination: BinaryIO, threads: int
    ) -> None:
        self._container = containers.start_copy(film.container, destination, muxer)
        self._tracks: dict[int, Stream] = {}
        for source in film.container.streams:
            if source is film.track:
                self._video = Form.like(film, first).add_track(
                    self._container, film, first, threads
                )
                track: Stream = self._video
            elif source.type == "data":  # The muxer makes chapter and timecode tracks anew.
                continue
            elif source.type == "video" and not source.disposition & Disposition.attached_pic:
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
        with containers.decoding(work.original), Film(work.original) as film:
            self._muxer = muxer_for(film, work.original)
            self._first = next(film.frames()).picture
        pixels = self._first.width * self._first.height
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
                stack.enter_context(closing(Copy(film, self._first, self._muxer, file, threads)))
                for file in destinations
            ]

            def pass_on(packet: "Packet[Stream]") -> None:
                index = packet.stream.index
                for copy in copies if packet.size else ():
                    copy.pass_on(packet, index)

            form = Form.like(film, self._first)
            for frame in film.frames(pass_on):
                pictures = marked(frame, embedder.marks(frame), form)
                for copy, picture in zip(copies, pictures, strict=True):
                    copy.encode(picture)
                advance(film.share_before(frame))
            for copy in copies:
                copy.encode(None)
