"""How often each of the two checks catches a marked copy pasted into a 12-megapixel poster.

    python benchmarks/pasted_copies.py BACKGROUND.jpg PHOTO.jpg...

Ana's copy of each photo is pasted in at several widths. The poster is then marked for Ben, whatever
the first check said, and the pasted part of his copy is traced.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
from PIL import Image, ImageOps

import leaktrace as lt
from leaktrace.workflow import nesting, originals, tracing
from leaktrace.workflow.search import Catalogue

POSTER = (4000, 3000)


def named(leak, vault):
    return [each.recipient.name for each in lt.trace(leak, vault=vault, threads=1).accused]


def trial(background, copy, width, source, folder, rng):
    vault, poster, leak = (
        source.backup(folder / "vault"),
        folder / "poster.jpg",
        folder / "leak.png",
    )
    inset, picture = ImageOps.contain(copy, (width, width)), background.copy()
    left, top = rng.integers(20, np.subtract(POSTER, inset.size) - 20).tolist()
    picture.paste(inset, (left, top))
    picture.save(poster, quality=92)
    refused = nesting.work_marked_in(poster, Catalogue(vault)) is not None
    with mock.patch.object(originals, "work_marked_in", return_value=None):
        (bens,) = lt.mark(poster, ["Ben"], folder / "out", vault=vault, threads=1).copies
    box = left - 10, top - 10, left + inset.width + 10, top + inset.height + 10
    Image.open(bens.path).crop(box).save(leak)
    with mock.patch.object(tracing, "find_host", return_value=(None, 0)):
        unchecked = named(leak, vault)
    checked = named(leak, vault) if "Ana" in unchecked else unchecked
    shutil.rmtree(folder)
    return f"mark refuses: {refused}; trace names {checked}, and without its check {unchecked}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("background", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--widths", type=int, nargs="+", default=[400, 250, 160])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    rng, background = np.random.default_rng(0), Image.open(arguments.background).resize(POSTER)
    for photo in arguments.photos:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            vault = lt.Vault.create(folder / "vault")
            result = lt.mark(photo, ["Ana", "Cy"], folder / "out", vault=vault, threads=1)
            copy = Image.open(result.copies[0].path)
            for width in arguments.widths:
                outcome = trial(background, copy, width, vault, folder / "trial", rng)
                print(f"{photo.name} at {width} px: {outcome}", flush=True)


if __name__ == "__main__":
    main()
