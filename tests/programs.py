"""Tiny programs of the kinds that researchers write. Priors are unequal, and words repeat."""

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import factor, handlers, plate, sample
from numpyro.distributions import (
    Bernoulli,
    Beta,
    Binomial,
    Categorical,
    Dirichlet,
    Multinomial,
    Normal,
)
from numpyro.ops.indexing import Vindex

docs, words = np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 2, 0])
ALPHA, BETA = np.array([0.4, 1.1]), np.array([[0.3, 0.6, 0.2], [0.5, 0.1, 0.7]])


def rows(name, n_rows, prior):
    with plate(f"{name}_rows", n_rows):
        return sample(name, Dirichlet(prior))


def lda():
    phi, theta = rows("phi", 2, BETA), rows("theta", 2, ALPHA)
    with plate("tokens", 5):
        z = sample("z", Categorical(theta[docs]))
        sample("w", Categorical(phi[z]), obs=words)


def asum():
    sentence, doc = np.array([0, 0, 0, 1, 2]), np.array([0, 0, 1])
    pi = rows("pi", 2, np.array([0.8, 0.3]))
    with plate("levels", 2, dim=-1):
        with plate("docs", 2, dim=-2):
            theta = sample("theta", Dirichlet(ALPHA))
        with plate("aspects", 2, dim=-2):
            phi = sample("phi", Dirichlet(BETA))
    with plate("sentences", 3):
        s = sample("s", Categorical(pi[doc]))
        z = sample("z", Categorical(theta[doc, s]))
    with plate("tokens", 5):
        sample("w", Categorical(phi[z[sentence], s[sentence]]), obs=words)


def author_topic():
    authors = jnp.array([[0, 1], [1, 2]])
    phi, theta = rows("phi", 2, BETA), rows("theta", 3, ALPHA)
    with plate("tokens", 5):
        x = sample("x", Categorical(np.array([[0.5, 0.5], [0.9, 0.1]])[docs]))
        z = sample("z", Categorical(theta[authors[docs, x]]))
        sample("w", Categorical(Vindex(phi)[z, :]), obs=words)


def background(switch=None):
    phi, theta = rows("phi", 2, BETA), rows("theta", 2, ALPHA)
    common = sample("common", Dirichlet(np.array([1.5, 0.4, 0.4])))
    rate = sample("rate", Dirichlet(np.array([2.0, 0.7])))[1] if switch is None else switch()
    with plate("tokens", 5):
        y, z = sample("y", Bernoulli(rate)), sample("z", Categorical(theta[docs]))
        sample("w", Categorical(jnp.where(y[:, None], phi[z], common)), obs=words)


def beta_background():
    background(lambda: sample("rate", Beta(0.7, 2.0)))


def hmm():
    start, moves = sample("start", Dirichlet(ALPHA)), rows("moves", 2, np.array([0.6, 0.3]))
    emissions, seen = rows("emissions", 2, BETA), np.array([[0, 0, 1, 0], [2, 0, 0, 1]])
    with plate("sequences", 2):
        z = None
        for t in range(4):
            z = sample(f"z_{t}", Categorical(start if z is None else moves[z]))
            sample(f"w_{t}", Categorical(emissions[z]), obs=seen[:, t])


def dawid_skene():
    items, raters = np.array([0, 0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 0, 1, 0, 0])
    shares = sample("shares", Dirichlet(ALPHA))
    with plate("raters", 2, dim=-2), plate("classes", 2):
        confusion = sample("confusion", Dirichlet(np.array([[2.0, 0.5], [0.4, 1.5]])))
    with plate("items", 3):
        truth = sample("truth", Categorical(shares))
    with plate("labels", 7):
        sample(
            "y", Categorical(confusion[raters, truth[items]]), obs=np.array([0, 0, 0, 1, 0, 1, 0])
        )


def clustered_lda():
    """A latent for each document, above one for each token."""
    phi, theta = rows("phi", 2, BETA), rows("theta", 3, ALPHA)
    with plate("docs", 2):
        c = sample("c", Categorical(logits=np.array([0.3, -0.5, 1.0])))
    with plate("tokens", 5):
        z = sample("z", Categorical(theta[c[docs]]))
        sample("w", Categorical(jax.nn.one_hot(z, 2) @ phi), obs=words)


def block_model():
    """A loop, and an edge from a node to itself."""
    first, second = np.array([0, 1, 2, 2, 3]), np.array([1, 2, 0, 2, 0])
    with plate("from", 2, dim=-2), plate("to", 2):
        links = sample("links", Dirichlet(np.array([0.9, 0.4])))
    with plate("nodes", 4):
        z = sample("z", Categorical(np.array([0.3, 0.7])))
    with plate("pairs", 5):
        sample("edge", Bernoulli(links[z[first], z[second], 1]), obs=np.array([1, 0, 1, 1, 0]))


def counts_and_measurements():
    phi, coins = rows("phi", 2, BETA), rows("coins", 2, ALPHA)
    with plate("docs", 3):
        z = sample("z", Bernoulli(np.array([0.0, 0.4, 0.7])))
        counts = np.array([[2, 0, 1], [0, 3, 1], [1, 0, 0]])
        sample("counts", Multinomial(counts.sum(axis=1), phi[z]), obs=counts)
        sample("heads", Binomial(3, coins[z, 0]), obs=np.array([0, 3, 2]))
        sample("size", Normal(jnp.array([-1.0, 2.0])[z], 1.5), obs=np.array([0.1, 1.0, -2.0]))
    factor("alike", 0.8 * (z[1:] == z[:-1]))


def padded():
    """Documents by positions, with a mask; a flat table; a row of constants; a switch by mask."""
    phi, theta = rows("phi", 2, BETA), rows("theta", 2, np.array([0.4, 1.1, 0.6]))
    table = jnp.concatenate([phi.reshape(-1).reshape(2, 3), np.array([[0.2, 0.8, 0.0]])])
    with plate("docs", 2, dim=-2), plate("places", 2):
        z = sample("z", Categorical(theta[:, None]))
        with handlers.mask(mask=np.array([[True, True], [True, False]])):
            sample("w", Categorical(table[z]), obs=np.array([[0, 2], [0, 0]]))
        with handlers.mask(mask=z == 1), handlers.scale(scale=2):
            sample("again", Categorical(phi[0, ::-1]), obs=np.array([[1, 1], [0, 1]]))


def two_raters():
    with plate("raters", 2, dim=-2), plate("classes", 2):
        skill = sample("skill", Dirichlet(BETA))
    with plate("items", 3):
        z = sample("z", Categorical(np.array([0.3, 0.7])))
        sample("first", Categorical(skill[0, z]), obs=np.array([0, 1, 2]))
        sample("second", Categorical(skill[1, z]), obs=np.array([0, 1, 1]))


def looped_lda():
    phi, theta = rows("phi", 2, BETA), rows("theta", 2, ALPHA)
    for doc in range(2):
        with plate(f"tokens_{doc}", int((docs == doc).sum())):
            z = sample(f"z_{doc}", Categorical(theta[doc]))
            sample(f"w_{doc}", Categorical(phi[z]), obs=words[docs == doc])


def second_order():
    """A chain without plates, in which each latent depends on two."""
    with plate("earlier", 2, dim=-2), plate("later", 2):
        moves = sample("moves", Dirichlet(ALPHA))
    emissions, chain = rows("emissions", 2, BETA), [0, 0]
    for t, word in enumerate(words):
        chain.append(sample(f"z_{t}", Categorical(moves[chain[-2], chain[-1]])))
        sample(f"w_{t}", Categorical(emissions[chain[-1]]), obs=word)


def urn():
    sample("w", Categorical(sample("shares", Dirichlet(BETA[0]))), obs=words)


RESEARCHERS = [lda, asum, author_topic, background, hmm, dawid_skene]
ODD = [clustered_lda, block_model, counts_and_measurements, padded, urn]
MERGED = [two_raters, looped_lda, second_order]
OURS = ["ljst", "bi-ljst", "jst", "reverse-jst", "tsm", "tlcm"]


def simulated_lda(n_docs, length, n_topics=3):
    """LDA with `n_topics` on words that three made; and those topics, and the tokens' own."""
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(n_docs), length)
    topics, shares = rng.dirichlet(np.full(30, 0.1), 3), rng.dirichlet(np.full(3, 0.3), n_docs)
    truth = rng.multinomial(1, shares[owners]).argmax(axis=1)
    seen = rng.multinomial(1, topics[truth]).argmax(axis=1)

    def program():
        phi = rows("phi", n_topics, np.full(30, 0.1))
        theta = rows("theta", n_docs, np.full(n_topics, 0.3))
        with plate("tokens", len(seen)):
            sample("w", Categorical(phi[sample("z", Categorical(theta[owners]))]), obs=seen)

    return program, topics, {"z": truth}
