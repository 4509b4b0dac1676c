"""AAC and ALAC in MP4. FFmpeg knows only some tags, so the original's are put in whole."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from typing import BinaryIO, NamedTuple, cast

from av import AudioStream
from av.container import InputContainer

from leaktrace.media.audio.formats.form import Form, Write, damaged
from leaktrace.media.audio.sound import Sound
from leaktrace.media.containers import copy_labels, open_container, start_copy
from leaktrace.media.protocol import UnmarkableError

_TAG_BOXES = (b"udta", b"meta")
_MOST_TAG_BYTES = 2**28
_AAC_FRAME, _MOST_DELAY = 1024, 8192


class _Box(NamedTuple):
    kind: bytes
    start: int
    content: int
    stop: int


def _boxes(file: BinaryIO, at: int, stop: int) -> Iterator[_Box]:
    while at + 8 <= stop:
        file.seek(at)
        header = file.read(16)
        size, content = int.from_bytes(header[:4]) or stop - at, at + 8
        if size == 1:
            size, content = int.from_bytes(header[8:]), at + 16
        if not content <= at + size <= stop:
            raise damaged("its boxes do not add up to its size")
        yield _Box(header[4:8], at, content, at + size)
        at += size


def _movie(file: BinaryIO) -> tuple[_Box, list[_Box]]:
    movie = next(box for box in _boxes(file, 0, file.seek(0, 2)) if box.kind == b"moov")
    return movie, list(_boxes(file, movie.content, movie.stop))


def _bytes_of(file: BinaryIO, box: _Box) -> bytes:
    if box.stop - box.start > _MOST_TAG_BYTES:
        raise UnmarkableError(f"its tags are larger than the limit of {_MOST_TAG_BYTES >> 20} MB")
    file.seek(box.start)
    return file.read(box.stop - box.start)


class Mp4(Form):
    muxer = "mp4"

    def examine(self, track: AudioStream) -> None:
        with self.path.open("rb") as file:
            self._brand = file.read(12)[8:]
            tags = [_bytes_of(file, box) for box in _movie(file)[1] if box.kind in _TAG_BOXES]
        self._tags = b"".join(tags)
        self._length = sys.maxsize
        if self.codec == "alac":
            self.bits = (track.codec_context.extradata or bytes(18))[17]
            if self.bits not in (16, 24):
                raise UnmarkableError(f"ALAC of {self.bits} bits cannot be written back")
        else:
            self._find_padding(track)

    def _find_padding(self, track: AudioStream) -> None:
        """Copies get the same delay and padding, so that iTunes's note of them stays true."""
        container = cast(InputContainer, track.container)
        first = next(container.demux(track))
        frames = chain(track.decode(first), container.decode(track))
        if first.pts is None or not (frame := next(frames, None)):
            raise damaged("it has no sound to decode")
        to_samples = cast(Fraction, track.time_base) * self.rate
        delay = round((cast(int, frame.pts) - first.pts) * to_samples)
        self.delay = delay if 0 <= delay <= _MOST_DELAY else _AAC_FRAME
        # FFmpeg decodes the padding too.
        length = round((track.duration or 0) * to_samples)
        if 0 <= track.frames * _AAC_FRAME - delay - length < _AAC_FRAME:
            self._length = length

    @contextmanager
    def writer(self, file: BinaryIO, bit_rate: int) -> Iterator[Write]:
        muxer = {b"qt  ": "mov", b"M4A ": "ipod", b"M4B ": "ipod"}.get(self._brand, "mp4")
        # The edit list gives the length in the movie's units, so they had better be samples.
        options = {"movie_timescale": str(self.rate)}
        if self._brand == b"M4B ":
            options["brand"] = "M4B "
        with (
            open_container(self.path) as source,
            start_copy(source, file, muxer, options) as copy,
            self.muxing(copy, bit_rate) as write,
        ):
            copy_labels(source.streams.audio[0], copy.streams[0])
            left = self._length

            def write_unpadded(sound: Sound) -> None:
                nonlocal left
                if left > 0:
                    write(sound[:, :left])
                left -= sound.shape[1]

            yield write_unpadded
        # The movie box comes last, so changing its size moves no samples.
        movie, parts = _movie(file)
        kept = b"".join(_bytes_of(file, box) for box in parts if box.kind not in _TAG_BOXES)
        file.seek(movie.start)
        file.write((8 + len(kept) + len(self._tags)).to_bytes(4) + b"moov" + kept + self._tags)
        file.truncate()
