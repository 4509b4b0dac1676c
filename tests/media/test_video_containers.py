"""Each container's copies, transparency, animated GIFs, and leaks that are damaged or disguised."""

from fractions import Fraction

import av
import cv2
import films
import numpy as np
import pytest
from PIL import Image, ImageSequence

import leaktrace as lt
from leaktrace import media
from leaktrace.media.video.mark.planning import plan_segments

VIDEOS = media.medium_named("video")
SMALL = (160, 128)
PAL = {"rate": 25, "tick": Fraction(1, 25)}


def played(path):
    """The codecs, and the times of the frames and the sound from the first sound."""
    with av.open(path) as container:
        codecs = [track.codec_context.codec.canonical_name for track in container.streams]
        frames = list(container.decode())
        sound = [each.time for each in frames if isinstance(each, av.AudioFrame)]
        video = [each.time for each in frames if isinstance(each, av.VideoFrame)]
        rate = container.streams.video[0].guessed_rate
        return container.format.name, codecs, rate, np.array([*video, *sound]) - sound[0]


@pytest.mark.parametrize(
    ("name", "muxer", "codec", "sound", "expected"),
    [
        ("a.avi", None, "mpeg4", "mp3", "mpeg4"),
        ("a.avi", None, "ffv1", "pcm_s16le", "mpeg4"),
        ("a.mpg", None, "mpeg1video", "mp2", "mpeg1video"),
        ("a.vob", "vob", "mpeg2video", "ac3", "mpeg2video"),
        ("a.ts", None, "mpeg2video", "mp2", "mpeg2video"),
        ("a.m2ts", None, "libx264", "ac3", "h264"),
        ("a.webm", None, "libvpx", "libopus", "vp9"),
    ],
)
def test_a_copy_is_in_its_originals_container(tmp_path, name, muxer, codec, sound, expected):
    frames, tune = films.scene(1, 3, size=SMALL), films.sound(sound, 1.2)
    original = films.write(tmp_path / name, frames, codec=codec, muxer=muxer, tune=tune, **PAL)
    copy = films.mark(original, ["Ana", "Ben"]).copies[1].path
    (container, codecs, rate, times), after = played(original), played(copy)
    assert after[:3] == (container, [expected, codecs[1]], rate)
    assert after[3] == pytest.approx(times, abs=0.002)
    # These tell MPEG-1's packs from MPEG-2's, a camcorder's stream from a broadcast, WebM from MKV.
    before, after = original.read_bytes()[:64], copy.read_bytes()[:64]
    assert name == "a.avi" or before[4] >> 4 == after[4] >> 4
    assert (b"webm" in before) == (b"webm" in after)
    assert films.named_by(copy, tmp_path) == ["Ben"]


def test_sound_in_avi_is_counted_in_frames(tmp_path):
    frames, tune = films.scene(1, 2, size=SMALL), films.sound("mp3", 0.8)
    original = films.write(tmp_path / "a.avi", frames, codec="mpeg4", tune=tune, **PAL)
    with av.open(films.mark(original).copies[0].path) as copy:
        track = copy.streams.audio[0]
        assert float(track.frames * track.time_base) == pytest.approx(0.8, abs=0.1)


def test_unevenly_spaced_mpeg_frames_keep_their_times(tmp_path):
    times = list(np.cumsum([0, *[0.04, 0.06] * 10]))[:20]
    frames, tune = films.scene(1, 2, size=SMALL), films.sound("mp2", 1)
    original = films.write(
        tmp_path / "a.ts", frames, codec="mpeg2video", times=times, tune=tune, tick=Fraction(1, 50)
    )
    assert played(films.mark(original).copies[0].path)[3] == pytest.approx(played(original)[3])


def test_a_recording_may_stop_in_a_frame_but_its_clock_may_not_jump(tmp_path):
    frames, tune = films.scene(1, 3, size=SMALL), films.sound("mp2", 3)
    whole = films.write(tmp_path / "a.ts", frames, tune=tune).read_bytes()
    (tmp_path / "joined.ts").write_bytes(whole * 2)
    assert "clock jumps near 0:03" in films.mark(tmp_path / "joined.ts").refused[0].reason
    whole = films.write(tmp_path / "a.ts", films.scene(1, 3, size=SMALL), crf=5).read_bytes()
    (tmp_path / "stopped.ts").write_bytes(whole[:-300])
    assert len(films.mark(tmp_path / "stopped.ts").copies) == 1


def test_a_track_that_begins_late_is_kept(tmp_path):
    def late(container, video):
        packets = films.sound("ac3", 0.2)(container, video)
        for packet in packets:
            packet.pts = packet.dts = packet.pts + 9 * 48_000
        return packets

    frames = list(films.scene(1, 2.5, size=(96, 64))) * 10
    original = films.write(
        tmp_path / "a.vob", frames, codec="mpeg2video", muxer="vob", tune=late, **PAL
    )
    tracks = []
    for path in (original, films.mark(original).copies[0].path):
        with av.open(path, container_options={"analyzeduration": "99000000"}) as container:
            tracks.append([bytes(packet) for packet in container.demux(audio=0) if packet.size])
        assert len(films.read(path)) == 250
    assert tracks[0] == tracks[1] != []


def with_hole(frames, start=0):
    """From frame `start` on, a transparent disc moves across."""
    for number, rgb in enumerate(frames):
        alpha = np.full(rgb.shape[:2], 255, np.uint8)
        if number >= start:
            cv2.circle(alpha, (30 + 4 * number, 40), 25, 0, -1)
        yield np.dstack([rgb, alpha])


def opacity(path):
    with av.open(path) as container:
        track = container.streams.video[0]
        decoder = track.codec_context
        if decoder.name == "vp9":
            decoder = av.CodecContext.create("libvpx-vp9", "r")
        pictures = [each for packet in container.demux(track) for each in decoder.decode(packet)]
    return np.array([each.to_ndarray(format="rgba")[..., 3] for each in pictures], int)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mov", "qtrle", "argb"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.mkv", "ffv1", "bgra"),
    ],
)
def test_transparency_is_kept_though_the_first_frame_has_none(tmp_path, name, codec, pixels):
    frames = list(with_hole(films.scene(1, 1.2, size=SMALL), start=3))
    original = films.write(tmp_path / name, frames, codec=codec, pixels=pixels)
    (copy,) = films.mark(original).copies
    assert abs(opacity(copy.path) - np.array(frames)[..., 3]).mean() < 1
    assert films.named_by(copy.path, tmp_path) == ["Ana"]


def test_a_transparent_copy_is_traced_on_a_background(tmp_path):
    alpha = cv2.circle(np.zeros((192, 256), np.uint8), (128, 96), 95, 255, -1)
    frames = [np.dstack([rgb, alpha]) for rgb in films.scene(1, 1.5)]
    original = films.write(tmp_path / "a.mkv", frames, codec="ffv1", pixels="bgra")
    shown = np.array(films.read(films.mark(original).copies[0].path)) * (alpha[..., None] > 0)
    assert films.named_by(films.write(tmp_path / "leak.mp4", shown, crf=20), tmp_path) == ["Ana"]


def test_transparency_that_cannot_be_kept_is_refused_by_name(tmp_path):
    frames = with_hole(films.scene(1, 1, size=SMALL), start=3)
    original = films.write(tmp_path / "a.mp4", frames, codec="png", pixels="rgba")
    assert "has transparency" in films.mark(original).refused[0].reason
    with pytest.raises(lt.InputError, match="has transparency"):
        plan_segments(original, 2, lambda share: None)


def test_a_second_layer_of_hevc_is_refused_by_name(tmp_path):
    original = films.write(tmp_path / "a.mov", films.scene(1, 0.5, size=SMALL), codec="libx265")
    one, two = b"\x40\x01\x0c\x01\xff\xff", b"\x40\x01\x0c\x11\xff\xff"
    original.write_bytes(original.read_bytes().replace(one, two))
    assert "such as transparency" in films.mark(original).refused[0].reason


def test_an_alpha_plane_that_hides_nothing_is_not_kept(tmp_path):
    frames = with_hole(films.scene(1, 1, size=SMALL), start=99)
    original = films.write(tmp_path / "a.mov", frames, codec="prores_ks", pixels="yuva444p10le")
    with av.open(films.mark(original).copies[0].path) as copy:
        assert copy.streams.video[0].codec_context.name == "h264"
    assert "8 bits a sample" in VIDEOS.omissions(original)[0]


def animation(path):
    with Image.open(path) as image:
        loops = image.info.get("loop")
        frames = [
            (np.array(each.convert("RGBA"), int), each.info["duration"])
            for each in ImageSequence.Iterator(image)
        ]
    return loops, [duration for _, duration in frames], np.array([rgba for rgba, _ in frames])


@pytest.mark.parametrize(("start", "loop"), [(99, {"loop": 3}), (2, {"loop": 0}), (0, {})])
def test_an_animated_gif(tmp_path, start, loop):
    first, *rest = map(Image.fromarray, with_hole(films.scene(1, 1.2), start))
    durations = [*[70, 200, 100] * 3, 20, 130, 900]
    original = tmp_path / "a.gif"
    first.save(original, save_all=True, append_images=rest, duration=durations, disposal=2, **loop)
    copy = films.mark(original, ["Ana", "Ben"]).copies[1].path
    (loops, _, before), after = animation(original), animation(copy)
    assert after[:2] == (loops, durations)
    assert np.array_equal(after[2][..., 3], before[..., 3])
    assert np.mean((after[2] - before)[before[..., 3] > 0][:, :3] ** 2) < 255**2 / 10**3.8
    assert films.named_by(copy, tmp_path) == ["Ben"]
    times = list(np.cumsum([0, *durations]) / 1000)
    leak = films.write(tmp_path / "leak.mp4", films.read(copy), crf=23, times=times)
    assert films.named_by(leak, tmp_path) == ["Ben"]


def test_a_truncated_gif_is_not_marked(tmp_path):
    first, *rest = map(Image.fromarray, films.scene(1, 0.6, size=SMALL))
    first.save(original := tmp_path / "a.gif", save_all=True, append_images=rest, duration=100)
    original.write_bytes(original.read_bytes()[:-3000])
    assert "truncated" in films.mark(original).refused[0].reason


@pytest.mark.parametrize("name", ["a.avif", "a.gif"])
def test_a_still_is_not_a_film(tmp_path, name):
    Image.fromarray(films.texture(1, 96, 96)).save(tmp_path / name)
    assert not VIDEOS.recognises(tmp_path / name)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    home = tmp_path_factory.mktemp("sent")
    original = films.write(home / "a.mp4", films.scene(1, 4, size=SMALL))
    return home, films.read(original), films.read(films.mark(original).copies[0].path)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mkv", "libx264"), ("a.flv", "flv"), ("a.avi", "mpeg4"), ("a.webm", "libvpx")],
)
def test_a_damaged_leak_is_read_as_far_as_it_plays(sent, tmp_path, name, codec):
    home, _, copy = sent
    data = films.write(tmp_path / name, copy, codec=codec, tick=Fraction(1, 10)).read_bytes()
    half, noise = len(data) * 2 // 3, np.random.default_rng(0).bytes(2000)
    (tmp_path / name).write_bytes(data[:half] + noise + data[half + 2000 : -3000])
    assert films.named_by(tmp_path / name, home) == ["Ana"]


@pytest.mark.parametrize("first", ["other", "original"])
def test_a_copy_in_a_second_track_is_traced(sent, tmp_path, first):
    home, original, copy = sent

    def second(container, video):
        track = container.add_stream("libx264", 10, {"crf": "14"}, width=160, height=128)
        pictures = [av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in copy]
        return [packet for picture in [*pictures, None] for packet in track.encode(picture)]

    frames = original if first == "original" else films.scene(2, 4, size=SMALL)
    assert films.named_by(films.write(tmp_path / "a.mp4", frames, tune=second), home) == ["Ana"]


def test_a_frame_that_is_a_leaks_cover_is_traced(sent, tmp_path):
    home, _, copy = sent

    def cover(container, video):
        png = cv2.imencode(".png", copy[15][..., ::-1])[1].tobytes()
        container.add_attachment("cover.png", "image/png", png)

    leak = films.write(tmp_path / "a.mkv", films.scene(2, 1, size=SMALL), tune=cover)
    assert films.named_by(leak, home) == ["Ana"]
