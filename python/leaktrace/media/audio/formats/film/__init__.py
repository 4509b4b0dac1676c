"""One sound track of a film, as an original that is planned and read as a recording is."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self, cast

import av
import numpy as np
from av import AudioFrame, AudioStream, Packet
from av.container import InputContainer
from av.stream import Discard

from leaktrace.media.audio.formats import frames, vorbis
from leaktrace.media.audio.formats.film import dolby
from leaktrace.media.audio.formats.film.decoding import TrackDecoder, new_decoder
from leaktrace.media.audio.formats.film.encoding import (
    FFmpegEncoder,
    PacketEncoder,
    VorbisEncoder,
    padded_packet,
)
from leaktrace.media.audio.formats.form import SoundFormat, check_limits
from leaktrace.media.audio.sound import Sound, intact_blocks, joined
from leaktrace.media.containers import open_with_every_track
from leaktrace.media.protocol import UnmarkableError

_DOLBY, _MPEG = ("ac3", "eac3"), ("mp2", "mp3")
_LOSSY = ("aac", *_DOLBY, *_MPEG, "opus", "vorbis")
# These codecs have only certain bit rates, in kbit/s. MP2 has others below 32 kHz.
_AC3_KBITS = (
    32,
    40,
    48,
    56,
    64,
    80,
    96,
    112,
    128,
    160,
    192,
    224,
    256,
    320,
    384,
    448,
    512,
    576,
    640,
)
_MP2_MONO_KBITS = (32, 48, 56, 64, 80, 96, 112, 128, 160, 192)
_MP2_STEREO_KBITS = (64, 96, 112, 128, 160, 192, 224, 256, 320, 384)
_LOW_RATE = 32_000
# For each channel. From about this rate FFmpeg's fast coder is as faithful as its usual one.
_FAST_AAC_BITS = 60_000
_OPUS_MILLISECONDS = (2.5, 5, 10, 20, 40, 60, 80, 100, 120)
_FLAC_BLOCKS = range(16, 65_536)
# FFmpeg's AAC encoder describes these in a header that its decoder can put no name to.
_UNNAMED_AAC_LAYOUTS = ("5.0(side)", "5.1(side)", "6.0", "6.1", "7.0", "7.1(wide)")
_FIRST_PACKETS = 200
# For each channel. So small a packet holds silence.
_SILENT_BYTES = 8
_MOST_LOST_SHARE = 0.05
# Whole frames of every codec.
_LEAD_IN = 46_080


def _aac_layout(form: SoundFormat) -> str | None:
    """The layout for which the encoder writes the original's header, but for its own version."""
    header, signature, _ = form.extradata.partition(b"Lavc")
    for name in _UNNAMED_AAC_LAYOUTS if signature else ():
        encoder = av.CodecContext.create("aac", "w")
        encoder.sample_rate, encoder.layout, encoder.format = form.rate, name, "fltp"
        with suppress(av.FFmpegError):
            encoder.open()
        # The byte before the signature is its length.
        if (encoder.extradata or b"").partition(b"Lavc")[0][:-1] == header[:-1]:
            return name
    return None


class FilmSound(SoundFormat):
    advice = "to have it marked, save the film with PCM or FLAC sound"

    @classmethod
    def of(cls, path: Path, stream: int) -> Self:
        """Call it within `decoding`. `stream` is the track's number among all of the film's."""
        with open_with_every_track(path) as container:
            track = cast(AudioStream, container.streams[stream])
            if track.codec_context is None:
                raise UnmarkableError("FFmpeg cannot decode it, as with a phone's spatial sound")
            return cls(path, container, track)

    def examine(self, track: AudioStream) -> None:
        self.stream, self._profile = track.index, track.profile
        self.is_pcm = self.codec.startswith("pcm_")
        self.is_lossy = self.codec in _LOSSY
        self._is_known = self.is_lossy or self.is_pcm or self.codec in ("flac", "alac")
        if self.codec == "flac":
            self.bits = (int.from_bytes(self.extradata[12:14]) >> 4 & 31) + 1
        elif self.codec == "alac":
            self.bits = int.from_bytes(self.extradata[17:18])
        elif self.is_pcm and track.format and track.format.name.startswith("s32"):
            self.bits = 24
        self._is_layout_inferred = False
        if self.codec == "aac" and not self._is_named and (name := _aac_layout(self)):
            self.layout, self._is_named, self._is_layout_inferred = name, True, True

    @cached_property
    def _first_packets(self) -> list[tuple[bytes, int]]:
        """Those that can be decoded, with their numbers of samples."""
        with self._track() as (track, packets):
            decoder = TrackDecoder(track)
            found = []
            for packet in islice(packets, _FIRST_PACKETS):
                lost = decoder.lost_samples
                if (decoded := decoder.decode(packet)) and decoder.lost_samples == lost:
                    found.append((bytes(packet), decoded.samples))
        if not found:
            raise UnmarkableError("it is empty, or too damaged to be decoded")
        return found

    @cached_property
    def _typical_packet(self) -> tuple[bytes, int]:
        return self._first_packets[len(self._first_packets) // 2]

    @cached_property
    def _dolby(self) -> dolby.DolbyHeader | None:
        return dolby.header_of(self._typical_packet[0]) if self.codec in _DOLBY else None

    def check(self) -> None:
        if self.codec == "eac3" and "Atmos" in (self._profile or ""):
            raise UnmarkableError("coding it again would lose its Dolby Atmos objects")
        if self.codec == "aac" and self._profile not in (None, "LC"):
            raise UnmarkableError(
                f"there is no encoder at hand for its kind of AAC ({self._profile})"
            )
        if not self._is_known:
            raise UnmarkableError(f"its codec ({self.codec}) cannot be written back")
        check_limits(self.rate, self.channels)
        if self.codec in ("flac", "alac") and self.bits not in (16, 24):
            raise UnmarkableError(
                f"{self.codec.upper()} of {self.bits} bits cannot be written back"
            )
        if self.codec == "vorbis":
            vorbis.check_rate(self.rate)
        if self._dolby and self._dolby.is_dual_mono:
            raise UnmarkableError("its channels are two programmes, which would become stereo")
        if self.codec in _DOLBY and not self._is_named and self.channels in (3, 4, 5):
            raise UnmarkableError("its start is too damaged to tell which channel is which")
        super().check()

    def check_whole(self, samples: int) -> None:
        """A film's sound may well be shorter than the film."""

    def omissions(self) -> list[str]:
        if not (self._dolby and self._dolby.has_compression):
            return []
        return [
            "Where Dolby sound is marked, its dynamic range control is applied as players usually"
            " do, and a viewer cannot change that."
        ]

    def open(self) -> AbstractContextManager[InputContainer]:
        return open_with_every_track(self.path)

    @contextmanager
    def _track(self) -> Iterator[tuple[AudioStream, Iterator["Packet[Any]"]]]:
        with self.open() as container:
            for other in container.streams:
                if other.index != self.stream:
                    other.discard = Discard.all
            track = cast(AudioStream, container.streams[self.stream])
            yield track, (packet for packet in container.demux(track) if packet.size)

    def frames(self) -> Generator[AudioFrame, None, None]:
        with self._track() as (track, packets):
            decoder, samples = TrackDecoder(track), 0
            for decoded in filter(None, map(decoder.decode, packets)):
                samples += decoded.samples
                yield from decoded.frames
        if decoder.lost_samples > _MOST_LOST_SHARE * samples:
            raise UnmarkableError("much of it is damaged")

    def packet_sizes(self) -> Iterator[int]:
        with self._track() as (_, packets):
            yield from (packet.size for packet in packets)

    def stored_bytes(self) -> int:
        """The picture's plan allows for the film's other tracks as they are."""
        return 0

    def bit_rate(self, samples: int) -> int:
        """Of the parts that are not silent, since an encoder spends its rate evenly."""
        if self.codec == "vorbis":
            identification = self.extradata[self.extradata.find(vorbis.SIGNATURE) :]
            if nominal := vorbis.nominal_bit_rate(identification):
                return nominal
        sizes = np.fromiter(self.packet_sizes(), np.int32)
        sounding = sizes[sizes > _SILENT_BYTES * self.channels]
        mean = float((sounding if len(sounding) else sizes).mean())
        return round(8 * mean * len(sizes) * self.rate / samples)

    def allowed_bit_rate(self, wanted: int) -> int:
        """The nearest that the codec has."""
        is_low = self.rate < _LOW_RATE
        allowed: tuple[int, ...]
        if self.codec == "ac3":
            allowed = _AC3_KBITS
        elif self.codec in _MPEG and is_low:
            allowed = frames.MPEG_2_KBITS[1:-1]
        elif self.codec == "mp3":
            allowed = frames.MPEG_1_KBITS[1:-1]
        elif self.codec == "mp2":
            allowed = _MP2_MONO_KBITS if self.channels == 1 else _MP2_STEREO_KBITS
        else:
            return round(wanted, -3)
        if self.codec == "mp3" and not self._is_constant:
            return min(wanted, 1000 * allowed[-1])
        return 1000 * min(allowed, key=lambda each: abs(1000 * each - wanted))

    @cached_property
    def _is_constant(self) -> bool:
        sizes = [len(data) for data, _ in self._first_packets[1:]] or [0]
        return max(sizes) - min(sizes) <= 1

    def options(self, bit_rate: int) -> dict[str, str]:
        options = super().options(self.allowed_bit_rate(bit_rate))
        data, samples = self._typical_packet
        if self._dolby:
            options |= self._dolby.options
        elif self.codec == "aac" and bit_rate >= _FAST_AAC_BITS * self.channels:
            # With intensity stereo this coder leaves holes in the spectrum.
            options |= {"aac_coder": "fast", "aac_is": "0"}
        elif self.codec == "mp3":
            options |= frames.mp3_options(data[3], self._is_constant)
        elif self.codec == "opus":
            options["vbr"] = "constrained"  # Otherwise tonal sound takes a third more than asked.
            if (length := 1000 * samples / self.rate) in _OPUS_MILLISECONDS:
                options["frame_duration"] = str(length)
        elif self.codec == "flac" and samples in _FLAC_BLOCKS:
            options["frame_size"] = str(samples)
        return options

    def amend(self, packet: "Packet[AudioStream]") -> None:
        if self.codec in _MPEG:
            frames.copy_flags(packet, self._typical_packet[0][3])

    def packet_encoder(self, bit_rate: int) -> PacketEncoder:
        if self.codec == "vorbis":
            return VorbisEncoder(self, bit_rate, delay=self._first_packets[0][1])
        return FFmpegEncoder(self, bit_rate)

    def extradata_for(self, encoders: bytes) -> bytes:
        """A copy of Opus keeps the original's pre-skip and source rate (RFC 7845, 5.1)."""
        if self.codec == "opus":
            return encoders[:10] + self.extradata[10:16] + encoders[16:]
        return encoders

    def coded(self, sound: Sound, bit_rate: int) -> tuple[Sound, int]:
        encoder = self.packet_encoder(bit_rate)
        lead_in = np.zeros((self.channels, _LEAD_IN), np.float32)
        blocks = [lead_in, *np.array_split(sound, 1 + sound.shape[1] // self.rate, axis=1), None]
        packets = [packet for block in blocks for packet in encoder.encode(block)]
        decoder = new_decoder(self.codec, self.rate, self.layout, encoder.extradata)
        decoded = [frame for each in packets for frame in decoder.decode(padded_packet(each.data))]
        is_surround = self.is_lossy and self._is_named and self.channels > 2
        if is_surround and not self._is_layout_inferred and decoded[0].layout.name != self.layout:
            raise UnmarkableError(f"copies could not keep its channel layout ({self.layout})")
        copy = joined([*intact_blocks(decoded)], self.channels)[:, _LEAD_IN - packets[0].start :]
        size = sum(len(each.data) for each in packets if each.start >= _LEAD_IN)
        return copy[:, : sound.shape[1]], size
