import numpy as np
import pandas as pd
import pytest
from scipy import stats

from opinionlab import LJST, TLCM, read_reviews
from opinionlab.validation import (
    evaluate_ljst,
    evaluate_tlcm,
    evaluate_words,
    summarise_ljst,
    summarise_tlcm,
)
from opinionlab.validation.evaluation.topic_numbers import advice


def test_ljst_beats_the_mean_and_no_test_label_reaches_a_fit(hotels, monkeypatch):
    seen, fit = [], LJST.fit
    monkeypatch.setattr(LJST, "fit", lambda self, *data: seen.append(data[1]) or fit(self, *data))
    models = {"ours": LJST(5, 3, n_chains=1, n_sweeps=30), "paper": LJST.paper(n_topics=2)}
    summary = summarise_ljst(evaluate_ljst(hotels, models, n_splits=2, labelled=[0.2], n_jobs=1))
    rmse = summary["rmse"].droplevel([0, 1])
    assert rmse["ours"] < 0.6 * rmse["mean"]
    assert [(len(scores), np.isfinite(scores).sum()) for scores in seen] == [
        (480, 120),
        (600, 120),
    ] * 2


def test_only_training_texts_reach_tlcm_and_copies_stay_together(gear, monkeypatch):
    table = gear.iloc[np.arange(1000) % 800]
    fitted, tested, fit, predict = [], [], TLCM.fit, TLCM.predict
    monkeypatch.setattr(TLCM, "fit", lambda self, rows: fitted.append(rows) or fit(self, rows))
    monkeypatch.setattr(
        TLCM, "predict", lambda self, rows: tested.append(rows) or predict(self, rows)
    )
    model = TLCM((2, 2), (2, 3), sigma=0.5, language=None)
    summary = summarise_tlcm(evaluate_tlcm(table, model, n_splits=2, cnn=False, n_jobs=1)).loc[
        "reviews"
    ]
    assert not set(fitted[0]["text"]) & set(tested[0]["text"])
    assert summary.loc["TLCM with offsets", "mse"] < summary.loc["training mean", "mse"]


def test_the_summary_is_a_paired_t_interval():
    errors = {"offsets alone": [1.0, 2.0, 4.0], "ours": [0.9, 2.1, 3.6]}
    rows = [("a", n, name, mse) for name, each in errors.items() for n, mse in enumerate(each)]
    summary = summarise_tlcm(pd.DataFrame(rows, columns=["category", "split", "model", "mse"]))
    expected = stats.ttest_rel(errors["ours"], errors["offsets alone"]).confidence_interval()
    assert summary.loc[("a", "ours"), ["lower", "upper"]].tolist() == pytest.approx(expected)


def test_a_mistyped_score_is_refused_wherever_a_split_would_put_it(gear):
    table = gear.assign(score=gear["score"].round())
    wrong = table.assign(score=table["score"].where(table.index != 7, 999))
    for evaluate in (lambda: evaluate_ljst(table, test=wrong), lambda: evaluate_tlcm(wrong)):
        with pytest.raises(ValueError, match="999 in row 7"):
            evaluate()


@pytest.mark.parametrize("share", [0.8, 0.1])
def test_a_short_fit_keeps_up_with_ridge_on_real_tweets(data_dir, share):
    table = read_reviews(data_dir / "tweets_GroundTruth.txt")
    ours = evaluate_ljst(table, {"ours": LJST(n_sweeps=100)}, n_splits=1, labelled=[share]).iloc[-1]
    assert ours["to_ridge"] < 1
    assert 0.85 < ours["coverage"] < 0.95


def test_topic_sentiment_on_real_restaurants(data_dir):
    train, test = (read_reviews(data_dir / f"Restaurants_{n}.xml") for n in ("Train", "Test_Gold"))
    ours = evaluate_ljst(train, {"ours": LJST(n_chains=1)}, n_splits=1, test=test).iloc[-1]
    assert min(ours["f1_topics"], ours["f1_document"]) > 0.5


def test_tlcm_beats_word_frequencies_on_real_reviews(data_dir):
    table = read_reviews(data_dir / "reviews_Musical_Instruments_5.json.gz")
    found = evaluate_words(table, TLCM(sigma=(2, 0.5)))
    assert found["perplexity"] < 0.8 * found["unigram_perplexity"]


def by_number(perplexities):
    """Results as `evaluate_ljst` gives them, from each number's perplexity in each split."""
    rows = [(s, n, p) for n, each in perplexities.items() for s, p in enumerate(each)]
    results = pd.DataFrame(rows, columns=["split", "n_topics", "perplexity"])
    results = results.assign(labelled=0.8, model="LJST", rmse=1.0)
    return summarise_ljst(results).droplevel(["labelled", "model"])


def test_the_fewest_topics_that_do_as_well_are_chosen_on_paired_differences():
    splits, noise = np.array([100.0, 200, 400]), np.array([1.1, 0.92, 1.05])
    steady = by_number({2: 1.03 * splits, 4: 1.005 * splits, 8: splits})
    assert steady["chosen"].tolist() == [False, True, False]
    assert steady["perplexity_gap"].tolist() == pytest.approx([0.03, 0.005, 0])
    noisy = by_number({2: noise * splits, 8: splits})
    assert noisy.loc[2, "gap_error"] == pytest.approx(stats.sem(np.log(noise)) * (1 + 3 / 4) ** 0.5)
    assert "Take 2 topics" in advice(noisy) and "fewer may" in advice(noisy)
    assert "more may" in advice(by_number({2: [9.0], 3: [8.0]}))
    assert "chosen" not in by_number({2: splits})
