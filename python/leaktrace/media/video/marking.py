"""Writing copies: the video is marked and encoded again, and all else is copied as it is."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import av
import numpy as np
from av import Packet, VideoFrame
from av.container import OutputContainer
from av.stream import Disposition, Stream
from av.video.frame import PictureType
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
    form: Form
    covers: dict[int, bytes]
    """By the number of their track."""

    @classmethod
    def of(cls, path: Path) -> Self:
        with containers.decoding(path), Film(path) as film:
            muxer, first = _muxer_for(film, path), film.first_frame().picture
            return cls(muxer, first, Form.like(film, first), containers.covers_in(path))


def _muxer_for(film: Film, path: Path) -> str:
    # One demuxer reads both MP4 and MOV, and one both MKV and WebM, which cannot hold H.264.
    with path.open("rb") as file:
        demuxer, head = film.container.format.name, file.read(64)
    if demuxer.startswith("mov"):
        return "mp4" if head[4:8] == b"ftyp" and head[8:10] != b"qt" else "mov"
    if demuxer.startswith("matroska") and b"matroska" in head:
        return "matroska"
    raise UnmarkableError("it is not an MP4, MOV or MKV file; save it as one")


@contextmanager
def copying(film: Film, opening: Opening, destination: BinaryIO, threads: int) -> Iterator["Copy"]:
    # Cameras name their tags as "com.apple.quicktime.make", which needs another kind of box.
    named = opening.muxer != "matroska" and any("." in name for name in film.container.metadata)
    options = {"movflags": "use_metadata_tags"} if named else {}
    with containers.start_copy(film.container, destination, opening.muxer, options) as container:
        copy = Copy(film, opening, container, threads)
        yield copy
        copy.encode(None)


class Copy:
    """One file being written."""

    def __init__(
        self, film: Film, opening: Opening, container: OutputContainer, threads: int
    ) -> None:
        self._container = container
        self._tracks: dict[int, Stream] = {}
        for source in film.container.streams:
            if source is film.track:
                self._video = opening.form.add_track(container, film, opening.first, threads)
                track: Stream = self._video
            elif source.type == "data" or source.disposition & Disposition.timed_thumbnails:
                continue  # The muxer makes chapter and timecode tracks anew.
            elif (
                source.index in opening.covers and opening.muxer == "matroska"
            ):  # It attaches them.
                name, kind = (source.metadata[tag] for tag in ("filename", "mimetype"))
                self._container.add_attachment(name, kind, opening.covers[source.index])
                continue
            elif source.type == "video" and source.index not in opening.covers:
                raise UnmarkableError("it has a second video track, which would go out unmarked")
            else:
                track = self._tracks[source.index] = containers.copy_track(source, self._container)
            containers.copy_labels(source, track)
        try:
            container.start_encoding()
        except (av.ArgumentError, av.InvalidDataError, av.PatchWelcomeError) as error:
            raise UnmarkableError(
                f"its tracks cannot be written again: {error.strerror}"
            ) from error

    def encode(self, picture: VideoFrame | None) -> None:
        self._container.mux(self._video.encode(picture))

    def pass_on(self, packet: "Packet[Stream]", index: int) -> None:
        if index in self._tracks:
            packet.stream = self._tracks[index]
            self._container.mux(packet)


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
                stack.enter_context(copying(film, self._opening, file, threads))
                for file in destinations
            ]

            def pass_on(packet: "Packet[Stream]") -> None:
                index = packet.stream.index
                for copy in copies if packet.size else ():
                    copy.pass_on(packet, index)

            for frame in film.frames(pass_on):
                pictures = marked(frame, embedder.marks(frame), self._opening.form)
                ends_on_a_still = film.ends_on(frame)
                for copy, picture in zip(copies, pictures, strict=True):
                    if ends_on_a_still:  # MP4 keeps the length only of the frame coded last.
                        picture.pict_type = PictureType.I
                    copy.encode(picture)
                advance(film.share_before(frame))
