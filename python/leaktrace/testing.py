"""Help for testing your own attacks, decoders and detectors. It needs the `testing` extra."""

import math
from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.typing import NDArray

from leaktrace.keys import Key
from leaktrace.tracing.attacks import ATTACKS, Bits
from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.simulate.baselines import Decoder
from leaktrace.tracing.simulate.distortion import Distortion
from leaktrace.tracing.simulate.performance import Performance
from leaktrace.tracing.simulate.simulation import simulate
from leaktrace.tracing.simulate.trial import Scenario, Trial
from leaktrace.tracing.soft import Floats

_SEEDS = st.integers(0, 2**32)
_BIAS_LAWS = st.sampled_from(["tuned", "arcsine"])


def keys() -> st.SearchStrategy[Key]:
    return _SEEDS.map(Key.from_seed)


def codebooks(max_users: int = 300, max_length: int = 600) -> st.SearchStrategy[Codebook]:
    """Tardos codes of any size up to these, stored or rederived."""
    return st.builds(
        Codebook.tardos,
        keys(),
        st.integers(1, max_users),
        st.integers(1, max_length),
        st.integers(1, 20),
        biases=_BIAS_LAWS,
        memory=st.sampled_from([2**30, 4096, 0]),
    )


def weights(length: int) -> st.SearchStrategy[NDArray[np.float64]]:
    """Gaussian weights at any scale, or awkward ones: ties, zeros and huge outliers."""
    gaussian = st.builds(
        lambda seed, power: np.random.default_rng(seed).normal(size=length) * 10.0**power,
        _SEEDS,
        st.integers(-30, 30),
    )
    awkward = arrays(np.float64, length, elements=st.floats(-1e9, 1e9, allow_subnormal=False))
    return gaussian | awkward | st.builds(np.add, gaussian, awkward)


def distortions() -> st.SearchStrategy[Distortion]:
    share = st.sampled_from([0.0, 0.05, 0.3])
    return st.builds(
        Distortion,
        snr_db=st.floats(-5, 30) | st.just(math.inf),
        heavy_tails=st.booleans(),
        flips=share,
        outliers=share,
        erasures=share,
        reliability_db=st.sampled_from([0.0, 10.0]),
        hard=st.booleans(),
    )


@st.composite
def trials(
    draw: st.DrawFn, max_users: int = 300, max_length: int = 600, max_colluders: int = 5
) -> Trial:
    """Leaks under every built-in attack and distortion."""
    users = draw(st.integers(1, max_users))
    scenario = Scenario(
        users=users,
        length=draw(st.integers(min(32, max_length), max_length)),
        colluders=draw(st.integers(1, min(users, max_colluders))),
        attack=draw(st.sampled_from(sorted(ATTACKS))),
        distortion=draw(distortions()),
        biases="tuned" if draw(st.booleans()) else "arcsine",
    )
    return scenario.trial(draw(_SEEDS), 0)


def by_position(codewords: Bits, random: np.random.Generator) -> Floats:
    """An attack outside every model: who is copied, and how loudly, changes along the code.
    It needs two colluders or more."""
    first_half = np.arange(codewords.shape[1]) < codewords.shape[1] // 2
    signs = np.where(codewords, 1.0, -1.0)
    return np.asarray(np.where(first_half, signs[0], 0.3 * signs[1:].min(axis=0)))


def noise(codewords: Bits, random: np.random.Generator) -> Floats:
    """In place of an attack: a leak with no mark."""
    return np.asarray(random.normal(size=codewords.shape[1]))


def another_key(codewords: Bits, random: np.random.Generator) -> Floats:
    """In place of an attack: one copy from someone else's code."""
    code = Codebook.tardos(Key.from_seed(int(random.integers(2**62))), 1, codewords.shape[1])
    return np.where(code.codewords(0), 1.0, -1.0)


def check_innocent_rate(
    decoder: str | Decoder = "leaktrace",
    *,
    false_accusation: float = 0.1,
    trials: int = 200,
    significance: float = 1e-4,
    **scenario: Any,
) -> Performance:
    """Raises `AssertionError` if `decoder` names innocents more often than `false_accusation`,
    beyond what chance explains at `significance`. Other arguments are those of `simulate`; by
    default, 500 users, 256 positions and 4 colluders.
    """
    from scipy.stats import binom

    scenario = {"users": 500, "length": 256, "colluders": 4, **scenario}
    result = simulate(
        decoders=[decoder], trials=trials, false_accusation=false_accusation, **scenario
    )
    [performance] = result.decoders.values()
    failures = int(np.count_nonzero(performance.framed))
    if binom.sf(failures - 1, trials, false_accusation) < significance:
        raise AssertionError(
            f"{failures} of {trials} trials named an innocent; the bound is {false_accusation:g}"
        )
    return performance
