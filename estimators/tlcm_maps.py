"""TLCM's maps as tables and pictures."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from opinionlab.analysis import maps, topics
from opinionlab.analysis.ratings import SIDES
from opinionlab.corpus.values import as_ids
from opinionlab.estimators.base import require_one_of
from opinionlab.estimators.tlcm_ratings import TlcmRatings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RELEVANCE = {"probability": 1.0, "distinctiveness": 0.3}


class TlcmMaps(TlcmRatings):
    """The methods that show a side, "user" or "item". Classes are numbered row by row."""

    def classes(self, side: str) -> pd.DataFrame:
        """[user or item, class] P(z | u) or P(z | p)."""
        axis = self._axis(side)
        members = (self.users_, self.items_)[axis]
        return pd.DataFrame(self.params_[axis], members).rename_axis(columns="class")

    def class_words(self, side: str, *, given: int | None = None) -> pd.DataFrame:
        """[class, word] Eq. 25 or 26, or P(w | y_u, y_p) at the class `given` of the other side."""
        axis = self._axis(side)
        words = maps.class_words(self.params_.word_probs, axis, given)
        return pd.DataFrame(words, columns=self.vocabulary_).rename_axis("class")

    def top_words(
        self,
        side: str = "item",
        n_words: int = 10,
        *,
        by: str = "distinctiveness",
        given: int | None = None,
    ) -> pd.DataFrame:
        """A row of words for each class, `by` "probability" or "distinctiveness"."""
        require_one_of(by, "by", RELEVANCE)
        words = self.class_words(side, given=given).to_numpy()
        return topics.top_words(words, self.vocabulary_, n_words, RELEVANCE[by]).rename_axis(
            "class"
        )

    def word_map(self, side: str = "item", n_words: int = 8, **options: Any) -> pd.DataFrame:
        """Each class's `row`, `column`, mean `share`, `members` and `words`; see `top_words`."""
        classes = self.classes(side).to_numpy()
        rows, columns = np.divmod(range(classes.shape[1]), self._grids[self._axis(side)][1])
        table = {
            "row": rows,
            "column": columns,
            "share": classes.mean(axis=0),
            "members": np.bincount(classes.argmax(axis=1), minlength=len(rows)),
            "words": topics.joined(self.top_words(side, n_words, **options)),
        }
        return pd.DataFrame(table).rename_axis("class")

    def members(self, side: str, number: int) -> pd.Series:
        """The users or items whose likeliest class this is, with its probability, largest first."""
        classes = self.classes(side)
        if number not in classes.columns:
            raise ValueError(f"The {side} classes are numbered 0 to {classes.columns[-1]}.")
        members = classes.loc[classes.idxmax(axis=1) == number, number]
        return members.sort_values(ascending=False).rename("probability")

    def class_image(self, side: str, member: Any) -> pd.DataFrame:
        """[row, column] one user's or item's class probabilities: the CNN's input."""
        classes, name = self.classes(side), as_ids([member]).iloc[0]
        if name not in classes.index:
            raise ValueError(f"The fit has not seen the {side} {member!r}; see fold_in.")
        image = classes.loc[name].to_numpy().reshape(self._grids[self._axis(side)])
        return pd.DataFrame(image).rename_axis(index="row", columns="column")

    def map_quality(self) -> pd.DataFrame:
        """For each side: occupancy, topographic error, and how alike near and far classes are."""
        self._require_fitted()
        rows = {
            side: maps.map_quality(classes, self.class_words(side).to_numpy(), grid)
            for side, classes, grid in zip(SIDES, self.params_[:2], self._grids, strict=True)
        }
        return pd.DataFrame(rows).T.astype({"classes": int, "occupied": int}).rename_axis("side")

    def plot(
        self, side: str = "item", n_words: int = 6, *, shading: Any = None, **options: Any
    ) -> "Figure":
        """The word map, shaded by each class's share or else by `shading`; see `top_words`.

        Shade by `class_image` for the paper's Figure 1, and by `review_classes` for its Figure 3.
        """
        from opinionlab.analysis.plots import plot_map

        words, title = self.top_words(side, n_words, **options), f"{side.capitalize()} classes"
        if options.get("given") is not None:
            title += f", given {SIDES[1 - self._axis(side)]} class {options['given']}"
        if shading is None:
            shading, title = self.classes(side).mean(), f"{title}, shaded by their share of {side}s"
        if np.size(shading) != len(words):
            raise ValueError(f"shading must have a value for each of the {len(words)} classes.")
        return plot_map(words, np.asarray(shading), self._grids[self._axis(side)], title)

    def _axis(self, side: str) -> int:
        self._require_fitted()
        require_one_of(side, "side", SIDES)
        return SIDES.index(side)
