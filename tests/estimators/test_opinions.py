import re

import numpy as np
import pandas as pd
import pytest
from stays import SEEDS, WEIGHTS, stays

from opinionlab import LJST, BiLJST, OpinionlabWarning, load
from opinionlab.estimators.topics import wording
from opinionlab.models.example_words import HOTEL_OPINIONS, HOTEL_TOPICS

QUICK = {"n_topics": 4, "n_chains": 2, "n_sweeps": 30}
NAMES = list(SEEDS)


@pytest.fixture(scope="module")
def seen():
    return stays(1500, 0)


@pytest.fixture(scope="module")
def new():
    return stays(1200, 1)


@pytest.fixture(scope="module")
def model(seen):
    return LJST(topic_seeds=SEEDS, **QUICK).fit(seen["text"], seen["score"])


def test_named_topics_are_aspects_with_their_own_scores(model, new):
    scores, truth = model.topic_sentiment(new["text"])[NAMES], new[NAMES]
    assert (scores.notna() == truth.notna()).mean().min() > 0.95
    assert scores.corrwith(truth).min() > 0.85
    assert scores.corr().to_numpy()[np.triu_indices(3, 1)].max() < 0.4  # As the opinions do.
    for name, words in model.topics(6)["words"][NAMES].items():
        assert set(words.split()) <= set(" ".join(HOTEL_TOPICS[name]).split())


def test_free_topics_are_scored_by_their_own_sentences(ljst):
    room, food = (ljst.topics()["words"].str.contains(w).idxmax() for w in ("pillow", "buffet"))
    shapes = "The buffet was {}. The pillow was {}."
    scores = ljst.topic_sentiment(
        [shapes.format("awful", "superb"), shapes.format("superb", "awful")]
    )
    assert scores[food][0] < 3 < scores[food][1]
    assert scores[room][1] < 3 < scores[room][0]
    assert scores.drop(columns=[room, food]).isna().all(axis=None)


def test_seeds_change_nothing_else(model, seen, new):
    plain, texts = LJST(**QUICK).fit(seen["text"], seen["score"]), new["text"][:50]
    np.testing.assert_array_equal(model.predict(texts), plain.predict(texts))
    np.testing.assert_array_equal(
        model.topic_sentiment(texts)[[0, 1, 2, 3]], plain.topic_sentiment(texts)
    )


def test_shares_add_up_and_every_table_has_the_names(model, new):
    shares, names = model.transform(new["text"][:50]), [*NAMES, 0, 1, 2, 3]
    np.testing.assert_allclose([*shares.sum(axis=1), model.topics()["share"].sum()], 1)
    assert list(shares) == model.topics().index.tolist() == names
    assert model.get_feature_names_out().tolist() == [*NAMES, *(f"topic{n}" for n in range(4))]
    assert "rude" in model.top_words(15).loc["staff", "very negative"].tolist()
    assert model.typical_documents(new["text"], 1)["topic"].tolist() == names


def test_a_rare_seed_stays_a_small_topic(seen):
    texts = seen["text"].mask(seen.index % 50 == 0, seen["text"] + " The garage was by the valet.")
    small = LJST(topic_seeds={"parking": ["garage"]}, **QUICK).fit(texts, seen["score"])
    assert small.opinions(texts)["mentions"]["parking"] == 30
    assert "valet" in small.topics(3)["words"]["parking"]


def test_a_seed_among_common_words_does_not_take_their_topic(seen):
    texts = seen["text"].mask(seen.index % 10 == 0, seen["text"].str.replace("pillow", "sauna"))
    model = LJST(topic_seeds={"spa": ["sauna"]}, **QUICK).fit(texts, seen["score"])
    n_words = model.topics()["share"]["spa"] * len(model.problem_.words)
    assert n_words < 11 * texts.str.count("sauna").sum()  # Ten words for each, and those that tie.


def test_a_topics_score_weighs_texts_not_words():
    texts = [" ".join(["room bed"] * (20 if n % 2 else 2) + [f"x{n}"]) for n in range(60)]
    model = LJST(1, n_chains=1, n_sweeps=30).fit(texts, [1 if n % 2 else 5 for n in range(60)])
    assert model.topics()["score"][0] == pytest.approx(3, abs=0.05)


def test_opinions_count_and_quote_what_was_said(model, new):
    table, scores = model.opinions(new["text"]), model.topic_sentiment(new["text"])
    np.testing.assert_allclose(table["score"], scores.mean())
    np.testing.assert_array_equal(table["mentions"], scores.count())
    low, high = model.survey([""]).cuts
    for name, row in table.loc[NAMES].iterrows():
        found, real = scores[name] < low, new[name] < 0
        assert row["complaints"] == pytest.approx(found.sum() / row["mentions"])
        assert (found == real)[new[name].notna()].mean() > 0.9
        for side, level, texts in (
            ("complaint", 0, scores[name] < low),
            ("praise", 2, scores[name] > high),
        ):
            own = HOTEL_TOPICS[name][level + 1].split()
            assert set(row[f"{side}_words"]) <= {*own, *HOTEL_OPINIONS[level].split()}
            word, n_texts = next(iter(row[f"{side}_words"].items()))
            assert word in own
            anywhere = new["text"][texts].str.contains(word).sum()  # Not only in its passages.
            assert 0.9 * anywhere <= n_texts <= anywhere
            assert set(re.findall(r"\w+", row[f"{side}_quote"])) & set(own)
    quotes = model.survey(new["text"]).quotations()
    assert all(
        text in new["text"][row] for row, text in zip(quotes["row"], quotes["text"], strict=True)
    )
    assert quotes["text"].is_unique


def test_no_word_rests_on_one_review_or_its_near_copies(model):
    rant = "The staff, reception, manager, porter and waiter were rude, surly, careless and awful"
    texts = [rant] * 20 + [f"{rant} {end}" for end in ("today", "indeed", "sadly")]
    texts += [f"The staff was friendly and superb {n}" for n in "abcdef"]
    assert model.opinions(texts)["complaint_words"]["staff"] == {}
    assert (
        len(model.survey(texts).quotations().query("topic == 'staff' and side == 'complaint'")) == 1
    )


def test_shuffled_ratings_give_no_opinion_and_no_effect(seen):
    ratings = np.random.default_rng(0).permutation(seen["score"])
    noise = LJST(topic_seeds=SEEDS, **QUICK).fit(seen["text"], ratings)
    table = noise.opinions(seen["text"])
    assert table["complaints"].isna().all()
    assert not any([*table["complaint_words"], *table["praise_words"], *table["praise_quote"]])
    assert noise.topic_effects(seen["text"], ratings)["complaint"].isna().all()
    assert noise.sentiment_by(seen["text"], ratings, tidy=True)["p_value"].isna().all()


def test_groups_differ_where_they_were_made_to(model, new):
    table = model.sentiment_by(new["text"], new["hotel"], tidy=True, level=0.999)
    clear = table[(table["difference_lower"] > 0) | (table["difference_upper"] < 0)]
    assert set(clear.index.get_level_values("topic")) & set(NAMES) == {"staff"}
    assert table["difference_upper"]["west", "staff"] < -0.5
    wide, scores = model.sentiment_by(new["text"], new["hotel"]), model.topic_sentiment(new["text"])
    np.testing.assert_allclose(wide[list(scores)], scores.groupby(new["hotel"]).mean())
    np.testing.assert_array_equal(
        wide["food_mentions"], scores["food"].groupby(new["hotel"]).count()
    )


def test_groups_and_dates_together_with_nan_for_silence(model):
    texts = ["The bed was dirty.", "The coffee was stale.", "The bed was cosy."]
    dates = ["2024-01-05", "2024-01-20", "2024-03-01"]
    table = model.sentiment_by(texts, ["a", None, "a"], dates=dates)
    assert [str(date) for _, date in table.index] == ["2024-01", "2024-03", "2024-01"]
    assert table["room"].isna().tolist() == [False, False, True]
    assert table["room_mentions"].tolist() == [1, 1, 0]
    with pytest.raises(ValueError, match="each of the 3 texts"):
        model.sentiment_by(texts, ["a"])


def test_effects_are_those_planted_also_on_the_training_texts(model, seen):
    effects = model.topic_effects(seen["text"], seen["score"]).loc[NAMES]
    planted = [-2 * WEIGHTS[name] for name in NAMES]
    np.testing.assert_allclose(effects["complaint"], planted, atol=0.2)
    turned = model.topic_effects(seen["text"], 6 - seen["score"]).loc[NAMES]
    np.testing.assert_allclose(turned["complaint"], -effects["complaint"], atol=0.02)


def test_the_papers_head_tells_complaints_from_praise_in_a_happy_corpus(seen, new):
    happy = seen[(seen["score"] > 3) | (seen.index % 4 == 0)]
    plain = LJST(topic_seeds=SEEDS, calibrate=False, **QUICK).fit(happy["text"], happy["score"])
    rude, kind = (plain.opinions(new["text"][new["staff"] == s]).loc["staff"] for s in (-1, 1))
    assert min(rude["complaints"], kind["praise"]) > 0.5
    assert max(rude["praise"], kind["complaints"]) < 0.05


@pytest.mark.parametrize("make", [lambda: BiLJST(**QUICK), lambda: LJST(**QUICK, calibrate=False)])
def test_explain_adds_up_for_other_heads_and_a_backward_scale(make, seen):
    other, texts = make().fit(seen["text"], 6 - seen["score"]), [*seen["text"][:20], ""]
    table = other.explain(texts)
    parts = table.drop(columns=["prediction", "words"]).sum(axis=1)
    np.testing.assert_allclose(parts, other.predict(texts))


def test_explain_names_the_words_and_topics(model):
    row = model.explain(["The staff was rude. The bed was spotless."]).iloc[0]
    assert row["staff"] < 0 < row["room"]
    assert row["food"] == 0
    assert next(iter(row["words"])) == "rude"
    assert row["baseline"] + sum(row["words"].values()) + row["context"] == pytest.approx(
        row["prediction"]
    )
    assert abs(row["context"]) < 0.2


def test_a_text_is_read_alike_in_any_batch_and_after_saving(model, new, tmp_path, monkeypatch):
    texts = new["text"][:40]
    scores, explained = model.topic_sentiment(texts), model.explain(texts)
    model.save(tmp_path)
    monkeypatch.setattr("opinionlab.estimators.topics.new_texts.BATCH_NUMBERS", 500)
    loaded = load(tmp_path)
    pd.testing.assert_frame_equal(
        loaded.topic_sentiment(texts[::-1])[::-1], scores, check_exact=True
    )
    pd.testing.assert_frame_equal(loaded.explain(texts[7:]), explained[7:])
    pd.testing.assert_frame_equal(loaded.topics(), model.topics())
    assert loaded.held_out_ is None


def test_the_wording_sees_what_the_topics_cannot():
    rng = np.random.default_rng(0)
    nouns, scores = HOTEL_TOPICS["room"][0].split(), rng.choice([1, 5], 600)
    ways = {1: "would have been", 5: "has been"}
    texts = [f"{' '.join(rng.choice(nouns, 4))} {ways[score]} nice" for score in scores]
    model = LJST(**QUICK).fit(texts, scores)
    assert model.predict(["it would have been nice", "it has been nice"]) == pytest.approx(
        [1, 5], abs=0.5
    )


def test_the_wording_keeps_no_phrase_of_a_lone_text(seen):
    texts = [*seen["text"], *["Zebulon Quigley snored loudly"] * 3]
    model = LJST(**QUICK).fit(texts, [*seen["score"], 1, 1, 1])
    assert len(model.head_.wording.keys) > 500
    assert not model.head_.wording.values(model.pipeline_.reader.prose(["Zebulon Quigley"])).any()


def test_the_wordings_descent_reaches_the_optimum():
    from scipy import optimize, sparse

    rng = np.random.default_rng(0)
    counts, labels = sparse.csr_array(rng.poisson(0.3, (200, 12)) / 2), rng.beta(2, 1, 200)

    def loss(weights):
        logits = counts @ weights[1:] + weights[0]
        misfit = np.logaddexp(0, logits).sum() - labels @ logits
        return misfit + wording.PENALTY * weights[1:] @ weights[1:] / 2

    ones = sparse.eye_array(12, format="csr"), np.ones((12, 1))
    found = wording._descend(counts, *ones, labels, np.ones((200, 1)))
    np.testing.assert_allclose(found[:, 0], optimize.minimize(loss, np.zeros(13)).x[1:], atol=1e-4)


def test_seeds_match_their_forms_and_phrases_and_the_missing_are_named():
    texts = ["Prices rose", "a fair price", "long battery life", "life in the park", "no parking"]
    seeds = {"cost": ["Price", "5 price"], "power": ["battery li*"], "car": ["parking"]}
    with pytest.warns(OpinionlabWarning, match="'5 price'"):
        model = LJST(2, topic_seeds=seeds, n_chains=1, n_sweeps=4).fit(texts, [1, 4, 5, 3, 1])
    assert model.seed_report_["texts"].tolist() == [2, 0, 1, 1]
    assert model.seed_report_["forms"][0] == "price/prices"


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        (["room"], "must map names"),
        ({"a": "room"}, "must map names"),
        ({"a": ["zebra"]}, "No text holds a seed of 'a'"),
        ({"a": ["roo*"], "b": ["Room"]}, "seeds both"),
        ({"1": ["room"]}, "Numbers name"),
        ({"prediction": ["room"]}, "names a column"),
    ],
)
def test_bad_seeds_are_refused(seeds, message):
    with pytest.raises(ValueError, match=message):
        LJST(topic_seeds=seeds).fit(["good room", "bad bed"], [5, 1])
