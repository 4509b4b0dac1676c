"""Counts how often innocents are named, at a level lax enough to count.

python benchmarks/guarantee.py [--trials N]
"""

import argparse

import numpy as np

import leaktrace as lt
from leaktrace.testing import another_key, by_position, noise
from leaktrace.tracing import Distortion, Scenario, joint_tests

LEVEL = 0.1
SEED = 9000


CASES = {
    "4 colluders, 256 positions": {"length": 256, "colluders": 4},
    "20 colluders, 1,024 positions built for 4": {"colluders": 20, "max_colluders": 4},
    "An attack that changes along the code": {"colluders": 4, "attack": by_position},
    "Pure noise": {"attack": noise},
    "A leak from another key": {"attack": another_key},
}


def whole_traces(trials):
    print(f"| Leak | Trials that named an innocent, at ε = {LEVEL} |\n|---|---|")
    for name, case in CASES.items():
        settings = {"length": 1024, "trials": trials, "false_accusation": LEVEL, **case}
        result = lt.simulate(decoders="leaktrace", seed=SEED, **settings)
        print(f"| {name} | {result['leaktrace'].innocent_rate} |", flush=True)


def forced_tests():
    """100 searches, each of which tests 1,000 random codewords that nothing selected."""
    random, p_values = np.random.default_rng(SEED), []
    for number in range(100):
        trial = Scenario(10_000, 512, 4, distortion=Distortion(number % 10)).trial(SEED, number)
        [test] = joint_tests(trial.code, trial.soft, trial.colluders[:1])
        p_values.append(test.p_values(random.random((1000, 512)) < trial.code.biases))
    for level in (0.1, 0.01, 0.001):
        share = np.mean(np.array(p_values) <= level)
        print(f"Innocent codewords with a p-value under {level}: {share:.5f}")


def deep_tails():
    """Tails too rare to count, by drawing codewords that look guilty and weighting them back."""
    random, levels, rates = np.random.default_rng(SEED), np.array([1e-5, 1e-7, 1e-9]), []
    for number in range(60):
        trial = Scenario(10_000, 512, 4, distortion=Distortion(4 + number % 7)).trial(SEED, number)
        [test] = joint_tests(trial.code, trial.soft, trial.colluders[:1])
        p = trial.code.biases
        tilt = 4 * test.weights / np.sqrt(test.weights**2 @ (p * (1 - p)))
        q = p / (p + (1 - p) * np.exp(-tilt))
        ones = random.random((1000, 512)) < q
        weights = np.exp(ones @ np.log(p / q) + ~ones @ np.log((1 - p) / (1 - q)))
        rates.append(weights @ (test.p_values(ones)[:, None] <= levels) / len(weights) / levels)
    errors = np.std(rates, axis=0) / np.sqrt(len(rates))
    for level, rate, error in zip(levels, np.mean(rates, axis=0), errors, strict=True):
        print(f"Chance of a p-value under {level:g}: {rate:.2f} ± {error:.2f} times that")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    whole_traces(parser.parse_args().trials)
    forced_tests()
    deep_tails()
