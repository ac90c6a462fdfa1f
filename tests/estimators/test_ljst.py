import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from opinionlab import JST, LJST, TSM, BiLJST, ReverseJST, read_reviews
from opinionlab.estimators.topics import new_texts
from opinionlab.inference.ljst import map_em
from opinionlab.models.examples import hotel_reviews
from opinionlab.validation.comparison.recovery import recovery

QUICK = {"n_chains": 2, "n_sweeps": 20, "n_jobs": 1}


def quick(kind=LJST, **settings):
    return kind(**{"n_topics": 3, "n_sentiments": 3} | QUICK | settings)


def test_the_planted_words_and_scores_are_recovered(ljst, hotels):
    assert recovery(ljst, hotel_reviews(600, seed=1))["recovery_error"] < 0.25
    assert ljst.score(hotels[400:]) > 0.8


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_as_often_as_they_say(level):
    table = hotel_reviews(8000, seed=2).table
    model, new = LJST(5, 3, n_chains=2, n_sweeps=60).fit(table[:4000]), table[4000:]
    bounds = model.predict_interval(new, level)
    covered = new["score"].between(bounds["lower"], bounds["upper"]).mean()
    assert covered == pytest.approx(level, abs=3.5 * np.sqrt(2 * level * (1 - level) / 4000))


def test_held_out_scores_do_not_see_their_own_label_nor_their_copies():
    texts = [[f"w{n}", f"v{n}"] for n in range(150)] * 2
    model = quick().fit(texts, np.tile(np.random.default_rng(0).integers(2, size=150), 2))
    assert model.quality_["model"] > 0.97 * model.quality_["training mean"]


@given(rows=st.lists(st.integers(0, 59), min_size=1, max_size=5))
def test_a_prediction_depends_on_its_own_row_alone(ljst, hotels, rows):
    texts = hotels["text"][400:460]
    np.testing.assert_array_equal(ljst.predict(texts.iloc[rows]), ljst.predict(texts)[rows])


def test_batches_leave_no_trace(ljst, hotels, monkeypatch):
    whole = ljst.topic_sentiment(hotels)
    monkeypatch.setattr(new_texts, "BATCH_NUMBERS", 500)
    pd.testing.assert_frame_equal(ljst.topic_sentiment(hotels), whole, check_exact=True)


def test_any_scale_gives_the_same_fit(hotels):
    texts, scores = hotels["text"][:100], hotels["score"][:100]
    plain, moved = (quick().fit(texts, y).predict(texts) for y in (scores, 64 * scores - 1024))
    np.testing.assert_allclose(64 * plain - 1024, moved)


def test_labels_steer_the_levels_of_ljst_but_not_of_a_baseline():
    texts, scores = ["foo foo"] * 20 + ["bar bar"] * 20, np.repeat([0, 1], 20)
    for labels, top in ((scores, "bar"), (1 - scores, "foo")):
        assert quick(n_topics=1).fit(texts, labels).top_words(1).loc[(0, "positive"), 1] == top
    np.testing.assert_array_equal(
        *(quick(JST).fit(texts, y).word_probs_ for y in (scores, 1 - scores))
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_seed_words_steer_a_fit_without_labels_and_spread_to_their_neighbours(sign):
    model = quick(
        n_topics=1, n_sentiments=2, n_sweeps=200, lexicon={"foo": sign, "bar": -sign, "absent": 1}
    )
    model.fit(["foo near near", "bar far far"] * 4)
    assert sign * np.subtract(*model.predict(["foo near", "bar far"])) > 0.2
    assert model.lexicon_report_["found"].to_dict() == {"absent": False, "bar": True, "foo": True}


def test_without_labels_or_lexicon_there_are_topics_but_no_scores(hotels):
    model = quick(lexicon=None).fit(hotels["text"])
    np.testing.assert_allclose(model.transform(hotels).sum(axis=1), 1)
    with pytest.raises(ValueError, match="no labels"):
        model.predict(["fine"])


def test_one_cell_has_the_closed_form():
    model = LJST(1, 1, word_prior=0.5, learn_priors=False, lexicon=None, **QUICK).fit([list("aab")])
    np.testing.assert_allclose(model.word_probs_.ravel(), [2.5 / 4, 1.5 / 4])
    assert model.perplexity([["b", "unseen"]]) == pytest.approx(4 / 1.5)


EDGES = {
    "empty and stop words": (["", "the of", None, "good food"], [1, 2, 3, 4]),
    "only empty texts labelled": (["", "", "good food"], [1, 2, None]),
    "one word each": (["good", "bad", "good"], [1, 0, 1]),
    "one document": (["good food here"], [3]),
    "one label value": (["good food", "bad food"], [2, 2]),
    "scripts": (["很好吃 great", "太难吃了", "плохо"], [1, 0, None]),
    "one word in all": (["hm"], [1]),
    "very long": (["good bad " * 12_000, "fine"], [0, 1]),
}


@pytest.mark.parametrize("kind", [LJST, BiLJST, JST, ReverseJST, TSM])
@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.filterwarnings("ignore:The built-in English lexicon")
def test_edges_give_finite_answers(kind, edge):
    texts, scores = EDGES[edge]
    model, new = kind(**QUICK | {"n_sweeps": 60}).fit(texts, scores), [*texts, "zzz unseen", ""]
    bounds = model.predict_interval(new)
    assert bounds["prediction"].between(*model.score_range_).all()
    assert bounds["known_words"].tolist()[-2:] == [0, 0]
    for table in (bounds, model.transform(new), model.word_probs_, model.explain(new).iloc[:, :-1]):
        assert np.isfinite(np.asarray(table)).all()
    scores = model.topic_sentiment(new)
    assert scores[-2:].isna().all(axis=None)
    assert model.opinions(new)["mentions"].tolist() == scores.count().tolist()
    assert len(model.topics()) == 10


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, (["a b", "c"], [1, np.inf]), "row 1"),
        ({}, (["a b", "c"], [1]), "one score for each"),
        ({}, (["the", ""], None), "No word is left"),
        ({}, ("a string", None), "list or a column"),
        ({"n_topics": 0}, (["b"], None), "n_topics"),
        ({"n_warmup": 20}, (["b"], None), "n_warmup"),
        ({"method": "magic"}, (["b"], None), "method must be"),
        ({"score_range": (0, 1)}, (["b"], [2]), "outside score_range"),
        ({"n_topics": 9000, "n_chains": 10**6}, (["b"], None), "GB of memory"),
    ],
)
def test_bad_input_gets_its_reason(settings, data, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(*data)


def test_all_pairs_of_a_huge_text_are_refused_before_they_are_made():
    with pytest.raises(ValueError, match="smaller window"):
        quick(BiLJST, window=None).fit([["a"] * 10**6])


@pytest.mark.parametrize(
    "use", [lambda m: m.predict(["a"]), LJST.top_words, LJST.diagnostics, LJST.resume]
)
def test_use_before_fitting(use):
    with pytest.raises(NotFittedError):
        use(LJST())


def test_priors_are_learned_in_warm_up_and_then_frozen(hotels):
    model = quick(n_sweeps=60).fit(hotels)
    learned = model.problem_.topic_prior
    assert (learned != 0.1).all()
    np.testing.assert_array_equal(model.resume(120).problem_.topic_prior, learned)


def test_the_papers_preset_scores_unlabelled_rows_in_its_chain(hotels):
    model = LJST.paper().fit(hotels["text"], hotels["score"].where(hotels.index < 500))
    assert model.problem_.sentiment_prior[-1].tolist() == [0.05] * 10
    assert sorted(model.problem_.sentiment_prior[0])[-2:] == pytest.approx([0.01, 0.06])
    assert (model.problem_.topic_prior >= 0.5).all()
    assert model.chain_scores_.shape == (600,)


def test_what_analysts_take_away(ljst, hotels):
    words = ljst.topics()["words"]
    room, food = (words.str.contains(word).idxmax() for word in ("pillow", "buffet"))
    mixed = ljst.topic_sentiment(["room bed spotless spotless breakfast buffet stale stale"]).iloc[
        0
    ]
    assert mixed[room] > mixed[food]
    assert (ljst.typical_documents(hotels)["share"] > 0.8).all()
    by_year = ljst.sentiment_by(
        hotels, [f"{2000 + score:.0f}-05-01" for score in hotels["score"]], freq="Y"
    )
    assert by_year["prediction"].is_monotonic_increasing
    assert by_year["texts"].sum() == 600
    inputs = ljst.pyldavis_inputs()
    assert inputs["vocab"][inputs["topic_term_dists"][room].argmax()] in words[room]
    assert len(ljst.plot().axes[0].patches) == 15
    assert ljst.predictive_check(20).loc["share of the ten commonest words", "fits"]


def test_arviz_data_has_names_and_keeps_warm_up_apart(ljst):
    data = ljst.to_arviz(cells=True)
    assert data.posterior["cell_share"].dims == ("chain", "draw", "topic", "sentiment")
    assert data.posterior.sizes["draw"] == data.warmup_posterior.sizes["draw"] == 60
    assert "cell_share" not in ljst.to_arviz().posterior


@pytest.mark.parametrize("kind", [LJST, JST, ReverseJST, TSM])
def test_a_scale_that_runs_backwards_gives_the_mirror_image(kind, hotels):
    texts, scores = hotels["text"][:80], hotels["score"][:80]
    plain, grades = (quick(kind).fit(texts, y) for y in (scores, 6 - scores))
    assert plain.predict(["marvellous"]) > 3 > grades.predict(["marvellous"])
    pd.testing.assert_frame_equal(plain.top_words(), grades.top_words())
    np.testing.assert_allclose(plain.topics()["score"], 6 - grades.topics()["score"])
    upper, lower = plain.predict_interval(texts)["upper"], grades.predict_interval(texts)["lower"]
    np.testing.assert_allclose(upper, 6 - lower)


@pytest.mark.parametrize("kind", [JST, ReverseJST, TSM])
def test_no_label_reaches_the_chains_of_a_baseline(kind, hotels):
    texts, scores = hotels["text"][:200], hotels["score"][:200]
    first, *others = (quick(kind).fit(texts, y).word_probs_ for y in (None, scores, 6 - scores))
    for other in others:
        np.testing.assert_array_equal(first, other)


@pytest.mark.parametrize("method", ["cvb0", "map-em"])
def test_an_optimisers_result_is_its_own_estimate(method, hotels):
    model = quick(method=method, n_chains=1, learn_priors=False).fit(hotels[:100])
    problem, state = model.problem_, model.run_.chains[0].state
    if method == "map-em":
        expected = map_em.step(problem, state)["word_probs"]
    else:
        counts = np.eye(problem.n_words)[problem.words[:, 0]].T @ state["responsibilities"]
        expected = counts.T.reshape(3, 3, -1) + problem.word_prior
    np.testing.assert_allclose(model.word_probs_, expected / expected.sum(axis=2, keepdims=True))
    other = quick(method=method, n_chains=1, learn_priors=False, thin=3).fit(hotels[:100])
    np.testing.assert_allclose(model.chain_scores_, other.chain_scores_)


def test_a_score_column_that_was_declined_stays_unused(hotels):
    table = read_reviews(hotels.rename(columns={"score": "stars"}), score=False)
    assert quick().fit(table).quality_.empty


def test_a_topics_score_follows_the_labels_when_most_texts_have_none(hotels):
    labels = hotels["score"].where(hotels["score"] == 5)
    model = quick(score_range=(1, 5), lexicon=None).fit(hotels["text"], labels)
    topics = model.topics()  # Counted alike, the unlabelled four fifths would pull it to about 3.
    assert topics["score"] @ topics["share"] > 4
