"""Copies that are spliced from kept variants, against those that are encoded whole."""

import io
import os
import shutil
from concurrent.futures import CancelledError
from fractions import Fraction
from itertools import accumulate

import av
import films
import numpy as np
import pytest

import leaktrace as lt
from leaktrace.media.protocol import MarkedTrack
from leaktrace.media.spliced import encoding
from leaktrace.media.spliced.padding import equalised
from leaktrace.media.spliced.splicing import Splicer
from leaktrace.media.variants import variant_codewords
from leaktrace.media.video.mark.marking import VideoMarker
from leaktrace.media.video.pattern import VideoLayout
from leaktrace.progress import unwatched

SECONDS, LENGTH, VARIANTS = 4, 8, 4
CODEWORDS = np.array([[0, 1, 1, 1, 0, 0, 1, 0], [1, 0, 0, 0, 1, 1, 0, 1]], np.uint8)


def track_of(path, seed=1, count=10 * SECONDS, **options):
    if not path.exists():
        films.write(path, films.scene(1, count / 10, pan=1, size=(128, 96)), **options)
    layout = VideoLayout(18, 24, 1.0, 0.25, 1.0, SECONDS, VARIANTS)
    parameters = layout.to_parameters() | {"transparent": False}
    key = lt.Key.from_seed(seed)
    return MarkedTrack(path, key, layout.marker_version, parameters, np.full(LENGTH, 0.5))


def copies_by(marker, codewords=CODEWORDS):
    files = [io.BytesIO() for _ in codewords]
    marker.write_copies([codewords], files)
    return [file.getvalue() for file in files]


def ready(track, folder, threads=1):
    splicer = Splicer(track, [], folder)
    splicer.encode_lacking(threads, unwatched)
    return splicer


def pictures(copy):
    with av.open(io.BytesIO(copy)) as container:
        container.streams.video[0].codec_context.options = {"err_detect": "explode"}
        return np.array([frame.to_ndarray() for frame in container.decode(video=0)])


def contents(copy):
    """All but how its picture is coded."""
    with av.open(io.BytesIO(copy)) as container:
        packets = [each for each in container.demux() if each.size]
        shown = sorted(each.pts * each.time_base for each in packets if each.stream.type == "video")
        others = [(p.pts * p.time_base, bytes(p)) for p in packets if p.stream.type != "video"]
        tracks = [
            (each.type, each.codec_context.name, each.language)
            for each in container.streams
            if each.codec_context
        ]
        chapters = [(each["start"], each["metadata"]) for each in container.chapters()]
        return shown, others, tracks, chapters, container.duration


def with_sound_and_chapters(container, video):
    chapter = {"time_base": Fraction(1, 1000), "metadata": {"title": "Reel"}}
    container.set_chapters(
        [chapter | {"id": n + 1, "start": 2000 * n, "end": 2000 * n + 2000} for n in (0, 1)]
    )
    return films.sound("aac", SECONDS)(container, video)


# Bursts of frames, and a still that is held right through the third segment.
UNEVEN = [*accumulate([0, *[0.02, 0.02, 0.19] * 7, 1.6, *[0.1] * 6])]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("film.mp4", {"tune": with_sound_and_chapters}),
        ("film.mkv", {"tune": with_sound_and_chapters}),
        ("hevc.mov", {"codec": "libx265", "count": 32}),
        ("uneven.mp4", {"times": UNEVEN, "count": len(UNEVEN)}),
        ("uneven.mkv", {"times": UNEVEN, "count": len(UNEVEN)}),
        ("slides.mp4", {"times": [0, 1.5, 2.5, 3.5], "count": 4}),
    ],
)
def test_a_spliced_copy_has_all_that_a_whole_one_has(tmp_path, name, options):
    track = track_of(tmp_path / name, **options)
    one, other = copies_by(ready(track, tmp_path / "kept", threads=2))
    (whole,) = copies_by(VideoMarker(track), CODEWORDS[:1])
    assert contents(one) == contents(whole)
    assert np.abs(pictures(one) - pictures(whole).astype(float)).mean(axis=(1, 2)).max() < 4

    # Neither its size nor its index tells which variants it has.
    def index(copy):
        with av.open(io.BytesIO(copy)) as container:
            return [(p.pos, p.size, p.pts, p.dts, p.is_keyframe) for p in container.demux()]

    assert one != other
    assert (len(one), index(one)) == (len(other), index(other))
    assert b"x264 - core" not in one


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spliced")
    track = track_of(folder / "film.mp4")
    return track, folder / "kept", copies_by(ready(track, folder / "kept"))


@pytest.fixture
def kept(made, tmp_path):
    return shutil.copytree(made[1], tmp_path / "kept")


def test_each_segment_shows_the_variant_that_the_codeword_chooses(made):
    track, folder, (copy, _) = made
    variants = copies_by(Splicer(track, [], folder), variant_codewords(VARIANTS, LENGTH))
    segments = np.array([pictures(each).reshape(SECONDS, -1) for each in variants])
    is_same = (segments == pictures(copy).reshape(SECONDS, -1)).all(axis=2)
    assert [np.flatnonzero(each).tolist() for each in is_same.T] == [[2], [3], [0], [1]]


def test_kept_variants_do_not_play_without_the_key(made):
    _, folder, (copy, _) = made
    with av.open(io.BytesIO(copy)) as container:
        frame = bytes(next(container.demux()))
    assert frame[-32:] not in (folder / "000000").read_bytes()
    assert os.name != "posix" or not any(path.stat().st_mode & 0o077 for path in folder.iterdir())


def test_an_interrupted_encoding_goes_on_from_its_last_segment(made, tmp_path):
    def stop_half_way(share):
        if share >= 0.5:
            raise CancelledError

    with pytest.raises(CancelledError):
        Splicer(made[0], [], tmp_path).encode_lacking(1, stop_half_way)
    (tmp_path / ".left.partial").touch()
    before = {path: path.read_bytes() for path in tmp_path.glob("0*")}
    splicer = Splicer(made[0], [], tmp_path)
    assert (splicer.lacking, splicer.unsound) == ([2, 3], [])
    splicer.encode_lacking(1, unwatched)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert len(list(tmp_path.iterdir())) == SECONDS
    assert np.array_equal(pictures(copies_by(splicer)[0]), pictures(made[2][0]))


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, _: b"",
        lambda own, _: own[:-1],
        lambda own, _: flipped(own, 32),
        lambda own, _: flipped(own, 45),
        lambda own, _: flipped(own, len(own) - 9),
        lambda _, another: another,
    ],
    ids=["empty", "cut short", "count", "times", "frames", "misplaced"],
)
def test_a_damaged_segment_is_encoded_again(made, kept, damage):
    path = kept / "000001"
    path.write_bytes(damage(path.read_bytes(), (kept / "000002").read_bytes()))
    splicer = ready(made[0], kept)
    assert np.array_equal(pictures(copies_by(splicer)[0]), pictures(made[2][0]))
    assert splicer.unsound == [1]


def test_variants_of_another_work_or_encoder_are_stale(made, kept, monkeypatch):
    assert Splicer(made[0], [], kept).unsound == []
    assert Splicer(track_of(made[0].original, seed=2), [], kept).unsound == [0, 1, 2, 3]
    monkeypatch.setattr(encoding.VariantEncoder, "headers", lambda _: b"of a later x264")
    assert Splicer(made[0], [], kept).unsound == [0, 1, 2, 3]


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_padding_makes_up_any_difference_and_holds_no_start_code(encoder):
    padded = equalised([b"\1" * size for size in range(1100)], encoder)
    assert len(set(map(len, padded))) == 1
    assert not any(b"\0\0" in each.replace(b"\0\0\0\1", b"") for each in padded)
