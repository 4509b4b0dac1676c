"""The secret key, its subkeys and its keyed streams."""

from .key import Key

__all__ = ["Key"]
