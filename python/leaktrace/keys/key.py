"""The secret from which codes and carriers are derived."""

import hmac
import secrets
from typing import NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from leaktrace import _native
from leaktrace.arguments import whole_number
from leaktrace.errors import Error, InputError

KEY_BYTES = 32


class Key:
    """256 secret bits. Nothing but `secret_bytes` reveals them: not `repr`, not pickling."""

    __slots__ = ("_secret",)

    def __init__(self, secret: bytes) -> None:
        if not isinstance(secret, bytes) or len(secret) != KEY_BYTES:
            raise InputError(f"a key is exactly {KEY_BYTES} bytes")
        self._secret = secret

    @classmethod
    def generate(cls) -> Self:
        """A new key from the operating system's random source."""
        return cls(secrets.token_bytes(KEY_BYTES))

    @classmethod
    def from_bytes(cls, secret: bytes) -> Self:
        """The key whose `secret_bytes` these are."""
        return cls(secret)

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        """A key for experiments. Anyone who guesses the seed has it."""
        seed = whole_number("seed", seed, 0, 2**128 - 1)
        return cls(bytes(KEY_BYTES)).derive("seed", str(seed))

    def secret_bytes(self) -> bytes:
        return self._secret

    def derive(self, *labels: str | bytes) -> Self:
        """The subkey for one purpose. It reveals neither this key nor any other subkey."""
        return type(self)(_native.derive_key(self._secret, [as_label(each) for each in labels]))

    def stream(self, count: int, offset: int = 0) -> NDArray[np.uint8]:
        """`count` keyed bytes, the same on every platform. Derive a subkey for each stream."""
        out = np.empty(whole_number("count", count, 0, 2**34), np.uint8)
        _native.key_stream(self._secret, whole_number("offset", offset, 0, 2**63), out)
        return out

    def signs(self, count: int) -> NDArray[np.int8]:
        """The stream's first `count` bits, lowest bit first, as +1 for a 1 and -1 for a 0."""
        count = whole_number("count", count, 0, 2**34)
        signs = np.unpackbits(self.stream((count + 7) // 8), count=count, bitorder="little")
        signs += signs
        signs -= 1
        return signs.view(np.int8)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and hmac.compare_digest(self._secret, other._secret)

    def __hash__(self) -> int:
        return hash(self.derive("hash")._secret)

    def __repr__(self) -> str:
        return "Key(<secret>)"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise Error("a key is not pickled by accident: pass key.secret_bytes() if you mean to")


def as_label(label: str | bytes) -> bytes:
    """Text counts as its UTF-8 bytes."""
    if isinstance(label, str):
        return label.encode("utf-8", "surrogatepass")
    if isinstance(label, bytes):
        return label
    raise InputError(f"a name or identifier must be text or bytes, not {type(label).__name__}")
