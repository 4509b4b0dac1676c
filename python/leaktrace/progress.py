"""How a long job tells its caller how far it has come, and what it has noticed."""

import warnings
from collections.abc import Callable

Progress = Callable[[float, int], None]
"""Called with how much is done, and the total. A long file counts in fractions."""

Advance = Callable[[float], None]
"""Called often with the share of one step that is done. It may raise, to end the job."""

Notify = Callable[[str], None]
"""Called with a sentence for the user."""


def unwatched(*_: object) -> None:
    """Any of these callbacks, for a job that nobody watches."""


def warn_of(notice: str) -> None:
    """A `Notify` for notices that must not be lost, even if the caller asks for none."""
    warnings.warn(notice, stacklevel=2)


def step_of(progress: Progress, start: float, stop: float, total: int) -> Advance:
    """Follows the step that takes a job from `start` to `stop`."""
    return lambda share: progress(start + share * (stop - start), total)
