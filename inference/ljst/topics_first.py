"""Collapsed Gibbs whose first sweeps ignore sentiment.

A label holds a document to one or two levels, so little ties a topic's negative words to its
positive ones, and from a random start they end up being about different things. Here the topics
are first settled by the same sampler with a single level, which is LDA. Those sweeps belong to the
warm-up; after them the chain is plain collapsed Gibbs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.ljst import gibbs_lanes
from opinionlab.inference.ljst.gibbs import CollapsedGibbs, with_sentiments
from opinionlab.inference.ljst.gibbs_team import TeamGibbs
from opinionlab.inference.ljst.matching import renumbered
from opinionlab.inference.ljst.problem import Ints, Problem

_STAGES: WeakKeyDictionary[Problem, Problem] = WeakKeyDictionary()


class State(NamedTuple):
    """A sampler's state on `problem`, or on its topics alone while `n_left` is above 0."""

    problem: Problem
    sampler: Any
    inner: Any
    n_left: int

    @property
    def stage(self) -> Problem:
        """The problem that is being sampled."""
        return topics_alone(self.problem) if self.n_left else self.problem


@dataclass(frozen=True)
class TopicsFirst:
    """`n_sweeps` sweeps of LDA, and then the model itself; `in_lanes` where that kernel fits."""

    n_sweeps: int
    in_lanes: bool = False

    def init(self, problem: Problem, rng: np.random.Generator) -> State:
        """Start from uniform topics."""
        stage = topics_alone(problem) if self.n_sweeps else problem
        sampler = self.sampler(stage)
        return State(problem, sampler, sampler.init(stage, rng), self.n_sweeps)

    def sampler(self, stage: Problem) -> Any:
        """The one that sweeps a stage."""
        return TeamGibbs() if self.in_lanes and gibbs_lanes.takes(stage) else CollapsedGibbs()

    def team_size(self, problem: Problem, n_steps: int) -> int:
        """How many chains that have made so many steps can make the next together."""
        stage = topics_alone(problem) if n_steps < self.n_sweeps else problem
        return LANES if isinstance(self.sampler(stage), TeamGibbs) else 1

    def step(self, problem: Problem, state: State, rng: np.random.Generator) -> State:
        """One sweep."""
        return self.step_together(problem, [state], [rng])[0]

    def step_together(
        self, problem: Problem, states: Sequence[State], rngs: Sequence[np.random.Generator]
    ) -> list[State]:
        """One sweep of chains that are in the same stage."""
        states = [
            s if s.problem is problem else self.restore(problem, self.export(s)) for s in states
        ]
        (_, sampler, _, n_left), stage = states[0], states[0].stage
        inner = sampler.step_together(stage, [state.inner for state in states], rngs)
        states = [State(problem, sampler, each, n_left) for each in inner]
        if n_left == 1:
            draws = (self.draw(problem, *each) for each in zip(states, rngs, strict=True))
            return [self.restore(problem, {"cells": cells, "n_left": 0}) for cells in draws]
        return [state._replace(n_left=max(n_left - 1, 0)) for state in states]

    def draw(self, problem: Problem, state: State, rng: np.random.Generator) -> Ints:
        """[unit] the cells; while there are only topics, with sentiments from their priors."""
        cells = self.export(state)["cells"]
        return with_sentiments(problem, cells, rng) if state.n_left else cells

    def export(self, state: State) -> dict[str, Any]:
        """All that a state is made from."""
        return state.sampler.export(state.inner) | {"n_left": state.n_left}

    def renumber(self, problem: Problem, kept: dict[str, Any], order: Ints) -> dict[str, Any]:
        """An exported state, with its topics in this order."""
        n_levels = 1 if kept["n_left"] else problem.n_sentiments
        return kept | {"cells": renumbered(kept["cells"], order, n_levels)}

    def restore(self, problem: Problem, kept: dict[str, Any]) -> State:
        """Undo `export`."""
        stage = topics_alone(problem) if kept["n_left"] else problem
        sampler = self.sampler(stage)
        return State(problem, sampler, sampler.restore(stage, kept), kept["n_left"])


def topics_alone(problem: Problem) -> Problem:
    """The same corpus with a single level. All chains get the same object."""
    if problem not in _STAGES:
        beta = problem.word_prior.min() * problem.n_sentiments
        priors = np.ones((problem.n_docs, 1)), np.full((1, problem.n_words), beta)
        _STAGES.setdefault(
            problem, problem.with_priors(sentiment_prior=priors[0], word_prior=priors[1])
        )
    return _STAGES[problem]
