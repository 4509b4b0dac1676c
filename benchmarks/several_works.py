"""Whether one trace finds every work in a leak, and says whose copy each is.

    python benchmarks/several_works.py FOLDER --photos PHOTO... --films FILM... --sounds SOUND...

FOLDER keeps the vault and the copies between runs. Each work has 100 recipients on record, and
the parts of a leak come from the copies of nine of them. ImageMagick makes the
collages and FFmpeg the rest, so both must be installed.
"""

import argparse
import random
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import leaktrace as lt
from leaktrace.vault import Recipient
from leaktrace.workflow.verdicts import Trace

PEOPLE = [f"Person {number}" for number in range(100)]
H264 = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "23", "-pix_fmt", "yuv420p"]


class Part(NamedTuple):
    copy: Path
    person: str


Maker = Callable[[Sequence[Path], Path], None]


def run(*command: object) -> None:
    subprocess.run([str(each) for each in command], check=True)


def ffmpeg(inputs: Sequence[Sequence[object]], graph: str, *output: object) -> None:
    sources = [word for each in inputs for word in each]
    run("ffmpeg", "-v", "error", "-y", *sources, "-filter_complex", graph, *output)


def joined(count: int, each: str, kind: str = "v") -> str:
    parts = "".join(f"[{n}:{kind}]{each}[p{n}];" for n in range(count))
    streams = "v=1:a=0" if kind == "v" else "v=0:a=1"
    return parts + "".join(f"[p{n}]" for n in range(count)) + f"concat=n={count}:{streams}"


def grid(copies: Sequence[Path], leak: Path) -> None:
    """Whole stills with white gutters, as a contact sheet has them."""
    run("montage", *copies, "-geometry", "640x480+8+8", "-quality", 85, leak)


def mosaic(copies: Sequence[Path], leak: Path) -> None:
    """Stills cropped to squares that touch, as a phone's collage has them."""
    squares = ["-resize", "600x600^", "-gravity", "center", "-extent", "600x600"]
    run("montage", *copies, *squares, "-geometry", "+0+0", "-quality", 85, leak)


def scrapbook(copies: Sequence[Path], leak: Path) -> None:
    """Tilted prints that overlap."""
    prints = ["-resize", "700x700", "-background", "gray50", "+polaroid", "-set", "label", ""]
    run("montage", "-seed", 1, *copies, *prints, "-geometry", "-30-30", "-quality", 85, leak)


def slideshow(copies: Sequence[Path], leak: Path) -> None:
    fit = "scale=1280:720:force_original_aspect_ratio=decrease,pad=1280:720:-1:-1,setsar=1"
    slide = f"{fit},format=yuv420p,loop=29:1,setpts=N/10/TB,fade=in:d=0.4,fade=out:st=2.6:d=0.4"
    ffmpeg([["-i", each] for each in copies], joined(len(copies), slide), "-r", 10, *H264, leak)


def screen_recording(copies: Sequence[Path], leak: Path) -> None:
    """Each still in turn in one window, beside text and a moving pointer."""
    fit = "scale=720:480:force_original_aspect_ratio=decrease,pad=720:480:-1:-1:white,setsar=1"
    slides = joined(len(copies), f"{fit},format=yuv420p,loop=29:1,setpts=N/10/TB")
    lines = (f"drawtext=text='Message {n} in the inbox':x=20:y={60 + 30 * n}" for n in range(20))
    screen = f"pad=1280:720:480:140:0xe8e8e8,{','.join(lines)},drawtext=text=^:x=300+20*t:y=400"
    ffmpeg([["-i", each] for each in copies], f"{slides},{screen}", "-r", 10, *H264, leak)


def compilation(copies: Sequence[Path], leak: Path) -> None:
    fit = "scale=640:360:force_original_aspect_ratio=decrease,pad=640:360:-1:-1,setsar=1,fps=25"
    inputs = [["-ss", 1, "-t", 4, "-i", each] for each in copies]
    ffmpeg(inputs, joined(len(copies), fit), "-an", *H264, leak)


def medley(copies: Sequence[Path], leak: Path) -> None:
    inputs = [["-ss", 10, "-t", 15, "-i", each] for each in copies]
    ffmpeg(inputs, joined(len(copies), "aresample=44100", "a"), "-b:a", "128k", leak)


LEAKS: dict[str, tuple[Maker, str, int, str]] = {
    "grid of 3": (grid, "photos", 3, ".jpg"),
    "grid of 9": (grid, "photos", 9, ".jpg"),
    "mosaic of 9": (mosaic, "photos", 9, ".jpg"),
    "scrapbook of 6": (scrapbook, "photos", 6, ".jpg"),
    "slideshow of 6": (slideshow, "photos", 6, ".mp4"),
    "screen recording of 6": (screen_recording, "photos", 6, ".mp4"),
    "compilation of 4": (compilation, "films", 4, ".mp4"),
    "medley of 6": (medley, "sounds", 6, ".mp3"),
}


def marked(originals: Sequence[Path], folder: Path) -> list[Part]:
    """A copy of each original, for one person after another."""
    parts = []
    for number, original in enumerate(originals):
        person = PEOPLE[number % 9]
        copy = folder / "copies" / person / original.name
        if not copy.exists():
            lt.mark(original, recipients=[person], out=folder / "copies", vault=folder / "vault")
            vault = lt.Vault(folder / "vault")
            vault.issue(vault.work(original.name), vault.enrol([*map(Recipient.parse, PEOPLE)]))
        parts.append(Part(copy, person))
    return parts


def tally(trace: Trace, parts: Sequence[Part]) -> tuple[int, int, int]:
    """Parts that are given to the right person, wrong findings, and innocents named."""
    names = {each.user: each.recipient.name for each in trace.accused}
    truth = {(part.copy.name, part.person) for part in parts}
    said = {(f.work.name, names[user]) for f in trace.findings for user in f.sources}
    strays = {f.work.name for f in trace.findings} - {part.copy.name for part in parts}
    innocents = set(names.values()) - {part.person for part in parts}
    return len(said & truth), len(said - truth) + len(strays), len(innocents)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for kind in ("photos", "films", "sounds"):
        parser.add_argument(f"--{kind}", type=Path, nargs="+", default=[])
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of the names of the leaks to make")
    arguments = parser.parse_args()
    folder = arguments.folder
    copies = {k: marked(getattr(arguments, k), folder) for k in ("photos", "films", "sounds")}
    print("| Leak | Parts rightly named | Wrong findings | Innocents | CPU seconds a leak |")
    for name, (make, kind, count, suffix) in LEAKS.items():
        if arguments.only not in name or len(copies[kind]) < count:
            continue
        results, seconds = [], 0.0
        for trial in range(arguments.trials):
            parts = random.Random(f"{name} {trial}").sample(copies[kind], count)
            if not (leak := folder / f"{name} {trial}{suffix}").exists():
                make([part.copy for part in parts], leak)
            start = time.process_time()
            results.append(tally(lt.trace(leak, vault=folder / "vault", threads=1), parts))
            seconds += time.process_time() - start
        right, wrong, innocents = map(sum, zip(*results, strict=True))
        share = f"{right} of {count * arguments.trials}"
        row = name, share, wrong, innocents, f"{seconds / arguments.trials:.1f}"
        print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
