import hashlib
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

import leaktrace as lt
from leaktrace import testing

KEY = lt.Key.from_seed(7)


def everyone(code):
    return code.codewords(range(code.users))


@pytest.mark.parametrize(
    ("users", "length", "biases", "digest"),
    [
        (63, 255, "tuned", "53048c2d20fe1295"),
        (64, 256, "arcsine", "6d3887bdfc46c396"),
        (65, 257, "tuned", "3b686f29f7f6029a"),
        (["ana", "Βεν"], 33, "arcsine", "07e415ba9fb70d3e"),
    ],
)
def test_frozen_vectors(users, length, biases, digest):
    """Worked out from docs/code.md with other implementations of BLAKE3 and AES."""
    code = lt.Codebook.tardos(KEY, users, length, 8, work="film", biases=biases)
    assert hashlib.sha256(everyone(code).tobytes()).hexdigest()[:16] == digest


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=140), elements=st.booleans()))
def test_packing_loses_nothing(bits):
    assert np.array_equal(everyone(lt.Codebook.from_array(bits)), bits)
    assert np.array_equal(everyone(lt.Codebook.from_array(np.asfortranarray(bits))), bits)


@given(testing.codebooks(), st.integers(1, 30), st.integers(1, 6), st.data())
def test_top_is_the_head_of_a_full_sort(code, k, queries, data):
    weights = np.array([data.draw(testing.weights(code.length)) for _ in range(queries)])
    users, scores = code.top(np.asfortranarray(weights), k)
    for row, found, reported in zip(weights, users, scores, strict=True):
        exact, rounding = everyone(code) @ row, 1e-12 * np.abs(row).sum()
        assert len(set(found)) == min(k, code.users)
        np.testing.assert_allclose(reported, np.sort(exact)[::-1][:k], rtol=0, atol=rounding)
        np.testing.assert_allclose(reported, exact[found], rtol=0, atol=rounding)
        np.testing.assert_allclose(code.scores(row), exact, rtol=0, atol=rounding)


@pytest.mark.parametrize("threads", [1, 3])
def test_ties_go_to_the_lowest_index(threads):
    code = lt.Codebook.tardos(KEY, 70_000, 1024)
    weights = np.eye(1024)[5]
    holders = np.flatnonzero(code.scores(weights))
    assert code.top(weights, 7, threads=threads)[0].tolist() == holders[:7].tolist()


def test_a_codeword_follows_from_the_identifier_not_the_row():
    first = lt.Codebook.tardos(KEY, ["ana"], 512)
    later = lt.Codebook.tardos(KEY, ["ben", "ana"], 512, biases=first.biases)
    assert np.array_equal(later.codewords(1), first.codewords(0))
    assert not np.array_equal(later.codewords(0), first.codewords(0))
    with pytest.raises(lt.InputError, match="users 0 and 2 have the same identifier"):
        lt.Codebook.tardos(KEY, ["17", "ben", 17], 512)


@pytest.mark.parametrize("change", [{"work": "other"}, {"length": 4097}, {"max_colluders": 11}])
def test_other_works_and_parameters_give_independent_codes(change):
    codes = [lt.Codebook.tardos(KEY, 20, **{"length": 4096, **each}) for each in ({}, change)]
    first, second = ((everyone(code) - code.biases)[:, :4096].ravel() for code in codes)
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / np.sqrt(len(first))


def test_biases_follow_the_arcsine_law_and_symbols_follow_the_biases():
    code = lt.Codebook.tardos(KEY, 2000, 8192, 10, biases="arcsine")
    edge = stats.arcsine.cdf(1 / 3000)
    uniform = (stats.arcsine.cdf(code.biases) - edge) / (1 - 2 * edge)
    assert stats.kstest(uniform, "uniform").pvalue > 0.01
    spread = np.sqrt(2000 * code.biases * (1 - code.biases))
    deviations = (everyone(code).sum(axis=0) - 2000 * code.biases) / spread
    assert abs(deviations.mean()) < 0.04
    assert abs(deviations.std() - 1) < 0.04


@given(testing.codebooks())
def test_an_honest_code_is_imported_and_survives_pickling(code):
    imported = lt.Codebook.from_array(everyone(code), biases=code.biases)
    for each in (code, imported):
        assert np.array_equal(everyone(pickle.loads(pickle.dumps(each))), everyone(code))


def _with_row(bits, row):
    return np.vstack([bits, row])


CONTRADICTIONS = {
    "flipped": lambda bits, p: (bits, 1 - p),
    "shifted": lambda bits, p: (bits, np.roll(p, 1)),
    "all a half": lambda bits, p: (bits, np.full_like(p, 0.5)),
    "too timid": lambda bits, p: (bits, 0.5 + 0.7 * (p - 0.5)),
    "duplicate row": lambda bits, p: (_with_row(bits, bits[3]), p),
    "near duplicate": lambda bits, p: (_with_row(bits, bits[0] ^ (np.arange(len(p)) < 40)), p),
    "odd row": lambda bits, p: (_with_row(bits, p > 0.5), p),
    "wrapped": lambda bits, p: (np.tile(bits, 2), np.tile(p, 2)),
    "inverted repeat": lambda bits, p: (np.hstack([bits, 1 - bits]), np.hstack([p, 1 - p])),
}


@pytest.mark.parametrize("users", [20, 600])
@pytest.mark.parametrize("fault", CONTRADICTIONS)
def test_a_code_that_contradicts_its_biases_is_refused(fault, users):
    code = lt.Codebook.tardos(KEY, users, 1024)
    with pytest.raises(lt.InputError, match=r"contradicts its biases|count twice"):
        lt.Codebook.from_array(*CONTRADICTIONS[fault](everyone(code), code.biases))


def test_a_structured_code_gets_marginals_but_no_accusation():
    from scipy.linalg import hadamard

    bits = hadamard(256)[1:, 1:] > 0
    with pytest.raises(lt.InputError, match="structured"):
        lt.Codebook.from_array(bits, np.full(255, 0.5))
    code, soft = lt.Codebook.from_array(bits), (2.0 * bits[[4, 9]] - 1).mean(axis=0)
    with pytest.raises(lt.InputError, match="without biases"):
        lt.decode(code, soft)

    def average(size):
        return lt.tracing.AttackModel("blend", np.linspace(-1, 1, size + 1), noise=0.5)

    marginals = lt.sample_posterior(code, soft, model=average, max_colluders=4).marginals
    assert np.flatnonzero(marginals > 0.5).tolist() == [4, 9]
