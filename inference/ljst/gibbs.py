"""Collapsed Gibbs sampling for LJST (Eq. 23), Bi-LJST and the three baselines.

A unit's cell is drawn with the weights that `factors` states, by one of two kernels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.ljst import gibbs_dense, gibbs_sparse
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.tally import looked_up
from opinionlab.inference.ljst.tree import Tree, as_tree

_NO_READOUT = np.empty(0)
_BLOCK = 1 << 15  # Units a kernel call, so that their uniform numbers stay in the cache.


class State(NamedTuple):
    """A node for each unit, with the counts that follow from it in the kernel's layout."""

    problem: Problem
    tree: Tree
    nodes: NDArray[np.uint16]
    tables: Any
    uniforms: Floats  # Room for a block's, since fresh memory costs more than the numbers.


@dataclass(frozen=True)
class CollapsedGibbs:
    """A fixed-order sweep in which each draw is a function of the counts and one uniform number.

    Attributes:
        kernel: "dense" weighs all cells at once in vector registers, if they are few.
            "sparse" visits only the cells that a word occupies. "auto" takes the first that fits.
    """

    kernel: Literal["auto", "dense", "sparse"] = "auto"

    def init(self, problem: Problem, rng: np.random.Generator) -> State:
        """Start from uniform topics, and sentiments that follow the label and the lexicon."""
        return self.restore(problem, {"cells": random_cells(problem, rng)})

    def step(self, problem: Problem, state: State, rng: np.random.Generator) -> State:
        """Resample every unit once, in order and in place."""
        state = self._current(problem, state)
        for first in range(0, len(state.nodes), _BLOCK):
            uniforms = rng.random(out=state.uniforms[: len(state.nodes) - first])
            self._run(state, first, uniforms, _NO_READOUT)
        return state

    def step_together(
        self, problem: Problem, states: Sequence[State], rngs: Sequence[np.random.Generator]
    ) -> list[State]:
        """The same for several chains, one after the other."""
        return [self.step(problem, *chain) for chain in zip(states, rngs, strict=True)]

    def draw(self, problem: Problem, state: State, rng: np.random.Generator) -> Ints:
        """[unit] the cells as they stand."""
        return self.export(state)["cells"]

    def export(self, state: State) -> dict[str, Ints]:
        """All that a state is made from."""
        return {"cells": looked_up(state.tree.cell, state.nodes)}

    def restore(self, problem: Problem, arrays: dict[str, Ints]) -> State:
        """The state in which the units have these cells."""
        tree = as_tree(problem)
        nodes = looked_up(tree.node, problem.checked_cells(arrays["cells"]))
        tables = self._kernel(problem).build(problem, tree, nodes)
        return State(problem, tree, nodes, tables, np.zeros(min(_BLOCK, len(nodes))))

    def resample(self, problem: Problem, state: State, unit: int, uniform: float) -> State:
        """Resample one unit in place, as `step` would with this uniform number."""
        require_uniform(uniform)
        state = self._current(problem, state)
        self._run(state, unit, np.array([uniform], dtype=np.float64), _NO_READOUT)
        return state

    def weights(self, problem: Problem, state: State, unit: int) -> Floats:
        """[topic, sentiment] the unnormalised weights from which the kernel draws this unit."""
        state, readout = self._current(problem, state), np.zeros(problem.n_cells)
        self._run(state, unit, np.zeros(1), readout)
        return readout[state.tree.node].reshape(problem.n_topics, problem.n_sentiments)

    def _kernel(self, problem: Problem) -> ModuleType:
        dense = self.kernel != "sparse" and gibbs_dense.takes(problem)
        if self.kernel == "dense" and not dense:
            raise ValueError("The dense kernel cannot sample this problem.")
        return gibbs_dense if dense else gibbs_sparse

    def _current(self, problem: Problem, state: State) -> State:
        return state if state.problem is problem else self.restore(problem, self.export(state))

    def _run(self, state: State, first: int, uniforms: Floats, readout: Floats) -> None:
        """Resample a unit for each uniform number; or, given room for them, only read weights."""
        if not 0 <= first < len(state.nodes):
            raise ValueError(f"There is no unit {first}.")
        kernel = gibbs_dense if isinstance(state.tables, gibbs_dense.Tables) else gibbs_sparse
        doc, unit = np.uint64(state.problem.docs[first]), np.uint64(first)
        kernel.sweep(state.tree, state.tables, state.nodes, doc, unit, uniforms, readout)


def require_uniform(uniform: float) -> None:
    """Refuse what no generator would give."""
    if not 0 <= uniform < 1:
        raise ValueError(f"A uniform number lies in [0, 1), and {uniform} does not.")


def random_cells(problem: Problem, rng: np.random.Generator) -> Ints:
    """[unit] cells in uniform topics."""
    topics = rng.integers(problem.n_topics, size=len(problem.words), dtype=np.uint16)
    return with_sentiments(problem, topics, rng)


def with_sentiments(problem: Problem, topics: Ints, rng: np.random.Generator) -> Ints:
    """[unit] cells in these topics, at sentiments drawn from the label's and the words' priors."""
    cells = topics.astype(np.uint16) * np.uint16(problem.n_sentiments)
    by_level = np.ascontiguousarray(problem.sentiment_prior.T)
    for first in range(0, len(cells) * (problem.n_sentiments > 1), _BLOCK):
        block = slice(first, first + _BLOCK)
        weights = by_level.take(problem.docs[block], axis=1)
        for words in problem.words[block].T:
            weights *= problem.word_prior.take(words, axis=1)
        points = rng.random(weights.shape[1]) * weights.sum(axis=0)
        for level_weights in weights[:-1]:
            points -= level_weights
            cells[block] += points >= 0
    return cells
