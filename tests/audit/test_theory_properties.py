import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import entr

import leaktrace as lt
from leaktrace import audit, spread
from leaktrace.audit import theory
from leaktrace.audit.experiment import Experiment, gaussian_hosts

spread_out = st.floats(0, 6).map(lambda power: round(10**power))
sizes, dwrs = spread_out.map(lambda size: max(size, 2)), st.floats(0, 50)


@given(spread_out, dwrs, sizes)
def test_leakage_bounds_are_in_order(count, dwr_db, dimension):
    scheme = {"dwr_db": dwr_db, "dimension": dimension}
    lower, upper = theory.blind_leakage_bounds(count, **scheme)
    known = theory.leakage(count, dwr_db=dwr_db)
    assert 0 <= lower <= upper + 1e-9 <= known + 2e-9
    assert dimension * (known - lower) <= theory.loss_bound(count, **scheme) + 1e-9 * count
    assert 0 < theory.fair_user_rate(**scheme) <= math.log(2) + 1e-12
    assert theory.iss_leakage_bound(count, **scheme, rejection=0) == pytest.approx(known)


@given(spread_out, dwrs, sizes)
def test_no_correlation_passes_its_bound(count, dwr_db, dimension):
    scheme = {"dwr_db": dwr_db, "dimension": dimension}
    exact, later = theory.mmse_correlation([count, 2 * count], **scheme)
    assert 0 < exact < later + 1e-9
    assert exact - 1e-9 <= theory.correlation_bound(count, **scheme) <= 1


@settings(max_examples=settings().max_examples // 5)
@given(st.integers(8, 200), st.floats(5, 20), st.integers(8, 60))
def test_simulation_meets_the_exact_mean_and_stays_under_the_bound(count, dwr_db, dimension):
    scheme = spread.AdditiveSS(dimension=dimension, dwr_db=dwr_db)
    experiment = Experiment(scheme, gaussian_hosts(scheme))
    known, blind = (list(experiment.correlations(name, count, 60)) for name in ("mmse", "pca"))
    margin = 4 * np.std(known) / math.sqrt(60)
    exact = theory.mmse_correlation(count, dwr_db=dwr_db, dimension=dimension)
    # The simulated carriers have a fixed length and |ρ| is scored, which both help a little.
    assert np.mean(known) == pytest.approx(exact, abs=margin + 0.5 / dimension)
    bound = theory.correlation_bound(count, dwr_db=dwr_db, dimension=dimension)
    assert max(np.mean(known), np.mean(blind)) < bound + margin


@pytest.mark.parametrize(
    ("dwr_db", "rejection", "method"), [(18, 0.3, "pca"), (23, 0.9, "least-variance")]
)
def test_pca_forecast_matches_simulation(dwr_db, rejection, method):
    parameters = {"dwr_db": dwr_db, "dimension": 200, "rejection": rejection}
    scheme = spread.ImprovedSS(**parameters)
    measured = list(Experiment(scheme, gaussian_hosts(scheme)).correlations(method, 600, 10))
    assert np.mean(measured) == pytest.approx(theory.pca_correlation(600, **parameters), abs=0.02)


def test_a_million_dimensions_give_the_limits():
    counts = np.array([1, 100, 10**4, 10**8])
    scheme, limit = {"dwr_db": 20, "dimension": 10**6}, np.sqrt(counts / (counts + 100))
    assert np.allclose(theory.mmse_correlation(counts, **scheme), limit, rtol=1e-5)
    assert np.allclose(
        theory.correlation_bound(counts, **scheme), 1 - (1 - limit**2) / 2, rtol=1e-5
    )
    assert np.allclose(theory.loss_bound(counts, **scheme), math.log(2))
    known = theory.leakage(counts, dwr_db=20)
    assert np.allclose(theory.blind_leakage_bounds(counts, **scheme), known, atol=1e-6)


def test_long_sums_match_adding_every_term():
    index, snr = np.arange(2, 200_001), 10**-4
    tau = (index * snr + 1) / ((index - 1) * snr**2 + index * snr + 1)
    error = tau ** (100_000 / 2) / 2
    exact = math.log(2) + np.sum(entr(error) + entr(1 - error))
    assert theory.loss_bound(200_000, dwr_db=40, dimension=100_000) == pytest.approx(
        exact, rel=1e-8
    )


def test_tradeoff_ends_with_no_rate_but_some_leakage():
    curve = theory.tradeoff("improved", dwr_db=25, dimension=200)
    assert (np.diff(curve.leakage) > 0).all()
    assert 0 < curve.rate.argmax() < len(curve.rate) - 1
    assert curve.rate[-1] == pytest.approx(0, abs=1e-12)


def test_metrics_forgive_sign_order_and_basis():
    plane, tilted = [[1, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 0.6, 0.8]]
    assert audit.chordal_distance(plane, tilted) == pytest.approx(0.8)
    assert audit.chordal_distance(plane, tilted, normalised=True) == pytest.approx(0.5656854249)
    assert audit.correlation([[0, -3, 0], [2, 0, 0]], tilted) == pytest.approx(0.8)
    assert audit.subspace_correlation([[1, 1, 0], [1, -2, 0]], plane) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.leakage(-1, dwr_db=20), "observations must be at least 0"),
        (lambda: theory.leakage(1, dwr_db=[20, np.nan]), "DWR"),
        (lambda: theory.leakage(1, dwr_db=20, attenuation=0.2), "between 0 and 0.1,"),
        (lambda: theory.iss_leakage_bound(1, dwr_db=25, dimension=100, rejection=0.6), "0.5623"),
        (lambda: theory.correlation_bound(1, dwr_db=25, dimension=1), "dimension"),
        (lambda: audit.correlation([1, 0], [1, 0, 0]), "alike"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(lt.InputError, match=cause):
        call()
