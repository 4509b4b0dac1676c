import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dctn

import leaktrace as lt
from leaktrace.spread import BlockLayout


def test_positions_follow_the_jpeg_zigzag():
    picture = np.random.default_rng(0).random((8, 16))
    order = [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32, 25]
    expected = [dctn(block, norm="ortho").ravel()[order] for block in np.hsplit(picture, 2)]
    assert np.allclose(BlockLayout(first=0, last=11, blocks=2).hosts(picture), [np.ravel(expected)])


@given(st.integers(16, 45), st.integers(16, 45), st.integers(1, 4), st.sampled_from([4, 8]))
def test_hosts_go_there_and_back_and_nothing_else_changes(height, width, blocks, size):
    rng = np.random.default_rng(height)
    layout, picture = (
        BlockLayout(first=2, last=9, blocks=blocks, size=size),
        rng.random((height, width)),
    )
    change = rng.standard_normal(layout.hosts(picture).shape)
    restored = layout.restore(picture, layout.hosts(picture) + change)
    assert np.allclose(layout.hosts(restored), layout.hosts(picture) + change)
    assert np.sum((restored - picture) ** 2) == pytest.approx(np.sum(change**2))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: BlockLayout(last=64), "within 0 to 63"),
        (lambda: BlockLayout().hosts(np.ones((16, 16))), "too small"),
        (lambda: BlockLayout().hosts(np.ones((64, 64, 3))), "grey"),
        (lambda: BlockLayout().restore(np.ones((64, 64)), np.ones((5, 200))), r"\(6, 200\)"),
    ],
)
def test_errors_name_the_cause(call, cause):
    with pytest.raises(lt.InputError, match=cause):
        call()
