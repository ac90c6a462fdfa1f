"""Each refusal names a change, and the program that is changed so is taken."""

from contextlib import contextmanager, nullcontext
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import programs
import pytest
from numpyro import factor, handlers, param, plate, sample
from numpyro.contrib.control_flow import cond, scan
from numpyro.distributions import (
    Bernoulli,
    Binomial,
    Categorical,
    Dirichlet,
    Exponential,
    Multinomial,
    Normal,
)
from programs import ALPHA, BETA, docs, rows, words

from opinionlab import derive

SHARES, FIXED = np.array([0.3, 0.7]), BETA / BETA.sum(axis=1, keepdims=True)
IS_WORD, COUNTS = np.arange(5) < 4, np.array([2, 1, 0, 3, 1])


def word(probs, seen=words, name="w"):
    sample(name, Categorical(probs), obs=seen)


def tokens(emit=lambda phi, z: word(phi[z]), prior=BETA, around=nullcontext, size=None):
    phi = rows("phi", 2, prior)
    with plate("tokens", 5, size), around():
        emit(phi, sample("z", Categorical(SHARES)))


def emitting(emit):
    return partial(tokens, emit)


def scaled(scale):
    return partial(tokens, around=partial(handlers.scale, scale=scale))


@contextmanager
def counted():
    with handlers.mask(mask=COUNTS > 0), handlers.scale(scale=np.maximum(COUNTS, 1)):
        yield


def masked_latent(emit):
    def program():
        emit(rows("phi", 2, BETA), sample("z", Categorical(SHARES).mask(IS_WORD)))

    return program


def where(mask, emit):
    return handlers.mask(emit, mask)()


def chain(hand_on=lambda before, z: z, around=nullcontext, length=5, name="z"):
    def step(before, _):
        with around():
            z = sample(name, Bernoulli(0.2 + 0.5 * (before > 0)))
        return hand_on(before, z), z

    return scan(step, 0, None, length=length)


def in_plate(program):
    with plate("sequences", 2):
        program()


def trials(total, counts):
    return emitting(lambda phi, z: sample("n", Multinomial(total, phi[z]), obs=np.array(counts)))


def latents(shape=(2,)):
    return sample("z", Categorical(SHARES), sample_shape=shape)


def paired(choose):
    with plate("first", 2, dim=-2):
        phi = rows("phi", 2, BETA)
    z = latents()
    word(choose(phi, z[0], z[1]))


def wide(n_rows, n_columns):
    rows("phi", n_rows, np.ones(n_columns))


def sum_of_latents(n):
    z = sample("z", Categorical(np.full((n, 12_000), 1 / 12_000)))
    factor("f", 1e-4 * sum(z))


def second(law):
    return sample("y", law)


one_hot = partial(jax.nn.one_hot, num_classes=2)
# By the reason and the change: a program that is refused, and the same with each change made.
PAIRS = {
    "no arguments: bind": (lambda prior: tokens(prior=prior), partial(tokens, prior=BETA)),
    "in Python or NumPy: branch with jnp.where": (
        lambda: word(FIXED[0] if latents(()) else FIXED[1]),
        lambda: word(jnp.where(latents(()), FIXED[0], FIXED[1])),
    ),
    "through jnp.asarray": (
        emitting(lambda _, z: word(FIXED[z])),
        emitting(lambda _, z: word(jnp.asarray(FIXED)[z])),
    ),
    "cond: declare each site once": (
        lambda: cond(latents(()) == 1, lambda _: word(FIXED[0]), lambda _: word(FIXED[1]), None),
        lambda: word(jnp.where(latents(()) == 1, FIXED[0], FIXED[1])),
    ),
    "scan inside a plate: enter the plate in": (
        partial(in_plate, chain),
        partial(chain, around=partial(plate, "sequences", 2)),
    ),
    "holds another: make one a plate or a Python loop": (
        lambda: scan(lambda *_: chain(), 0, None, length=2),
        lambda: [chain(name=name) for name in "yz"],
    ),
    "under substitute: use .*condition": (
        handlers.substitute(chain, {"z": words % 2}),
        handlers.condition(chain, {"z": words % 2}),
    ),
    "20 steps back: carry only the latest": (
        partial(chain, jnp.maximum, length=30),
        partial(chain, length=30),
    ),
    "index the scan's outputs": (
        lambda: sample("x", Normal(chain(lambda old, z: old + z, length=30)[0]), obs=0.5),
        lambda: sample("x", Normal(chain(length=30)[1][3]), obs=0.5),
    ),
    "drop its subsample_size": (partial(tokens, size=2), tokens),
    "param: make it a constant or a Dirichlet": (
        lambda: word(param("p", FIXED[0])),
        lambda: word(FIXED[0]),
        lambda: word(sample("p", Dirichlet(BETA[0]))),
    ),
    "substituted but not observed: use .*condition": (
        handlers.substitute(tokens, {"z": docs}),
        handlers.condition(tokens, {"z": docs}),
    ),
    "'y' is a Normal.*grid of its values": (
        lambda: sample("x", Normal(second(Normal())), obs=0.5),
        lambda: sample("x", Normal(jnp.array([-1, 1])[second(Categorical(SHARES))]), obs=0.5),
    ),
    "handlers.mask in place of obs_mask": (
        emitting(lambda _, z: sample("x", Normal(z), obs=words, obs_mask=IS_WORD)),
        emitting(lambda _, z: where(IS_WORD, lambda: sample("x", Normal(z), obs=words))),
    ),
    "obs_mask over sampled values: pass data": (
        emitting(lambda _, z: sample("y", Bernoulli(0.3), obs=z, obs_mask=IS_WORD)),
        emitting(lambda _, z: sample("y", Bernoulli(0.3), obs=docs, obs_mask=IS_WORD)),
    ),
    "'phi' is a table with a mask or a scale: declare it outside": (
        handlers.scale(tokens, 2),
        scaled(2),
    ),
    "'phi' has a prior that depends.*constants": (
        lambda: tokens(prior=second(Dirichlet(np.ones(3)))),
        tokens,
    ),
    "finite concentration: make it positive, or 0": (
        partial(tokens, prior=BETA - 0.15),
        partial(tokens, prior=np.maximum(BETA - 0.15, 0)),
    ),
    "all 0: allow it some category": (
        partial(tokens, prior=BETA * [[1], [0]]),
        partial(tokens, prior=BETA * [[1, 1, 1], [0, 1, 0]]),
    ),
    "'y' is a latent whose mask depends on another: declare it outside": (
        emitting(lambda phi, z: where(z == 1, lambda: word(phi[second(Bernoulli(0.3))]))),
        emitting(lambda phi, z: where(z == 1, partial(word, phi[second(Bernoulli(0.3))]))),
    ),
    "'w' reads 'z' where that is masked: mask this site.*or put a constant": (
        masked_latent(lambda phi, z: word(phi[z])),
        masked_latent(lambda phi, z: where(IS_WORD, partial(word, phi[z]))),
        masked_latent(lambda phi, z: word(phi[jnp.where(IS_WORD, z, 0)])),
    ),
    "scale that depends on a latent: declare a site for each weight": (
        emitting(lambda phi, z: handlers.scale(word, 1 + z)(phi[z])),
        emitting(
            lambda phi, z: [
                where(1 + z == n, partial(handlers.scale(word, n), phi[z], name=f"w{n}"))
                for n in (1, 2)
            ]
        ),
    ),
    "widens it.*declare it outside": (
        lambda: handlers.scale(lambda: word(jnp.asarray(FIXED)[latents(())]), 1 + COUNTS)(),
        lambda: handlers.scale(word, 1 + COUNTS)(jnp.asarray(FIXED)[latents(())]),
    ),
    "only positive scales: write handlers.mask": (
        scaled(COUNTS),
        partial(tokens, around=counted),
    ),
    "not finite: mask those places": (
        lambda: handlers.scale(word, np.where(IS_WORD, 2, np.nan))(FIXED[0]),
        lambda: where(
            IS_WORD, partial(handlers.scale(word, np.where(IS_WORD, 2, np.nan)), FIXED[0])
        ),
    ),
    "fractions: round it up": (scaled(COUNTS + 0.4), scaled(np.ceil(COUNTS + 0.4))),
    "copies: divide it": (scaled(10**9), scaled(np.ceil(10**9 / 1e8))),
    "a latent moves: write a Categorical or a Bernoulli for each trial": (
        emitting(lambda _, z: sample("n", Binomial(1 + z, 0.3), obs=1)),
        emitting(lambda _, z: where(z == 1, lambda: sample("n", Bernoulli(0.3), obs=1))),
    ),
    "round them": (trials(2, [0.6, 1.4, 0]), trials(2, np.round([0.6, 1.4, 0]))),
    "number of trials as total_count": (trials(1, [2, 0, 1]), trials(3, [2, 0, 1])),
    "'w' has data outside its support: number them from 0 to 2, and mask": (
        emitting(lambda phi, z: word(phi[z], words + 1)),
        tokens,
        emitting(lambda phi, z: where(words < 2, partial(word, phi[z], words + 1))),
    ),
    "'x' has data that are impossible.*mask those": (
        lambda: sample("x", Exponential(), obs=words - 0.5),
        lambda: sample("x", Exponential().mask(words > 0), obs=words - 0.5),
    ),
    "'x' has log densities.*widen its law": (
        lambda: sample("x", Normal(50 * latents()), obs=0),
        lambda: sample("x", Normal(50 * latents(), 2), obs=0),
    ),
    "'w'.*'integer_pow'.*pass rows unchanged": (emitting(lambda phi, z: word(phi[z] ** 2)), tokens),
    "'w'.*'add'.*mixture its own discrete site": (
        emitting(lambda phi, z: word((phi[z] + phi[0]) / 2)),
        emitting(lambda phi, z: word(phi[z * second(Bernoulli(0.5))])),
    ),
    "zeros in the prior": (
        emitting(lambda phi, z: word((phi * (BETA > 0.1))[z])),
        partial(tokens, prior=BETA * (BETA > 0.1)),
    ),
    "in a product: give the mixture its own": (lambda: word(SHARES @ rows("phi", 2, BETA)), tokens),
    "several axes at once: index by the latents": (
        partial(paired, lambda phi, a, b: jnp.tensordot(jnp.outer(one_hot(a), one_hot(b)), phi)),
        partial(paired, lambda phi, a, b: phi[a, b]),
    ),
    "not followed: compute the result for each value beforehand": (
        emitting(lambda _, z: factor("f", jnp.cosh(z))),
        emitting(lambda _, z: factor("f", jnp.cosh(np.arange(2))[z])),
    ),
    "positions of 'z'.*left unsummed": (
        lambda: factor("f", latents().sum()),
        lambda: factor("f", latents()),
    ),
    "choose among them.*jnp.where": (
        lambda: factor("f", latents()[second(Bernoulli(0.3))]),
        lambda: factor("f", jnp.where(second(Bernoulli(0.3)), *latents())),
    ),
    "an array beyond its end: give it an entry": (
        emitting(lambda _, z: factor("f", jnp.arange(2)[z + 1])),
        emitting(lambda _, z: factor("f", jnp.arange(3)[z + 1])),
    ),
    "a Dirichlet site beyond its end: give it a row": (
        lambda: word(rows("phi", 2, BETA[0])[words]),
        lambda: word(rows("phi", 3, BETA[0])[words]),
    ),
    "'w' needs probs that are one whole row.*as its last axis": (
        emitting(lambda phi, z: word(phi.T[z], docs)),
        lambda: word(rows("phi", 3, ALPHA)[latents((5,))], docs),
    ),
    "'w' needs probs that are prob.*divide": (
        emitting(lambda _, z: word(jnp.asarray(BETA)[z])),
        emitting(lambda _, z: word(jnp.asarray(FIXED)[z])),
    ),
    "fewer latents at once": (partial(sum_of_latents, 2), partial(sum_of_latents, 1)),
    "2³¹ entries or more: give them fewer rows": (partial(wide, 2**16, 2**15), partial(wide, 2, 3)),
}


@pytest.mark.parametrize("message", PAIRS)
def test_a_refusal_names_a_change_that_works(message):
    refused, *mended = PAIRS[message]
    with pytest.raises(ValueError, match=message):
        derive(refused)
    for program in mended:
        assert np.isfinite(derive(program).fit(n_chains=1, n_sweeps=2, n_jobs=1).log_joints).all()


def test_a_site_with_too_many_cases_is_taken_with_fewer_latents(monkeypatch):
    monkeypatch.setattr("opinionlab.inference.derived.blocks.MAX_NUMBERS", 3)
    with pytest.raises(ValueError, match="let it read fewer latents"):
        str(derive(partial(paired, lambda phi, a, b: phi[a, b])))
    assert "N_phi" in str(derive(partial(paired, lambda phi, a, _: phi[a, 0])))


@pytest.mark.parametrize("method", ["em", "nuts"])
def test_a_loop_is_not_summed_out_but_fitted_by_the_methods_named(method):
    derivation = derive(programs.block_model)
    with pytest.raises(ValueError, match="in a loop") as refusal:
        derivation.fit(method)
    for other in str(refusal.value).split('"')[1::2]:
        assert np.isfinite(derivation.fit(other, n_sweeps=2, n_jobs=1).log_joints).all()
