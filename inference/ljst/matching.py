"""Numbering the topics of several chains alike, so that what is learned of them can be pooled.

Each chain's topics are assigned to a consensus by the Hungarian method, on the square roots of
their word counts. The consensus is the sum of the chains as matched so far.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from opinionlab.inference.ljst.problem import Ints, Problem

N_ROUNDS = 3


def matched_orders(problem: Problem, draws: Sequence[Ints]) -> Ints:
    """[chain, topic] which of each chain's topics is to take each number, given its cells."""
    roots = [np.sqrt(_word_counts(problem, cells), dtype=np.float32) for cells in draws]
    orders, consensus = [np.arange(problem.n_topics)] * len(draws), roots[0]
    for _ in range(N_ROUNDS):
        orders = [linear_sum_assignment(consensus @ own.T, maximize=True)[1] for own in roots]
        consensus = np.sum([own[order] for own, order in zip(roots, orders, strict=True)], axis=0)
    return np.array(orders)


def cell_order(order: Ints, n_sentiments: int) -> Ints:
    """[cell] the same order, of cells."""
    return (order[:, None] * n_sentiments + np.arange(n_sentiments)).ravel()


def renumbered(cells: Ints, order: Ints, n_sentiments: int) -> Ints:
    """[unit] these cells, once the topics stand in this order."""
    return np.argsort(cell_order(order, n_sentiments)).astype(cells.dtype).take(cells)


def _word_counts(problem: Problem, cells: Ints) -> Ints:
    """[topic, word]."""
    firsts = cells // problem.n_sentiments * np.int64(problem.n_words)
    places, size = (firsts[:, None] + problem.words).ravel(), problem.n_topics * problem.n_words
    return np.bincount(places, minlength=size).reshape(problem.n_topics, -1)
