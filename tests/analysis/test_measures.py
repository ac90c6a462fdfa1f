from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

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
