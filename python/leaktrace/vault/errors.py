"""The errors of the vault."""

from leaktrace.errors import Error


class VaultError(Error):
    """A vault that is missing, damaged, too new, or unable to do what was asked."""
