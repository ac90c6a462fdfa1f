"""TLCM's rating predictions."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from opinionlab.analysis import ratings
from opinionlab.analysis.ratings import Floats, Ints, Ratings
from opinionlab.corpus.columns import standardise
from opinionlab.corpus.splits import split_rows
from opinionlab.corpus.vocabulary import Documents
from opinionlab.estimators.base import require_one_of
from opinionlab.estimators.tlcm_fit import HEADS, TlcmFit
from opinionlab.inference.tlcm.out_of_sample import classes_without_review
from opinionlab.inference.tlcm.threads import threads


class TlcmRatings(RegressorMixin, TlcmFit):
    """The methods that need a rating head."""

    def predict(self, table: pd.DataFrame) -> Floats:
        """A rating for each row, from its user and item alone."""
        return self.explain(table)["prediction"].to_numpy()

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each `prediction`, the terms that add up to it, and `known_user` and `known_item`.

        The sum is held within the range of the training scores. The CNN has no terms. An unknown
        user or item gets the mean classes and no offset.
        """
        table = standardise(table, need=["user", "item"], text=False, score=False)
        users, items = self._numbers(table)
        if not self._head:
            raise ValueError("This TLCM was fitted without scores, so it cannot predict ratings.")
        if self._plan["head"] == "cnn":
            from opinionlab.analysis.rating_cnn import predict_cnn

            terms = pd.DataFrame(index=range(len(table)))
            total = predict_cnn(self._head, self.params_[:2], self._grids, users, items)
        else:
            terms = ratings.parts(self._head, users, items)
            total = terms.sum(axis=1).to_numpy()
        terms.insert(0, "prediction", total.clip(np.nanmin(self._scores), np.nanmax(self._scores)))
        return terms.assign(known_user=users >= 0, known_item=items >= 0).set_axis(table.index)

    def fit_head(self, head: str, validation: pd.DataFrame | None = None) -> Self:
        """Fit another head on the same maps. The CNN stops on `validation`, or else on a tenth."""
        self._require_fitted()
        require_one_of(head, "head", HEADS)
        held_out = None
        if validation is not None:
            validation = standardise(validation, need=["user", "item", "score"])
            validation = validation.dropna(subset="score")
            held_out = Ratings(*self._numbers(validation), validation["score"].to_numpy())
        self._head = self._new_head(head, held_out)
        self.head = self._plan["head"] = head
        return self

    def score(self, table: pd.DataFrame, scores: Any = None, sample_weight: Any = None) -> float:
        """R² on the rated rows."""
        scores = standardise(table, need=["score"])["score"] if scores is None else scores
        rated = pd.notna(np.asarray(scores))
        weights = None if sample_weight is None else np.asarray(sample_weight)[rated]
        return super().score(table[rated], np.asarray(scores)[rated], weights)

    @property
    def _grids(self) -> tuple[tuple[int, int], tuple[int, int]]:
        return self._problem.user_grid, self._problem.item_grid

    def _numbers(self, table: pd.DataFrame) -> tuple[Ints, Ints]:
        """Each row's user and item, with −1 for an unknown one."""
        self._require_fitted()
        return self.users_.get_indexer(table["user"]), self.items_.get_indexer(table["item"])

    def _copies(self) -> Ints:
        """[review] one number for a user's reviews with the same words. Shops repeat them."""
        reviews = self._problem.reviews
        texts = Documents(np.asarray(reviews.words, np.int32), np.asarray(reviews.starts, np.int64))
        keys = {
            "user": reviews.users,
            "words": texts.fingerprints(),
            "item": np.where(reviews.lengths, -1, reviews.items),
        }
        return pd.DataFrame(keys).groupby(list(keys)).ngroup().to_numpy()

    def _new_head(self, name: str, validation: Ratings | None) -> dict[str, Any]:
        reviews, rated, classes = self._problem.reviews, ~np.isnan(self._scores), self.params_[:2]
        known = Ratings(reviews.users[rated], reviews.items[rated], self._scores[rated])
        if not rated.any():
            return {}
        if name == "linear":
            return ratings.fit_linear(known, classes)
        if name == "offsets":
            copies, places = self._copies()[rated], np.flatnonzero(rated)

            def left_out(rows: Ints) -> tuple[Floats, Floats]:
                return classes_without_review(
                    self._problem, self.params_, places[rows], copies[rows]
                )

            with threads(1):
                return ratings.fit_offsets_and_classes(known, classes, left_out, copies)
        from opinionlab.analysis.rating_cnn import fit_cnn

        if validation is None:
            parts = split_rows(len(known.scores), (0.9, 0.1), self.seed_)
            known, validation = (Ratings._make(column[rows] for column in known) for rows in parts)
        return fit_cnn(known, validation, classes, self._grids, self.seed_)
