"""SVI through Pyro refuses what Pyro's enumeration gets wrong."""

from functools import partial

import numpy as np
import pytest

torch, pyro = pytest.importorskip("torch"), pytest.importorskip("pyro")

from pyro import plate, poutine, sample  # noqa: E402
from pyro.distributions import Categorical, Dirichlet, Normal  # noqa: E402

from opinionlab.inference.svi_pyro import PyroSvi  # noqa: E402

WORDS, SHARES = torch.tensor([0, 0, 1, 2]), torch.tensor([0.3, 0.7], dtype=torch.float64)
PRIOR = torch.ones(2, 3, dtype=torch.float64)


def table(concentration=1.0):
    with plate("topics", 2):
        return sample("phi", Dirichlet(concentration * PRIOR))


def tokens(choose=lambda phi, z: phi[z], phi=table, words=WORDS, subsample_size=None):
    phi = phi()
    with plate("tokens", 4, subsample_size) as chosen:
        sample("w", Categorical(choose(phi, sample("z", Categorical(SHARES)))), obs=words[chosen])


def sentences(n_sentences, choose):
    phi = table()
    with plate("sentences", n_sentences):
        z = sample("z", Categorical(SHARES))
    with plate("tokens", 4):
        sample("w", Categorical(phi[choose(z)]), obs=WORDS)


def ordered():
    phi = table()
    pyro.factor("order", torch.where(phi[0, 0] > phi[1, 0], 0.0, -torch.inf))
    return phi


def after(law):
    return lambda: table(1.0 + sample("parent", law).abs().reshape(-1)[0])


REFUSED = {
    "nest their plate": partial(sentences, 2, lambda z: z[..., torch.tensor([0, 0, 1, 1])]),
    "must lie in the plate 'sentences'": partial(sentences, 4, lambda z: z),
    "through `roll`": partial(tokens, lambda phi, z: phi[z.roll(1, -1)]),
    "through `sum`": partial(tokens, lambda phi, z: phi[z.sum(-1, keepdim=True) % 2]),
    "depends on 'parent'": partial(tokens, phi=after(Dirichlet(SHARES))),
    "'parent' must be observed": partial(tokens, phi=after(Normal(0.0, 1.0))),
    "'phi' is scaled": partial(tokens, phi=poutine.scale(table, 2.0)),
    "without a mask": partial(tokens, phi=poutine.mask(table, False)),
    "subsamples": partial(tokens, subsample_size=2),
    "'order' jumps with 'phi'": partial(tokens, phi=ordered),
    "through `bool`": partial(tokens, lambda phi, z: phi[z] if phi[0, 0] > 0.5 else phi[1 - z]),
    "outside its support": partial(tokens, words=WORDS - 1),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_enumeration_gets_wrong_is_refused(reason):
    with pytest.raises(ValueError, match=reason):
        PyroSvi(REFUSED[reason])


def test_a_word_that_a_topic_rules_out_leaves_the_fit_finite():
    allowed = torch.tensor([[1, 1, 0], [1, 1, 1]])
    svi = PyroSvi(partial(tokens, lambda phi, z: (phi * allowed)[z]))
    assert np.isfinite(svi.params(svi.step(svi.init(np.random.default_rng(0))))["phi"]).all()


def test_a_table_declared_as_one_event_is_fitted_like_one_in_a_plate():
    def fit(phi):
        svi = PyroSvi(partial(tokens, phi=phi))
        return svi.params(svi.step(svi.init(np.random.default_rng(0))))["phi"]

    whole = fit(lambda: sample("phi", Dirichlet(PRIOR).to_event(1)))
    np.testing.assert_allclose(whole, fit(table))


@pytest.mark.parametrize(
    "jump",
    [
        torch.sign,
        torch.trunc,
        lambda x: x % 0.1,
        lambda x: x // 0.1,
        lambda x: x.div(0.1, rounding_mode="floor"),
    ],
)
def test_a_jump_with_a_real_result_is_refused(jump):
    def tilted():
        phi = table()
        pyro.factor("f", -5 * jump(phi[0, 0] - phi[1, 0]))
        return phi

    with pytest.raises(ValueError, match="'f' jumps with 'phi'"):
        PyroSvi(partial(tokens, phi=tilted))
