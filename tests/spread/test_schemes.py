import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp, ortho_group

import leaktrace as lt
from leaktrace import spread

seeds = st.integers(0, 2**32)


@st.composite
def schemes(draw):
    """Any scheme, with a mark that is strong enough to read."""
    dimension, carriers = draw(st.integers(6, 24)), draw(st.integers(2, 4))
    share = draw(st.floats(0.1, 1))
    common = {
        "dimension": dimension,
        "dwr_db": draw(st.floats(-25, -20)),
        "host_variance": draw(st.floats(0.01, 100)),
    }
    return draw(
        st.sampled_from(
            [
                spread.AdditiveSS(**common, carriers=carriers),
                spread.AttenuatedSS(**common, attenuation=share),
                spread.ImprovedSS(**common, rejection=share),
                spread.ImprovedSS(**common, rejection=share, carriers=carriers),
                spread.CircularISS(**common, rejection=1, carriers=carriers),
                spread.NaturalWatermarking(**common, carriers=carriers),
                spread.SpreadTransformDM(**common, compensation=0.6 + 0.4 * share),
                spread.BrokenArrows(**common, false_alarm=0.01),
                spread.ComesanaCone(**common, false_alarm=0.01),
            ]
        )
    )


def material(scheme, count, seed):
    rng = np.random.default_rng(seed)
    hosts = math.sqrt(scheme.host_variance) * rng.standard_normal((count, scheme.dimension))
    return hosts, rng.integers(0, 2, (count, scheme.carriers)), scheme.random_carriers(rng)


@given(schemes(), seeds)
def test_what_is_embedded_is_read(scheme, seed):
    hosts, bits, carriers = material(scheme, 50, seed)
    marked = scheme.embed(hosts, bits, carriers, seed)
    if hasattr(scheme, "detect"):
        assert scheme.detect(marked, carriers).all()
    else:
        assert np.array_equal(scheme.read(marked, carriers) > 0, bits)


@given(schemes(), seeds)
def test_embedding_commutes_with_rotation_and_ignores_carrier_length(scheme, seed):
    hosts, bits, carriers = material(scheme, 5, seed)
    turn = ortho_group.rvs(scheme.dimension, random_state=np.random.default_rng(seed))
    turned = scheme.embed(hosts @ turn, bits, 7 * carriers @ turn, seed)
    assert np.allclose(turned, scheme.embed(hosts, bits, carriers, seed) @ turn)


@given(schemes(), seeds)
def test_flipping_carriers_and_bits_together_changes_nothing(scheme, seed):
    hosts, bits, carriers = material(scheme, 5, seed)
    flipped = scheme.embed(hosts, 1 - bits, -carriers, seed)
    assert np.allclose(flipped, scheme.embed(hosts, bits, carriers, seed))


@pytest.mark.parametrize(
    "build",
    [
        lambda share, **common: spread.AdditiveSS(**common, carriers=2),
        lambda share, **common: spread.AttenuatedSS(**common, attenuation=0.3 * share),
        lambda share, **common: spread.ImprovedSS(**common, rejection=share),
        lambda share, **common: spread.ImprovedSS(**common, rejection=0.6 * share, carriers=3),
        lambda share, **common: spread.CircularISS(**common, rejection=0.7 * share),
        lambda share, **common: spread.NaturalWatermarking(**common),
        lambda share, **common: spread.SpreadTransformDM(**common, compensation=share),
        lambda share, **common: spread.BrokenArrows(**common, false_alarm=share / 2),
        lambda share, **common: spread.ComesanaCone(**common, false_alarm=share / 2),
    ],
)
@settings(max_examples=settings().max_examples // 5)
@given(st.floats(0.1, 1), st.floats(-3, 10), seeds)
def test_distortion_is_what_the_dwr_says(build, share, dwr_db, seed):
    scheme = build(share, dimension=12, dwr_db=dwr_db, host_variance=4)
    hosts, bits, carriers = material(scheme, 20_000, seed)
    changes = np.mean((scheme.embed(hosts, bits, carriers, seed) - hosts) ** 2, axis=1)
    assert scheme.distortion == pytest.approx(4 * 10 ** (-dwr_db / 10))
    assert abs(changes.mean() - scheme.distortion) < 5 * changes.std() / 20_000**0.5 + 1e-9


def test_iss_matches_equation_15():
    # s = (3, 4) with ν = 0.5 is a unit carrier with ν = 2.5. The paper's bit 0 is our bit 1.
    dwr_db = -10 * math.log10((2.5**2 + 0.5**2) / 2)
    scheme = spread.ImprovedSS(dimension=2, dwr_db=dwr_db, rejection=0.5)
    marked = scheme.embed([[1, 2], [1, 2], [-3, 0.5]], [1, 0, 1], [3, 4])
    assert np.allclose(marked, [[1.84, 3.12], [-1.16, -0.88], [-1.08, 3.06]])


def test_st_dm_matches_equation_49():
    # Δ = 8 for s = (3, 4) is 1.6 for a unit carrier; on a loud host its error is Δ² / 12.
    dwr_db = 10 * math.log10(1e4 * 2 / (0.5**2 * 1.6**2 / 12))
    scheme = spread.SpreadTransformDM(
        dimension=2, dwr_db=dwr_db, compensation=0.5, host_variance=1e4
    )
    marked = scheme.embed([[1, 2], [1, 2], [-3, 0.5]], [1, 0, 1], [3, 4])
    assert np.allclose(marked, [[0.94, 1.92], [1.18, 2.24], [-2.94, 0.58]])


@pytest.mark.parametrize(
    ("dimension", "dwr_db", "rejection", "carriers", "amplitude"),
    [
        (100, 25, 0.5, 1, 0.2573475588),
        (200, 17, 0.8, 3, 0.830767643),
        (200, 21, 0.7, 2, 0.5516595279),
    ],
)
def test_amplitude_shares_the_dwr_among_carriers(dimension, dwr_db, rejection, carriers, amplitude):
    scheme = spread.ImprovedSS(
        dimension=dimension, dwr_db=dwr_db, rejection=rejection, carriers=carriers
    )
    assert scheme.amplitude == pytest.approx(amplitude, rel=1e-8)


def test_circular_symbols_lie_evenly_on_a_circle():
    scheme = spread.CircularISS(dimension=8, dwr_db=0, rejection=1)
    hosts, bits, carriers = material(scheme, 4000, 0)
    x, y = scheme.read(scheme.embed(hosts, bits, carriers, 0), carriers).T
    assert np.allclose(np.hypot(x, y), scheme.amplitude * math.sqrt(2))
    assert ks_2samp(np.arctan2(y, x), np.linspace(-np.pi, np.pi, 4000)).pvalue > 0.01


def test_natural_watermarking_keeps_the_hosts_distribution():
    scheme = spread.NaturalWatermarking.undetectable(dimension=16)
    hosts, bits, carriers = material(scheme, 500, 0)
    marked = scheme.embed(hosts, bits, carriers)
    assert np.allclose(np.abs(marked @ carriers.T), np.abs(hosts @ carriers.T))


def test_cone_false_alarm_rate_and_geometry():
    common = {"dimension": 10, "dwr_db": 3, "false_alarm": 0.02}
    arrows, comesana = spread.BrokenArrows(**common), spread.ComesanaCone(**common)
    hosts, _, carriers = material(arrows, 50_000, 0)
    assert arrows.detect(hosts, carriers).mean() == pytest.approx(0.02, rel=0.1)
    deep, far = (scheme.embed(hosts, None, carriers) for scheme in (arrows, comesana))
    assert (arrows.read(deep, carriers) >= arrows.read(far, carriers) - 1e-12).all()
    assert np.var(far @ carriers.T) > np.var(deep @ carriers.T)


def test_additive_keeps_precision_and_reads_informed():
    rng = np.random.default_rng(0)
    host, mask = rng.standard_normal(6, np.float32), np.full(6, 2, np.float32)
    carriers = spread.DenseCarriers(np.eye(2, 6))
    copies = spread.embed(host, spread.antipodal([[1, 0], [0, 0]]), carriers, strength=mask)
    soft = spread.read(copies, carriers, host=host, weights=mask)
    assert copies.dtype == soft.dtype == np.float32
    assert np.allclose(soft, [[4, -4], [-4, -4]])


ISS = spread.ImprovedSS(dimension=4, dwr_db=0, rejection=0.5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda: spread.ImprovedSS(dimension=100, dwr_db=25, rejection=0.6),
            "between 0 and 0.5623",
        ),
        (
            lambda: spread.AttenuatedSS(dimension=9, dwr_db=20, attenuation=0.2),
            "between 0 and 0.1 ",
        ),
        (lambda: spread.AdditiveSS(dimension=9, dwr_db=math.nan), "DWR"),
        (
            lambda: spread.AdditiveSS(dimension=3, dwr_db=0, carriers=3),
            "carriers must be from 1 to 2",
        ),
        (lambda: spread.CircularISS(dimension=9, dwr_db=0, rejection=0, carriers=1), "at least 2"),
        (lambda: spread.NaturalWatermarking(dimension=100, dwr_db=21), "under 20 dB"),
        (lambda: spread.SpreadTransformDM(dimension=9, dwr_db=0, compensation=0), "compensation"),
        (lambda: spread.BrokenArrows(dimension=9, dwr_db=0, false_alarm=1), "false alarm"),
        (lambda: ISS.embed(np.ones((2, 5)), [0, 1], np.ones(4)), "4 samples"),
        (lambda: ISS.embed(np.ones((2, 4)), [0, 1, 1], np.ones(4)), "need bits of shape"),
        (lambda: ISS.embed(np.ones((2, 4)), [-1, 1], np.ones(4)), "0 or 1"),
        (lambda: ISS.embed(np.full((2, 4), np.nan), [0, 1], np.ones(4)), "NaN"),
        (lambda: ISS.read(np.ones((2, 4)), np.zeros(4)), "all zeros"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(lt.InputError, match=cause):
        call()
