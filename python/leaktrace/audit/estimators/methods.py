"""The estimators by name, behind one signature, and the battery that "best" runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace.audit.estimators import classic
from leaktrace.audit.estimators.fit import Fit
from leaktrace.audit.estimators.maximum_likelihood import fit_likelihood
from leaktrace.audit.observations import Array, Observations
from leaktrace.errors import InputError

Method = str | Callable[[Array, int, np.random.Generator], ArrayLike]
# For hosts with a mean of their own. A mean may also be the mark, so this is tried second.
CENTRED = "ml-centred"


@dataclass(frozen=True)
class Trial:
    """What an attacker has: observations, a number of carriers, and perhaps the symbols."""

    data: Observations
    carriers: int
    signs: Array | None = None

    def seen_by(self, name: str) -> Self:
        """The trial as the named attempt takes it."""
        return replace(self, data=self.data.centred()) if name == CENTRED else self

    def subset(self, which: NDArray[np.intp]) -> Self:
        signs = None if self.signs is None else self.signs[:, which]
        return replace(self, data=self.data.subset(which), signs=signs)


Attempt = Callable[[Trial, np.random.Generator], tuple[Array, Fit | None]]

_BLIND: dict[str, classic.Estimator] = {
    "pca": classic.principal,
    "least-variance": classic.least_variance,
    "pca-ica": classic.pca_then_ica,
    "blind-ica": classic.blind_ica,
    "informed-ica": classic.informed_ica,
    "whitened-ica": classic.whitened_ica,
    "cm": classic.constant_modulus,
    "cn": classic.constant_norm,
}
METHODS = ("best", "ml", "mmse", *_BLIND)
# The fallbacks take hundreds of passes over the data, so they are left out past this size.
MAX_BATTERY_ENTRIES = 1 << 24


def name_of(method: Method) -> str:
    return method if isinstance(method, str) else getattr(method, "__name__", "custom")


def battery(method: Method, trial: Trial) -> dict[str, Attempt]:
    """The attempts that `method` stands for, in the order in which to try them."""
    if callable(method):
        return {name_of(method): partial(_custom, method)}
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}: choose from {', '.join(METHODS)}")
    if method == "mmse" and trial.signs is None:
        raise InputError("the method 'mmse' needs the messages")
    if method in _BLIND and trial.signs is not None:
        raise InputError(f"the method {method!r} is blind: with messages, use best, ml or mmse")
    attempts: dict[str, Attempt] = {"ml": _likeliest, CENTRED: _likeliest, "mmse": _known}
    attempts |= {name: partial(_classic, estimator) for name, estimator in _BLIND.items()}
    return {name: attempts[name] for name in (_suited(trial) if method == "best" else [method])}


def _suited(trial: Trial) -> list[str]:
    data, names = trial.data, ["ml"]
    # Chance gives the mean a squared length of about dimension / count.
    offset = np.sum(data.combine(np.ones(data.count)) ** 2, dtype=np.float64) / data.count
    small = data.values.size <= MAX_BATTERY_ENTRIES
    if small and offset > 8 * data.dimension:
        names.append(CENTRED)
    if trial.signs is not None:
        return [*names, "mmse"]
    if not small:
        return names
    names += ["pca-ica", "cm", "informed-ica"]
    if trial.carriers > 1:
        names.append("cn")
    if data.dimension <= min(classic.MAX_FACTORED_DIMENSION, data.count / 4):
        names.append("whitened-ica")
    return names


def _likeliest(trial: Trial, rng: np.random.Generator) -> tuple[Array, Fit]:
    fit = fit_likelihood(trial.data, trial.carriers, rng, trial.signs)
    return fit.carriers, fit


def _known(trial: Trial, rng: np.random.Generator) -> tuple[Array, None]:
    assert trial.signs is not None
    return classic.known_message(trial.data, trial.signs), None


def _classic(
    estimator: classic.Estimator, trial: Trial, rng: np.random.Generator
) -> tuple[Array, None]:
    return estimator(trial.data, trial.carriers, rng), None


def _custom(
    estimator: Callable[[Array, int, np.random.Generator], ArrayLike],
    trial: Trial,
    rng: np.random.Generator,
) -> tuple[Array, None]:
    rows = np.atleast_2d(np.asarray(estimator(trial.data.rows(), trial.carriers, rng), np.float64))
    shape = (trial.carriers, trial.data.dimension)
    if rows.shape != shape:
        raise InputError(f"the estimator must return rows of shape {shape}, not {rows.shape}")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not (np.isfinite(lengths).all() and lengths.all()):
        raise InputError("the estimator returned a row of zeros, NaN or infinity")
    return rows / lengths, None
