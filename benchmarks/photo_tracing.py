"""How faint the mark is, and how often leakers and colluders are named, on a folder of JPEG photos.

    python benchmarks/photo_tracing.py FOLDER [--sets jpeg png png-2mp 512 stills] [--trials N]

Each work has 100 recipients, of whom ten get a real copy. Every leak is searched for among all the
works of its set, as `trace` does, and decoded at the default ε with all 48 tries counted.
"""

import argparse
import io
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import photo_edits as edits
from PIL import Image, ImageEnhance, ImageOps

import leaktrace as lt
from leaktrace import media
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.picture.formats.views import open_view
from leaktrace.workflow.search import CLEARLY_MARKED, FIRST_ROUND

PICTURES = media.medium_named("picture")
RECIPIENTS = 100


class Tally:
    def __init__(self):
        self.rows = defaultdict(list)
        self.innocents = 0

    def add(self, row, name, accused, sources):
        caught = len(set(accused) & set(sources))
        self.innocents += len(accused) - caught
        self.rows[row].append((caught, len(sources)))
        if caught < len(sources):
            print(f"  {name}, {row}: {caught} of {len(sources)}", file=sys.stderr, flush=True)

    def print(self):
        print("| Leak | Trials | All named | Mean named |\n|---|---|---|---|")
        for row, trials in self.rows.items():
            caught, sources = np.array(trials).T
            print(f"| {row} | {len(trials)} | {(caught == sources).sum()} | {caught.mean():.2f} |")
        print(f"Innocents named: {self.innocents}\n", flush=True)


class Shelf:
    """Works as a vault holds them, without the cost of writing every recipient's copy."""

    def __init__(self, originals, seed):
        self.works, self.codes = [], []
        for path in originals:
            plan, key = PICTURES.plan(path, "picture"), lt.Key.from_seed(seed).derive(path.name)
            code = lt.Codebook.tardos(key, users=RECIPIENTS, length=plan.length)
            facts = plan.marker_version, plan.parameters, code.biases
            self.works.append(media.MarkedTrack(path, key.derive("carriers"), *facts))
            self.codes.append(code)
        self._descriptors = [Descriptor.of(open_view(path)).to_bytes() for path in originals]

    def copies(self, index, users):
        marker = PICTURES.open_marker([self.works[index]])
        for codeword in self.codes[index].codewords(users):
            marker.write_copy(codeword, buffer := io.BytesIO())
            yield buffer.getvalue()

    def trace(self, path):
        """(work, user) for everyone accused."""
        leak, readings = PICTURES.open_leak(path), []
        for candidate in leak.rank(self._descriptors, FIRST_ROUND):
            work = self.works[candidate.index]
            if reading := leak.read(work):
                presence = lt.tracing.mark_presence(work.biases, reading.soft)
                readings.append((presence, candidate.index, reading.soft))
                if presence <= CLEARLY_MARKED:
                    break
        if not readings:
            return []
        _, index, soft = min(readings, key=lambda each: each[0])
        verdict = lt.decode(self.codes[index], soft, threads=1, values="soft", attempts=FIRST_ROUND)
        return [(index, user) for user in verdict.accused]


def with_pixels(image, pixels):
    return edits.scaled(image, (pixels / (image.width * image.height)) ** 0.5)


def originals_of(kind, photos, folder):
    if kind == "jpeg":
        return photos
    paths = []
    for photo in photos:
        image = Image.open(photo).convert("RGB")
        if kind == "512":
            image = ImageOps.fit(image, (512, 512), Image.Resampling.LANCZOS)
        elif kind == "png-2mp":
            image = with_pixels(image, 2.01e6)
        # Two works of one small photo: each must be told from the other by its mark.
        for suffix in ("png", "jpg") if kind == "512" else ("png",):
            paths.append(folder / f"{photo.stem}.{suffix}")
            image.save(paths[-1], compress_level=1, quality=85)
    return paths


def leaks_of(kind, copies, tables, rng):
    """The row of the table, the number of sources, and the file."""

    def picture(pixels):
        image = Image.fromarray(pixels)
        image.info["tables"] = tables
        return image

    if kind == "512":
        for name, mix in edits.COLLUSIONS.items():
            yield f"3 colluders, {name}, JPEG 75", 3, edits.jpeg(picture(mix(copies[:3], rng)))
        return
    for name, edit in edits.EDITS.items():
        yield name, 1, edit(picture(copies[0]), rng)
    for count in 5, 10:
        for name, mix in edits.COLLUSIONS.items():
            leak = edits.half_size(picture(mix(copies[:count], rng)), rng)
            yield f"{count} colluders, {name}, half size", count, leak
    mix, edit = (rng.choice(list(table.values())) for table in (edits.COLLUSIONS, edits.EDITS))
    yield "5 colluders, any mix, any edit", 5, edit(picture(mix(copies[:5], rng)), rng)


def run_set(kind, photos, folder, trials):
    tally, psnrs, growths = Tally(), defaultdict(list), defaultdict(list)
    originals = originals_of(kind, photos, folder)
    for trial in range(trials):
        shelf = Shelf(originals, seed=trial)
        for index, path in enumerate(originals):
            rng = np.random.default_rng([trial, zlib.crc32(f"{kind} {path.name}".encode())])
            original = Image.open(path)
            large = original.width * original.height >= 2e6
            users = rng.choice(RECIPIENTS, 10 if large else 3, replace=False).tolist()
            files = list(shelf.copies(index, users))
            copies = [np.asarray(Image.open(io.BytesIO(file)).convert("RGB")) for file in files]
            group = f"{original.format} {'from' if large else 'under'} 2 megapixels"
            psnrs[group].append(cv2.PSNR(copies[0], np.asarray(original.convert("RGB"))))
            growths[group].append(max(map(len, files)) / path.stat().st_size - 1)
            if large or kind == "512":
                tables = getattr(original, "quantization", None)
                for row, count, leak in leaks_of(kind, copies, tables, rng):
                    (folder / "leak").write_bytes(leak)
                    sources = [(index, user) for user in users[:count]]
                    tally.add(row, path.name, shelf.trace(folder / "leak"), sources)
    for group, values in psnrs.items():
        print(
            f"{group}: PSNR {min(values):.1f} to {max(values):.1f} dB; size "
            f"{np.median(growths[group]):+.1%} at the median, {max(growths[group]):+.1%} at most"
        )
    tally.print()


def burst(photo, count, rng):
    """Stills as from a hand-held camera: moved, turned and exposed a little differently."""
    scene = with_pixels(Image.open(photo).convert("RGB"), 2.6e6)
    width, height = int(0.88 * scene.width), int(0.88 * scene.height)
    for _ in range(count):
        left, top = (rng.uniform(0.03, 0.09, 2) * scene.size).astype(int).tolist()
        still = scene.rotate(rng.uniform(-1, 1), Image.Resampling.BICUBIC)
        still = still.crop((left, top, left + width, top + height))
        still = ImageEnhance.Brightness(still).enhance(rng.uniform(0.95, 1.05))
        grain = 2 * rng.standard_normal((height, width, 1), np.float32)
        yield Image.fromarray((np.asarray(still) + grain).clip(0, 255).astype(np.uint8))


def run_stills(photos, folder, trials):
    """Through `mark` and `trace` themselves: bursts of 40 stills of three photos, in one vault."""
    rng, tally, seconds = np.random.default_rng(0), Tally(), []
    people = [f"person {number}" for number in range(RECIPIENTS)]
    places = {"vault": folder / "vault", "threads": 1}
    stills = []
    for photo in photos[:: max(1, len(photos) // 3)][:3]:
        for number, still in enumerate(burst(photo, 40, rng)):
            stills.append(folder / f"{photo.stem}-{number}.jpg")
            still.save(stills[-1], quality=88)
    lt.mark(stills, people[:1], folder / "out", **places)
    for still in rng.choice(stills, 21 * trials, replace=False):
        copy = rng.choice(lt.mark(still, people, folder / "out", **places).copies)
        (folder / "leak").write_bytes(edits.EDITS["phone"](Image.open(copy.path), rng))
        start = time.process_time()
        accused = [each.recipient.name for each in lt.trace(folder / "leak", **places).accused]
        seconds.append(time.process_time() - start)
        tally.add("phone, among 40 similar stills", still.name, accused, [copy.recipient.name])
    print(f"CPU time of a trace: median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s")
    tally.print()


def main():
    sets = ["jpeg", "png", "png-2mp", "512", "stills"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    parser.add_argument("--trials", type=int, default=1, help="of each leak of each photo")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    photos = sorted(p for p in arguments.folder.iterdir() if p.suffix.lower() in (".jpg", ".jpeg"))
    for kind in arguments.sets:
        print(f"## {kind}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if kind == "stills":
                run_stills(photos, Path(folder), arguments.trials)
            else:
                run_set(kind, photos, Path(folder), arguments.trials)


if __name__ == "__main__":
    main()
