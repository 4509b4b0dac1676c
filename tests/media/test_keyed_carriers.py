import numpy as np
import pytest

import leaktrace as lt
from leaktrace.spread.keyed_carriers import KeyedCarriers

STRENGTHS = np.random.default_rng(0).integers(0, 5, (30, 40))


def rows_of(key: lt.Key, count: int = 16) -> np.ndarray:
    return KeyedCarriers(key, count, STRENGTHS).synthesize(np.eye(count)).reshape(count, -1)


def test_each_marked_sample_has_one_carrier_and_energies_are_even():
    rows = rows_of(lt.Key.from_seed(1))
    assert np.array_equal(abs(rows).sum(axis=0), STRENGTHS.ravel() > 0)
    assert np.ptp(np.square(rows * STRENGTHS.ravel()).sum(axis=1)) <= STRENGTHS.max() ** 2


def test_correlating_is_the_transpose_of_synthesizing():
    key = lt.Key.from_seed(1)
    signals = np.random.default_rng(1).normal(size=(3, *STRENGTHS.shape))
    carriers, rows = KeyedCarriers(key, 16, STRENGTHS), rows_of(key)
    assert np.allclose(carriers.correlate(signals), signals.reshape(3, -1) @ rows.T)
    assert np.allclose(carriers.totals(signals[0]), abs(rows) @ signals[0].ravel())


def test_another_key_gives_unrelated_carriers():
    first, second = rows_of(lt.Key.from_seed(1)), rows_of(lt.Key.from_seed(2))
    assert abs(first @ second.T).max() < 0.2 * (first @ first.T).max()


def test_wrong_shapes_are_refused():
    carriers = KeyedCarriers(lt.Key.from_seed(1), 16, STRENGTHS)
    with pytest.raises(lt.InputError, match="16 symbols"):
        carriers.synthesize(np.ones(15))
    with pytest.raises(lt.InputError, match="shape"):
        carriers.correlate(np.ones((40, 30)))
