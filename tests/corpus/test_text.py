from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.corpus.biterms import biterms, count_biterms
from opinionlab.corpus.lexicon import match_lexicon, polarities
from opinionlab.corpus.tokens import STOP_WORDS, from_counts, tokenize
from opinionlab.corpus.vocabulary import Documents, starts_of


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


def test_the_lexicon_report_says_which_words_were_found():
    report = match_lexicon({"positive": ["Tasty", "absent"]}, ["tasty", "not_tasty"])
    assert report["found"].to_dict() == {"absent": False, "not_tasty": True, "tasty": True}
    assert report.loc["not_tasty", "polarity"] < 0 < polarities("english")["loved"]
