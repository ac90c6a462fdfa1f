"""One chain of any of TLCM's methods, from one start under one pair of σ, and when it stops."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opinionlab.inference.driver import Chain, Follower
from opinionlab.inference.method import Method
from opinionlab.inference.tlcm import em
from opinionlab.inference.tlcm.problem import Ints, Params, Problem, normalise
from opinionlab.inference.tlcm.start import from_nodes

PATIENCE = 8  # Iterations for which the held-out likelihood may fail to improve.

CONVERGED = "the objective converged"
HELD_OUT = "the held-out likelihood stopped improving"
RAN_OUT = "the iterations ran out"


class Limits(NamedTuple):
    """When a trial ends. `tolerance` is in nats a token, for an iteration's gain."""

    max_iter: int
    n_warmup: int
    tolerance: float


class Record(NamedTuple):
    """Which trial a chain belongs to, and what is noted of it."""

    sigmas: tuple[float, float]
    start: int  # The number of its starting maps.
    trace: tuple[float, ...] = ()  # [iteration + 1] the objective, or else the log-likelihood
    held_out: tuple[float, ...] = ()  # [iteration + 1] the held-out log-likelihood
    total: Params | None = None  # The sum of a sampler's parameters after warm-up.


@dataclass(frozen=True)
class Trial:
    """The course of a chain.

    Attributes:
        test: held-out reviews, if there are any.
        nodes: each user's and each item's node on the starting maps.
    """

    problem: Problem
    test: Problem | None
    nodes: tuple[Ints, Ints]
    method: Method
    limits: Limits

    @property
    def n_warmup(self) -> int:
        """The iterations that a sampler discards."""
        return self.limits.n_warmup

    def start(self, rng: np.random.Generator) -> Any:
        """The state at the starting maps."""
        return self.method.init(self.problem, from_nodes(self.problem, *self.nodes), rng)

    def follow(self, record: Record, rng: np.random.Generator) -> Follower[Record]:
        """Note the steps of a stretch."""
        problem, method = self.problem, self.method
        *identity, trace, held_out, total = record
        while step := (yield):
            number, state = step
            params = method.params(problem, state)
            if self.test is not None:
                held_out += (em.log_likelihood(self.test, params),)
            if method.objective:
                trace += (float(method.objective(problem, state)),)
            else:
                trace += (em.log_likelihood(problem, params),)
                if number > self.n_warmup:
                    total = Params._make(map(np.add, total or (0, 0, 0), params, strict=True))
            record = Record(*identity, trace, held_out, total)  # type: ignore[call-arg, arg-type]
            if self.reason(record):
                break
        return record

    def is_done(self, chain: Chain[Record]) -> bool:
        """Whether the chain has stopped."""
        return bool(self.reason(chain.record))

    def reason(self, record: Record) -> str:
        """Why the chain stopped, or "" while it has not."""
        n_iter, tolerance = len(record.trace) - 1, self.limits.tolerance
        if record.held_out and n_iter - np.argmax(record.held_out) >= PATIENCE:
            return HELD_OUT
        if self.method.objective and n_iter >= PATIENCE and tolerance > 0:
            gain = (record.trace[-1] - record.trace[-1 - PATIENCE]) / PATIENCE
            if gain < tolerance * len(self.problem.reviews.words):
                return CONVERGED
        return RAN_OUT if n_iter >= self.limits.max_iter else ""

    def estimate(self, chain: Chain[Record]) -> Params:
        """The optimiser's parameters, or the mean of the draws."""
        if chain.record.total is None:
            state = chain.opened(self.method, self.problem)[1]
            return Params(*self.method.params(self.problem, state))
        # A sum's rounding depends on the array's layout, which workers and files may change.
        return Params(*(normalise(np.ascontiguousarray(part)) for part in chain.record.total))

    def merit(self, record: Record) -> float:
        """The last objective, or the mean log-likelihood after warm-up."""
        return float(np.mean(record.trace[-1 if self.method.objective else self.n_warmup + 1 :]))
