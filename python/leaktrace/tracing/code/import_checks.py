"""Refusing an imported code that was not drawn with the biases that came with it.

The bound on naming an innocent assumes that every symbol is an independent draw with its
position's bias. Each check below refuses an honest code with probability under 10^-9.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, logit, logsumexp, rel_entr, xlogy

from leaktrace.errors import InputError
from leaktrace.tracing.code.repeats import COLUMN_SAMPLE, REFUSAL_NATS, check_repeated_columns
from leaktrace.tracing.soft import Floats

_ROW_SAMPLE = 64


def check_import(
    symbols: NDArray[np.uint8],
    packed: NDArray[np.uint8],
    biases: Floats,
    scores: Callable[[Floats], Floats],
    best_two: Callable[[Floats], tuple[NDArray[np.int64], Floats]],
) -> None:
    """`scores` gives every user's codeword · weights, and `best_two` the top two for each row."""
    _check_columns(symbols.sum(axis=0, dtype=np.int64), len(symbols), biases)
    _check_rows(biases, scores)
    _check_duplicate_rows(packed, biases, scores)
    _check_similar_rows(symbols, biases, best_two)
    check_repeated_columns(symbols[:COLUMN_SAMPLE], biases)


def _refuse(reason: str) -> InputError:
    return InputError(
        f"the code contradicts its biases: {reason}. Biases must be the probabilities of "
        "symbol 1 with which each position was drawn, independently for every user"
    )


def _check_columns(ones: NDArray[np.int64], users: int, biases: Floats) -> None:
    share = ones / users
    surprise = users * (rel_entr(share, biases) + rel_entr(1 - share, 1 - biases))
    worst = int(np.argmax(surprise))
    if surprise[worst] > REFUSAL_NATS + math.log(2 * len(biases)):
        raise _refuse(
            f"position {worst} has {ones[worst]:,} ones among {users:,} users, "
            f"but its bias is {biases[worst]:.4g}"
        )
    free = (biases > 0) & (biases < 1)
    k, p = ones[free], biases[free]
    # Likelihood ratios of "the true biases scatter around these", at several degrees of scatter.
    stated = np.sum(xlogy(k, p) + xlogy(users - k, 1 - p))
    ratios = [
        np.sum(betaln(k + t * p, users - k + t * (1 - p)) - betaln(t * p, t * (1 - p))) - stated
        for t in (1, 4, 16, users, 4 * users, 16 * users)
    ]
    if logsumexp(ratios) - math.log(len(ratios)) > REFUSAL_NATS:
        raise _refuse("the counts of ones in its columns stray too far from them")
    # A sum of squares has a sub-Gaussian lower tail.
    variance = users * p * (1 - p)
    fourth_moment = variance * (1 + 3 * (users - 2) * p * (1 - p))
    shortfall = np.sum(variance - (k - users * p) ** 2)
    if shortfall > math.sqrt(2 * REFUSAL_NATS * np.sum(fourth_moment)) + 1e-6:
        raise _refuse("its columns are too evenly balanced to be random, as in a structured code")


def _deviation_limit(weights: Floats, biases: Floats, tests: int, copies: int = 1) -> Floats:
    """Bernstein's limit on how far the sum of `copies` scores strays from its mean."""
    nats = REFUSAL_NATS + math.log(2 * tests)
    variance = copies * (weights**2 @ (biases * (1 - biases)))
    jump = np.abs(weights).max(axis=-1) * nats / 3
    return np.asarray(jump + np.sqrt(jump**2 + 2 * variance * nats))


def _check_rows(biases: Floats, scores: Callable[[Floats], Floats]) -> None:
    log_odds = logit(np.clip(biases, 1e-4, 1 - 1e-4))
    for weights, what in ((log_odds, "likelihood"), (np.ones_like(biases), "number of ones")):
        deviations = scores(weights) - weights @ biases
        worst = int(np.argmax(np.abs(deviations)))
        if abs(deviations[worst]) > _deviation_limit(weights, biases, len(deviations)):
            raise _refuse(f"the {what} of user {worst}'s codeword does not fit them")
        if abs(deviations.sum()) > _deviation_limit(weights, biases, 1, len(deviations)):
            raise _refuse(f"the average {what} of its codewords does not fit them")


def _check_duplicate_rows(
    packed: NDArray[np.uint8], biases: Floats, scores: Callable[[Floats], Floats]
) -> None:
    # Some two users share a codeword of probability under q less than users² × q of the time. A
    # likelier duplicate may be chance, so it is let in, and `decode` names neither of its holders.
    limit = -REFUSAL_NATS - 2 * math.log(len(packed))
    free = (biases > 0) & (biases < 1)
    if np.log(np.minimum(biases, 1 - biases)[free]).sum() > limit:
        return
    rows = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, group = np.unique(rows, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(first[group] != np.arange(len(rows)))
    if not repeats.size:
        return
    log_odds = np.where(free, logit(biases), 0)
    chances = scores(log_odds)[repeats] + np.log1p(-biases[free]).sum()
    if chances.min() < limit:
        user = repeats[np.argmin(chances)]
        raise _refuse(f"users {first[group[user]]} and {user} have the same codeword")


def _check_similar_rows(
    symbols: NDArray[np.uint8],
    biases: Floats,
    best_two: Callable[[Floats], tuple[NDArray[np.int64], Floats]],
) -> None:
    sample = np.unique(np.linspace(0, len(symbols) - 1, _ROW_SAMPLE).astype(np.int64))
    weights = symbols[sample] - biases
    users, scores = best_two(weights)
    limits = _deviation_limit(weights, biases, len(sample) * len(symbols)) + weights @ biases
    for row, rank in np.argwhere((scores > limits[:, None]) & (users != sample[:, None])):
        raise _refuse(f"users {sample[row]} and {users[row, rank]} have related codewords")
