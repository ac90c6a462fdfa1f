import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from opinionlab import LJST, TLCM, load
from opinionlab.models.examples import gear_reviews
from opinionlab.models.shared import channel
from opinionlab.validation.comparison.recovery import recovery


def small(**settings):
    return TLCM((2, 2), (2, 3), **{"language": None, "n_jobs": 1} | settings)


def test_the_planted_words_are_recovered(tlcm, gear):
    found = recovery(tlcm, gear_reviews(900, 60, 36, seed=1))
    assert found["recovery_error"] < found["unigram_error"] / 3
    assert tlcm.perplexity(gear[750:]) < 0.7 * tlcm.unigram_perplexity(gear[750:])


def test_converged_never_means_that_the_iterations_ran_out(gear):
    model = small(sigma=0.5, max_iter=3, early_stopping=False).fit(gear)
    assert (model.converged_, model.stop_reason_) == (False, "the iterations ran out")
    assert model.resume(2000).converged_
    assert model.trace_.is_monotonic_increasing


def test_eq24_is_per_review_and_perplexity_per_word(tlcm, gear):
    new, total = gear[750:770], 0.0
    users = tlcm.classes("user") @ np.asarray(channel(tlcm.user_grid, tlcm.sigma_[0]))
    items = tlcm.classes("item") @ np.asarray(channel(tlcm.item_grid, tlcm.sigma_[1]))
    for row in new.itertuples():
        probs = np.einsum("k,l,klw", users.loc[row.user], items.loc[row.item], tlcm.params_[2])
        total -= np.log(pd.Series(probs, tlcm.vocabulary_)[row.text.split()]).sum()
    assert tlcm.nll(new) == pytest.approx(total / len(new))
    assert tlcm.perplexity(new) == pytest.approx(
        np.exp(total / new["text"].str.split().str.len().sum())
    )


def test_a_prediction_is_the_sum_of_its_parts_and_strangers_are_flagged(tlcm):
    parts = tlcm.explain(pd.DataFrame({"user": ["user1", "stranger"], "item": ["item1", "gadget"]}))
    np.testing.assert_allclose(parts["prediction"], parts.iloc[:, 1:-2].sum(axis=1))
    assert parts["known_user"].tolist() == parts["known_item"].tolist() == [True, False]
    assert parts["prediction"][1] == parts["mean"][1]


@pytest.mark.parametrize("head", ["offsets", "linear", "cnn"])
def test_each_head_beats_the_mean_row_by_row_and_after_loading(tlcm, gear, head, tmp_path):
    model, new = deepcopy(tlcm).fit_head(head), gear[750:]
    assert model.score(new) > 0.1
    assert model.predict(new[:1])[0] == pytest.approx(model.predict(new)[0], abs=1e-12)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(new), model.predict(new))


def test_the_cnn_without_torch_says_what_to_install(gear, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "opinionlab.estimators.maps.cnn", raising=False)
    with pytest.raises(ImportError, match="pip install torch"):
        small(head="cnn").fit(gear)


@pytest.mark.parametrize("side", ["user", "item"])
def test_folding_in_finds_the_classes_of_known_members_again(tlcm, gear, side):
    folded = tlcm.fold_in(side, gear[:750].assign(**{side: "new " + gear[side]}))
    assert np.mean(folded.idxmax(axis=1).to_numpy() == tlcm.classes(side).idxmax(axis=1)) > 0.9


def test_a_long_review_by_a_new_user_lands_on_the_class_of_its_words(tlcm):
    posterior = tlcm.review_classes("studio mix track " * 90, "item1")
    assert "studio" in tlcm.word_map("user").loc[posterior.idxmax(), "words"]
    assert posterior.sum() == pytest.approx(1)
    assert "100%" in [
        text.get_text() for text in tlcm.plot("user", shading=posterior).axes[0].texts
    ]


def test_maps(tlcm):
    planted = gear_reviews(900, 60, 36, seed=1)
    truth = pd.DataFrame(planted.planted["word_probs"].mean(axis=0), columns=planted.vocabulary)
    found = tlcm.class_words("item").reindex(columns=truth.columns, fill_value=0).to_numpy()
    gaps = np.abs(found[:, None] - truth.to_numpy()).sum(axis=2) / 2
    assert sorted(gaps.argmin(axis=1)) == list(range(6))
    assert gaps.min(axis=1).max() < 0.25
    member = tlcm.members("item", 5).index[0]
    assert tlcm.class_image("item", member).stack().idxmax() == (1, 2)
    assert tlcm.map_quality()["occupied"].tolist() == [4, 6]
    assert tlcm.predictive_check(20).loc["share of the ten commonest words", "fits"]


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", "good guitar", 5)],
        [
            ("a", "x", "good guitar", 5),
            (7, "x", "", 1),
            ("7", "y", "bad cable", None),
            (None, "y", "fine pedal", 2),
        ],
        [("a", "x", "很好用的吉他", 3), ("b", "y", "очень плохой кабель", 3)],
    ],
    ids=["one review", "gaps", "scripts"],
)
def test_fewer_users_than_classes(rows):
    table = pd.DataFrame(rows, columns=["user", "item", "text", "score"])
    model = TLCM().fit(table)
    assert np.isfinite([*model.predict(table), model.perplexity(table)]).all()
    assert len(model.word_map()) == 16


def test_a_mistyped_or_missed_rating_is_refused(gear):
    table = gear.assign(score=gear["score"].round().where(gear.index != 7, 999))
    with pytest.raises(ValueError, match="999 in row 7"):
        small().fit(table)
    assert small(max_iter=2, score_range=(1, 999)).fit(table).finished_
    with pytest.raises(ValueError, match="could be 'Betyg'"):
        small().fit(gear.rename(columns={"score": "Betyg"}))


def test_stop_words_mean_the_same_in_both_families():
    table = pd.DataFrame({"user": ["a"], "item": ["x"], "text": ["the loud guitar"], "score": 1})
    settings = [
        (None, {"the", "loud"}),
        ("english", {"loud"}),
        ("auto", {"loud"}),
        (["loud"], {"the"}),
    ]
    for stop_words, kept in settings:
        for model in (
            TLCM(stop_words=stop_words),
            LJST(n_sweeps=2, stop_words=stop_words, lexicon=None),
        ):
            assert set(model.fit(table).vocabulary_) == {"guitar", *kept}


def test_refusals(gear):
    with pytest.raises(NotFittedError):
        TLCM().predict(gear)
    with pytest.raises(ValueError, match="without scores"):
        small(max_iter=2).fit(gear.drop(columns="score")).predict(gear)
    with pytest.raises(ValueError, match="plainly the user"):
        TLCM().fit(gear.drop(columns="user"))
    for name, value in {"sigma": 0, "tol": None, "stop_words": 5}.items():
        with pytest.raises(ValueError, match=name):
            TLCM(**{name: value}).fit(gear)


def test_gibbs_chains_give_diagnostics_and_align(gear):
    model = small(method="gibbs", sigma=0.5, n_starts=2, max_iter=40).fit(gear)
    assert model.to_arviz().posterior["log_likelihood"].shape == (2, 20)
    assert model.diagnostics()["ess_bulk"].gt(0).all()
    assert model.alignment().distance.min() == 0


def test_the_skill_is_near_that_on_new_reviews_and_only_the_default_head_has_one():
    more = gear_reviews(6000, 300, 100, seed=2).table
    model = small(sigma=1, max_iter=10).fit(more[:3000])
    rmse = np.sqrt(np.mean((model.predict(more[3000:]) - more["score"][3000:]) ** 2))
    assert model.skill_.beats_mean
    assert model.skill_.rmse == pytest.approx(rmse, rel=0.05)
    assert model.convergence().startswith(str(model.skill_))
    assert model.fit_head("linear").skill_ is None
