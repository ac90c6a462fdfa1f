"""EM for the posterior mode of θ, π and φ in the softmax basis: counts plus concentration.

The ordinary mode does not exist for a concentration below 1. In this basis it always does.
"""

from collections.abc import Iterator

import numpy as np

from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.uncollapsed import Counts, Params

State = dict[str, Floats]  # The fields of `Params`.

# How much of the random start's counts is spread evenly. EM multiplies, so it would hardly ever
# move a word into a cell where it starts with the prior alone.
_BLUR = 0.5


def init(problem: Problem, rng: np.random.Generator) -> State:
    """Start from the blurred counts of random cells."""
    counts = uncollapsed.count(problem, uncollapsed.start_cells(problem, rng))
    blurred = ((1 - _BLUR) * n + _BLUR * n.mean(axis=1, keepdims=True) for n in counts)
    return uncollapsed.means(problem, Counts(*blurred))._asdict()


def step(problem: Problem, state: State, rng: np.random.Generator | None = None) -> State:
    """One E-step and one M-step."""
    counts = uncollapsed.expected_counts(problem, Params(**state))
    return uncollapsed.means(problem, counts)._asdict()


def draw(problem: Problem, state: State, rng: np.random.Generator) -> Ints:
    """[unit] cells drawn at the current parameters."""
    return uncollapsed.draw_cells(problem, Params(**state), rng)


def responsibilities(problem: Problem, state: State) -> Iterator[Floats]:
    """[unit, cell] the E-step at the current parameters, a block of units at a time."""
    return uncollapsed.responsibilities(problem, Params(**state))


def renumber(problem: Problem, state: State, order: Ints) -> State:
    """The state with its topics in this order."""
    shares, sentiments, words = Params(**state)
    if problem.structure != "jst":  # There, sentiments are drawn before topics.
        sentiments = sentiments.take(order, axis=-2)
    return Params(shares.take(order, axis=-1), sentiments, words[order])._asdict()
