"""Whether topics or classes are found again in two halves of the data."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

Floats = NDArray[np.float64]

RECURRING = 0.5  # The stability from which a topic or a class is said to recur.


def to_unit_length(rows: Floats) -> Floats:
    """Each row scaled to a length of 1, unless it is all zeros."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-150)


def best_order(fitted: Floats, other: Floats) -> NDArray[np.intp]:
    """Which of the other rows matches each fitted one. Both have a length of 1."""
    return linear_sum_assignment(fitted @ other.T, maximize=True)[1]


def recurrence(fitted: Floats, pairs: Iterable[Iterable[Floats]]) -> Floats:
    """[row] from 0 to 1, given each pair of halves' matched rows. All have a length of 1.

    The least correlation r among a row and its two matches is raised to 2r / (1 + r), which by
    Spearman and Brown holds for twice the data.
    """
    least = [
        np.sum([first * second, first * fitted, second * fitted], axis=2).min(axis=0)
        for first, second in pairs
    ]
    correlations = np.mean(least, axis=0).clip(0, 1)
    return 2 * correlations / (1 + correlations)
