"""Imported codes in which evidence would count twice, or against two people."""

from itertools import product

import numpy as np
import pytest

import leaktrace as lt

LAWS = {
    "continuous": lambda random, size: np.sin(random.uniform(0.05, 1.52, size)) ** 2,
    "stepped": lambda random, size: random.integers(8, 249, size) / 256,
    "even": lambda random, size: np.full(size, 0.5),
}


def drawn(random, users, biases):
    return random.random((users, len(biases))) < biases


def adjacent(random, bits, biases):
    return np.repeat(bits, 4, axis=1), np.repeat(biases, 4)


def shuffled(random, bits, biases):
    order = random.permutation(2 * len(biases)) // 2
    return bits[:, order], biases[order]


def inverted(random, bits, biases):
    return np.hstack([bits, ~bits]), np.r_[biases, 1 - biases]


def nearly(random, bits, biases):
    bits, biases = adjacent(random, bits, biases)
    return np.where(random.random(bits.shape) < 0.2, drawn(random, len(bits), biases), bits), biases


CASES = list(product([adjacent, shuffled, inverted, nearly], LAWS, [1, 2, 8, 100]))
# With so few kinds of column, an honest code often looks like one whose repeats are shuffled.
UNTOLD = [(shuffled, "even", 1), (shuffled, "even", 2), (shuffled, "stepped", 1)]


@pytest.mark.parametrize(("repeat", "law", "users"), [case for case in CASES if case not in UNTOLD])
def test_repeated_columns_are_refused_whatever_the_number_of_users(repeat, law, users):
    random = np.random.default_rng(users)
    biases = LAWS[law](random, 300)
    code = repeat(random, drawn(random, users, biases), biases)
    with pytest.raises(lt.InputError, match=r"count twice|contradicts its biases"):
        lt.Codebook.from_array(*code)


@pytest.mark.parametrize("law", LAWS)
def test_honest_small_codes_are_taken_even_if_their_biases_repeat(law):
    random = np.random.default_rng(0)
    for users, length, times in random.integers(1, [12, 100, 5], (150, 3)):
        biases = np.repeat(LAWS[law](random, length), times)
        assert lt.Codebook.from_array(drawn(random, users, biases), biases).users == users


@pytest.mark.parametrize("repeat", [shuffled, inverted])
def test_a_small_code_cannot_be_pooled_with_its_own_columns(repeat):
    random = np.random.default_rng(1)
    code = lt.Codebook.tardos(lt.Key.from_seed(1), 4, 256)
    bits, order = code.codewords(range(4)), random.permutation(256)
    columns = (
        (bits[:, order], code.biases[order]) if repeat is shuffled else (1 - bits, 1 - code.biases)
    )
    with pytest.raises(lt.InputError, match="count twice"):
        lt.decode_pooled(
            [(each, random.normal(size=256)) for each in (code, lt.Codebook.from_array(*columns))]
        )


def test_two_users_with_one_codeword_are_refused_or_not_named():
    random, seen = np.random.default_rng(2), set()
    for length in range(30, 60, 2):
        bits = drawn(random, 1000, biases := np.full(length, 0.5))
        bits[7] = bits[3]
        try:
            code = lt.Codebook.from_array(bits, biases)
        except lt.InputError as error:
            seen.add(str(error).split(": ")[1].split(".")[0])
            continue
        verdict = lt.decode(code, bits[3], 0.01)
        assert verdict.accused == []
        assert lt.decode(code, bits[4], 0.01).accused == [4]
        seen.add(verdict.reason)
    assert seen == {"users 3 and 7 have the same codeword", "shared-codeword"}
