"""Checking what a detector read, and combining repeated readings."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace.arguments import per_position
from leaktrace.errors import InputError

Floats = NDArray[np.float64]
ValueKind = Literal["auto", "soft", "probabilities"]


@dataclass(frozen=True, eq=False)
class SoftSymbols:
    """One reading of a leak: a value for each position, positive for 1 and NaN where erased."""

    soft: Floats
    reliability: Floats | None = None


def as_soft_symbols(
    soft: ArrayLike, length: int, values: ValueKind = "auto", reliability: ArrayLike | None = None
) -> SoftSymbols:
    symbols = per_position("soft", soft, length)
    if np.isinf(symbols).any():
        position = np.flatnonzero(np.isinf(symbols))[0]
        raise InputError(f"soft is infinite at position {position}; use NaN for an erasure")
    weights = None if reliability is None else per_position("reliability", reliability, length)
    if weights is not None:
        weights[np.isnan(symbols)] = 0
        if not np.all(np.isfinite(weights) & (weights >= 0)):
            raise InputError("reliability must be finite, and zero or more, wherever soft is given")
        symbols[weights == 0] = np.nan
    return SoftSymbols(_centred(symbols, values), weights)


def _centred(symbols: Floats, values: ValueKind) -> Floats:
    if values not in ("auto", "soft", "probabilities"):
        raise InputError(f'values must be "auto", "soft" or "probabilities", not {values!r}')
    read = symbols[~np.isnan(symbols)]
    within_unit = bool(np.all((read >= 0) & (read <= 1)))
    if values == "soft" or (values == "auto" and not within_unit):
        return symbols
    if not within_unit:
        raise InputError("probabilities must be from 0 to 1")
    if np.all((read == 0) | (read == 1)):
        return 2 * symbols - 1
    if values == "auto":
        raise InputError(
            "every value lies between 0 and 1, so they may be probabilities of symbol 1: "
            'set values to "probabilities" if they are, or to "soft" if zero means no evidence'
        )
    chance = np.clip(symbols, 1e-9, 1 - 1e-9)
    return np.log(chance) - np.log1p(-chance)


def unit_scale(soft: Floats) -> Floats:
    """Erasures as zero, a typical size of one, and outliers clipped."""
    values = np.nan_to_num(soft)
    if not values.any():
        return values
    unit = np.quantile(np.abs(values[values != 0]), 0.75, method="lower")
    scaled: Floats = np.clip(values / 3, -unit, unit) / unit * 3
    return scaled


def combine(readings: list[SoftSymbols], biases: Floats) -> SoftSymbols:
    """One reading of a work from several, since a position may enter a bound only once."""
    if len(readings) == 1:
        return readings[0]
    total, weight = np.zeros(len(biases)), np.zeros(len(biases))
    for reading in readings:
        values, read = unit_scale(reading.soft), ~np.isnan(reading.soft)
        if not values.any():
            continue
        # A reading counts for as much as it predicts the mean symbols, 2p - 1. Weighting it by its
        # match with a suspect's codeword would be sharper, and would void that suspect's bound.
        slope = values @ (2 * biases - 1) / (values @ values)
        precision = read * max(slope, 0.02)
        if reading.reliability is not None:
            precision *= reading.reliability / reading.reliability[read].mean()
        total += precision * values
        weight += precision
    soft = np.divide(total, weight, out=np.full(len(biases), np.nan), where=weight > 0)
    return SoftSymbols(soft, weight)
