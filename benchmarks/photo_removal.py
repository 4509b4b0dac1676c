"""The removers of removal.py on photos, each swept through its gains.

    python benchmarks/photo_removal.py FOLDER [--sets given saved] [--colluders]

The reader turns an inverted mark the right way up, so its score dips without crossing zero, and a
search for a crossing would miss the dip. Sweeps are read on the mark's own grid, which is quick.
The weakest trials are then made as real files, aligned and decoded. The set `saved` has the same
photos in other formats and sizes, taken in turn.
"""

import argparse
import math
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from photo_tracing import with_pixels
from PIL import Image
from removers.pictures import Picture, luma_of
from removers.search import gain_leaving
from removers.work import Work

import leaktrace as lt
from leaktrace.media.imaging.geometry import Pyramid, inverse
from leaktrace.media.imaging.registration.warp import Warp
from leaktrace.media.picture.formats.views import open_view
from leaktrace.media.picture.layout import pattern_of
from leaktrace.media.picture.read import combining
from leaktrace.media.picture.read.reference import Reference

SAVED = (
    (2e6, "png", {"compress_level": 1}),
    (2e6, "jpg", {"quality": 60}),
    (3e5, "jpg", {"quality": 75}),
    (1e6, "webp", {"quality": 85}),
    (3e5, "tif", {}),
    (1e6, "jpg", {"quality": 98}),
)
GAINS = (0.7, 1, 1.4, 2, 3, 5, 10)
DOUBTFUL_DB, MOST_DECODED = 23, 4


class Trial(NamedTuple):
    total: float
    quality: float
    remover: str
    gain: float


def sweep(work, copy, estimates):
    track = work._track
    pattern, view = pattern_of(track), open_view(work.original)
    reference = Reference(view, pattern.layout)
    to_stored = pattern.layout.to_stored(samples_per_tile=2)

    def on_grid(plane):
        plane = luma_of(plane) if plane.shape[2:] == (3,) else np.squeeze(plane)
        return Pyramid(plane).sample(to_stored, reference.shape, cv2.INTER_LANCZOS4)

    luma, to_grid = on_grid(copy.luma), Warp(inverse(reference.to_view))
    for name, estimate in estimates.items():
        quality, change = partial(copy.rough_quality, estimate), on_grid(estimate)
        limits = [gain_leaving(quality, limit) for limit in (copy.colluders_limit, copy.limit)]
        for gain in [*(each for each in GAINS if each < limits[1]), *limits]:
            residual = reference.subtract_from(Pyramid(luma - gain * change), to_grid)
            score = work.score(combining.read(pattern, residual, track.biases), 0)
            yield Trial(20 * math.log10(max(1, abs(score))), quality(gain), name, gain)


def best_escape(work, copy, estimates, trials):
    doubtful = [each for each in trials if each.total < DOUBTFUL_DB]
    doubtful.sort(key=lambda each: -each.quality)
    for trial in dict.fromkeys([*doubtful[:MOST_DECODED], min(trials)]):
        leak = copy.saved(copy.without(estimates[trial.remover], trial.gain))
        accused = work.accused(work.read(leak))
        assert accused <= {0}, "an innocent was named"
        if not accused:
            return f"{trial.quality:.1f} dB, by {trial.remover}"
    return "none"


def colluders(work, trials):
    """As many as `mark` reports each apply the best removal, and then they average."""
    trial = min(each for each in trials if each.quality >= Picture.colluders_limit)
    if not (count := work.withstands):
        return "0 of 0"
    total = np.float32(0)
    for user in range(count):
        copy = Picture(work, user)
        total = total + copy.without(copy.removers[trial.remover](copy), trial.gain)
    accused = work.accused(work.read(copy.saved(total / count, edited=True)))
    assert accused <= set(range(count)), "an innocent was named"
    return f"{len(accused)} of {count}"


def saved(photos, folder):
    for photo, (pixels, suffix, options) in zip(photos, cycle(SAVED)):
        path = folder / f"{photo.stem}-{pixels / 1e6:g}MP-{options.get('quality', 100)}.{suffix}"
        with_pixels(Image.open(photo).convert("RGB"), pixels).save(path, **options)
        yield path


def measure(path, folder, with_colluders):
    work = Work(path, folder, lt.Key.from_seed(0).derive(path.name))
    copy = Picture(work, 0)
    estimates = {name: remover(copy) for name, remover in copy.removers.items()}
    estimates = {name: each for name, each in estimates.items() if each is not None and each.any()}
    trials = list(sweep(work, copy, estimates))
    print(
        f"| {path.name} | {copy.quality(copy.samples):.1f} "
        f"| {min(trials).total:.1f}, by {min(trials).remover} "
        f"| {best_escape(work, copy, estimates, trials)} "
        f"| {colluders(work, trials) if with_colluders else ''} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=["given", "saved"], default=["given", "saved"])
    parser.add_argument("--colluders", action="store_true")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    photos = sorted(arguments.folder.iterdir())
    print("| Photo | PSNR | Least total, dB | Best escape | Colluders named |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for kind in arguments.sets:
            for path in photos if kind == "given" else saved(photos, Path(folder)):
                with tempfile.TemporaryDirectory() as scratch:
                    measure(path, scratch, arguments.colluders)


if __name__ == "__main__":
    main()
