"""The default decoder, for one leak, many leaks, or several leaks by the same people."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from ..arguments import real_number
from ..errors import InputError
from .codebook import Codebook
from .pooling import Works, checked_code
from .presence import mark_presence
from .soft import Reading, ValueKind, as_reading
from .threads import thread_count
from .verdict import Verdict

BOUND_FLOOR = 1e-30


def decode(
    code: Codebook,
    soft: ArrayLike,
    false_accusation: float = 1e-6,
    reliability: ArrayLike | None = None,
    threads: int | None = None,
    *,
    values: ValueKind = "auto",
    attempts: float = 1,
    cluster: Any = None,
) -> Verdict:
    """Names the users behind a leak. The chance of naming anyone else is at most
    `false_accusation`, whatever the attack and however many took part.

    `soft` has one number a position: positive for symbol 1, at any scale, and NaN where nothing
    was read. Only 0s and 1s are hard bits. Other values that all lie between 0 and 1 need
    `values="probabilities"` or `values="soft"`. `reliability` is higher where a value is less
    noisy, on any scale. If you decode several readings of one leak and act on any of them,
    `attempts` is their number, and the bounds cover them all. `cluster` is a Dask client whose
    workers do the scanning.
    """
    reading = as_reading(soft, checked_code(code).length, values, reliability)
    return _decode([code], [[reading]], false_accusation, threads, attempts, cluster)[0]


def decode_many(
    code: Codebook,
    softs: Iterable[ArrayLike],
    false_accusation: float = 1e-6,
    threads: int | None = None,
    *,
    reliabilities: Iterable[ArrayLike | None] | None = None,
    values: ValueKind = "auto",
    attempts: float = 1,
    cluster: Any = None,
) -> list[Verdict]:
    """What `decode` gives for each of `softs`, with passes over the codebook shared between them.

    Each verdict has its own `false_accusation` to spend.
    """
    length = checked_code(code).length
    softs = _listed("softs", softs)
    weights = [None] * len(softs) if reliabilities is None else list(reliabilities)
    if len(weights) != len(softs):
        raise InputError(f"there are {len(softs)} leaks but {len(weights)} reliabilities")
    leaks = [[as_reading(s, length, values, w)] for s, w in zip(softs, weights, strict=True)]
    return _decode([code], leaks, false_accusation, threads, attempts, cluster)


def decode_pooled(
    leaks: Iterable[tuple[Codebook, ArrayLike] | tuple[Codebook, ArrayLike, ArrayLike | None]],
    false_accusation: float = 1e-6,
    threads: int | None = None,
    *,
    values: ValueKind = "auto",
    attempts: float = 1,
    cluster: Any = None,
) -> Verdict:
    """One verdict from leaks by the same people: `(code, soft)` or `(code, soft, reliability)`.

    The codes must list the same users in the same order. Each work may have had its own attack.
    Leaks of the same work are combined first.
    """
    codes, readings = [], []
    for leak in _listed("leaks", leaks):
        if not isinstance(leak, tuple | list) or len(leak) not in (2, 3):
            raise InputError("each leak must be (code, soft) or (code, soft, reliability)")
        codes.append(checked_code(leak[0]))
        readings.append(as_reading(leak[1], leak[0].length, values, *leak[2:]))
    if not codes:
        raise InputError("there are no leaks to pool")
    return _decode(codes, [readings], false_accusation, threads, attempts, cluster)[0]


def checked_level(false_accusation: float) -> float:
    return real_number("false_accusation", false_accusation, BOUND_FLOOR, 0.999)


def _listed(name: str, items: Iterable[Any]) -> list[Any]:
    if not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list, not {type(items).__name__}")
    return list(items)


def _decode(
    codes: Sequence[Codebook],
    leaks: Sequence[Sequence[Reading]],
    false_accusation: float,
    threads: int | None,
    attempts: float,
    cluster: Any,
) -> list[Verdict]:
    level = checked_level(false_accusation)
    attempts = real_number("attempts", attempts, 1, 1e18)
    works = Works(codes)
    gathered = [works.gather(readings) for readings in leaks]
    users, unpadded = works.users(cluster), works.unpadded()
    results = _native.decode(users, gathered, works.seed(), attempts, thread_count(threads))
    verdicts = []
    for raw, leak in zip(results, gathered, strict=True):
        presence = min(mark_presence(biases, soft) for biases, soft, _ in leak) * len(leak)
        if np.all(works.biases == 0.5) and any(np.nan_to_num(work[1]).any() for work in leak):
            # Such a code leaves no sign in a leak but its codewords, so no mark is ruled out.
            presence = 0.0
        verdicts.append(Verdict.from_native(raw, level, presence, unpadded))
    return verdicts
