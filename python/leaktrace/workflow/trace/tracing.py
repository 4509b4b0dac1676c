"""`trace`: from a leaked file to the people whose copies it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, overload

import numpy as np

from leaktrace.arguments import AnyPath, whole_number
from leaktrace.errors import InputError
from leaktrace.files.durable import file_sha256
from leaktrace.media import medium_for
from leaktrace.tracing import decode_pooled
from leaktrace.tracing.decode.decoding import checked_level
from leaktrace.vault import Vault
from leaktrace.vault.database import now
from leaktrace.workflow.progress import Progress
from leaktrace.workflow.reuse.discounting import discount
from leaktrace.workflow.reuse.nesting import LaterWorks, examine_later_works
from leaktrace.workflow.search import Catalogue, Search, check_is_file
from leaktrace.workflow.trace.caveats import with_caveats
from leaktrace.workflow.trace.judging import explain, identify_holder, record
from leaktrace.workflow.trace.sufficiency import unrecognised
from leaktrace.workflow.trace.timeline import with_turns
from leaktrace.workflow.verdicts import Accused, Evidence, Trace


@overload
def trace(
    leaks: AnyPath,
    *,
    vault: Vault | AnyPath | None = ...,
    same_source: bool = ...,
    false_accusation: float = ...,
    works_tried: int = ...,
    quick: bool = ...,
    threads: int | None = ...,
    progress: Progress = ...,
) -> Trace: ...
@overload
def trace(
    leaks: Iterable[AnyPath],
    *,
    vault: Vault | AnyPath | None = ...,
    same_source: Literal[True],
    false_accusation: float = ...,
    works_tried: int = ...,
    quick: bool = ...,
    threads: int | None = ...,
    progress: Progress = ...,
) -> Trace: ...
@overload
def trace(
    leaks: list[str] | list[Path],
    *,
    vault: Vault | AnyPath | None = ...,
    same_source: Literal[False] = ...,
    false_accusation: float = ...,
    works_tried: int = ...,
    quick: bool = ...,
    threads: int | None = ...,
    progress: Progress = ...,
) -> list[Trace]: ...
def trace(
    leaks: AnyPath | Iterable[AnyPath],
    *,
    vault: Vault | AnyPath | None = None,
    same_source: bool = False,
    false_accusation: float = 1e-6,
    works_tried: int = 1,
    quick: bool = False,
    threads: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Trace | list[Trace]:
    """Find the work that a leak shows, and name the recipients whose copies it was made from.

    A list of leaks gives a list of verdicts or, with `same_source`, one pooled verdict. Each names
    an innocent with a chance of at most `false_accusation`. `works_tried` is the least number of
    works to count in the bounds: it lets an export repeat a verdict from a larger vault.
    Every later picture is examined for a pasted copy; `quick` examines only the likeliest.
    `progress` follows each pass over a film or a recording, in hundredths.
    """
    false_accusation = checked_level(false_accusation)
    works_tried = whole_number("works_tried", works_tried, 1, 10**9)
    catalogue = Catalogue(vault if isinstance(vault, Vault) else Vault(vault))

    def judge(paths: Iterable[AnyPath]) -> Trace:
        blank = Trace("no-mark", [], [], false_accusation, works_tried, now())
        return _trace([*map(Path, paths)], blank, catalogue, quick, threads, progress)

    if isinstance(leaks, str | PathLike):
        return judge([leaks])
    return judge(leaks) if same_source else [judge([leak]) for leak in leaks]


def _trace(
    paths: Sequence[Path],
    blank: Trace,
    catalogue: Catalogue,
    quick: bool,
    threads: int | None,
    progress: Progress,
) -> Trace:
    if not paths:
        raise InputError("there is no leak to trace")
    vault = catalogue.vault
    leaks: dict[str, Evidence] = {}
    searches: dict[str, Search] = {}
    for path in paths:
        check_is_file(path)
        medium_for(path)  # A file that cannot be read is refused before all of it is hashed.
        if (sha256 := file_sha256(path)) not in leaks:
            searches[sha256] = catalogue.search(path, lambda share: progress(100 * share, 100))
            match = searches[sha256].match
            found = (match.work, match.reading) if match else (None, None)
            leaks[sha256] = Evidence(path, sha256, *found)
    tried = {work_id for search in searches.values() for work_id in search.tried}

    def judge() -> Trace:
        works_tried = max(blank.works_tried, len(tried))
        return _judge(
            replace(blank, leaks=[*leaks.values()], works_tried=works_tried), vault, threads
        )

    later: dict[str, LaterWorks] = {}
    while (result := judge()).accused:
        for sha256 in leaks.keys() - later.keys():
            later[sha256] = examine_later_works(leaks[sha256], searches[sha256], vault, quick=quick)
        nested = {sha256: each.nesting for sha256, each in later.items() if each.nesting}
        if not nested or any(nesting.reading is None for nesting in nested.values()):
            result = _without_reused_marks(result, later, vault)
            break
        # These leaks are of the later works, and are judged again by those works' own marks.
        for sha256, nesting in nested.items():
            host, path = nesting.host, leaks[sha256].path
            leaks[sha256] = Evidence(path, sha256, host, nesting.reading, nesting.inner, host)
            tried.add(host.id)
            del later[sha256]
    if not result.accused and any(leak.inherited for leak in result.leaks):
        result = _naming_only(result, [])
    return record(with_caveats(result, vault), vault) if result.works else unrecognised(result)


def _without_reused_marks(result: Trace, later: dict[str, LaterWorks], vault: Vault) -> Trace:
    """Withhold each name that may have come into the leaks through a later original."""
    hosts = {sha256: each.nesting.host for sha256, each in later.items() if each.nesting}
    parts = [(leak, part) for leak in result.leaks for part in later[leak.sha256].parts]
    named, notes = [] if parts else result.accused, []
    for accused in result.accused if parts else ():
        left = discount(accused, result, parts, vault)
        if left.is_marked:
            hosts.setdefault(left.leak.sha256, left.part.host)
        elif left.bound <= result.false_accusation:
            named.append(replace(accused, false_accusation_bound=left.bound))
        else:
            notes.append(
                f"A name is withheld. The later original {left.part.host.name} shows the same thing"
                " as the leak, and the mark is too faint to rule out that it came from there."
            )
    leaks = [
        replace(leak, inherited=leak.work, host=hosts[leak.sha256])
        if leak.sha256 in hosts
        else replace(leak, unexamined=later[leak.sha256].unexamined)
        for leak in result.leaks
    ]
    result = replace(result, leaks=leaks, notes=(*result.notes, *notes))
    return _naming_only(result, [] if hosts else named)


def _naming_only(result: Trace, named: list[Accused]) -> Trace:
    """The verdict with only these of its accused. The scores of the others lose their owners."""
    named = sorted(named, key=lambda each: each.false_accusation_bound)
    places = {each.user: place for place, each in enumerate(result.accused)}
    kept, users = [places[each.user] for each in named], {each.user for each in named}
    others = np.concatenate([np.delete(result.accused_scores, kept), result.other_scores])
    return replace(
        result,
        outcome="traced" if named else "inconclusive",
        accused=named,
        leaks=[
            replace(leak, turns=tuple(turn for turn in leak.turns if turn.user in users))
            for leak in result.leaks
        ],
        accused_scores=result.accused_scores[kept],
        other_scores=np.sort(others),
    )


def _judge(result: Trace, vault: Vault, threads: int | None) -> Trace:
    if not result.works:
        return result
    # Pooling needs one list of people. Someone who never got one of the works has a codeword in it
    # all the same, which is independent of the leak, as an innocent's is.
    holders = list(dict.fromkeys(who for work in result.works for who in vault.holders(work)))
    codes = {work.id: vault.codebook(work, holders) for work in result.works}
    read = [(codes[e.work.id], e.reading) for e in result.leaks if e.work and e.reading]
    verdict = decode_pooled(
        [(code, reading.soft) for code, reading in read],
        result.false_accusation,
        threads,
        values="soft",
        attempts=result.works_tried,
        in_order=[reading.pieces for _, reading in read],
    )
    identify = identify_holder(vault, result.works, holders)
    leaks = [with_turns(leak, codes, verdict.accused) for leak in result.leaks]
    return explain(replace(result, leaks=leaks), verdict, list(codes.values()), identify)
