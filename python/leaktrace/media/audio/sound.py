"""Sound as a stream of blocks, each channels × samples with full scale at 1."""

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


def _converted(frames: Iterable[AudioFrame], rate: int | None) -> Iterator[Sound]:
    converter = AudioResampler("fltp", None, rate, _BLOCK_SAMPLES, threads=1)
    # A codec's frames are short, and each call to the converter has a cost of its own.
    gathered = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        gathered.write(frame)
        if gathered.samples >= _BLOCK_SAMPLES:
            yield from map(sound_of, converter.resample(gathered.read()))
    if gathered.samples:
        yield from map(sound_of, converter.resample(gathered.read()))
    yield from map(sound_of, converter.resample(None))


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


def windows(
    blocks: Iterable[Sound], channels: int, before: int, step: int, after: int
) -> Iterator[Sound]:
    """Each `step` samples, with some of those around them. Beyond the ends is silence."""
    queue, size = Queue(channels), before + step + after
    queue.put(np.zeros((channels, before), np.float32))
    for block in blocks:
        queue.put(block)
        while queue.samples >= size:
            yield queue.take(size, keep=before + after)
    while queue.samples > before:
        last = queue.take(size, keep=before + after)
        yield np.pad(last, ((0, 0), (0, size - last.shape[1])))
