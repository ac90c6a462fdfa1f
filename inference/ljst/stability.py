"""Whether a topic would be found again: in other texts of the same kind, or by another chain.

Searches of the same texts agree even on noise, so each pair of searches has two halves of them.
Topics are compared by how their words depart from the corpus's, since all share its common words.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from opinionlab.inference.ljst.problem import Floats, Ints


class Halves(NamedTuple):
    """Independent searches, each pair on two halves of the texts.

    Attributes:
        words: the words that were searched.
        topics: [split, half, topic, word] the expected counts that each found.
    """

    words: Ints
    topics: Floats


def split_half_stability(counts: Floats, halves: Halves) -> Floats:
    """[topic] from 0 to 1, given the fitted [topic, word] counts.

    Each half's topics are matched to the fitted ones. The least correlation r among a topic and its
    two matches is raised to 2r / (1 + r), which by Spearman and Brown holds for twice the texts.
    """
    fitted, least = _departures(counts[:, halves.words]), []
    for pair in halves.topics:
        first, second = (
            own[linear_sum_assignment(fitted @ own.T, maximize=True)[1]]
            for own in map(_departures, pair)
        )
        products = first * second, first * fitted, second * fitted
        least.append(np.sum(products, axis=2).min(axis=0))
    correlations = np.mean(least, axis=0).clip(0, 1)
    return 2 * correlations / (1 + correlations)


def chain_stability(counts: Floats, reference: int) -> Floats:
    """[topic] its mean correlation with other chains', by matched [chain, topic, word] counts."""
    own = [_departures(each) for each in counts]
    others = [(own[reference] * each).sum(axis=1) for n, each in enumerate(own) if n != reference]
    return np.mean(others, axis=0).clip(0, 1) if others else np.full(counts.shape[1], np.nan)


def likeness(first: Floats, second: Floats) -> float:
    """The mean correlation of the matched topics of two [topic, word] tables of counts."""
    correlations = _departures(first) @ _departures(second).T
    return float(correlations[linear_sum_assignment(correlations, maximize=True)].mean())


def _departures(counts: Floats) -> Floats:
    """[topic, word] Pearson's residuals from independence, scaled to a length of 1."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1e-300)
    residuals = (counts - expected) / np.sqrt(expected).clip(1e-150)
    return residuals / np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-150)
