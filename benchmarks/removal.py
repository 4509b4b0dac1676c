"""How well one recipient can take the mark off, with one copy, no key and no original.

    python benchmarks/removal.py FILE_OR_FOLDER... [--only WORD...] [--colluders] [--seed N]

For each remover it prints the best quality at which one leaker among 100 escapes. The decoder
names an inverted mark too, so an escape is often a narrow range of gains at which the parts of the
mark that are left cancel those that are inverted. The search finds that range with the key. The
line "Unaided" says whether a remover who chooses the gain on a mark of their own finds it too.

With `--colluders`, as many as `mark` says the work withstands each apply the best removal that
leaves 35 dB, and then average their copies. docs/removal.md gives the method.
"""

import argparse
import math
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from removers.films import Film
from removers.pictures import Picture
from removers.recordings import Recording
from removers.search import Trial, best_escape, cancelling_gain, gain_leaving
from removers.work import Work

import leaktrace as lt

COPIES = {"picture": Picture, "video": Film, "audio": Recording}
ANY, UNAIDED = "**any**", "**any, with the gain chosen unaided**"


def total(trial):
    """The total signal-to-noise ratio in dB."""
    decibels = 20 * math.log10(max(1, abs(trial.score)))
    return f"{decibels:.1f}{' inverted' * (trial.score < -3)}"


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
        f"{copy.measure} {trial.quality:.1f} dB, total {total(trial)} dB, "
        f"limit {copy.limit:.1f} dB\n"
    )
    return trial


def at_limit(work, copy, estimate, limit):
    return attempt(work, copy, estimate, gain_leaving(partial(copy.rough_quality, estimate), limit))


def unaided(work, copy, name):
    """The trial at a gain that the remover chooses by cancelling marks of their own.

    The sender's mark is then part of what they take for the original, which makes the gain too
    great. So they mark the copy once and then once more, and extrapolate back to none.
    """
    own, marked, gains = work, copy, []
    for _ in range(2):
        own = own.imitation(marked.path, 100)
        marked = type(copy)(own, 0)
        estimate = marked.removers[name](marked)
        run = partial(attempt, own, marked, estimate)
        gains.append(
            cancelling_gain(run, [run(0), at_limit(own, marked, estimate, copy.limit - 6)])
        )
    gain = max(2 * gains[0] - gains[1], gains[0] / 2)
    return attempt(work, copy, copy.removers[name](copy), gain)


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
        plain, last = run(1), at_limit(work, copy, estimate, copy.limit)
        escape = best_escape(run, [start, plain, last])
        print(
            f"| {name} | {plain.quality:.1f} | {total(plain)} | {last.gain:.1f} "
            f"| {last.quality:.1f} | {total(last)} | "
            + (f"{escape.gain:.2f} | **{escape.quality:.1f}** |" if escape else "| |"),
            flush=True,
        )
        results[name] = escape.quality if escape and escape.quality > copy.limit else None
    escaping = [name for name, quality in results.items() if quality]
    results[ANY] = max((results[name] for name in escaping), default=None)
    results[UNAIDED] = None
    if escaping:
        trial = unaided(work, copy, name := max(escaping, key=results.get))
        print(
            f"\nUnaided, {name} takes gain {trial.gain:.2f}: {trial.quality:.1f} dB, and a total "
            f"of {total(trial)}."
        )
        if trial.escapes and trial.quality > copy.limit:
            results[UNAIDED] = trial.quality
    return results


def best_removal(work, copy, words):
    """The remover and the trial that leave the least mark within the colluders' limit."""
    start, found = untouched(work, copy), []
    for name, estimate in estimates(copy, words):
        run = partial(attempt, work, copy, estimate)
        last = at_limit(work, copy, estimate, copy.colluders_limit)
        found.append((name, best_escape(run, [start, last]) or last))
    return min(found, key=lambda each: -each[1].quality if each[1].escapes else abs(each[1].score))


def colluders(work, words):
    """Print how many are named, for fewer and fewer colluders until nine in ten are."""
    open_copy, claimed = partial(COPIES[work.medium.name], work), work.withstands
    if not claimed:
        print(f"\n## {work.original.name}: `mark` says that it withstands nobody")
        return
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
    for name, qualities in sorted(escapes.items(), key=lambda row: row[0] in (ANY, UNAIDED)):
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
    escapes = defaultdict(list)
    for given in arguments.originals:
        for path in sorted(given.iterdir()) if given.is_dir() else [given]:
            with tempfile.TemporaryDirectory() as folder:
                work = Work(path, folder, lt.Key.from_seed(arguments.seed).derive(path.name))
                if arguments.colluders:
                    colluders(work, arguments.only)
                    continue
                results = one_leaker(work, arguments.only)
            for name, quality in results.items():
                escapes[name].append(quality)
    if escapes:
        summarise(escapes)


if __name__ == "__main__":
    main()
