"""The public calls on users' models: LDA, the biterm topic model and pLSA."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import plate, sample
from numpyro.distributions import Categorical, Cauchy, Dirichlet
from scipy.special import gammaln

from opinionlab.validation import (
    check_conditional,
    check_em_step,
    check_sweep,
    collapsed_log_joint,
    exact_posterior,
)

DOCS, WORDS = np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2])
ALPHA, BETA = np.array([0.4, 0.9]), 0.3


def lda(docs=DOCS, words=WORDS, emit=lambda phi, z: Categorical(phi[z])):
    with plate("topics", 2):
        phi = sample("phi", Dirichlet(jnp.full(3, BETA)))
    with plate("docs", 2):
        theta = sample("theta", Dirichlet(ALPHA))
    with plate("tokens", len(words)):
        z = sample("z", Categorical(theta[docs]))
        sample("w", emit(phi, z), obs=words)


def lda_conditional(state, i, docs=DOCS, words=WORDS, mass=3 * BETA):
    others = np.eye(2)[state["z"]] * (np.arange(len(words)) != i)[:, None]
    word_factor = ((words == words[i]) @ others + BETA) / (others.sum(axis=0) + mass)
    return word_factor * ((docs == docs[i]) @ others + ALPHA)


def lda_sweep(state, rng, power=1):
    for i in range(4):
        weights = lda_conditional(state, i) ** power
        state["z"][i] = rng.random() * weights.sum() > weights[0]
    return state


def test_the_joint_is_the_dirichlet_integral():
    def log_beta(x):
        return (gammaln(x).sum(-1) - gammaln(x.sum(-1))).sum()

    by_hand = log_beta(ALPHA + 2 * np.eye(2)) + log_beta(BETA + np.array([[2, 0, 0], [0, 1, 1]]))
    by_hand -= 2 * (log_beta(ALPHA) + log_beta(np.full(3, BETA)))
    assert collapsed_log_joint(lda)({"z": np.array([0, 0, 1, 1])}) == pytest.approx(
        by_hand, abs=1e-12
    )


def test_the_evidence_of_all_corpora_adds_up_to_one():
    corpora = [partial(lda, DOCS[:2], np.array([0, word])) for word in (0, 1)]
    same, different = (np.exp(exact_posterior(program).log_evidence) for program in corpora)
    assert 3 * same + 6 * different == pytest.approx(1)


@pytest.mark.parametrize("copies", [1, 15], ids=["enumerated", "sampled"])
def test_ldas_conditional(copies):
    data = {"docs": np.tile(DOCS, copies), "words": np.tile(WORDS, copies)}
    joint = collapsed_log_joint(partial(lda, **data))
    assert check_conditional(joint, partial(lda_conditional, **data))
    wrong = check_conditional(joint, partial(lda_conditional, **data, mass=BETA))
    assert not wrong
    assert "Resampling position" in repr(wrong)


def test_a_sweep_must_be_invariant_and_must_move():
    joint = collapsed_log_joint(lda)
    assert check_sweep(joint, lda_sweep)
    assert "invariant" in repr(check_sweep(joint, partial(lda_sweep, power=1.5)))
    assert "do not reach" in repr(check_sweep(joint, lambda state, rng: state, max_sweeps=16))


def test_the_biterm_topic_model_with_two_observed_sites():
    pairs = np.array([[0, 0], [0, 1], [1, 2]])

    def btm():
        theta = sample("theta", Dirichlet(ALPHA))
        phi = sample("phi", Dirichlet(jnp.full((2, 3), BETA)).to_event(1))
        with plate("biterms", 3):
            z = sample("z", Categorical(theta))
            for side in (0, 1):
                sample(f"w{side}", Categorical(phi[z]), obs=pairs[:, side])

    def conditional(state, i, repeats):
        others = np.eye(2)[state["z"]] * (np.arange(3) != i)[:, None]
        p, q = ((pairs == word).sum(axis=1) @ others + BETA for word in pairs[i])
        total = 2 * others.sum(axis=0) + 3 * BETA
        return (others.sum(axis=0) + ALPHA) * p * (q + repeats * (i == 0)) / (total * (total + 1))

    assert check_conditional(btm, partial(conditional, repeats=1))
    assert not check_conditional(btm, partial(conditional, repeats=0))


@pytest.mark.parametrize("prior", [False, True])
def test_plsa(prior):
    def step(params):
        weights = params["theta"][DOCS] * params["phi"].T[WORDS]
        weights /= weights.sum(axis=1, keepdims=True)
        counts = {"theta": np.eye(2)[DOCS].T @ weights, "phi": weights.T @ np.eye(3)[WORDS]}
        return {name: table / table.sum(axis=1, keepdims=True) for name, table in counts.items()}

    assert check_em_step(lda, step, prior=prior).passed is not prior


def test_latents_on_different_plates_need_sites():
    def mixture():
        phi = sample("phi", Dirichlet(jnp.ones((2, 3))).to_event(1))
        with plate("docs", 2):
            kind = sample("kind", Categorical(jnp.array([0.3, 0.7])))
        with plate("tokens", 4):
            z = sample("z", Categorical(jnp.array([[0.9, 0.1], [0.2, 0.8]])[kind[DOCS]]))
            sample("w", Categorical(phi[z]), obs=WORDS)

    def conditional(state, doc):
        return [0.3, 0.7] * np.array([[0.9, 0.1], [0.2, 0.8]])[:, state["z"][doc == DOCS]].prod(
            axis=1
        )

    assert check_conditional(mixture, conditional, sites="kind")
    with pytest.raises(ValueError, match="sites="):
        check_conditional(mixture, conditional)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (partial(lda, emit=lambda phi, z: Categorical(logits=phi[z])), "not conjugate"),
        (
            partial(lda, emit=lambda phi, z: Categorical(phi[z] / 2 + 1 / 6)),
            "not conjugate",
        ),
        (lambda: sample("x", Cauchy()), "is a Cauchy"),
        (partial(lda, words=WORDS + 1), "outside its support"),
        (partial(lda, np.tile(DOCS, 9), np.tile(WORDS, 9)), "can be enumerated"),
        (lambda data: None, "no arguments"),
    ],
)
def test_what_cannot_be_answered_is_refused(program, message):
    with pytest.raises(ValueError, match=message):
        exact_posterior(program)
