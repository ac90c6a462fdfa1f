"""The settings that SVI has in both NumPyro and Pyro, so that the two can be compared."""

from typing import Any

START_LOG_SCALE = -2.0  # A narrow guide, so that noise does not drown the first steps.
ADAM_BETAS = (0.9, 0.99)  # A short memory: gradients shrink by orders of magnitude early on.


def learning_rate(n_steps: Any) -> Any:
    """Adam's step size after ``n_steps``. It needs no total, so a fit can be extended."""
    return 0.3 / (1 + n_steps / 100) ** 0.75
