"""Reporting how far a command has come."""

from collections.abc import Callable

from leaktrace.media.protocol import Advance

Progress = Callable[[float, int], None]
"""Called with how much is done, and the total. A long file counts in fractions."""


def step_of(progress: Progress, done: float, total: int) -> Advance:
    """Follows the one step that comes after `done`."""
    return lambda share: progress(done + share, total)
