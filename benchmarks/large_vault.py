"""CPU time of `mark` and `trace` in a vault of one work and in one of thousands.

python benchmarks/large_vault.py PHOTO.jpg [--works 2000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data

import leaktrace as lt
from leaktrace.files.durable import file_sha256
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.picture.formats.views import open_view

SCENES = 50


def generated(rng):
    """Overlapping discs of all sizes, which have the statistics of a photo."""
    picture = np.zeros((300, 400, 3), np.uint8)
    for radius in np.sort(3 / rng.uniform(2e-4, 1, 3000) ** 0.5)[::-1]:
        centre = rng.integers((400, 300)).tolist()
        cv2.circle(picture, centre, int(radius), rng.integers(256, size=3).tolist(), -1)
    return Image.fromarray(picture)


def fill(vault, folder, works):
    """Each of `SCENES` pictures is entered several times, with a shared plan, to save time."""
    rng, path = np.random.default_rng(0), folder / "filler.jpg"
    generated(rng).save(path, quality=90)
    (first,) = lt.mark(path, ["Filler"], folder / "filler", vault=vault).copies
    for scene in range(SCENES):
        picture = generated(rng)
        picture.save(path, quality=90)
        descriptor = Descriptor.of(open_view(path)).to_bytes()
        for number in range(works // SCENES):
            picture.save(path, quality=90, comment=f"{scene} {number}")
            work = vault.register(
                path, file_sha256(path), first.work.main_track.marking, descriptor
            )
            vault.issue(work, [first.recipient])


def timed(label, action, *arguments, **options):
    start = time.process_time()
    result = action(*arguments, **options)
    print(f"  {label}: {time.process_time() - start:.2f} s", flush=True)
    return result


def measure(vault, folder, photo, leak):
    options = {"vault": vault, "threads": 1}
    print(f"{len(vault.works()):,} works")
    assert not timed("mark", lt.mark, photo, ["Ana"], folder / photo.stem, **options).refused
    found = timed("trace --quick", lt.trace, leak, quick=True, **options)
    assert [each.recipient.name for each in found.accused] == ["r3"]
    timed("verify", vault.verify)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--works", type=int, default=2000)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old, leak = folder / "old.png", folder / "leak.jpg"
        Image.fromarray(data.astronaut()).save(old)
        lt.mark(old, [f"r{n}" for n in range(10)], folder / "out", vault=folder / "small")
        Image.open(folder / "out/r3/old.png").save(leak, quality=75)
        small = lt.Vault(folder / "small")
        large = small.backup(folder / "large")
        fill(large, folder, arguments.works)
        timed(
            "first mark, in an empty vault",
            lt.mark,
            arguments.photo,
            ["Ana"],
            folder / "first",
            vault=folder / "empty",
            threads=1,
        )
        for vault in small, large:
            measure(vault, folder / f"{vault.path.name} copies", arguments.photo, leak)


if __name__ == "__main__":
    main()
