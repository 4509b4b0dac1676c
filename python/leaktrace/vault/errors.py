"""The errors of the vault."""

from leaktrace.errors import Error


class VaultError(Error):
    """A vault that is missing, damaged, too new, or unable to do what was asked."""


class NoVaultError(VaultError):
    """A folder that holds no vault."""


class DamagedVaultError(VaultError):
    """A key, record or original that is missing or has changed."""


class NewerVaultError(VaultError):
    """A vault that a later release has written."""
