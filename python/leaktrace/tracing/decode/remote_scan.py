"""Scanning the users on the workers of a Dask cluster.

Each worker rederives a range of users from the code's own key, and returns the few whose score
reaches a query's threshold. Nothing is scattered, so Dask rebuilds what a dead worker held.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from leaktrace import _native
from leaktrace.tracing.cluster import reporting_failures, workers_of
from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.code.origins import Imported, Keyed

if TYPE_CHECKING:
    from leaktrace._native_types import Hits, Query, Scan

# Several ranges a thread even out the load, and keep the loss of one worker small.
_RANGES_A_THREAD = 4
_SHARE_OF_WORKER_MEMORY = 0.4

# The ranges that each client holds of each code, kept for as long as the code is.
_placed: WeakKeyDictionary[Codebook, WeakKeyDictionary[Any, dict[range, Any]]] = WeakKeyDictionary()


def remote_scan(cluster: Any, codes: Sequence[Codebook]) -> "Scan":
    workers = workers_of(cluster)
    # Pooled codes must be cut alike, so the first one's ranges serve for all.
    ranges = list(_held(cluster, codes[0])) or _cut(codes[0].users, workers)
    memory = sum(worker["memory_limit"] or 0 for worker in workers) * _SHARE_OF_WORKER_MEMORY
    parts = [_place(cluster, code, ranges, int(memory) // len(codes)) for code in codes]

    def start(queries: "list[Query]") -> "Callable[[], list[Hits] | None]":
        futures = [
            cluster.submit(_scan, users.start, queries, *held, pure=False)
            for users, *held in zip(ranges, *parts, strict=True)
        ]
        return lambda: _collect(cluster, futures)

    return start


def _held(cluster: Any, code: Codebook) -> dict[range, Any]:
    return _placed.setdefault(code, WeakKeyDictionary()).setdefault(cluster, {})


def _cut(users: int, workers: list[dict[str, Any]]) -> list[range]:
    pieces = _RANGES_A_THREAD * sum(worker["nthreads"] for worker in workers)
    size = -(-users // pieces)
    return [range(start, min(start + size, users)) for start in range(0, users, size)]


def _place(cluster: Any, code: Codebook, ranges: list[range], memory: int) -> list[Any]:
    held = _held(cluster, code)
    if list(held) != ranges or any(future.cancelled() for future in held.values()):
        held.clear()
        origin = code.origin()
        if isinstance(origin, Keyed):
            origin = replace(origin, memory=(memory or origin.memory) // len(ranges))
        for users in ranges:
            part = origin.part(users.start, users.stop)
            held[users] = cluster.submit(_build, part, code.biases, pure=False)
    return list(held.values())


def _build(origin: Keyed | Imported, biases: Any) -> Codebook:
    return Codebook(origin, np.array(biases), threads=1)


def _scan(first: int, queries: "list[Query]", *codes: Codebook) -> "list[Hits]":
    hits = _native.range_search([code.native for code in codes], queries, 1)
    return [(users + np.uint32(first), codewords) for users, codewords in hits]


@reporting_failures()
def _collect(cluster: Any, futures: list[Any]) -> "list[Hits] | None":
    """Waits only briefly, so that the caller can notice Ctrl-C."""
    from distributed import wait

    with suppress(TimeoutError):
        wait(futures, timeout=0.1)  # type: ignore[no-untyped-call]
    if not all(future.done() for future in futures):
        return None
    return [
        (np.concatenate([users for users, _ in hits]), np.concatenate([rows for _, rows in hits]))
        for hits in zip(*cluster.gather(futures), strict=True)
    ]
