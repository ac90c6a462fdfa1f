from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.corpus.biterms import biterms, count_biterms
from opinionlab.corpus.documents import Documents, starts_of
from opinionlab.corpus.stop_words import STOP_WORDS
from opinionlab.corpus.texts import are_token_lists
from opinionlab.corpus.tokens import from_counts, tokenize


def words(text):
    return tokenize([text], stop_words=STOP_WORDS, negation=True, symbols=True).lists()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is NOT good. Best ever", ["not", "not_good", "best", "ever"]),
        ("I didn’t like it, but fine", ["didn't", "not_like", "but", "fine"]),
        ("great!!! :) http://a.b/c @me", ["great", "!", ":)"]),
        ("Très déçu, очень плохо", ["très", "déçu", "очень", "плохо"]),
        ("很好吃 ok", ["很好", "好吃", "ok"]),
        ("बहुत अच्छा", ["बहुत", "अच्छा"]),
        (None, []),
    ],
)
def test_tokens_keep_what_carries_opinion(text, expected):
    assert words(text) == expected


@given(st.lists(st.text() | st.sampled_from(["not", "good no", "never ."]), min_size=1, max_size=6))
def test_a_texts_tokens_do_not_depend_on_the_others(texts):
    together = tokenize(texts, stop_words=STOP_WORDS, negation=True, symbols=True).lists()
    assert together == [words(text) for text in texts]


def test_token_lists_are_left_alone():
    assert tokenize([["The", "a b"], []], stop_words=STOP_WORDS).lists() == [["The", "a b"], []]


def test_weights_are_not_taken_for_counts():
    with pytest.raises(ValueError, match="tf-idf"):
        from_counts(np.array([[0.5]]))


@given(st.lists(st.lists(st.integers(0, 3), max_size=7), min_size=1), st.none() | st.integers(1, 4))
def test_biterms_are_the_pairs_within_the_window(lists, window):
    flat = np.array([word for words in lists for word in words], np.int32)
    documents = Documents(flat, starts_of([len(words) for words in lists]))
    made = biterms(documents, window)
    for number, words in enumerate(lists):
        near = [(i, j) for i, j in combinations(range(len(words)), 2) if j - i <= (window or 9)]
        expected = [[words[i], words[j]] for i, j in near or [(0, 0)] * len(words)]
        assert made.take([number]).words.tolist() == expected
    np.testing.assert_array_equal(count_biterms(documents, window), made.lengths)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("not good", ["not_good"]),
        ("don’t like, fine", ["not_like", "fine"]),
        ("no fun but cheap", ["not_fun", "cheap"]),
        ("not bad. great", ["not_bad", "great"]),
    ],
)
def test_a_stop_list_removes_negators_but_not_negation(text, expected):
    stop_words = ["Not", "no", "don't", "but", ".", ","]
    assert tokenize([text], stop_words=stop_words, negation=True).lists() == [expected]


ROWS = [
    ("Not cheap", ["not", "not_cheap"]),
    (["I would not.", "Great"], ["would", "not", "great"]),
    (np.array(["the sound of this one is fine"]), ["sound", "one", "fine"]),
    (["好吃。"], ["好吃"]),
    (["new york"], ["new york"]),
    (["The", "end."], ["The", "end."]),
    (("washington d.c.", "st. louis", "great"), ["washington d.c.", "st. louis", "great"]),
    (None, []),
    ("", []),
]


@given(st.lists(st.sampled_from(ROWS), min_size=1, max_size=6))
def test_each_row_is_text_or_tokens_whatever_the_others_are(pairs):
    rows, expected = zip(*pairs, strict=True)
    tokens = tokenize(rows, stop_words=STOP_WORDS, negation=True)
    assert tokens.lists() == list(expected)
    assert len(set(tokens.terms)) == len(tokens.terms)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([["new york"], ["pizza", "great"], ["los angeles", "taco"]], True),
        ([["very good", "good food"], ["too salty", "salty soup"]], True),
        ([["good"], ["bad"]], True),
        ([["great cable"], ["bad"], [None]], False),
        ([["great food", "nice staff"], ["cold soup"]], False),
        (["good", "bad"], False),
    ],
)
def test_a_corpus_says_whether_its_lists_hold_tokens(rows, expected):
    assert are_token_lists(rows) is expected
