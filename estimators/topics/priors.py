"""How labels and a lexicon become the priors γ_d and β of a sentiment-topic model."""

import numpy as np

from opinionlab.estimators.topics.smoothing import level_values
from opinionlab.inference.ljst.problem import Floats

LABEL_MASS = 100.0  # A label outweighs this many of its document's words in a topic.
LABEL_FLOOR = 0.01
UNLABELLED_PRIOR = 0.5
LEXICON_WEIGHT = 100.0  # The prior of a lexicon's word at its own level, in units of β.


def sentiment_prior(labels: Floats, n_topics: int, n_levels: int, form: str) -> Floats:
    """[doc, sentiment] γ_d, from labels between 0 and 1, with NaN for none.

    "linear" shares a large mass between the two levels nearest to the label. "paper" follows the
    authors' scripts: a base of 10 / (T·S), times 1.2 at the label's level and 0.2 elsewhere.
    """
    unlabelled = np.isnan(labels)[:, None]
    if form == "paper":
        level = np.maximum(np.floor(labels * n_levels + 1e-9) - 1, 0)[:, None]
        factors = np.where(unlabelled, 1, 0.2 + (level == np.arange(n_levels)))
        return factors * 10 / (n_topics * n_levels)
    labelled = LABEL_FLOOR + LABEL_MASS * nearness(labels, n_levels)
    return np.where(unlabelled, UNLABELLED_PRIOR, labelled)


def unlabelled_prior(n_topics: int, n_levels: int, form: str) -> Floats:
    """[sentiment] γ of a text without a label."""
    return sentiment_prior(np.array([np.nan]), n_topics, n_levels, form)[0]


def level_scores(n_levels: int, form: str) -> Floats:
    """[sentiment] the score between 0 and 1 for which each level stands."""
    return np.arange(1, n_levels + 1) / n_levels if form == "paper" else level_values(n_levels)


def word_prior(beta: float, polarity: Floats, n_levels: int) -> Floats:
    """[sentiment, word] β, raised at the levels nearest to a word's polarity, which may be NaN."""
    nearest = np.nan_to_num(nearness((1 + polarity) / 2, n_levels))
    return beta * (1 + LEXICON_WEIGHT * nearest.T)


def nearness(positions: Floats, n_levels: int) -> Floats:
    """[position, level] weights that interpolate linearly between neighbouring levels."""
    return np.maximum(0, 1 - np.abs(positions[:, None] * (n_levels - 1) - np.arange(n_levels)))
