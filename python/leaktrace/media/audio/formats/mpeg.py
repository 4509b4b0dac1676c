"""MP3 and bare AAC. The tags before and after the frames are copied byte for byte."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from av import AudioStream

from leaktrace.media.audio.formats.form import Form, Write, after_id3, copy_bytes
from leaktrace.media.containers import writing

_ID3V1_BYTES, _APE_FOOTER_BYTES = 128, 32


class _After(io.RawIOBase):
    """The rest of a file, as a file of its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._start = file, file.tell()

    def writable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        return self._file.write(data)

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._file.seek(offset + self._start * (whence == 0), whence) - self._start


class _Tagged(Form):
    def examine(self, track: AudioStream) -> None:
        with self.path.open("rb") as file:
            self._start = after_id3(file)
            self._first_bytes = file.read(64)
            self._stop = self._size = file.seek(0, 2)
            file.seek(max(0, self._stop - _ID3V1_BYTES))
            self._stop -= _ID3V1_BYTES * (file.read(3) == b"TAG")
            file.seek(max(0, self._stop - _APE_FOOTER_BYTES))
            if (footer := file.read(_APE_FOOTER_BYTES)).startswith(b"APETAGEX"):
                size = int.from_bytes(footer[12:16], "little") + len(footer) * (footer[23] >> 7)
                self._stop -= size if size < self._stop - self._start else 0

    def check_whole(self, samples: int) -> None:
        # Without one of these headers, FFmpeg only guesses at the duration.
        if any(name in self._first_bytes for name in (b"Xing", b"Info", b"VBRI")):
            super().check_whole(samples)

    @contextmanager
    def writer(self, file: BinaryIO, bit_rate: int) -> Iterator[Write]:
        copy_bytes(self.path, 0, self._start, file)
        options = {"id3v2_version": "0"} if self.muxer == "mp3" else None
        with (
            writing(cast(BinaryIO, _After(file)), self.muxer, options) as copy,
            self.muxing(copy, bit_rate) as write,
        ):
            yield write
        file.seek(0, 2)
        copy_bytes(self.path, self._stop, self._size, file)


class Mp3(_Tagged):
    """FFmpeg's first frame gives the encoder's delay and padding, which players then drop."""

    muxer = "mp3"

    def examine(self, track: AudioStream) -> None:
        super().examine(track)
        self._is_constant = b"Xing" not in self._first_bytes and b"VBRI" not in self._first_bytes

    def options(self, bit_rate: int) -> dict[str, str]:
        return super().options(bit_rate) | {"abr": str(int(not self._is_constant))}


class Adts(_Tagged):
    muxer = "adts"
    delay = 0  # It has no way to tell a player of any.
