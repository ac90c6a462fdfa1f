"""Collapsed Gibbs whose first sweeps ignore sentiment.

A label holds a document to one or two levels, so little ties a topic's negative words to its
positive ones, and from a random start they end up being about different things. Here the topics
are first found by the same sampler with a single level, which is LDA. Those sweeps belong to the
warm-up; after them the chain is `CollapsedGibbs` unchanged.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from opinionlab.inference.ljst import gibbs
from opinionlab.inference.ljst.matching import renumbered
from opinionlab.inference.ljst.problem import Ints, Problem

_GIBBS = gibbs.CollapsedGibbs()


class State(NamedTuple):
    """The sampler's state on `problem`, or on its topics alone while `n_left` is above 0."""

    problem: Problem
    inner: gibbs.State
    n_left: int


@dataclass(frozen=True)
class TopicsFirst:
    """`n_sweeps` sweeps of LDA, and then the model itself."""

    n_sweeps: int

    def init(self, problem: Problem, rng: np.random.Generator) -> State:
        """Start from uniform topics."""
        return State(problem, _GIBBS.init(_stage(problem, self.n_sweeps), rng), self.n_sweeps)

    def step(self, problem: Problem, state: State, rng: np.random.Generator) -> State:
        """One sweep."""
        if state.problem is not problem:
            state = self.restore(problem, self.export(state))
        _GIBBS.step(state.inner.problem, state.inner, rng)
        if state.n_left == 1:
            return self.restore(problem, {"cells": self.draw(problem, state, rng), "n_left": 0})
        return state._replace(n_left=max(state.n_left - 1, 0))

    def draw(self, problem: Problem, state: State, rng: np.random.Generator) -> Ints:
        """[unit] the cells; while there are only topics, with sentiments from their priors."""
        cells = _GIBBS.export(state.inner)["cells"]
        return gibbs.with_sentiments(problem, cells, rng) if state.n_left else cells

    def export(self, state: State) -> dict[str, Any]:
        """All that a state is made from."""
        return _GIBBS.export(state.inner) | {"n_left": state.n_left}

    def renumber(self, problem: Problem, kept: dict[str, Any], order: Ints) -> dict[str, Any]:
        """An exported state, with its topics in this order."""
        n_levels = 1 if kept["n_left"] else problem.n_sentiments
        return kept | {"cells": renumbered(kept["cells"], order, n_levels)}

    def restore(self, problem: Problem, kept: dict[str, Any]) -> State:
        """Undo `export`."""
        return State(problem, _GIBBS.restore(_stage(problem, kept["n_left"]), kept), kept["n_left"])


def _stage(problem: Problem, n_left: int) -> Problem:
    if not n_left:
        return problem
    return replace(
        problem,
        sentiment_prior=np.ones((problem.n_docs, 1)),
        word_prior=np.full((1, problem.n_words), problem.word_prior.min() * problem.n_sentiments),
    )
