"""TLCM's default head: offsets, and what else a user's and an item's other reviews tell.

Each review gives five *signals*: its rating, whether that is the top one, whether it is low, the
rating that its words suggest, and its length. Each has shrunken offsets for the user and the item.
A ridge regression on those, each left out of its own review, corrects the plain offsets.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import Ridge, RidgeCV

from opinionlab.analysis.skill import Skill
from opinionlab.estimators.maps import ratings as offsets
from opinionlab.estimators.maps.ratings import SIDES, Floats, Ints, Ratings
from opinionlab.inference.tlcm.pairs import count_matrix
from opinionlab.inference.tlcm.problem import Reviews

KINDS = ("offset", "classes", "habits")  # Of the terms that each side has.
N_SIGNALS, LOW = 5, 0.3  # A low rating lies in this share of the scale.
OF_TEXT = slice(3, None)
N_FOLDS, WORD_PENALTY = 5, 3.0
MIN_RATINGS, MAX_RATINGS = 1000, 200_000  # That the corrections are learned from.
PENALTIES = np.geomspace(10, 1e7, 13)
LEAST_GAIN = 2.0  # In standard errors, of the corrections on left-out reviews.


class Members(NamedTuple):
    """The users, or the items. The last one stands for whoever is unknown.

    Attributes:
        offsets: [member + 1, signal].
        counts, classes: [member + 1] the ratings behind them, and the effect of its classes.
        penalties: [signal] by which the offsets are shrunk.
        typical: the mean logarithm of a review's member's count.
        weights: [signal + 1] of the offsets and of the count.
    """

    offsets: Floats
    counts: Floats
    classes: Floats
    penalties: Floats
    typical: float
    weights: Floats


@dataclass(frozen=True)
class HabitsHead:
    """A rating as a sum of terms.

    Attributes:
        means: [signal].
        word_weights: [word] by which words suggest a rating.
        products: [signal, signal] the weights of the user's offsets times the item's.
    """

    bounds: tuple[float, float]
    means: Floats
    word_weights: Floats
    sides: tuple[Members, Members]
    products: Floats
    skill: Skill | None

    def explain(self, users: Ints, items: Ints) -> pd.DataFrame:
        """Each `prediction`, held within the bounds, and its terms."""
        own, both = {}, []
        for name, side, numbers in zip(SIDES, self.sides, (users, items), strict=True):
            both.append(side.offsets[numbers])
            features = _features(both[-1], side.counts[numbers], side.typical)
            parts = both[-1][:, 0], side.classes[numbers], (features * side.weights).sum(axis=1)
            own[name] = dict(zip(KINDS, parts, strict=True))
        terms = {"mean": np.full(len(users), self.means[0])}
        terms |= {f"{name}_{kind}": own[name][kind] for kind in KINDS for name in SIDES}
        terms["interaction"] = (_products(*both) * self.products.ravel()).sum(axis=1)
        return pd.DataFrame({"prediction": np.clip(sum(terms.values()), *self.bounds), **terms})

    def with_newcomers(self, reviews: Reviews, scores: Floats, has_text: bool) -> HabitsHead:
        """The head with further members, who are numbered after the known ones in `reviews`.

        Their offsets come from their rated reviews there. The known members stay as they are.
        Without texts, the two signals that come from them say nothing.
        """
        tones = _bags(reviews) @ self.word_weights
        gaps = _signals(reviews, scores, tones, self.bounds) - self.means
        owners, sides = (reviews.users, reviews.items), []
        for axis, size in enumerate((reviews.n_users, reviews.n_items)):
            side, other = self.sides[axis], self.sides[1 - axis].offsets
            rest = gaps - other[np.minimum(owners[1 - axis], len(other) - 1)]
            rest[:, OF_TEXT] *= has_text
            whose = count_matrix(owners[axis], np.arange(len(rest) + 1), size + 1).T.tocsr()
            whose = whose[len(side.counts) - 1 :]  # The newcomers, and again an unknown one.
            counts = whose.sum(axis=1)
            found = whose @ rest / (counts[:, None] + side.penalties), counts, np.zeros(len(counts))
            joined = (
                np.concatenate([old[:-1], new]) for old, new in zip(side[:3], found, strict=True)
            )
            sides.append(Members._make([*joined, *side[3:]]))
        return replace(self, sides=(sides[0], sides[1]))


def fit_habits(
    reviews: Reviews,
    scores: Floats,
    copies: Ints,
    classes: tuple[Floats, Floats],
    left_out: Callable[[Ints], tuple[Floats, Floats]],
) -> HabitsHead:
    """From rated reviews. `copies`, `classes` and `left_out` are as in `ratings.class_effects`."""
    known, bounds = Ratings(reviews.users, reviews.items, scores), (scores.min(), scores.max())
    word_weights, tones = _tones(reviews, scores, copies)
    sizes = reviews.n_users, reviews.n_items
    signals = _signals(reviews, scores, tones, bounds).T
    fits = [offsets.fit_offsets(known._replace(scores=each), sizes, copies) for each in signals]
    errors = scores - fits[0].mean - fits[0].sides[0].left_out - fits[0].sides[1].left_out
    skill = offsets.skill_of(scores, scores - fits[0].mean - errors, copies)

    sides, features = [], []
    for axis in range(len(SIDES)):
        own = [fit.sides[axis] for fit in fits]
        typical = float(np.log1p(own[0].other_counts).mean())
        features.append(
            _features(np.transpose([s.left_out for s in own]), own[0].other_counts, typical)
        )
        table = np.vstack([np.transpose([s.offsets for s in own]), np.zeros(N_SIGNALS)])
        penalties, none = np.array([s.penalty for s in own]), np.zeros(0)
        sides.append(Members(table, np.append(own[0].counts, 0), none, penalties, typical, none))
    design = np.hstack([*features, _products(*(each[:, :-1] for each in features))])
    weights = _corrections(design, errors, np.unique(copies, return_index=True)[1])
    effects = offsets.class_effects(known, errors - design @ weights, classes, left_out, copies)
    *linear, products = np.split(weights, [N_SIGNALS + 1, 2 * N_SIGNALS + 2])
    users, items = (
        s._replace(classes=e, weights=w) for s, e, w in zip(sides, effects, linear, strict=True)
    )
    means, products = np.array([fit.mean for fit in fits]), products.reshape(N_SIGNALS, N_SIGNALS)
    return HabitsHead(
        (float(bounds[0]), float(bounds[1])), means, word_weights, (users, items), products, skill
    )


def _corrections(design: Floats, errors: Floats, rows: Ints) -> Floats:
    """[feature] weights, or 0 unless they clearly lower the errors of reviews left out."""
    rows, scales = rows[:: 1 + len(rows) // MAX_RATINGS], design.std(axis=0).clip(1e-9)
    if len(rows) < MIN_RATINGS:
        return np.zeros(design.shape[1])
    ridge = RidgeCV(PENALTIES, fit_intercept=False, store_cv_results=True)
    ridge.fit(design[rows] / scales, errors[rows])
    gains = errors[rows] ** 2 - ridge.cv_results_[:, ridge.alpha_ == PENALTIES][:, 0]
    return ridge.coef_ / scales * (gains.sum() > LEAST_GAIN * np.linalg.norm(gains))


def _tones(reviews: Reviews, scores: Floats, copies: Ints) -> tuple[Floats, Floats]:
    """[word] weights, and [review] what weights that did not see it make of its words."""
    bags, folds, tones = _bags(reviews), copies % N_FOLDS, np.zeros(len(scores))
    weights = np.zeros((N_FOLDS, reviews.n_words))
    for fold in range(N_FOLDS * (len(np.unique(copies)) >= MIN_RATINGS)):
        ridge = Ridge(WORD_PENALTY, fit_intercept=False, solver="lsqr", tol=1e-3)
        weights[fold] = ridge.fit(bags[folds != fold], scores[folds != fold] - scores.mean()).coef_
        tones[folds == fold] = bags[folds == fold] @ weights[fold]
    return weights.mean(axis=0), tones


def _bags(reviews: Reviews) -> sparse.csr_array:
    """[review, word] the distinct words, in rows of length 1."""
    bags = count_matrix(reviews.words, reviews.starts, reviews.n_words).astype(float)
    bags.sum_duplicates()
    sizes = np.diff(bags.indptr)
    bags.data = (1 / np.sqrt(sizes.clip(1))).repeat(sizes)
    return bags


def _signals(
    reviews: Reviews, scores: Floats, tones: Floats, bounds: tuple[float, float]
) -> Floats:
    is_low = scores <= bounds[0] + LOW * (bounds[1] - bounds[0])
    return np.column_stack([scores, scores >= bounds[1], is_low, tones, np.log1p(reviews.lengths)])


def _features(offsets: Floats, counts: Floats, typical: float) -> Floats:
    return np.column_stack([offsets, (np.log1p(counts) - typical) * (counts > 0.5)])


def _products(users: Floats, items: Floats) -> Floats:
    return (users[:, :, None] * items[:, None]).reshape(len(users), N_SIGNALS**2)
