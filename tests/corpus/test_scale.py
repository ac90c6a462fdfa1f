import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.corpus.scale import score_scale

STARS = [5, 4, 5, 1, 3, 5, 2, 5, 4, np.nan]


@pytest.mark.parametrize(
    ("usual", "strays"),
    [
        *[(STARS, [stray]) for stray in (55, 99, 999, 45.5, -1, -9, -999)],
        (STARS * 3, [55, 999, -1]),
        (STARS, [-999] * 20),
        (STARS * 10, [11]),
        ([5, 1, 4], [999]),
        (range(11), [-1]),
        (range(101), [999]),
        (range(101), [-99]),
        (np.linspace(-4, 4, 50), [35]),
        (np.linspace(0, 1, 50), [7]),
        (np.linspace(1, 5, 400), [425.3]),
        (np.linspace(-4, 4, 400), [1733.33]),
        *[(STARS * 40, [stray]) for stray in (-2, -3, -5, -7)],
        ([0, 1] * 200, [10]),
        ([-1, 0, 1] * 100, [9]),
        ([*range(1, 8)] * 57, [22]),
        ([*range(1, 11)] * 10, [98] * 40),
    ],
)
def test_a_stray_score_is_refused_by_its_row_unless_the_range_admits_it(usual, strays):
    scores = np.array([*usual, *strays], float)
    with pytest.raises(
        ValueError, match=f"score {strays[0]} in row {len(usual) + 2} .*score_range"
    ):
        score_scale(scores, None, np.arange(len(scores)) + 2)
    assert score_scale(scores, (-999, 9999)) == (-999, 9999)


@given(data=st.data(), scale=st.sampled_from([(1, 5), (0, 10), (-4, 4), (-1, 1), (1, 7)]))
def test_no_skew_of_a_short_scale_is_refused(data, scale):
    values = np.arange(scale[0], scale[1] + 1)
    sizes = st.lists(st.sampled_from([1, 2, 500]), min_size=len(values), max_size=len(values))
    assert score_scale(np.repeat(values, data.draw(sizes))) == scale


@pytest.mark.parametrize(
    "scores",
    [
        [5] * 500 + [1],
        [1] * 500 + [5],
        [0] * 50 + [100],
        [*range(85, 101), 0],
        [-1, 0, 1, 2, 3, 3, 4, 4, 4, 4],
        [2, 10, 99],
        [0, 1, 3, 3, 5, 8, 8, 10, 12, 55],
        [4, 5] * 200 + [1],
        [1, 2] * 200 + [10],
        [0, 1, 2, 3, 4] * 80 + [-4],
        [-5] + [5] * 100,
        [*np.geomspace(0.01, 200, 100), 1500.5],
        [0] * 300 + [1] * 60 + [2] * 20 + [3, 3, 4, 5, 7, 12, 60],
    ],
)
def test_real_scales_are_taken_as_they_are(scores):
    assert score_scale(scores) == (min(scores), max(scores))
