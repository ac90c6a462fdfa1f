"""TLCM's EM beside JAX's gradient, the processor's peak, and itself."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.timing import alternate, row
from opinionlab import TLCM
from opinionlab.inference.threads import threads
from opinionlab.inference.tlcm import accelerated_em, em
from opinionlab.inference.tlcm.problem import Params, Problem
from opinionlab.inference.tlcm.start import from_nodes, som_start

PLAIN_ITERATIONS = 200
STEPS_A_TURN = 10  # As in a fit: the first step after the peer's turn finds every cache cold.


@cache
def started(name: str) -> tuple[Problem, Params]:
    """The default problem with K = 25 and L = 16, and its start."""
    problem = TLCM(sigma=(2, 0.5), max_iter=1, early_stopping=False).fit(data.table(name)).problem_
    nodes = som_start(
        problem.reviews, problem.user_grid, problem.item_grid, np.random.default_rng(0)
    )
    return problem, from_nodes(problem, *nodes)


def run(method: Any, name: str, n_steps: int, n_threads: int = 1, goal: float = np.inf) -> float:
    """The objective after so many steps, or as soon as it reaches `goal`."""
    problem, start = started(name)
    with threads(n_threads):
        state = method.init(problem, start)
        for _ in range(n_steps):
            if method.objective(problem, state) < goal:
                state = method.step(problem, state)
    return method.objective(problem, state)


def iteration(name: str) -> Iterator[dict]:
    """A whole EM step beside one gradient of the likelihood, and beside a large matrix product."""
    import jax
    import jax.numpy as jnp

    problem, start = started(name)
    reviews, state = problem.reviews, em.init(problem, start)
    owners = [np.repeat(side, reviews.lengths) for side in (reviews.users, reviews.items)]

    def log_likelihood(params: Params, users: Any, items: Any, words: Any) -> Any:
        noisy = (
            params.user_classes @ problem.user_channel,
            params.item_classes @ problem.item_channel,
        )
        return jnp.log(
            jnp.einsum(
                "nk,nl,kln->n", noisy[0][users], noisy[1][items], params.word_probs[:, :, words]
            )
        ).sum()

    def steps() -> None:
        for _ in range(STEPS_A_TURN):
            em.step(problem, state)

    with jax.enable_x64():
        gradient = jax.jit(jax.grad(log_likelihood))
        inputs = jax.device_put((start, *owners, reviews.words))
        times = alternate(steps, lambda: jax.block_until_ready(gradient(*inputs)))
    yield row(
        f"TLCM iteration, {name}", "jitted JAX gradient", 1e3 * times / [STEPS_A_TURN, 1], "ms", 30
    )

    square, flops = np.ones((1000, 1000)), 6 * 25 * 16 * len(reviews.pairs.counts)
    times = alternate(steps, lambda: square @ square, 15)
    yield row(
        f"TLCM iteration, {name}",
        "dgemm",
        times / [STEPS_A_TURN * flops / 1e12, 2e-3],
        "ps a flop",
        0.25,
    )


def acceleration(name: str) -> Iterator[dict]:
    """The time to the objective that 200 plain iterations reach."""
    goal = run(em, name, PLAIN_ITERATIONS)
    fast = lambda: run(accelerated_em, name, 10 * PLAIN_ITERATIONS, goal=goal)  # noqa: E731
    times = alternate(fast, lambda: run(em, name, PLAIN_ITERATIONS), 1)
    yield row(f"Accelerated EM, {name}", "plain EM", times, "s", 3)


def two_cores(name: str) -> Iterator[dict]:
    """Fifty iterations of one fit."""
    times = alternate(lambda: run(em, name, 50, 2), lambda: run(em, name, 50))
    yield row(f"One EM fit on two cores, {name}", "one core", times, "s", 1.7)
