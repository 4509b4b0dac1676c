"""How many threads a native call gets."""

import os

from leaktrace.arguments import whole_number

# Scanning fewer symbols than this takes about as long as waking a thread.
_QUICK_SYMBOLS = 2**26


def thread_count(threads: int | None) -> int:
    """`None` is every core that this process may use."""
    if threads is not None:
        return whole_number("threads", threads, 1, 1024)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads_for(symbols: int, threads: int | None) -> int:
    """As `thread_count`, or 0, the calling thread, for work that is over before Ctrl-C matters."""
    count = thread_count(threads)
    return 0 if symbols < _QUICK_SYMBOLS * (64 if count == 1 else 1) else count
