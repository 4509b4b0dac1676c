"""How well one recipient can take the mark off, with one copy, no key and no original.

    python benchmarks/removal.py FILE_OR_FOLDER... [--only WORD...] [--colluders] [--seed N]

For each remover it prints the best quality at which one leaker among 100 escapes. With
`--colluders`, as many as `mark` says the work withstands each apply the best removal that leaves
35 dB, and then average their copies. docs/removal.md gives the method.
"""

import argparse
import math
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from removers.pictures import Picture
from removers.search import Trial, best_escape, gain_leaving
from removers.work import Work

COPIES = {"picture": Picture}


def total(trial):
    """The total signal-to-noise ratio in dB, which a mark that is turned over does not have."""
    if trial.score > 1:
        return f"{20 * math.log10(trial.score):.1f}"
    return "inverted" if trial.score < -3 else "none"


def attempt(work, copy, estimate, gain):
    samples = copy.without(estimate, gain)
    return Trial(gain, copy.quality(samples), work.score(work.read(copy.saved(samples)), 0))


def estimates(copy, words):
    for name, remover in copy.removers.items():
        if not words or any(word in name for word in words):
            estimate = remover(copy)
            if estimate is not None and estimate.any():
                yield name, estimate


def untouched(work, copy):
    score = work.score(work.read(copy.saved(copy.samples)), 0)
    trial = Trial(0, copy.quality(copy.samples), score)
    print(
        f"\n## {work.original.name}: {work.plan.marker_version}, "
        f"{copy.measure} {trial.quality:.1f} dB, total {total(trial)} dB\n"
    )
    return trial


def one_leaker(work, words):
    """By remover, the quality of its best escape, or None if it has none above the limit."""
    copy, results = COPIES[work.medium.name](work, 0), {}
    start = untouched(work, copy)
    print(
        f"| Remover | At gain 1: {copy.measure} | total | At the limit: gain | {copy.measure} "
        f"| total | Escapes at: gain | {copy.measure} |\n" + "|---" * 8 + "|"
    )
    for name, estimate in estimates(copy, words):
        run = partial(attempt, work, copy, estimate)
        plain = run(1)
        last = run(gain_leaving(partial(copy.rough_quality, estimate), copy.limit))
        escape = best_escape(run, [start, plain, last])
        print(
            f"| {name} | {plain.quality:.1f} | {total(plain)} | {last.gain:.1f} "
            f"| {last.quality:.1f} | {total(last)} | "
            + (f"{escape.gain:.2f} | **{escape.quality:.1f}** |" if escape else "| |"),
            flush=True,
        )
        results[name] = escape.quality if escape and escape.quality > copy.limit else None
    return results


def best_removal(work, copy, words):
    """The remover and the trial that leave the least mark within the colluders' limit."""
    start, found = untouched(work, copy), []
    for name, estimate in estimates(copy, words):
        run = partial(attempt, work, copy, estimate)
        last = run(gain_leaving(partial(copy.rough_quality, estimate), copy.colluders_limit))
        found.append((name, best_escape(run, [start, last]) or last))
    return min(found, key=lambda each: -each[1].quality if each[1].escapes else each[1].score)


def colluders(work, words):
    """Print how many are named, for fewer and fewer colluders until nine in ten are."""
    open_copy, claimed = partial(COPIES[work.medium.name], work), work.withstands
    name, trial = best_removal(work, open_copy(0), words)
    print(
        f"`mark` says {claimed} colluders after {work.plan.typical_edit}. Each applies {name} at "
        f"gain {trial.gain:.2f}, which leaves {trial.quality:.1f} dB and a total of {total(trial)}."
        "\n\n| Colluders | Removal | Named | Innocents named |\n|---|---|---|---|"
    )
    counts = {math.ceil(claimed * share) for share in (1, 0.8, 0.6, 0.4, 0.2, 0.01)}
    plain, cleaned, readings = np.float32(0), np.float32(0), {}
    for count in range(1, claimed + 1):
        copy = open_copy(count - 1)
        plain = plain + copy.samples
        cleaned = cleaned + copy.without(copy.removers[name](copy), trial.gain)
        if count in counts:
            readings[count, name] = work.read(copy.saved(cleaned / count, edited=True))
        if count == claimed:
            readings[count, "none"] = work.read(copy.saved(plain / count, edited=True))
    for (count, removal), soft in reversed(readings.items()):
        accused = work.accused(soft)
        named = len(accused & set(range(count)))
        print(f"| {count} | {removal} | {named} | {len(accused) - named} |", flush=True)
        if removal == name and named >= 0.9 * count:
            break


def summarise(escapes):
    print(
        "\n## Summary\n\n| Remover | Works | Escapes above the limit | At, dB |\n|---|---|---|---|"
    )
    for name, qualities in escapes.items():
        above = [each for each in qualities if each is not None]
        span = f"{min(above):.1f} to {max(above):.1f}" if above else ""
        print(f"| {name} | {len(qualities)} | {len(above)} | {span} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("originals", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument("--only", nargs="+", help="removers whose names hold one of these words")
    parser.add_argument("--colluders", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    escapes, best = defaultdict(list), []
    for given in arguments.originals:
        for path in sorted(given.iterdir()) if given.is_dir() else [given]:
            with tempfile.TemporaryDirectory() as folder:
                work = Work(path, Path(folder), arguments.seed)
                if arguments.colluders:
                    colluders(work, arguments.only)
                    continue
                results = one_leaker(work, arguments.only)
            for name, quality in results.items():
                escapes[name].append(quality)
            best.append(max((each for each in results.values() if each is not None), default=None))
    if best:
        summarise(escapes | {"**any**": best})


if __name__ == "__main__":
    main()
