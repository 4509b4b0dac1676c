"""A file's video track as frames in order, each with its time."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Self, cast

import av
import numpy as np
from av import Packet, VideoFrame
from av.stream import Stream
from av.video.stream import VideoStream

from leaktrace.media import containers
from leaktrace.media.picture import geometry
from leaktrace.media.picture.formats.raster import Pixels
from leaktrace.media.picture.geometry import Matrix, Pyramid, Shape
from leaktrace.media.picture.view import View, view_of_rgb
from leaktrace.media.protocol import UnreadableFileError

MOST_PIXELS = 8192 * 4320
EVERY_CORE = 0
"""As a number of threads, for FFmpeg to choose."""

# From degrees anticlockwise to Exif's numbers.
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}
# Some files stamp frames in the order of coding. Sorting this many stamps at a time mends them.
_REORDERED = 4
# Seconds by which a stamp must jump to be taken for a new clock.
_BACK, _AHEAD = 1.0, 10.0
_LONG_HELD = 0.25
_USUAL_RATE = Fraction(25)
_NO_VIDEO = "it has no video that can be decoded"

OtherTracks = Callable[["Packet[Stream]"], None]


def plane_of(picture: VideoFrame, number: int) -> Pixels:
    """A plane of a planar frame, without a copy."""
    plane = picture.planes[number]
    kind = np.uint16 if picture.format.components[0].bits > 8 else np.uint8
    rows = np.frombuffer(cast(bytes, plane), kind).reshape(plane.height, -1)
    return rows[:, : plane.width]


def is_planar_yuv(pixel_format: str) -> bool:
    return pixel_format.startswith("yuv") and not pixel_format.endswith("be")


@dataclass(frozen=True, eq=False)
class Frame:
    time: float
    """Seconds from the start of the track."""
    picture: VideoFrame

    @property
    def shape(self) -> Shape:
        return self.picture.height, self.picture.width

    def plane(self, number: int) -> Pixels:
        """Luma, blue or red, on the scale of 8 bits."""
        plane = plane_of(self._planar, number)
        extra_bits = self._planar.format.components[0].bits - 8
        return plane * np.float32(0.5**extra_bits) if extra_bits else plane.copy()

    @cached_property
    def luma(self) -> Pyramid:
        return Pyramid(self.plane(0), exact=False)

    def view(self, pixels: float) -> View:
        """In colour and upright, in at most about so many pixels."""
        rows, columns = geometry.fitted(self.shape, min(pixels, math.prod(self.shape)))
        rgb = self.picture.reformat(columns, rows, "rgb24", interpolation="AREA", threads=1)
        return view_of_rgb(rgb.to_ndarray(), _ORIENTATIONS.get(self.picture.rotation % 360, 1))

    def to_view(self, view: View) -> Matrix:
        """From the stored pixels to those of one of this frame's views."""
        return view.from_stored @ geometry.stretching(self.shape, view.stored_shape)

    @cached_property
    def _planar(self) -> VideoFrame:
        planar = is_planar_yuv(self.picture.format.name)
        return self.picture if planar else self.picture.reformat(format="yuv444p", threads=1)


class Film:
    """Open it, and use it, within `containers.decoding`."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        self.container = containers.open_container(path)
        try:
            self.track = _checked(containers.main_stream(self.container, "video"))
        except BaseException:
            self.container.close()
            raise
        self.track.codec_context.thread_type = "AUTO"
        self.track.codec_context.thread_count = threads
        self.time_base = self.track.time_base or Fraction(1, 1000)
        self.rate = self.track.average_rate or self.track.guessed_rate or _USUAL_RATE
        self.first_stamp = self.track.start_time or 0
        self.seconds = containers.seconds_of(self.container)
        """As declared, or 0."""
        if self.seconds and self.track.duration:
            self.seconds = float(self.track.duration * self.time_base)
        self.first_fault: float | None = None
        """The time of the first damage passed, if any."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.container.close()

    def frames(self, other: OtherTracks | None = None) -> Iterator[Frame]:
        """From where the file stands. `other` is given the packets of the other tracks."""
        usual_step = max(1, round(1 / (self.rate * self.time_base)))
        waiting: deque[VideoFrame] = deque()
        stamps: list[int] = []
        newest, shift, tick = self.first_stamp - usual_step, 0, float(self.time_base)
        ahead = _AHEAD if containers.clock_may_jump(self.container) else math.inf
        last: int | None = None
        pictures = self._pictures(other)
        while (picture := next(pictures, None)) or waiting:
            if picture:
                known = picture.pts if picture.pts is not None else picture.dts
                if (
                    stamps
                    and known is not None
                    and not -_BACK < (known + shift - newest) * tick < ahead
                ):
                    shift = newest + usual_step - known  # Files were joined, and the clock reset.
                newest = newest + usual_step if known is None else known + shift
                heapq.heappush(stamps, newest)
                waiting.append(picture)
            if not picture or len(waiting) > _REORDERED:
                oldest, stamp = waiting.popleft(), heapq.heappop(stamps)
                oldest.pts = last = stamp if last is None else max(stamp, last + 1)
                oldest.time_base = self.time_base
                yield Frame(containers.checked_seconds(self._time_of(last)), oldest)

    def first_frame(self) -> Frame:
        if (first := next(self.frames(), None)) is None:
            raise UnreadableFileError(_NO_VIDEO)
        return first

    def frames_from(self, time: float) -> Iterator[Frame]:
        """From a key frame at or before `time`, or else from the first."""
        # Files without an index land only near where they are asked to.
        for early in (0, 2, 16, np.inf):
            start = max(time - early, 0)
            stamp = self.first_stamp + int(start / self.time_base) - (0 if start else 2**20)
            self.container.seek(max(stamp, min(self.first_stamp, 0)), stream=self.track)
            frames = self.frames()
            if (first := next(frames, None)) and (first.time <= time or not start):
                yield first
                yield from frames
                return

    def counted_seconds(self) -> float:
        """For a file that declares no length: about how long is the rest, after a few frames."""
        count = _REORDERED + sum(1 for _ in self.container.demux(self.track))
        return float(count / self.rate)

    def end_of(self, frame: Frame) -> float:
        return frame.time + float(frame.picture.duration * self.time_base or 1 / self.rate)

    def ends_on(self, frame: Frame) -> bool:
        """Whether a frame is held for long, and until the end."""
        held = float(frame.picture.duration * self.time_base)
        return held > _LONG_HELD and frame.time + held > self.seconds - _LONG_HELD

    def share_before(self, frame: Frame) -> float:
        return min(1.0, max(0.0, frame.time / self.seconds)) if self.seconds else 0.0

    def _time_of(self, stamp: int) -> float:
        return (stamp - self.first_stamp) * self.time_base.numerator / self.time_base.denominator

    def _pictures(self, other: OtherTracks | None) -> Iterator[VideoFrame]:
        begun = False
        for packet in self.container.demux(*(self.container.streams if other else [self.track])):
            if other and packet.stream is not self.track:
                other(packet)
                continue
            try:
                pictures = self.track.decode(packet)
                damaged = packet.is_corrupt or any(each.is_corrupt for each in pictures)
            except av.InvalidDataError:
                # Players pass over what precedes the first whole frame, as in a file cut short.
                pictures, damaged = [], begun
            if damaged and self.first_fault is None:
                self.first_fault = self._time_of(packet.pts or packet.dts or self.first_stamp)
            begun = begun or bool(pictures)
            yield from pictures


def _checked(track: Stream | None) -> VideoStream:
    if not isinstance(track, VideoStream) or not track.width * track.height:
        raise UnreadableFileError(_NO_VIDEO)
    if track.width * track.height > MOST_PIXELS:
        size = f"{track.width:,} × {track.height:,}"
        raise UnreadableFileError(f"its frames are {size}, and the limit is 8,192 × 4,320")
    return track
