"""Whether a topic would be found again: in other texts of the same kind, or by another chain.

Searches of the same texts agree even on noise, so each pair of searches has two halves of them.
Topics are compared by how their words depart from the corpus's, since all share its common words.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.recurrence import best_order, recurrence, to_unit_length


class Halves(NamedTuple):
    """Independent searches, each pair on two halves of the texts.

    Attributes:
        words: the words that were searched.
        topics: [split, half, topic, word] the expected counts that each found.
    """

    words: Ints
    topics: Floats


def split_half_stability(counts: Floats, halves: Halves) -> Floats:
    """[topic] from 0 to 1, given the fitted [topic, word] counts."""
    fitted = _departures(counts[:, halves.words])
    pairs = ((own[best_order(fitted, own)] for own in map(_departures, p)) for p in halves.topics)
    return recurrence(fitted, pairs)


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
    return to_unit_length((counts - expected) / np.sqrt(expected).clip(1e-150))
