"""The vector type beside NumPy."""

import numpy as np
import pytest
from numba import TypingError, njit

from opinionlab.inference.compiled.lanes import (
    LANES,
    as_lanes,
    as_table,
    count_at_most,
    lane_sum,
    load,
    running_sums,
    store,
)


@njit
def calculate(floats, integers, out):
    x, n = load(floats, 1), load(integers, 0)
    store(out, 0, (n - x) / (0.25 + x) * 3)
    store(out, 1, as_lanes(n, out[0, 0]) + as_lanes(2, out[0, 0]))
    store(out, 2, running_sums(x))
    return lane_sum(x), count_at_most(x, 4.5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanes_calculate_as_arrays_do(dtype):
    x, n = np.array([3, 1, 4.5, 1, 5, 9, 2, 6], dtype), np.arange(-3, 5, dtype=np.int32)
    out = np.zeros((3, LANES), dtype)
    assert calculate(np.stack([-x, x]), n[None], out) == (31.5, 5)
    np.testing.assert_array_equal(out, [(n.astype(dtype) - x) / (0.25 + x) * 3, n + 2, x.cumsum()])


def test_two_precisions_do_not_mix():
    with pytest.raises(TypingError):
        njit(lambda a, b: lane_sum(load(a, 0) + load(b, 0)))(np.ones((1, 8)), np.ones((1, 8), "f4"))


def test_a_table_is_padded_and_starts_on_a_cache_line():
    values = np.arange(1, 21).reshape(2, 10)
    table = as_table(values, 2, np.float32)
    assert table.shape == (4, LANES) and table.ctypes.data % 64 == 0
    np.testing.assert_array_equal(table.reshape(2, -1), np.pad(values, [(0, 0), (0, 6)]))
