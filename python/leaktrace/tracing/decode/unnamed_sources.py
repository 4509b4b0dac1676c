"""Whether a leak shows any source besides the users who were named."""

from collections.abc import Sequence

import numpy as np

from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.soft import Floats, unit_scale


def unexplained_correlation(leaks: Sequence[tuple[Codebook, Floats]], named: list[int]) -> float:
    """How far leaks correlate with the biases beyond what `named` explain, as a z-score.

    The search's model takes a leak's noise to be alike everywhere. Where it is not, as in a crop,
    the model can fit better with a source that does not exist. This test needs no model of noise.
    Take the positions at which the same number of the named hold a 1. If they made the leak alone,
    its values there are unrelated to the biases, since the biases reached it only through their
    codewords. Anyone else holds a 1 more often where the bias is high, and pulls the values along.
    """
    covariance = variance = 0.0
    for code, soft in leaks:
        read = ~np.isnan(soft)
        symbols = code.codewords(named)[:, read].T
        if len(symbols) <= 2 * len(named) + 1:
            continue
        _, group, sizes = np.unique(symbols.sum(axis=1), return_inverse=True, return_counts=True)
        table = np.column_stack([unit_scale(soft[read]), code.biases[read], symbols])
        table -= np.column_stack([np.bincount(group, column) / sizes for column in table.T])[group]
        values, biases, held = table[:, 0], table[:, 1], table[:, 2:]
        # Unequal shares among the named would only add noise.
        residual = values - held @ np.linalg.lstsq(held.T @ held, held.T @ values, rcond=None)[0]
        weight = 1 / (np.mean(residual**2) + 1e-6)
        # The variance of `rest @ biases` when the biases are shuffled within each group.
        squares = np.bincount(group, residual**2) * np.bincount(group, biases**2)
        covariance += weight * (residual @ biases)
        variance += weight**2 * np.sum(squares / np.maximum(sizes - 1, 1))
    return float(covariance / np.sqrt(variance + 1e-6))
