from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from opinionlab.analysis import calibration, ratings
from opinionlab.analysis.measures import coherence, errors, h_score
from opinionlab.corpus.tokens import tokenize


def test_mape_leaves_out_scores_of_zero():
    assert errors([0, 2, 4], [1, 3, 2]) == pytest.approx(
        {"rmse": 2**0.5, "mae": 4 / 3, "mape": 0.5}
    )


def test_coherence_by_hand_and_with_absent_words():
    corpus = tokenize(["a b", "a b", "a c", "d"])
    table = coherence([["a", "b", "absent"], ["c", "d"]], corpus)
    assert table.iloc[0].tolist() == pytest.approx([0, np.log(4 / 3) / np.log(2), 1])
    assert table["npmi"][1] == -1
    with pytest.raises(ValueError, match="two words"):
        coherence([["a", "absent"]], corpus)


@given(st.integers(0, 2**32))
def test_the_h_score_equals_the_sum_over_pairs(seed):
    shares = np.vstack(
        [np.random.default_rng(seed).dirichlet(np.ones(3), 8), np.eye(3) * 0.7 + 0.1]
    )
    pairs = [(entropy(p, q), p.argmax() == q.argmax()) for p, q in permutations(shares, 2)]
    distances, within = map(np.array, zip(*pairs, strict=True))
    assert h_score(shares) == pytest.approx(distances[within].mean() / distances[~within].mean())


def test_too_few_errors_give_the_whole_scale():
    assert np.ravel(calibration.interval(np.array([0.4]), np.full(8, 0.1), 0.9)).tolist() == [0, 1]
    assert np.ravel(calibration.interval(np.array([0.4]), np.full(9, 0.1), 0.9))[0] > 0.3


def test_the_head_learns_class_effects_from_the_classes_that_leave_a_review_out():
    rng, n = np.random.default_rng(0), 3000
    classes, rows = np.eye(2)[np.arange(500) % 2], np.arange(n)
    users, items = rows % 500, rng.integers(30, size=n)
    known = ratings.Ratings(users, items, classes[users] @ [0.2, -0.2] + rng.normal(size=n))
    for left_out, learned in ((classes[users], True), (np.full((n, 2), 0.5), False)):
        both = (classes, np.ones((30, 1))), lambda _, users=left_out: (users, np.ones((n, 1)))
        head = ratings.fit_offsets_and_classes(known, *both, rows)
        assert (head["user_classes"][0] > 0.1) == learned


def test_copies_of_a_review_count_once():
    rng = np.random.default_rng(0)
    known = ratings.Ratings(*rng.integers(20, size=(2, 200)), rng.normal(size=200))
    rows = np.repeat(np.arange(200), rng.integers(1, 6, size=200))
    repeated = ratings.Ratings(*(column[rows] for column in known))
    once = ratings.fit_offsets(known, (20, 20), np.arange(200))[0]
    np.testing.assert_allclose(
        ratings.fit_offsets(repeated, (20, 20), rows)[0]["user_offset"], once["user_offset"]
    )
