"""Default fits, which search and then run as long as needed, against what was planted."""

import re
import signal
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel
from scipy import sparse, stats
from scipy.optimize import linear_sum_assignment

from opinionlab import LJST, load, read_reviews
from opinionlab.estimators.topics import length
from opinionlab.inference import driver
from opinionlab.inference.ljst.schedule import Schedule
from opinionlab.models.examples import hotel_reviews

N_DOCS, LENGTH, N_WORDS, N_TOPICS = 900, 20, 400, 4


def planted(subject_share, seed=0):
    """Texts at one of three levels each, whose topics have this share of their words at all."""
    rng = np.random.default_rng(seed)
    own, subjects = (rng.dirichlet(np.full(N_WORDS, 0.02), (N_TOPICS, n)) for n in (3, 1))
    word_probs, labels = subject_share * subjects + (1 - subject_share) * own, np.arange(N_DOCS) % 3
    shares = rng.dirichlet(np.full(N_TOPICS, 0.2), N_DOCS)
    topics = np.array([rng.choice(N_TOPICS, LENGTH, p=each) for each in shares])
    ends = word_probs.cumsum(axis=2)[topics, labels[:, None]]
    words = (ends < rng.random((N_DOCS, LENGTH, 1))).sum(axis=2)
    return words.astype(str).tolist(), labels, topics, word_probs


def fitted(texts, labels, **settings):
    return LJST(N_TOPICS, 3, lexicon=None, calibrate=False, **settings).fit(texts, labels)


def gaps(model, word_probs):
    """[level, planted topic, fitted topic] total variation."""
    truth = word_probs[..., np.array(model.vocabulary_, int)]
    return np.moveaxis(np.abs(truth[:, None] - model.word_probs_).sum(axis=3) / 2, 2, 0)


def test_a_default_fit_converges_on_the_planted_topics_and_its_intervals_hold_them():
    texts, labels, topics, word_probs = planted(0.5)
    model = fitted(texts, labels)
    assert (model.converged_, model.stop_reason_) == (True, "converged")
    assert model.diagnostics(cells=True)["r_hat"].max() <= 1.01
    assert "Every topic recurs in separate halves" in model.convergence()
    assert "that mode alone" in model.convergence() and "cap" not in model.convergence()

    order = linear_sum_assignment(gaps(model, word_probs).sum(axis=0))[1]
    table, sizes = model.topics(level=0.999).iloc[order], np.bincount(topics.ravel())
    scores = np.bincount(topics.ravel(), labels.repeat(LENGTH)) / sizes
    for name, truth in (("share", sizes / sizes.sum()), ("score", scores)):
        lower, upper = table[f"{name}_lower"], table[f"{name}_upper"]
        assert ((lower <= truth) & (truth <= upper)).all()
        assert (upper - lower).max() < 0.15 * truth.mean()


def test_levels_that_share_no_words_are_searched_one_by_one():
    texts, labels, _, word_probs = planted(0)
    model = fitted(texts, labels, n_sweeps=60)
    assert model.run_.schedule.n_topic_sweeps == 0
    assert gaps(model, word_probs).min(axis=2).max() < 0.2


def test_a_few_real_reviews_are_not_searched_level_by_level(data_dir):
    table = read_reviews(data_dir / "yelp50.csv").sample(100, random_state=0)
    assert LJST(n_sweeps=20, calibrate=False).fit(table).run_.schedule.n_topic_sweeps


def test_levels_that_nothing_pins_are_matched_before_they_are_pooled():
    texts, _, _, _ = planted(0.5)
    model = fitted(texts, None, n_sweeps=100)
    best = model.result_.word_probs(model.best_chain_)
    apart = np.abs(best - np.roll(best, 1, axis=1)).sum(axis=2).mean()
    assert np.abs(model.word_probs_ - best).sum(axis=2).mean() < apart / 3


def test_a_scores_interval_allows_for_which_texts_have_a_label():
    texts, labels, topics, word_probs = planted(0.5)
    truth = np.bincount(topics.ravel(), labels.repeat(LENGTH)) / np.bincount(topics.ravel())
    covered, widths = [], []
    for seed in range(8):
        shown = np.where(np.random.default_rng(seed).random(N_DOCS) < 0.15, labels, np.nan)
        model = fitted(texts, shown, n_sweeps=100)
        table = model.topics().iloc[linear_sum_assignment(gaps(model, word_probs).sum(axis=0))[1]]
        covered += [*((table["score_lower"] <= truth) & (truth <= table["score_upper"]))]
        widths += [*(table["score_upper"] - table["score_lower"])]
    assert stats.binomtest(sum(covered), len(covered), 0.9).pvalue > 0.01
    assert np.mean(widths) < labels.std() / 2


@pytest.mark.parametrize("settings", [{}, {"init": "random"}, {"method": "cvb0"}])
def test_no_topic_recurs_in_noise_of_uneven_lengths(settings):
    rng, frequencies = np.random.default_rng(0), 1 / np.arange(1, 201)
    lengths = np.exp(rng.normal(3.5, 1.2, 800)).astype(int) + 1
    counts = sparse.csr_array(rng.multinomial(lengths, frequencies / frequencies.sum()))
    model = LJST(5, 3, n_sweeps=60, lexicon=None, calibrate=False, **settings).fit(counts)
    assert "No topic recurs" in model.convergence()


@pytest.mark.parametrize("seed", range(3))
def test_no_topic_recurs_in_shuffled_words(seed):
    table = hotel_reviews(1500, n_rare_words=500 * seed).table
    words = np.random.default_rng(seed).permutation(" ".join(table["text"]).split())
    texts = [part.tolist() for part in np.array_split(words, len(table))]
    model = LJST(5, 3, n_sweeps=40, calibrate=False, random_state=seed).fit(texts, table["score"])
    assert "No topic recurs" in model.convergence()


def test_copies_of_a_text_are_no_evidence_that_its_topic_recurs():
    words = np.random.default_rng(0).integers(300, size=(150, 12)).astype(str).tolist()
    assert LJST(5, 3, n_sweeps=40, lexicon=None).fit(words * 10).topics()["stability"].max() < 0.5


def test_seeds_search_differently_and_find_the_same_words_in_real_reviews(data_dir):
    table = pd.read_json(data_dir / "reviews_Musical_Instruments_5.json.gz", lines=True)[:4000]
    models = [LJST(n_sweeps=60, calibrate=False, random_state=seed) for seed in (0, 1)]
    first, second = (m.fit(table["reviewText"], table["overall"]).topics(10) for m in models)
    common = np.array(
        [[len({*a.split()} & {*b.split()}) for b in second["words"]] for a in first["words"]]
    )
    rows, order = linear_sum_assignment(common, maximize=True)
    assert common[rows, order].mean() >= 8.5
    assert (order != rows).any()


def test_a_run_with_topics_to_spare_ends_early_and_says_why(hotels):
    model = LJST(10, 3, calibrate=False).fit(hotels)
    assert "do not recur" in model.stop_reason_ and model.stop_reason_ in model.convergence()
    assert model.result_.n_kept < model.result_.max_kept / 10


def test_a_capped_run_says_so_and_bounds_what_a_longer_one_changes(monkeypatch):
    monkeypatch.setattr(length, "SAMPLING_WORK", 0)
    monkeypatch.setattr(length, "WARMUP_WORK", 0)
    model = LJST(8, 3, calibrate=False).fit(hotel_reviews(400, n_rare_words=1000).table)
    assert (model.converged_, model.stop_reason_) == (False, "reached the cap on work")
    told = re.search(r"cap on work.* ([\d.]+) percentage points .* ([\d.]+);", model.convergence())
    longer = deepcopy(model).resume(10 * model.n_sweeps_done_)
    assert longer.stop_reason_ == "made the sweeps asked for"
    first, second = (each.word_probs_.sum(axis=1) for each in (model, longer))
    order = linear_sum_assignment(np.sqrt(first) @ np.sqrt(second).T, maximize=True)[1]
    figures = [each.topics()[["share", "score"]].to_numpy() for each in (model, longer)]
    moved = np.abs(figures[0] - figures[1][order]).max(axis=0) * [100, 1]
    assert (moved < np.array(told.groups(), float)).all()


def test_an_open_ended_fit_is_the_same_when_interrupted_and_on_two_threads(
    hotels, tmp_path, monkeypatch
):
    monkeypatch.setattr(length, "MAX_SAMPLING", 600)
    monkeypatch.setattr(length, "TRYING_SHARE", 1)
    expected, stops = LJST(5, 3, n_jobs=1).fit(hotels[:200]), [160, 40]
    assert expected.result_.n_kept > length.FIRST_SAMPLING // length.MAX_THIN

    def interrupt(done, planned):
        if stops and done >= stops[-1]:
            stops.pop()
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(driver, "STRETCH_SECONDS", 0.002)
    with pytest.raises(KeyboardInterrupt):
        LJST(5, 3, n_jobs=2).fit(hotels[:200], checkpoint=tmp_path, progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        load(tmp_path).resume(checkpoint=tmp_path, progress=interrupt)
    model = load(tmp_path).resume()
    model.save(tmp_path / "shared")
    for each in (model, load(tmp_path / "shared")):
        np.testing.assert_array_equal(each.result_.log_joints, expected.result_.log_joints)
        np.testing.assert_array_equal(each.predict(hotels), expected.predict(hotels))
        pd.testing.assert_frame_equal(each.topics(), expected.topics())


def test_warm_up_grows_while_the_log_joint_rises_and_no_further_than_its_cap():
    noise = np.random.default_rng(0).normal(size=(8, 40))
    schedule = Schedule(350, 200, thin=5, max_warmup=1000)
    assert schedule.after_warmup(noise) == schedule._replace(max_warmup=0)
    assert schedule.after_warmup(noise + np.arange(40) / 5)[:2] == (450, 300)
    assert schedule._replace(max_warmup=222).after_warmup(noise + np.arange(40))[:2] == (370, 220)


def test_a_chain_in_a_wrong_mode_rejoins_the_others_in_warm_up():
    texts, labels, _, _ = planted(0.5)
    model = LJST(N_TOPICS, 3, lexicon=None, n_sweeps=200)

    def stop(*_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        model.fit(texts, labels, progress=stop)
    run = model.run_.advance(Parallel(1))
    cells = run.chains[0].state["cells"]
    wrong = np.where(cells % 3 == 0, 0, cells).astype(np.uint16)  # A level in a single topic.
    lost = run.chains[0].moved({"cells": wrong, "n_left": 0}, run.chains[0].record)
    model.run_ = replace(run, chains=(lost, *run.chains[1:]))
    kept = model.resume().result_.log_joints[:, -model.result_.n_kept :]
    assert np.ptp(kept.mean(axis=1)) < 2 * kept.std(axis=1).mean()
    assert len(np.unique(kept[:, -1])) == 8
