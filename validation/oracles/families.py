"""The conjugate families. Every oracle reads these two tables, and knows no law by name.

A continuous unobserved site is *held* as the rows θ of a table, as positive rates λ, or as real
means μ. The oracles can answer where each term of the log density is

    c + Σ N log θ + Σ N log λ − exposure · residual²,

with an exposure that is a constant or a multiple of one rate, and a residual that is affine in μ.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Beta, Dirichlet, Exponential, Gamma, InverseGamma, Normal, Poisson

from opinionlab.validation.oracles.densities import repeated


class Role(Enum):
    """How a site is held."""

    TABLE = "θ"
    RATE = "λ"
    MEAN = "μ"


TABLE, RATE, MEAN = Role


class Family(NamedTuple):
    """A law that an unobserved continuous site may have.

    Attributes:
        prior: a law's concentrations as they are held, and for a rate the b of Gamma(a, b).
            A mean's prior is a term like any other.
        fields: the parameters of a law of this family, in NumPyro's order.
        power: a rate's site has the value λ^power.
        is_pair: whether the site's value is the second entry of a row of two.
    """

    role: Role
    prior: Callable[[Any], tuple[Any, Any]]
    fields: tuple[str, ...]
    power: int = 1
    is_pair: bool = False

    def value(self, held: Any) -> Any:
        """The site's value."""
        return held[..., 1] if self.is_pair else held**self.power

    def held(self, value: np.ndarray) -> np.ndarray:
        """The inverse of `value`."""
        return np.stack([1 - value, value], axis=-1) if self.is_pair else value**self.power


class Term(NamedTuple):
    """A log density of ``logs − exposure · residual²``."""

    logs: Any
    exposure: Any
    residual: Any = 1.0


def _pair(law: Beta) -> tuple[Any, Any]:
    return jnp.stack(jnp.broadcast_arrays(law.concentration0, law.concentration1), axis=-1), 1.0


_SHAPE_AND_RATE = "concentration", "rate"

PRIORS: dict[type, Family] = {
    Dirichlet: Family(TABLE, lambda law: (law.concentration, 1.0), ("concentration",)),
    Beta: Family(TABLE, _pair, ("concentration1", "concentration0"), is_pair=True),
    Gamma: Family(RATE, lambda law: (law.concentration, law.rate), _SHAPE_AND_RATE),
    Exponential: Family(RATE, lambda law: (1.0, law.rate), _SHAPE_AND_RATE),
    InverseGamma: Family(RATE, lambda law: (law.concentration, law.rate), _SHAPE_AND_RATE, -1),
    Normal: Family(MEAN, lambda law: (0.0, 1.0), ("loc", "scale")),
}

# The laws that a table may enter have no exposure, and are in `densities`.
LIKELIHOODS: dict[type, Callable[[Any, Any], Term]] = {
    Poisson: lambda law, y: Term(repeated(jnp.log(law.rate), y), law.rate),
    Exponential: lambda law, y: Term(jnp.log(law.rate), law.rate * y),
    Normal: lambda law, y: Term(
        -jnp.log(law.scale * np.sqrt(2 * np.pi)), 0.5 / law.scale**2, y - law.loc
    ),
}
