"""Chains of any derived method, on the one driver."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel
from scipy.special import entr

from opinionlab.inference import driver
from opinionlab.inference.derived import urns
from opinionlab.inference.derived.problem import Problem
from opinionlab.inference.derived.structure import Floats, Ints
from opinionlab.inference.driver import Chain, Follower
from opinionlab.inference.method import Method


class Record(NamedTuple):
    """What is noted of a chain.

    Attributes:
        traces: for each draw, the log joint and then the entropy of each family's values.
        objectives: an optimiser's, for each step.
        means: [entry] the sum of the tables' means over the kept draws, or an optimiser's estimate.
        state: [position] the latest draw.
    """

    traces: tuple[tuple[float, ...], ...] = ()
    objectives: tuple[float, ...] = ()
    means: Any = 0.0
    state: Any = None


@dataclass(frozen=True)
class Course:
    """A draw is taken every `thin` sweeps, counted back from the last."""

    problem: Problem
    method: Method
    n_sweeps: int
    n_warmup: int
    thin: int

    @property
    def n_kept(self) -> int:
        """The draws after warm-up."""
        return -(-(self.n_sweeps - self.n_warmup) // self.thin)

    def start(self, rng: np.random.Generator) -> Any:
        """The first state."""
        return self.method.init(self.problem, rng)

    def is_done(self, chain: Chain[Record]) -> bool:
        """Whether the chain has made all its sweeps."""
        return chain.n_steps >= self.n_sweeps

    def follow(self, record: Record, rng: np.random.Generator) -> Follower[Record]:
        """Note the steps of a stretch."""
        problem, method, (traces, objectives, means, latents) = self.problem, self.method, record
        while step := (yield):
            sweep, state = step
            if method.objective:
                objectives += (float(method.objective(problem, state)),)
            if sweep and not (self.n_sweeps - sweep) % self.thin:
                latents = problem.structure.checked(method.draw(problem, state, rng))
                held, log_joint = urns.filled(problem.structure, latents, problem.empty)
                traces += ((log_joint, *self._entropies(latents)),)
                if sweep > self.n_warmup and not method.params:
                    means = means + held.means * held.masses[held.inverses :].take(
                        problem.structure.row_of
                    )
            if sweep == self.n_sweeps:
                means = method.params(problem, state) if method.params else means / self.n_kept
                break
        return Record(traces, objectives, means, latents)

    def _entropies(self, state: Ints) -> list[float]:
        """Renumbering the values of a latent cannot change how evenly they are used."""
        families = self.problem.structure.families.values()
        counts: list[Floats] = [
            sum(np.bincount(state[z.positions], minlength=z.n_values) for z in family)  # type: ignore[misc]
            for family in families
        ]
        return [float(entr(each / max(each.sum(), 1)).sum()) for each in counts]


@dataclass(frozen=True)
class Run:
    """Chains on one course."""

    course: Course
    chains: tuple[Chain[Record], ...]

    @property
    def progress(self) -> tuple[int, int]:
        """The sweeps that every chain has made, and those planned."""
        return max(min(chain.n_steps for chain in self.chains), 0), self.course.n_sweeps

    def advance(self, parallel: Parallel) -> Run:
        """The run after one stretch."""
        chains = driver.advance(self.chains, [self.course] * len(self.chains), parallel)
        return replace(self, chains=chains)
