"""Input that could be misunderstood gives the right fit, or a message."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from opinionlab import LJST, load, read_reviews
from opinionlab.cli import main

TEXTS = ["excellent sturdy cable", "not excellent", "awful cable, not sturdy", "fine plug"] * 5
SCORES = [5, 2, 1, 4] * 5


def quick(**settings):
    return LJST(2, 3, n_chains=1, n_sweeps=20, n_jobs=1, **settings)


@pytest.fixture(scope="module")
def model():
    return quick().fit(TEXTS, SCORES)


def test_a_stop_list_with_not_keeps_negation_also_when_saved(tmp_path):
    quick(stop_words=ENGLISH_STOP_WORDS).fit(TEXTS, SCORES).save(tmp_path)
    model = load(tmp_path)
    assert "not" not in model.vocabulary_
    assert model.predict(["excellent"]) > model.predict(["not excellent"]) + 1


@pytest.mark.parametrize(
    "texts",
    [np.array(TEXTS)[:, None], [[text] for text in TEXTS], [text.split(", ") for text in TEXTS]],
    ids=["column", "nested", "sentences"],
)
def test_texts_in_any_shape_give_the_same_fit(model, texts):
    fitted = quick().fit(texts, SCORES)
    np.testing.assert_array_equal(fitted.predict(texts), model.predict(TEXTS))
    np.testing.assert_array_equal(model.predict(texts[:1]), model.predict(TEXTS[:1]))
    assert len(fitted.typical_documents(texts, 1)) == 2


def test_a_fit_to_token_lists_keeps_a_phrase_that_stands_alone():
    model = quick().fit(iter([["new york", "great"], ["bad", "food"], ["new york"]]), [5, 1, 3])
    assert set(model.vocabulary_) == {"new york", "great", "bad", "food"}
    assert model.predict_interval([["new york"]])["known_words"].tolist() == [1]


def test_counts_need_terms_for_a_lexicon():
    words = CountVectorizer()
    counts = words.fit_transform(TEXTS)
    with pytest.raises(ValueError, match="terms="):
        quick(lexicon={"fine": 1}).fit(counts, SCORES)
    with pytest.warns(UserWarning, match="left out.*terms="):
        unnamed = quick().fit(counts, SCORES)
    assert unnamed.lexicon_report_["unusable"].str.contains("terms").all()
    named = quick().fit(counts, terms=words.get_feature_names_out())
    assert named.lexicon_report_.loc["awful", "found"]
    assert quick(lexicon={0: -1}).fit(counts).lexicon_report_.loc["0", "found"]


def test_sentiment_by_month(model):
    stamps = [1_600_000_000, None, 1_610_000_000, 1_600_000_001]
    months = model.sentiment_by(TEXTS[:4], stamps, freq="M")
    assert months["texts"].rename(str).to_dict() == {"2020-09": 2, "2021-01": 1, "NaT": 1}
    april = model.sentiment_by(TEXTS[:2], ["03/04/2021", "06/04/2021"], freq="M", dayfirst=True)
    assert april["texts"].rename(str).to_dict() == {"2021-04": 2}


def test_a_mistyped_score_is_refused_by_the_tables_row():
    table = pd.DataFrame({"text": TEXTS, "score": [*SCORES[:-1], 44]}, range(100, 120))
    for data in ((table,), (TEXTS, table["score"])):
        with pytest.raises(ValueError, match="44 in row 119"):
            quick().fit(*data)
    assert quick(score_range=(0, 50)).fit(table).score_range_ == (0, 50)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *[(name, SCORES) for name in ("Betyg", "review", "feedback", "How was your day")],
        *[(name, SCORES) for name in ("satisfaction_index", "star_count")],
        *[("Q1", pair * 10) for pair in (["5 - Good", "1 - Bad"], ["★★★", "★"], ["pos", "neg"])],
        ("Q1", ["4,0 von 5 Sternen", "1,0 von 5 Sternen"] * 10),
        ("Q1", ["Very satisfied", "Dissatisfied"] * 10),
        ("myRating", ["A", "B"] * 10),
    ],
)
def test_a_column_that_could_be_the_score_stops_a_fit_but_no_prediction(model, name, cells):
    table = read_reviews(pd.DataFrame({"text": TEXTS, name: cells}))
    with pytest.raises(ValueError, match=f"could be '{name}'; .*score=False"):
        quick().fit(table)
    assert quick().fit(read_reviews(table, score=False)).quality_.empty
    assert len(model.predict(table)) == 20


@pytest.mark.parametrize("lexicon", ["english", {"excellent": 1, "awful": -1}])
def test_the_lexicon_finds_tokens_in_capitals(lexicon):
    report = quick(lexicon=lexicon).fit([text.upper().split() for text in TEXTS]).lexicon_report_
    assert report["polarity"][report["found"]][["EXCELLENT", "AWFUL"]].tolist() == [1, -1]


def test_ids_and_dates_are_not_taken_for_a_missed_score():
    others = {"n": range(20), "shopId": SCORES, "user": SCORES, "when": 2024, "day": SCORES}
    others |= {"rating_date": "2024-01-02", "review_month": [1, 12] * 10}
    assert quick().fit(pd.DataFrame({"text": TEXTS, "empty": np.nan} | others)).quality_.empty


@pytest.mark.parametrize(
    ("columns", "options", "status", "message"),
    [
        ({"stars": [*SCORES[:-1], -1]}, [], 2, "-1 in row 21"),
        ({"Betyg": SCORES}, [], 2, "could be 'Betyg'"),
        ({"Betyg": SCORES}, ["--score", "Betyg"], 0, "Labels: 20, from 1 to 5"),
        ({"Betyg": SCORES}, ["--score", "none"], 0, "Wrote"),
        ({}, [], 0, "Labels: none, since no column"),
    ],
)
def test_scores_on_the_command_line(tmp_path, capsys, columns, options, status, message):
    file = tmp_path / "a.csv"
    pd.DataFrame({"text": TEXTS} | columns).to_csv(file, index=False)
    with pytest.raises(SystemExit) as ending:
        main(
            [
                "fit",
                "ljst",
                str(file),
                f"--out={tmp_path}",
                "--method=map-em",
                "--topics=1",
                *options,
            ]
        )
    assert ending.value.code == status
    assert message in capsys.readouterr().err


def test_the_english_lexicon_is_left_out_of_another_language():
    texts, scores = ["le pain est très bon", "je déteste cette soupe froide"] * 5, [5, 1] * 5
    with pytest.warns(UserWarning, match="left out, since the texts are not in English"):
        model = quick().fit(texts, scores)
    assert not model.lexicon_report_["found"].any()
    new, plain = ["pain", "die"], quick(lexicon=None).fit(texts, scores)
    np.testing.assert_array_equal(model.predict(new), plain.predict(new))
