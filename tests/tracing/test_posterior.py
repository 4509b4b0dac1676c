import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

import leaktrace as lt
from leaktrace import testing
from leaktrace.tracing import AttackModel, Distortion, Scenario, estimate_attack


def densities(model, soft):
    """Equations 17 and 18: a row for each count of ones."""
    shape = np.array(model.shape)[:, None]
    if model.fusion == "blend":
        return stats.norm.pdf(soft, model.gain * shape, model.noise)
    one, zero = (stats.norm.pdf(soft, sign * model.gain, model.noise) for sign in (1, -1))
    return shape * one + (1 - shape) * zero


def mixed_types(size):
    if size % 2:
        return AttackModel("copy", np.linspace(0, 1, size + 1), noise=1.5, gain=1.2)
    return AttackModel("blend", np.linspace(-1, 1, size + 1), noise=1.6)


@pytest.mark.parametrize("seed", range(3))
def test_marginals_match_exact_enumeration(seed):
    random = np.random.default_rng(seed)
    bits = random.integers(0, 2, (9, 14))
    soft = 2 * bits[:2].mean(axis=0) - 1 + random.normal(size=14)
    sets = [list(s) for size in range(1, 5) for s in itertools.combinations(range(9), size)]
    logs = [
        np.log(densities(mixed_types(len(s)), soft)[bits[s].sum(axis=0), range(14)]).sum()
        - math.log(math.comb(9, len(s)))
        for s in sets
    ]
    chances = softmax(logs)
    exact = [sum(p for s, p in zip(sets, chances, strict=True) if user in s) for user in range(9)]

    code = lt.Codebook.from_array(bits)
    found = lt.sample_posterior(code, soft, 100, 60_000, 4, model=mixed_types, max_colluders=4)
    np.testing.assert_allclose(found.marginals, exact, atol=0.012)
    np.testing.assert_allclose(found.sizes, np.bincount(list(map(len, sets)), chances), atol=0.012)


@given(testing.trials(), st.sampled_from(["blend", "copy"]), st.integers(1, 9), st.booleans())
def test_em_never_lowers_the_likelihood_that_it_reports(trial, fusion, size, symmetric):
    read = ~np.isnan(trial.soft)
    assume(trial.soft[read].any())
    model, steps = estimate_attack(
        trial.code, trial.soft, fusion, size, symmetric=symmetric, values="soft"
    )
    # Positions are worked in single precision.
    assert np.all(np.diff(steps) > -2e-5 * np.abs(steps).max() - 0.01)
    counts = stats.binom.pmf(np.arange(size + 1)[:, None], size, trial.code.biases[read])
    likelihoods = (counts * densities(model, trial.soft[read])).sum(axis=0)
    assume(likelihoods.min() > 1e-20)
    assert steps[-1] == pytest.approx(np.log(likelihoods).sum(), rel=1e-3, abs=0.05)


@pytest.mark.parametrize(
    ("attack", "fusion", "shape"),
    [
        ("majority", "copy", [0, 0, 0.5, 1, 1]),
        ("all-ones", "copy", [0, 1, 1, 1, 1]),
        ("average", "blend", [-1, -0.5, 0, 0.5, 1]),
        ("average2", "blend", [-1, 0, 0, 0, 1]),
    ],
)
def test_em_recovers_the_attack_at_any_scale(attack, fusion, shape):
    trial = Scenario(20, 20_000, 4, attack, Distortion(10), biases="arcsine").trial(1, 0)
    posterior = lt.sample_posterior(trial.code, 50 * trial.soft, symmetric=attack != "all-ones")
    model = posterior.models[3]
    if attack == "all-ones":
        # It never tosses a coin, so it is a blend as well.
        model = estimate_attack(trial.code, 50 * trial.soft, fusion, 4, symmetric=False)[0]
    assert model.fusion == fusion
    np.testing.assert_allclose(model.shape, shape, atol=0.12)
    assert (model.gain, model.noise) == pytest.approx((50, 50 * 10**-0.5), rel=0.04)
    assert set(np.flatnonzero(posterior.marginals > 0.95)) == set(trial.colluders)


def test_chains_differ_but_threads_do_not_matter():
    trial = Scenario(500, 256, 4, distortion=Distortion(2)).trial(2, 0)
    one, three = (lt.sample_posterior(trial.code, trial.soft, 20, 200, 3, 5, n) for n in (1, 3))
    assert np.array_equal(one.coalitions, three.coalitions)
    assert not np.array_equal(one.coalitions[0], one.coalitions[1])


def pooled_test(size):
    """A pool is positive if anyone in it is a carrier, with some errors either way."""
    return AttackModel("copy", [0.05] + [0.9] * size, noise=0.3)


POOLS = np.random.default_rng(0).random((9, 14)) < 0.3


def test_a_pooled_test_that_is_all_negative_finds_no_carrier():
    code = lt.Codebook.from_array(POOLS)
    found = lt.sample_posterior(code, np.zeros(14), model=pooled_test)
    assert found.sizes[0] > 0.8
    assert found.marginals.max() < 0.2
    carrier = POOLS.sum(axis=1).argmax()
    positive = lt.sample_posterior(code, POOLS[carrier], model=pooled_test)
    assert (positive.sizes[0] < 0.01, positive.marginals.argmax()) == (True, carrier)
    assert lt.sample_posterior(code, np.zeros(14), model=pooled_test, empty_prior=0).sizes[0] == 0


@pytest.mark.parametrize("empty_prior", [None, 0.01])
def test_the_empty_coalition_has_the_weight_that_enumeration_gives_it(empty_prior):
    soft = np.where(POOLS[2] & (np.arange(14) < 8), 1.0, -1.0)
    empty = 1 / 4 if empty_prior is None else empty_prior
    sets = [list(s) for size in range(4) for s in itertools.combinations(range(9), size)]
    logs = [
        np.log(densities(pooled_test(len(s)), soft)[POOLS[s].sum(axis=0), range(14)]).sum()
        + math.log((1 - empty) / 3 / math.comb(9, len(s)) if s else empty)
        for s in sets
    ]
    exact = np.bincount(list(map(len, sets)), softmax(logs))
    options = {"model": pooled_test, "max_colluders": 3, "empty_prior": empty_prior}
    found = lt.sample_posterior(lt.Codebook.from_array(POOLS), soft, 100, 60_000, 2, **options)
    assert 0.01 < exact[0] < 0.9
    np.testing.assert_allclose(found.sizes, exact, rtol=0.1, atol=0.003)
