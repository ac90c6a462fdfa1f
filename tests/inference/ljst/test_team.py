"""The lanes' bookkeeping on random problems, and the counting of draws beside NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from opinionlab.inference.ljst.gibbs_team import TeamGibbs
from opinionlab.inference.ljst.joint import log_joint
from opinionlab.inference.ljst.problem import Problem
from opinionlab.inference.ljst.tally import tally


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_topics, n_levels = draw(st.sampled_from([(2, 2), (4, 2), (2, 6), (7, 4)]))
    n_words, lengths = draw(st.integers(1, 9)), [*rng.integers(0, 70, size=4), 1]
    return Problem(
        words=rng.integers(n_words, size=(sum(lengths), draw(st.integers(1, 2)))),
        doc_starts=np.cumsum([0, *lengths]),
        topic_prior=rng.gamma(1.0, size=n_topics) + 0.01,
        sentiment_prior=rng.gamma(1.0, size=(5, n_levels)) + 0.01,
        word_prior=0.01 + rng.random((n_levels, n_words)) * (rng.random(n_words) < 0.3),
        structure=draw(st.sampled_from(["ljst", "jst"])),
    )


def swept(gibbs, problem, seeds, afresh=False):
    rngs = [np.random.default_rng(seed) for seed in seeds]
    states = [gibbs.init(problem, rng) for rng in rngs]
    for _ in range(10):
        states = [gibbs.restore(problem, gibbs.export(s)) if afresh else s for s in states]
        states = gibbs.step_together(problem, states, rngs)
    return states


@given(problem=problems(), lane=st.integers(0, 7))
def test_weights_are_ratios_of_joints_after_many_sweeps(problem, lane):
    gibbs = TeamGibbs(np.float64)
    state = swept(gibbs, problem, range(8))[lane]
    cells, unit = gibbs.export(state)["cells"], len(problem.words) // 2
    others = (np.where(np.arange(len(cells)) == unit, c, cells) for c in range(problem.n_cells))
    expected = softmax([log_joint(problem, each) for each in others])
    weights = gibbs.weights(problem, state, unit).ravel()
    np.testing.assert_allclose(weights / weights.sum(), expected, rtol=1e-9, atol=1e-15)


@given(problem=problems(), seeds=st.permutations(range(8)), size=st.integers(1, 8))
def test_a_chain_is_the_same_in_any_lane_and_from_freshly_built_counts(problem, seeds, size):
    gibbs = TeamGibbs()
    together = swept(gibbs, problem, range(8))
    for seed, state in zip(seeds, swept(gibbs, problem, seeds[:size], True), strict=False):
        np.testing.assert_equal(gibbs.export(state), gibbs.export(together[seed]))
        ours, theirs = (s.team.tables.word_masses[:, s.lane] for s in (state, together[seed]))
        np.testing.assert_array_equal(ours, theirs)


@given(problem=problems(), uniform=st.sampled_from([0.0, np.nextafter(1.0, 0.0)]))
def test_extreme_uniforms_give_real_cells(problem, uniform):
    gibbs = TeamGibbs()
    state = gibbs.init(problem, np.random.default_rng(0))
    for unit in range(len(problem.words)):
        state = gibbs.resample(problem, state, unit, uniform)
    assert state.team.places.max() < problem.n_cells


def test_what_does_not_fit_never_reaches_the_kernel():
    words, starts, ones = np.array([[0]]), np.array([0, 1]), np.ones((1, 1))
    for n_topics, structure, n_chains in ((257, "ljst", 1), (2, "tsm", 1), (2, "ljst", 9)):
        problem = Problem(words, starts, np.ones(n_topics), ones, ones, structure)
        with pytest.raises(ValueError, match="lanes cannot hold"):
            swept(TeamGibbs(), problem, range(n_chains))


@given(seed=st.integers(0, 2**32), n_cells=st.integers(1, 9), n_draws=st.integers(1, 4))
def test_a_tally_adds_each_rows_draws(seed, n_cells, n_draws):
    rng = np.random.default_rng(seed)
    units, starts = rng.integers(12, size=30), np.sort([0, 30, *rng.integers(31, size=5)])
    draws = list(rng.integers(n_cells, size=(n_draws, 12), dtype=np.uint16))
    expected = rng.integers(3, size=(6, n_cells)).astype(float)
    found = tally(units, starts, draws, n_cells, sparse.csr_array(expected))
    for cells in draws:
        np.add.at(expected, (np.arange(6).repeat(np.diff(starts)), cells[units]), 1)
    np.testing.assert_array_equal(found.toarray(), expected)
