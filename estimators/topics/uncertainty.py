"""How sure each topic's share and score are, by the kept draws of the cells."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from opinionlab.analysis.intervals import tail
from opinionlab.estimators.topics.scale import Scale
from opinionlab.inference.ljst.problem import Floats
from opinionlab.inference.ljst.result import Result

LONGER = 10  # The remaining error is told as what a run so many times as long might change.


class Draws(NamedTuple):
    """[chain, kept draw, topic] of the chains that the tables describe."""

    share: Floats
    score: Floats


def topic_draws(result: Result, scale: Scale) -> Draws:
    """With the topics matched. A score is NaN where nothing gives the levels a direction."""
    n_topics, n_levels, _ = result.shape
    chains = range(result.n_chains) if result.is_pooled else [result.best_chain]
    kept = result.cell_counts[:, -result.n_kept :]
    cells = np.array([kept[chain][:, result.cell_orders[chain]] for chain in chains]) + 1e-12
    cells = cells.reshape(-1, result.n_kept, n_topics, n_levels)
    sizes = cells.sum(axis=3)
    scores = scale.from_unit(cells @ scale.level_scores(n_levels) / sizes)
    return Draws(sizes / sizes.sum(axis=2, keepdims=True), scores * (1 if scale.pinned else np.nan))


def label_errors(result: Result, scale: Scale) -> Floats:
    """[topic] the standard error of its score that comes from which texts have a label."""
    n_topics, n_levels, _ = result.shape
    if result.label_errors is None or n_levels == 1:
        return np.zeros(n_topics)
    return result.label_errors * np.ptp(scale.from_unit(scale.level_scores(n_levels)[:2]))


def interval(draws: Floats, estimate: Floats, error: Any, level: float) -> Floats:
    """[lower or upper, topic] the central part of the draws, laid around the estimate.

    It is widened by a further, independent standard `error`.
    """
    ends = np.quantile(draws, [1 - tail(level), tail(level)], axis=(0, 1))
    widths = np.hypot(ends - draws.mean(axis=(0, 1)), ndtri(tail(level)) * error)
    return estimate + widths * [[-1], [1]]


def remaining_error(draws: Floats, result: Result) -> Floats:
    """[topic] by how much the mean of these draws might differ in a run `LONGER` times as long.

    That is two standard errors, from the means of the chains' halves, plus the drift between the
    halves, carried on at the same pace in the logarithm of the sweeps.
    """
    size = draws.shape[1] // 2
    halves = np.array([draws[:, :size].mean(axis=1), draws[:, -size:].mean(axis=1)])
    means = halves.mean(axis=0) if len(draws) > 1 else halves[:, 0]
    error = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    first, second = result.log_joints.shape[1] - np.array([1.5, 0.5]) * size
    pace = np.abs(np.diff(halves.mean(axis=1), axis=0)[0]) / np.log(second / first)
    return 2 * error + pace * np.log(LONGER)
