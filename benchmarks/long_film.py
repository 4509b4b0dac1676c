"""Peak memory of `mark` and `trace` on a generated film, at two lengths.

    python benchmarks/long_film.py [MINUTES...]

The frames are small and few, so that two hours take minutes. The ffmpeg program makes them.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from video_edits import leak

WIDTH, HEIGHT, RATE, SHOT_SECONDS = 192, 108, 5, 6


def generate(path: Path, minutes: int) -> None:
    """A slow pan over a new texture in every shot."""
    raw = f"-f rawvideo -pix_fmt gray -s {WIDTH}x{HEIGHT} -r {RATE} -i - -pix_fmt yuv420p"
    command = ["ffmpeg", "-v", "error", *raw.split(), "-preset", "ultrafast", "-crf", "16", path]
    random, frames = np.random.default_rng(minutes), RATE * SHOT_SECONDS
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        for _ in range(60 * minutes // SHOT_SECONDS):
            layers = (random.normal(0, 25, (rows, 2 * rows)) for rows in (5, 12, 30))
            backdrop = sum(cv2.resize(each, (WIDTH + frames, HEIGHT)) for each in layers)
            backdrop = (backdrop + 128).clip(0, 255).astype(np.uint8)
            for shift in range(frames):
                encoder.stdin.write(backdrop[:, shift : shift + WIDTH].tobytes())


def run(folder: Path, *arguments: object) -> tuple[dict, str]:
    command = [sys.executable, "-m", "leaktrace", *map(str, arguments), "--json", "--threads", "1"]
    command += ["--vault", str(folder / "vault")]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    result = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    return result, f"{usage.ru_maxrss / 1024:.0f} MB, {usage.ru_utime + usage.ru_stime:.0f} s"


if __name__ == "__main__":
    for minutes in map(int, sys.argv[1:] or (12, 120)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            generate(film := folder / "film.mp4", minutes)
            marked, cost = run(folder, "mark", film, "--to", "a", "--out", folder / "out")
            records = (folder / "vault" / "records.sqlite").stat().st_size
            print(f"{minutes} minutes: mark {cost}; records {records / 1e6:.1f} MB")
            copy = Path(marked["copies"][0]["path"])
            leak([copy], 50 * minutes, 10, "crop=iw*0.8:ih*0.8", 23, clip := folder / "clip.mp4")
            for name, path in ("the copy", copy), ("a cropped 10 seconds", clip):
                traced, cost = run(folder, "trace", path)
                print(f"  trace {name}: {cost}; {traced['outcome']}", flush=True)
