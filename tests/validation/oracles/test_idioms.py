"""Each way of writing a model gives its joint, or a refusal whose advice works."""

from functools import partial

import derivations as d
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import handlers, plate, sample
from numpyro.contrib.control_flow import cond, scan
from numpyro.distributions import (
    Bernoulli,
    Categorical,
    Dirichlet,
    DiscreteUniform,
    Gamma,
    Normal,
    Poisson,
)
from scipy.special import gammaln, logsumexp

from opinionlab import derive
from opinionlab.validation import collapsed_log_joint, exact_posterior

ONWARD = np.array([[0.8, 0.2], [0.35, 0.65]])


def log_words(z, words):
    """log ∫ ∏ phi[z, w], by hand."""
    counts = np.eye(2)[z].T @ np.eye(3)[words]
    rising = (gammaln(d.BETA + counts) - gammaln(d.BETA)).sum()
    return rising - (gammaln(d.BETA.sum() + counts.sum(axis=1)) - gammaln(d.BETA.sum())).sum()


def log_chains(z):
    """Of the padded documents as Markov chains that start after state 0."""
    steps = np.log(ONWARD[np.column_stack([[0, 0], z[:, :-1]]), z])
    return steps[d.IS_REAL].sum() + log_words(z[d.IS_REAL], d.WORDS[d.IS_REAL])


def chains(reverse, conditioned):
    phi, words = d.topics(), d.WORDS.T[:: -1 if reverse else 1]

    def step(before, at):
        with plate("docs", 2), handlers.mask(mask=at >= 0):
            z = sample("z", Categorical(jnp.asarray(ONWARD)[before]))
            sample("w", Categorical(phi[z]), obs=None if conditioned else at)
        return z, z

    with handlers.condition(data={"w": d.WORDS.T} if conditioned else {}):
        scan(step, np.zeros(2, int), words, reverse=reverse)


@pytest.mark.parametrize("unusual", [False, True])
def test_ragged_sequences_in_scan(unusual):
    joint = collapsed_log_joint(partial(chains, unusual, unusual))
    assert joint.declaration.states.count == 2**5
    for z in np.random.default_rng(0).integers(2, size=(6, 2, 3)):
        padded = np.where(d.IS_REAL, z, -1)
        assert joint({"z": padded.T}) == pytest.approx(log_chains(z), abs=1e-12)


def test_labels_and_missing_words_by_obs_mask():
    labels, words = np.array([1, -1, -1]), np.array([0, 2, 99])

    def program():
        phi = d.topics()
        with plate("tokens", 3):
            z = sample("z", Categorical(ONWARD[0]), obs=labels, obs_mask=labels >= 0)
            sample("w", Categorical(phi[z]), obs=words, obs_mask=words < 3)

    posterior = exact_posterior(program)
    by_hand = [np.log(ONWARD[0, [1, k]]).sum() + log_words([1, k], [0, 2]) for k in range(2)]
    assert posterior.log_evidence == pytest.approx(logsumexp(by_hand), abs=1e-12)
    assert (posterior.states["z"][:, 0] == 1).all() and (posterior.states["w"][:, 1] == 2).all()
    np.testing.assert_allclose(
        posterior.marginals["z"][:2], [[0, 1], np.exp(by_hand - logsumexp(by_hand))]
    )
    with pytest.raises(ValueError, match="stay at its label, 1"):
        posterior.joint({"z": np.zeros(3, int), "w": np.array([0, 2, 0])})


def test_a_zero_that_a_latent_puts_into_a_prior_is_seen_by_a_comparison():
    def program():
        is_used = sample("is_used", Bernoulli(0.25))
        theta = sample("theta", Dirichlet(jnp.array([0.5, 1.5, 2.0 * is_used])))
        sample("w", Categorical(theta), obs=0)
        sample("sign", Bernoulli(jnp.where(theta[2] > 0, 0.9, 0.2)), obs=1)

    joints = exact_posterior(program).joint.enumerated
    np.testing.assert_allclose(np.exp(joints), [0.75 * 0.25 * 0.2, 0.25 * 0.125 * 0.9])


def masked_and_used(mended):
    with plate("units", 2), handlers.mask(mask=np.array([True, False])):
        z = sample("z", Bernoulli(0.3))
    sample("y", Normal((jnp.where(np.array([True, False]), z, 0) if mended else z).sum()), obs=0.4)


def masked_by_a_latent(mended):
    exists = sample("exists", Bernoulli(0.3)) == 1
    if mended:
        sample("z", Categorical(jnp.where(exists, ONWARD[0], np.eye(2)[0])))
    else:
        sample("z", Categorical(ONWARD[0]).mask(exists))


def in_a_cond(mended):
    is_first = sample("is_first", Bernoulli(0.3)) == 1
    if mended:
        sample("z", Categorical(jnp.where(is_first, *ONWARD)))
    else:
        cond(is_first, *(lambda _, p=p: sample("z", Categorical(p)) for p in ONWARD), None)


def scaled_prior(mended):
    with handlers.scale(scale=1 if mended else 2):
        theta = sample("theta", Dirichlet(d.ALPHA))
    with handlers.scale(scale=2):
        sample("w", Categorical(theta), obs=1)


def missing_numbers(mended):
    data, is_known = np.array([1.0, np.nan]), np.array([True, False])
    law = Normal(sample("mean", Normal()))
    with plate("units", 2), handlers.mask(mask=is_known | (not mended)):
        sample("x", law, obs=data, obs_mask=None if mended else is_known)


def gamma_as_scale(mended):
    value = sample("value", Gamma(2.0, 1.0))
    sample("x", Normal(0, 1 / jnp.sqrt(value) if mended else value), obs=0.3)


def independent_mean(mended):
    variance = sample("variance", d.InverseGamma(2.0, 1.0))
    mean = sample("mean", Normal(0, jnp.sqrt(variance / 0.1) if mended else 3.0))
    sample("x", Normal(mean, jnp.sqrt(variance)), obs=0.3)


def hierarchy(mended):
    rate = jnp.array([1.0, 2.0])[sample("k", Bernoulli(0.5))] if mended else sample("b", Gamma(2.0))
    sample("y", Poisson(sample("mean", Gamma(2.0, rate))), obs=3)


def vague(mended):
    both = sample("both", Normal(0, 10 if mended else 1e8).expand((2,)))
    sample("x", Normal(both.sum()), obs=0.3)


def uniform_choice(mended):
    sample("z", Categorical(np.ones(3) / 3) if mended else DiscreteUniform(0, 2))


def padding_unmasked(mended):
    sample("w", Categorical(d.BETA).mask(d.IS_REAL | (not mended)), obs=d.WORDS)


def numpy_indexed(mended):
    rows = jnp.asarray(ONWARD) if mended else ONWARD
    sample("w", Categorical(rows[sample("z", Bernoulli(0.3))]), obs=0)


def one_based(mended):
    sample("w", Categorical(d.topics()[np.array([1, 2]) - mended]), obs=np.array([0, 1]))


def too_many_values(mended):
    sample("w", Categorical(d.topics(2 + mended)[sample("z", Categorical(d.BETA))]), obs=0)


ADVICE = {
    "past the end of a site, and count from 0": one_based,
    "past the end of a site": too_many_values,
    r"jnp.where\(mask, latent, 0\)": masked_and_used,
    "probs that are certain of 0": masked_by_a_latent,
    "choose the parameters with jnp.where": in_a_cond,
    "outside the mask and the scale": scaled_prior,
    "handlers.mask in place of obs_mask": missing_numbers,
    r"1 / jnp.sqrt\(precision\)": gamma_as_scale,
    r"jnp.sqrt\(variance / k\)": independent_mean,
    "let a discrete site choose it": hierarchy,
    "a smaller scale": vague,
    "write it as one of them": uniform_choice,
    "padding under a mask": padding_unmasked,
    "jnp.asarray": numpy_indexed,
}


@pytest.mark.parametrize("advice", ADVICE)
def test_a_refusal_names_a_change_that_works(advice):
    with pytest.raises(ValueError, match=advice):
        exact_posterior(partial(ADVICE[advice], False))
    assert exact_posterior(partial(ADVICE[advice], True)).probabilities.sum() == pytest.approx(1)


def test_derive_and_the_oracle_agree_on_a_padded_chain_with_labels():
    labels = np.array([[-1, -1], [1, -1], [-1, -1]])

    def program():
        phi, onward = d.topics(), sample("onward", Dirichlet(d.ALPHA).expand((2,)))

        def step(before, inputs):
            word, label = inputs
            with plate("docs", 2), handlers.mask(mask=word >= 0):
                z = sample("z", Categorical(onward[before]), obs=label, obs_mask=label >= 0)
                sample("w", Categorical(phi[z]), obs=word)
            return z, None

        scan(step, np.zeros(2, int), (d.WORDS.T, labels))

    posterior, derived = exact_posterior(program), derive(program)
    found = [derived.log_joint({"z": z}) for z in posterior.states["z"]]
    np.testing.assert_allclose(found, posterior.joint.enumerated, atol=1e-12)
    state = {"z": posterior.states["z"][3]}
    assert posterior.probability(state) == pytest.approx(np.exp(found[3] - logsumexp(found)))


SWITCHES = {
    "a sum": lambda z, p: z * p[1] + (1 - z) * p[0],
    "a product of matrices": lambda z, p: jnp.eye(2)[z] @ p,
}


@pytest.mark.parametrize("name", SWITCHES)
def test_a_beta_value_may_be_chosen_by_arithmetic(name):
    def program(choose):
        p = sample("p", d.Beta(np.array([0.5, 2.0]), 1.5))
        sample("x", Bernoulli(choose(d.classes(3), p)), obs=np.array([1, 0, 0]))

    plain, found = (
        exact_posterior(partial(program, f)) for f in (lambda z, p: p[z], SWITCHES[name])
    )
    np.testing.assert_allclose(found.joint.enumerated, plain.joint.enumerated, atol=1e-12)


def test_single_precision_constants_are_seen_through_arithmetic():
    with jax.enable_x64(False):
        single = jnp.array(0.3)
        for constant, tolerance in ((single, 1e-5), (0.3, 1e-9)):
            joint = collapsed_log_joint(lambda a=constant: sample("p", Dirichlet(a * jnp.ones(2))))
            assert joint.declaration.tolerance() == tolerance
