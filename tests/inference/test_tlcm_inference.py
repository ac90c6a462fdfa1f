"""TLCM's kernels beside brute force. Agreement with the declaration is tested by the ladder."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import normalized_mutual_info_score

from opinionlab.inference.threads import threads
from opinionlab.inference.tlcm import accelerated_em, em, gibbs, out_of_sample, start
from opinionlab.inference.tlcm.problem import Params, Problem, Reviews, channel

grids = st.tuples(st.integers(1, 3), st.integers(1, 3))
seeds = st.integers(0, 1000)


def draw(seed, user_grid=(2, 3), item_grid=(1, 2), sizes=(9, 4, 3, 5), length=6, prior=0.0):
    """A problem, with empty reviews and repeated words, and parameters for it."""
    rng, (n_reviews, n_users, n_items, n_words) = np.random.default_rng(seed), sizes
    starts = np.r_[0, np.cumsum(rng.integers(length, size=n_reviews))]
    users, items = rng.integers(n_users, size=n_reviews), rng.integers(n_items, size=n_reviews)
    reviews = Reviews(users, items, rng.integers(n_words, size=starts[-1]), starts, *sizes[1:])
    shape = np.prod(user_grid), np.prod(item_grid), n_words
    priors = [prior * rng.uniform(0.5, 2, size) for size in shape]
    params = Params(
        rng.dirichlet(np.ones(shape[0]), n_users),
        rng.dirichlet(np.ones(shape[1]), n_items),
        rng.dirichlet(np.ones(n_words), shape[:2]),
    )
    return Problem(reviews, user_grid, item_grid, 0.9, 0.6, *priors), params


def tokens(reviews):
    lengths = reviews.lengths
    return np.repeat(reviews.users, lengths), np.repeat(reviews.items, lengths), reviews.words


def brute_force(problem, params):
    """Expected counts and each token's probability, from the full [token, z, y, z′, y′] table."""
    users, items, words = tokens(problem.reviews)
    factors = params.user_classes[users], params.item_classes[items], params.word_probs[..., words]
    joint = np.einsum(
        "ta,tc,bdt,ab,cd->tabcd", *factors, problem.user_channel, problem.item_channel
    )
    probs = joint.sum(axis=(1, 2, 3, 4))
    posterior = joint / probs[:, None, None, None, None]
    counts = Params(*map(np.zeros_like, params))
    np.add.at(counts.user_classes, users, posterior.sum(axis=(2, 3, 4)))
    np.add.at(counts.item_classes, items, posterior.sum(axis=(1, 2, 4)))
    np.add.at(np.moveaxis(counts.word_probs, 2, 0), words, posterior.sum(axis=(1, 3)))
    return counts, probs


def assert_matches_brute_force(problem, params):
    expected, probs = brute_force(problem, params)
    counts, log_likelihood = em.expected_counts(problem, params)
    for ours, theirs in zip(counts, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-11)
    assert log_likelihood == pytest.approx(np.log(probs).sum(), rel=1e-12)
    by_review = [part.sum() for part in np.split(np.log(probs), problem.reviews.starts[1:-1])]
    np.testing.assert_allclose(em.review_log_likelihoods(problem, params), by_review, rtol=1e-12)


@given(seeds, grids, grids)
def test_e_step_equals_brute_force(seed, user_grid, item_grid):
    assert_matches_brute_force(*draw(seed, user_grid, item_grid))


@pytest.fixture(scope="module")
def large():
    return draw(0, (2, 2), (1, 3), sizes=(4000, 300, 200, 150), length=60, prior=0.1)


def test_many_blocks_and_tiles_equal_brute_force(large):
    assert large[0].reviews.pairs.n_blocks > 2
    assert_matches_brute_force(*large)


@pytest.mark.parametrize("method", [em, accelerated_em])
def test_threads_do_not_change_a_bit(large, method):
    problem, params = large

    def run(n_threads):
        with threads(n_threads):
            state = method.step(problem, method.step(problem, method.init(problem, params)))
        return *method.params(problem, state), method.objective(problem, state)

    for one, three in zip(run(1), run(3), strict=True):
        np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("method", [em, accelerated_em])
@given(seed=seeds, prior=st.sampled_from([0.0, 0.01, 2.0]))
def test_no_step_lowers_the_objective(method, seed, prior):
    problem, params = draw(seed, prior=prior)
    state = method.init(problem, params)
    for _ in range(30):
        before, state = method.objective(problem, state), method.step(problem, state)
        assert method.objective(problem, state) >= before - 4 * np.spacing(abs(before) + 100)
    for probs in method.params(problem, state):
        np.testing.assert_allclose(probs.sum(axis=-1), 1, rtol=1e-12)


def test_acceleration_needs_a_third_of_the_passes(large):
    problem, params = large
    plain, fast = em.init(problem, params), accelerated_em.init(problem, params)
    for _ in range(150):
        plain = em.step(problem, plain)
    while fast.current.objective < plain.objective and fast.n_passes <= 50:
        fast = accelerated_em.step(problem, fast)
    assert fast.n_passes <= 50


def test_long_maximum_likelihood_runs_stay_clear_of_denormals():
    problem, params = draw(3)
    state = accelerated_em.init(problem, params)
    for _ in range(500):
        state = accelerated_em.step(problem, state)
    assert 1e-70 < min(probs.min() for probs in state.current.params) < 1e-50


def test_channel_is_equation_2_with_cells_numbered_row_by_row():
    np.testing.assert_allclose(channel((2, 3), 2.0)[1], softmax(-np.array([1, 0, 1, 2, 1, 2]) / 8))
    np.testing.assert_allclose(channel((2, 2), 1e-200), np.eye(4), atol=1e-50)


def test_start_is_equations_18_and_19():
    problem, _ = draw(1)
    user_nodes, item_nodes = np.array([0, 5, 2, 2]), np.array([1, 0, 1])
    params = start.from_nodes(problem, user_nodes, item_nodes)
    counts = np.ones(problem.shape)
    for user, item, word in zip(*tokens(problem.reviews), strict=True):
        noisy = problem.user_channel[user_nodes[user]], problem.item_channel[item_nodes[item]]
        counts[..., word] += np.outer(*noisy)
    np.testing.assert_allclose(params.word_probs, counts / counts.sum(-1, keepdims=True))
    np.testing.assert_allclose(params.user_classes[1], np.array([1, 1, 1, 1, 1, 10]) / 15)


def test_som_sorts_users_by_their_words_and_not_by_how_much_they_write():
    rng, users = np.random.default_rng(0), np.arange(3000)
    kinds, lengths = users // 750, rng.choice([10, 200], size=len(users))
    words = np.repeat(kinds, lengths) * 8 + rng.integers(10, size=lengths.sum())
    reviews = Reviews(users, users * 0, words, np.r_[0, np.cumsum(lengths)], len(users), 1, 34)
    nodes = start.som_start(reviews, (1, 4), (1, 1), rng)[0]
    assert normalized_mutual_info_score(kinds, nodes) > 0.8


def test_gibbs_conditional_is_a_ratio_of_joints_and_is_what_a_sweep_draws_from():
    problem, params = draw(5, (1, 3), (2, 1), sizes=(4, 2, 2, 3), prior=0.3)
    rng, n_tokens = np.random.default_rng(0), len(problem.reviews.words)
    state = gibbs.init(problem, params, rng)
    uniforms = rng.random((n_tokens, 4))
    swept = np.array(gibbs.sweep(problem, state, uniforms))
    for token in range(n_tokens):
        now = np.where(np.arange(n_tokens) < token, swept, state)
        law, joints = gibbs.conditional(problem, gibbs.State(*now), token), np.empty((3, 3, 2, 2))
        for classes in np.ndindex(joints.shape):
            now[:, token] = classes
            joints[classes] = gibbs.log_joint(problem, gibbs.State(*now))
        np.testing.assert_allclose(law, softmax(joints), rtol=1e-10)
        law = law.transpose(3, 1, 0, 2)
        for drawn, uniform in zip(swept[[3, 1, 0, 2], token], uniforms[token], strict=True):
            margin = np.cumsum(law.reshape(len(law), -1).sum(axis=1))
            assert drawn == np.searchsorted(margin, uniform * margin[-1])
            law = law[drawn]


def test_gibbs_starts_from_the_posterior_of_the_given_parameters(large):
    problem, params = large
    state = gibbs.init(problem, params, np.random.default_rng(0))
    expected = em.expected_counts(problem, params)[0].item_classes
    counts = np.zeros_like(expected)
    np.add.at(counts, (tokens(problem.reviews)[1], state.item_class), 1)
    assert (abs(counts - expected) < 5 * np.sqrt(expected + 1)).all()


def test_equations_20_to_22_equal_the_enumerated_declaration():
    import numpyro
    from numpyro.distributions import Categorical
    from numpyro.infer.util import log_density

    fitted, params = draw(2, (1, 3), (1, 2))
    words, item = np.array([4, 1, 4]), 2

    def one_class_a_review():
        noisy_user = numpyro.sample("noisy_user", Categorical(np.full(3, 1 / 3)))
        with numpyro.plate("tokens", len(words)):
            clean = numpyro.sample("item", Categorical(params.item_classes[item]))
            noisy = numpyro.sample("noisy_item", Categorical(fitted.item_channel[clean]))
            numpyro.sample("word", Categorical(params.word_probs[noisy_user, noisy]), obs=words)

    joint = np.zeros(3)
    for user, *classes in itertools.product(range(3), *[range(2)] * 6):
        state = {
            "noisy_user": user,
            "item": np.array(classes[:3]),
            "noisy_item": np.array(classes[3:]),
        }
        joint[user] += np.exp(log_density(one_class_a_review, (), {}, state)[0])
    reviews = Reviews(np.array([0]), np.array([item]), words, np.array([0, 3]), 1, 3, 5)
    posterior = out_of_sample.user_posterior(Problem(reviews, (1, 3), (1, 2), 0.9, 0.6), params)
    np.testing.assert_allclose(posterior[0], joint / joint.sum(), rtol=1e-10)


def test_posterior_of_a_long_review_does_not_underflow():
    problem, params = draw(0, length=5000)
    np.testing.assert_allclose(out_of_sample.user_posterior(problem, params).sum(axis=1), 1)


@pytest.mark.parametrize("side", ["user", "item"])
@given(seed=seeds, prior=st.sampled_from([0.0, 0.2]))
def test_fold_in_is_em_on_one_side(side, seed, prior):
    problem, params = draw(seed, prior=prior)
    name = f"{side}_classes"
    folded = getattr(out_of_sample, f"fold_in_{side}s")(problem, params, n_iter=2)
    expected = np.full_like(folded, 1 / folded.shape[1])
    for _ in range(2):
        expected = getattr(em.update(problem, params._replace(**{name: expected})), name)
    np.testing.assert_allclose(folded, expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"users": [2]}, "users must lie"),
        ({"items": [-1]}, "items must lie"),
        ({"words": [0.5]}, "integers"),
        ({"words": [3]}, "words must lie"),
        ({"starts": [0, 2]}, "starts must rise"),
        ({"n_words": 0}, "positive"),
    ],
)
def test_bad_indices_never_reach_a_kernel(change, message):
    good = {"users": [0], "items": [0], "words": [1], "starts": [0, 1]}
    with pytest.raises(ValueError, match=message):
        Reviews(**{**good, "n_users": 2, "n_items": 2, "n_words": 3, **change})


def test_foreign_parameters_and_states_are_refused():
    problem, params = draw(0, prior=0.1)
    with pytest.raises(ValueError, match="word_probs must have shape"):
        em.update(problem, params._replace(word_probs=params.word_probs[..., :2]))
    state = gibbs.init(problem, params, np.random.default_rng(0))
    with pytest.raises(ValueError, match="item_class must lie"):
        gibbs.log_joint(problem, state._replace(item_class=state.item_class + 2))
    with pytest.raises(ValueError, match="priors above 0"):
        gibbs.init(*draw(0), np.random.default_rng(0))
