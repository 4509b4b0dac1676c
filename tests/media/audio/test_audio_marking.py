import errno
import hashlib
import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import leaktrace as lt
from leaktrace import media
from leaktrace.media.audio import layout
from leaktrace.media.audio.mark.marking import marked_blocks

AUDIO = media.medium_named("audio")
BARK_EDGES = [100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720, 2000, 2320, 2700]
BARK_EDGES += [3150, 3700, 4400, 5300, 6400, 7700]


def test_the_carriers_are_frozen():
    """Copies marked long ago are read with these."""
    key, digest = lt.Key.from_seed(5), hashlib.sha256()
    for block in 0, 1, 7031:
        chips = layout.carriers_of(key, 1024, block).synthesize(np.arange(1.0, 1025))
        digest.update(chips.astype("<i2").tobytes())
    assert layout.MARKER_VERSION == "audio-1"
    assert digest.hexdigest()[:32] == "bb89c559e850fff06150fdf403aa6d86"


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
def test_the_place_of_each_chip_is_frozen(rate):
    """The mark is laid against cosines written out in full, at the original's own rate."""
    key, rng = lt.Key.from_seed(5), np.random.default_rng(0)
    codeword = rng.integers(0, 2, (1, 256), np.uint8)
    host = rng.normal(0, 0.1, (1, 3 * rate)).astype(np.float32)
    marked = np.hstack([block for _, block in marked_blocks([host], rate, 1, key, codeword)])
    time = np.arange(3 * rate) * 16_000 / rate - (64 + 9) * 256  # frame 9 of block 1
    inside = (time >= 0) & (time <= 511)
    window = np.interp(
        time[inside], range(512), signal.windows.kaiser_bessel_derived(512, 4 * np.pi)
    )
    cosines = np.cos(np.pi / 256 * np.outer(np.arange(4, 220) + 0.5, time[inside] + 128.5))
    found = cosines @ (window * (marked - host)[0, inside])
    wanted = layout.carriers_of(key, 256, 1).synthesize(2.0 * codeword[0] - 1)[9]
    assert (np.sign(found) == wanted).all()


def test_another_marker_version_is_not_guessed_at(track):
    with pytest.raises(lt.Error, match="upgrade"):
        AUDIO.open_marker([replace(track[0].marked, marker_version="audio-2")])


def test_the_mark_is_30_db_under_each_critical_band(studio, track):
    recording, copies = track
    original = studio.load(recording.marked.original)

    def bands(sound):
        hertz, _, power = signal.spectrogram(sound, 32_000, "hann", 2048, 1024)
        power = np.add.reduceat(power, np.searchsorted(hertz, BARK_EDGES), axis=1)[:, :-1]
        return power[..., :616].reshape(2, 20, -1, 8).sum(axis=-1)

    under = 10 * np.log10(bands(original) / bands(copies[0] - original))
    assert np.quantile(under, 0.05) > 30
    assert np.median(under) < 38


def test_no_mark_comes_ahead_of_an_attack(studio):
    sound = studio.music(4, 32_000, 1) * 0.05
    attacks = range(10_000, 120_000, 9973)
    for at in attacks:
        sound[0, at : at + 2000] += np.random.default_rng(at).normal(0, 0.2, 2000)
    original = studio.wav("a.wav", sound)
    mark = studio.load(studio.register(original).copy(0)) - studio.load(original)
    ahead = np.concatenate([np.arange(at - 640, at - 320) for at in attacks])  # 20 to 10 ms
    assert mark[0, ahead].std() < 0.05 * sound[0, ahead].std()


def test_no_pattern_repeats_in_time(studio):
    loop = studio.music(1.024, 16_000, 1)
    original = studio.wav("a.wav", np.tile(loop, 6), 16_000)
    marks = (studio.load(studio.register(original).copy(0)) - studio.load(original)).reshape(6, -1)
    assert abs(np.corrcoef(marks) - np.eye(6)).max() < 0.25


def test_silence_stays_silent(studio):
    sound = studio.music(5).copy()
    sound[:, :20_000] = sound[:, 70_001:70_400] = sound[:, -9999:] = sound[1, 90_000:] = 0
    copy = studio.load(studio.register(studio.save("a.wav", sound, codec="pcm_f32le")).copy(0))
    assert not copy[sound == 0].any()
    assert (copy != sound)[sound != 0].mean() > 0.9


def test_a_master_at_full_scale_gains_no_clipped_sample(studio):
    original = studio.wav("a.wav", studio.music(5) * 12)
    recording = studio.register(original)
    before, after = studio.load(original), studio.load(recording.copy(7))
    assert (abs(before) > 0.9999).mean() > 0.03
    assert not (abs(after) >= 32767 / 32768)[abs(before) < 32766 / 32768].any()
    assert abs(after - before).max() < 0.2
    assert recording.accused(recording.copy(7)) == [7]


def test_nor_does_coding_a_loud_original_again_clip_it(studio):
    sound = np.tanh(studio.music(8) * 10)
    trial = abs(studio.load(studio.save("a.mp3", sound / 2, b="128k"))).max()
    original = studio.save("a.mp3", sound * 0.47 / trial, b="128k")
    assert 0.9 < abs(studio.load(original)).max() <= 1
    assert 0.7 < abs(studio.load(studio.register(original).copy(0))).max() <= 1


def test_copies_written_together_are_those_written_alone(studio):
    recording = studio.register(studio.save("a.ogg", studio.music(3)))
    paths = [studio.folder / name for name in "xy"]
    with paths[0].open("w+b") as first, paths[1].open("w+b") as second:
        marker = AUDIO.open_marker([recording.marked])
        marker.write_copies([recording.code.codewords([4, 2])], [first, second])
    assert [path.read_bytes() for path in paths] == [recording.copy(n).read_bytes() for n in (4, 2)]


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.m4a", "a.ogg", "a.mka"])
def test_a_full_disk_is_not_blamed_on_the_original(studio, name):
    class Small(io.BytesIO):
        def write(self, data):
            if self.tell() + len(data) > 6000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    codec = {"codec": "flac"} if name == "a.mka" else {}
    original = studio.save(name, studio.music(3, 16_000, 1), 16_000, **codec)
    parameters = {"samples": 48_000, "bit_rate": 48_000, "boosts": [1], "gain": 1}
    work = media.MarkedTrack(original, lt.Key.from_seed(0), "audio-1", parameters, np.full(8, 0.5))
    with pytest.raises(OSError, match="No space"):
        AUDIO.open_marker([work]).write_copies([np.ones((1, 8), np.uint8)], [Small()])


def test_memory_does_not_grow_with_duration(studio):
    def peak(seconds):
        sound = np.random.default_rng(0).normal(0, 0.1, (1, 8000 * seconds))
        original = studio.wav(f"{seconds}.wav", sound, 8000)
        tracemalloc.start()
        studio.register(original).copy(0)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(80) < peak(15) + 700_000  # The sound itself would be 2 MB more.
