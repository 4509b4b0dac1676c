"""Vorbis and Opus in Ogg. A copy has the original's comments byte for byte, pictures and all."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any, BinaryIO

import numpy as np
from av import AudioStream

from leaktrace.media.audio.formats import pages
from leaktrace.media.audio.formats.form import Form, Write, after_id3, damaged
from leaktrace.media.audio.sound import Sound
from leaktrace.media.protocol import UnmarkableError

# For each of Vorbis's channels, its place among FFmpeg's (Vorbis I specification, 4.3.9).
_VORBIS_ORDER = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}
_QUALITIES = 40
_MOST_VORBIS_RATE = 200_000


class _Ogg(Form):
    muxer = "ogg"
    header_count: int

    def examine(self, track: AudioStream) -> None:
        with self.path.open("rb") as file:
            start = after_id3(file)
            self.headers = pages.first_packets(pages.pages_in(file), self.header_count)
            if len(self.headers) < self.header_count:
                raise damaged("its headers do not end")
            file.seek(start)
            self._serial = next(pages.pages_in(file)).serial

    def check_whole(self, samples: int) -> None:
        is_closed = False
        with self.path.open("rb") as file:
            after_id3(file)
            for number, page in enumerate(pages.pages_in(file)):
                if number and page.flags & pages.FIRST:
                    raise UnmarkableError(
                        "it holds several streams: save each in a file of its own"
                    )
                is_closed = bool(page.flags & pages.LAST)
            # Some recorders never flag the last page, but they do end with a whole one.
            if not is_closed and file.read(1):
                raise damaged("its pages break off")

    @contextmanager
    def writer(self, file: BinaryIO, bit_rate: int) -> Iterator[Write]:
        retagger = pages.Retagger(file, self.header_count, self.headers[1], self._serial)
        with self.bare_writer(retagger.inlet, bit_rate) as encode:

            def write(sound: Sound) -> None:
                encode(sound)
                retagger.drain()

            yield write
        retagger.drain()


class Opus(_Ogg):
    header_count = 2

    def options(self, bit_rate: int) -> dict[str, str]:
        return super().options(min(bit_rate, 256_000 * self.channels))


class Vorbis(_Ogg):
    """Written by libvorbis, within libsndfile. FFmpeg's own encoder is experimental, and poor."""

    header_count = 3

    def bit_rate(self, samples: int) -> int:
        if self.rate > _MOST_VORBIS_RATE:
            raise UnmarkableError(f"Vorbis at {self.rate:,} Hz cannot be written back")
        return _nominal_rate(self.headers[0]) or super().bit_rate(samples)

    @contextmanager
    def bare_writer(self, file: BinaryIO, bit_rate: int) -> Iterator[Write]:
        order = _VORBIS_ORDER.get(self.channels, slice(None))
        quality = _quality_for(bit_rate, self.rate, self.channels)
        with _open_vorbis(file, self.rate, self.channels, quality) as copy:
            yield lambda sound: copy.write(sound[order].T)


def _open_vorbis(file: BinaryIO, rate: int, channels: int, quality: int) -> Any:
    if not find_spec("soundfile"):
        raise UnmarkableError('writing Vorbis needs libsndfile: pip install "soundfile>=0.13"')
    import soundfile  # type: ignore[import-untyped]

    level = 1 - quality / _QUALITIES
    return soundfile.SoundFile(
        file, "w", rate, channels, "VORBIS", format="OGG", compression_level=level
    )


def _nominal_rate(identification: bytes) -> int:
    return max(0, int.from_bytes(identification[20:24], "little", signed=True))


@cache
def _quality_for(bit_rate: int, rate: int, channels: int) -> int:
    """The lowest quality for which libvorbis declares about this bit rate."""

    def nominal(quality: int) -> int:
        # It declares none at high sample rates, where it codes little more than at 48 kHz.
        with _open_vorbis(file := io.BytesIO(), min(rate, 48_000), channels, quality) as trial:
            trial.write(np.zeros((1, channels), np.float32))
        file.seek(0)
        return _nominal_rate(pages.first_packets(pages.pages_in(file), 1)[0])

    return bisect_left(range(_QUALITIES), 0.99 * bit_rate, key=nominal)
