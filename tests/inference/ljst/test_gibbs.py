"""The kernels' bookkeeping on random problems. Agreement with the declarations is in validation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from opinionlab.inference.ljst import gibbs_dense
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.inference.ljst.joint import log_joint
from opinionlab.inference.ljst.problem import Problem


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    structure = draw(st.sampled_from(["ljst", "jst", "tsm"]))
    n_topics, n_sentiments = draw(
        st.sampled_from([(1, 1), (1, 3), (4, 1), (3, 2), (8, 4), (10, 5)])
    )
    n_words, lengths = draw(st.integers(1, 9)), [*rng.integers(0, 15, size=4), 1]
    sentiment_prior = rng.gamma(1.0, size=(5, n_sentiments)) + 0.01
    lexicon = rng.random((n_sentiments, n_words)) * (rng.random(n_words) < draw(st.floats(0, 1)))
    return Problem(
        words=rng.integers(n_words, size=(sum(lengths), draw(st.integers(1, 2)))),
        doc_starts=np.cumsum([0, *lengths]),
        topic_prior=rng.gamma(1.0, size=n_topics) + 0.01,
        sentiment_prior=sentiment_prior[[0] * 5] if structure == "tsm" else sentiment_prior,
        word_prior=draw(st.sampled_from([0.01, 0.7])) + lexicon,
        structure=structure,
    )


kernels = pytest.mark.parametrize("gibbs", [CollapsedGibbs("auto"), CollapsedGibbs("sparse")])


@kernels
@given(problem=problems())
def test_weights_are_ratios_of_joints_after_many_sweeps(gibbs, problem):
    rng = np.random.default_rng(0)
    state = gibbs.init(problem, rng)
    for _ in range(20):
        state = gibbs.step(problem, state, rng)
    cells = gibbs.draw(problem, state, rng)
    for unit in rng.integers(len(cells), size=3):
        joints = [
            log_joint(problem, np.where(np.arange(len(cells)) == unit, cell, cells))
            for cell in range(problem.n_cells)
        ]
        weights = gibbs.weights(problem, state, unit).ravel()
        np.testing.assert_allclose(weights / weights.sum(), softmax(joints), rtol=1e-9)


@kernels
@given(problem=problems())
def test_a_sweep_is_single_draws_from_freshly_built_counts(gibbs, problem):
    state = gibbs.init(problem, np.random.default_rng(0))
    arrays = gibbs.export(state)
    swept, single = np.random.default_rng(1), np.random.default_rng(1)
    for _ in range(3):
        state = gibbs.step(problem, state, swept)
        for unit in range(len(problem.words)):
            fresh = gibbs.restore(problem, arrays)
            arrays = gibbs.export(gibbs.resample(problem, fresh, unit, single.random()))
    np.testing.assert_array_equal(gibbs.export(state)["cells"], arrays["cells"])


@kernels
@given(problem=problems(), uniform=st.sampled_from([0.0, np.nextafter(1.0, 0.0)]))
def test_extreme_uniforms_give_real_cells(gibbs, problem, uniform):
    state = gibbs.init(problem, np.random.default_rng(0))
    for unit in range(len(problem.words)):
        state = gibbs.resample(problem, state, unit, uniform)
    assert state.nodes.max() < problem.n_cells


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"words": np.array([[2]])}, "between 0 and 1"),
        ({"words": np.array([[-1]])}, "between 0 and 1"),
        ({"doc_starts": np.array([0, 2])}, "rise from 0"),
        ({"topic_prior": np.array([0.0])}, "positive"),
        ({"sentiment_prior": np.ones((1, 3))}, "sentiment levels"),
    ],
)
def test_bad_arrays_never_reach_a_kernel(change, message):
    good = Problem(np.array([[0]]), np.array([0, 1]), np.ones(1), np.ones((1, 2)), np.ones((2, 2)))
    with pytest.raises(ValueError, match=message):
        replace(good, **change)


def test_single_precision_changes_no_draw():
    rng = np.random.default_rng(0)
    words, starts = rng.zipf(1.3, (40_000, 1)) % 500, np.arange(0, 40_001, 20)
    priors = np.full(10, 0.1), rng.choice([0.01, 100], (2000, 5)), np.full((5, 500), 0.01)
    problem, gibbs, ends = Problem(words, starts, *priors), CollapsedGibbs("dense"), []
    for margin in (gibbs_dense.MARGIN, 2):  # With 2, every draw is left to double precision.
        rng = np.random.default_rng(1)
        state = gibbs.init(problem, rng)
        single = state.tables.single._replace(margin=np.float32(margin))
        state = state._replace(tables=state.tables._replace(single=single))
        for _ in range(25):
            state = gibbs.step(problem, state, rng)
        ends.append(state.nodes)
    np.testing.assert_array_equal(*ends)
