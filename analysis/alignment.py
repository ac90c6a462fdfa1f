"""Undo label switching between whole chains, using only symmetries that the model really has.

Chains are matched on their word distributions, by the Bhattacharyya coefficient (one matrix
product for all pairs of cells). What is left is reported in total variation, which reads as a
share of probability.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

Floats = NDArray[np.float64]
Order = NDArray[np.intp]
Matcher = Callable[[Floats], Order]  # From the likeness [A, B, A, B] of cells to an order [A, B].


@dataclass(frozen=True)
class Alignment:
    """How to renumber each chain so that it matches a reference.

    Cells form a table: topics by sentiment levels, or user classes by item classes.

    Attributes:
        order: [chain, row, column] the number of the chain's cell that goes to each place.
        distance: [chain] the mean total variation left between a cell's words and the reference's.
        stability: [row] the share of its word probability that a topic or user class of the
            reference has in common with its match in the other chains; NaN if there are none.
    """

    order: Order
    distance: Floats
    stability: Floats

    def cells(self, values: ArrayLike, axis: int = 1) -> NDArray:
        """Renumber [chain, ...] values that have rows at ``axis`` and columns right after it."""
        values = np.asarray(values)
        axis %= values.ndim
        if values.shape[axis : axis + 2] != self.order.shape[1:]:
            raise ValueError(f"Axes {axis} and {axis + 1} must have sizes {self.order.shape[1:]}.")
        flat = values.reshape(*values.shape[:axis], -1, *values.shape[axis + 2 :])
        return _take(flat, self.order.reshape(len(self.order), -1), axis).reshape(values.shape)

    def rows(self, values: ArrayLike, axis: int = -1) -> NDArray:
        """Renumber [chain, ...] values that have topics or user classes at ``axis``."""
        rows = self.order // self.order.shape[2]
        if (rows != rows[:, :, :1]).any():
            raise ValueError("Each sentiment level orders its topics differently: use cells().")
        return _take(np.asarray(values), rows[:, :, 0], axis)

    def columns(self, values: ArrayLike, axis: int = -1) -> NDArray:
        """Renumber [chain, ...] values that have sentiment levels or item classes at ``axis``."""
        columns = self.order % self.order.shape[2]
        if (columns != columns[:, :1]).any():
            raise ValueError("Each topic orders its sentiment levels differently: use cells().")
        return _take(np.asarray(values), columns[:, 0], axis)


def align_topics(
    word_probs: ArrayLike,
    problem: Any,
    *,
    reference: int | ArrayLike = 0,
    sizes: ArrayLike | None = None,
) -> Alignment:
    """Align chains of a sentiment-topic model.

    Two topics trade places only if they have the same prior, and two sentiment levels only if no
    label and no lexicon tells them apart. Levels then move within each topic; under JST it is the
    topics that move within each level. Stability asks only whether a topic is found again, so
    there it may be found under any number.

    Args:
        word_probs: [chain, topic, sentiment, word] each chain's mean φ.
        problem: has ``topic_prior``, ``sentiment_prior``, ``word_prior`` and ``structure``.
        reference: a chain's number, or [topic, sentiment, word] such as planted parameters.
        sizes: [topic, sentiment] how much each cell of the reference counts; equal by default.
    """
    topic_prior = np.asarray(problem.topic_prior)
    level_priors = np.hstack([np.transpose(problem.sentiment_prior), problem.word_prior])
    same_topics = topic_prior[:, None] == topic_prior
    same_levels = np.array([(level_priors == prior).all(axis=1) for prior in level_priors])

    def matcher(topics: NDArray) -> Matcher:
        if problem.structure != "jst":
            return lambda likeness: np.ravel_multi_index(
                _match_nested(likeness, topics, same_levels), likeness.shape[:2]
            )
        return lambda likeness: (
            np.ravel_multi_index(
                _match_nested(likeness.transpose(1, 0, 3, 2), same_levels, topics)[::-1],
                likeness.shape[:2],
            ).T
        )

    shape = (len(same_topics), len(same_levels))
    matchers = matcher(same_topics), matcher(np.ones_like(same_topics))
    return _align(word_probs, shape, reference, sizes, *matchers)


def align_grids(
    word_probs: ArrayLike,
    user_grid: tuple[int, int],
    item_grid: tuple[int, int],
    *,
    reference: int | ArrayLike = 0,
    sizes: ArrayLike | None = None,
) -> Alignment:
    """Align fits of TLCM by reflecting and turning each grid.

    Args:
        word_probs: [chain, user class, item class, word].
        user_grid: rows and columns of the users' grid.
        item_grid: rows and columns of the items' grid.
        reference: a chain's number, or [user class, item class, word].
        sizes: [user class, item class] how much each cell of the reference counts.
    """
    users, items = grid_symmetries(user_grid), grid_symmetries(item_grid)
    shape = (users.shape[1], items.shape[1])
    orders = [user[:, None] * shape[1] + item for user, item in product(users, items)]

    def match(likeness: Floats) -> Order:
        pairs = likeness.reshape(orders[0].size, -1)
        return max(orders, key=lambda order: pairs[np.arange(order.size), order.ravel()].sum())

    return _align(word_probs, shape, reference, sizes, match, match)


def grid_symmetries(grid: tuple[int, int]) -> Order:
    """Return [symmetry, class]: the reflections and turns that keep a grid's shape."""
    classes = np.arange(grid[0] * grid[1]).reshape(grid)
    views = [classes, classes.T] if grid[0] == grid[1] else [classes]
    steps = product(views, (1, -1), (1, -1))
    return np.unique([view[::down, ::across].ravel() for view, down, across in steps], axis=0)


def _align(
    word_probs: ArrayLike,
    shape: tuple[int, int],
    reference: int | ArrayLike,
    sizes: ArrayLike | None,
    match: Matcher,
    match_freely: Matcher,
) -> Alignment:
    chains = np.asarray(word_probs, dtype=float)
    if chains.ndim != 4 or chains.shape[1:3] != shape or not (chains >= 0).all():
        raise ValueError(f"word_probs must be probabilities [chain, {shape[0]}, {shape[1]}, word].")
    others = np.ones(len(chains), dtype=bool)
    if isinstance(reference, int | np.integer):
        others[reference] = False
        reference = chains[reference]
    target = np.asarray(reference, dtype=float)
    if target.shape != chains.shape[1:]:
        raise ValueError(f"The reference must have the shape {chains.shape[1:]}.")
    # The small floor gives a row that holds nothing equal weights, not 0 / 0.
    weights = np.ones(shape) if sizes is None else np.asarray(sizes, dtype=float) + 1e-12

    def gaps(chain: Floats, order: Order) -> Floats:
        return np.abs(chain.reshape(order.size, -1)[order] - target).sum(axis=-1) / 2

    orders, distances, overlaps = [], [], []
    for chain in chains:
        likeness = np.tensordot(np.sqrt(target) * weights[..., None], np.sqrt(chain), (2, 2))
        orders.append(match(likeness))
        distances.append(np.average(gaps(chain, orders[-1]), weights=weights))
        overlaps.append(1 - np.average(gaps(chain, match_freely(likeness)), 1, weights))
    stability = np.array(overlaps)[others].mean(0) if others.any() else np.full(shape[0], np.nan)
    return Alignment(np.array(orders), np.array(distances), stability)


def _match_nested(likeness: Floats, outer: NDArray, inner: NDArray) -> tuple[Order, Order]:
    """The best order of rows, each with its own order of columns, among the swaps allowed."""
    n_rows, n_columns = likeness.shape[:2]
    columns = np.zeros((n_rows, n_rows, n_columns), dtype=np.intp)
    totals = np.zeros((n_rows, n_rows))
    for place, row in np.argwhere(outer):
        columns[place, row] = _assign(likeness[place, :, row], inner)
        totals[place, row] = likeness[place, np.arange(n_columns), row, columns[place, row]].sum()
    rows = _assign(totals, outer)
    return rows[:, None], columns[np.arange(n_rows), rows]


def _assign(likeness: Floats, allowed: NDArray) -> Order:
    return linear_sum_assignment(np.where(allowed, -likeness, np.inf))[1]


def _take(values: NDArray, orders: Order, axis: int) -> NDArray:
    axis %= values.ndim
    if len(values) != len(orders) or values.shape[axis] != orders.shape[1]:
        raise ValueError(
            f"Expected {len(orders)} chains, with {orders.shape[1]} along axis {axis}."
        )
    return np.stack(
        [chain.take(order, axis - 1) for chain, order in zip(values, orders, strict=True)]
    )
