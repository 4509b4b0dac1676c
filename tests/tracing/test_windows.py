"""Colluders who take turns."""

import numpy as np
import pytest
from scipy import stats

import leaktrace as lt
from leaktrace.tracing.decode.pieces import Piece, one_by_one
from leaktrace.tracing.decode.turns import supplied
from leaktrace.tracing.decode.windows import Windows, runs
from leaktrace.tracing.soft import SoftSymbols


def turn_taking(code, pirates, turn, noise=0.3, seed=0):
    whose = np.arange(code.length) // turn % len(pirates)
    symbols = 2.0 * code.codewords(pirates)[whose, np.arange(code.length)] - 1
    return symbols + np.random.default_rng(seed).normal(0, noise, code.length), whose


def test_windows_name_pirates_whom_the_whole_leak_does_not():
    code = lt.Codebook.tardos(lt.Key.from_seed(1), users=20_000, length=1536)
    pirates = list(range(100, 1300, 100))
    soft, whose = turn_taking(code, pirates, 128)
    assert len(lt.decode(code, soft).accused) < 6
    assert sorted(lt.decode(code, soft, in_order=True).accused) == pirates
    present = supplied(code, one_by_one(SoftSymbols(soft)), pirates)
    assert (present == (whose == np.arange(12)[:, None])).mean() > 0.99


def test_a_short_part_of_a_long_film_is_named_and_placed():
    code = lt.Codebook.tardos(lt.Key.from_seed(2), users=100, length=2048)
    sources = [7] * 50 + [30] + [7] * 49
    noise = np.random.default_rng(0).normal(0, 3, (100, 2048))
    pieces = [Piece(row, np.ones(2048)) for row in 2.0 * code.codewords(sources) - 1 + noise]
    leak = [(code, Piece.joined(pieces).soft(2048))]
    assert lt.decode_pooled(leak).accused == [7]
    assert lt.decode_pooled(leak, in_order=[pieces]).accused == [7, 30]
    assert supplied(code, pieces, [7, 30]).tolist() == [[s == u for s in sources] for u in (7, 30)]


def test_everyone_in_an_average_supplies_all_of_it():
    code = lt.Codebook.tardos(lt.Key.from_seed(3), users=100, length=2048)
    mix = (2.0 * code.codewords([1, 2, 3, 4, 5]) - 1).mean(axis=0)
    noise = np.random.default_rng(0).normal(0, 2, (30, 2048))
    assert supplied(code, [Piece(mix + row, np.ones(2048)) for row in noise], [1, 2, 3]).all()


def test_window_p_values_hold_for_innocents():
    """The best of n users in w windows has a p-value under α / (n w) in at most α of leaks."""
    trials, level, failures = 150, 0.5, 0
    for seed in range(trials):
        code = lt.Codebook.tardos(lt.Key.from_seed(seed), users=2001, length=160)
        innocents = lt.Codebook.tardos(lt.Key.from_seed(seed), users=2000, length=160)
        windows = Windows(one_by_one(SoftSymbols(turn_taking(code, [2000], 160)[0])), code.biases)
        lowest = min((each.p_value for each in windows.test(innocents, 1).values()), default=1)
        failures += lowest * 2000 * len(windows) <= level
    assert 0 < failures <= stats.binom.ppf(0.999, trials, level)


@pytest.mark.parametrize("count", [1, 2, 64, 65, 300])
def test_every_turn_fills_most_of_some_run(count):
    found = runs(count, 64)
    assert all(0 <= run.start < run.stop <= count for run in found)
    for start in range(count - 64 if count > 64 else 0):
        assert any(abs(run.start - start) <= 8 and run.stop - run.start == 64 for run in found)


def test_a_marked_part_shows_in_an_unmarked_whole():
    code = lt.Codebook.tardos(lt.Key.from_seed(4), users=1, length=2048)
    rows = np.random.default_rng(0).normal(0, 2.5, (100, 2048))
    unmarked = Windows([Piece(row.copy(), np.ones(2048)) for row in rows], code.biases)
    rows[40] += 2.0 * code.codewords([0])[0] - 1
    pieces = [Piece(row, np.ones(2048)) for row in rows]
    whole = lt.tracing.mark_presence(code.biases, Piece.joined(pieces).soft(2048))
    assert whole > 1e-4 > 1e-9 > Windows(pieces, code.biases).presence(whole)
    assert unmarked.presence(1.0) > 1e-3
