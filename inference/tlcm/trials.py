"""The driver for any of TLCM's methods: one run from one start, advanced a stretch at a time.

A method is a module or an object with ``init(problem, start, rng)``, ``step(problem, state, rng)``
and ``params(problem, state)``. One that also has ``objective(problem, state)`` is an optimiser and
can converge. The others run all their iterations, and their draws after warm-up are averaged.
"""

import time
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from opinionlab.inference.tlcm import em
from opinionlab.inference.tlcm.problem import Ints, Params, Problem, Reviews
from opinionlab.inference.tlcm.start import from_nodes

STRETCH_SECONDS = 0.5
PATIENCE = 8  # Iterations for which the held-out likelihood may fail to improve.

CONVERGED = "the objective converged"
HELD_OUT = "the held-out likelihood stopped improving"
RAN_OUT = "the iterations ran out"


class Limits(NamedTuple):
    """When a trial ends. `tolerance` is in nats a token, for an iteration's gain."""

    max_iter: int
    n_warmup: int
    tolerance: float


@dataclass
class Trial:
    """A run, with its traces.

    Attributes:
        nodes: each user's and each item's node on the starting maps.
        trace: [iteration + 1] an optimiser's objective, or else the log-likelihood.
        held_out: [iteration + 1] the held-out log-likelihood, if there are held-out reviews.
        total: the sum of the draws after warm-up.
        reason: why it stopped, or "" while it has not.
    """

    sigmas: tuple[float, float]
    nodes: tuple[Ints, Ints]
    rng: np.random.Generator
    state: Any = None
    trace: list[float] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    total: Any = None
    n_divergent: int = 0
    reason: str = ""

    @property
    def n_iter(self) -> int:
        """The iterations done."""
        return max(len(self.trace) - 1, 0)

    def problem(self, base: Problem) -> Problem:
        """`base` with this trial's σ."""
        if (base.user_sigma, base.item_sigma) == self.sigmas:
            return base
        return replace(base, user_sigma=self.sigmas[0], item_sigma=self.sigmas[1])

    def estimate(self, base: Problem, method: Any) -> Params:
        """The optimiser's parameters, or the mean of the draws."""
        if self.total is None:
            return method.params(self.problem(base), self.state)
        return Params(*(total / total.sum(axis=-1, keepdims=True) for total in self.total))


def advance(
    trial: Trial, base: Problem, held_out: Reviews | None, method: Any, limits: Limits, share: float
) -> Trial:
    """Go on for `share` of a stretch, and at least an iteration. The time changes no result."""
    problem, deadline = trial.problem(base), time.monotonic() + share * STRETCH_SECONDS
    test = None if held_out is None else replace(problem, reviews=held_out)
    while not trial.reason:
        if trial.trace:
            trial.state = method.step(problem, trial.state, trial.rng)
        else:
            trial.state = method.init(problem, from_nodes(problem, *trial.nodes), trial.rng)
        _record(trial, problem, test, method, limits)
        trial.reason = _reason(trial, problem, test, method, limits)
        if time.monotonic() > deadline:
            break
    return trial


def _record(
    trial: Trial, problem: Problem, test: Problem | None, method: Any, limits: Limits
) -> None:
    params = method.params(problem, trial.state)
    if test is not None:
        trial.held_out.append(em.log_likelihood(test, params))
    if hasattr(method, "objective"):
        trial.trace.append(method.objective(problem, trial.state))
        return
    trial.trace.append(em.log_likelihood(problem, params))
    if trial.n_iter > limits.n_warmup:
        trial.total = [a + b for a, b in zip(trial.total or (0, 0, 0), params, strict=True)]
        if hasattr(method, "diverged"):
            trial.n_divergent += method.diverged(problem, trial.state)


def _reason(
    trial: Trial, problem: Problem, test: Problem | None, method: Any, limits: Limits
) -> str:
    if test is not None and trial.n_iter - np.argmax(trial.held_out) >= PATIENCE:
        return HELD_OUT
    if hasattr(method, "objective") and trial.n_iter >= PATIENCE:
        gain = (trial.trace[-1] - trial.trace[-1 - PATIENCE]) / PATIENCE
        if gain < limits.tolerance * len(problem.reviews.words) and limits.tolerance > 0:
            return CONVERGED
    return RAN_OUT if trial.n_iter >= limits.max_iter else ""
