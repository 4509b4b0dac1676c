"""What unrelated pictures cost to sift, against decoding them and extracting their features.

    python benchmarks/sifting.py VAULT PICTURE_OR_FOLDER... [--count 1000]

The pictures must show none of the vault's works. If there are too few, random crops of them make
up the number. The peer decodes each picture as `trace` does, and extracts the same features.
"""

import argparse
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

import leaktrace as lt
from leaktrace.media.imaging.registration import features
from leaktrace.media.imaging.search import LEAK_SCALES
from leaktrace.media.picture.formats.views import open_view


def write_crops(sources: list[Path], count: int, folder: Path) -> None:
    """From 600 to 2,000 pixels wide, as pictures on the web are."""
    rng = np.random.default_rng(0)
    for number, source in enumerate(islice(cycle(sources), count)):
        picture = Image.open(source).convert("RGB")
        size = picture.size * rng.uniform(0.6, 1, 2)
        corner = (picture.size - size) * rng.uniform(0, 1, 2)
        scaled = size * min(1, rng.uniform(600, 2000) / size[0])
        crop = picture.resize(tuple(scaled.astype(int)), box=(*corner, *(corner + size)))
        crop.save(folder / f"{number}.jpg", quality=85)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vault", type=Path)
    parser.add_argument("pictures", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=1000)
    arguments = parser.parse_args()
    sources = [
        each
        for path in arguments.pictures
        for each in (sorted(path.rglob("*.jpg")) if path.is_dir() else [path])
    ]
    with tempfile.TemporaryDirectory() as name:
        write_crops(sources, arguments.count, folder := Path(name))
        start = time.process_time()
        for view in map(open_view, folder.iterdir()):
            for scale in LEAK_SCALES:
                features.detect(view, *scale)
        peer, start, clock = time.process_time() - start, time.process_time(), time.monotonic()
        found = lt.sift(folder, vault=arguments.vault)
        ours, elapsed = time.process_time() - start, time.monotonic() - clock
    print(f"{len(found.unrelated)} of {arguments.count} unrelated, and {len(found.hits)} hits")
    print(f"CPU time: {ours:.1f} s, which is {ours / peer:.2f} times decoding and extraction")
    print(f"Cores kept busy: {ours / elapsed:.2f}")


if __name__ == "__main__":
    main()
