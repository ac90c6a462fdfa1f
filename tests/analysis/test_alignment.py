import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.analysis.alignment import align_grids, align_topics, grid_symmetries
from opinionlab.analysis.diagnostics import diagnose
from opinionlab.inference.ljst.problem import Problem

T, S, V = 4, 3, 12


def problem(**changes):
    priors = {
        "topic_prior": np.ones(T),
        "sentiment_prior": np.ones((1, S)),
        "word_prior": np.ones((S, V)),
    }
    return Problem(np.zeros((1, 1), int), np.array([0, 1]), **(priors | changes))


def random_words(seed, *shape):
    return np.random.default_rng(seed).dirichlet(np.full(V, 0.3), size=shape)


def shuffled(words, rng):
    """Rows in a new order, each with its columns in an order of its own."""
    return np.array([row[rng.permutation(len(row))] for row in words[rng.permutation(len(words))]])


@given(st.integers(0, 10_000), st.sampled_from(["ljst", "tsm", "jst"]))
def test_any_symmetry_is_undone(seed, structure):
    words, rng = random_words(seed, T, S), np.random.default_rng(seed)
    if structure == "jst":
        other = shuffled(words.swapaxes(0, 1), rng).swapaxes(0, 1)
    else:
        other = shuffled(words, rng)
    alignment = align_topics([words, other], problem(structure=structure))
    np.testing.assert_array_equal(alignment.cells([words, other])[1], words)
    np.testing.assert_allclose(alignment.distance, 0)
    np.testing.assert_allclose(alignment.stability, 1)


@pytest.mark.parametrize(
    "pin",
    [{"sentiment_prior": [[5.0, 1, 2]]}, {"word_prior": 1 + np.eye(S, V)}],
    ids=["label", "lexicon"],
)
def test_pinned_levels_stay(pin):
    words = random_words(0, T, S)
    alignment = align_topics([words, words[:, ::-1]], problem(**pin))
    assert (alignment.order % S == np.arange(S)).all()
    assert alignment.distance[1] > 0.3


def test_only_topics_with_the_same_prior_trade_places():
    words = random_words(0, T, S)
    alignment = align_topics([words, words[[1, 0, 3, 2]]], problem(topic_prior=[1.0, 1, 2, 3]))
    assert alignment.rows([np.arange(T)] * 2)[1].tolist() == [1, 0, 2, 3]
    assert alignment.distance[1] > 0.2
    np.testing.assert_allclose(alignment.stability, 1)


def test_a_topic_that_other_chains_lack_is_unstable():
    chains = np.array([random_words(0, T, S)] * 3)
    chains[1:, 2] = random_words(1, 2, S)
    stability = align_topics(chains, problem()).stability
    assert stability[2] < 0.5
    np.testing.assert_allclose(np.delete(stability, 2), 1)
    assert np.isnan(align_topics(chains[:1], problem()).stability).all()


def test_permuted_copies_of_mixed_chains_agree_after_alignment():
    rng = np.random.default_rng(0)
    draws = rng.gamma(1 + 50 * random_words(0, T, S)[..., None], size=(4, T, S, V, 1000))
    draws /= draws.sum(axis=3, keepdims=True)
    switched = np.moveaxis([shuffled(chain, rng) for chain in draws], -1, 1)
    aligned = align_topics(switched.mean(axis=1), problem()).cells(switched, axis=2)
    assert diagnose({"word": switched[..., 0]})["r_hat"].max() > 1.5
    assert diagnose({"word": aligned[..., 0]})["r_hat"].max() < 1.01


@pytest.mark.parametrize(("grid", "count"), [((1, 1), 1), ((1, 3), 2), ((2, 3), 4), ((3, 3), 8)])
def test_grid_symmetries_keep_every_distance(grid, count):
    points = np.argwhere(np.ones(grid))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    symmetries = grid_symmetries(grid)
    assert len(symmetries) == count
    for order in symmetries:
        np.testing.assert_array_equal(distances[np.ix_(order, order)], distances)


def test_grids_are_turned_but_never_torn():
    words = random_words(0, 4, 6)
    turn, mirror = [1, 3, 0, 2], [2, 1, 0, 5, 4, 3]
    chains = [words[turn][:, mirror], words[[1, 0, 2, 3]]]
    alignment = align_grids(chains, (2, 2), (2, 3), reference=words)
    assert alignment.distance[0] == 0
    assert alignment.distance[1] > 0.2
    assert alignment.rows([turn] * 2)[0].tolist() == [0, 1, 2, 3]
    assert alignment.columns([mirror] * 2)[0].tolist() == [0, 1, 2, 3, 4, 5]


def test_arrays_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match="word_probs must be"):
        align_topics(random_words(0, 2, S, T), problem())
    with pytest.raises(ValueError, match="Expected 2 chains"):
        align_topics(random_words(0, 2, T, S), problem()).rows(np.zeros((2, T + 1)))
