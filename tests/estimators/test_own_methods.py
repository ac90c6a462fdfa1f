"""What a user may do in a method or a model of their own."""

from types import SimpleNamespace

import numpy as np
import pytest

from opinionlab import LJST, TLCM
from opinionlab.estimators.registry import MODELS, TOPICS, Entry
from opinionlab.estimators.topics import kinds
from opinionlab.inference import driver
from opinionlab.inference.ljst import blocked
from opinionlab.inference.tlcm import gibbs
from opinionlab.validation.ladder import corpora, plan


def own(**members):
    usual = {"init": blocked.init, "step": blocked.step, "draw": blocked.draw}
    return LJST(2, 2, n_chains=1, n_sweeps=8, method=SimpleNamespace(**usual | members))


def with_view(extra):
    def init(problem, rng):
        both = np.stack([blocked.init(problem, rng)["cells"]] * 2)
        return {"both": both, "cells": both[0], "extra": extra}

    def step(problem, state, rng):
        state["cells"][:] = blocked.step(problem, state, rng)["cells"]
        return state

    return own(init=init, step=step, draw=lambda problem, state, rng: state["both"][0])


@pytest.mark.parametrize("extra", [None, np])
def test_a_state_may_hold_views_and_what_cannot_be_copied(extra, hotels, monkeypatch):
    monkeypatch.setattr(driver, "STRETCH_SECONDS", 0)
    ours, plain = (model.fit(hotels[:40]).resume(12) for model in (with_view(extra), own()))
    np.testing.assert_array_equal(ours.word_probs_, plain.word_probs_)


def test_without_a_copy_a_broken_stretch_ends_the_fit(hotels):
    model = with_view(np).fit(hotels[:40])
    model.run_.chains[0].spare[0][1].pop("both")
    with pytest.raises(KeyError):
        model.resume(12)
    with pytest.raises(ValueError, match="must be started again"):
        model.resume()


@pytest.mark.parametrize("member", ["export", "restore", "objective"])
def test_a_member_that_is_of_no_use_changes_nothing(member, hotels, monkeypatch):
    monkeypatch.setattr(driver, "STRETCH_SECONDS", 0)
    ours, plain = (model.fit(hotels[:40]) for model in (own(**{member: lambda *_: 0}), own()))
    assert ours.samples_
    for model in (ours, plain):
        model.run_.chains[0].spare.clear()  # As pickling does.
    np.testing.assert_array_equal(ours.resume(12).word_probs_, plain.resume(12).word_probs_)


def test_a_topic_optimisers_member_means_nothing_to_tlcm(gear):
    members = {"init": gibbs.init, "step": gibbs.step, "params": gibbs.params}
    method = SimpleNamespace(**members, responsibilities=print)
    assert TLCM((1, 2), (1, 2), language=None, max_iter=4, method=method).fit(gear[:40]).samples_


def test_responsibilities_may_be_one_array_and_are_checked(hotels):
    def fit(change):
        model = own(responsibilities=lambda _, state: change(np.eye(4)[state["cells"]]))
        return model.fit(hotels[:40]).word_probs_

    np.testing.assert_array_equal(fit(lambda a: a), fit(lambda a: np.array_split(a, 3)))
    for message, change in [
        ("shape", lambda a: a.sum(axis=1, keepdims=True)),
        ("shape", lambda a: [a, a]),
        ("at least 0", lambda a: 2 * a - 0.25),
        ("sum to 1", lambda a: 2 * a),
        ("sum to 1", lambda a: a * np.nan),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(change)


def test_a_labelled_jst_is_checked_with_labels_and_without_a_twin(monkeypatch):
    monkeypatch.setattr(kinds, "Mine", type("Mine", (LJST,), {"_structure": "jst"}), raising=False)
    monkeypatch.setitem(MODELS, "mine", Entry("Mine", TOPICS))
    assert [n for n, model in MODELS.items() if not model.has_twin] == ["jst", "tsm", "mine"]
    assert "equal in Pyro" not in [rung.name for rung in plan.rungs("mine")]
    assert np.ptp(corpora.sharp("mine").sentiment_prior, axis=0).any()
