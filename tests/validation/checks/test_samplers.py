"""Whole samplers: by their draws alone, and on simulated data."""

import math
from functools import cache, partial

import derivations as d
import jax.numpy as jnp
import numpy as np
import pytest
import tomotopy
from numpyro import factor, plate, sample
from numpyro.distributions import Categorical, Dirichlet, Gamma, Normal, Poisson

from opinionlab.validation import check_draws, check_sampler, collapsed_log_joint, exact_posterior
from opinionlab.validation.oracles.simulation import Simulator

simulator_of = cache(Simulator)


@cache
def posterior():
    return exact_posterior(collapsed_log_joint(d.poisson_mixture))


def sticky(rng, shape, stay, power=1.0):
    """[chain, draw] states that are drawn anew with the chance 1 − stay."""
    law = posterior().probabilities ** power
    fresh = rng.choice(16, shape, p=law / law.sum())
    last = np.maximum.accumulate(np.arange(shape[1]) * (rng.random(shape) > stay), axis=1)
    return {"z": posterior().states["z"][np.take_along_axis(fresh, last, axis=1)]}


@pytest.mark.parametrize(("shape", "stay"), [((1, 4000), 0), ((4, 5000), 0.9), ((1000, 8), 0.9)])
def test_right_draws_pass_however_correlated_and_wrong_ones_fail(shape, stay):
    rng, joint = np.random.default_rng(0), posterior().joint
    results = [
        check_draws(joint, sticky(rng, shape, stay), false_alarm_rate=0.01) for _ in range(10)
    ]
    assert all(results)
    assert not check_draws(joint, sticky(rng, shape, stay, power=0.4))


def test_the_gap_that_a_pass_names_is_seen_nine_times_in_ten():
    def program():
        sample("z", Categorical(np.ones(2) / 2))

    rng, joint = np.random.default_rng(0), collapsed_log_joint(program)
    gap = check_draws(joint, {"z": rng.integers(2, size=2000)}).missable
    for share, lowest, highest in ((1, 0.8, 1), (0.5, 0, 0.3)):
        draws = rng.random((60, 2000)) < 0.5 + share * gap
        assert lowest <= np.mean([not check_draws(joint, {"z": z}) for z in draws]) <= highest


def test_draws_that_cannot_be_judged_are_refused():
    draws = sticky(np.random.default_rng(0), (2, 1000), 0.99)
    with pytest.raises(ValueError, match="run the chains for longer"):
        check_draws(posterior().joint, draws)
    with pytest.raises(ValueError, match="one-based"):
        check_draws(posterior().joint, {"z": draws["z"] + 1})


TOKENS, LENGTHS = np.argwhere(d.IS_REAL).tolist(), d.IS_REAL.sum(axis=1)


def supervised_sweep(state, data, rng, slip=None):
    """Collapsed in θ and φ, with the regression drawn."""
    z, eta, words, y = (a.tolist() for a in (state["z"], state["eta"], data["w"], data["y"]))
    alpha, beta, lengths = d.ALPHA.tolist(), d.BETA.tolist(), LENGTHS.tolist()
    in_doc, of_word = [[0, 0], [0, 0]], [[0, 0, 0], [0, 0, 0]]

    def count(doc, at, change):
        in_doc[doc][z[doc][at]] += change
        of_word[z[doc][at]][words[doc][at]] += change

    def weight(doc, word, k):
        fitted = (in_doc[doc][0] * eta[0] + in_doc[doc][1] * eta[1] + eta[k]) / lengths[doc]
        response = -((y[doc] - fitted) ** 2) / (0.25 if slip == "no half" else 0.5)
        own = (of_word[k][word] + beta[word]) / (sum(of_word[k]) + sum(beta))
        return math.log((in_doc[doc][k] + alpha[k]) * own) + response

    for token in TOKENS:
        count(*token, 1)
    for doc, at in TOKENS:
        count(doc, at, -1)
        z[doc][at] = int(
            rng.logistic() < weight(doc, words[doc][at], 1) - weight(doc, words[doc][at], 0)
        )
        count(doc, at, 1)
    if slip == "never drawn":
        return {"z": z}
    shares = in_doc / LENGTHS[:, None]
    covariance = np.linalg.inv(shares.T @ shares / 0.25 + np.eye(2) / 1.5**2)
    noise = np.linalg.cholesky(covariance) @ rng.normal(size=2)
    return {"z": z, "eta": covariance @ shares.T @ y / 0.25 + noise}


def test_supervised_lda_with_its_regression_drawn():
    simulator = simulator_of(d.supervised_lda)
    right = check_sampler(simulator, supervised_sweep, n_replicates=1500)
    assert right, right
    assert "does not hold phi, theta" in right.remark and "new data" in right.scope
    half = check_sampler(simulator, partial(supervised_sweep, slip="no half"), test="geweke")
    assert "does not keep the joint law" in repr(half)
    part = partial(supervised_sweep, slip="never drawn")
    assert check_sampler(simulator, part, test="geweke", n_replicates=500)
    assert "never changes eta[0]" in repr(
        check_sampler(simulator, part, n_replicates=2000, max_sweeps=8)
    )


def hyperprior():
    rate = sample("rate", Gamma(3.0, 2.0))
    with plate("units", 3):
        sample("y", Poisson(sample("mean", Gamma(2.0, rate))), obs=np.zeros(3))


def hyper_sweep(state, data, rng, slip=None):
    mean = rng.gamma(2 + data["y"], 1 / (state["rate"] + 1))
    shape, rate = (3, 2) if slip == "prior" else (9 - (slip == "shape"), 2 + mean.sum())
    return {"mean": -mean if slip == "sign" else mean, "rate": rng.gamma(shape, 1 / rate)}


@pytest.mark.parametrize("slip", [None, "shape", "prior", "sign"])
def test_a_hyperprior(slip):
    result = check_sampler(
        simulator_of(hyperprior), partial(hyper_sweep, slip=slip), n_replicates=4000
    )
    assert result.passed == (slip is None), result


def test_the_data_are_kept_where_the_state_cannot_give_new_ones():
    def program():  # The sampler integrates out a parent of both its state and the data.
        cause = sample("cause", Normal())
        sample("x", Normal(cause, 1.0))
        sample("y", Normal(cause, 1.0), obs=0.0)

    def exact(state, data, rng):
        return {"x": rng.normal(data["y"] / 2, 1.5**0.5)}

    result = check_sampler(program, exact, n_replicates=2000)
    assert result and "new data" not in result.scope


def test_labels_stay_and_padding_is_ignored():
    known = np.array([True, False, False])

    def program():
        with plate("units", 3):
            z = sample("z", Categorical(np.array([0.3, 0.7])), obs=np.zeros(3, int), obs_mask=known)
            sample("x", Normal(jnp.array([0.0, 1.0])[z]), obs=np.zeros(3))

    def exact(state, data, rng):
        assert state["z"][0] == data["z"][0]
        odds = 7 / 3 * np.exp(data["x"] - 0.5)
        return {"z": np.where(known, state["z"], rng.random(3) < odds / (1 + odds))}

    assert check_sampler(program, exact, n_replicates=1000)


def test_what_does_not_simulate_is_refused():
    def program():
        factor("tilt", sample("theta", Dirichlet(np.ones(2)))[0])

    with pytest.raises(ValueError, match="'tilt' is a factor"):
        check_sampler(program, lambda state, data, rng: state)


@pytest.mark.parametrize("eta", [0.3, 0.4])
def test_tomotopy_passes_with_the_declared_prior_alone(eta):
    def lda():
        theta = sample("theta", Dirichlet(d.ALPHA))
        phi = sample("phi", Dirichlet(np.full((2, 3), 0.3)))
        with plate("tokens", 5):
            sample("w", Categorical(phi[sample("z", Categorical(theta))]), obs=d.SERIES)

    peer, chain = tomotopy.LDAModel(k=2, alpha=d.ALPHA.tolist(), eta=eta, seed=1), []
    peer.optim_interval = 0
    peer.add_doc(map(str, d.SERIES))
    for _ in range(40_000):
        peer.train(3, workers=1)
        chain.append(peer.docs[0].topics)
    assert check_draws(lda, {"z": np.array(chain[100:])}).passed == (eta == 0.3)


def test_draws_that_round_to_the_edge_of_their_support_are_no_fault():
    def program():
        sample("x", d.Bernoulli(sample("p", d.Beta(0.02, 0.02))), obs=np.zeros(2))

    def exact(state, data, rng):
        return {"p": rng.beta(0.02 + data["x"].sum(), 2.02 - data["x"].sum())}

    assert check_sampler(program, exact, n_replicates=2000)


def test_a_mode_that_gibbs_would_seldom_reach_is_no_proof_against_a_chain():
    def program():
        with plate("pair", 2):
            z = sample("z", d.Bernoulli(0.5))
        factor("together", jnp.where(z[0] == z[1], 0, -8.0))

    joint, draws = collapsed_log_joint(program), {"z": np.zeros((500, 2), int)}
    with pytest.raises(ValueError, match="independent=True"):
        check_draws(joint, draws)
    assert not check_draws(joint, draws, independent=True)
    assert not check_draws(posterior().joint, {"z": np.zeros((500, 4), int)})
