"""Chains that number their topics differently, against what was planted."""

from types import SimpleNamespace

import numpy as np
import pytest

from opinionlab import LJST
from opinionlab.estimators.methods import topic_method
from opinionlab.validation.ladder.corpora import sharp

ALPHA = np.array([0.1, 0.3, 0.9])
MIXED_UP = np.diff(ALPHA / ALPHA.sum()).min() / 2  # Halfway to another topic's share.
SETTINGS = {"lexicon": None, "score_range": (0, 1), "calibrate": False, "n_jobs": 1}


def planted_fit(members):
    """Six chains, each started at the planted topics under numbers of its own.

    Returns the learned α and the draws of the topics' shares, in the planted order, less the truth.
    """
    rng, gibbs = np.random.default_rng(0), topic_method("gibbs", 0, 0)
    topics = np.array([rng.choice(3, 30, p=shares) for shares in rng.dirichlet(ALPHA, 600)])
    words = np.char.add(
        np.array(["a", "b", "c"])[topics], rng.integers(20, size=topics.shape).astype(str)
    )

    labels = rng.integers(2, size=600)

    def init(problem, rng):
        cells = 2 * rng.permutation(3)[topics] + labels[:, None]
        return gibbs.restore(problem, {"cells": cells.ravel(), "n_left": 0})

    method = SimpleNamespace(init=init, **{name: getattr(gibbs, name) for name in members})
    model = LJST(3, 2, n_chains=6, n_sweeps=200, method=method, **SETTINGS)
    model.fit(words.tolist(), labels)
    order = np.argsort(model.topics(1)["words"].to_numpy())
    draws = model.to_arviz(cells=True).posterior["cell_share"].sum("sentiment").to_numpy()
    return model.problem_.topic_prior[order], draws[..., order] - np.bincount(
        topics.ravel()
    ) / topics.size


def test_each_topic_learns_its_own_alpha_and_keeps_its_own_trace():
    alpha, errors = planted_fit(["step", "draw", "export", "restore", "renumber"])
    np.testing.assert_allclose(alpha, ALPHA, rtol=0.2)
    assert np.abs(errors).max() < MIXED_UP


def test_chains_that_cannot_be_renumbered_learn_one_alpha_and_are_aligned_afterwards():
    alpha, errors = planted_fit(["step", "draw", "export", "restore"])
    assert np.ptp(alpha) == 0
    assert np.abs(errors).max() < MIXED_UP


@pytest.mark.parametrize("model", ["ljst", "jst", "tsm"])
@pytest.mark.parametrize("name", ["gibbs", "blocked", "cvb0", "map-em"])
def test_renumbering_a_state_moves_its_topics_and_nothing_else(model, name):
    problem, method, order = sharp(model), topic_method(name, 0, 0), np.array([2, 0, 3, 1])

    def law(kept):
        state = method.restore(problem, kept) if method.restore else kept
        if method.responsibilities:
            cells = np.concatenate(list(method.responsibilities(problem, state)))
        else:
            cells = np.eye(problem.n_cells)[method.draw(problem, state, None)]
        return cells.reshape(-1, problem.n_topics, problem.n_sentiments)

    state = method.init(problem, np.random.default_rng(0))
    kept = method.export(state) if method.export else state
    np.testing.assert_allclose(law(method.renumber(problem, kept, order)), law(kept)[:, order])
