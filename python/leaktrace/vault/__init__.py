"""The key, the originals, and the record of who received which copy."""

from .errors import VaultError
from .layout import vault_folder
from .people import Person, Recipient
from .records import Issue, Marking, PastTrace, Work
from .store import Vault

__all__ = [
    "Issue",
    "Marking",
    "PastTrace",
    "Person",
    "Recipient",
    "Vault",
    "VaultError",
    "Work",
    "vault_folder",
]
