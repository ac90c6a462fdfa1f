from copy import copy
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from opinionlab import TLCM, load, read_reviews
from opinionlab.inference.tlcm.departures import UNSEEN_WORDS, departures
from opinionlab.inference.tlcm.layout import places
from opinionlab.inference.tlcm.problem import squared_distances
from opinionlab.models.example_words import USER_CLASSES
from opinionlab.models.examples import gear_reviews

SMALL = {"user_grid": (2, 2), "item_grid": (2, 3), "language": None}


@pytest.fixture(scope="module")
def example():
    return gear_reviews(1500, 100, 48, seed=2)


@pytest.fixture(scope="module")
def model(example):
    return TLCM(**SMALL).fit(example.table)


def test_planted_users_are_found_called_stable_and_described(model, example):
    planted = pd.Series(example.planted["user_classes"].argmax(axis=1), example.names["user"])
    found, classes = model.assignments("user"), model.word_map("user", 4)
    assert adjusted_rand_score(planted[found.index], found["class"]) > 0.95
    assert found["agreement"].mean() > 0.9
    assert classes["recurs"].all()
    assert "4 recur" in model.findings("user")
    means = example.table.groupby("user")["score"].mean().groupby(found["class"]).mean()
    np.testing.assert_allclose(classes["rating"], means, atol=0.01)
    for number, row in classes.iterrows():
        members = found.index[found["class"] == number]
        assert set(row["words"].split()) <= set(
            [*USER_CLASSES.values()][planted[members].mode()[0]][1].split()
        )
        buyers = (
            example.table[example.table["user"].isin(members)].groupby("item")["user"].nunique()
        )
        assert buyers[row["usual_items"][0]] == buyers.max()


@pytest.mark.parametrize("side", ["user", "item"])
def test_shuffled_ids_hold_nothing(example, side):
    for seed in range(3):
        ids = np.random.default_rng(seed).permutation(example.table[side])
        model = TLCM(**SMALL, random_state=seed).fit(example.table.assign(**{side: ids}))
        assert f"The {side}s hold nothing" in model.convergence()
        assert model.word_map(side)["stability"].max() < 0.5
        assert model.worth_["is_clear"].sum() == 1


def test_a_sides_worth_is_that_on_other_reviews(example):
    seen, new = example.table[:1000], example.table[1000:]
    model = TLCM(**SMALL).fit(seen)
    for side, row in model.worth_.iterrows():
        gain = 1 - model.perplexity(new) / model.perplexity(new.assign(**{side: "nobody"}))
        assert abs(row["gain"] - gain) < row["upper"] - row["lower"] < 0.12


def test_users_are_not_described_by_what_they_bought(model, example):
    """Here the users of one class also buy one item, whose name all its reviews hold."""
    users = model.members("user", 0).index
    table = example.table[example.table["user"].isin(users)].drop_duplicates("user")
    table = table.assign(item="yeti", text=table["text"] + " yeti yeti yeti")
    with_yeti = TLCM(**SMALL).fit(pd.concat([example.table, table]))
    assert "yeti" in with_yeti.vocabulary_
    assert "yeti" not in with_yeti.top_words("user", 10).to_numpy()


@pytest.mark.parametrize("side", [0, 1])
def test_departures_equal_a_sum_over_the_reviews(tlcm, side):
    reviews = tlcm.problem_.reviews.take(np.arange(120))
    holds = np.array(
        [np.isin(range(reviews.n_words), w) for w in np.split(reviews.words, reviews.starts[1:-1])]
    )
    owners, partners = (reviews.users, reviews.items)[:: 1 - 2 * side]
    gaps = departures(reviews, side)
    expected = np.zeros(gaps.observed.shape)
    for row, own in enumerate(holds):
        others = holds[partners == partners[row]].sum(axis=0) - own
        others = others + UNSEEN_WORDS * holds.sum(axis=0) / holds.sum()
        expected[owners[row]] += own.sum() * others / others.sum()
    np.testing.assert_allclose(gaps.expected(np.eye(len(expected))), expected, atol=1e-12)
    np.testing.assert_allclose(
        gaps.excess(np.eye(reviews.n_words)), gaps.observed - expected, atol=1e-12
    )


def test_the_layout_is_the_best_of_all():
    rng = np.random.default_rng(0)
    likeness, touches = rng.random((40, 6)), squared_distances((2, 3)) <= 2
    first, second = np.argsort(-likeness, axis=1)[:, :2].T

    def n_touching(nodes):
        return touches[np.take(nodes, first), np.take(nodes, second)].sum()

    assert n_touching(places(likeness, (2, 3), 30, rng)) == max(
        map(n_touching, permutations(range(6)))
    )


def test_a_newcomers_ratings_count_as_they_would_have_in_the_fit(model, example, tmp_path):
    table = example.table
    history = table[:6].assign(user="new", score=1.0)
    asked = pd.DataFrame({"user": ["new", table["user"][0], "nobody"], "item": table["item"][9]})
    model.save(tmp_path)
    before, after = model.explain(asked), load(tmp_path).explain(asked, history)
    refitted = TLCM(**SMALL).fit(pd.concat([table, history])).explain(asked)
    assert after["prediction"][0] < before["prediction"][0] - 1
    assert after["user_offset"][0] == pytest.approx(refitted["user_offset"][0], rel=0.15)
    pd.testing.assert_frame_equal(after[1:], before[1:])
    np.testing.assert_allclose(
        after.iloc[:, 1:-2].sum(axis=1).clip(*table["score"].agg(["min", "max"])),
        after["prediction"],
    )
    np.testing.assert_array_equal(
        model.predict(asked, pd.concat([history, table])), after["prediction"]
    )
    item = model.predict(asked.assign(item="new"), table[:6].assign(item="new", score=1.0))
    assert item[2] < model.predict(asked.assign(item="new"))[2] - 1


def test_a_history_counts_copies_once_and_must_be_on_the_scale(model, example):
    copies = example.table[:10].assign(user="new", text=example.table["text"][0], score=1.0)
    assert model.predict(copies[:1], copies) == model.predict(copies[:1], copies[:1])
    assert not len(model.predict(copies[:0], copies))
    with pytest.raises(ValueError, match="score 80 in row 0"):
        model.predict(copies, copies.assign(score=80))


def test_a_history_without_texts_says_nothing_of_length(model, example):
    users, items = model.head_.sides
    by_length = users._replace(weights=np.eye(len(users.weights))[4])
    other = copy(model)
    other.head_ = replace(model.head_, sides=(by_length, items))
    history = example.table[:6].assign(user="new")
    assert other.explain(history, history)["user_habits"].all()
    assert not other.explain(history, history.drop(columns="text"))["user_habits"].any()


def test_class_ratings_count_equal_texts_of_different_users(example):
    is_stock = example.table.index % 3 == 0
    table = example.table.assign(text=example.table["text"].mask(is_stock, "cable plug"))
    table["score"] = np.where(is_stock, 5, 1)
    ratings = TLCM(**SMALL, max_iter=3).fit(table).word_map("item")["rating"]
    assert ratings.dropna().between(1.9, 2.8).all()  # A third of 5, and two thirds of 1.


def test_the_default_head_learns_an_interaction_and_nothing_from_noise():
    rng = np.random.default_rng(0)
    users, items = rng.integers(60, size=(2, 4000))
    harsh, poor = rng.random((2, 60)) < 0.4
    texts = [" ".join(words) for words in rng.choice([f"w{n}" for n in range(40)], (4000, 5))]
    table = pd.DataFrame({"user": users, "item": items, "text": texts})
    table["score"] = 4.5 - 3 * (harsh[users] & poor[items]) + rng.normal(0, 0.2, 4000)
    settings = {"sigma": 1, "early_stopping": False, "max_iter": 2, "language": None}
    errors = (
        TLCM((1, 2), (1, 2), **settings).fit(table[:3000]).predict(table[3000:])
        - table["score"][3000:]
    )
    assert errors.std() < 0.4  # A sum of offsets would leave 0.75.
    noise = TLCM((1, 2), (1, 2), **settings).fit(
        table.assign(score=rng.permutation(table["score"]))
    )
    assert not noise.explain(table)[["user_habits", "item_habits", "interaction"]].any(axis=None)


def test_two_seeds_draw_the_same_map_of_real_items(data_dir):
    table = read_reviews(data_dir / "reviews_Musical_Instruments_5.json.gz")
    settings = {"sigma": (2, 0.25), "early_stopping": False, "max_iter": 12}
    maps = [TLCM(**settings, random_state=seed).fit(table).assignments("item") for seed in (0, 1)]
    assert adjusted_rand_score(*(each["class"] for each in maps)) > 0.85
