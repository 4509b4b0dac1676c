"""How the mark in edges fares on charts, logos, slides and scans.

    python benchmarks/graphics.py FILE_OR_FOLDER... [--parts edits removals colluders] [--seed N]

For each picture it prints the plan, then the total signal-to-noise ratio after each edit, then the
best PSNR at which each remover lets one leaker among 100 escape, and then how many colluders are
named. The removers here aim at edges; benchmarks/removal.py has those that serve any picture.
"""

import argparse
import math
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import photo_edits as edits
from PIL import Image
from removers.search import Trial, best_escape, gain_leaving
from removers.work import Work
from sklearn.neural_network import MLPRegressor

from leaktrace import Key
from leaktrace.media.imaging.edges.removals import glyphs_made_alike, smoothed_along_edges

LIMIT, COLLUDERS_LIMIT = 30, 35


def flat(path, background="white"):
    image = Image.open(path).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, background), image).convert("RGB")


def grey(image):
    return np.asarray(image.convert("L"), np.float32)


def thresholded(image):
    otsu = cv2.threshold(np.asarray(image.convert("L")), 0, 255, cv2.THRESH_OTSU)[1]
    return Image.fromarray(otsu)


def cropped(image, _):
    width, height = image.size
    return edits.jpeg(image.crop((3, 5, width * 7 // 10, height * 7 // 10)))


EDITS = {
    "none": lambda image, _: edits.saved(image, "PNG", compress_level=1),
    "JPEG 75": lambda image, _: edits.jpeg(image),
    "half size": edits.half_size,
    "crop": cropped,
    "screenshot": edits.EDITS["screenshot"],
    "rotation": edits.EDITS["rotation"],
    "8 colours": lambda image, _: edits.saved(image.quantize(8), "PNG"),
    "threshold": lambda image, _: edits.saved(thresholded(image), "PNG"),
}


def patches(plane, places):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(plane, 3, "edge"), (7, 7))
    return (windows[places].reshape(-1, 49) - plane[places][:, None]) / 128


def predicted(copy, again, network):
    """The copy less its mark, as predicted by a model that learnt from the remover's own marks."""
    places = np.nonzero(np.any([each != copy for each in again], axis=0))
    inputs = np.vstack([patches(each, places) for each in again])
    marks = np.concatenate([(each - copy)[places] for each in again])
    chosen = np.random.default_rng(0).permutation(len(marks))[:30_000]
    edges = np.nonzero(cv2.morphologyEx(copy, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 24)
    if network:
        model = MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=15, random_state=0)
        estimate = 16 * model.fit(inputs[chosen], marks[chosen] / 16).predict(patches(copy, places))
        edges = places
    else:
        estimate = patches(copy, edges) @ np.linalg.lstsq(inputs[chosen], marks[chosen])[0]
    cleaned = copy.copy()
    cleaned[edges] -= estimate
    return cleaned


def jittered(copy, spacing):
    rows, columns = copy.shape
    random = np.random.default_rng(0).normal(0, 0.2, (rows // spacing, columns // spacing, 2))
    field = cv2.resize(random, (columns, rows), interpolation=cv2.INTER_CUBIC)
    places = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + field
    return cv2.remap(
        copy, places.astype(np.float32), None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE
    )


def redrawn(copy, sigma):
    """Contours are smoothed, and made as sharp as they were."""
    near = np.ones((5, 5))
    low, high = cv2.erode(copy, near), cv2.dilate(copy, near)
    soft = cv2.GaussianBlur(copy, (0, 0), sigma)
    sharp = np.clip((low + high) / 2 + 2.5 * sigma * (soft - (low + high) / 2), low, high)
    return np.where(cv2.blur((abs(sharp - copy) > 90) * 1.0, (5, 5)) > 0, copy, sharp)


REMOVERS = {
    "straighten, 4": lambda copy, _: smoothed_along_edges(copy, 4),
    "straighten, 10": lambda copy, _: smoothed_along_edges(copy, 10),
    "redraw": lambda copy, _: redrawn(copy, 1.2),
    "glyphs alike": lambda copy, _: glyphs_made_alike(copy),
    "both": lambda copy, _: smoothed_along_edges(glyphs_made_alike(copy), 4),
    "jitter": lambda copy, _: jittered(copy, 5),
    "linear": lambda copy, again: predicted(copy, again(), network=False),
    "network": lambda copy, again: predicted(copy, again(), network=True),
}


def read(work, data):
    (path := work.folder / "leak").write_bytes(data)
    return work.read(path)


def decibels(score):
    return f"{20 * math.log10(max(score, 1)):.0f}"


def edited(work, rng):
    copy = flat(work.copy(0))
    for name, edit in EDITS.items():
        soft = read(work, edit(copy, rng))
        yield name, decibels(work.score(soft, 0)) + "*" * (work.accused(soft) != {0})


def cleaned(work, user, names):
    path = work.copy(user)
    copy = grey(flat(path))

    def again():
        return [grey(flat(work.imitation(path, number).copy(0))) for number in range(3)]

    return copy, {name: REMOVERS[name](copy, again) - copy for name in names}


def changed(copy, change, gain):
    return np.rint(copy + gain * change).clip(0, 255).astype(np.uint8)


def psnr_after(original, copy, change, gain):
    return cv2.PSNR(changed(copy, change, gain), original)


def removed(work, _):
    original = grey(flat(work.original)).astype(np.uint8)
    copy, changes = cleaned(work, 0, REMOVERS)

    quality = partial(psnr_after, original, copy)

    def attempt(change, gain):
        leak = edits.saved(Image.fromarray(changed(copy, change, gain)), "PNG", compress_level=0)
        return Trial(gain, quality(change, gain), work.score(read(work, leak), 0))

    start = attempt(copy, 0)
    for name, change in changes.items():
        last = attempt(change, gain_leaving(partial(quality, change), LIMIT))
        escape = best_escape(partial(attempt, change), [start, last])
        yield name, f"**escapes at {escape.quality:.1f}**" if escape else decibels(last.score)


def colluded(work, rng):
    def named(pixels, count):
        image = Image.fromarray(pixels)
        halved = "half size" in work.plan.typical_edit
        accused = work.accused(
            read(work, (edits.half_size if halved else EDITS["JPEG 75"])(image, rng))
        )
        assert accused <= set(range(count)), "an innocent was named"
        return f"{len(accused)} of {count}"

    copies = np.stack([np.asarray(flat(work.copy(user))) for user in range(5)])
    for name in ("average", "swap blocks"):
        yield name, named(edits.COLLUSIONS[name](copies, rng), 5)
    original, count = grey(flat(work.original)).astype(np.uint8), max(1, work.withstands)
    names = "both", "jitter", "network"
    coalition = [cleaned(work, user, names) for user in range(count)]
    for name in names:
        copy, changes = coalition[0]
        quality = partial(psnr_after, original, copy, changes[name])
        gain = gain_leaving(quality, COLLUDERS_LIMIT)
        mean = np.mean([changed(copy, changes[name], gain) for copy, changes in coalition], axis=0)
        yield f"{name}, then average", named(np.rint(mean).astype(np.uint8), count)


PARTS = {"edits": edited, "removals": removed, "colluders": colluded}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("originals", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for given in arguments.originals:
        for path in sorted(given.iterdir()) if given.is_dir() else [given]:
            with tempfile.TemporaryDirectory() as folder:
                started = time.process_time()
                work = Work(path, folder, Key.from_seed(arguments.seed).derive(path.name))
                seconds, plan, copy = time.process_time() - started, work.plan, work.copy(0)
                print(
                    f"{path.name}: {plan.marker_version}, {plan.length} symbols at "
                    f"{plan.snr_db} dB, {work.withstands} colluders after {plan.typical_edit}; "
                    f"PSNR {cv2.PSNR(np.asarray(flat(copy)), np.asarray(flat(path))):.1f}, "
                    f"size × {copy.stat().st_size / path.stat().st_size:.2f}, plan {seconds:.1f} s"
                )
                for part in arguments.parts:
                    results = PARTS[part](work, np.random.default_rng(arguments.seed))
                    print(f"  {part}:", "; ".join(": ".join(each) for each in results), flush=True)


if __name__ == "__main__":
    main()
