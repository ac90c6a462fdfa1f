"""Ratings as a mean plus terms for the user and the item: offsets, and the effects of classes.

A term has a last entry of 0, for the unknown user or item −1.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV

from opinionlab.analysis.skill import Skill, skill

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Terms = dict[str, list[Floats]]  # By name, the users' and the items'.

SIDES = ("user", "item")
N_ROUNDS = 8
OFFSET_PENALTIES = (10.0, 7.0, 15.0, 5.0, 25.0, 3.0, 50.0, 2.0, 100.0, 1.0)  # Ties go to the first.
CLASS_PENALTIES = np.geomspace(0.1, 1e6, 15)
MIN_OTHER_REVIEWS = 5
MIN_FOR_CLASSES, MAX_FOR_CLASSES = 20, 50_000  # Reviews that the class effects are learned from.


class Ratings(NamedTuple):
    """[review] who gave which score to what."""

    users: Ints
    items: Ints
    scores: Floats


def with_unknown(classes: Floats) -> Floats:
    """[member + 1, class] with the mean as a last row, which −1 picks."""
    return np.vstack([classes, classes.mean(axis=0)])


class Offsets(NamedTuple):
    """A mean, and the users' and the items' side."""

    mean: float
    sides: list[Side]

    @property
    def terms(self) -> Terms:
        """The offsets as a head's."""
        return {"offset": [np.append(side.offsets, 0) for side in self.sides]}


def fit_offsets(ratings: Ratings, sizes: tuple[int, int], copies: Ints) -> Offsets:
    """score = mean + an offset for the user + one for the item, each shrunk towards 0.

    Rows with the same number in `copies` count as one review. Each side's penalty is the one that
    best predicts a review from the others.
    """
    weights = 1 / np.bincount(copies)[copies]
    mean = np.average(ratings.scores, weights=weights)
    sides = [Side(*pair, copies, weights) for pair in zip(ratings[:2], sizes, strict=True)]
    for _ in range(N_ROUNDS):
        for side, other in (sides, sides[::-1]):
            side.fit(ratings.scores - mean - other.left_out)
    return Offsets(float(mean), sides)


def class_effects(
    ratings: Ratings,
    errors: Floats,
    classes: tuple[Floats, Floats],
    left_out: Callable[[Ints], tuple[Floats, Floats]],
    copies: Ints,
) -> list[Floats]:
    """[member + 1] for each side, by a ridge regression of [review] errors on the classes.

    A review's words give its score away, and at prediction they are not there. So the regression
    is on ``left_out(rows)``: the user's and the item's classes without each of those reviews. A
    trace of it remains where the others are few, so such users and items get no class effect.
    Rows with the same number in `copies` are one review.
    """
    distinct = np.unique(copies, return_inverse=True)[1]
    sample = np.flatnonzero(distinct % (1 + distinct.max() // MAX_FOR_CLASSES) == 0)
    firsts, columns, trusted = np.unique(copies[sample], return_index=True)[1], [], []
    rows = sample[firsts]
    for owners, table, without in zip(ratings[:2], classes, left_out(sample), strict=True):
        n_reviews = np.bincount(owners, 1 / np.bincount(copies)[copies], len(table)).round()
        enough = n_reviews[owners[rows], None] > MIN_OTHER_REVIEWS
        columns.append((without[firsts] - table.mean(axis=0)) * enough)
        trusted.append(np.append(n_reviews >= MIN_OTHER_REVIEWS, False))
    features, weights = np.hstack(columns), np.zeros(classes[0].shape[1] + classes[1].shape[1])
    if features.any(axis=1).sum() >= MIN_FOR_CLASSES:
        weights = RidgeCV(CLASS_PENALTIES).fit(features, errors[rows]).coef_
    effects = zip(_centred_effects(classes, weights), trusted, strict=True)
    return [effect * mask for effect, mask in effects]


def fit_linear(ratings: Ratings, classes: tuple[Floats, Floats]) -> tuple[float, Terms]:
    """TLCM-LR: least squares on the two vectors of class probabilities."""
    centred = [table - table.mean(axis=0) for table in classes]
    features = np.hstack([centred[0][ratings.users], centred[1][ratings.items]])
    centre, mean = features.mean(axis=0), ratings.scores.mean()
    weights = np.linalg.lstsq(features - centre, ratings.scores - mean, rcond=1e-8)[0]
    return float(mean - centre @ weights), {"classes": _centred_effects(classes, weights)}


def skill_of(scores: Floats, offsets: Floats, copies: Ints) -> Skill | None:
    """Of [review] offsets that leave the review out. The mean must too, or it would beat itself."""
    rows = np.unique(copies, return_index=True)[1]
    if len(rows) < 2:
        return None
    labels = scores[rows]
    predictions = (labels.sum() - labels) / (len(rows) - 1) + offsets[rows]
    return skill(predictions, labels, np.arange(len(rows)))


def _centred_effects(classes: tuple[Floats, Floats], weights: Floats) -> list[Floats]:
    sides = zip(classes, np.split(weights, [classes[0].shape[1]]), strict=True)
    return [np.append((table - table.mean(axis=0)) @ part, 0) for table, part in sides]


class Side:
    """The offsets of the users or of the items, and [review] each without that review."""

    def __init__(self, owners: Ints, size: int, copies: Ints, weights: Floats) -> None:
        self.owners, self.size, self.weights = owners, size, weights
        self.own = pd.factorize(copies.astype(np.int64) * size + owners)[0]
        self.counts, self.other_counts = self._sums(np.ones(len(owners)))
        self.offsets, self.left_out = np.zeros(size), np.zeros(len(owners))

    def fit(self, targets: Floats) -> None:
        """Fit to what the other side leaves unexplained."""
        sums, others = self._sums(targets)

        def error(penalty: float) -> float:
            gaps = targets - others / (self.other_counts + penalty)
            return float(np.float32(self.weights @ gaps**2))  # Rounding must not break a tie.

        self.penalty = penalty = min(OFFSET_PENALTIES, key=error)
        self.offsets = sums / (self.counts + penalty)
        self.left_out = others / (self.other_counts + penalty)

    def _sums(self, values: Floats) -> tuple[Floats, Floats]:
        """[member] weighted sums, and [review] its member's without it and its copies."""
        sums = np.bincount(self.owners, self.weights * values, self.size).astype(float)
        return sums, sums[self.owners] - np.bincount(self.own, self.weights * values)[self.own]
