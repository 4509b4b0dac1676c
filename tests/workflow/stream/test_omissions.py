"""What a package keeps of a film, what it reports as left out, and what it refuses."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import films
import numpy as np
import pytest

import leaktrace as lt
from leaktrace.media.boxes import boxed


def write(name, **options):
    return films.write(name, films.scene(1, 1.5, size=(128, 96)), **options)


def package(name):
    """Returns what was said to be lacking."""
    said = []
    lt.stream.package(name, "site", layout="edge", threads=1, notify=said.append)
    return [sentence.partition(" lacks ")[2] for sentence in said if " lacks " in sentence]


def describe(path, box):
    """Add a box to an MP4 file's first sample description, which comes after its samples."""
    data = bytearray(Path(path).read_bytes())
    at = data.rindex(b"moov")
    for kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(kind, at)
        size = int.from_bytes(data[at - 4 : at])
        data[at - 4 : at] = (size + len(box)).to_bytes(4)
    data[at - 4 + size : at - 4 + size] = box
    Path(path).write_bytes(data)


def test_rotation_and_the_shape_of_pixels_are_kept_and_nothing_is_reported():
    def tune(container, video):
        video.set_display_rotation(90)
        video.codec_context.sample_aspect_ratio = Fraction(4, 3)
        return films.sound("aac", 1.5)(container, video)

    assert package(write("film.mp4", tune=tune)) == []
    parts = "init_96p.mp4", "a/video_segment_96p_0.m4s"
    Path("played.mp4").write_bytes(b"".join(Path("site", each).read_bytes() for each in parts))
    with av.open("played.mp4") as player:
        assert player.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
        assert next(player.decode(video=0)).rotation == 90


PROJECTION = boxed(b"proj", boxed(b"prhd", bytes(16)) + boxed(b"equi", bytes(20)))


@pytest.mark.parametrize(
    ("box", "word"),
    [
        (boxed(b"sv3d", boxed(b"svhd", bytes(5)) + PROJECTION), "360°"),
        (boxed(b"clap", struct.pack(">8I", 112, 1, 80, 1, 0, 1, 0, 1)), "crop"),
    ],
    ids=["sphere", "crop"],
)
def test_what_the_container_says_of_the_picture_is_reported(box, word):
    describe(write("film.mp4"), box)
    (lost,) = package("film.mp4")
    assert word in lost


def test_tracks_channels_and_precision_that_are_lost_are_reported():
    def tune(container, _):
        second = container.add_stream("mpeg4", films.RATE, width=64, height=48)
        sound = container.add_stream("flac", 48_000, layout="7.1")
        container.metadata["copyright"] = "example.org"
        container.set_chapters(
            [{"id": 1, "start": 0, "end": 1, "time_base": Fraction(1), "metadata": {}}]
        )
        samples = av.AudioFrame.from_ndarray(np.zeros((8, 48_000), np.float32), "fltp", "7.1")
        samples.sample_rate, samples.pts = 48_000, 0
        still = av.VideoFrame.from_ndarray(films.texture(1, 64, 48), "rgb24")
        return [*second.encode(still), *second.encode(), *sound.encode(samples), *sound.encode()]

    assert package(write("film.mkv", pixels="yuv422p10le", tune=tune)) == [
        "its 10 bits a sample, and has 8.",
        "the full resolution of its colour, and is 4:2:0.",
        "its chapters.",
        "its track 1, which holds other video.",
        "the 8 channels of its track 2, and has 5.1.",
        "its tags, such as a title, a copyright notice or XMP.",
    ]


def test_joined_recordings_do_not_lose_their_sound_in_silence():
    frames = list(films.scene(1, 3, size=(128, 96)))
    part = films.write("part.ts", frames, tune=films.sound("mp2", 3))
    Path("film.ts").write_bytes(2 * Path(part).read_bytes())
    with pytest.raises(lt.InputError, match="clock jumps near 0:0"):
        package("film.ts")
    assert not Path("site/package.json").exists()
