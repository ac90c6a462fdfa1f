"""The LJST paper's conditionals as they are printed, in plain NumPy, for study.

Each takes the counts without the unit at hand, and returns [topic, sentiment] weights. `Textbook`
makes a sampler of one, which is slow, and for Eqs. 22 and 25 does not sample the posterior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gamma as gamma_function

from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.problem import Floats, Ints, Problem


class Urns(NamedTuple):
    """Counts plus priors, without the unit at hand. Each broadcasts to [topic, sentiment]."""

    first_word: Floats  # N_jkp + β
    second_word: Floats  # N_jkq + β; for a token, the same again
    all_words: Floats  # N_jk + Vβ
    sentiment: Floats  # N_djk + γ_dk
    all_sentiments: Floats  # N_dj + Σγ_d
    topic: Floats  # N_dj + α_j
    repeated: bool  # [p = q]
    own: Floats  # 1 in the cell that the unit has now

    @property
    def document(self) -> Floats:
        """The two factors that all the equations share."""
        return self.sentiment / self.all_sentiments * self.topic


def urns(problem: Problem, cells: Ints, unit: int) -> Urns:
    """Count afresh."""
    shape, others = (problem.n_topics, problem.n_sentiments), np.arange(len(cells)) != unit
    doc, (first, second) = problem.docs[unit], problem.words[unit, [0, -1]]

    def count(weights: Floats) -> Floats:
        return np.bincount(cells, weights * others, problem.n_cells).reshape(shape).astype(float)

    in_doc = count(problem.docs == doc)
    in_topic = in_doc.sum(axis=1, keepdims=True)
    return Urns(
        count((problem.words == first).sum(axis=1)) + problem.word_prior[:, first],
        count((problem.words == second).sum(axis=1)) + problem.word_prior[:, second],
        count(np.full(len(cells), problem.words.shape[1])) + problem.word_prior.sum(axis=1),
        in_doc + problem.sentiment_prior[doc],
        in_topic + problem.sentiment_prior[doc].sum(),
        in_topic + problem.topic_prior[:, None],
        first == second,
        1.0 * (np.arange(problem.n_cells) == cells[unit]).reshape(shape),
    )


def eq21_as_printed(n: Urns) -> Floats:
    """Products of Gamma functions over all cells, with the token counted into the one proposed."""
    weights = np.empty(n.own.shape)
    for cell in np.ndindex(weights.shape):
        here = np.zeros(weights.shape)
        here[cell] = 1
        row = here.sum(axis=1, keepdims=True)
        above = (n.first_word + here, n.sentiment + here, n.topic + row)
        below = (n.all_words + here, n.all_sentiments + row)
        products = [np.prod([gamma_function(x).prod() for x in side]) for side in (above, below)]
        weights[cell] = products[0] / products[1]
    return weights


def eq22_as_printed(n: Urns) -> Floats:
    """Eq. 21 with only the proposed cell's Gamma functions left."""
    return eq23_as_printed(
        n._replace(**{name: gamma_function(getattr(n, name) + 1) for name in n._fields[:6]})
    )


def eq23_as_printed(n: Urns) -> Floats:
    """LJST's conditional. It is exact."""
    return n.first_word / n.all_words * n.document


def eq25_as_printed(n: Urns) -> Floats:
    """Bi-LJST's conditional as the paper has it. It is not exact."""
    return n.first_word * n.second_word / n.all_words**2 * n.document


def eq25_without_repeats(n: Urns) -> Floats:
    """The usual half correction: the denominator is right, but [p = q] is missing."""
    return n.first_word * n.second_word / (n.all_words * (n.all_words + 1)) * n.document


def eq25_corrected(n: Urns) -> Floats:
    """Bi-LJST's exact conditional."""
    return eq25_without_repeats(n._replace(second_word=n.second_word + n.repeated))


@dataclass(frozen=True)
class Textbook:
    """A Gibbs sampler from one of the equations. An estimator takes it as `method`."""

    equation: Callable[[Urns], Floats]

    def init(self, problem: Problem, rng: np.random.Generator) -> dict[str, Ints]:
        """Start from random cells."""
        return {"cells": uncollapsed.start_cells(problem, rng)}

    def step(self, problem: Problem, state: dict, rng: np.random.Generator) -> dict[str, Ints]:
        """Resample every unit once, in order."""
        for unit in range(len(problem.words)):
            state = self.resample(problem, state, unit, rng.random())
        return state

    def draw(self, problem: Problem, state: dict, rng: np.random.Generator) -> Ints:
        """[unit] the cells as they stand."""
        return state["cells"]

    def weights(self, problem: Problem, state: dict, unit: int) -> Floats:
        """[topic, sentiment] the equation at this unit."""
        return self.equation(urns(problem, state["cells"], unit))

    def resample(self, problem: Problem, state: dict, unit: int, uniform: float) -> dict[str, Ints]:
        """Draw one unit's cell."""
        cumulative, cells = self.weights(problem, state, unit).cumsum(), state["cells"].copy()
        cells[unit] = np.searchsorted(cumulative[:-1], uniform * cumulative[-1], side="right")
        return {"cells": cells}
