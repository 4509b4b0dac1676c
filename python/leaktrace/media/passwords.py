"""The way by which a password reaches a medium, and goes no further.

A file is opened many times in one job, by functions that know only its path. So the job holds the
passwords, in a context variable and only while it lasts. None is stored, logged or shown.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

AskPassword = Callable[[Path], str | None]
"""Gives a file's password, or None. It is called again if the password is wrong."""


@dataclass(repr=False)
class Keyring:
    ask: AskPassword | None = None
    passwords: list[str] = field(default_factory=list)
    """Those that have opened a file."""
    file_keys: dict[bytes, None] = field(default_factory=dict)
    """What a medium has kept of its originals, to open them without their passwords."""


_KEYRING: ContextVar[Keyring] = ContextVar("keyring")


@contextmanager
def asking_for_passwords(password: str | AskPassword | None) -> Iterator[None]:
    token = _KEYRING.set(Keyring((lambda _: password) if isinstance(password, str) else password))
    try:
        yield
    finally:
        _KEYRING.reset(token)


def keyring() -> Keyring:
    """The job's, or outside any job an empty one."""
    return _KEYRING.get(Keyring())
