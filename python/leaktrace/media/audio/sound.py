"""Sound as a stream of blocks, each channels × samples with full scale at 1."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import cast

import av
import numpy as np
from av import AudioFrame, AudioResampler, AudioStream
from av.container import InputContainer
from numpy.typing import NDArray

from leaktrace.media.protocol import UnreadableFileError

Sound = NDArray[np.float32]

_BLOCK_SAMPLES = 16_384
_SALVAGED_RATES = range(4000, 768_001)
# 120 dB over full scale. Only damage is louder, and its square would overflow.
_LOUDEST = 1e6


def sound_of(frame: AudioFrame) -> Sound:
    return cast(Sound, frame.to_ndarray())


def frame_of(sound: Sound, rate: int, layout: str) -> AudioFrame:
    frame = AudioFrame.from_ndarray(np.ascontiguousarray(sound), "fltp", layout)
    frame.sample_rate = rate
    return frame


def intact_blocks(
    container: InputContainer, track: AudioStream, rate: int | None = None
) -> Iterator[Sound]:
    """A track with all its channels. The first sign of damage is an error."""
    form = track.rate, track.layout.nb_channels
    # FLAC's checksums are ignored unless asked for.
    if track.codec_context.name == "flac":
        track.codec_context.options = {"err_detect": "crccheck+explode"}

    def checked(frame: AudioFrame) -> AudioFrame:
        if (frame.rate, frame.layout.nb_channels) != form:
            raise UnreadableFileError("its sample rate or its channels change along the way")
        return frame

    for block in _converted(map(checked, container.decode(track)), None, rate):
        if not max(block.max(), -block.min()) < _LOUDEST:
            raise UnreadableFileError("it is damaged: some of its samples are not sound")
        yield block


def salvaged_mono(container: InputContainer, track: AudioStream, rate: int) -> Iterator[Sound]:
    """Whatever can be decoded of a track, mixed down."""
    frames = _salvaged_frames(container, track)
    for form, run in groupby(frames, lambda each: (each.rate, each.layout.name, each.format.name)):
        if form[0] in _SALVAGED_RATES:
            with suppress(av.FFmpegError):  # a layout for which FFmpeg knows no mix
                for block in _converted(run, "mono", rate):
                    yield np.where(abs(block) < _LOUDEST, block, np.float32(0))


def _converted(
    frames: Iterable[AudioFrame], layout: str | None, rate: int | None
) -> Iterator[Sound]:
    converter = AudioResampler("fltp", layout, rate, _BLOCK_SAMPLES, threads=1)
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
    with suppress(av.FFmpegError):
        for packet in container.demux(track):
            with suppress(av.FFmpegError):
                yield from track.decode(packet)


class Resampler:
    """Changes the rate of a stream without delaying it. It holds back a few samples."""

    def __init__(self, rate: int, new_rate: int, channels: int) -> None:
        self._rate, self._channels = rate, channels
        self._converter = AudioResampler(rate=new_rate, threads=1)

    def push(self, block: Sound) -> Sound:
        frames = self._converter.resample(frame_of(block, self._rate, f"{self._channels} channels"))
        return joined([*map(sound_of, frames)], self._channels)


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
