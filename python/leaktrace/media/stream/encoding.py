"""From one decoding of a film to all variants of every segment, at every resolution.

Variants can follow one another in any order because each segment starts with an IDR frame, and
the encoders are all given the same settings, time stamps and key frames.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import count, pairwise
from math import ceil, prod
from pathlib import Path
from statistics import fmean
from typing import Any

from av import Packet, VideoFrame
from av.video.frame import PictureType
from av.video.reformatter import ColorTrc

from leaktrace.clock import clock
from leaktrace.errors import Error, InputError
from leaktrace.media import containers
from leaktrace.media.imaging.geometry import Plane
from leaktrace.media.protocol import MarkedTrack, UnmarkableError
from leaktrace.media.stream.fragments import Fragments, video_codec
from leaktrace.media.stream.padding import common_size, padded
from leaktrace.media.stream.renditions import (
    LEAD_IN,
    Part,
    Picture,
    Quality,
    Renditions,
    Write,
    bit_rates,
    picture_name,
)
from leaktrace.media.stream.sound import SoundRendition, tracks_of
from leaktrace.media.stream.timing import stamps_up_to, start_of_film
from leaktrace.media.variants import variant_codewords
from leaktrace.media.video.formats.encoding import SPLICEABLE, VideoEncoding
from leaktrace.media.video.formats.frames import Film, Frame
from leaktrace.media.video.mark.embedding import Embedder, marked
from leaktrace.media.video.pattern import pattern_of
from leaktrace.progress import Advance

Size = tuple[int, int]
"""Width and height."""

_LEAST_HEIGHT = 64
# A smaller picture needs more bits a pixel.
_RATE_BY_PIXELS = 0.75
_BUFFERED = 0.25
_LAMBDA_A_STEP = 118  # FFmpeg's FF_QP2LAMBDA
_RANGES: dict[int, str] = {ColorTrc.SMPTE2084: "PQ", ColorTrc.ARIB_STD_B67: "HLG"}


def sizes_for(original: Path, heights: Sequence[int]) -> list[Size]:
    """The resolutions with these heights, the largest first; by default the film's own."""
    with containers.decoding(original), Film(original) as film:
        first = film.first_frame()
    rows, columns = first.shape
    sizes = set()
    for height in heights or [rows]:
        if height in (rows, rows + rows % 2):
            sizes.add((columns + columns % 2, rows + rows % 2))
        elif _LEAST_HEIGHT <= height < rows and height % 2 == 0:
            sizes.add((min(round(columns * height / rows / 2), columns // 2) * 2, height))
        else:
            raise InputError(
                f"a height must be even, from {_LEAST_HEIGHT} to the film's {rows}, not {height}"
            )
    return sorted(sizes, reverse=True)


def encode(
    track: MarkedTrack,
    sizes: Sequence[Size],
    quality: Quality,
    write: Write,
    threads: int,
    advance: Advance,
) -> Renditions:
    """`write` is given each file as soon as it is whole, in as many variants as the track has."""
    pattern = pattern_of(track)
    layout = pattern.layout
    embedder = Embedder(pattern, variant_codewords(layout.variants, pattern.length))
    positions: list[int] = []
    starts: list[float] = []
    with containers.decoding(track.original), ExitStack() as stack:
        with Film(track.original) as film:
            first = film.first_frame().picture
        film = stack.enter_context(Film(track.original, threads))
        # Encoders with threads of their own work side by side.
        each = 1 if threads == 1 else max(2, threads // layout.variants)
        controls = {size: _rate_control(quality, size, sizes[0], layout.epoch) for size in sizes}
        pictures = [
            _Resolution(film, first, size, layout.variants, control, each, positions, write)
            for size, control in controls.items()
        ]
        start = start_of_film(film, first)
        sounds = {
            stream.index: SoundRendition(
                f"sound{number}", stream, start * film.time_base, layout.epoch, write
            )
            for number, stream in enumerate(tracks_of(film.container), 1)
        }
        shift = round(LEAD_IN / film.time_base) - start
        for fragments in (
            *(variant for picture in pictures for variant in picture.variants),
            *(sound.fragments for sound in sounds.values()),
        ):
            stack.callback(fragments.container.close)

        def pass_on(packet: "Packet[Any]") -> None:
            if sound := sounds.get(packet.stream.index):
                sound.add(packet)

        for frame in film.frames(pass_on):
            if frame.time < 0:
                continue
            if film.first_jump is not None and sounds:
                raise UnmarkableError(
                    f"its clock jumps near {clock(film.first_jump)}, as where recordings were"
                    " joined, so its sound cannot be kept in step: save it as MP4 or MKV"
                )
            position = layout.epoch_at(frame.time)
            own, marks = (
                film.first_stamp + round(frame.time / film.time_base),
                embedder.marks(frame),
            )
            for stamp in [own] if positions else stamps_up_to(own, start, film):
                if is_first := positions[-1:] != [position]:
                    positions.append(position)
                    starts.append(float((stamp - film.first_stamp) * film.time_base))
                frame.picture.pts = stamp + shift
                for picture in pictures:
                    picture.add(frame, marks, is_first)
            advance(film.share_before(frame))

        end = film.end_of(frame)
        durations = [round(b - a, 6) for a, b in pairwise([*starts, end])]
        heard = [sound for each in sounds.values() if (sound := each.finish())]
        shown = [picture.finish(durations) for picture in pictures]
        return Renditions(float(film.rate), positions, durations, shown, heard)


def _rate_control(quality: Quality, size: Size, largest: Size, seconds: float) -> dict[str, str]:
    """The settings of x264 or x265 for one resolution, with segments of so many seconds.

    A segment can spend what flows in while it lasts, and all that the buffer held at its start.
    So the two together, and not the flow alone, are set to the cap.
    """
    settings = {} if quality.crf is None else {"crf": f"{quality.crf:g}"}
    if quality.max_rate:
        cap = quality.max_rate * (prod(size) / prod(largest)) ** _RATE_BY_PIXELS
        settings["vbv-maxrate"] = str(ceil((1 - _BUFFERED) * cap))
        settings["vbv-bufsize"] = str(ceil(_BUFFERED * cap * seconds))
    return settings


class _Resolution:
    """An encoder for each variant, at one size. `positions` grows as segments are begun."""

    def __init__(
        self,
        film: Film,
        first: VideoFrame,
        size: Size,
        variants: int,
        rate_control: dict[str, str],
        threads: int,
        positions: Sequence[int],
        write: Write,
    ) -> None:
        self._form, self._positions, self._write = (
            VideoEncoding.ordinary(first, *size),
            positions,
            write,
        )
        self._name, self._range = picture_name(size[1]), _RANGES.get(first.color_trc, "SDR")
        settings = SPLICEABLE[self._form.encoder] | rate_control
        self.variants = [Fragments() for _ in range(variants)]
        self._tracks = [
            self._form.add_track(variant.container, film, first, threads, settings)
            for variant in self.variants
        ]
        if crf := rate_control.get("crf"):
            # FFmpeg sets x264's CRF back to its own option at the first frame.
            for track in self._tracks:
                track.codec_context.options = {**track.codec_context.options, "crf": crf}
        self._waiting = [deque[bytes]() for _ in range(variants)]
        self._sizes: list[int] = []
        self._quantisers: list[float] = []
        self._counts = [count() for _ in range(variants)]

    def add(self, frame: Frame, marks: Plane, starts_segment: bool) -> None:
        for number, picture in enumerate(marked(frame, marks, self._form)):
            if starts_segment:
                picture.pict_type = PictureType.I
            self._encode(number, picture)

    def finish(self, durations: Sequence[float]) -> Picture:
        for number, variant in enumerate(self.variants):
            self._encode(number, None)
            variant.container.close()
            self._drain(number)
        init, *others = (variant.init for variant in self.variants)
        if set(others) != {init} or len(self._sizes) != len(durations) or any(self._waiting):
            raise Error(f"this FFmpeg's {self._form.encoder} made variants that cannot be spliced")
        self._write(Part(self._name, [init]))
        rates = bit_rates(self._sizes, durations)
        size = self._form.width, self._form.height
        coarseness = round(fmean(self._quantisers), 1) if self._quantisers else None
        return Picture(self._name, *size, self._range, video_codec(init), *rates, coarseness)

    def _encode(self, number: int, picture: VideoFrame | None) -> None:
        for packet in self._tracks[number].encode(picture):
            # A first frame that is held for long would have the next decoded before time began.
            packet.dts = max(packet.dts or 0, next(self._counts[number]))
            if not number and packet.has_sidedata("quality_stats"):
                statistics = bytes(packet.get_sidedata("quality_stats"))
                self._quantisers.append(int.from_bytes(statistics[:4], "little") / _LAMBDA_A_STEP)
            self.variants[number].container.mux(packet)
        self._drain(number)

    def _drain(self, number: int) -> None:
        """A segment waits for its other variants, to be given the same size."""
        self._waiting[number].extend(self.variants[number].finished())
        while all(self._waiting):
            alike = [segments.popleft() for segments in self._waiting]
            size, position = common_size(list(map(len, alike))), self._positions[len(self._sizes)]
            self._write(Part(self._name, [padded(each, size) for each in alike], position))
            self._sizes.append(size)
