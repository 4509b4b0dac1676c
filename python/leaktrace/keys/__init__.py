"""The secret key, its subkeys and its keyed streams."""

from leaktrace.keys.key import Key

__all__ = ["Key"]
