import av
import numpy as np
import pytest
from scipy import signal

import leaktrace as lt
from leaktrace import media
from leaktrace.media.audio.read.spool import Spool

AUDIO = media.medium_named("audio")
RATE = 32_000


def part(sound, start, stop):
    return sound[:, int(start * RATE) : int(stop * RATE)]


def wavering(sound):
    """The speed swings by 0.02%, as a tape's does."""
    fine = signal.resample_poly(sound, 8, 1, axis=1)
    time = np.arange(sound.shape[1] - 100)
    places = 8 * (time + 2e-4 * RATE * np.sin(time / RATE))
    return np.stack([np.interp(places, range(fine.shape[1]), each) for each in fine])


EDITS = {
    "mono": lambda sound: sound.mean(axis=0, keepdims=True),
    "one channel, inverted and faint": lambda sound: -0.1 * sound[1:],
    "opposite phase": lambda sound: sound[:1] * [[1], [-1]],
    "one channel turned over": lambda sound: sound * [[1], [-1]],
    "beside loud noise": lambda sound: np.vstack(
        [0.03 * sound[:1], np.random.default_rng(0).normal(0, 0.2, sound[:1].shape)]
    ),
    "telephone": lambda sound: signal.sosfilt(
        signal.butter(4, (300, 3400), "bandpass", fs=RATE, output="sos"), sound
    ),
    "5% faster": lambda sound: signal.resample_poly(sound, 20, 21, axis=1),
    "5% slower": lambda sound: signal.resample_poly(sound, 20, 19, axis=1),
    "100 ppm faster": lambda sound: signal.resample(sound, round(sound.shape[1] * 0.9999), axis=1),
    "wavering": wavering,
    "fading": lambda sound: sound * np.linspace(0, 1, sound.shape[1]),
    "noisy": lambda sound: sound + np.random.default_rng(0).normal(0, 0.005, sound.shape),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_excerpt_names_its_leaker(studio, track, edit):
    recording, copies = track
    leak = studio.wav("leak.wav", EDITS[edit](part(copies[3], 6.789, 12)))
    assert recording.accused(leak) == [3]


@pytest.mark.parametrize(
    ("name", "rate"), [("a.mp3", 44_100), ("a.opus", 48_000), ("a.ac3", 32_000)]
)
def test_so_does_one_coded_at_64k(studio, track, name, rate):
    recording, copies = track
    sound = signal.resample_poly(part(copies[3], 5.5, 15.5), rate, RATE, axis=1)
    assert recording.accused(studio.save(name, sound, rate, b="64k")) == [3]


def test_five_who_average_are_all_named(studio, track):
    recording, copies = track
    leak = studio.save("leak.mp3", np.mean(copies, axis=0), b="128k")
    assert recording.accused(leak) == [0, 1, 2, 3, 4]


def test_the_plan_foretells_the_reading_less_13_db_for_a_removal(studio, track):
    recording, copies = track
    sound = signal.resample_poly(copies[0], 441, 320, axis=1)
    soft = recording.read(studio.save("leak.mp3", sound, 44_100, b="128k")).soft
    agreement = soft * (2.0 * recording.code.codewords([0])[0] - 1)
    snr_db = 10 * np.log10(agreement.mean() ** 2 / agreement.var())
    assert recording.plan.snr_db == pytest.approx(snr_db - 13, abs=2)


def test_cuts_in_any_order_among_other_music(studio, track):
    recording, copies = track
    other = studio.music(20, seed=1)
    parts = (
        part(other, 0, 7),
        part(copies[2], 13.3, 18),
        part(copies[2], 2.1, 6),
        part(other, 7, 12),
    )
    reading = recording.read(studio.wav("leak.wav", np.hstack(parts)))
    assert recording.accused(reading) == [2]
    assert reading.facts["cuts"] == 1
    assert reading.facts["seconds matched"] == pytest.approx(8.6, abs=0.3)
    assert reading.stretches[0].start == pytest.approx(7, abs=0.1)
    assert reading.stretches[0].work_start == pytest.approx(13.3, abs=0.1)
    assert reading.stretches[-1].end == pytest.approx(15.6, abs=0.1)


def test_a_long_silence_is_passed(studio):
    sound = studio.music(14, 16_000, 1).copy()
    sound[:, 3 * 16_000 : 11 * 16_000] = 0
    recording = studio.register(studio.wav("a.wav", sound, 16_000))
    assert recording.read(recording.copy(0)).facts["seconds matched"] == pytest.approx(6, abs=0.2)


def test_the_pilot_tells_which_turn_of_a_loop_a_leak_holds(studio):
    recording = studio.register(studio.wav("a.wav", np.tile(studio.music(2, channels=1), 15)))
    leak = studio.wav("leak.wav", part(studio.load(recording.copy(9)), 21, 26))
    reading = recording.read(leak)
    assert reading.stretches[0].work_start == pytest.approx(21, abs=0.1)
    assert recording.accused(reading) == [9]


def test_surround_mixed_down_to_mono(studio):
    recording = studio.register(studio.save("a.flac", studio.music(5, channels=6)))
    mono = np.array([[0.3, 0.3, 0.4, 0, 0.2, 0.2]]) @ studio.load(recording.copy(9))
    assert recording.accused(studio.save("leak.mp3", mono, b="64k")) == [9]


def test_a_damaged_leak_is_read_as_far_as_it_goes(studio, track):
    recording, copies = track
    path = studio.save("leak.flac", part(copies[1], 0, 12))
    content, size = bytearray(path.read_bytes()), path.stat().st_size
    content[size // 4 : size // 4 + 20_000] = bytes(20_000)
    path.write_bytes(content[: size * 3 // 4])
    reading = recording.read(path)
    assert reading.facts["seconds matched"] > 7
    assert recording.accused(reading) == [1]


def test_the_second_track_of_a_film(studio, track):
    recording, copies = track
    with av.open(str(path := studio.folder / "film.mkv"), "w") as container:
        video = container.add_stream("mpeg4", 1, width=64, height=64)
        tracks = [container.add_stream("flac", RATE) for _ in range(2)]
        container.mux(video.encode(av.VideoFrame(64, 64)) + video.encode(None))
        for each, sound in zip(
            tracks, (studio.music(4, seed=2), part(copies[4], 3, 7)), strict=True
        ):
            container.mux(each.encode(studio.frame(sound, RATE, "stereo")) + each.encode(None))
    assert AUDIO.may_show(path)
    assert not AUDIO.recognises(path)
    assert recording.accused(path) == [4]


def test_a_marked_track_beside_more_of_the_unmarked_original(studio, track):
    recording, copies = track
    with av.open(str(path := studio.folder / "leak.mka"), "w") as container:
        tracks = [container.add_stream("flac", RATE) for _ in range(2)]
        sounds = part(studio.music(20), 0, 10), part(copies[4], 3, 7)
        for each, sound in zip(tracks, sounds, strict=True):
            container.mux(each.encode(studio.frame(sound, RATE, "stereo")) + each.encode(None))
    reading = recording.read(path)
    assert reading.facts["sound track"] == 2
    assert recording.accused(reading) == [4]


@pytest.mark.parametrize(("channels", "used"), [(6, 3), (16, 11)], ids=["LFE", "of sixteen"])
def test_a_work_in_a_channel_that_a_downmix_leaves_out(studio, track, channels, used):
    recording, copies = track
    sound = np.zeros((channels, 4 * RATE))
    sound[used] = part(copies[2], 3, 7)[0]
    assert recording.accused(studio.wav("leak.wav", sound)) == [2]


@pytest.mark.parametrize(
    ("first", "second"),
    [("a.mp3", "b.mp3"), ("a.aac", "b.aac"), ("a.ogg", "b.ogg"), ("a.opus", "b.ogg")],
)
def test_a_leak_whose_format_changes_midway(studio, track, first, second):
    recording, copies = track
    other = studio.save(first, studio.music(2, 48_000, 1, seed=1), 48_000)
    other.write_bytes(other.read_bytes() + studio.save(second, part(copies[1], 3, 9)).read_bytes())
    assert recording.accused(other) == [1]


@pytest.mark.parametrize("name", ["a.mp3", "a.aac", "a.ogg", "a.ac3", "a.mka", "a.wv"])
def test_what_follows_damage_is_read(studio, track, name):
    recording, copies = track
    path = studio.save(name, part(copies[1], 0, 10), **{"codec": "flac"} if name == "a.mka" else {})
    content, size = bytearray(path.read_bytes()), path.stat().st_size
    content[size // 4 : size // 4 + 3000] = np.random.default_rng(0).bytes(3000)
    path.write_bytes(content[:-777])
    reading = recording.read(path)
    assert reading.stretches[-1].work_start > 6
    assert recording.accused(reading) == [1]


def test_only_the_work_that_a_leak_holds_is_ranked(studio, track):
    recording, copies = track
    others = [
        AUDIO.plan(studio.wav("a.wav", studio.music(4, seed=n)), "sound").descriptor for n in (2, 3)
    ]
    leak = studio.wav("leak.wav", np.hstack([studio.music(20, seed=1), part(copies[0], 9, 11)]))
    ranking = AUDIO.open_leak(leak).rank([*others, recording.plan.descriptor], 48)
    assert [each.index for each in ranking] == [2]


def test_reading_needs_no_ranking_and_other_music_is_not_read(studio, track):
    recording, copies = track
    leak = AUDIO.open_leak(studio.wav("leak.wav", part(copies[0], 9, 12)))
    assert recording.accused(leak.read(recording.marked)) == [0]
    other = AUDIO.open_leak(studio.wav("other.wav", studio.music(20, seed=1)))
    assert other.read(recording.marked) is None


def test_the_original_and_another_key_s_copy_carry_no_mark(studio, track):
    recording, _ = track
    twin = studio.folder / "twin.wav"
    twin.write_bytes(recording.marked.original.read_bytes())
    for path in twin, studio.register(twin, seed=2).copy(0):
        reading = recording.read(path)
        assert lt.tracing.mark_presence(recording.marked.biases, reading.soft) > 1e-3
        assert recording.accused(reading) == []


@pytest.mark.parametrize("step", [1, 1.0432])
def test_sampling_between_samples_agrees_with_the_formula(step):
    def chord(time):
        return sum(np.sin(2 * np.pi * hertz / 16_000 * time) for hertz in (200, 3100, 6800)) / 3

    spool = Spool(iter(chord(np.arange(4000)).astype(np.float32).reshape(4, 1, -1)), 1)
    found = spool.sampled(500.37, step, 3000)
    spool.close()
    assert abs(found - chord(500.37 + step * np.arange(3000))).max() < 2e-3
