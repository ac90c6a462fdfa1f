"""The oracles answer exactly or refuse, however a program uses its Dirichlet sites."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.scipy.special import xlogy
from numpyro import deterministic, factor, handlers, plate, sample
from numpyro.distributions import Bernoulli, Binomial, Categorical, Dirichlet, Multinomial
from numpyro.ops.indexing import Vindex
from scipy import integrate, stats
from scipy.special import expit, gammaln

from opinionlab.validation import (
    check_conditional,
    check_em_step,
    check_sweep,
    collapsed_log_joint,
    exact_posterior,
)
from opinionlab.validation.oracles.likelihood import Likelihood

WORDS, SHARES = np.array([0, 0, 1]), np.array([0.3, 0.7])
BETA = np.array([[0.4, 1.1], [0.05, 0.6]])
STATES = np.array(list(np.ndindex(2, 2, 2)))
PHI = np.array([[0.2, 0.8], [0.9, 0.1]])


def mixture(emit, switch=lambda: Categorical(SHARES), words=WORDS):
    with plate("topics", 2):
        phi = sample("phi", Dirichlet(BETA))
    with plate("tokens", len(words)):
        emit(phi, sample("z", switch()))


def rows(choose):
    return lambda phi, z: sample("w", Categorical(choose(phi, z)), obs=WORDS)


def term(log_factor):
    return lambda phi, z: factor("w", log_factor(phi, z))


plain = rows(lambda phi, z: phi[z])


def log_integral(z, prior=BETA):
    """log ∫ ∏ phi[z, w] over the prior, by hand."""
    posterior = prior + np.eye(2)[z].T @ np.eye(2)[WORDS]
    log_beta = [(gammaln(a).sum(-1) - gammaln(a.sum(-1))).sum() for a in (posterior, prior)]
    return log_beta[0] - log_beta[1]


def log_joints(program):
    return collapsed_log_joint(program)({"z": STATES})


def by_scan(phi, z):
    return jax.lax.scan(lambda n, k: (n + 1, phi[k, jnp.asarray(WORDS)[n]]), 0, z)[1]


def by_cond(phi, z):
    return jnp.stack([jax.lax.cond(k == 1, lambda: phi[1], lambda: phi[0]) for k in z])


@jax.custom_jvp
def misleading(x):
    return x


misleading.defjvp(lambda primals, tangents: (primals[0], 2 * tangents[0]))

SPELLINGS = {
    "Vindex": rows(lambda phi, z: Vindex(phi)[z, :]),
    "take_along_axis": rows(lambda phi, z: jnp.take_along_axis(phi, z[:, None], 0)),
    "where": rows(lambda phi, z: jnp.where(z[:, None] == 1, phi[1], phi[0])),
    "one_hot": rows(lambda phi, z: jax.nn.one_hot(z, 2, dtype=int) @ phi),
    "switch": rows(lambda phi, z: z[:, None] * phi[1] + (1 - z[:, None]) * phi[0]),
    "exponents": rows(lambda phi, z: phi[1] ** z[:, None] * phi[0] ** (1 - z[:, None])),
    "set": rows(lambda phi, z: jnp.zeros((3, 2)).at[:2].set(phi)[z]),
    "cond": rows(by_cond),
    "custom derivative": rows(lambda phi, z: misleading(phi)[z]),
    "unused sort": rows(lambda phi, z: (deterministic("d", jnp.sort(phi)), phi[z])[1]),
    "scan": term(lambda phi, z: jnp.log(by_scan(phi, z))),
    "counts": term(lambda phi, z: (np.eye(2)[WORDS] * jnp.log(phi[z])).sum(-1)),
    "xlogy": term(lambda phi, z: xlogy(np.eye(2)[WORDS], phi[z]).sum(-1)),
    "log_prob": term(lambda phi, z: Categorical(phi[z]).log_prob(WORDS)),
    "Bernoulli": lambda phi, z: sample("w", Bernoulli(phi[z][..., 1]), obs=WORDS),
    "Multinomial": lambda phi, z: sample("w", Multinomial(1, phi[z]), obs=np.eye(2)[WORDS]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_of_a_mixture_gives_its_joint(name):
    by_hand = [log_integral(z) + np.log(SHARES[z]).sum() for z in STATES]
    np.testing.assert_allclose(log_joints(partial(mixture, SPELLINGS[name])), by_hand, atol=1e-12)


def test_a_fixed_row_with_a_zero_beside_a_sampled_one():
    program = partial(mixture, rows(lambda phi, z: jnp.stack([jnp.array([1.0, 0.0]), phi[1]])[z]))
    share = SHARES[1] * PHI[1, WORDS]
    by_hand = np.log(SHARES[0] * (WORDS == 0) + share)
    likelihood = Likelihood(program)
    assert likelihood.log_likelihood({"phi": PHI}) == pytest.approx(by_hand.sum(), abs=1e-12)
    counts = share / np.exp(by_hand) @ np.eye(2)[WORDS]
    np.testing.assert_allclose(likelihood.expected_counts({"phi": PHI})["phi"], [[0, 0], counts])


def test_a_power_that_underflows_is_still_counted():
    def program():
        factor("many", jnp.log(sample("theta", Dirichlet(np.ones(2)))[0] ** 100_000))

    assert exact_posterior(program).log_evidence == pytest.approx(-np.log(100_001))


def ordered(phi, z):
    plain(phi, z)
    factor("order", jnp.where(phi[0, 0] > phi[1, 0], 0.0, -jnp.inf))


def weighted(phi, z):
    with handlers.scale(scale=jnp.ceil(100 * phi[0, 0])):
        plain(phi, z)


def masked(phi, z):
    with handlers.mask(mask=phi[0, 0] > 0.01):
        plain(phi, z)


def chained(phi, z):
    sample("child", Dirichlet(1.0 + (phi[0] > 0.999)))


def looped(phi, z):
    return jax.lax.while_loop(lambda p: p[0, 0] < 1e-9, jnp.sqrt, phi)[z]


REFUSED = {
    "'order'.*'phi'.*comparison": ordered,
    "`max`": rows(lambda phi, z: jnp.maximum(phi, 1e-3)[z]),
    "in `clip`": rows(lambda phi, z: jnp.clip(phi, 1e-6, 1)[z]),
    "`sort`": rows(lambda phi, z: jnp.sort(phi)[z]),
    "`argmax`": rows(lambda phi, z: phi[z ^ phi[:, 0].argmax()]),
    "`add`": rows(lambda phi, z: phi[z] + 1e-12),
    "`stop_gradient`": rows(lambda phi, z: jax.lax.stop_gradient(phi)[z]),
    "`logistic`": term(lambda phi, z: jnp.log(jax.nn.sigmoid(1e6 * phi[0, 0]))),
    "`dot_general`": rows(lambda phi, z: jnp.array([[1, 1e-13], [0, 1]])[z] @ phi),
    "`while`": rows(looped),
    "`ceil`": weighted,
    "'w'.*comparison": masked,
    "lacks the logarithm": term(lambda phi, z: 1e-12 * phi[0, 0]),
    "prior of 'child' depends": chained,
    "probs of 'w'.*sum to 1": rows(lambda phi, z: phi.T[z]),
    "'w' must be probabilities": lambda phi, z: sample("w", Bernoulli(1.5 * z), obs=WORDS),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_no_product_of_powers_is_refused_with_the_cause(reason):
    with pytest.raises(ValueError, match=reason):
        collapsed_log_joint(partial(mixture, REFUSED[reason]))


@pytest.mark.parametrize(
    "call",
    [
        exact_posterior,
        partial(check_conditional, conditional=lambda state, i: SHARES),
        partial(check_sweep, sweep=lambda state, rng: state),
        partial(check_em_step, step=lambda params: params),
    ],
)
def test_every_call_refuses_a_constraint_and_improper_probs(call):
    with pytest.raises(ValueError, match="comparison"):
        call(partial(mixture, ordered))
    with pytest.raises(ValueError, match="probs of 'z'"):
        call(partial(mixture, plain, lambda: Categorical(np.array([0.3, 0.6]))))


def test_a_mixture_in_one_state_of_thousands_is_found():
    def emit(phi, z):
        factor("w", jnp.log(phi[z, 0] + 1e-12 * (z.sum() == 12)))

    program = partial(mixture, emit, words=np.zeros(12, int))
    for call in (exact_posterior, Likelihood):
        with pytest.raises(ValueError, match="`add`"):
            call(program)


def test_em_sees_latents_that_interact_in_few_states():
    words, pattern = np.arange(12) % 2, np.arange(12) // 6

    def emit(phi, z):
        sample("w", Categorical(phi[z]), obs=words)
        factor("bonus", 1.0 * (z == pattern).all())

    weights = SHARES * PHI.T[words]
    bonus = np.expm1(12) * weights[np.arange(12), pattern].prod()
    likelihood = Likelihood(partial(mixture, emit, words=words))
    by_hand = np.log(weights.sum(axis=1).prod() + bonus)
    assert likelihood.log_likelihood({"phi": PHI}) == pytest.approx(by_hand, abs=1e-12)


def test_em_sums_out_each_sentence_of_a_long_text_alone():
    sentences, words = np.arange(60) // 2, np.arange(60) % 3 % 2

    def program():
        phi = sample("phi", Dirichlet(BETA).to_event(1))
        with plate("sentences", 30):
            z = sample("z", Categorical(SHARES))
        with plate("tokens", 60):
            sample("w", Categorical(jax.nn.one_hot(z[sentences], 2) @ phi), obs=words)

    by_hand = np.log(PHI.T[words].reshape(30, 2, 2).prod(axis=1) @ SHARES).sum()
    assert Likelihood(program).log_likelihood({"phi": PHI}) == pytest.approx(by_hand, abs=1e-12)


EXTREME_LOGITS = st.sampled_from([-np.inf, -40.0, -1.0, 0.5, 40.0, np.inf])


@settings(max_examples=6)
@given(st.lists(EXTREME_LOGITS, min_size=3, max_size=3).map(np.array), st.booleans())
def test_a_certain_or_nearly_certain_switch_is_exact(logits, as_probs):
    one = expit(logits)
    zero = 1 - one if as_probs else expit(-logits)
    switch = partial(Bernoulli, one) if as_probs else partial(Bernoulli, logits=logits)
    with np.errstate(divide="ignore"):
        by_hand = [log_integral(z) + np.log(np.where(z, one, zero)).sum() for z in STATES]
    np.testing.assert_allclose(log_joints(partial(mixture, plain, switch)), by_hand, atol=1e-12)


@pytest.mark.parametrize(
    ("law", "data"),
    [
        (lambda z: Binomial(2, jnp.array([0.0, 1.0])[z]), 2 * WORDS),
        (lambda z: Binomial(2, logits=jnp.array([-np.inf, np.inf])[z]), 2 * WORDS),
        (lambda z: Multinomial(2, logits=jnp.log(jnp.eye(2))[z]), 2 * np.eye(2)[WORDS]),
    ],
)
def test_certain_counts_leave_one_possible_state(law, data):
    joints = log_joints(partial(mixture, lambda phi, z: sample("w", law(z), obs=data)))
    by_hand = np.where((STATES == WORDS).all(axis=1), np.log(SHARES[WORDS]).sum(), -np.inf)
    np.testing.assert_allclose(joints, by_hand, atol=1e-12)


def test_a_binomial_on_one_of_two_entries_matches_quadrature():
    def program():
        sample("k", Binomial(5, sample("theta", Dirichlet(np.array([2.0, 3.0])))[1]), obs=2)

    evidence = integrate.quad(lambda p: stats.binom.pmf(2, 5, p) * stats.beta.pdf(p, 3, 2), 0, 1)[0]
    assert exact_posterior(program).log_evidence == pytest.approx(np.log(evidence), abs=1e-10)


@pytest.mark.parametrize("certain", [0, 1])
def test_the_conditional_of_a_certain_switch_passes_and_a_leaking_one_fails(certain):
    joint = collapsed_log_joint(partial(mixture, plain, lambda: Bernoulli(certain)))
    assert check_conditional(joint, lambda state, i: np.eye(2)[certain])
    assert not check_conditional(joint, lambda state, i: np.eye(2)[certain] + 1e-12)


def test_em_for_a_bernoulli_switch_with_a_dirichlet_rate():
    def program():
        rate = sample("rate", Dirichlet(np.ones(2)))
        mixture(plain, lambda: Bernoulli(rate[1]))

    def step(params):
        weights = params["rate"] * params["phi"].T[WORDS]
        weights /= weights.sum(axis=1, keepdims=True)
        counts = weights.T @ np.eye(2)[WORDS]
        return {"rate": weights.mean(axis=0), "phi": counts / counts.sum(axis=1, keepdims=True)}

    assert check_em_step(program, step)
    assert not check_em_step(program, lambda params: step(params) | {"rate": params["rate"]})
