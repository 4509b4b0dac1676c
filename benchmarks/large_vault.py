"""CPU time of the `mark` and `trace` commands in a vault of ten works and in one of thousands.

    python benchmarks/large_vault.py FOLDER PHOTO.jpg... [--pictures 3000] [--films 30]

The vaults are built in FOLDER, which takes some minutes, and are used again if they are there.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

import av
import cv2
import numpy as np
from PIL import Image, ImageOps
from skimage import data

import leaktrace as lt
from leaktrace.files.durable import file_sha256
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.picture.formats.views import open_view
from leaktrace.vault import NewTrack
from leaktrace.workflow.mark import originals
from leaktrace.workflow.reuse.sketches import keep_sketches

SIZES = ((1024, 768), (1600, 1200), (768, 1024), (1280, 720))
# Leaks of the earliest work, which are traced, and new originals, which are marked.
FILES = ("leak.jpg", "new.jpg", "new.mp4", "small leak.png")
FILM_SIZE, SHOTS, SHOT_FRAMES, RATE = (640, 360), 8, 25, 10


def discs(size, rng):
    """Overlapping discs of all sizes, which have the statistics of a photo."""
    picture = np.full((*size[::-1], 3), 128, np.uint8)
    for radius in np.sort(6 / rng.uniform(4e-4, 1, 1500) ** 0.5)[::-1]:
        centre = rng.integers(size).tolist()
        cv2.circle(picture, centre, int(radius), rng.integers(256, size=3).tolist(), -1)
    return picture


def variation(photos, size, rng):
    """A part of a photo, turned and recoloured or, one time in four, a generated picture."""
    if rng.random() < 0.25:
        return discs(size, rng)
    photo = photos[rng.integers(len(photos))]
    centre = rng.uniform(0.25, 0.75, 2) * photo.shape[1::-1]
    matrix = cv2.getRotationMatrix2D(centre, rng.uniform(0, 360), rng.uniform(0.9, 1.8))
    matrix[:, 2] += np.divide(size, 2) - centre
    part = cv2.warpAffine(photo, matrix, size, borderMode=cv2.BORDER_REFLECT)
    return cv2.transform(part, np.eye(3)[rng.permutation(3)] * rng.uniform(0.7, 1.2, 3))


def load(paths):
    return [np.asarray(ImageOps.fit(Image.open(p).convert("RGB"), (2000, 1400))) for p in paths]


def add_pictures(vault, photos, count, folder, rng):
    """Pictures of one size share the plan of the first, to save time."""
    first = {}
    for size in islice(cycle(SIZES), count):
        path = folder / f"picture {rng.integers(2**62)}.jpg"
        picture = variation(photos, size, rng) if size in first else discs(size, rng)
        Image.fromarray(picture).save(path, quality=90)
        if size in first:
            work, recipient = first[size].work, first[size].recipient
            descriptor = Descriptor.of(open_view(path)).to_bytes()
            track = NewTrack("picture", work.main_track.marking, descriptor)
            work = vault.register(path, file_sha256(path), "picture", [track])
            keep_sketches(work, vault)
            vault.issue(work, [recipient])
        else:
            (first[size],) = lt.mark(path, ["Di"], folder / "out", vault=vault).copies
        path.unlink()


def write_film(path, photos, rng):
    width, height = FILM_SIZE
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "20"})
        stream.width, stream.height = FILM_SIZE
        for _ in range(SHOTS):
            scene = variation(photos, (width + 2 * SHOT_FRAMES, height), rng)
            for left in range(0, 2 * SHOT_FRAMES, 2):
                rgb = np.ascontiguousarray(scene[:, left : left + width])
                container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode(None))
    return path


def add_films(vault, photos, count, folder, rng):
    for _ in range(count):
        path = write_film(folder / f"film {rng.integers(2**62)}.mp4", photos, rng)
        with mock.patch.object(originals, "work_marked_in", return_value=None):
            (_,) = lt.mark(path, ["Di"], folder / "out", vault=vault, threads=1).copies
        path.unlink()


def build(folder, photos, options):
    rng = np.random.default_rng(0)
    folder.mkdir(parents=True)
    Image.fromarray(data.astronaut()).save(folder / "early.png")
    lt.mark(folder / "early.png", ["Ana", "Ben", "Cy"], folder / "out", vault=folder / "small")
    copy = Image.open(folder / "out/Ana/early.png")
    copy.save(folder / "leak.jpg", quality=75)
    copy.resize((150, 150), Image.Resampling.LANCZOS).save(folder / "small leak.png")
    Image.fromarray(data.coffee()).resize((1600, 1067)).save(folder / "new.jpg", quality=92)
    write_film(folder / "new.mp4", [data.rocket(), data.chelsea()], rng)
    small = lt.Vault(folder / "small")
    add_pictures(small, photos, 8, folder, rng)
    add_films(small, photos, 1, folder, rng)
    large = small.backup(folder / "large")
    add_pictures(large, photos, options.pictures - 9, folder, rng)
    add_films(large, photos, options.films - 1, folder, rng)


def clone(vault, destination):
    """Originals never change, so they are linked."""
    shutil.copytree(vault, destination, ignore=shutil.ignore_patterns("originals", "locks"))
    shutil.copytree(vault / "originals", destination / "originals", copy_function=os.link)
    return destination


def cpu_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "leaktrace", *arguments]
    subprocess.run(command, check=True, capture_output=True)  # A trace fails if it names nobody.
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder, name, file):
    if "leak" in file:
        return cpu_seconds("trace", folder / file, "--vault", folder / name)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        vault, out = clone(folder / name, Path(scratch, "vault")), Path(scratch, "out")
        return cpu_seconds("mark", folder / file, "--to", "Ana", "--out", out, "--vault", vault)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--pictures", type=int, default=3000)
    parser.add_argument("--films", type=int, default=30)
    parser.add_argument("--files", nargs="+", choices=FILES, default=FILES)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if not options.folder.exists():
        build(options.folder, load(options.photos), options)
    for file in options.files:
        small, large = (measure(options.folder, name, file) for name in ("small", "large"))
        print(f"{file}: {small:.1f} s, then {large:.1f} s, {large / small:.2f} times", flush=True)


if __name__ == "__main__":
    main()
