"""Coordinates for a Dirichlet variable that stay exact at small concentrations.

Under Dirichlet(0.01) a typical entry is e^-100, which stick-breaking rounds away: NUTS then draws
from a wrong law and reports no divergence. Here a point of the simplex is softmax(x), and all
sums are taken in logs.

- The shift of x, which softmax ignores, is given a normal law of its own.
- An entry of x spans hundreds of units where its word is absent and about one where it is present.
  It is therefore written x = z - softplus(-z)², which leaves the second range as it is and shrinks
  the first to its square root, so that one step size serves both.

The functions take ``xp`` (``numpy``, ``jax.numpy`` or ``torch``), so NumPyro and Pyro share them.
"""

import math
from typing import Any

import numpy as np

# Added to each probability so that its logarithm has a gradient; no likelihood can tell.
FLOOR = 1e-100
# The largest entries of x are held this far above zero, where x is z.
HEADROOM = 3.0
START_SPREAD = 0.5

Params = dict[str, Any]


def probabilities(free: Any, xp: Any) -> Any:
    """Map [..., category] free coordinates z to the simplex."""
    logits = _logits(free, xp)
    return xp.exp(logits - _log_total(logits, xp)) + FLOOR


def log_prior(free: Any, concentration: Any, xp: Any) -> Any:
    """The log density of z, up to a constant, under which ``probabilities`` is Dirichlet."""
    logits = _logits(free, xp)
    log_total = _log_total(logits, xp)
    below = _softplus(-free, xp)
    log_slope = xp.log1p(2 * below * xp.exp(-free - below))
    shift = log_total - HEADROOM - math.log(free.shape[-1])
    return (concentration * (logits - log_total) + log_slope).sum() - (shift**2).sum() / 2


def start(priors: Params, rng: np.random.Generator, near: Params | None = None) -> Params:
    """Random free coordinates for each site, near the given values or the middle of the simplex."""
    grid = np.linspace(-8, 24, 1000)  # The map from z to x is inverted by interpolation.
    free = {}
    for name, prior in priors.items():
        shape = tuple(prior.shape)
        ratios = np.ones(shape) if near is None else np.broadcast_to(near[name], shape) * shape[-1]
        logits = HEADROOM + np.log(ratios + FLOOR) + rng.normal(0, START_SPREAD, shape)
        free[name] = np.interp(logits, _logits(grid, np), grid)
    return free


def _logits(free: Any, xp: Any) -> Any:
    return free - _softplus(-free, xp) ** 2


def _softplus(values: Any, xp: Any) -> Any:
    return xp.logaddexp(values, xp.zeros_like(values))


def _log_total(logits: Any, xp: Any) -> Any:
    largest = xp.amax(logits, -1)[..., None]
    return largest + xp.log(xp.exp(logits - largest).sum(-1)[..., None])
