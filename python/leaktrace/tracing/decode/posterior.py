"""The decoder of Furon, Guyader and Cérou: EM for the attack, then Gibbs sampling of coalitions.

It gives probabilities, which are only as good as its model. To accuse anyone, use `decode`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace import _native
from leaktrace.arguments import numeric_array, real_number, whole_number
from leaktrace.errors import InputError
from leaktrace.tracing.code.codebook import Codebook, checked_code
from leaktrace.tracing.soft import ValueKind, as_soft_symbols
from leaktrace.tracing.threads import thread_count

if TYPE_CHECKING:
    from leaktrace._native_types import Model

Fusion = Literal["blend", "copy"]

_MOST_SLOTS = 2**28


@dataclass(frozen=True)
class AttackModel:
    """An attack by one size of coalition. A soft value is `gain` × output + N(0, `noise`²).

    `shape` has a value for each count of ones, from none to all: the output μ of a "blend" (the
    paper's type I), or the probability θ that a "copy" (type II) outputs +1 and not -1.
    """

    fusion: Fusion
    shape: Sequence[float]
    noise: float
    gain: float = 1.0

    def to_native(self) -> "Model":
        shape = numeric_array("shape", self.shape).astype(np.float64).ravel().tolist()
        gain, noise = real_number("gain", self.gain, 0), real_number("noise", self.noise, 0)
        return _copies(self.fusion), shape, gain, noise

    @classmethod
    def from_native(cls, model: "Model") -> Self:
        copies, shape, gain, noise = model
        return cls("copy" if copies else "blend", tuple(shape), noise, gain)


@dataclass(frozen=True, eq=False)
class Posterior:
    marginals: NDArray[np.float64] = field(repr=False)
    """For each user, the share of samples that held them."""
    coalitions: NDArray[np.int32] = field(repr=False)
    """Chains × samples × slots: a user index, or -1 for nobody."""
    models: list[AttackModel] = field(repr=False)
    """The attack for each size of coalition, from one up."""
    burn_in: int
    seed: int

    @property
    def sizes(self) -> NDArray[np.float64]:
        """The probability of each coalition size, from zero up."""
        counts = (self.coalitions >= 0).sum(axis=2).ravel()
        return np.bincount(counts, minlength=len(self.models) + 1) / len(counts)


def estimate_attack(
    code: Codebook,
    soft: ArrayLike,
    fusion: Fusion,
    colluders: int,
    *,
    symmetric: bool = True,
    values: ValueKind = "auto",
) -> tuple[AttackModel, NDArray[np.float64]]:
    """One of the paper's EM loops: the fitted attack, and the log-likelihood at each step."""
    symbols = as_soft_symbols(soft, checked_code(code).length, values).soft
    size = whole_number("colluders", colluders, 1, _native.MAX_COLLUDERS)
    biases = code.column_probabilities
    model, steps = _native.estimate_attack(symbols, biases, _copies(fusion), size, bool(symmetric))
    return AttackModel.from_native(model), np.array(steps)


def sample_posterior(
    code: Codebook,
    soft: ArrayLike,
    burn_in: int = 400,
    samples: int = 2000,
    chains: int = 1,
    seed: int = 0,
    threads: int | None = None,
    *,
    max_colluders: int | None = None,
    model: Callable[[int], AttackModel] | None = None,
    empty_prior: float | None = None,
    symmetric: bool = True,
    values: ValueKind = "auto",
) -> Posterior:
    """Samples coalitions of up to `max_colluders` users (by default, the code's own figure).

    `model` gives the attack for each coalition size, and then any code will do. Without it, EM
    fits both types of attack for every size and keeps the likelier; `symmetric=False` lets the
    fit treat 0 and 1 differently, as an all-ones attack does.

    `empty_prior` is the prior probability that nobody took part, as when no sample in a pooled
    test is positive. The output is then what the model for one user gives for a 0, everywhere. If
    `model` treats 0 and 1 differently, as such a test does, the default is the prior of any other
    size. Otherwise it is 0, as in the paper: in a leak, all 0s do not stand for nobody.
    """
    symbols = as_soft_symbols(soft, checked_code(code).length, values).soft
    wanted = code.max_colluders if max_colluders is None else max_colluders
    slots = min(whole_number("max_colluders", wanted, 1, _native.MAX_COLLUDERS), code.users)
    burn_in = whole_number("burn_in", burn_in, 0, 2**31)
    chains = whole_number("chains", chains, 1, 2**16)
    samples = whole_number("samples", samples, 1, _MOST_SLOTS // (chains * slots))
    seed, count = whole_number("seed", seed, 0, 2**64 - 1), thread_count(threads)
    if model is None:
        biases = code.column_probabilities
        models = _native.estimate_attacks(symbols, biases, slots, bool(symmetric), count)
    else:
        models = [_model_for(model, size) for size in range(1, slots + 1)]
    if empty_prior is None:
        is_pooled_test = model is not None and not all(map(_is_symmetric, models))
        empty_prior = 1 / (slots + 1) if is_pooled_test else 0
    empty_prior = real_number("empty_prior", empty_prior, 0, 1)
    schedule = (burn_in, samples, chains)
    held = _native.sample_coalitions(
        code.native, symbols, models, schedule, seed, count, empty_prior
    )
    return Posterior(
        marginals=np.bincount(held[held >= 0], minlength=code.users) / (chains * samples),
        coalitions=held.reshape(chains, samples, slots),
        models=[AttackModel.from_native(each) for each in models],
        burn_in=burn_in,
        seed=seed,
    )


def _model_for(model: Callable[[int], AttackModel], size: int) -> "Model":
    given = model(size) if callable(model) else None
    if not isinstance(given, AttackModel):
        raise InputError("model must be a function from a coalition size to an AttackModel")
    return given.to_native()


def _is_symmetric(model: "Model") -> bool:
    copies, shape, _, _ = model
    return bool(np.allclose(np.add(shape, shape[::-1]), 1 if copies else 0))


def _copies(fusion: str) -> bool:
    if fusion not in ("blend", "copy"):
        raise InputError(f'fusion must be "blend" or "copy", not {fusion!r}')
    return fusion == "copy"
