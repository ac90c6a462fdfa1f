"""The conjugate families against quadrature, in chosen programs and in random ones."""

from itertools import product
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as laws
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import handlers, plate, sample
from scipy import stats
from scipy.special import expit, logsumexp

from opinionlab.validation import exact_posterior
from opinionlab.validation.oracles.sites import UnsupportedProgram

# The trapezoidal rule on the whole line converges faster than any power for these integrands.
LINE = np.linspace(-24, 24, 481)
STEP = LINE[1] - LINE[0]
GRIDS = {  # The values, and the widths that go with them.
    "unit": (expit(LINE), STEP * expit(LINE) * expit(-LINE)),
    "positive": (np.exp(LINE), STEP * np.exp(LINE)),
    "real": (np.sinh(LINE / 4), STEP * np.cosh(LINE / 4) / 4),
}
PRIORS = {
    "Beta": ("unit", laws.Beta(2.5, 1.5), stats.beta(2.5, 1.5)),
    "Gamma": ("positive", laws.Gamma(2.5, 1.5), stats.gamma(2.5, scale=1 / 1.5)),
    "Exponential": ("positive", laws.Exponential(1.5), stats.expon(scale=1 / 1.5)),
    "InverseGamma": ("positive", laws.InverseGamma(3.5, 1.5), stats.invgamma(3.5, scale=1.5)),
    "Normal": ("real", laws.Normal(0.4, 1.5), stats.norm(0.4, 1.5)),
}
EMISSIONS = {  # The two libraries' laws, and the data.
    "Bernoulli": (laws.Bernoulli, stats.bernoulli.logpmf, [1, 0, 1]),
    "Binomial": (
        lambda p: laws.Binomial(4, p),
        lambda y, p: stats.binom.logpmf(y, 4, p),
        [3, 0, 4],
    ),
    "Poisson": (laws.Poisson, stats.poisson.logpmf, [2, 0, 5]),
    "Exponential": (laws.Exponential, lambda y, r: np.log(r) - r * y, [0.3, 2.0, 1.1]),
    "scale": (
        lambda s: laws.Normal(0.2, s),
        lambda y, s: stats.norm.logpdf(y, 0.2, s),
        [0.9, -1.3, 0.5],
    ),
    "loc": (
        lambda m: laws.Normal(m, 0.8),
        lambda y, m: stats.norm.logpdf(y, m, 0.8),
        [0.9, -1.3, 0.5],
    ),
}
# Functions of the value that a unit's latent chooses, the other value, and the latent.
FORMS = {
    "x": lambda x, y, z, xp: x,
    "half": lambda x, y, z, xp: x / 2,
    "1 - x": lambda x, y, z, xp: 1 - x,
    "x y": lambda x, y, z, xp: x * y,
    "mean": lambda x, y, z, xp: (x + y) / 2,
    "switch": lambda x, y, z, xp: z * x + (1 - z) * 0.6,
    "root": lambda x, y, z, xp: xp.sqrt(x),
    "1 / root": lambda x, y, z, xp: 1 / xp.sqrt(2 * x),
    "square": lambda x, y, z, xp: x**2,
    "ratio": lambda x, y, z, xp: x / y,
    "shifted": lambda x, y, z, xp: x + 1e-3,
    "line": lambda x, y, z, xp: 0.3 - 2 * x + z * y,
    "exp": lambda x, y, z, xp: xp.exp(x),
    "log": lambda x, y, z, xp: xp.log(x),
    "exp log": lambda x, y, z, xp: xp.exp(xp.log(x) + z - 1),
    "floored": lambda x, y, z, xp: xp.maximum(x, 0.01),
}
PRIOR_SHARES = np.array([0.3, 0.7])


class Recipe(NamedTuple):
    prior: str
    emission: str
    form: str
    outer: str = "x"
    mask: Any = (True, True, True)
    scale: Any = (1, 1, 1)

    def parameter(self, values, z, xp):
        inner = FORMS[self.form](values[z], values[1 - z], z, xp)
        return FORMS[self.outer](inner, values[1 - z], z, xp)

    def program(self):
        with plate("classes", 2):
            values = sample("values", PRIORS[self.prior][1])
        law, _, data = EMISSIONS[self.emission]
        with plate("units", 3), handlers.mask(mask=np.array(self.mask)):
            z = sample("z", laws.Categorical(PRIOR_SHARES))
            with handlers.scale(scale=np.array(self.scale, float)):
                sample("x", law(self.parameter(values, z, jnp)), obs=np.array(data))

    def by_quadrature(self):
        """The log joints and the posterior means."""
        (kind, _, prior), (_, log_p, data) = PRIORS[self.prior], EMISSIONS[self.emission]
        values, widths = GRIDS[kind]
        both = np.array(np.meshgrid(values, values, indexing="ij"))
        weights = prior.logpdf(values) + np.log(widths)
        terms = np.zeros((3, 2, *both[0].shape))
        for unit, z in product(np.flatnonzero(self.mask), range(2)):
            with np.errstate(all="ignore"):
                parameter = self.parameter(both, z, np)
                terms[unit, z] = np.log(PRIOR_SHARES[z]) + self.scale[unit] * log_p(
                    data[unit], parameter
                )
        states = product(*(range(2) if is_real else [0] for is_real in self.mask))
        logs = (
            np.array([terms[range(3), z].sum(axis=0) for z in states]) + weights + weights[:, None]
        )
        law = np.exp(logs - logsumexp(logs)).sum(axis=0)
        return logsumexp(logs, axis=(1, 2)), (both * law).sum(axis=(1, 2))

    def require_right(self):
        posterior = exact_posterior(self.program)
        log_joints, means = self.by_quadrature()
        np.testing.assert_allclose(posterior.joint.enumerated, log_joints, atol=1e-9, rtol=0)
        np.testing.assert_allclose(posterior.means["values"], means, atol=1e-9, rtol=0)


CONJUGATE = [
    Recipe("Beta", "Bernoulli", "x"),
    Recipe("Beta", "Binomial", "1 - x", scale=(1, 0.5, 2)),
    Recipe("Gamma", "Poisson", "half"),
    Recipe("Exponential", "Exponential", "switch", mask=(True, False, True)),
    Recipe("Gamma", "scale", "1 / root"),
    Recipe("InverseGamma", "scale", "root"),
    Recipe("Normal", "loc", "line"),
]


@pytest.mark.parametrize("recipe", CONJUGATE, ids=lambda recipe: " ".join(recipe[:3]))
def test_each_family_matches_quadrature(recipe):
    recipe.require_right()


def test_the_normal_inverse_gamma_matches_quadrature():
    data = np.array([0.9, -1.3, 0.5])

    def program():
        variance = sample("variance", PRIORS["InverseGamma"][1])
        mean = sample("mean", laws.Normal(0.4, jnp.sqrt(variance / 0.7)))
        sample("x", laws.Normal(mean, jnp.sqrt(variance)), obs=data)

    variance, heights = (part[:, None] for part in GRIDS["positive"])
    mean, widths = GRIDS["real"]
    logs = stats.norm.logpdf(data[:, None, None], mean, np.sqrt(variance)).sum(axis=0)
    logs += stats.norm.logpdf(mean, 0.4, np.sqrt(variance / 0.7))
    masses = np.exp(logs + PRIORS["InverseGamma"][2].logpdf(variance)) * heights * widths
    posterior = exact_posterior(program)
    assert posterior.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-9)
    for name, values in (("variance", variance), ("mean", mean)):
        assert posterior.means[name] == pytest.approx((values * masses).sum() / masses.sum(), 1e-9)


def near(recipe):
    """A conjugate recipe with any one part changed, so that the class's edge is met often."""
    parts = {"prior": PRIORS, "emission": EMISSIONS, "form": FORMS, "outer": FORMS}
    changed = [
        st.sampled_from([recipe._replace(**{p: n}) for n in names]) for p, names in parts.items()
    ]
    return st.one_of(st.just(recipe), *changed)


@settings(max_examples=16)
@given(
    st.sampled_from(CONJUGATE).flatmap(near),
    st.tuples(st.just(True), st.booleans(), st.booleans()),
    st.tuples(*[st.sampled_from([1, 0.5, 2])] * 3),
)
def test_a_random_program_gets_the_right_answer_or_a_refusal(recipe, mask, scale):
    try:
        recipe._replace(mask=mask, scale=scale).require_right()
    except UnsupportedProgram:
        assert recipe[:4] not in [known[:4] for known in CONJUGATE]
