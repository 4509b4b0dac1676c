import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leaktrace as lt

KEY = lt.Key.from_seed(7)


def test_frozen_vectors():
    """Worked out from docs/code.md with other implementations of BLAKE3 and AES."""
    assert KEY.derive("work", "é").secret_bytes().hex()[:32] == "61326bbb810b3e93ae9c5ec634b2aee7"
    assert KEY.stream(12, offset=4090).tobytes().hex() == "3d70ad0aafc7ef91c3b49518"


@given(st.integers(0, 9000), st.integers(0, 9000))
def test_a_stream_is_the_same_from_any_offset(offset, count):
    assert np.array_equal(KEY.stream(count, offset), KEY.stream(offset + count)[offset:])


def test_signs_are_the_streams_bits():
    bits = [byte >> bit & 1 for byte in KEY.stream(3).tolist() for bit in range(8)]
    assert KEY.signs(19).tolist() == [2 * bit - 1 for bit in bits[:19]]


def test_labels_cannot_run_together():
    assert len({KEY, KEY.derive("ab", "c"), KEY.derive("a", "bc"), KEY.derive("abc")}) == 4


def test_the_secret_stays_out_of_reprs_and_pickles():
    key = lt.Key.generate()
    assert key != lt.Key.generate()
    assert lt.Key.from_bytes(key.secret_bytes()) == key
    code = lt.Codebook.tardos(key, 5, 64)
    assert repr(key) == "Key(<secret>)"
    assert "secret" not in repr(code.keyed)
    assert key.secret_bytes() not in pickle.dumps(code)
    with pytest.raises(lt.Error, match="not pickled"):
        pickle.dumps(key)


@pytest.mark.parametrize(
    "call",
    [
        lambda: lt.Key.from_bytes(b"short"),
        lambda: lt.Key.from_seed(-1),
        lambda: lt.Key.from_seed("7"),
        lambda: KEY.derive(3),
        lambda: KEY.stream(-1),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(lt.InputError):
        call()
