"""What every kind of audio file provides, and encoding through FFmpeg."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, cast

import av
import numpy as np
from av import AudioCodecContext, AudioFrame, AudioStream, Packet
from av.container import InputContainer, OutputContainer

from leaktrace.media.audio.sound import Sound, frame_of, intact_blocks
from leaktrace.media.containers import open_container, seconds_of, writing
from leaktrace.media.protocol import UnmarkableError, UnreadableFileError

Write = Callable[[Sound], None]

_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
# Declared lengths may count an encoder's delay and padding, of up to a few frames.
_SLACK_SAMPLES = 4608


def damaged(reason: str) -> UnreadableFileError:
    return UnreadableFileError(f"it is damaged or truncated: {reason}")


class Form:
    """How one original is stored."""

    muxer: str
    """FFmpeg's name for a container that takes the codec."""
    delay: int | None = None
    """How many coded samples precede the sound, if that is not left to the encoder."""

    def __init__(self, path: Path, container: InputContainer, track: AudioStream) -> None:
        self.path = path
        self.codec = track.codec_context.codec.canonical_name
        self.rate, self.channels = track.rate, track.layout.nb_channels
        # A layout that does not say which channel is which is given the usual one.
        is_named = not track.layout.name.endswith(" channels")
        self.layout = track.layout.name if is_named else f"{self.channels}c"
        self.is_lossy = not track.codec_context.codec.lossless
        self.bits: int | None = None
        """Of a sample, if it is a whole number."""
        self.declared_seconds = seconds_of(container)
        self.examine(track)

    def examine(self, track: AudioStream) -> None:
        """Learn what copies must keep, and refuse what they cannot."""

    def check_whole(self, samples: int) -> None:
        """Refuse an original of which a part is missing, given how much was decoded."""
        if samples + _SLACK_SAMPLES < self.declared_seconds * self.rate:
            lasts = f"{samples / self.rate:.1f} seconds of {self.declared_seconds:.1f}"
            raise damaged(f"it holds {lasts}")

    def bit_rate(self, samples: int) -> int:
        """What to ask of the encoder for copies as large as the original."""
        return round(8 * sum(self.packet_sizes()) * self.rate / samples)

    def packet_sizes(self) -> Iterator[int]:
        with open_container(self.path) as container:
            yield from (each.size for each in container.demux(audio=0) if each.size)

    @contextmanager
    def blocks(self, rate: int | None = None) -> Iterator[Iterator[Sound]]:
        with open_container(self.path) as container:
            yield intact_blocks(container, container.streams.audio[0], rate)

    def writer(self, file: BinaryIO, bit_rate: int) -> AbstractContextManager[Write]:
        """Writes a copy, with all that the original holds besides sound."""
        raise NotImplementedError

    @contextmanager
    def bare_writer(self, file: BinaryIO, bit_rate: int) -> Iterator[Write]:
        """Codes sound as a copy's is coded, in a file with no tags."""
        with writing(file, self.muxer) as copy, self.muxing(copy, bit_rate) as write:
            yield write

    @contextmanager
    def muxing(self, copy: OutputContainer, bit_rate: int) -> Iterator[Write]:
        track = cast(AudioStream, copy.add_stream(_ENCODERS.get(self.codec, self.codec), self.rate))
        with self.encoding(track.codec_context, bit_rate, track.encode, copy.mux_one) as write:
            yield write

    def options(self, bit_rate: int) -> dict[str, str]:
        """For the encoder."""
        # AAC would otherwise replace noisy bands, and their mark, with noise of its own.
        faithful = {"aac_pns": "0"} if self.codec == "aac" else {}
        return {"b": str(bit_rate), **faithful} if self.is_lossy else {}

    def new_encoder(self) -> AudioCodecContext:
        return cast(AudioCodecContext, av.CodecContext.create(self.codec, "w"))

    @contextmanager
    def encoding(
        self,
        encoder: AudioCodecContext,
        bit_rate: int,
        encode: Callable[[AudioFrame | None], list["Packet[AudioStream]"]],
        emit: Callable[["Packet[AudioStream]"], object],
    ) -> Iterator[Write]:
        encoder.sample_rate, encoder.layout = self.rate, self.layout
        encoder.time_base, encoder.thread_count = Fraction(1, self.rate), 1
        encoder.options = self.options(bit_rate)
        formats = [each.name for each in encoder.codec.audio_formats or ()]
        wanted = "flt" if self.is_lossy else "s32" if self.bits == 24 else "s16"
        encoder.format = next((name for name in formats if name.startswith(wanted)), formats[0])
        try:
            encoder.open()
        except av.FFmpegError as error:
            what = f"{self.codec} of {self.layout} at {self.rate:,} Hz"
            raise UnmarkableError(f"FFmpeg cannot write {what}: convert it to WAV") from error
        written = first = -(self.delay or 0)

        def flush(frame: AudioFrame | None) -> None:
            for packet in encode(frame):
                if self.delay is None or cast(int, packet.pts) >= first:
                    emit(packet)

        def write(sound: Sound) -> None:
            nonlocal written
            frame = frame_of(self._rounded(sound), self.rate, self.layout)
            frame.pts, frame.time_base = written, encoder.time_base
            written += frame.samples
            flush(frame)

        if self.delay:
            write(np.zeros((self.channels, self.delay), np.float32))
        yield write
        flush(None)

    def _rounded(self, sound: Sound) -> Sound:
        """FFmpeg would make 24 bits from 32 by truncating."""
        return np.asarray(np.rint(sound * 2**23) / 2**23, np.float32) if self.bits == 24 else sound


def copy_bytes(path: Path, start: int, stop: int, file: BinaryIO) -> None:
    with path.open("rb") as source:
        source.seek(start)
        for at in range(start, stop, 2**20):
            file.write(source.read(min(2**20, stop - at)))


def after_id3(file: BinaryIO, at: int = 0) -> int:
    """Where any ID3v2 tags that begin at `at` end. Leaves the file there."""
    file.seek(at)
    while len(header := file.read(10)) == 10 and header.startswith(b"ID3"):
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[:5:-1]))
        has_footer = bool(header[5] & 0x10)
        at = file.seek(at + 10 + size + 10 * has_footer)
    return file.seek(at)
