"""Comparing decoders on the same simulated leaks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
import psutil

from leaktrace.arguments import whole_number
from leaktrace.errors import InputError
from leaktrace.tracing.attacks import Attack
from leaktrace.tracing.cluster import run_each
from leaktrace.tracing.code.biases import BiasLaw
from leaktrace.tracing.code.codebook import DEFAULT_MEMORY
from leaktrace.tracing.simulate.baselines import Decoder, decoder_named
from leaktrace.tracing.simulate.distortion import Distortion
from leaktrace.tracing.simulate.performance import Performance
from leaktrace.tracing.simulate.trial import Scenario
from leaktrace.tracing.threads import thread_count

Progress = Callable[[int, int], None]
Decoders = str | Decoder | Iterable[str | Decoder] | Mapping[str, Decoder]
Counts = list[tuple[int, int]]

MAX_TRIALS = 10**7


@dataclass(frozen=True, eq=False)
class Simulation:
    scenario: Scenario
    seed: int
    trials: int
    decoders: dict[str, Performance]

    def __getitem__(self, decoder: str) -> Performance:
        return self.decoders[decoder]


def simulate(
    users: int = 10_000,
    length: int = 2048,
    colluders: int = 8,
    attack: str | Attack = "uniform",
    snr_db: float | None = None,
    *,
    decoders: Decoders = ("leaktrace", "symmetric", "laarhoven"),
    trials: int = 100,
    false_accusation: float = 1e-3,
    max_colluders: int | None = None,
    biases: BiasLaw = "tuned",
    distortion: Distortion | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    progress: Progress | None = None,
) -> Simulation:
    """Runs every decoder on the same `trials` leaks, each of a fresh code and coalition.

    `attack` is a name in `tracing.ATTACKS`, or a function of the colluders' codewords and a NumPy
    generator. Each of `decoders` is a name in `tracing.DECODERS`, or a function from a `Trial` to
    the users it names. `snr_db` is 10 unless given here or in `distortion`. The results depend on
    `seed`, and not on `threads` or on `cluster`, a Dask client that then runs the trials.
    """
    distortion = distortion or Distortion()
    if snr_db is not None:
        distortion = replace(distortion, snr_db=snr_db)
    scenario = Scenario(
        users, length, colluders, attack, distortion, max_colluders, biases, false_accusation
    )
    trials = whole_number("trials", trials, 1, MAX_TRIALS)
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    chosen = _by_name(decoders)
    job = partial(_run_trial, scenario, list(chosen.values()), seed)
    counts = np.empty((trials, len(chosen), 2), np.int64)
    if cluster is None:
        results = _locally(job, trials, min(thread_count(threads), trials, _affordable(scenario)))
    else:
        results = (each for batch in _batches(trials) for each in run_each(cluster, job, batch))
    for number, result in enumerate(results):
        counts[number] = result
        if progress:
            progress(number + 1, trials)
    performances = (Performance(colluders, *each) for each in counts.transpose(1, 2, 0))
    return Simulation(scenario, seed, trials, dict(zip(chosen, performances, strict=True)))


def name_of(choice: object) -> str:
    """What to call an attack or a decoder in a table."""
    return choice.lower() if isinstance(choice, str) else getattr(choice, "__name__", "custom")


def _by_name(decoders: Decoders) -> dict[str, Decoder]:
    if isinstance(decoders, Mapping):
        pairs = list(decoders.items())
    else:
        listed = [decoders] if isinstance(decoders, str) or callable(decoders) else decoders
        pairs = [(name_of(decoder), decoder) for decoder in listed]
    chosen = {name: decoder_named(decoder) for name, decoder in pairs}
    if not chosen or len(chosen) < len(pairs):
        raise InputError("give one or more decoders with different names; a dict can name them")
    return chosen


def _run_trial(scenario: Scenario, decoders: list[Decoder], seed: int, number: int) -> Counts:
    trial = scenario.trial(seed, number)
    guilty = set(trial.colluders.tolist())
    named = [{int(user) for user in decoder(trial)} for decoder in decoders]
    return [(len(users & guilty), len(users - guilty)) for users in named]


def _batches(trials: int) -> Iterator[range]:
    """Only so many trials wait in a queue, however many there are."""
    return (range(start, min(start + 4096, trials)) for start in range(0, trials, 4096))


def _affordable(scenario: Scenario) -> int:
    """How many trials fit in memory at once, each with its own code and searches."""
    each = min(scenario.users * scenario.length // 8, DEFAULT_MEMORY) + 1000 * scenario.length
    return max(1, psutil.virtual_memory().available // 2 // each)


def _locally(job: Callable[[int], Counts], trials: int, threads: int) -> Iterator[Counts]:
    # Unlike an executor's threads, these do not hold up the exit after Ctrl-C.
    with ThreadPool(threads) as pool:
        for batch in _batches(trials):
            yield from pool.imap(job, batch)
