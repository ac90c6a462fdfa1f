"""Earlier ratings of users and items that a fit has not seen."""

import numpy as np
import pandas as pd

from opinionlab.corpus.columns import standardise
from opinionlab.corpus.pipeline import Pipeline
from opinionlab.estimators.maps.habits import HabitsHead
from opinionlab.estimators.maps.heads import Head, review_copies
from opinionlab.estimators.maps.ratings import SIDES
from opinionlab.inference.tlcm.problem import Reviews

SLACK = 0.34  # Of the scale's width. The fit may never have seen its lowest rating.


def with_history(
    head: Head, pipeline: Pipeline, known: tuple[pd.Index, pd.Index], history: pd.DataFrame
) -> tuple[Head, list[pd.Index]]:
    """The head that knows the newcomers in a table of rated reviews, and each side's names."""
    if not isinstance(head, HabitsHead):
        raise ValueError('This head cannot read a history: call fit_head("offsets") first.')
    history = standardise(history, need=[*SIDES, "score"]).dropna(subset=[*SIDES, "score"])
    if history.empty:
        return head, list(known)
    scores = history["score"].to_numpy()
    low, high = head.bounds
    if (is_stray := np.abs(scores - scores.clip(low, high)) > SLACK * (high - low)).any():
        raise ValueError(
            f"The history has the score {scores[is_stray][0]:g} in row "
            f"{history.index[is_stray][0]}, and the fit's scores run from {low:g} to {high:g}; "
            "give it on the same scale."
        )
    names = [own.append(pd.Index(history[s])).unique() for own, s in zip(known, SIDES, strict=True)]
    users, items = (own.get_indexer(history[s]) for own, s in zip(names, SIDES, strict=True))
    documents = pipeline.documents(history["text"] if "text" in history else [""] * len(history))
    sizes = len(names[0]), len(names[1]), len(pipeline.vocabulary)
    reviews = Reviews(users, items, documents.words, documents.starts, *sizes)
    rows = np.unique(review_copies(reviews), return_index=True)[1]
    return head.with_newcomers(reviews.take(rows), scores[rows], "text" in history), names
