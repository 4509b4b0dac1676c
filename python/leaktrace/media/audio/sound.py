"""Sound as a stream of blocks, each channels × samples with full scale at 1."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import cast

import av
import numpy as np
from av import AudioFrame, AudioResampler, AudioStream
from av.container import InputContainer
from numpy.typing import NDArray

from leaktrace.media.protocol import UnmarkableError, UnreadableFileError

Sound = NDArray[np.float32]

_BLOCK_SAMPLES = 16_384
_SALVAGED_RATES = range(4000, 768_001)
_MOST_FAILURES = 10_000
# 120 dB over full scale. Only damage is louder, and its square would overflow.
_LOUDEST = 1e6


def sound_of(frame: AudioFrame) -> Sound:
    return cast(Sound, frame.to_ndarray())


def frame_of(sound: Sound, rate: int, layout: str) -> AudioFrame:
    frame = AudioFrame.from_ndarray(np.ascontiguousarray(sound), "fltp", layout)
    frame.sample_rate = rate
    return frame


def intact_frames(container: InputContainer) -> Iterator[AudioFrame]:
    """The first audio track. The first sign of damage is an error."""
    track = container.streams.audio[0]
    # FLAC's checksums are ignored unless asked for.
    if track.codec_context.name == "flac":
        track.codec_context.options = {"err_detect": "crccheck+explode"}
    return container.decode(track)


def intact_blocks(frames: Iterable[AudioFrame], rate: int | None = None) -> Iterator[Sound]:
    """Frames that are all alike, with all their channels."""
    for number, (_, alike) in enumerate(groupby(frames, _kind_of)):
        if number:
            raise UnmarkableError(
                "its sample rate, channels or bit depth change along the way: save each part in a"
                " file of its own"
            )
        for block in _converted(alike, rate):
            if not _is_sound(block):
                raise UnreadableFileError("it is damaged: some of its samples are not sound")
            yield block


def decoded_file(data: bytes, rate: int | None = None) -> Sound:
    """All of a short file that was written here."""
    with av.open(io.BytesIO(data), "r") as container:
        channels = container.streams.audio[0].layout.nb_channels
        return joined([*intact_blocks(intact_frames(container), rate)], channels)


def conformed(frames: Iterable[AudioFrame], rate: int, layout: str) -> Iterator[AudioFrame]:
    """Like frames at another rate. Mono goes to every channel at full level, as in a player."""
    channels = av.AudioLayout(layout).nb_channels
    for block in _converted(frames, rate):
        yield frame_of(block.repeat(channels // len(block), axis=0), rate, layout)


def _is_sound(block: Sound) -> bool:
    return bool(max(block.max(), -block.min()) < _LOUDEST)


def _kind_of(frame: AudioFrame) -> tuple[int, int, str]:
    return frame.rate, frame.layout.nb_channels, frame.format.name


def salvaged_blocks(
    container: InputContainer, track: AudioStream, rate: int, reduce: Callable[[Sound], Sound]
) -> Iterator[Sound]:
    """Whatever can be decoded of a track. `reduce` mixes or picks channels, before resampling."""
    frames = _salvaged_frames(container, track)
    for kind, alike in groupby(frames, lambda each: (*_kind_of(each), each.layout.name)):
        if kind[0] not in _SALVAGED_RATES:
            continue
        with suppress(av.FFmpegError):  # more channels than FFmpeg converts
            resampler = None
            for block in _converted(alike, None):
                is_sound = _is_sound(block)
                reduced = reduce(block if is_sound else np.where(abs(block) < _LOUDEST, block, 0))
                resampler = resampler or Resampler(kind[0], rate, len(reduced))
                yield resampler.push(reduced)
            if resampler:
                yield resampler.push(None)


class Converter:
    """Gathers frames that are all alike into blocks, at another rate if one is given."""

    def __init__(self, rate: int | None = None) -> None:
        self._converter = AudioResampler("fltp", None, rate, _BLOCK_SAMPLES, threads=1)
        # A codec's frames are short, and each call to the converter has a cost of its own.
        self._gathered = av.AudioFifo()

    def push(self, frame: AudioFrame) -> list[Sound]:
        frame.pts = None
        self._gathered.write(frame)
        return (
            self._blocks(self._gathered.read()) if self._gathered.samples >= _BLOCK_SAMPLES else []
        )

    def finish(self) -> list[Sound]:
        rest = self._blocks(self._gathered.read()) if self._gathered.samples else []
        return rest + self._blocks(None)

    def _blocks(self, frame: AudioFrame | None) -> list[Sound]:
        return [*map(sound_of, self._converter.resample(frame))]


def _converted(frames: Iterable[AudioFrame], rate: int | None) -> Iterator[Sound]:
    converter = Converter(rate)
    for frame in frames:
        yield from converter.push(frame)
    yield from converter.finish()


def _salvaged_frames(container: InputContainer, track: AudioStream) -> Iterator[AudioFrame]:
    # A demuxer that has met damage often finds its way again when asked for the next packet.
    failures = 0
    while failures < _MOST_FAILURES:
        with suppress(av.FFmpegError):
            for packet in container.demux(track):
                failures = 0
                with suppress(av.FFmpegError):
                    yield from track.decode(packet)
            return
        failures += 1


class Resampler:
    """Changes the rate of a stream without delaying it. It holds back a few samples."""

    def __init__(self, rate: int, new_rate: int, channels: int) -> None:
        self._rate, self._channels = rate, channels
        self._converter = AudioResampler(rate=new_rate, threads=1)

    def push(self, block: Sound | None) -> Sound:
        """None ends the stream, and gives what was held back."""
        layout = f"{self._channels} channels"
        frame = None if block is None else frame_of(block, self._rate, layout)
        return joined([*map(sound_of, self._converter.resample(frame))], self._channels)


def joined(blocks: list[Sound], channels: int) -> Sound:
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate([np.zeros((channels, 0), np.float32), *blocks], axis=1)


class Queue:
    """Takes blocks of one size and gives blocks of another."""

    def __init__(self, channels: int) -> None:
        self._channels = channels
        self._blocks: deque[Sound] = deque()
        self.samples = 0

    def put(self, block: Sound) -> None:
        self._blocks.append(block)
        self.samples += block.shape[1]

    def take(self, count: int, keep: int = 0) -> Sound:
        """At most `count` samples, of which the last `keep` are also left for the next call."""
        whole = joined([*self._blocks], self._channels)
        self._blocks = deque([whole[:, count - keep :]])
        self.samples = self._blocks[0].shape[1]
        return whole[:, :count]


class Windower:
    """Gives each `step` samples, with some of those around them. Beyond the ends is silence."""

    def __init__(self, channels: int, before: int, step: int, after: int) -> None:
        self._before, self._overlap, self._size = before, before + after, before + step + after
        self._queue = Queue(channels)
        self._queue.put(np.zeros((channels, before), np.float32))

    def push(self, block: Sound) -> Iterator[Sound]:
        self._queue.put(block)
        while self._queue.samples >= self._size:
            yield self._queue.take(self._size, keep=self._overlap)

    def finish(self) -> Iterator[Sound]:
        while self._queue.samples > self._before:
            last = self._queue.take(self._size, keep=self._overlap)
            yield np.pad(last, ((0, 0), (0, self._size - last.shape[1])))


def windows(
    blocks: Iterable[Sound], channels: int, before: int, step: int, after: int
) -> Iterator[Sound]:
    windower = Windower(channels, before, step, after)
    for block in blocks:
        yield from windower.push(block)
    yield from windower.finish()
