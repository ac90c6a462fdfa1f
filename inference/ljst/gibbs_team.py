"""Collapsed Gibbs for a team of chains, which `gibbs_lanes` sweeps side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.ljst import gibbs, gibbs_lanes
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.tally import looked_up
from opinionlab.inference.ljst.tree import as_tree

_NO_SEEDS = np.zeros(0, np.uint64)


class Team(NamedTuple):
    """[unit, lane] the places of up to eight chains, and the counts that follow from them."""

    problem: Problem
    size: int
    places: NDArray[np.uint8]
    tables: gibbs_lanes.Tables


@dataclass
class State:
    """A chain's lane in a team; or, until it first sweeps, [unit] its cells."""

    team: Team | None = None
    lane: int = 0
    cells: Ints | None = None


@dataclass(frozen=True)
class TeamGibbs:
    """It works as `CollapsedGibbs` does. A chain's draws depend on neither its lane nor team."""

    precision: Any = np.float32

    def init(self, problem: Problem, rng: np.random.Generator) -> State:
        """Start as `CollapsedGibbs` does."""
        return State(cells=gibbs.random_cells(problem, rng))

    def step(self, problem: Problem, state: State, rng: np.random.Generator) -> State:
        """Resample every unit once, in order."""
        return self.step_together(problem, [state], [rng])[0]

    def step_together(
        self, problem: Problem, states: Sequence[State], rngs: Sequence[np.random.Generator]
    ) -> list[State]:
        """The same for up to eight chains, each with its own generator."""
        team, seeds = self._team(problem, states), np.zeros(LANES, np.uint64)
        seeds[: team.size] = [rng.bit_generator.random_raw() for rng in rngs]
        _sweep(team, 0, len(team.places), team.size, seeds)
        return [State(team, lane) for lane in range(team.size)]

    def draw(self, problem: Problem, state: State, rng: np.random.Generator) -> Ints:
        """[unit] the cells as they stand."""
        return self.export(state)["cells"]

    def export(self, state: State) -> dict[str, Any]:
        """All that a state is made from."""
        if state.team is None:
            return {"cells": state.cells}
        cells = gibbs_lanes.cells_by_place(as_tree(state.team.problem))
        return {"cells": looked_up(cells, state.team.places[:, state.lane])}

    def restore(self, problem: Problem, arrays: dict[str, Ints]) -> State:
        """The state in which the units have these cells."""
        return State(cells=problem.checked_cells(arrays["cells"]))

    def resample(self, problem: Problem, state: State, unit: int, uniform: float) -> State:
        """Resample one unit, as `step` would with this uniform number."""
        gibbs.require_uniform(uniform)
        team = self._team(problem, [state])
        team.tables.work[gibbs_lanes.UNIFORM :][: gibbs_lanes.BATCH] = uniform
        _sweep(team, unit, unit + 1, 1, _NO_SEEDS)
        return State(team)

    def weights(self, problem: Problem, state: State, unit: int) -> Floats:
        """[topic, sentiment] the unnormalised weights from which the kernel draws this unit."""
        state.team = team = state.team or self._team(problem, [state])
        weights = np.zeros(problem.n_cells)
        _sweep(team, unit, unit + 1, 0, _NO_SEEDS)
        by_place = gibbs_lanes.last_weights(team.tables, team.places[unit, state.lane], state.lane)
        weights[gibbs_lanes.cells_by_place(as_tree(problem))] = by_place
        return weights.reshape(problem.n_topics, problem.n_sentiments)

    def _team(self, problem: Problem, states: Sequence[State]) -> Team:
        team = states[0].team
        is_seated = all(state.team is team and state.lane == n for n, state in enumerate(states))
        if team and team.problem is problem and team.size == len(states) and is_seated:
            return team
        if len(states) > LANES or not gibbs_lanes.takes(problem):
            raise ValueError("The lanes cannot hold these chains.")
        tree, places = as_tree(problem), np.zeros((len(problem.words), LANES), np.uint8)
        place_of = np.argsort(gibbs_lanes.cells_by_place(tree)).astype(np.uint16)
        for lane, state in enumerate(states):
            cells = problem.checked_cells(self.export(state)["cells"])
            places[:, lane] = looked_up(place_of, cells)
        tables = gibbs_lanes.build(problem, tree, places, self.precision)
        return Team(problem, len(states), places, tables)


def _sweep(team: Team, first: int, stop: int, n_moving: int, seeds: NDArray[np.uint64]) -> None:
    if not 0 <= first < stop <= len(team.places):
        raise ValueError(f"There is no unit {first}.")
    numbers = map(np.uint64, (first, stop, team.problem.docs[first], 2**n_moving - 1))
    gibbs_lanes.sweep(as_tree(team.problem), team.tables, team.places, *numbers, seeds)
