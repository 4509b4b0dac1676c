"""`trace`: from a leaked file to the people whose copies it came from."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, overload

from ..arguments import whole_number
from ..errors import InputError
from ..tracing import decode_pooled
from ..tracing.decoding import checked_level
from ..vault import Vault
from ..vault.database import now
from ..vault.files import file_sha256
from .judging import explain, identify_holder, record
from .search import Catalogue, check_is_file
from .verdicts import Evidence, Trace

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
    vault = catalogue.vault
    # Pooling needs one list of people. Someone who never got one of the works has a codeword in it
    # all the same, which is independent of the leak, as an innocent's is.
    holders = list(dict.fromkeys(who for work in result.works for who in vault.holders(work)))
    codes = {work.id: vault.codebook(work, holders) for work in result.works}
    readings = [(codes[e.work.id], e.reading.soft) for e in result.leaks if e.work and e.reading]
    verdict = decode_pooled(
        readings, false_accusation, threads, values="soft", attempts=works_tried
    )
    identify = identify_holder(vault, result.works, holders)
    return record(explain(result, verdict, list(codes.values()), identify), vault)
