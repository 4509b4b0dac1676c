"""Encrypting a token's pattern: under a key that the edge shares, or for the edge's public key."""

from typing import Any

from leaktrace.errors import InputError

KEY_BYTES = 32

_ALGORITHM = 1  # RFC 9052, 3.1
_A256GCM, _A128KW, _ECDH_SS_A128KW = 3, -3, -32  # RFC 9053
_NO_PARTY = [None, None, None]


class SharedKey:
    """Makes a COSE_Encrypt0."""

    public_key = None

    def __init__(self, secret: bytes) -> None:
        from cwt import COSE, COSEKey

        if len(secret) != KEY_BYTES:
            raise InputError(f"pattern_key must have {KEY_BYTES} bytes, not {len(secret)}")
        self._cose, self._key = COSE.new(), COSEKey.from_symmetric_key(secret, alg=_A256GCM)

    def encrypt(self, pattern: bytes) -> bytes:
        return bytes(self._cose.encode(pattern, self._key, {_ALGORITHM: _A256GCM}))

    def decrypt(self, message: Any) -> bytes:
        return bytes(self._cose.decode(message, self._key))


class AgreedKey:
    """Makes a COSE_Encrypt, whose fresh key is wrapped by ECDH-SS+A128KW (RFC 9053, 6.4)."""

    def __init__(self, ours: bytes, edges: bytes) -> None:
        from cryptography.hazmat.primitives import serialization
        from cwt import COSE, COSEKey

        private = _p256("pattern_key", ours, is_private=True)
        _p256("edge_key", edges, is_private=False)
        form = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        self.public_key: str = private.public_key().public_bytes(*form).decode()
        self._cose = COSE.new()
        self._ours = COSEKey.from_pem(ours, alg=_ECDH_SS_A128KW)
        self._edges = COSEKey.from_pem(edges, alg=_ECDH_SS_A128KW)

    def encrypt(self, pattern: bytes) -> bytes:
        import cbor2
        from cwt import COSEKey, Recipient

        protected: dict[str | int, Any] = {_ALGORITHM: _ECDH_SS_A128KW}
        # Section 5.2 derives the key for the wrapping algorithm. Left to itself, python-cwt names
        # the content's algorithm here, and no other library can unwrap the result.
        context = [_A128KW, _NO_PARTY, _NO_PARTY, [128, cbor2.dumps(protected)]]
        edge = Recipient.new(
            protected, {}, sender_key=self._ours, recipient_key=self._edges, context=context
        )
        key = COSEKey.generate_symmetric_key(alg=_A256GCM)
        return bytes(self._cose.encode(pattern, key, {_ALGORITHM: _A256GCM}, recipients=[edge]))

    def decrypt(self, message: Any) -> bytes:
        raise InputError("such a pattern is for the edge to open")


def new_private_key() -> str:
    """On P-256, in PEM."""
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    key = ec.generate_private_key(ec.SECP256R1())
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def _p256(name: str, pem: bytes, *, is_private: bool) -> Any:
    from cryptography.hazmat.primitives.serialization import (
        load_pem_private_key,
        load_pem_public_key,
    )

    try:
        key: Any = load_pem_private_key(pem, None) if is_private else load_pem_public_key(pem)
        if key.curve.name == "secp256r1":
            return key
    except Exception:  # The library's message might quote the key.
        pass
    kind = "an unencrypted private" if is_private else "a public"
    raise InputError(f"for ECDH, {name} must be {kind} P-256 key in PEM")
