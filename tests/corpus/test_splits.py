import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.corpus.splits import all_but_one, related_rows, split_rows


def test_texts_are_related_whatever_their_case_spacing_and_punctuation():
    texts = ["Great!", " great", ["great"], "poor", "", None, "", ":)", ":)", ":(", "好。", "好"]
    assert related_rows(texts).tolist() == [0, 0, 0, 1, 2, 3, 4, 5, 5, 6, 7, 7]


def test_relation_passes_through_texts_and_groups():
    related = related_rows(["a", "b", "b", "c", "d", "e"], ["x", "x", "y", "y", None, None])
    assert related.tolist() == [0, 0, 0, 0, 1, 2]


def test_several_columns_name_one_group():
    pairs = pd.DataFrame({"user": ["a", "a", "b", "a"], "item": ["x", "y", "x", "x"]})
    assert related_rows(groups=pairs).tolist() == [0, 1, 2, 0]


@given(st.lists(st.integers(0, 12), min_size=3).filter(lambda g: len(set(g)) > 2), st.integers(0))
def test_a_split_uses_each_row_once_and_cuts_no_group(groups, seed):
    parts = split_rows(groups, (0.8, 0.1, 0.1), seed)
    assert sorted(np.concatenate(parts)) == list(range(len(groups)))
    assert all(len(part) for part in parts)
    assert sum(len(set(np.take(groups, part))) for part in parts) == len(set(groups))


def test_shares_are_exact_for_unrelated_rows_and_depend_on_the_seed():
    first, again, other = (split_rows(1000, (0.8, 0.1, 0.1), seed) for seed in (0, 0, 1))
    assert [len(part) for part in first] == [800, 100, 100]
    assert np.array_equal(first[1], again[1])
    assert not np.array_equal(first[1], other[1])


@pytest.mark.parametrize("seed", range(10))
def test_a_huge_group_does_not_swamp_a_small_part(seed):
    groups = np.r_[np.zeros(400, int), np.arange(1, 601)]
    assert [len(part) for part in split_rows(groups, (0.8, 0.1, 0.1), seed)] == [800, 100, 100]


def test_all_but_one_takes_one_review_of_each_prolific_user():
    users = np.array(["a"] * 12 + ["b"] * 10 + ["c"] * 9)
    train, test = all_but_one(users)
    assert list(users[test]) == ["a", "b"]
    assert sorted([*train, *test]) == list(range(31))


def test_overlapping_phrases_are_related():
    texts = ["one two three four", "x", "zero one two three", "two one three", "three four x"]
    assert list(related_rows(texts, overlap=3)) == [0, 1, 0, 2, 3]


@pytest.mark.parametrize(
    ("related", "shares", "message"),
    [([0, 0], (0.5, 0.5), "there is 1"), (9, (0.5, 0.4), "add up to 1"), (9, (1, 0), "positive")],
)
def test_impossible_splits_are_refused(related, shares, message):
    with pytest.raises(ValueError, match=message):
        split_rows(related, shares)
