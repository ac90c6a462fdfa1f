"""What `derive` reads off a declaration, against the oracles, which only run the program."""

from functools import cache, partial

import jax.numpy as jnp
import numpy as np
import programs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import handlers, plate, sample
from numpyro.distributions import Bernoulli, Categorical
from numpyro.infer.util import log_density
from programs import MERGED, ODD, OURS, RESEARCHERS, rows, words
from scipy.special import gammaln, softmax

from opinionlab import derive
from opinionlab.estimators.programs import program_of
from opinionlab.validation import collapsed_log_joint
from opinionlab.validation.ladder.corpora import sharp
from opinionlab.validation.oracles.likelihood import Likelihood

LOOPS = "block_model", "second_order"
PROGRAMS = {program.__name__: program for program in RESEARCHERS + ODD + MERGED}
PROGRAMS |= {model: program_of(sharp(model)) for model in OURS}


@cache
def derived(name):
    return derive(PROGRAMS[name])


def state_of(derivation, rng):
    return derivation.problem.structure.split_state(derivation.problem.start(rng).astype(int))


def brute_conditional(log_joint, state, sites, i, shape):
    logs = np.zeros(shape)
    for cell in np.ndindex(shape):
        other = {name: np.array(values) for name, values in state.items()}
        for site, value in zip(sites, cell, strict=True):
            other[site].flat[i] = value
        logs[cell] = log_joint(other)
    return softmax(logs)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_joint_and_every_conditional_are_the_declarations(name):
    derivation, oracle = derived(name), collapsed_log_joint(PROGRAMS[name])
    state = state_of(derivation, np.random.default_rng(0))
    assert derivation.log_joint(state) == pytest.approx(oracle(state), abs=1e-9)
    together = {}
    for latent in derivation.problem.structure.latents:
        together.setdefault((latent.shape, latent.plates), []).append(latent.name)
    for sites in together.values():
        for i in range(state[sites[0]].size):
            law = derivation.conditional(state, i, sites)
            expected = brute_conditional(derivation.log_joint, state, sites, i, law.shape)
            np.testing.assert_allclose(law, expected, atol=1e-10)


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name not in LOOPS])
def test_the_likelihood_and_the_em_step_are_the_declarations(name):
    derivation, oracle = derived(name), Likelihood(PROGRAMS[name])
    problem = derivation.problem
    tables = problem.draw_tables(problem.structure.prior + 1, np.random.default_rng(0))
    params = problem.structure.split_tables(tables)
    assert derivation.log_likelihood(params) == pytest.approx(oracle.log_likelihood(params))
    priors = problem.structure.split_tables(problem.structure.prior)
    step = derivation.em_step(params, True)
    for site, counts in oracle.expected_counts(params).items():
        masses = counts + priors[site]
        np.testing.assert_allclose(step[site], masses / masses.sum(-1, keepdims=True), atol=1e-10)


def test_a_beta_is_a_dirichlet_of_two():
    state = state_of(derived("background"), np.random.default_rng(0))
    with_beta = derive(programs.beta_background)
    assert with_beta.log_joint(state) == pytest.approx(derived("background").log_joint(state))
    rates = (each.fit(n_sweeps=20).means["rate"] for each in (with_beta, derived("background")))
    np.testing.assert_allclose(next(rates), next(rates)[:, 1])


def test_weights_on_events_and_extreme_logits_are_numpyros():
    def program():
        with plate("docs", 2):
            z = sample("z", Bernoulli(logits=0.5))
            logits = jnp.array([[45.0, 0.5], [-1.0, 2.0]])[z]
            with handlers.scale(scale=np.array([1, 3])):
                sample("x", Bernoulli(logits=logits).to_event(1), obs=np.array([[0, 0], [1, 1]]))

    state = {"z": np.array([0, 1])}
    expected = float(log_density(program, (), {}, state)[0])
    assert derive(program).log_joint(state) == pytest.approx(expected, abs=1e-4)


def test_em_keeps_the_row_of_an_empty_document():
    def program():
        theta = rows("theta", 3, np.ones(3))
        sample("w", Categorical(theta[programs.docs]), obs=words)

    assert derive(program).em_step({"theta": np.tile([0.2, 0.3, 0.5], (3, 1))})[
        "theta"
    ] == pytest.approx(np.array([[2 / 3, 1 / 3, 0], [0.5, 0, 0.5], [0.2, 0.3, 0.5]]))


def mixture(groups, seen, n_classes, prior):
    phi = rows("phi", n_classes, np.full(4, prior))
    with plate("groups", 3):
        z = sample("z", Categorical(np.full(n_classes, 1 / n_classes)))
    with plate("tokens", len(seen)):
        sample("w", Categorical(phi[z[groups]]), obs=seen)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 3000), st.integers(2, 35), st.sampled_from([1e-30, 1e-3, 5.0]), st.booleans())
def test_conditionals_hold_for_any_length_number_of_cells_and_prior(n, n_classes, prior, is_few):
    rng = np.random.default_rng(n)
    groups = np.arange(3) if is_few else rng.integers(3, size=n)
    seen, state = rng.integers(4, size=len(groups)), {"z": rng.integers(n_classes, size=3)}

    def log_joint(state):
        counts = np.zeros((n_classes, 4))
        np.add.at(counts, (state["z"][groups], seen), 1)
        return gammaln(counts + prior).sum() - gammaln(counts.sum(axis=1) + 4 * prior).sum()

    law = derive(partial(mixture, groups, seen, n_classes, prior)).conditional(state, 1)
    expected = brute_conditional(log_joint, state, ["z"], 1, law.shape)
    np.testing.assert_allclose(law, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    "state",
    [{}, {"z": [0, 1]}, {"z": [0, 1, 2, 0, 0]}, {"z": [0, -1, 0, 0, 0]}, {"z": np.zeros(5)}],
)
def test_a_state_that_does_not_fit_is_refused(state):
    with pytest.raises(ValueError, match="z"):
        derived("lda").log_joint(state)
