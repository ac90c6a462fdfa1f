"""TLCM's rating heads, as values. Users and items are numbered, and −1 is an unknown one."""

from dataclasses import dataclass
from importlib import import_module

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from opinionlab.corpus.splits import split_rows
from opinionlab.estimators.maps import ratings
from opinionlab.estimators.maps.habits import HabitsHead, fit_habits
from opinionlab.estimators.maps.ratings import SIDES, Floats, Ints, Ratings
from opinionlab.estimators.maps.search import Run, review_duplicates
from opinionlab.estimators.settings import require_one_of
from opinionlab.inference.threads import threads
from opinionlab.inference.tlcm.out_of_sample import classes_without_review
from opinionlab.inference.tlcm.problem import Reviews
from opinionlab.inference.tlcm.result import Result
lazy from opinionlab.estimators.maps.cnn import fit_cnn, run_cnn

NAMES = ("offsets", "linear", "cnn")


@dataclass(frozen=True)
class TermsHead:
    """A rating as a sum: a mean, and [member + 1] terms for the user and for the item."""

    bounds: tuple[float, float]
    mean: float
    user_terms: dict[str, Floats]
    item_terms: dict[str, Floats]
    skill = None

    def explain(self, users: Ints, items: Ints) -> pd.DataFrame:
        """Each `prediction`, held within the bounds, and its terms."""
        terms = {"mean": np.full(len(users), self.mean)}
        for name in self.user_terms:
            terms[f"user_{name}"] = self.user_terms[name][users]
            terms[f"item_{name}"] = self.item_terms[name][items]
        return pd.DataFrame({"prediction": np.clip(sum(terms.values()), *self.bounds), **terms})


@dataclass(frozen=True)
class CnnHead:
    """TLCM-CNN: the network's weights, and the mean and spread that standardised the scores."""

    result: Result
    bounds: tuple[float, float]
    mean: float
    spread: float
    weights: dict[str, NDArray]
    skill = None

    def explain(self, users: Ints, items: Ints) -> pd.DataFrame:
        """Each `prediction`, held within the bounds. It has no terms."""
        outputs = run_cnn(self.weights, self.result.params[:2], self.result.grids, users, items)
        return pd.DataFrame(
            {"prediction": np.clip(self.mean + self.spread * outputs, *self.bounds)}
        )


Head = HabitsHead | TermsHead | CnnHead


def require_head(name: str) -> str:
    """`name`, if it is a head's. Without torch, the CNN fails here and not after the fit."""
    if require_one_of(name, "head", NAMES) == "cnn":
        import_module("opinionlab.estimators.maps.cnn")
    return str(name)


def fit_head(name: str, run: Run, result: Result, validation: Ratings | None) -> Head | None:
    """The head of this name, or None without ratings. Only the CNN reads `validation`."""
    reviews, scores, classes = run.problem.reviews, run.plan.scores, result.params[:2]
    if not len(rated := np.flatnonzero(~np.isnan(scores))):
        return None
    known = Ratings(reviews.users[rated], reviews.items[rated], scores[rated])
    if name == "cnn":
        return _fit_cnn(known, validation, result, run.plan.seed)
    copies = review_copies(reviews)[rated]

    def left_out(rows: Ints) -> tuple[Floats, Floats]:
        return classes_without_review(run.problem, result.params, rated[rows], copies[rows])

    with threads(1):
        if name == "linear":
            return terms_head(known, *ratings.fit_linear(known, classes))
        return fit_habits(reviews.take(rated), known.scores, copies, classes, left_out)


def terms_head(known: Ratings, mean: float, terms: ratings.Terms) -> TermsHead:
    """The head with these terms, bounded by the known ratings."""
    users, items = (
        {name: pair[axis] for name, pair in terms.items()} for axis in range(len(SIDES))
    )
    return TermsHead(_bounds(known), mean, users, items)


def review_copies(reviews: Reviews) -> Ints:
    """`own_copies` by the vocabulary's words. Reviews without any are copies only for one item."""
    texts = np.where(reviews.lengths, review_duplicates(reviews), -1 - reviews.items)
    return own_copies(reviews.users, texts)


def own_copies(users: Ints, texts: Ints) -> Ints:
    """[review] one number for a user's reviews with the same text. Shops repeat them."""
    return (
        pd.DataFrame({"user": users, "text": texts}).groupby(["user", "text"]).ngroup().to_numpy()
    )


def _fit_cnn(known: Ratings, validation: Ratings | None, result: Result, seed: int) -> CnnHead:
    bounds = _bounds(known)
    if validation is None:
        parts = split_rows(len(known.scores), (0.9, 0.1), seed)
        known, validation = (Ratings._make(column[rows] for column in known) for rows in parts)
    return CnnHead(
        result, bounds, *fit_cnn(known, validation, result.params[:2], result.grids, seed)
    )


def _bounds(known: Ratings) -> tuple[float, float]:
    return float(known.scores.min()), float(known.scores.max())
