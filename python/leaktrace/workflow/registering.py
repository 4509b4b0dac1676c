"""What every command that registers a work by name has to settle."""

from contextlib import AbstractContextManager

from leaktrace.errors import InputError
from leaktrace.progress import Notify
from leaktrace.vault import Vault, Work
from leaktrace.workflow.wording import WAITING


def check_name(name: str) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"{name!r} cannot be the name of a work")


def check_same_code(work: Work, length: int | None, colluders: int | None) -> None:
    known = work.main_track.marking.length
    if length not in (None, known) or colluders not in (None, work.max_colluders):
        raise InputError(
            f"{work.name} is already registered, with length {known} and"
            f" {work.max_colluders} colluders: keep to those, or choose another name"
        )


def lock_name(vault: Vault, name: str, notify: Notify) -> AbstractContextManager[None]:
    """Keep any other command from registering a work of this name meanwhile."""
    return vault.lock(f"name {name}", lambda: notify(WAITING))
