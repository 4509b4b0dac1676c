"""The formulas against values computed apart, most with 40-digit arithmetic."""

import numpy as np
from numpy.testing import assert_allclose

from leaktrace.audit import theory


def check(actual, expected):
    assert_allclose(actual, expected, rtol=1e-8)


def test_posterior():
    rows = [[1, -2], [0.5, 0.25], [-1.5, 3]]
    mean, variance = theory.posterior(rows, [1, 0, 0], host_variance=2, carrier_variance=0.5)
    check([*mean, variance], [0.2857142857, -0.75, 0.2857142857])


def test_additive_with_known_messages():
    table = [
        (20, 1, 0.009900990099, -0.8886217252, 0.004975165427),
        (20, 500, 0.001666666667, -1.779526294, 0.8958797346),
        (25, 1000, 0.0007597469266, -2.172324052, 0.7130312195),
        (30, 10000, 9.090909091e-05, -3.233886743, 1.198947636),
    ]
    dwr, count, error, equivocation, leakage = np.transpose(table)
    check(theory.equivocation(count, dwr_db=dwr), equivocation)
    check(theory.leakage(count, dwr_db=dwr), leakage)
    check(theory.error_bound(equivocation), error)


def test_additive_without_messages():
    table = [
        (10, 10, 20, 0.3736033774, 0.2303230957, 0.3219603063),
        (100, 20, 2, 0.003293702056, 0.003244925901, 0.3352581951),
        (100, 20, 100, 0.2104126898, 0.1396059513, 0.3352581951),
        (100, 25, 500, 0.2312490926, 0.08416725712, 0.136746964),
        (1000, 20, 200, 0.5469442322, 0.5319595992, 0.6908330542),
    ]
    size, dwr, count, upper, lower, rate = np.transpose(table)
    check(theory.blind_leakage_bounds(count, dwr_db=dwr, dimension=size), (lower, upper))
    check(theory.fair_user_rate(dwr_db=dwr, dimension=size), rate)


def test_loss_bound():
    table = [
        (10, 10, 20, 13.48064308),
        (100, 20, 2, 1.386282406),
        (100, 20, 100, 68.16883008),
        (100, 25, 500, 345.4935159),
        (1000, 20, 200, 48.86878243),
    ]
    size, dwr, count, loss = np.transpose(table)
    check(theory.loss_bound(count, dwr_db=dwr, dimension=size), loss)


def test_attenuated():
    table = [
        (25, 0.0, 100, -1.596677779, 0.1373849462),
        (25, 0.03, 100, -1.734485169, 0.1077321224),
        (20, 0.05, 1000, -2.143045531, 1.115557935),
    ]
    dwr, gamma, count, equivocation, leakage = np.transpose(table)
    check(theory.equivocation(count, dwr_db=dwr, attenuation=gamma), equivocation)
    check(theory.leakage(count, dwr_db=dwr, attenuation=gamma), leakage)


def test_improved():
    table = [
        (100, 25, 0.5, 1, 0.003500868467, 0.003500868467),
        (100, 25, 0.5, 100, 0.003500868467, 0.349031976),
        (500, 20, 0.9, 500, 0.007794973668, 2.631261437),
        (200, 15, 0.5, 10000, 0.01660301457, 18.73369641),
    ]
    size, dwr, share, count, one, many = np.transpose(table)
    scheme = {"dwr_db": dwr, "dimension": size, "rejection": share}
    check(theory.iss_leakage_bound(1, **scheme), one)
    check(theory.iss_leakage_bound(count, **scheme), many)


def test_correlation():
    table = [
        (100, 25, 1, -87.29103759, 0.05586627035, 0.5030966316),
        (100, 25, 100, -100.8423684, 0.4882889464, 0.6220993544),
        (100, 25, 1000, -158.0073716, 0.8705721492, 0.8809215202),
        (100, 25, 10000, -259.9813879, 0.9844001266, 0.9848242064),
        (500, 20, 500, -1289.494924, 0.9127182883, 0.9168188468),
        (1000, 20, 5000, -3996.846149, 0.9901378166, 0.9902057859),
        (10, 20, 1000, -8.360256091, 0.9482153739, 0.9588953636),
        (100, 20, 1000000, -543.3977828, 0.9999494936, 0.9999505049),
    ]
    size, dwr, count, entropy, exact, bound = np.transpose(table)
    check(theory.direction_equivocation(count, dwr_db=dwr, dimension=size), entropy)
    check(theory.mmse_correlation(count, dwr_db=dwr, dimension=size), exact)
    check(theory.correlation_bound(count, dwr_db=dwr, dimension=size), bound)


def test_cost_surfaces():
    table = [
        (200, 15, 0.5, 0.3, 6.32455532, 24.89553953, 27.2557122, 5.938925761e-05, 0.01841133076),
        (200, 15, 0.5, 1, 6.32455532, 6.26205532, 6.19955532, 0.1188027873, 1.961835295),
        (200, 21, 0.5, 0.9, 1.588656469, 2.029568811, 2.022991176, 0.001626801064, 0.03056013694),
        (500, 20, 0, 0.7, 6.0, 14.2025, 18.3025, 0.007153244826, 0.4359395012),
    ]
    size, dwr, share, rho, variance, cm, blind_cm, blind_ica, informed_ica = np.transpose(table)
    scheme = {"dwr_db": dwr, "dimension": size, "rejection": share}
    check(theory.projected_variance(1, **scheme), variance)
    check(theory.cm_cost(rho, **scheme, blind=False), cm)
    check(theory.cm_cost(rho, **scheme), blind_cm)
    check(theory.blind_ica_cost(rho, **scheme), blind_ica)
    check(theory.informed_ica_cost(rho, **scheme), informed_ica)


def test_constant_norm_cost():
    table = [
        (200, 17, 0.8, 3, 0.3552839408),
        (200, 17, 0.7, 2, 1.148588867),
        (200, 21, 0.7, 2, 0.283916329),
    ]
    for size, dwr, share, carriers, cost in table:
        scheme = {"dwr_db": dwr, "dimension": size, "rejection": share, "carriers": carriers}
        check(theory.cm_cost(1, **scheme, blind=False), cost)


def test_limits_of_pca_and_cm():
    check(
        theory.pca_dwr_limit(dimension=[200, 500], rejection=[0.5, 0.9]), [23.01029996, 24.43697499]
    )
    check(theory.cm_dwr_limit(0.9, dimension=[20, 1000]), [1.026623419, 18.01632346])
    rho = np.linspace(0, 1, 10_001)
    for blind, lowest in (False, 0.632455532), (True, 0.7745966692):
        costs = theory.cm_cost(rho, dwr_db=20, dimension=500, blind=blind)
        assert_allclose(rho[costs.argmin()], lowest, atol=1e-4)
