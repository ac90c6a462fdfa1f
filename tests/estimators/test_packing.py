import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from opinionlab.estimators.saving.packing import pack, unpack


def through_json(value):
    arrays = []
    return unpack(json.loads(json.dumps(pack(value, arrays))), arrays)


atoms = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(
    atoms | st.frozensets(atoms) | st.sets(atoms),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(atoms, inner),
    max_leaves=8,
)


@given(values)
def test_plain_values_keep_their_types(value):
    back = through_json(value)
    assert back == value
    assert type(back) is type(value)


def test_numpy_scipy_and_pandas_values_come_back():
    plain = [np.int64(3), np.float32(0.5), np.True_, range(1, 9, 2), Path("a/b")]
    assert through_json(plain) == plain
    words = np.array([["a", "好"], ["", "d"]], dtype=object)
    assert np.array_equal(through_json(words), words)
    assert (through_json(sparse.eye_array(3)).toarray() == np.eye(3)).all()
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": [0.5, np.nan], "d": ["u", "v"]})
    for table in (frame, frame.set_index("b"), frame.set_index(["a", "b"])):
        pd.testing.assert_frame_equal(through_json(table), table)
        pd.testing.assert_series_equal(through_json(table["c"]), table["c"])


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_random_generators_go_on_where_they_were(make):
    rng = make(5)
    rng.random(3)
    assert through_json(rng).random() == rng.random()
