"""Padding, `obs_mask`, scans, zeros in a prior and weights, against NumPyro's own log density."""

from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import idioms
import jax
import jax.numpy as jnp
import numpy as np
import programs
import pytest
from idioms import FREE, IDIOMS, PAD
from numpyro import handlers, sample, validation_enabled
from numpyro.contrib.control_flow import scan
from numpyro.distributions import Categorical, Dirichlet
from numpyro.infer.util import compute_log_probs
from scipy.special import gammaln, logsumexp, softmax

from opinionlab import derive
from opinionlab.estimators.derived.fit import OURS
from opinionlab.inference.structured import FEW_LATENTS
from opinionlab.validation.comparison.held_out import random_part

FORESTS = [name for name in IDIOMS if name != "backward_chain"]
each_idiom = pytest.mark.parametrize("name", IDIOMS)


@cache
def derived(name):
    return derive(IDIOMS[name][0])


class Truth(NamedTuple):
    states: list[dict]
    params: dict
    priors: dict
    log_densities: Any  # [state] given the params
    counts: dict  # [state, ...]
    log_joints: Any  # [state]


def every_state(forms, sizes):
    free = [(site, tuple(at)) for site, form in forms.items() for at in np.argwhere(form == FREE)]
    for values in product(*(range(sizes[site]) for site, _ in free)):
        state = {site: form.copy() for site, form in forms.items()}
        for (site, at), value in zip(free, values, strict=True):
            state[site][at] = value
        yield state


@cache
def truth(name):
    """A state's counts are the gradient of its log density in the logarithms of the tables."""
    (program, forms), structure = IDIOMS[name], derived(name).problem.structure
    states = list(every_state(forms, {z.name: z.n_values for z in structure.latents}))
    priors, rng = structure.split_tables(structure.prior), np.random.default_rng(0)
    masses = {site: (a > 0) * rng.uniform(0.1, 1, a.shape) for site, a in priors.items()}
    params = {site: each / each.sum(-1, keepdims=True) for site, each in masses.items()}

    def log_density(logs, state):
        given = {site + "_unobserved" * int(f.max() >= 0): state[site] for site, f in forms.items()}
        tables = jax.tree.map(jnp.exp, logs)
        with validation_enabled(False):
            terms = compute_log_probs(program, (), {}, tables | given)[0]
        return sum(term for site, term in terms.items() if site not in tables)

    logs = {site: np.log(each + 1e-200) for site, each in params.items()}
    stacked = {site: np.maximum([state[site] for state in states], 0) for site in forms}
    found = jax.jit(jax.vmap(jax.value_and_grad(log_density), (None, 0)))(logs, stacked)
    densities, counts = np.array(found[0]), jax.tree.map(np.round, jax.device_get(found[1]))
    joints = densities.copy()
    for site, prior in priors.items():
        n, safe = counts[site], np.where(prior > 0, prior, 1)
        rows = (gammaln(n + safe) - gammaln(safe) - n * logs[site]).sum(-1)
        rows -= gammaln((n + prior).sum(-1)) - gammaln(prior.sum(-1))
        rows[(n * (prior == 0)).any(-1)] = -np.inf
        joints += rows.reshape(len(states), -1).sum(axis=1)
    densities[joints == -np.inf] = -np.inf
    return Truth(states, params, priors, densities, counts, joints)


@each_idiom
def test_the_joint_and_the_conditionals_are_numpyros(name):
    derivation, exact = derived(name), truth(name)
    found = [derivation.log_joint(state) for state in exact.states]
    np.testing.assert_allclose(found, exact.log_joints, atol=1e-10)
    best = exact.states[exact.log_joints.argmax()]
    for site, form in IDIOMS[name][1].items():
        for at in map(tuple, np.argwhere(form == FREE)):
            law = derivation.conditional(best, at, site)
            others = [best | {site: best[site].copy()} for _ in law]
            for value, other in enumerate(others):
                other[site][at] = value
            np.testing.assert_allclose(law, softmax([*map(derivation.log_joint, others)]))


@pytest.mark.parametrize("name", FORESTS)
def test_the_likelihood_and_the_em_step_are_numpyros(name):
    derivation, exact = derived(name), truth(name)
    assert derivation.log_likelihood(exact.params) == pytest.approx(logsumexp(exact.log_densities))
    for site, found in derivation.em_step(exact.params, prior=True).items():
        masses = np.tensordot(softmax(exact.log_densities), exact.counts[site], 1)
        masses += exact.priors[site]
        np.testing.assert_allclose(found, masses / masses.sum(-1, keepdims=True))


@pytest.mark.parametrize("method", ["gibbs", "blocked"])
@each_idiom
def test_a_step_of_a_sampler_keeps_the_posterior(name, method):
    """Independent exact draws go through one step, and each latent's law must stay."""
    problem, exact, rng = derived(name).problem, truth(name), np.random.default_rng(0)
    sampler, weights = OURS[method](), softmax(exact.log_joints)
    states = np.array([problem.structure.checked(state) for state in exact.states])
    after = []
    for state in rng.choice(states, 600, p=weights):
        own = sampler.restore(problem, state) if method == "gibbs" else state
        after.append(sampler.draw(problem, sampler.step(problem, own, rng), rng))
    expected = np.tensordot(weights, np.eye(3)[states], 1)
    errors = np.sqrt(abs(expected * (1 - expected)) / len(after))
    assert (abs(np.eye(3)[after].mean(axis=0) - expected) <= 5 * errors + 1e-12).all()


@pytest.mark.parametrize(
    ("name", "method"), [*product(IDIOMS, ["gibbs", "blocked", "cvb0"]), *product(FORESTS, ["em"])]
)
def test_a_fit_keeps_padding_observed_values_and_zeros(name, method):
    fit = derived(name).fit(method, n_chains=2, n_sweeps=6, n_jobs=1)
    assert fit.states.keys() == IDIOMS[name][1].keys()
    for site, form in IDIOMS[name][1].items():
        assert (fit.states[site][:, form != FREE] == np.maximum(form, 0)[form != FREE]).all()
    for site, prior in truth(name).priors.items():
        assert ((fit.means[site] > 0) == (prior > 0)).all()
        np.testing.assert_allclose(fit.means[site].sum(-1), 1)
    assert np.isfinite(fit.objectives).all()
    assert (np.diff(fit.objectives) > -1e-10).all()


@each_idiom
def test_the_evidence_is_the_enumerated_one(name):
    found = derived(name).evidence(100, n_jobs=1)
    assert found.lower <= logsumexp(truth(name).log_joints) <= found.upper
    assert found.error < 1


def test_nuts_leaves_out_what_the_prior_rules_out_and_reads_no_program():
    runs = []

    def program():
        runs.append(None)
        shares = sample("shares", Dirichlet(np.array([0.4, 0, 1.1])))
        sample("z", Categorical(shares), sample_shape=(FEW_LATENTS + 1,))

    fit = derive(program).fit("nuts", n_chains=1, n_sweeps=700, n_warmup=100, thin=1)
    error = np.sqrt(0.4 * 1.1 / 1.5**2 / 2.5 / 100)  # Of a mean of 100 effective draws.
    assert fit.means["shares"][0] == pytest.approx([0.4 / 1.5, 0, 1.1 / 1.5], abs=4 * error)
    assert fit.means["shares"][0, 1] == 0
    assert len(runs) == 1


def test_a_program_that_is_all_padding_has_a_derivation():
    def program():
        sample("z", Categorical(programs.rows("theta", 2, np.ones(2))).mask(False))

    derivation = derive(program)
    assert derivation.log_joint({"z": np.full(2, PAD)}) == 0
    assert "q(latents) ∝ 1" in str(derivation)


def test_a_sweep_visits_no_padding():
    (visits,) = derived("ragged").problem.visits
    assert (len(visits.positions), len(visits.table)) == (4, 8)


def test_a_conditional_is_certain_of_an_observed_value_and_has_none_for_padding():
    derivation, state = derived("partly_observed"), truth("partly_observed").states[0]
    law = derivation.conditional(state, 0)
    np.testing.assert_allclose(law[1, :, 0], derivation.conditional(state, 0, "s"))
    assert law.sum() == pytest.approx(1)
    assert derivation.conditional(state, 0, "z").tolist() == [0, 1]
    with pytest.raises(ValueError, match="masked position"):
        derivation.conditional(state, 4)


def test_a_state_that_contradicts_the_data_is_refused():
    with pytest.raises(ValueError, match=r"'z' is observed as 1 at \[0\]"):
        derived("semi_supervised").log_joint({"z": np.array([0, 0, 0])})
    with pytest.raises(ValueError, match="must lie between"):
        derived("semi_supervised").log_joint({"z": np.array([1, PAD, 0])})


def test_a_state_that_uses_a_zero_gives_it_no_mass():
    assert derived("labeled").conditional({"z": np.ones(5, int)}, 0)[1] == 0
    with pytest.raises(ValueError, match="'theta' must be 0"):
        derived("labeled").em_step(truth("labeled").params | {"theta": np.full((2, 3), 1 / 3)})


def test_the_copies_of_an_observation_are_held_out_together():
    def program():
        shares = sample("shares", Dirichlet(np.ones(10)))
        with handlers.scale(scale=7):
            sample("w", Categorical(shares), obs=np.arange(10))

    given = random_part(derive(program).problem, 0).given.structure
    assert sorted(given.counts(np.zeros(0, int))) == [0] + [7] * 9


def test_a_long_scan_is_not_unrolled():
    seen, calls = np.random.default_rng(0).integers(3, size=100_000), []
    moves, emissions = np.array([[0.9, 0.1], [0.3, 0.7]]), softmax(programs.BETA, axis=1)

    def step(before, word):
        calls.append(None)
        z = sample("z", Categorical(jnp.asarray(moves)[before]))
        sample("w", Categorical(jnp.asarray(emissions)[z]), obs=word)
        return z, None

    z = seen % 2
    expected = np.log(moves[np.append(0, z[:-1]), z] * emissions[z, seen]).sum()
    assert derive(partial(scan, step, 0, seen)).log_joint({"z": z}) == pytest.approx(expected)
    assert len(calls) < 5


def test_a_carry_passes_over_masked_steps():
    is_on, moves = np.arange(60) % 3 != 1, np.array([[0.9, 0.1], [0.3, 0.7]])

    def step(before, is_on):
        z = sample("z", Categorical(jnp.asarray(moves)[before]).mask(is_on))
        return jnp.where(is_on, z, before), None

    z = np.where(is_on, np.random.default_rng(0).integers(2, size=60), PAD)
    expected = np.log(moves[np.append(0, z[is_on][:-1]), z[is_on]]).sum()
    assert derive(partial(scan, step, 0, is_on)).log_joint({"z": z}) == pytest.approx(expected)


def test_no_conditional_is_given_where_no_value_is_possible():
    def program():
        moves, z = programs.rows("moves", 2, np.eye(2)), 0
        for name in "ab":
            z = sample(name, Categorical(moves[z]))

    with pytest.raises(ValueError, match="impossible"):
        derive(program).conditional({"a": np.array(0), "b": np.array(1)}, 0, "a")


def test_the_formulas_name_plates_labels_and_conventions():
    assert "N_theta[documents(i), z]" in str(derive(idioms.ragged))
    assert "N_pi[z_observed(i), s]" in str(derived("partly_observed"))
    assert "(N_moves[z₋₁, z] + α_moves[z] + [z = z₋₁, z₊₁ = z])" in str(derived("chain"))
    assert "N_moves[z₋₂, z₋₁, z]" in str(derived("backward_chain"))
    notes = {"ragged": "skips masked", "weighted": "weight n", "labeled": "α is 0"}
    for name, note in notes.items():
        assert note in derived(name).latex()
        assert note not in derived("chain").latex()
