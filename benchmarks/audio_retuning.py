"""How often one leaker is named from 30 seconds that were retuned, echoed or talked over.

    python benchmarks/audio_retuning.py FILE... --voice SPEECH --response ECHO [--keep FOLDER]

Each file's first minute is a work with 100 recipients. An excerpt of one copy goes through each
edit, by the programs `ffmpeg`, `sox` and `rubberband`, and is saved as MP3 at 128 kbit/s. Half of
the amounts are at an end of their range, and the rest anywhere within it. Every leak is searched
for among all the works, and decoded as `trace` does, at the default ε. Then medleys are made of 15
seconds from each of six works' leaks.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from pathlib import Path

import audio_edits as edits
import numpy as np
import soundfile
from audio_tracing import AUDIO, MP3_128, Shelf, copy_of
from scipy import signal

import leaktrace as lt

RATE, SECONDS = 44_100, 30
MEDLEY_WORKS, MEDLEY_SECONDS = 6, 15


class Editor:
    """Each edit takes more sound than it needs, since it may shorten it."""

    def __init__(self, folder, voice, response):
        self._source, self._result = folder / "source.wav", folder / "result.wav"
        self._room = folder / "room.wav"
        self._voice, self._response = voice, response

    def _run(self, sound, *command):
        soundfile.write(self._source, 0.5 * sound.T, RATE, "FLOAT")
        subprocess.run([*map(str, command)], check=True, capture_output=True)
        return soundfile.read(self._result, always_2d=True)[0].T

    def ffmpeg(self, sound, filters, *inputs):
        options = "-filter_complex", f"{filters},aresample={RATE}", "-c:a", "pcm_f32le"
        return self._run(sound, "ffmpeg", "-y", "-i", self._source, *inputs, *options, self._result)

    def sox(self, sound, *effects):
        return self._run(sound, "sox", self._source, self._result, *effects)

    def rubberband(self, sound, tempo, semitones):
        options = "--tempo", tempo, "--pitch", semitones
        return self._run(sound, "rubberband", *options, self._source, self._result)

    def ffmpeg_retuned(self, sound, tempo, semitones):
        rate = round(RATE * 2 ** (semitones / 12))
        return self.ffmpeg(sound, f"asetrate={rate},aresample={RATE},atempo={tempo * RATE / rate}")

    def sox_retuned(self, sound, tempo, semitones):
        effects = ["pitch", 100 * semitones] if semitones else []
        return self.sox(sound, *effects, *(["tempo", tempo] if tempo != 1 else []))

    def convolved(self, sound, response):
        soundfile.write(self._room, response / np.linalg.norm(response), RATE, "FLOAT")
        return self.ffmpeg(sound, "afir=gtype=none", "-i", self._room)

    def in_measured_place(self, sound):
        return self.convolved(sound, at_rate(self._response)[0])

    def in_simulated_room(self, sound, rng):
        """The echo dies by 60 dB in 0.3 to 0.8 seconds, and has twice the direct sound's energy."""
        seconds = np.arange(RATE) / RATE
        tail = rng.normal(size=RATE) * 1000 ** (-seconds / rng.uniform(0.3, 0.8))
        tail[: RATE // 200] = 0
        return self.convolved(sound, np.append(1, tail * np.sqrt(2 / (tail @ tail))))

    def talked_over(self, sound, rng):
        """The voice has the same mean power as the work."""
        voice = at_rate(self._voice).mean(axis=0)
        voice = np.resize(np.roll(voice, rng.integers(len(voice))), SECONDS * RATE)
        sound = sound[:, : len(voice)]
        return sound + voice * sound.std() / voice.std()


def at_rate(path):
    sound, rate = edits.load(path)
    return signal.resample_poly(sound, RATE, rate, axis=1)


def amount(rng, low, high):
    return round(rng.choice([low, high]) if rng.random() < 0.5 else rng.uniform(low, high), 4)


def edits_by(editor):
    """By the kind of edit and the program that makes it, a function of sound and a generator."""

    def noisy(sound, rng):
        return edits.with_noise(sound, rng, 20)

    def retuning(program, changes_tempo, changes_pitch):
        return lambda sound, rng: program(
            sound,
            amount(rng, 0.85, 1.15) if changes_tempo else 1,
            amount(rng, -2, 2) if changes_pitch else 0,
        )

    programs = {
        "FFmpeg": editor.ffmpeg_retuned,
        "SoX": editor.sox_retuned,
        "Rubber Band": editor.rubberband,
    }
    kinds = {"tempo": (True, False), "pitch": (False, True), "tempo and pitch": (True, True)}
    return {
        ("speed", "FFmpeg"): lambda sound, rng: editor.ffmpeg(
            sound, f"asetrate={round(RATE * amount(rng, 0.75, 1.35))}"
        ),
        ("speed", "SoX"): lambda sound, rng: editor.sox(sound, "speed", amount(rng, 0.75, 1.35)),
        **{
            (kind, name): retuning(program, *changes)
            for kind, changes in kinds.items()
            for name, program in programs.items()
        },
        ("echo", "FFmpeg, simulated"): lambda s, rng: noisy(editor.in_simulated_room(s, rng), rng),
        ("echo", "FFmpeg, measured"): lambda s, rng: noisy(editor.in_measured_place(s), rng),
        ("echo", "SoX"): lambda s, rng: noisy(editor.sox(s, "reverb", amount(rng, 30, 60)), rng),
        ("speech over it", "added"): editor.talked_over,
    }


def leaks(shelf, editor, folder, seed):
    """Each leak's row, its source as (work, user), and its file. Files already there are kept."""
    for index, (track, code) in enumerate(zip(shelf.works, shelf.codes, strict=True)):
        name, copy = track.original.stem, None
        user = zlib.crc32(f"{seed} {name}".encode()) % 100
        for row, edit in edits_by(editor).items():
            path = folder / f"{name}, {', '.join(row)}.mp3"
            if not path.exists():
                if copy is None:
                    copy = at_rate(copy_of(track, code.codewords([user])[0], folder))
                rng = np.random.default_rng([seed, zlib.crc32(path.name.encode())])
                needed = round((1.35 if row[0] == "speed" else 1.15) * SECONDS * RATE)
                start = rng.integers(max(1, copy.shape[1] - needed))
                sound = edit(copy[:, start : start + needed], rng)[:, : SECONDS * RATE]
                edits.save(path, sound * 0.9 / abs(sound).max(), RATE, *MP3_128[1:])
            yield row, (index, user), path


def medley(shelf, made, folder, rng):
    """For each work in one: whether it is found, placed within a second, and its leaker named."""
    indices = rng.permutation(len(shelf.works))[:MEDLEY_WORKS].tolist()
    chosen = [made[index][rng.integers(len(made[index]))] for index in indices]
    shape = 2, MEDLEY_SECONDS * RATE
    sound = np.hstack([np.broadcast_to(at_rate(path)[:, : shape[1]], shape) for _, path in chosen])
    leak = AUDIO.open_leak(edits.save(folder / "medley.mp3", sound, RATE, *MP3_128[1:]))
    ranking = leak.rank([track.descriptor for track in shelf.works], len(shelf.works))
    for number, (index, (user, _)) in enumerate(zip(indices, chosen, strict=True)):
        is_ranked = any(each.index == index for each in ranking)
        if not (reading := is_ranked and leak.read(shelf.works[index])):
            yield False, False, False
            continue
        span = np.array([reading.stretches[0].start, reading.stretches[-1].end])
        is_placed = abs(span - MEDLEY_SECONDS * np.array([number, number + 1])).max() < 1
        options = {"values": "soft", "threads": 1, "attempts": len(ranking)}
        verdict = lt.decode_pooled([(shelf.codes[index], reading.soft)], **options)
        yield True, is_placed, list(verdict.accused) == [user]


def main():
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--voice", type=Path, required=True, help="speech to lay over the works")
    parser.add_argument("--response", type=Path, required=True, help="a measured impulse response")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the leaks between runs")
    parser.add_argument("--medleys", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    named, seconds, innocents = defaultdict(list), defaultdict(list), 0
    made, rng = defaultdict(list), np.random.default_rng(options.seed)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.keep or Path(scratch)).mkdir(exist_ok=True)
        originals = [edits.beginning(each, folder / f"_{each.name}", 60) for each in options.files]
        shelf = Shelf(originals, options.seed)
        editor = Editor(Path(scratch), options.voice, options.response)
        for row, source, path in leaks(shelf, editor, folder, options.seed):
            made[source[0]].append((source[1], path))
            began = time.process_time()
            accused = shelf.trace(path)
            seconds[row].append(time.process_time() - began)
            named[row].append(source in accused)
            innocents += len(set(accused) - {source})
            if source not in accused:
                print(f"  missed: {path.name}", file=sys.stderr, flush=True)
        parts = [
            each for _ in range(options.medleys) for each in medley(shelf, made, Path(scratch), rng)
        ]
    print("| Edit | By | Named | × real time | Slowest |\n|---|---|---|---|---|")
    for row, each in named.items():
        speeds = f"{SECONDS / np.mean(seconds[row]):.0f} | {SECONDS / max(seconds[row]):.0f}"
        print(f"| {' | '.join(row)} | {sum(each)} of {len(each)} | {speeds} |")
    print(f"\nInnocents named: {innocents} in {sum(map(len, named.values()))} trials")
    found, placed, traced = np.reshape(parts, (-1, 3)).sum(axis=0)
    print(f"Of {len(parts)} parts of medleys: {found} found, {placed} placed, {traced} named")


if __name__ == "__main__":
    main()
