"""`decode_files`: verdicts on the symbols that another detector read."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from leaktrace.arguments import AnyPath
from leaktrace.errors import InputError
from leaktrace.files.durable import file_sha256
from leaktrace.progress import Notify, warn_of
from leaktrace.tracing import Codebook, decode_many, decode_pooled
from leaktrace.tracing.soft import ValueKind
from leaktrace.vault import Person, Vault
from leaktrace.vault.database import now
from leaktrace.workflow.external.imported import read_code
from leaktrace.workflow.external.symbols import read_symbols
from leaktrace.workflow.trace.caveats import with_caveats
from leaktrace.workflow.trace.judging import Identify, explain, identify_holder, record
from leaktrace.workflow.verdicts import Finding, LeakedFile, Trace


def decode_files(
    symbols: AnyPath | Iterable[AnyPath],
    *,
    work: str | None = None,
    vault: Vault | AnyPath | None = None,
    code: AnyPath | None = None,
    biases: AnyPath | None = None,
    values: ValueKind = "auto",
    same_source: bool = False,
    false_accusation: float = 1e-6,
    threads: int | None = None,
    encoding: str | None = None,
    notify: Notify = warn_of,
) -> list[Trace]:
    """A verdict for each table or .npy file of symbols or, with `same_source`, one for them all.

    The code is that of a `work` in the vault, or is imported from the files `code` and `biases`.
    """
    paths = [Path(symbols)] if isinstance(symbols, str | PathLike) else [*map(Path, symbols)]
    store = known = None
    if work is not None and code is None and biases is None:
        store = Vault.open(vault)
        known = store.work(work)
        holders = store.holders(known)
        codebook = store.codebook(known, holders)
        identify = identify_holder(store, [known], holders)
    elif work is None and code is not None and biases is not None:
        codebook, identify = _imported(Path(code), Path(biases), encoding, notify)
    else:
        raise InputError("give either `work`, or both `code` and `biases`")

    readings = [
        read_symbols(path, codebook.biases, values, encoding=encoding, notify=notify)
        for path in paths
    ]
    findings = (Finding(known, known.main_track, None),) if known else ()
    leaks = [LeakedFile(path, file_sha256(path), findings) for path in paths]
    in_order = known is not None and known.is_stream
    if same_source:
        pool = [(codebook, reading.soft, reading.reliability) for reading in readings]
        verdicts = [
            decode_pooled(pool, false_accusation, threads, values="soft", in_order=in_order)
        ]
    else:
        softs, trust = [r.soft for r in readings], [r.reliability for r in readings]
        verdicts = decode_many(
            codebook,
            softs,
            false_accusation,
            threads,
            reliabilities=trust,
            values="soft",
            in_order=in_order,
        )
    results = []
    groups = [leaks] if same_source else [[leak] for leak in leaks]
    for group, verdict in zip(groups, verdicts, strict=True):
        blank = Trace("no-mark", [], group, false_accusation, 1, now())
        result = explain(blank, verdict, [codebook], identify)
        if in_order and (needed := result.more_needed):  # A stream's positions are its segments.
            needed = replace(needed, positions=None, segments=needed.positions)
            result = replace(result, more_needed=needed)
        results.append(record(with_caveats(result, store), store) if store else result)
    return results


def _imported(
    code: Path, biases: Path, encoding: str | None, notify: Notify
) -> tuple[Codebook, Identify]:
    codebook, people = read_code(code, biases, encoding=encoding, notify=notify)

    def nameless(user: int) -> Person:
        return Person(b"", f"user {user} (counting from 0)", None, None, "")

    return codebook, lambda user: (people.get(user) or nameless(user), [])
