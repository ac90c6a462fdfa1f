"""Numbering the topics of several chains alike, so that what is learned of them can be pooled.

Each chain's topics are assigned to a consensus by the Hungarian method, on the square roots of
their word counts. The consensus is the sum of the chains as matched so far.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from opinionlab.inference.ljst.problem import Ints

N_ROUNDS = 3


def matched_orders(word_counts: Sequence[sparse.csr_array], n_topics: int) -> Ints:
    """[chain, topic] which of a chain's topics is to take each number, by [word, cell] counts."""
    of_topic = np.eye(n_topics).repeat(word_counts[0].shape[1] // n_topics, axis=0)
    roots = [np.sqrt((own @ of_topic).T, dtype=np.float32) for own in word_counts]
    orders, consensus = [np.arange(n_topics)] * len(roots), roots[0]
    for _ in range(N_ROUNDS):
        orders = [linear_sum_assignment(consensus @ own.T, maximize=True)[1] for own in roots]
        consensus = np.sum([own[order] for own, order in zip(roots, orders, strict=True)], axis=0)
    return np.array(orders)


def matched_levels(
    reference: sparse.csr_array, own: sparse.csr_array, order: Ints, alike: Ints
) -> Ints:
    """[cell] topics in this order, whose levels trade places if [level, level] `alike` allows."""
    cells = cell_order(order, len(alike)).reshape(len(order), -1)
    if alike.sum() > len(alike):
        reference, own = reference.sqrt().tocsc(), own.sqrt().tocsc()
        for places, row in zip(np.arange(cells.size).reshape(cells.shape), cells, strict=True):
            likeness = (reference[:, places].T @ own[:, row]).toarray()
            row[:] = row[linear_sum_assignment(np.where(alike, -likeness, np.inf))[1]]
    return cells.ravel()


def cell_order(order: Ints, n_sentiments: int) -> Ints:
    """[cell] the same order, of cells."""
    return (order[:, None] * n_sentiments + np.arange(n_sentiments)).ravel()


def renumbered(cells: Ints, order: Ints, n_sentiments: int) -> Ints:
    """[unit] these cells, once the topics stand in this order."""
    if (order == np.arange(len(order))).all():
        return cells
    return np.argsort(cell_order(order, n_sentiments)).astype(cells.dtype).take(cells)
