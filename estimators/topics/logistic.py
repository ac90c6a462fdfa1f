"""From a text's topic and sentiment shares to a score between 0 and 1, with an interval.

The score is a logistic function of the shares and of the wording's evidence. It is fitted on values
that were computed without each text's own label. The errors of weights that did not see a text give
cross-conformal intervals.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from opinionlab.analysis.intervals import require_level
from opinionlab.estimators.topics.smoothing import level_values

Floats = NDArray[np.float64]

PRIOR_SLOPE = 3.0  # Where the weight of the sentiment evidence stays without labels.
# Ridge penalties on the intercept, that weight, each level's own, each topic's and the wording's.
PENALTIES = (0.01, 0.05, 0.5, 3.0, 0.05)
NEWTON_STEPS = 12


class Shares(NamedTuple):
    """Texts folded in under one chain.

    Attributes:
        cells: [doc, topic, sentiment] each text's shares.
        lengths: [doc] its known words.
        level_shares: [sentiment] the shares of a text that says nothing.
        wording: [doc] the evidence of the regression on the wording.
    """

    cells: Floats
    lengths: NDArray[np.integer]
    level_shares: Floats
    wording: Floats

    def take(self, rows: NDArray) -> Shares:
        """Those of the texts that `rows` picks."""
        return Shares(self.cells[rows], self.lengths[rows], self.level_shares, self.wording[rows])


def prior_weights(n_topics: int, n_levels: int) -> Floats:
    """The weights without labels."""
    return np.array([0, PRIOR_SLOPE, *np.zeros(n_levels + n_topics + 1)])


def fit_weights(shares: Shares, labels: Floats) -> Floats:
    """The weights of a penalised logistic regression of labels in [0, 1] on the shares."""
    features, (_, n_topics, n_levels) = _features(shares), shares.cells.shape
    penalty = np.repeat(PENALTIES, [1, 1, n_levels, n_topics, 1])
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


def linear_terms(
    weights: Floats, level_probs: Floats, level_shares: Floats, topic_shares: Floats
) -> tuple[float, Floats, float]:
    """The log odds of an empty text, [word] each word's weight, and the wording's.

    A word's takes its [word, sentiment] levels as they are alone, without the rest of its text.
    """
    (intercept, slope), levels, topics, (wording,) = np.split(
        weights, [2, 2 + len(level_shares), -1]
    )
    levels = levels + slope * (2 * level_values(len(levels)) - 1)
    intercept += topics @ (topic_shares - 1 / len(topics))
    return intercept, (level_probs - level_shares) @ levels, wording


def nonconformity(predictions: Floats, labels: Floats) -> Floats:
    """The errors, sorted, in units that shrink towards the ends of the scale."""
    return np.sort(np.abs(labels - predictions) / _spread(predictions))


def interval(predictions: Floats, errors: Floats, level: float) -> tuple[Floats, Floats]:
    """Bounds that hold a new label with probability `level`; too few errors give 0 and 1."""
    rank = int(np.ceil(require_level(level) * (len(errors) + 1)))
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
    return np.column_stack([np.ones(len(levels)), evidence, levels, topics, shares.wording])


def _weighted(rows: Floats, weights: Floats) -> Floats:
    """``rows @ weights``, but rounded alike in any batch, which BLAS does not promise."""
    terms = (column * weight for column, weight in zip(rows.T, weights, strict=True))
    return sum(terms, np.zeros(len(rows)))
