"""The key, the originals, and the record of who received which copy."""

from leaktrace.vault.errors import VaultError
from leaktrace.vault.identity import IdentityError
from leaktrace.vault.layout import vault_folder
from leaktrace.vault.people import Person, Recipient
from leaktrace.vault.records import Issue, Marking, NewTrack, PastTrace, Track, Work
from leaktrace.vault.store import Vault

__all__ = [
    "IdentityError",
    "Issue",
    "Marking",
    "NewTrack",
    "PastTrace",
    "Person",
    "Recipient",
    "Track",
    "Vault",
    "VaultError",
    "Work",
    "vault_folder",
]
