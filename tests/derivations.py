"""Models as researchers write them, each with a conditional derived by hand.

Each conditional takes `slip`, which makes the kind of mistake that survives a reading.
"""

import jax.numpy as jnp
import numpy as np
from numpyro import handlers, plate, sample
from numpyro.contrib.control_flow import scan
from numpyro.distributions import (
    Bernoulli,
    Beta,
    Categorical,
    Dirichlet,
    Gamma,
    InverseGamma,
    Normal,
    Poisson,
)
from scipy import stats
from scipy.special import betaln, gammaln

ALPHA, BETA = np.array([0.6, 1.3]), np.array([0.2, 0.5, 0.3])
POINTS, COUNTS = np.array([-1.2, -0.7, 0.9, 2.4]), np.array([0, 3, 1, 7])
EXPOSURES = np.array([0.5, 1.0, 2.0, 1.5])
WORDS = np.array([[0, 0, 1], [2, 0, -1]])  # [document, position], padded.
IS_REAL = WORDS >= 0
LABELS = np.array([[1, 1, 0], [0, 1, 1]])
LINKS = np.array([[0, 1, 1, 0], [1, 0, 0, 0], [0, 1, 0, 1], [1, 0, 1, 0]])
SERIES, RESPONSES = np.array([0, 0, 2, 1, 0]), np.array([1.4, -0.3])


def others(z, i, size=2):
    """[..., class] one-hot values, without position `i`."""
    one_hot = np.eye(size)[z]
    one_hot[i] = 0
    return one_hot


def classes(n_units):
    shares = sample("shares", Dirichlet(ALPHA))
    with plate("units", n_units):
        return sample("z", Categorical(shares))


def topics(n_topics=2):
    with plate("topics", n_topics):
        return sample("phi", Dirichlet(BETA))


def word_factor(members, word, words=WORDS):
    """[class] the predictive of a word, given [..., class] the other tokens' classes."""
    same = members[words == word].sum(axis=0)
    return (same + BETA[word]) / (members[words >= 0].sum(axis=0) + BETA.sum())


def gaussian_mixture():
    with plate("components", 2):
        variance = sample("variance", InverseGamma(2.0, 1.5))
        mean = sample("mean", Normal(0.3, jnp.sqrt(variance / 0.4)))
    z = classes(4)
    sample("x", Normal(mean[z], jnp.sqrt(variance[z])), obs=POINTS)


def gaussian_conditional(state, i, slip=False):
    members = others(state["z"], i)
    n, total, squares = members.sum(axis=0), POINTS @ members, POINTS**2 @ members
    k, a = 0.4 + n, 2 + n / 2
    m = (0.4 * 0.3 + total) / k
    b = 1.5 + (squares + 0.4 * 0.3**2 - k * m**2) / 2
    scale = np.sqrt(b * (k + 1) / (a * k))
    return (n + ALPHA) * stats.t.pdf(POINTS[i], 2 * a - slip, m, scale)


def poisson_mixture():
    with plate("components", 2):
        rate = sample("rate", Gamma(1.7, 0.6))
    sample("y", Poisson(rate[classes(4)] * EXPOSURES), obs=COUNTS)


def poisson_conditional(state, i, slip=False):
    members = others(state["z"], i)
    a, b = 1.7 + COUNTS @ members, 0.6 + (members.sum(axis=0) if slip else EXPOSURES @ members)
    return (members.sum(axis=0) + ALPHA) * stats.nbinom.pmf(COUNTS[i], a, b / (b + EXPOSURES[i]))


def twitter_lda():
    phi, background = topics(), sample("background", Dirichlet(BETA))
    share = sample("share", Beta(2.0, 0.7))
    z = classes(2)
    with plate("tweets", 2, dim=-2), plate("positions", 3), handlers.mask(mask=IS_REAL):
        is_topical = sample("y", Bernoulli(share))
        rows = jnp.where(is_topical[..., None], phi[z][:, None], background)
        sample("w", Categorical(rows), obs=WORDS)


def twitter_switch(state, at, slip=False):
    y = others(state["y"], at) * IS_REAL[..., None]
    y[..., 1] *= (state["z"] == state["z"][at[0]])[:, None]
    switches = (others(state["y"], at) * IS_REAL[..., None]).sum(axis=(0, 1))
    return (switches + ([2.0, 0.7] if slip else [0.7, 2.0])) * word_factor(y, WORDS[at])


def twitter_topic(state, tweet, slip=False):
    """In logs. The slip forgets that a tweet's words see each other."""
    own = (state["y"] * IS_REAL)[..., None] * (WORDS[..., None] == np.arange(3))
    rest, words = others(state["z"], tweet).T @ own.sum(axis=1) + BETA, own[tweet].sum(axis=0)
    above = words * np.log(rest) if slip else gammaln(rest + words) - gammaln(rest)
    below = gammaln(rest.sum(axis=1) + words.sum()) - gammaln(rest.sum(axis=1))
    return np.log(others(state["z"], tweet).sum(axis=0) + ALPHA) + above.sum(axis=1) - below


def block_model():
    density = sample("density", Beta(0.8, 1.4).expand((2, 2)))
    z = classes(4)
    with handlers.mask(mask=~np.eye(4, dtype=bool)):
        sample("link", Bernoulli(density[z[:, None], z]), obs=LINKS)


def block_conditional(state, i, slip=False):
    """In logs. The slip counts the node's link to itself as absent."""
    rest, logs = others(state["z"], i), []
    for k in range(2):
        members = rest.copy()
        members[i, k] = 1
        pairs = np.ones((4, 4)) - np.eye(4) + slip * np.diag(np.arange(4) == i)
        present, absent = (members.T @ (pairs * part) @ members for part in (LINKS, 1 - LINKS))
        logs.append(betaln(0.8 + present, 1.4 + absent).sum())
    return logs + np.log(rest.sum(axis=0) + ALPHA)


def padded_lda(prior=ALPHA, words=WORDS):
    phi = topics(prior.shape[-1])
    with plate("docs", len(words), dim=-2):
        theta = sample("theta", Dirichlet(prior[..., None, :]))
        with plate("positions", words.shape[1]), handlers.mask(mask=words >= 0):
            z = sample("z", Categorical(theta))
            sample("w", Categorical(phi[z]), obs=words)
    return z


def labeled_lda(labels=LABELS, words=WORDS):
    padded_lda(0.5 * labels, words)


def labeled_conditional(state, at, slip=False, labels=LABELS, words=WORDS):
    """The slip gives the topics outside the labels a tiny prior in place of none."""
    members = others(state["z"], at, 3) * (words >= 0)[..., None]
    prior = 0.5 * labels[at[0]] + slip * 1e-8
    return (members[at[0]].sum(axis=0) + prior) * word_factor(members, words[at], words)


def hidden_markov():
    phi = topics()
    with plate("states", 2):
        onward = sample("onward", Dirichlet(ALPHA))

    def step(before, word):
        z = sample("z", Categorical(onward[before]))
        sample("w", Categorical(phi[z]), obs=word)
        return z, None

    scan(step, 0, SERIES)


def markov_conditional(state, t, slip=False):
    """The slip forgets that the step into t may use the same row as the step out of it."""
    z, k = state["z"], np.arange(2)
    before, moves = np.append(0, z[:-1]), np.zeros((2, 2)) + ALPHA
    for s in {*range(len(z))} - {t, t + 1}:
        moves[before[s], z[s]] += 1
    weights = moves[before[t]] * word_factor(others(z, t), SERIES[t], SERIES)
    if t + 1 == len(z):
        return weights
    is_again = (k == before[t]) & (not slip)
    return weights * (moves[:, z[t + 1]] + is_again * (k == z[t + 1])) / (moves.sum(1) + is_again)


def supervised_lda():
    with plate("effects", 2):
        eta = sample("eta", Normal(0.0, 1.5))
    members = jnp.eye(2)[padded_lda()] * IS_REAL[..., None]
    sample(
        "y", Normal(members.sum(axis=1) / IS_REAL.sum(axis=1)[:, None] @ eta, 0.5), obs=RESPONSES
    )


def supervised_conditional(state, at, slip=False):
    """With the regression integrated out. The slip divides by the padded length."""
    members, densities = others(state["z"], at) * IS_REAL[..., None], []
    for k in range(2):
        counts = members.sum(axis=1)
        counts[at[0], k] += 1
        shares = counts / (3 if slip else counts.sum(axis=1, keepdims=True))
        covariance = 1.5**2 * shares @ shares.T + 0.25 * np.eye(2)
        densities.append(stats.multivariate_normal.pdf(RESPONSES, cov=covariance))
    return (members[at[0]].sum(axis=0) + ALPHA) * word_factor(members, WORDS[at]) * densities
