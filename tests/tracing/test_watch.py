import itertools

import numpy as np
import pytest

import leaktrace as lt
from leaktrace.tracing import ATTACKS, Distortion
from leaktrace.tracing.watch.factors import SIZE_WEIGHTS, slopes
from leaktrace.tracing.watch.martingales import Martingales, start_weights
from leaktrace.tracing.watch.watch import shares


def tardos(users=2000, length=1024, seed=1):
    return lt.Codebook.tardos(lt.Key.from_seed(seed), users, length, 4, threads=1)


def leak(code, pirates, seed=0):
    random = np.random.default_rng(seed)
    return Distortion(10).apply(ATTACKS["uniform"](code.codewords(pirates), random), random).soft


def watched(code, soft, **options):
    watch = lt.Watch(code, **options)
    watch.add(np.arange(len(soft)), soft)
    return watch


def test_every_factor_is_positive_and_has_mean_one_whatever_the_others_hold():
    random = np.random.default_rng(0)
    for reading, bias in itertools.product((-0.998, 0.3, 0.998), (0.001, 0.4, 0.97)):
        chances = random.uniform(0.5, 1, 4)
        for others, user in itertools.product(itertools.product((0, 1), repeat=3), range(4)):
            zero, one = (
                1 + slopes(reading, bias, np.insert(others, user, x), chances)[user] * (x - bias)
                for x in (0.0, 1.0)
            )
            assert min(zero.min(), one.min()) > 0
            np.testing.assert_allclose((1 - bias) * zero + bias * one, 1, rtol=1e-12)


def test_all_weights_sum_to_at_most_one():
    many = np.arange(2_000_000)
    assert SIZE_WEIGHTS.sum() == pytest.approx(1)
    assert 0.999 < start_weights(many).sum() <= 1
    for first in (1, 1000):
        assert 0.99 < shares(many, first).sum() <= 1


@pytest.mark.parametrize("steps", [35, 47, 90])
def test_a_step_keeps_the_mean_even_of_a_leading_suspect(steps):
    """The whole decoder is run on both values of one symbol, which the leak does not follow."""
    code = tardos(12, 128)
    bits, soft, bias = code.codewords(np.arange(12)), leak(code, [0, 1]), code.biases[steps]
    for user in (0, 7):
        mean = 0.0
        for symbol, chance in ((0, 1 - bias), (1, bias)):
            bits[user, steps] = symbol
            martingales = Martingales(lt.Codebook.from_array(bits, code.biases), 1)
            for position in range(steps):
                martingales.step(position, soft[position])
            before = martingales.log_values[martingales.users == user].item()
            martingales.step(steps, soft[steps])
            after = martingales.log_values[martingales.users == user].item()
            mean += chance * np.exp(after - before)
        assert mean == pytest.approx(1, rel=1e-9)


def test_a_late_candidate_gets_the_martingale_that_they_would_have_had_all_along():
    code = tardos(12, 160)
    martingales = Martingales(code, 1)
    for position, value in enumerate(leak(code, [0, 1])):
        martingales.step(position, value)
    others = ~martingales._has_led
    assert others.any()
    afresh = martingales._from_start(code.packed(martingales.users[others]))
    np.testing.assert_allclose(afresh, martingales._log_by_size[others], atol=1e-9)


def test_innocents_are_named_no_more_often_than_allowed_when_the_leak_chases_suspects():
    """Each value is the symbol that would have suited the best-scoring user one step earlier."""
    wrong = 0
    for seed in range(60):
        code = tardos(20, 48, seed)
        bits, watch = code.codewords(np.arange(20)), lt.Watch(code, 0.3, values="soft")
        scores = np.zeros(20)
        for position in range(48):
            value = 2.0 * bits[scores.argmax(), position - 1] - 1 if position else 1.0
            scores += value * (bits[:, position] - code.biases[position])
            watch.add(position, value)
        wrong += bool(watch.accused)
    assert wrong <= 0.3 * 60


def test_colluders_are_named_however_the_symbols_are_batched_or_scaled():
    code = tardos()
    soft, order = leak(code, [5, 700, 1999]), np.random.default_rng(0).permutation(1024)[:800]
    whole, single = lt.Watch(code), lt.Watch(code)
    assert sorted(whole.add(order, soft[order])) == [5, 700, 1999]
    for position in order:
        single.add([position, position, order[0]], [np.nan, 1024 * soft[position], -5])
    assert (single.accused, single.bounds, single.symbols) == (whole.accused, whole.bounds, 800)
    assert max(whole.bounds) <= 1e-6


def test_a_viewer_who_joins_and_takes_over_is_named():
    code, grown = tardos(), tardos(3000)
    watch = watched(code, leak(code, [5])[:300])
    watch.extend(grown)
    assert watch.add(np.arange(300, 400), leak(grown, [2500])[300:400]) == [2500]
    assert watch.accused == [5, 2500]
    renumbered = lt.Codebook.tardos(lt.Key.from_seed(1), map(str, range(3000)), 1024, 4)
    for other in (code, tardos(3000, seed=2), renumbered):
        with pytest.raises(lt.InputError, match="same code"):
            watch.extend(other)


def test_a_bound_is_the_smallest_level_that_names():
    code = tardos()
    soft = leak(code, [5])[:64]
    [bound] = watched(code, soft).bounds
    assert watched(code, soft, false_accusation=bound * 1.001).accused == [5]
    assert watched(code, soft, false_accusation=bound * 0.999).accused == []


def test_bits_and_probabilities():
    code = tardos()
    bits = code.codewords(9)[:80]
    assert watched(code, bits).bounds == watched(code, 2.0 * bits - 1).bounds != []
    assert watched(code, np.append(2, bits[1:])).accused == [9]
    assert watched(code, 0.1 + 0.8 * bits, values="probabilities").accused == [9]
    with pytest.raises(lt.InputError, match="may be probabilities"):
        watched(code, 0.1 + 0.8 * bits)


@pytest.mark.parametrize(
    ("positions", "values"),
    [([0, -1], [1, 1]), (1024, 1), (0.5, 1), ([0, 1], [1]), ([0, 1], [1, np.inf]), (0, "1")],
)
def test_a_refused_call_changes_nothing(positions, values):
    watch = lt.Watch(tardos(10))
    with pytest.raises(lt.InputError):
        watch.add(positions, values)
    assert watch.symbols == 0


def test_users_who_share_an_imported_codeword_are_not_named(monkeypatch):
    # An import refuses most such codes, but a short one can pass.
    monkeypatch.setattr("leaktrace.tracing.code.import_checks.check_import", lambda *_: None)
    bits = np.random.default_rng(0).integers(0, 2, (100, 200))
    bits[7] = bits[3]
    code = lt.Codebook.from_array(bits, np.full(200, 0.5))
    assert [watched(code, 2.0 * bits[user] - 1).accused for user in (3, 4)] == [[], [4]]
