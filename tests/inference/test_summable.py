"""NUTS and SVI work on the program's own likelihood, or refuse the program."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import factor, handlers, plate, sample
from numpyro.distributions import Bernoulli, Categorical, Dirichlet, DiscreteUniform
from numpyro.ops.indexing import Vindex

from opinionlab.inference.enumerated import Enumerated
from opinionlab.inference.screening import screen

WORDS, SENTENCES = np.array([0, 0, 1, 2]), np.array([0, 0, 1, 1])
SHARES, PHI = np.array([0.3, 0.7]), np.array([[0.2, 0.7, 0.1], [0.5, 0.1, 0.4]])
BY_TOKEN = np.log(SHARES @ PHI[:, WORDS]).sum()


def table(concentration=1.0):
    with plate("topics", 2):
        return sample("phi", Dirichlet(concentration * jnp.ones(3)))


def tokens(
    choose=lambda phi, z: phi[z], switch=lambda: Categorical(SHARES), words=WORDS, phi=table
):
    phi = phi()
    with plate("tokens", 4):
        sample("w", Categorical(choose(phi, sample("z", switch()))), obs=words)


def flat_sentences(n_sentences=2, choose=lambda z: z[..., SENTENCES]):
    phi = table()
    with plate("sentences", n_sentences):
        z = sample("z", Categorical(SHARES))
    with plate("tokens", 4):
        sample("w", Categorical(phi[choose(z)]), obs=WORDS)


def nested_sentences():
    phi = table()
    with plate("sentences", 2, dim=-2):
        z = sample("z", Categorical(SHARES))
        with plate("tokens", 2), handlers.mask(mask=np.array([[True, True], [True, False]])):
            sample("w", Categorical(phi[z]), obs=WORDS.reshape(2, 2))


def one_class():
    phi, z = table(), sample("z", Categorical(SHARES))
    with plate("tokens", 4), handlers.scale(scale=2.0):
        sample("w", Categorical(phi[z]), obs=WORDS)


def without_last_word(phi, z):
    kept = phi[z] * jnp.array([[1, 1, 0], [1, 1, 1]])[z]
    return kept / kept.sum(-1, keepdims=True)


@pytest.mark.parametrize(
    ("program", "by_hand"),
    [
        (partial(tokens, lambda phi, z: Vindex(phi)[z, :]), BY_TOKEN),
        (partial(tokens, lambda phi, z: jax.nn.one_hot(z, 2) @ phi), BY_TOKEN),
        (
            partial(
                tokens,
                lambda phi, z: jnp.where(z[..., None], phi[1], phi[0]),
                lambda: Bernoulli(0.7),
            ),
            BY_TOKEN,
        ),
        (
            partial(tokens, phi=lambda: sample("phi", Dirichlet(jnp.ones(3)), sample_shape=(2,))),
            BY_TOKEN,
        ),
        (
            partial(tokens, without_last_word),
            np.log(SHARES @ np.array([[2 / 9, 7 / 9, 0], PHI[1]])[:, WORDS]).sum(),
        ),
        (nested_sentences, np.log(SHARES @ PHI[:, 0] ** 2) + np.log(SHARES @ PHI[:, 1])),
        (one_class, np.log(SHARES @ PHI[:, WORDS].prod(axis=1) ** 2)),
    ],
)
def test_the_likelihood_of_what_is_taken_is_right(program, by_hand):
    model = Enumerated(program)
    value, gradient = jax.jit(jax.value_and_grad(model.log_likelihood))({"phi": PHI})
    assert value == pytest.approx(by_hand, abs=1e-12)
    assert np.isfinite(gradient["phi"]).all()
    assert model.concentrations["phi"].shape == PHI.shape


def test_numpyro_cannot_enumerate_a_latent_for_each_sentence():
    with pytest.raises(ValueError, match=r"'w' uses the latent 'z' through `gather`.*nest"):
        Enumerated(flat_sentences)


def subsampled():
    phi = table()
    with plate("tokens", 4, subsample_size=2) as chosen:
        sample("w", Categorical(phi[0]), obs=jnp.asarray(WORDS)[chosen])


def unplated():
    z = sample("z", Categorical(np.tile(SHARES, (4, 1))))
    sample("w", Categorical(table()[z]), obs=WORDS)


def ordered():
    phi = table()
    factor("order", jnp.where(phi[0, 0] > phi[1, 0], 0.0, -jnp.inf))
    return phi


def after(law):
    return lambda: table(1.0 + sample("parent", law).reshape(-1)[0])


REFUSED = {
    "through `slice`": partial(tokens, lambda phi, z: phi[jnp.roll(z, 1, -1)]),
    "through `rev`": partial(tokens, lambda phi, z: phi[z[..., ::-1]]),
    "through `reduce_sum`": partial(tokens, lambda phi, z: phi[z.sum(-1, keepdims=True) % 2]),
    "through `cumsum`": partial(tokens, lambda phi, z: phi[z.cumsum(-1) % 2]),
    "has its size read": partial(tokens, lambda phi, z: phi[z * (z.shape[-1] // 4)]),
    "must lie in the plate 'sentences'": partial(flat_sentences, 4, lambda z: z),
    "'z' has an axis that is not one of its plates": unplated,
    "depends on 'parent'": partial(tokens, phi=after(Dirichlet(np.ones(2)))),
    "'phi' has a concentration": partial(tokens, phi=after(Categorical(SHARES))),
    "'phi' is scaled": partial(tokens, phi=handlers.scale(table, 2.0)),
    "without a mask": partial(tokens, phi=handlers.mask(table, False)),
    "'z' must be observed": partial(tokens, switch=lambda: DiscreteUniform(1, 2)),
    "subsamples": handlers.seed(subsampled, 0),
    "'order' jumps with 'phi'": partial(tokens, phi=ordered),
    "'w' needs probs": partial(tokens, lambda phi, z: phi[z] ** 2),
    "'z' needs probs": partial(tokens, switch=lambda: Categorical(jnp.asarray(SHARES) * 2)),
    "outside its support": partial(tokens, words=WORDS - 1),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_enumeration_gets_wrong_is_refused(reason):
    with pytest.raises(ValueError, match=reason):
        Enumerated(REFUSED[reason])


def test_screening_makes_no_array_of_tokens_by_words():
    size = 10**6  # Tokens by words would be 8 TB.

    def lda():
        phi = sample("phi", Dirichlet(jnp.ones((2, size))).to_event(1))
        with plate("tokens", size):
            sample("w", Categorical(phi[sample("z", Categorical(SHARES))]), obs=np.arange(size))

    assert screen(lda) == ({"phi": (2, size)}, 1)
    assert Enumerated(lda).concentrations["phi"].shape == (2, size)


@pytest.mark.parametrize(
    "jump", [jnp.sign, jnp.trunc, lambda x: x % 0.1, lambda x: jnp.fmod(x, 0.1)]
)
def test_a_jump_with_a_real_result_is_refused(jump):
    def tilted():
        phi = table()
        factor("f", -5 * jump(phi[0, 0] - phi[1, 0]))
        return phi

    with pytest.raises(ValueError, match="'f' jumps with 'phi'"):
        Enumerated(partial(tokens, phi=tilted))
