"""The draws beside a search of the running sums, on whole numbers so that ties occur."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.inference.compiled.draws import FEW, draw_columns, draw_index, locate, uniform_at


@pytest.mark.parametrize("repeats", [1, FEW + 1])
@given(weights=st.lists(st.integers(0, 3), min_size=1, max_size=20))
def test_a_draw_is_the_first_running_sum_above_the_point(repeats, weights):
    weights = np.array(weights * repeats, float)
    running, points = weights.cumsum(), np.arange(0, weights.sum() + 1, 0.5)
    expected = np.searchsorted(running, points, "right").clip(max=len(weights) - 1)
    rests = points - (running - weights)[expected]
    assert [draw_index(weights, point) for point in points] == list(expected)
    assert [locate(weights, point) for point in points] == list(zip(expected, rests, strict=True))
    drawn = np.zeros(len(points), np.uint32)
    draw_columns(np.tile(running[:, None], len(points)), points, drawn)
    np.testing.assert_array_equal(drawn, expected)


def test_the_stream_is_splitmix64():
    outputs = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [uniform_at(np.uint64(0), i) * 2**53 for i in range(3)] == [x >> 11 for x in outputs]
