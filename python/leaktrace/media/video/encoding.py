"""The form in which a copy's video is encoded: as like the original's as players allow."""

import struct
from dataclasses import dataclass
from typing import Self, cast

import av
from av import VideoFrame
from av.codec.context import Flags
from av.container import OutputContainer
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import ColorRange, ColorTrc
from av.video.stream import VideoStream

from leaktrace.media.video.frames import Film, is_planar_yuv, plane_of

_ENCODERS = {"h264": "libx264", "hevc": "libx265"}
_PRESET = "faster"
_CRF = {"libx264": 20, "libx265": 22}
_HIGH_RANGE = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


def is_high_range(picture: VideoFrame) -> bool:
    return picture.color_trc in _HIGH_RANGE


@dataclass(frozen=True)
class Form:
    encoder: str
    pixel_format: str
    width: int
    height: int

    @classmethod
    def like(cls, film: Film, first: VideoFrame) -> Self:
        """H.264 and HEVC stay as they are. Other codecs become what ordinary players take."""
        encoder, pixels = _ENCODERS.get(film.track.codec_context.name), first.format.name
        known = encoder and [each.name for each in av.Codec(encoder, "w").video_formats or ()]
        if encoder and pixels in (known or ()) and is_planar_yuv(pixels) and "yuva" not in pixels:
            return cls(encoder, pixels, first.width, first.height)
        return cls.ordinary(first, first.width + first.width % 2, first.height + first.height % 2)

    @classmethod
    def ordinary(cls, first: VideoFrame, width: int, height: int) -> Self:
        """4:2:0, which needs even sides."""
        if is_high_range(first):
            return cls("libx265", "yuv420p10le", width, height)
        return cls("libx264", "yuv420p", width, height)

    def fresh(self, picture: VideoFrame) -> VideoFrame:
        """A frame in this form, which may be written to. It may be the same frame."""
        padding = (self.height - picture.height, self.width - picture.width)
        size = (picture.width, picture.height) if max(padding) == 1 else (self.width, self.height)
        result = picture.reformat(
            *size,
            self.pixel_format,
            interpolation="BICUBIC",
            dst_colorspace="ITU709" if picture.format.is_rgb else None,
            dst_color_range=ColorRange.MPEG if picture.format.is_rgb else None,
            threads=1,
        )
        if size != (self.width, self.height):
            return self._padded(result)
        result.make_writable()  # Unlike a new frame, this keeps closed captions.
        return result

    def _padded(self, picture: VideoFrame) -> VideoFrame:
        """An odd side gains a line, which blurs less than stretching it would."""
        copy = VideoFrame(self.width, self.height, self.pixel_format)
        for number in range(3):
            source, target = plane_of(picture, number), plane_of(copy, number)
            rows, columns = source.shape
            target[:rows, :columns] = source
            target[rows:] = target[rows - 1]
            target[:, columns:] = target[:, columns - 1, None]
        for name in ("pts", "time_base", "duration", *_COLOUR_TAGS):
            setattr(copy, name, getattr(picture, name))
        return copy

    def add_track(
        self,
        container: OutputContainer,
        film: Film,
        first: VideoFrame,
        threads: int,
        settings: dict[str, str] | None = None,
    ) -> VideoStream:
        """An encoder with the timing, shape, turn and colour tags of a film and its first frame.

        `settings` are x264's or x265's own, such as {"keyint": "50"}.
        """
        is_hevc = self.encoder == "libx265"
        own = {**_light_levels(first, is_hevc), **(settings or {})}
        if is_hevc:
            own |= {"log-level": "none", "pools": str(threads) if threads > 1 else "none"}
        options = {"preset": _PRESET, "crf": str(_CRF[self.encoder]), "forced-idr": "1"}
        if first.interlaced_frame and not is_hevc:
            options["flags"] = "+ildct"
        if own:
            options[f"{self.encoder[3:]}-params"] = ":".join(f"{k}={v}" for k, v in own.items())
        track = cast(VideoStream, container.add_stream(self.encoder, film.rate, options))
        track.width, track.height, track.pix_fmt = self.width, self.height, self.pixel_format
        track.time_base = track.codec_context.time_base = film.time_base
        track.codec_context.thread_type = "FRAME"
        track.codec_context.thread_count = min(threads, 16)  # x265 takes no more.
        track.codec_context.flags |= Flags.frame_duration  # The last frame may be a long still.
        tagged = self.fresh(first)
        for name in _COLOUR_TAGS:
            setattr(track.codec_context, name, getattr(tagged, name))
        if film.track.sample_aspect_ratio:
            track.codec_context.sample_aspect_ratio = film.track.sample_aspect_ratio
        if turn := first.side_data.get(SideData.DISPLAYMATRIX):
            track.set_display_matrix(struct.unpack("=9i", bytes(turn)))
        if is_hevc and container.format.name != "matroska":
            track.codec_context.codec_tag = "hvc1"  # Apple's players refuse the default.
        return track


_COLOUR_TAGS = ("color_range", "color_primaries", "color_trc", "colorspace")


def _light_levels(first: VideoFrame, is_hevc: bool) -> dict[str, str]:
    """HDR10's static metadata, from FFmpeg's structures to the encoders' settings."""
    settings = {}
    if display := first.side_data.get(SideData.MASTERING_DISPLAY_METADATA):
        *ratios, has_primaries, has_luminance = struct.unpack_from("=22i", bytes(display))
        if has_primaries and has_luminance:
            values = [top / bottom for top, bottom in zip(ratios[::2], ratios[1::2], strict=True)]
            x, y = ([round(50_000 * value) for value in values[axis:8:2]] for axis in (0, 1))
            least, most = (round(10_000 * value) for value in values[8:])
            points = (f"{n}({x[i]},{y[i]})" for n, i in (("G", 1), ("B", 2), ("R", 0), ("WP", 3)))
            name = "master-display" if is_hevc else "mastering-display"
            settings[name] = f"{''.join(points)}L({most},{least})"
    if light := first.side_data.get(SideData.CONTENT_LIGHT_LEVEL):
        brightest, average = struct.unpack_from("=2I", bytes(light))
        settings["max-cll" if is_hevc else "cll"] = f"{brightest},{average}"
    return settings
