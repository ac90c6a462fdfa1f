import numpy as np
import pandas as pd
import pytest

from opinionlab.corpus.preparation import Cleaner, k_core, prepare, tfidf_vocabulary
from opinionlab.corpus.tokens import tokenize


@pytest.mark.parametrize(
    ("cleaner", "text", "expected"),
    [
        (Cleaner(max_length=2), "guitar pedal cable", "guitar pedal"),
        (Cleaner(), "The GUITAR is not very loud", "guitar loud"),
        (Cleaner(), "guitar 12 $5.99 pedal", "guitar pedal"),
        (Cleaner(), "guitar xqzzy pedal cable", "guitar pedal cable"),
        (Cleaner(), "guitars strings playing", "guitar string play"),
        (Cleaner(), "Diese Saiten klingen wunderschön", "diese saiten klingen wunderschön"),
        (Cleaner(language="de"), "Gitarren klingen", "gitarre klingen"),
        (Cleaner(language=None, stop_words=["b"]), "xqzzy b the", "xqzzy the"),
    ],
    ids=["cap", "stop words", "numbers", "dictionary", "lemmas", "foreign", "German", "own list"],
)
def test_each_step(cleaner, text, expected):
    assert cleaner([text]).lists() == [expected.split()]


def test_sentences_are_cleaned_and_the_token_lists_beside_them_are_not():
    rows = [["The guitars arrived.", "Strings too."], ["The", "new york"], "Pedals"]
    assert Cleaner()(rows).lists() == [["guitar", "arrive", "string"], rows[1], ["pedal"]]
    assert Cleaner()(np.array([["loud guitars"]])).lists() == [["loud", "guitar"]]
    assert Cleaner(phrases=False)([["loud guitars"]]).lists() == [["loud", "guitar"]]


def test_the_vocabulary_prefers_telling_words():
    tokens = tokenize(["all rare rare", "all mid", "all mid", "all", "all rare"])
    assert tfidf_vocabulary(tokens, 2) == ["rare", "mid"]


def test_the_core_is_found_by_repeated_pruning():
    users, items = np.array([0, 0, 1, 1, 2, 2, 3]), np.array([0, 1, 0, 1, 1, 2, 2])
    assert k_core(users, items, 2).tolist() == [True] * 4 + [False] * 3


def test_dropped_reviews_are_named_with_the_reason():
    texts = ["guitar pedal", "guitar", "guitar pedal pedal", "cable strap", "pedal guitar"]
    table = pd.DataFrame({"text": texts, "user": [*"aaaa", None], "item": list("xxxxx")})
    prepared = prepare(table, Cleaner(), 1, 1)
    assert prepared.vocabulary == ["cable"]
    assert prepared.report["reviews"].tolist() == [5, 4, 3, 1]
    reasons = prepared.dropped.set_index("row")["reason"]
    assert [reasons[row][:7] for row in (0, 1, 4)] == ["no word", "fewer t", "no user"]
