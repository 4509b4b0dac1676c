"""What copies lose, weigh and withstand in the formats that must be coded again.

    python benchmarks/photo_formats.py FOLDER [--megapixels N]

Each JPEG photo of the folder is resized and saved as HEIC, AVIF and GIF, at the libraries' usual
quality. Those files are the originals, and leaks are traced as in photo_tracing.py.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import photo_edits as edits
import pillow_heif
from photo_tracing import Shelf, Tally, with_pixels
from PIL import Image

OPTIONS = {"heic": {"enc_params": {"preset": "fast"}}, "avif": {"speed": 8}, "gif": {}}


def pixels_of(file):
    return np.asarray(Image.open(file).convert("RGB"))


def run(suffix, images, folder):
    originals = [folder / f"{name}.{suffix}" for name in images]
    for path, image in zip(originals, images.values(), strict=True):
        image.save(path, **OPTIONS[suffix])
    shelf, tally, rows = Shelf(originals, seed=0), Tally(), []
    for index, path in enumerate(originals):
        rng, users, start = np.random.default_rng(index), list(range(5)), time.process_time()
        files = list(shelf.copies(index, users))
        seconds = (time.process_time() - start) / len(files)
        copies = [pixels_of(io.BytesIO(file)) for file in files]
        psnr = cv2.PSNR(copies[0], pixels_of(path))
        rows.append((psnr, len(files[0]) / path.stat().st_size, seconds))
        average = Image.fromarray(np.rint(np.mean(copies, axis=0)).astype(np.uint8))
        for row, count, leak in (
            ("phone", 1, edits.EDITS["phone"](Image.fromarray(copies[0]), rng)),
            ("5 colluders, average, half size", 5, edits.half_size(average, rng)),
        ):
            (folder / "leak").write_bytes(leak)
            sources = [(index, user) for user in users[:count]]
            tally.add(row, path.name, shelf.trace(folder / "leak"), sources)
    names = "PSNR, dB", "Size over the original's", "Seconds a copy"
    for name, values in zip(names, np.transpose(rows), strict=True):
        print(f"{name}: {min(values):.1f} to {max(values):.1f}, median {np.median(values):.1f}")
    tally.print()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megapixels", type=float, default=2.0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    pillow_heif.register_heif_opener()
    images = {
        path.stem: with_pixels(Image.open(path).convert("RGB"), arguments.megapixels * 1e6)
        for path in sorted(arguments.folder.glob("*.jpg"))
    }
    for suffix in OPTIONS:
        print(f"## {suffix}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            run(suffix, images, Path(folder))


if __name__ == "__main__":
    main()
