"""From a text's topic and sentiment shares to a score between 0 and 1, with an interval.

The score is a logistic function of the shares. It is fitted on shares that were computed without
each text's own label. The errors of weights that did not see a text give cross-conformal intervals.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from opinionlab.estimators.topics.smoothing import level_values

Floats = NDArray[np.float64]

PRIOR_SLOPE = 3.0  # Where the weight of the sentiment evidence stays without labels.
# Ridge penalties on the intercept, that weight, each level's own weight and each topic's.
PENALTIES = (0.01, 0.05, 0.5, 3.0)
OTHER_TOPICS = 0.5  # How much a word in one topic says about the text's opinion of another.
NEWTON_STEPS = 12


class Shares(NamedTuple):
    """Texts folded in under one chain.

    Attributes:
        cells: [doc, topic, sentiment] each text's shares.
        lengths: [doc] its known words.
        level_shares: [sentiment] the shares of a text that says nothing.
    """

    cells: Floats
    lengths: NDArray[np.integer]
    level_shares: Floats

    def take(self, rows: NDArray) -> Shares:
        """Those of the texts that `rows` picks."""
        return self._replace(cells=self.cells[rows], lengths=self.lengths[rows])


def prior_weights(n_topics: int, n_levels: int) -> Floats:
    """The weights without labels."""
    return np.array([0, PRIOR_SLOPE, *np.zeros(n_levels + n_topics)])


def fit_weights(shares: Shares, labels: Floats) -> Floats:
    """The weights of a penalised logistic regression of labels in [0, 1] on the shares."""
    features, (_, n_topics, n_levels) = _features(shares), shares.cells.shape
    penalty = np.repeat(PENALTIES, [1, 1, n_levels, n_topics])
    prior = prior_weights(n_topics, n_levels)

    def loss(weights: Floats) -> float:
        logits = features @ weights
        misfit = np.logaddexp(0, logits).sum() - labels @ logits
        return misfit + penalty @ (weights - prior) ** 2 / 2

    weights = prior
    for _ in range(NEWTON_STEPS):
        fitted = expit(features @ weights)
        gradient = features.T @ (fitted - labels) + penalty * (weights - prior)
        curvature = (features.T * (fitted * (1 - fitted))) @ features + np.diag(penalty)
        step, before = np.linalg.solve(curvature, gradient), loss(weights)
        if np.abs(step).max() < 1e-6:
            break
        while loss(weights - step) > before:
            step /= 2
        weights = weights - step
    return weights


def scores(shares: Shares, weights: Floats) -> Floats:
    """[doc] the calibrated scores."""
    return expit(_weighted(_features(shares), weights))


def topic_scores(shares: Shares, weights: Floats) -> Floats:
    """[doc, topic] the score of each text when the words of the other topics count less."""
    emphasis = OTHER_TOPICS + (1 - OTHER_TOPICS) * np.eye(shares.cells.shape[1])
    columns = []
    for row in emphasis:
        cells = shares.cells * row[:, None]
        kept = cells.sum(axis=(1, 2))
        stressed = shares._replace(cells=cells / kept[:, None, None], lengths=shares.lengths * kept)
        columns.append(scores(stressed, weights))
    return np.column_stack(columns)


def nonconformity(predictions: Floats, labels: Floats) -> Floats:
    """The errors, sorted, in units that shrink towards the ends of the scale."""
    return np.sort(np.abs(labels - predictions) / _spread(predictions))


def interval(predictions: Floats, errors: Floats, level: float) -> tuple[Floats, Floats]:
    """Bounds that hold a new label with probability `level`; too few errors give 0 and 1."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level!r}.")
    rank = int(np.ceil(level * (len(errors) + 1)))
    reach = (errors[rank - 1] if rank <= len(errors) else np.inf) * _spread(predictions)
    return np.maximum(predictions - reach, 0), np.minimum(predictions + reach, 1)


def _spread(predictions: Floats) -> Floats:
    return np.sqrt(predictions * (1 - predictions) + 0.05)


def _features(shares: Shares) -> Floats:
    """Evidence for a level grows as the root of the length: words are far from independent."""
    levels = np.einsum("djk->dk", shares.cells) - shares.level_shares
    levels *= np.sqrt(shares.lengths)[:, None]
    topics = np.einsum("djk->dj", shares.cells) - 1 / shares.cells.shape[1]
    evidence = _weighted(levels, 2 * level_values(levels.shape[1]) - 1)
    return np.column_stack([np.ones(len(levels)), evidence, levels, topics])


def _weighted(rows: Floats, weights: Floats) -> Floats:
    """``rows @ weights``, but rounded alike in any batch, which BLAS does not promise."""
    terms = (column * weight for column, weight in zip(rows.T, weights, strict=True))
    return sum(terms, np.zeros(len(rows)))
