"""WAV, RF64 and AIFF. A copy is the original byte for byte, but for its samples."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, Literal

from av import AudioStream

from leaktrace.media.audio.formats.form import Form, Write, after_id3, copy_bytes, damaged
from leaktrace.media.protocol import UnmarkableError

_SOUND_CHUNKS = (b"data", b"SSND")
# Programs that write to a pipe cannot go back to give the size.
_UNKNOWN_SIZES = (0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
_MOST_CHUNKS = 1000
_ID3V1_BYTES, _MOST_TAIL_BYTES = 128, 2**24


class Pcm(Form):
    def examine(self, track: AudioStream) -> None:
        self.is_lossy = False
        self.muxer = "aiff" if self.codec.endswith(("be", "s8")) else "wav"
        self.bits = 24 if "24" in self.codec else None
        self._frame_bytes = (track.bit_rate or 0) // (8 * self.rate)
        self._size = self.path.stat().st_size
        with self.path.open("rb") as file:
            self._start, self._stop = self._find_samples(file)

    def _find_samples(self, file: BinaryIO) -> tuple[int, int]:
        """Every chunk is walked, lest sound that a player skips be copied without a mark."""
        at = after_id3(file) + 12
        order: Literal["big", "little"] = "big" if file.read(4) in (b"FORM", b"RIFX") else "little"
        found, long_size = None, None
        for _ in range(_MOST_CHUNKS):
            file.seek(at)
            header = file.read(24)
            if found and self._is_harmless_tail(file, at):
                return found
            name, size = header[:4], int.from_bytes(header[4:8], order)
            if name == b"ds64":
                long_size = int.from_bytes(header[16:24], order)
            elif name in (b"RIFF", b"FORM") or (found and name in _SOUND_CHUNKS):
                raise UnmarkableError("it holds a second recording after the first")
            elif name in _SOUND_CHUNKS:
                size = long_size or (self._size - at - 8 if size in _UNKNOWN_SIZES else size)
                lead = 8 + int.from_bytes(header[8:12], order) if name == b"SSND" else 0
                found = at + 8 + lead, at + 8 + size
            if not (name.isascii() and name.decode().isprintable()) or at + 8 + size > self._size:
                break
            at += 8 + size
            file.seek(at)
            # Chunks are to be padded to an even size, but not all programs do so.
            at += size % 2 and not file.read(1).isalpha()
        raise damaged("its chunks do not add up to its size")

    def _is_harmless_tail(self, file: BinaryIO, at: int) -> bool:
        """Nothing, padding, or a tag that was appended as if to an MP3."""
        if self._size - at > _MOST_TAIL_BYTES:
            return False
        after_id3(file, at)
        return len(file.read().strip(b"\0")) <= _ID3V1_BYTES

    def check_whole(self, samples: int) -> None:
        if not 0 <= self._stop - self._start - samples * self._frame_bytes < self._frame_bytes:
            raise damaged("its samples do not fill their chunk")

    @contextmanager
    def writer(self, file: BinaryIO, bit_rate: int) -> Iterator[Write]:
        copy_bytes(self.path, 0, self._start, file)
        encoder = self.new_encoder()
        with self.encoding(encoder, bit_rate, encoder.encode, file.write) as write:
            yield write
        copy_bytes(self.path, file.tell(), self._size, file)
