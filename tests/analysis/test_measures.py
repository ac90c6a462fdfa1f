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


def test_the_offsets_head_finds_planted_class_effects_in_one_review_a_user():
    rng, n = np.random.default_rng(0), 3000
    classes, items, bias = (
        np.eye(2)[rng.integers(2, size=n)],
        rng.integers(30, size=n),
        rng.normal(size=30),
    )
    scores = classes @ [1, -1] + bias[items] + rng.normal(0, 0.3, n)
    head = ratings.fit_offsets(
        ratings.Ratings(np.arange(n), items, scores), (classes, np.ones((30, 1)))
    )
    assert np.abs(head["user_classes"][:-1] - classes @ [1, -1]).max() < 0.1
    assert np.corrcoef(head["item_offset"][:-1], bias)[0, 1] > 0.99
