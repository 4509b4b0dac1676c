"""The vault of a command that may have to make one."""

from pathlib import Path

from leaktrace.arguments import AnyPath
from leaktrace.progress import Notify
from leaktrace.vault import Vault, VaultError, vault_folder
from leaktrace.workflow.destinations import check_apart
from leaktrace.workflow.wording import new_vault


def find_vault(vault: Vault | AnyPath | None, out: Path) -> tuple[Path, Vault | None]:
    """Its folder, and the vault if there is one yet, for a command that writes a work into `out`.

    None is made here, so that a command which turns out to have nothing to do leaves none behind.
    """
    folder = vault.path if isinstance(vault, Vault) else vault_folder(vault)
    check_apart(folder, out)
    existing = Vault(folder) if Vault.exists(folder) else None
    if existing and existing.is_export:
        raise VaultError(f"{folder} is an export: use the vault that it came from")
    return folder, existing


def open_or_create(vault: Vault | AnyPath | None, notify: Notify) -> Vault:
    if isinstance(vault, Vault) or Vault.exists(vault):
        return Vault.open(vault)
    store = Vault.create(vault)
    notify(new_vault(store.path))
    return store
