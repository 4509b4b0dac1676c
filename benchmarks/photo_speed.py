"""CPU time beside blind-watermark, search among thousands of works, and memory at 100 megapixels.

    pip install --no-deps blind-watermark PyWavelets    # it would pull in a second OpenCV
    python benchmarks/photo_speed.py FOLDER [--parts peer pillow cores search memory]

FOLDER holds JPEG photos; the largest file is the one that is marked.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import photo_edits as edits
import tifffile
from photo_tracing import with_pixels
from PIL import Image
from threadpoolctl import threadpool_limits

import leaktrace as lt
from leaktrace import media
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.picture.formats.views import open_view
from leaktrace.workflow.search import FIRST_ROUND

PICTURES = media.medium_named("picture")
SIZES = {2: (1632, 1226), 12: (4000, 3000), 100: (11_552, 8664)}


def timed(action, repeats=1):
    """The last result, and the least CPU time."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = action()
        seconds.append(time.process_time() - start)
    return result, min(seconds)


def peer_seconds(image):
    """Embedding 32 bits and extracting them, without reading, preparing or writing any file."""
    import blind_watermark

    blind_watermark.bw_notes.close()
    bits = np.arange(32) % 3 == 0
    peer = blind_watermark.WaterMark()
    peer.read_img(img=np.asarray(image))
    peer.read_wm(bits, mode="bit")
    marked, embedding = timed(peer.embed)
    found, extraction = timed(lambda: peer.extract(embed_img=marked, wm_shape=32, mode="bit"))
    assert np.array_equal(found, bits)
    return embedding, extraction


def opened(path):
    """A marker, and a codeword for it."""
    plan, key = PICTURES.plan(path, "picture"), lt.Key.from_seed(1)
    code = lt.Codebook.tardos(key, users=100, length=plan.length)
    work = media.MarkedTrack(path, key, plan.marker_version, plan.parameters, code.biases)
    return PICTURES.open_marker([work]), code.codewords([0])[0]


def own_seconds(path):
    (marker, codeword), once = timed(lambda: opened(path))
    marking = timed(lambda: marker.mark(codeword), repeats=5)[1]
    writing = timed(lambda: marker.write_copy(codeword, io.BytesIO()), repeats=2)[1]

    places = {"vault": path.with_name(f"{path.name}-vault"), "threads": 1}
    copy = lt.mark(path, ["ana", "ben"], path.with_name(f"{path.name}-out"), **places).copies[0]
    (leak := path.with_name("leak.jpg")).write_bytes(edits.jpeg(Image.open(copy.path)))
    trace, tracing = timed(lambda: lt.trace(leak, **places), repeats=2)
    assert [each.recipient.name for each in trace.accused] == ["ana"]
    return once, marking, writing, tracing


def beside_peer(photos, folder):
    print("| Original | Once | Marking | With encoding | Peer embeds | Trace | Peer extracts |")
    for megapixels in 2, 12:
        image = Image.open(photos[-1]).resize(SIZES[megapixels], Image.Resampling.LANCZOS)
        embedding, extraction = peer_seconds(image)
        for suffix in "jpg", "png":
            image.save(path := folder / f"{megapixels}.{suffix}", quality=90, compress_level=1)
            once, marking, writing, tracing = own_seconds(path)
            print(
                f"| {megapixels} MP {suffix} | {once:.2f} s | {1000 * marking:.1f} ms "
                f"(1/{embedding / marking:.0f}) | {1000 * writing:.0f} ms | {embedding:.1f} s | "
                f"{tracing:.2f} s (1/{extraction / tracing:.1f}) | {extraction:.1f} s |"
            )


def beside_pillow(photos, folder):
    """A further JPEG copy, beside Pillow saving the decoded picture at the same quality."""
    for megapixels, quality in product((0.3, 2, 12), (60, 98)):
        image = with_pixels(Image.open(photos[-1]), 1e6 * megapixels)
        image.save(path := folder / "a.jpg", quality=quality)
        (marker, codeword), image = opened(path), Image.open(path).copy()
        own = timed(lambda: marker.write_copy(codeword, io.BytesIO()), 9)[1]  # noqa: B023
        peer = timed(lambda: edits.jpeg(image, quality), 9)[1]  # noqa: B023
        print(
            f"{megapixels} MP, quality {quality}: {1000 * own:.1f} ms, {own / peer:.2f} of Pillow"
        )


def on_all_cores(photos, folder):
    image = Image.open(photos[-1]).resize(SIZES[2], Image.Resampling.LANCZOS)
    for suffix, count in ("jpg", 600), ("png", 30):
        image.save(path := folder / f"cores.{suffix}", quality=90)
        people = [f"person {number}" for number in range(count)]
        for threads in 1, os.cpu_count():
            home, start = folder / f"{suffix}-{threads}", time.perf_counter()
            lt.mark(path, people, home / "out", vault=home / "vault", threads=threads)
            seconds = time.perf_counter() - start
            print(f"{count} copies of a 2 MP {suffix} on {threads} threads: {seconds:.1f} s")


def among_thousands(photos, folder):
    """The other works are 250 crops of the other photos, each entered 20 times."""
    rng, others = np.random.default_rng(0), []
    scenes = [Image.open(photo).convert("RGB").reduce(4) for photo in photos[:-1]]
    for number in range(250):
        edits.quarter(scenes[number % len(scenes)], rng).save(folder / "other.jpg")
        others.append(Descriptor.of(open_view(folder / "other.jpg")).to_bytes())
    descriptors = [Descriptor.of(open_view(photos[-1])).to_bytes(), *others * 20]
    for name in "JPEG 30", "quarter crop", "phone":
        (folder / "leak").write_bytes(edits.EDITS[name](Image.open(photos[-1]), rng))
        for count in 1, len(descriptors):
            leak = PICTURES.open_leak(folder / "leak")
            found, seconds = timed(lambda: leak.rank(descriptors[:count], FIRST_ROUND))  # noqa: B023
            place = [candidate.index for candidate in found].index(0) + 1
            print(f"{name} among {count} works: {seconds:.2f} s, in place {place}")


def peak_gigabytes(*arguments):
    # A fresh parent, since a child's peak includes its parent's size when it was forked.
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, sys.executable, "-m", "leaktrace", *arguments]
    return int(subprocess.check_output(command)) / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def at_100_megapixels(photos, folder):
    pixels = cv2.resize(np.asarray(Image.open(photos[-1]).convert("RGB")), SIZES[100])
    Image.fromarray(pixels).save(folder / "huge.jpg", quality=95, subsampling=0)
    cv2.imwrite(str(folder / "huge.png"), pixels)
    tifffile.imwrite(folder / "huge-16-bit.tif", pixels * np.uint16(257), photometric="rgb")
    for path in sorted(folder.glob("huge*")):
        vault, out = folder / f"vault-{path.name}", folder / f"out-{path.name}"
        people = ("--to", "ana", "--to", "ben")
        marking = peak_gigabytes("mark", path, *people, "--out", out, "--vault", vault)
        tracing = peak_gigabytes("trace", out / "ana" / path.name, "--vault", vault)
        print(f"{path.name}: mark {marking:.2f} GB, trace {tracing:.2f} GB")


def main():
    parts = {
        "peer": beside_peer,
        "pillow": beside_pillow,
        "cores": on_all_cores,
        "search": among_thousands,
        "memory": at_100_megapixels,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    photos = [p for p in arguments.folder.iterdir() if p.suffix.lower() in (".jpg", ".jpeg")]
    photos.sort(key=lambda path: path.stat().st_size)
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            parts[name](photos, Path(folder))


if __name__ == "__main__":
    main()
