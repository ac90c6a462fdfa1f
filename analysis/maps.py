"""TLCM's two maps: the words of each class (Eqs. 25–26), and how well a map is ordered."""

import numpy as np
import pandas as pd

from opinionlab.corpus.documents import Documents
from opinionlab.inference.tlcm.problem import Floats, Grid, squared_distances


def class_words(word_probs: Floats, side: int, given: int | None) -> Floats:
    """[class, word] Eq. 25 for users (side 0) or Eq. 26 for items; or given a class."""
    if given is None:
        return word_probs.mean(axis=1 - side)
    if given not in range(word_probs.shape[1 - side]):
        raise ValueError(f"given must be a class from 0 to {word_probs.shape[1 - side] - 1}.")
    return word_probs[:, given] if side == 0 else word_probs[given]


def map_quality(classes: Floats, words: Floats, grid: Grid) -> pd.Series:
    """How a map is used, from its [member, class] and [class, word] distributions.

    `occupied` counts the classes that are some member's likeliest. `topographic_error` is the
    share of members whose two likeliest classes do not touch, even at a corner. The last two are
    the mean Hellinger distance between the words of classes that touch and of those that do not.
    """
    steps, ranked = squared_distances(grid), np.argsort(-classes, axis=1, kind="stable")
    touching, first, second = steps <= 2, ranked[:, 0], ranked[:, min(1, len(words) - 1)]
    distances = np.sqrt(np.maximum(1 - np.sqrt(words) @ np.sqrt(words).T, 0))
    return pd.Series(
        {
            "classes": len(words),
            "occupied": len(np.unique(first)),
            "topographic_error": 1 - touching[first, second].mean(),
            "neighbour_distance": pd.Series(distances[touching & (steps > 0)]).mean(),
            "distant_distance": pd.Series(distances[~touching]).mean(),
        }
    )


def typicality(documents: Documents, words: Floats) -> Floats:
    """[doc, class] about how much likelier each of a document's words is under [class, word]."""
    lifts = documents.counts(words.shape[1]) @ np.log(words / words.mean(axis=0)).T
    return np.exp(lifts / (documents.lengths[:, None] + 10))
