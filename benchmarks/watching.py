"""How soon `Watch` names leakers, how often it names innocents, and what it costs.

python benchmarks/watching.py [delay] [innocents] [load] [--trials N]
"""

import argparse
import time

import numpy as np
from guarantee import CASES, LEVEL

import leaktrace as lt
from leaktrace.tracing import ATTACKS, Distortion, Scenario

SEED = 9100
VIEWERS = 1_000_000


def million(length):
    return lt.Codebook.tardos(lt.Key.from_seed(SEED), VIEWERS, length, 6, threads=1)


def leak(code, pirates, random, attack="uniform"):
    return Distortion(10).apply(ATTACKS[attack](code.codewords(pirates), random), random).soft


def delay(trials):
    """Each trial reads other positions of one code, so that it meets other biases."""
    code, random = million(2048), np.random.default_rng(SEED)
    print("| Leak | Symbols until all are named: median (quartiles) |\n|---|---|")
    for name, count, attack, before in [
        ("One leaker", 1, "uniform", 0),
        ("Four who switch at random", 4, "uniform", 0),
        ("One who takes over from another after 500 symbols", 1, "uniform", 500),
        ("Four who average", 4, "average", 0),
    ]:
        delays, innocents = [], 0
        for _ in range(trials or 100):
            first, *pirates = random.choice(VIEWERS, count + 1, replace=False).tolist()
            order, watch = random.permutation(code.length), lt.Watch(code, threads=1)
            watch.add(order[:before], leak(code, [first], random)[order[:before]])
            soft = leak(code, pirates, random, attack)
            for position in order[before:]:
                if watch.add(position, soft[position]) and set(pirates) <= set(watch.accused):
                    delays.append(watch.symbols - before)
                    break
            else:
                delays.append(np.inf)
            innocents += len(set(watch.accused) - {first, *pirates})
        low, median, high = np.quantile(delays, [0.25, 0.5, 0.75], method="higher")
        print(f"| {name} | {median:g} ({low:g} to {high:g}); {innocents} innocents |", flush=True)


def innocents(trials):
    """Names are never withdrawn, so the last look counts every look before it."""
    trials = trials or 1000
    print(f"| Leak | Runs of {trials} that ever named an innocent, at ε = {LEVEL} |\n|---|---|")
    print(f"| Pirates are cut off | {sum(map(with_feedback, range(trials)))} |", flush=True)
    for name, case in CASES.items():
        scenario, wrong = Scenario(**{"length": 1024, **case}), 0
        for number in range(trials):
            trial = scenario.trial(SEED, number)
            watch = lt.Watch(trial.code, LEVEL, values="soft", threads=1)
            watch.add(np.arange(trial.code.length), trial.soft)
            wrong += bool(set(watch.accused) - set(trial.colluders.tolist()))
        print(f"| {name} | {wrong} |", flush=True)


def with_feedback(number):
    """Two pirates switch at random. Each who is named is replaced by one of 1,000 new viewers."""
    key, random = lt.Key.from_seed(SEED), np.random.default_rng([SEED, number])

    def code(users):
        return lt.Codebook.tardos(key, users, 512, 4, work=str(number), threads=1)

    watch = lt.Watch(code(10_000), LEVEL, values="soft", threads=1)
    active, guilty = [0, 1], {0, 1}
    for position in range(512):
        symbol = watch.code.codewords(active[random.integers(2)])[position]
        for user in watch.add(position, 2.0 * symbol - 1 + random.normal(0, Distortion(10).sigma)):
            if user in active:
                active[active.index(user)] = watch.code.users
                guilty.add(watch.code.users)
                watch.extend(code(watch.code.users + 1000))
    return bool(set(watch.accused) - guilty)


def load(trials):
    """Watches of four pirates each, on one codebook, fed a symbol at a time to the code's end."""
    code, random, count = million(4096), np.random.default_rng(SEED), trials or 100
    leaks = [leak(code, random.choice(VIEWERS, 4, replace=False), random) for _ in range(count)]
    watches = [lt.Watch(code, threads=1) for _ in leaks]
    start = time.process_time()
    for position in range(code.length):
        for watch, soft in zip(watches, leaks, strict=True):
            watch.add(position, soft[position])
    each = (time.process_time() - start) / (count * code.length)
    print(f"{count} watches of {code.length} positions: {1000 * each:.2f} ms of CPU a symbol")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (delay, innocents, load)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--trials", type=int)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.trials)
