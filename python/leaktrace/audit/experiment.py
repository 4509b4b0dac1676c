"""One simulated attack: draw hosts and a key, mark, estimate, and score against the key."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from leaktrace.audit.estimate import estimate_carriers
from leaktrace.audit.estimators.methods import Method
from leaktrace.audit.metrics import correlation, subspace_correlation
from leaktrace.audit.observations import Array, Observations
from leaktrace.errors import InputError
from leaktrace.spread.linear import CircularISS
from leaktrace.spread.scheme import Scheme

Draw = Callable[[np.random.Generator, int], Array]
"""Gives that many hosts."""

KNOWN_SUFFIX = "-known"
MAX_TRIALS = 10_000


def gaussian_hosts(scheme: Scheme) -> Draw:
    deviation = math.sqrt(scheme.host_variance)
    return lambda rng, count: deviation * rng.standard_normal((count, scheme.dimension), np.float32)


def scaled_hosts(scheme: Scheme, hosts: ArrayLike) -> Array:
    """The hosts, at the variance that the scheme's DWR refers to."""
    pool = Observations.of(hosts)
    if pool.dimension != scheme.dimension:
        raise InputError(
            f"the hosts have dimension {pool.dimension}, the scheme {scheme.dimension}"
        )
    return pool.rows() * math.sqrt(scheme.host_variance)


def needs_messages(method: Method) -> bool:
    return isinstance(method, str) and (method == "mmse" or method.endswith(KNOWN_SUFFIX))


@dataclass(frozen=True)
class Experiment:
    """Every method meets the same hosts, keys and messages for a given seed, count and trial."""

    scheme: Scheme
    draw: Draw
    seed: int = 0

    def correlations(self, method: Method, count: int, trials: int) -> Iterator[float]:
        """The |ρ| of each trial; for circular ISS, the correlation of the spans."""
        scheme, known = self.scheme, needs_messages(method)
        name = method.removesuffix(KNOWN_SUFFIX) if isinstance(method, str) else method
        score = subspace_correlation if isinstance(scheme, CircularISS) else correlation
        for trial in range(trials):
            rng = np.random.default_rng([self.seed, count, trial])
            carriers = scheme.random_carriers(rng)
            bits = rng.integers(0, 2, (count, scheme.carriers))
            if known:  # so that even a few messages tell the carriers apart
                bits[: scheme.carriers] = np.tri(scheme.carriers)
            marked = scheme.embed(self.draw(rng, count), bits, carriers, rng)
            found = estimate_carriers(
                marked,
                scheme.carriers,
                method=name,
                messages=bits if known else None,
                check=name == "best",
                seed=rng,
            )
            yield score(found.carriers, carriers)
