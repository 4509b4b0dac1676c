"""Observations needed for a mean |ρ| of 0.9: `estimate_carriers` against the paper's estimators.

    python benchmarks/carrier_estimators.py [--trials 8] [--row 3] [--trust]

`estimate_carriers` is told only the number of carriers. The paper's estimators run in turn, each
stopped once it needs more than the best before it. "-" is not reached within 12,800.
"""

import argparse
import io
import time
from collections import Counter

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from leaktrace import audit
from leaktrace.audit.figures.simulated import photo
from leaktrace.spread import BlockLayout, CircularISS, ImprovedSS

PHOTOS = [
    "camera",
    "astronaut",
    "coffee",
    "chelsea",
    "coins",
    "motorcycle_left",
    "ihc",
    "brick",
    "grass",
    "gravel",
]
LIMIT = 12_800
# Hosts, scheme, dimension, λ, DWR, carriers.
ROWS = [
    ("Gaussian", ImprovedSS, 500, 0.0, 20, 1),
    ("Gaussian", ImprovedSS, 500, 0.5, 20, 1),
    ("Gaussian", ImprovedSS, 500, 0.9, 20, 1),
    ("Gaussian", ImprovedSS, 200, 0.9, 23, 1),
    ("Gaussian", ImprovedSS, 200, 0.9, 20.46, 1),
    ("Gaussian", ImprovedSS, 200, 0.8, 17, 3),
    ("photos", ImprovedSS, 200, 0.5, 15, 1),
    ("photos", ImprovedSS, 200, 0.5, 18, 1),
    ("photos", ImprovedSS, 200, 0.5, 21, 1),
    ("shuffled", ImprovedSS, 200, 0.5, 21, 1),
    ("photos", ImprovedSS, 200, 0.8, 17, 3),
    ("photos", CircularISS, 200, 0.7, 17, 2),
    ("rank 10", ImprovedSS, 200, 0.0, 25, 1),
]


def host_sources():
    pool = audit.Observations.of(audit.load_rows(map(photo, PHOTOS))).rows()
    return {
        "Gaussian": None,
        "rank 10": lambda rng, count: low_rank(rng, count, 200, 10),
        # Hosts repeat only where more are wanted than the 3,783 that the photos hold.
        "photos": lambda rng, count: pool[rng.choice(len(pool), count, replace=count > len(pool))],
        "shuffled": lambda rng, count: rng.choice(pool.ravel(), (count, pool.shape[1])),
    }


def needed(scheme, hosts, method, trials, limit=LIMIT):
    exposure = audit.audit_scheme(
        scheme, hosts, methods=[method], trials=trials, max_observations=limit
    )
    return exposure.estimators[0].needed


def compare(row, sources, trials):
    source, kind, dimension, rejection, dwr_db, carriers = row
    scheme = kind(dimension=dimension, dwr_db=dwr_db, rejection=rejection, carriers=carriers)
    began, hosts = time.process_time(), sources[source]
    rival, fewest = "-", None
    for method in "pca-ica", "cn" if kind is CircularISS else "cm", "informed-ica":
        if count := needed(scheme, hosts, method, trials, fewest or LIMIT):
            rival, fewest = method, count
    informed = "whitened-known" if source == "rank 10" else "ml-known"
    ours, known = (needed(scheme, hosts, method, trials) for method in ("best", informed))
    print(
        f"{source:8} {kind.__name__:11} n={dimension} K={carriers} lambda={rejection} {dwr_db} dB: "
        f"paper {fewest or '-'} ({rival}), ours {ours or '-'}, with messages {known or '-'} "
        f"[{time.process_time() - began:.0f} s]",
        flush=True,
    )


def unmarked_sets(rng):
    for name in PHOTOS:
        yield audit.load_rows(photo(name))
        for quality in 20, 75:
            saved = io.BytesIO()
            Image.open(photo(name)).convert("L").save(saved, "JPEG", quality=quality)
            pixels = np.asarray(Image.open(saved))
            yield BlockLayout().hosts(pixels)
            yield BlockLayout(first=0, last=9, blocks=2).hosts(pixels)[::4]
    for drawing in "page", "text", "logo", "horse", "phantom", "color", "moon", "cell":
        yield audit.load_rows(photo(drawing))
        yield audit.load_rows(photo(drawing), BlockLayout(first=1, last=20, blocks=1))
    for count, dimension in (40, 200), (300, 100), (2000, 16):
        shape = (count, dimension)
        yield rng.standard_normal(shape)
        yield rng.standard_normal(shape) + 5
        yield rng.standard_normal(shape).cumsum(axis=1)
        yield rng.standard_cauchy(shape)
        yield rng.exponential(size=shape)
        yield rng.uniform(-1, 1, shape)
        yield rng.choice([-1, 1], shape)
        yield low_rank(rng, count, dimension, 5)
        kinds, ramp = rng.choice([-1, 1], (count, 1)), np.linspace(-1, 1, dimension)
        for difference in 0.5, ramp, rng.uniform(-5, 5, dimension):
            yield rng.standard_normal(shape) + kinds * difference


def low_rank(rng, count, dimension, rank):
    """Hosts of variance 1, of which a thousandth lies outside `rank` directions."""
    axes = np.linalg.qr(np.random.default_rng(rank).standard_normal((dimension, rank))).Q.T
    within = rng.standard_normal((count, rank)) @ axes * np.sqrt(0.999 * dimension / rank)
    return within + rng.normal(0, 0.001**0.5, (count, dimension))


def count_false_finds():
    sets = list(unmarked_sets(np.random.default_rng(0)))
    trusts = [audit.estimate_carriers(rows).trust for rows in sets]
    print(f"{len(sets)} unmarked sets: {dict(Counter(trust.outcome for trust in trusts))}")
    print(f"smallest bound: {min(trust.false_find_bound for trust in trusts):.2g}")


def count_true_finds(trials):
    scheme, hosts = ImprovedSS(dimension=200, dwr_db=21, rejection=0.5), host_sources()["photos"]
    rng = np.random.default_rng(0)
    for count in 50, 100, 200, 400:
        outcomes = Counter()
        for _ in range(trials):
            bits, carriers = rng.integers(0, 2, count), scheme.random_carriers(rng)
            marked = scheme.embed(hosts(rng, count), bits, carriers)
            outcomes[audit.estimate_carriers(marked).trust.outcome] += 1
        print(f"{count} marked photo hosts at 21 dB: {dict(outcomes)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--row", type=int, action="append", help="only this row, from 0")
    parser.add_argument("--trust", action="store_true", help="count false and true finds instead")
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.trust:
            count_false_finds()
            count_true_finds(options.trials)
        else:
            sources = host_sources()
            for index in options.row or range(len(ROWS)):
                compare(ROWS[index], sources, options.trials)
