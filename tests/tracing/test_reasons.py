"""What a verdict says besides its names: why there are none, and whether there are more."""

import numpy as np
import pytest

import leaktrace as lt
from leaktrace.tracing import Distortion, Scenario, mark_presence
from leaktrace.tracing.decode.presence import PRESENCE_LEVEL


def code_for(users, length, seed=1):
    return lt.Codebook.tardos(lt.Key.from_seed(seed), users, length)


def unlisted_copy(code, random, noise=0.3):
    signs = np.where(random.random(code.length) < code.biases, 1.0, -1.0)
    return signs + random.normal(0, noise, code.length)


def first(soft, count):
    return np.where(np.arange(len(soft)) < count, soft, np.nan)


@pytest.mark.parametrize("read", [0, 1, 30])
def test_a_short_leak_is_too_short_to_tell_and_the_length_asked_for_is_enough(read):
    code, random = code_for(10, 400), np.random.default_rng(0)
    verdict = lt.decode(code, first(unlisted_copy(code, random), read), values="soft")
    assert (verdict.outcome, verdict.reason, verdict.colluders) == ("inconclusive", "too-short", 0)
    enough = read + verdict.shortfall.positions

    def shown(count):
        leaks = (first(unlisted_copy(code, random), count) for _ in range(200))
        return np.mean([mark_presence(code.biases, soft) <= PRESENCE_LEVEL for soft in leaks])

    assert shown(enough) > 0.95
    assert shown(enough // 2) < 0.8
    unmarked = lt.decode(code, first(random.normal(size=400), enough + 20))
    assert (unmarked.outcome, unmarked.reason, unmarked.shortfall) == ("no-mark", "unmarked", None)


def test_what_counts_is_the_biases_of_the_positions_read():
    code, noise = code_for(10, 1000), np.random.default_rng(0).normal(size=1000)
    ranks = np.abs(code.biases - 0.5).argsort().argsort()
    assert lt.decode(code, np.where(ranks < 200, noise, np.nan)).reason == "too-short"
    assert lt.decode(code, np.where(ranks >= 930, noise, np.nan)).reason == "unmarked"
    even = lt.Codebook.tardos(lt.Key.from_seed(1), 10, 1000, biases=np.full(1000, 0.5))
    assert (lt.decode(even, noise).outcome, lt.decode(even, noise).reason) == (
        "inconclusive",
        "no-lean",
    )


def test_a_strangers_copy_is_told_from_a_mix_as_far_as_it_can_be():
    random = np.random.default_rng(0)
    few, many = code_for(5, 1024), code_for(3000, 1024)
    verdict = lt.decode(few, unlisted_copy(few, random))
    assert (verdict.outcome, verdict.reason, verdict.colluders) == (
        "inconclusive",
        "not-on-record",
        1,
    )
    assert lt.decode(few, unlisted_copy(few, random, noise=1.5)).reason == "not-on-record"
    assert lt.decode(many, unlisted_copy(many, random)).reason == "mixed-or-not-on-record"


@pytest.mark.parametrize("attack", ["uniform", "average", "majority", "coin-flip"])
@pytest.mark.parametrize(("users", "colluders", "snr_db"), [(3, 3, -12), (6, 6, -5), (12, 12, 0)])
def test_users_on_record_are_not_taken_for_unlisted_ones(attack, users, colluders, snr_db):
    scenario = Scenario(users, 512, colluders, attack, Distortion(snr_db), max_colluders=5)
    for number in range(3):
        trial = scenario.trial(1, number)
        assert lt.decode(trial.code, trial.soft, 1e-12).reason != "not-on-record"


def test_one_leaker_under_uneven_noise_has_no_accomplice():
    random = np.random.default_rng(0)
    for seed in range(20):
        code = code_for(50, 512, seed)
        strength = random.random(512) < 0.6 if seed % 2 else random.exponential(size=512)
        soft = (2.0 * code.codewords(0) - 1) * strength + random.normal(0, 0.2, 512)
        verdict = lt.decode(code, soft)
        assert (verdict.accused, verdict.colluders, verdict.unnamed_remain) == ([0], 1, False)
        assert not verdict.unequal_shares


@pytest.mark.parametrize("attack", ["uniform", "average", "unequal-average"])
def test_accomplices_who_cannot_be_named_are_still_suggested(attack):
    trials = (
        Scenario(1000, 500, 5, attack, Distortion(5 if "average" in attack else 10)).trial(1, n)
        for n in range(12)
    )
    verdicts = [lt.decode(trial.code, trial.soft) for trial in trials]
    partial = [verdict.unnamed_remain for verdict in verdicts if 0 < len(verdict.accused) < 5]
    assert sum(partial) >= max(3, 0.75 * len(partial))
