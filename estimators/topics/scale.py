"""How the labels' scale and the sentiment levels stand to each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.corpus.documents import Documents
from opinionlab.estimators.topics import priors
from opinionlab.inference.ljst.problem import Floats


@dataclass(frozen=True)
class Scale:
    """Inside a model a score lies between 0, the most negative, and 1.

    Attributes:
        backwards: whether the lowest label is the best, as with school grades.
        form: the setting `label_prior`.
        pinned: whether labels or a lexicon told the chains' levels apart.
    """

    low: float
    high: float
    backwards: bool
    form: str
    n_labels: int
    pinned: bool

    @property
    def is_directed(self) -> bool:
        """Whether anything says which end is the positive one."""
        return self.pinned or self.n_labels > 0

    def require_direction(self) -> None:
        """Refuse to score without one."""
        if not self.is_directed:
            raise ValueError(
                "This fit had no labels and found no lexicon word, so nothing says which "
                "sentiment level is the positive one: give some scores or seed words."
            )

    def to_unit(self, scores: Floats) -> Floats:
        """Labels as scores between 0 and 1. A scale of one value puts it in the middle."""
        width = self.high - self.low
        shares = (scores - self.low) / width if width else scores - self.low + 0.5
        return 1 - shares if self.backwards else shares

    def from_unit(self, shares: Any) -> Any:
        """Undo `to_unit`."""
        return self.low + (self.high - self.low) * (1 - shares if self.backwards else shares)

    def level_scores(self, n_levels: int) -> Floats:
        """[sentiment] the score between 0 and 1 for which each level stands."""
        return priors.level_scores(n_levels, self.form)

    def level_names(self, n_levels: int) -> pd.Index:
        """Words where the levels have a meaning, and else their numbers."""
        usual = {2: ["negative", "positive"], 3: ["negative", "neutral", "positive"]}
        usual[5] = ["very negative", *usual[3], "very positive"]
        names = usual.get(n_levels) if self.pinned else None
        return pd.Index(names or [f"level {k}" for k in range(n_levels)], name="sentiment")


def runs_backwards(polarity: Floats, documents: Documents, scores: Floats) -> bool:
    """Whether texts with more positive words clearly have lower labels."""
    known = ~np.isnan(scores)
    if known.sum() < 2:
        return False
    evidence = (documents.counts(len(polarity)) @ np.nan_to_num(polarity))[known]
    products = (evidence - evidence.mean()) * (scores[known] - scores[known].mean())
    return bool(products.sum() < -2 * np.sqrt(products @ products))  # Two standard errors.
