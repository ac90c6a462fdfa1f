import jax
import numpy as np
import programs
import pytest
from numpyro import plate, sample
from numpyro.distributions import Bernoulli, Beta, Categorical, Dirichlet

from opinionlab.inference import simplex
from opinionlab.inference.derived.reading import Read, read
from opinionlab.inference.enumerated import Enumerated
from opinionlab.inference.structured import Structured, likelihood_of


def switched(as_beta):
    phi = programs.rows("phi", 2, programs.BETA)
    rate = sample("rate", Beta(0.7, 2.0) if as_beta else Dirichlet(np.array([2.0, 0.7])))
    with plate("tokens", 5):
        y = sample("y", Bernoulli(rate) if as_beta else Categorical(rate))
        sample("w", Categorical(phi[y]), obs=programs.words)


def value_and_gradient(model, free):
    """In free coordinates, since off the simplex the two likelihoods need not agree."""

    def log_likelihood(free):
        return model.log_likelihood(
            {n: simplex.probabilities(z, jax.numpy) for n, z in free.items()}
        )

    return jax.jit(jax.value_and_grad(log_likelihood))(free)


@pytest.mark.parametrize(
    ("program", "twin"),
    [
        (programs.author_topic, programs.author_topic),
        (lambda: switched(as_beta=True), lambda: switched(as_beta=False)),
    ],
)
def test_value_and_gradient_are_those_of_numpyros_enumeration(program, twin):
    ours, theirs = likelihood_of(Read(read(program))), Enumerated(twin)
    assert isinstance(ours, Structured)
    for name, prior in theirs.concentrations.items():
        np.testing.assert_allclose(ours.concentrations[name], prior)
    free = simplex.start(ours.concentrations, np.random.default_rng(0))
    found, expected = (jax.tree.leaves(value_and_gradient(each, free)) for each in (ours, theirs))
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-9, atol=1e-12)
