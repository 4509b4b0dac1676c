"""`trace`: from a leaked file to the people whose copies it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import whole_number
from ..errors import InputError
from ..tracing import Codebook, decode_pooled
from ..tracing.decoding import checked_level
from ..vault import PastTrace, Vault, VaultError
from ..vault.database import now
from ..vault.files import file_sha256
from .search import Catalogue, check_is_file
from .verdicts import Accused, Evidence, Trace

AnyPath = str | PathLike[str]


@overload
def trace(
    leaks: AnyPath,
    *,
    vault: Vault | AnyPath | None = ...,
    same_source: bool = ...,
    false_accusation: float = ...,
    works_tried: int = ...,
    threads: int | None = ...,
) -> Trace: ...
@overload
def trace(
    leaks: Iterable[AnyPath],
    *,
    vault: Vault | AnyPath | None = ...,
    same_source: Literal[True],
    false_accusation: float = ...,
    works_tried: int = ...,
    threads: int | None = ...,
) -> Trace: ...
@overload
def trace(
    leaks: list[str] | list[Path],
    *,
    vault: Vault | AnyPath | None = ...,
    same_source: Literal[False] = ...,
    false_accusation: float = ...,
    works_tried: int = ...,
    threads: int | None = ...,
) -> list[Trace]: ...
def trace(
    leaks: AnyPath | Iterable[AnyPath],
    *,
    vault: Vault | AnyPath | None = None,
    same_source: bool = False,
    false_accusation: float = 1e-6,
    works_tried: int = 1,
    threads: int | None = None,
) -> Trace | list[Trace]:
    """Find the work that a leak shows, and name the recipients whose copies it was made from.

    A list of leaks gives a list of verdicts or, with `same_source`, one pooled verdict. Each names
    an innocent with a chance of at most `false_accusation`. `works_tried` is the least number of
    works to count in the bounds: it lets an export repeat a verdict from a larger vault.
    """
    false_accusation = checked_level(false_accusation)
    works_tried = whole_number("works_tried", works_tried, 1, 10**9)
    catalogue = Catalogue(vault if isinstance(vault, Vault) else Vault(vault))

    def judge(paths: Iterable[AnyPath]) -> Trace:
        return _trace([*map(Path, paths)], catalogue, false_accusation, works_tried, threads)

    if isinstance(leaks, str | PathLike):
        return judge([leaks])
    return judge(leaks) if same_source else [judge([leak]) for leak in leaks]


def _trace(
    paths: Sequence[Path],
    catalogue: Catalogue,
    false_accusation: float,
    works_tried: int,
    threads: int | None,
) -> Trace:
    if not paths:
        raise InputError("there is no leak to trace")
    leaks: dict[str, Evidence] = {}
    tried: set[str] = set()
    for path in paths:
        check_is_file(path)
        if (sha256 := file_sha256(path)) not in leaks:
            search = catalogue.search(path)
            tried |= search.tried
            match = search.match
            found = (match.work, match.reading) if match else (None, None)
            leaks[sha256] = Evidence(path, sha256, *found)
    works_tried = max(works_tried, len(tried))
    result = Trace("no-mark", [], list(leaks.values()), false_accusation, works_tried, now())
    if not result.works:
        return result
    return _record(_accuse(result, catalogue.vault, threads), catalogue.vault)


def _accuse(result: Trace, vault: Vault, threads: int | None) -> Trace:
    # Pooling needs one list of people. Someone who never got one of the works has a codeword in it
    # all the same, which is independent of the leak, as an innocent's is.
    holders = list(dict.fromkeys(who for work in result.works for who in vault.holders(work)))
    codes = {work.id: vault.codebook(work, holders) for work in result.works}
    verdict = decode_pooled(
        [(codes[e.work.id], e.reading.soft) for e in result.leaks if e.work and e.reading],
        false_accusation=result.false_accusation,
        threads=threads,
        values="soft",
        attempts=result.works_tried,
    )
    accused = []
    for user, bound in zip(verdict.accused, verdict.bounds, strict=True):
        copies = [(w, issue) for w in result.works for issue in vault.issues(w, [holders[user]])]
        accused.append(Accused(copies[0][1].person, bound, copies))
    result = replace(result, outcome=verdict.outcome, accused=accused, recipients=len(holders))
    if verdict.outcome == "no-mark":
        return result
    scores = _standard_scores(list(codes.values()), verdict.weights)
    for user, weights in verdict.joint_weights.items():  # Show each by the test that named them.
        scores[user] = _standard_scores(list(codes.values()), weights)[user]
    return replace(
        result,
        attack=verdict.attack,
        colluders=verdict.colluders,
        snr_db=round(verdict.snr_db, 1),
        unnamed_remain=verdict.unnamed_remain,
        accused_scores=scores[verdict.accused],
        other_scores=np.sort(np.delete(scores, verdict.accused)),
    )


def _standard_scores(codes: list[Codebook], weights: ArrayLike) -> NDArray[np.float64]:
    """`Codebook.standard_scores` for codes laid end to end."""
    parts = np.split(np.asarray(weights, np.float64), np.cumsum([code.length for code in codes]))
    total, variance = np.zeros(codes[0].users), 0.0
    for code, part in zip(codes, parts[:-1], strict=True):
        total += code.scores(part) - part @ code.biases
        variance += float(np.sum(part**2 * code.biases * (1 - code.biases)))
    return total / (float(np.sqrt(variance)) or 1)


def _record(result: Trace, vault: Vault) -> Trace:
    """Every trace is another chance of an error, so reports list the earlier ones."""
    earlier = [(work, past) for work in result.works for past in vault.traces(work)]
    named = tuple(each.recipient.identifier for each in result.accused)
    try:
        for leak in result.leaks:
            if leak.work:
                facts = result.traced, leak.sha256, result.false_accusation, result.outcome
                vault.record_trace(leak.work, PastTrace(*facts, named))
    except VaultError:  # A backup on a read-only disk must still give its verdict.
        return replace(result, earlier=earlier, recorded=False)
    return replace(result, earlier=earlier)
