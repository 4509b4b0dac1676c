"""The default decoder, for one leak, many leaks, or several leaks by the same people."""

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from leaktrace import _native
from leaktrace.arguments import real_number
from leaktrace.errors import InputError
from leaktrace.tracing.code.codebook import Codebook, checked_code
from leaktrace.tracing.decode.conclusion import conclude
from leaktrace.tracing.decode.pieces import Piece, one_by_one
from leaktrace.tracing.decode.pooling import PooledCodes
from leaktrace.tracing.decode.presence import mark_presence
from leaktrace.tracing.decode.verdict import Suspect, Verdict
from leaktrace.tracing.decode.windows import WINDOW_SHARE, Windows
from leaktrace.tracing.soft import SoftSymbols, ValueKind, as_soft_symbols
from leaktrace.tracing.threads import thread_count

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
    in_order: bool = False,
    cluster: Any = None,
) -> Verdict:
    """Names the users behind a leak. The chance of naming anyone else is at most
    `false_accusation`, whatever the attack and however many took part.

    `soft` has one number a position: positive for symbol 1, at any scale, and NaN where nothing
    was read. Only 0s and 1s are hard bits. Other values that all lie between 0 and 1 need
    `values="probabilities"` or `values="soft"`. `reliability` is higher where a value is less
    noisy, on any scale. If you decode several readings of one leak and act on any of them,
    `attempts` is their number, and the bounds cover them all. `in_order` says that positions
    follow one another in time, as a stream's segments do, and adds tests for colluders who take
    turns. `cluster` is a Dask client whose workers do the scanning, except for those tests.
    """
    reading = as_soft_symbols(soft, checked_code(code).length, values, reliability)
    parts = [[one_by_one(reading) if in_order else ()]]
    return _decode([code], [[reading]], parts, false_accusation, threads, attempts, cluster)[0]


def decode_many(
    code: Codebook,
    softs: Iterable[ArrayLike],
    false_accusation: float = 1e-6,
    threads: int | None = None,
    *,
    reliabilities: Iterable[ArrayLike | None] | None = None,
    values: ValueKind = "auto",
    attempts: float = 1,
    in_order: bool = False,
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
    leaks = [[as_soft_symbols(s, length, values, w)] for s, w in zip(softs, weights, strict=True)]
    parts = [[one_by_one(reading) if in_order else ()] for (reading,) in leaks]
    return _decode([code], leaks, parts, false_accusation, threads, attempts, cluster)


def decode_pooled(
    leaks: Iterable[tuple[Codebook, ArrayLike] | tuple[Codebook, ArrayLike, ArrayLike | None]],
    false_accusation: float = 1e-6,
    threads: int | None = None,
    *,
    values: ValueKind = "auto",
    attempts: float = 1,
    in_order: bool | Sequence[Sequence[Piece]] = False,
    cluster: Any = None,
) -> Verdict:
    """One verdict from leaks by the same people: `(code, soft)` or `(code, soft, reliability)`.

    The codes must list the same users in the same order. Each work may have had its own attack.
    Leaks of the same work are combined first. `in_order` may also give each leak's pieces, in the
    order of time.
    """
    codes, readings = [], []
    for leak in _listed("leaks", leaks):
        if not isinstance(leak, tuple | list) or len(leak) not in (2, 3):
            raise InputError("each leak must be (code, soft) or (code, soft, reliability)")
        codes.append(checked_code(leak[0]))
        readings.append(as_soft_symbols(leak[1], leak[0].length, values, *leak[2:]))
    if not codes:
        raise InputError("there are no leaks to pool")
    if isinstance(in_order, bool):
        in_order = [one_by_one(reading) if in_order else () for reading in readings]
    if len(in_order) != len(codes):
        raise InputError(f"there are {len(codes)} leaks but {len(in_order)} lists of pieces")
    return _decode(codes, [readings], [in_order], false_accusation, threads, attempts, cluster)[0]


def checked_level(false_accusation: float) -> float:
    return real_number("false_accusation", false_accusation, BOUND_FLOOR, 0.999)


def _listed(name: str, items: Iterable[Any]) -> list[Any]:
    if not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list, not {type(items).__name__}")
    return list(items)


def _decode(
    codes: Sequence[Codebook],
    leaks: Sequence[Sequence[SoftSymbols]],
    pieces: Sequence[Sequence[Sequence[Piece]]],
    false_accusation: float,
    threads: int | None,
    attempts: float,
    cluster: Any,
) -> list[Verdict]:
    level = checked_level(false_accusation)
    attempts = real_number("attempts", attempts, 1, 1e18)
    pooled = PooledCodes(codes)
    gathered = [pooled.combine_by_code(readings) for readings in leaks]
    users, unpadded = pooled.users(cluster), pooled.unpadded()
    windows = [
        [Windows(each, code.biases) for code, each in zip(codes, leak, strict=True)]
        for leak in pieces
    ]
    whole_share = 1 - WINDOW_SHARE if any(map(any, windows)) else 1
    results = _native.decode(
        users, gathered, pooled.seed(), attempts / whole_share, thread_count(threads), pooled.tags()
    )
    verdicts = []
    for raw, leak, its_windows in zip(results, gathered, windows, strict=True):
        presence = min(mark_presence(biases, soft) for biases, soft, _ in leak) * len(leak)
        suspects = [
            Suspect(user, bound, None if weights is None else weights[unpadded])
            for user, bound, weights in raw["suspects"]
        ]
        if any(its_windows):
            suspects = _with_windows(suspects, pooled, codes, its_windows, attempts, threads)
            presence = len(codes) * min(each.presence(presence) for each in its_windows)
        read = [(code, soft) for code, (_, soft, _) in zip(pooled.codes, leak, strict=True)]
        verdicts.append(conclude(raw, read, suspects, level, presence, unpadded))
    return verdicts


def _with_windows(
    suspects: Sequence[Suspect],
    pooled: PooledCodes,
    codes: Sequence[Codebook],
    windows: Sequence[Windows],
    attempts: float,
    threads: int | None,
) -> list[Suspect]:
    """The suspects of the whole leak and of its windows, which share `false_accusation`."""
    best = {suspect.user: suspect for suspect in suspects}
    tests = attempts * codes[0].users * sum(map(len, windows)) / WINDOW_SHARE
    for number, (code, its_windows) in enumerate(zip(codes, windows, strict=True)):
        for user, found in its_windows.test(code, threads).items():
            bound = max(found.p_value * tests, BOUND_FLOOR)
            if user not in best or bound < best[user].bound:
                best[user] = Suspect(user, bound, pooled.zero_extended(number, found.weights))
    return sorted(best.values(), key=lambda suspect: suspect.bound)
