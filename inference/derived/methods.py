"""Collapsed Gibbs, blocked Gibbs, CVB0 and EM, each written once for every structure.

`draw` gives [position] a state. An optimiser also has `params`: [entry] its estimate of the tables.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from opinionlab.inference.derived import cvb0, urns
from opinionlab.inference.derived.conditionals import work_for
from opinionlab.inference.derived.problem import Problem, State, logarithms
from opinionlab.inference.derived.structure import Floats
from opinionlab.inference.derived.urns import Urns

BLUR = 0.5  # How much of a start's counts is spread evenly: EM would never fill an empty entry.


class Gibbs:
    """Collapsed Gibbs: each unit in turn, with the tables integrated out."""

    def init(self, problem: Problem, rng: Generator) -> tuple[State, Urns]:
        """Start from a draw at the priors' means."""
        return self.restore(problem, problem.start(rng))

    def step(self, problem: Problem, state: tuple[State, Urns], rng: Generator) -> Any:
        """One sweep."""
        problem.sweep(*state, rng)
        return state

    def draw(self, problem: Problem, state: tuple[State, Urns], rng: Generator) -> State:
        """The latents as they stand."""
        return state[0]

    def export(self, state: tuple[State, Urns]) -> State:
        """All that a state is made from."""
        return state[0]

    def restore(self, problem: Problem, latents: State) -> tuple[State, Urns]:
        """Undo `export`."""
        return latents, urns.filled(problem.structure, latents, problem.empty)[0]


class Blocked:
    """Blocked Gibbs: all tables given the latents, then all latents given the tables."""

    def init(self, problem: Problem, rng: Generator) -> State:
        """Start from a draw at the priors' means."""
        return problem.start(rng)

    def step(self, problem: Problem, state: State, rng: Generator) -> State:
        """Draw both."""
        masses = problem.structure.counts(state) + problem.structure.prior
        return problem.draw_state(problem.draw_tables(masses, rng), rng, state)

    def draw(self, problem: Problem, state: State, rng: Generator) -> State:
        """The latents as they stand."""
        return state


class Cvb0:
    """A law for each unit, all in one vector, and the urns that hold their expected counts."""

    samples = False

    def state_bytes(self, problem: Problem) -> int:
        """The memory that one copy of a chain's laws takes."""
        return sum(8 * len(block.positions) * len(block.values) for block in problem.blocks)

    def init(self, problem: Problem, rng: Generator) -> tuple[Floats, Urns]:
        """Start from a draw at the priors' means, held for certain."""
        state, laws = problem.start(rng), [np.zeros(0)]
        for visits in problem.singles:
            laws.append((state[visits.positions][:, None] == visits.values).all(axis=2).ravel())
        return np.concatenate(laws), urns.filled(problem.structure, state, problem.empty)[0]

    def step(self, problem: Problem, state: tuple[Floats, Urns], rng: Generator) -> Any:
        """Update every unit once."""
        laws, held = state
        parts = self._parts(problem, laws)
        starts = np.zeros((len(problem.structure.n_values), 2), np.int64)
        first = 0
        for visits, own in zip(problem.singles, parts, strict=True):
            starts[visits.positions[:, 0]] = first + own.shape[1] * (
                np.arange(len(own))[:, None] + (0, 1)
            )
            first += own.size
        for visits, own in zip(problem.singles, parts, strict=True):
            cvb0.sweep(visits, held, work_for(visits), laws, starts, own)
        return state

    def draw(self, problem: Problem, state: tuple[Floats, Urns], rng: Generator) -> State:
        """Each unit from its own law."""
        latents = np.zeros(len(problem.structure.n_values), np.uint32)
        for visits, own in zip(problem.singles, self._parts(problem, state[0]), strict=True):
            cells = (own[:, :-1].cumsum(axis=1) <= rng.random((len(own), 1))).sum(axis=1)
            latents[visits.positions] = visits.values[cells]
        return latents

    def params(self, problem: Problem, state: tuple[Floats, Urns]) -> Floats:
        """The tables' means at the expected counts."""
        return problem.structure.normalised(state[1].means)

    def _parts(self, problem: Problem, laws: Floats) -> list[Floats]:
        shapes = [(len(visits.positions), len(visits.values)) for visits in problem.singles]
        parts = np.split(laws, np.cumsum([rows * cells for rows, cells in shapes]))
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]


class Em:
    """EM for the posterior mode in the softmax basis: expected counts plus concentration."""

    def init(self, problem: Problem, rng: Generator) -> dict[str, Any]:
        """Start from the blurred counts of a draw at the priors' means."""
        structure = problem.structure
        counts = structure.counts(problem.start(rng))
        means = (structure.totals(counts) / np.bincount(structure.row_of)).take(structure.row_of)
        # Rows with equal counts would stay equal for ever, so each entry is jogged as well.
        masses = ((1 - BLUR) * counts + BLUR * means + structure.prior) * rng.uniform(
            0.9, 1.1, len(counts)
        )
        return self._at(problem, structure.normalised(masses))

    def step(self, problem: Problem, state: dict[str, Any], rng: Generator) -> dict[str, Any]:
        """One M-step and the next E-step."""
        structure = problem.structure
        return self._at(problem, structure.normalised(state["counts"] + structure.prior))

    def draw(self, problem: Problem, state: dict[str, Any], rng: Generator) -> State:
        """Latents at the current tables."""
        return problem.draw_state(state["tables"], rng)

    def params(self, problem: Problem, state: dict[str, Any]) -> Floats:
        """The current tables."""
        return state["tables"]

    def objective(self, problem: Problem, state: dict[str, Any]) -> float:
        """The log-likelihood plus Σ concentration × log entry. No step lowers it."""
        return state["objective"]

    def _at(self, problem: Problem, tables: Floats) -> dict[str, Any]:
        structure, logs = problem.structure, logarithms(tables)
        log_likelihood, counts = problem.summed.expect(logs)
        free = structure.is_free
        objective = log_likelihood + (structure.prior[free] * logs[free]).sum()
        return {"tables": tables, "counts": counts, "objective": objective}
