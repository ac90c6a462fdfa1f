"""How far a method's long-run averages are from exact ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.method import Method
from opinionlab.validation.checks.frequencies import check_means
from opinionlab.validation.checks.result import FALSE_ALARM_RATE

N_WARMUP, N_CHAINS, N_BATCHES = 300, 2, 40
N_DRAWS = {True: 4000, False: 1000}  # In a chain, for a sampler and for an approximation.


def batches(method: Method, problem: Any, start: Callable, read: Callable, seed: int) -> NDArray:
    """[batch, draw, ...] what ``read(state, rng)`` finds along chains from ``start(rng)``."""
    draws = []
    for chain in np.random.default_rng(seed).spawn(N_CHAINS):
        state = start(chain)
        for step in range(N_WARMUP + N_DRAWS[method.samples]):
            state = method.step(problem, state, chain)
            if step >= N_WARMUP:
                draws.append(read(state, chain))
    return np.reshape(draws, (N_BATCHES, -1, *draws[0].shape))


def distance(errors: NDArray, least_error: Any = 0.0) -> dict[str, Any]:
    """The mean total variation over some marginals, its Monte Carlo floor, and if bias shows.

    Args:
        errors: [batch, marginal, value] each batch's mean less the exact one.
        least_error: [marginal, value] a lower limit to the standard errors in the test for bias.
    """
    noise = errors.std(axis=0, ddof=1) * np.sqrt(2 / np.pi / N_BATCHES)  # E|x| of a normal error.
    return {
        "total_variation": np.abs(errors.mean(axis=0)).sum(axis=1).mean() / 2,
        "monte_carlo_floor": noise.sum(axis=1).mean() / 2,
        "bias_seen": not check_means(errors, "", FALSE_ALARM_RATE, least_error),
    }
