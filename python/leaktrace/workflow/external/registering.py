"""What every command that registers a work by name has to settle."""

from collections.abc import Callable
from os import PathLike

from leaktrace.errors import InputError
from leaktrace.vault import Vault, Work
from leaktrace.workflow.wording import new_vault


def check_name(name: str) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"{name!r} cannot be the name of a work")


def check_same_code(work: Work, length: int | None, colluders: int | None) -> None:
    if length not in (None, work.marking.length) or colluders not in (None, work.max_colluders):
        raise InputError(
            f"{work.name} is already registered, with length {work.marking.length} and"
            f" {work.max_colluders} colluders: keep to those, or choose another name"
        )


def open_or_create(
    vault: Vault | str | PathLike[str] | None, notify: Callable[[str], None]
) -> Vault:
    if isinstance(vault, Vault):
        return vault
    is_new = not Vault.exists(vault)
    store = Vault.create(vault)
    if is_new:
        notify(new_vault(store.path))
    return store
