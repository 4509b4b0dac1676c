"""Comparing decoders on the same simulated leaks."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import whole_number
from ..errors import InputError
from .attacks import Forge
from .baselines import Decoder, decoder_named
from .biases import BiasLaw
from .distortion import Distortion
from .threads import thread_count
from .trial import Scenario

Progress = Callable[[int, int], None]
Decoders = str | Decoder | Iterable[str | Decoder] | Mapping[str, Decoder]
Counts = list[tuple[int, int]]


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% confidence interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3g} ({self.low:.3g} to {self.high:.3g})"


@dataclass(frozen=True, eq=False)
class Performance:
    """How many colluders, and how many innocents, one decoder named in each trial."""

    colluders: int
    caught: NDArray[np.int64] = field(repr=False)
    framed: NDArray[np.int64] = field(repr=False)

    @property
    def named(self) -> Estimate:
        """Colluders named in a trial."""
        return _mean(self.caught, self.colluders)

    @property
    def innocents(self) -> Estimate:
        """Innocents named in a trial."""
        return _mean(self.framed, np.inf)

    @property
    def innocent_rate(self) -> Estimate:
        """The share of trials that named any innocent."""
        return _rate(self.framed > 0)

    @property
    def silent_rate(self) -> Estimate:
        """The share of trials that named nobody."""
        return _rate(self.caught + self.framed == 0)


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
    attack: str | Forge = "uniform",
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
    trials = whole_number("trials", trials, 1, 10**7)
    seed = whole_number("seed", seed, 0, 2**64 - 1)
    chosen = _by_name(decoders)
    job = partial(_run_trial, scenario, list(chosen.values()), seed)
    counts = np.empty((trials, len(chosen), 2), np.int64)
    results = _locally(job, trials, threads) if cluster is None else _remotely(job, trials, cluster)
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


def _locally(job: Callable[[int], Counts], trials: int, threads: int | None) -> Iterator[Counts]:
    pool = ThreadPoolExecutor(thread_count(threads))
    try:
        for batch in _batches(trials):
            yield from pool.map(job, batch)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _remotely(job: Callable[[int], Counts], trials: int, cluster: Any) -> Iterator[Counts]:
    from .cluster import workers_of

    workers_of(cluster)
    for batch in _batches(trials):
        for future in cluster.map(job, batch, pure=False):
            yield future.result()


def _mean(counts: NDArray[np.int64], most: float) -> Estimate:
    """Student's interval, at least as wide as one trial in the three that chance could hide."""
    from scipy.stats import t

    mean, trials = float(counts.mean()), len(counts)
    margin = float(t.ppf(0.975, trials - 1) * counts.std(ddof=1)) if trials > 1 else np.inf
    margin = max(margin / trials**0.5, 3 / trials)
    return Estimate(mean, max(mean - margin, 0.0), min(mean + margin, most))


def _rate(events: NDArray[np.bool_]) -> Estimate:
    """Clopper and Pearson's interval."""
    from scipy.stats import binomtest

    interval = binomtest(int(events.sum()), len(events)).proportion_ci()
    return Estimate(float(events.mean()), float(interval.low), float(interval.high))
