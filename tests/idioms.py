"""Tiny programs with padding, missing values, scans, zeros in a prior, and weights.

Each comes with the form of its states: `FREE` for a latent, `PAD`, or the observed value.
"""

import jax.numpy as jnp
import numpy as np
from numpyro import handlers, plate, sample
from numpyro.contrib.control_flow import scan
from numpyro.distributions import Bernoulli, Categorical, Dirichlet, Multinomial, Normal
from programs import ALPHA, BETA, docs, rows, words

FREE, PAD = -2, -1
IDIOMS = {}

padded_words = np.array([[0, 0, 1], [2, 3, -1]])
is_word = np.array([[True, True, True], [True, False, False]])
LABELS = np.array([[1, 0, 1], [0, 1, 0]])


def idiom(**forms):
    def add(program):
        IDIOMS[program.__name__] = program, {name: np.array(f) for name, f in forms.items()}
        return program

    return add


@idiom(z=np.where(is_word, FREE, PAD))
def ragged():
    phi, theta = rows("phi", 2, BETA), rows("theta", 2, ALPHA)
    with plate("documents", 2, dim=-2), plate("places", 3), handlers.mask(mask=is_word):
        z = sample("z", Categorical(theta[:, None]))
        sample("w", Categorical(phi[z]), obs=padded_words)


@idiom(z=np.where(is_word, FREE, PAD))
def ragged_pairs():
    """Terms that reach the padding, and are masked there or do not depend on it."""
    phi = rows("phi", 2, BETA)
    z = sample("z", Bernoulli(np.full((2, 3), 0.3)).mask(is_word))
    sample("w", Categorical(phi[z]).mask(is_word & (z == 1)), obs=padded_words)
    sample("again", Categorical(phi[jnp.where(is_word, z, 1)]), obs=padded_words % 3)
    sample("size", Normal(z).mask(is_word), obs=np.where(is_word, 0.4, np.nan))


@idiom(z=[1, FREE, FREE, 0, PAD], s=[FREE, FREE, FREE, FREE, PAD], w=[0, FREE, 1, FREE, PAD])
def partly_observed():
    """Each token has latents of another set of sites."""
    theta, pi = rows("theta", 2, ALPHA), rows("pi", 2, np.array([0.8, 0.3]))
    with plate("topics", 2, dim=-2):
        phi = rows("phi", 2, BETA)
    labels, seen = np.array([1, -1, 7, 0, -1]), np.array([0, 3, 1, -1, 3])
    with plate("tokens", 5), handlers.mask(mask=np.arange(5) < 4):
        z = sample("z", Categorical(theta[docs]), obs=labels, obs_mask=abs(labels - 0.5) < 1)
        s = sample("s", Categorical(pi[z]))
        sample("w", Categorical(phi[z, s]), obs=seen, obs_mask=np.isin(seen, (0, 1)))


@idiom(z=[1, FREE, FREE])
def semi_supervised():
    phi, shares = rows("phi", 2, BETA), sample("shares", Dirichlet(ALPHA))
    labels = np.array([1, -1, -1])
    with plate("texts", 3):
        z = sample("z", Categorical(shares), obs=labels, obs_mask=labels >= 0)
    with plate("tokens", 5):
        sample("w", Categorical(phi[z[np.array([0, 1, 1, 2, 2])]]), obs=words)


@idiom(z=[FREE] * 5)
def chain():
    start, moves = sample("start", Dirichlet(ALPHA)), rows("moves", 2, np.array([0.6, 0.3]))
    emissions = rows("emissions", 2, BETA)

    def step(probs, word):
        z = sample("z", Categorical(probs))
        sample("w", Categorical(emissions[z]), obs=word)
        return moves[z], None

    scan(step, start, words)


@idiom(z=np.where(is_word.T, FREE, PAD), y=[FREE] * 2)
def ragged_chains():
    """A counter and a table in the carry, and a site that reads each sequence's last latent."""
    start, moves = sample("start", Dirichlet(ALPHA)), rows("moves", 2, np.array([[0.6, 0], [1, 2]]))
    sequences = plate("sequences", 2)

    def step(carry, word):
        t, before, emissions = carry
        with sequences, handlers.mask(mask=(is_on := t < is_word.sum(axis=1))):
            z = sample("z", Categorical(jnp.where(t == 0, start, moves[before])))
            sample("w", Categorical(emissions[z]), obs=word)
        return (t + 1, jnp.where(is_on, z, before), emissions), None

    (_, last, _), _ = scan(step, (0, jnp.zeros(2, int), rows("emissions", 2, BETA)), padded_words.T)
    sample("y", Categorical(rows("ends", 2, ALPHA)[last]))


@idiom(z=[1, FREE, FREE, FREE, PAD])
def backward_chain():
    """Of the second order, with an observed state, and with handlers around the scan."""
    with plate("earlier", 2, dim=-2):
        moves = rows("moves", 2, ALPHA)
    emissions, counts = rows("emissions", 2, BETA), np.eye(3, dtype=int)[words] + [0, 1, 0]

    def step(carry, is_seen):
        z = sample("z", Categorical(moves[carry]), obs=1, obs_mask=is_seen)
        sample("w", Multinomial(2, emissions[z]))
        return (carry[1], z), z

    with handlers.mask(mask=np.arange(5) < 4), handlers.condition(data={"w": jnp.array(counts)}):
        _, z = scan(step, (0, 1), np.arange(5) == 4, reverse=True)
    sample("size", Normal(z[1:]), obs=np.array([0.3, -1.0, 2.0, 0.0]))


@idiom(z=[FREE] * 5)
def labeled():
    phi, theta = rows("phi", 3, BETA[[0, 1, 0]]), rows("theta", 2, LABELS * [0.4, 1.1, 0.02])
    with plate("tokens", 5):
        sample("w", Categorical(phi[sample("z", Categorical(theta[docs]))]), obs=words)


@idiom(z=[FREE, FREE, PAD, FREE, FREE])
def weighted():
    phi, theta, counts = rows("phi", 2, BETA), rows("theta", 2, ALPHA), np.array([2, 1, 0, 3, 1])
    with plate("pairs", 5), handlers.mask(mask=counts > 0):
        with handlers.scale(scale=np.maximum(counts, 1)):
            z = sample("z", Categorical(theta[docs]))
            sample("w", Categorical(phi[z]), obs=words)
            sample("bag", Multinomial(2, phi[z]), obs=np.tile([1, 0, 1], (5, 1)))
        with handlers.scale(scale=np.linspace(0.3, 1.7, 5)):
            sample("size", Normal(z), obs=0.8)
