"""EM steps and mean-field updates, derived by hand."""

from functools import cache, partial

import derivations as d
import numpy as np
import pytest
from numpyro import handlers, plate, sample
from numpyro.distributions import Bernoulli, Beta, Categorical, Dirichlet, Gamma, Normal
from scipy import stats
from scipy.special import digamma, entr, gammaln, softmax

from opinionlab.validation import check_em_step, check_variational, exact_posterior
from opinionlab.validation.oracles.likelihood import Likelihood
from opinionlab.validation.oracles.mean_field import MeanField

likelihood_of = cache(Likelihood)
COUNTS = np.array([[2, 0, 1], [1, 3, 2]])  # [document, word]


def normalised(array):
    return array / array.sum(axis=-1, keepdims=True)


def gaussian_step(params, mode=False, slip=False):
    densities = stats.norm.pdf(d.POINTS[:, None], params["mean"], np.sqrt(params["variance"]))
    members = normalised(params["shares"] * densities)
    n = members.sum(axis=0)
    mean = (d.POINTS @ members + mode * 0.4 * 0.3) / (n + mode * 0.4)
    squares = ((d.POINTS[:, None] - (params["mean"] if slip else mean)) ** 2 * members).sum(axis=0)
    variance = (squares + mode * (3 + 0.4 * (mean - 0.3) ** 2)) / (n + mode * 7)
    return {"variance": variance, "mean": mean, "shares": normalised(n + mode * (d.ALPHA - 1))}


def poisson_step(params, mode=False, slip=False):
    means = params["rate"] * d.EXPOSURES[:, None]
    members = normalised(params["shares"] * stats.poisson.pmf(d.COUNTS[:, None], means))
    n = members.sum(axis=0)
    rate = (d.COUNTS @ members + mode * 0.7) / ((n if slip else d.EXPOSURES @ members) + mode * 0.6)
    return {"rate": rate, "shares": normalised(n + mode * (d.ALPHA - 1))}


@pytest.mark.parametrize("prior", [False, "map"])
@pytest.mark.parametrize(
    ("program", "step"), [(d.gaussian_mixture, gaussian_step), (d.poisson_mixture, poisson_step)]
)
def test_em_for_mixtures(program, step, prior):
    likelihood, step = likelihood_of(program), partial(step, mode=bool(prior))
    result = check_em_step(likelihood, step, prior=prior)
    assert result, result
    assert not check_em_step(likelihood, partial(step, slip=True), prior=prior)
    assert f"give prior={prior!r}" in repr(check_em_step(likelihood, step, prior=True))


def test_a_standard_deviation_for_a_variance_fails_and_a_missing_mode_is_not_compared():
    def rooted(params):
        return (new := gaussian_step(params)) | {"variance": new["variance"] ** 2}

    assert "take its root" in repr(check_em_step(likelihood_of(d.gaussian_mixture), rooted))

    def program():
        sample("w", Categorical(sample("theta", Dirichlet(d.BETA))), obs=0)

    with pytest.raises(ValueError, match="at least 1, or prior=True"):
        check_em_step(program, lambda params: params, prior="map")
    assert check_em_step(program, lambda _: {"theta": (d.BETA + np.eye(3)[0]) / 2}, prior=True)


def test_a_betas_parameter_is_its_value():
    def program():
        sample("x", Bernoulli(sample("p", Beta(2.0, 3.0))), obs=np.array([1, 1, 0]))

    assert check_em_step(program, lambda _: {"p": 3 / 6}, prior="map")
    assert check_em_step(program, lambda _: {"p": 2 / 3})
    assert not check_em_step(program, lambda _: {"p": 1 / 3})


def counted_lda():
    phi = d.topics()
    with plate("docs", 2, dim=-2):
        theta = sample("theta", Dirichlet(d.ALPHA))
        weights = handlers.scale(scale=np.maximum(COUNTS, 1))
        with plate("words", 3), weights, handlers.mask(mask=COUNTS > 0):
            sample("w", Categorical(phi[sample("z", Categorical(theta))]), obs=np.arange(3))


def plsa_step(params, power=1, weights=COUNTS):
    each = normalised((params["theta"] * params["phi"].T) ** power) * weights[..., None]
    return {"theta": normalised(each.sum(1, keepdims=True)), "phi": normalised(each.sum(0).T)}


def test_plsa_on_a_matrix_of_counts():
    likelihood = Likelihood(counted_lda)
    assert "n latents" in check_em_step(likelihood, plsa_step).remark
    assert "share" in check_em_step(likelihood, partial(plsa_step, power=COUNTS[..., None])).remark
    assert not check_em_step(likelihood, partial(plsa_step, weights=COUNTS > 0))


def expected_logs(concentration):
    return digamma(concentration) - digamma(concentration.sum(axis=-1, keepdims=True))


def lda_update(q, logs=expected_logs):
    """Blei, Ng and Jordan's, on counts: each site sees the new ones before it."""
    q["z"] = softmax(logs(q["theta"]) + logs(q["phi"]).T, axis=-1)
    each = q["z"] * COUNTS[..., None]
    q["theta"], q["phi"] = d.ALPHA + each.sum(1, keepdims=True), d.BETA + each.sum(0).T
    return q


def divergence(ours, prior):
    def log_beta(a):
        return gammaln(a).sum(axis=-1) - gammaln(a.sum(axis=-1))

    return (log_beta(prior) - log_beta(ours) + ((ours - prior) * expected_logs(ours)).sum(-1)).sum()


def lda_bound(q, entropies=COUNTS):
    fit = (q["z"] * (expected_logs(q["theta"]) + expected_logs(q["phi"]).T)).sum(axis=-1)
    of_words = (COUNTS * fit + entropies * entr(q["z"]).sum(axis=-1)).sum()
    return of_words - divergence(q["theta"], d.ALPHA) - divergence(q["phi"], d.BETA)


LDA_SLIPS = {
    "law of z is not the optimum": {
        "update": partial(lda_update, logs=lambda a: np.log(normalised(a)))
    },
    "in logs": {"update": lambda q: {"z": np.log(lda_update(q)["z"])}},
    "but for a constant: add 2": {"bound": lambda q: lda_bound(q) - 2},
    "change its sign": {"bound": lambda q: -lda_bound(q)},
    "The bound should be": {"bound": partial(lda_bound, entropies=0)},
    "came back unchanged": {"update": lambda q: q},
}


def test_ldas_updates_and_bound(monkeypatch):
    monkeypatch.setattr("opinionlab.validation.checks.variational.MeanField", cache(MeanField))
    result = check_variational(counted_lda, lda_update, lda_bound)
    assert result, result
    assert "z, phi, theta, the bound" in result.scope
    for words, wrong in LDA_SLIPS.items():
        result = check_variational(counted_lda, **wrong)
        assert not result and words in repr(result)


def test_a_normal_with_unknown_mean_and_precision_as_in_bishops_book():
    def program():
        tau = sample("tau", Gamma(2.0, 1.5))
        sample("x", Normal(sample("mu", Normal(0.3, (0.4 * tau) ** -0.5)), tau**-0.5), obs=d.POINTS)

    def update(q, n_halves=5):
        (a, b), (m, s) = q["tau"], q["mu"]
        squares = ((d.POINTS - m) ** 2 + s**2).sum() + 0.4 * ((m - 0.3) ** 2 + s**2)
        mu = (0.4 * 0.3 + d.POINTS.sum()) / 4.4, (4.4 * a / b) ** -0.5
        return {"mu": mu, "tau": (2 + n_halves / 2, 1.5 + squares / 2)}

    assert check_variational(program, update)
    assert not check_variational(program, partial(update, n_halves=4))


@pytest.mark.parametrize("law", [Beta(2.0, 3.0), Gamma(2.0, 3.0), Normal(2.0, 3.0)], ids=type)
def test_the_bound_is_the_evidence_where_q_is_the_posterior(law):
    def program():
        value = sample("value", law)
        emit = {Beta: Bernoulli, Gamma: d.Poisson, Normal: Normal}[type(law)]
        sample("x", emit(value), obs=np.array([1, 0, 1]))

    oracle = MeanField(program)
    best = oracle.optima(oracle.random(np.random.default_rng(0), 1), False)
    assert oracle.bound(best, False) == pytest.approx(exact_posterior(program).log_evidence, 1e-12)


@pytest.mark.parametrize("in_order", [False, True])
def test_factors_that_see_each_other_may_be_updated_in_order_or_at_once(in_order):
    def update(q):
        a, b = q["density"]
        logs = np.stack([digamma(b), digamma(a)]) - digamma(a + b)  # [link, from, to]
        new = q["z"].copy()
        for i in range(4):
            rest = (new if in_order else q["z"]) * (np.arange(4) != i)[:, None]
            links = np.einsum("jkl,jl->k", logs[d.LINKS[i]] + logs[d.LINKS[:, i]].mT, rest)
            new[i] = softmax(expected_logs(q["shares"]) + links)
        return {"z": new}

    assert check_variational(d.block_model, update)


@pytest.mark.parametrize("slip", [False, True])
def test_a_forgotten_prior_share_shows_on_data_far_from_zero(slip):
    heights = np.array([158.0, 161.0, 179.0, 184.0])

    def program():
        with plate("components", 2):
            mean = sample("mean", Normal(170.0, 20.0))
        sample("x", Normal(mean[d.classes(4)]), obs=heights)

    def members(mean, squared, log_shares):
        return softmax(heights[:, None] * mean - squared / 2 + (not slip) * log_shares, axis=1)

    def step(params):
        weights = members(params["mean"], params["mean"] ** 2, np.log(params["shares"]))
        return {"mean": heights @ weights / weights.sum(axis=0), "shares": weights.mean(axis=0)}

    def update(q):
        loc, scale = q["mean"]
        return {"z": members(loc, loc**2 + scale**2, expected_logs(q["shares"]))}

    assert (
        check_em_step(program, step).passed is check_variational(program, update).passed is not slip
    )
