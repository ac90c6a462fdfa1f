"""Earlier ratings of users and items that a fit has not seen."""

import numpy as np
import pandas as pd

from opinionlab.corpus.columns import standardise
from opinionlab.corpus.pipeline import Pipeline
from opinionlab.corpus.scale import score_scale
from opinionlab.estimators.maps.habits import HabitsHead
from opinionlab.estimators.maps.heads import Head, own_copies
from opinionlab.estimators.maps.ratings import SIDES
from opinionlab.estimators.maps.search import review_duplicates
from opinionlab.inference.tlcm.problem import Reviews


def with_history(
    head: Head, pipeline: Pipeline, known: tuple[pd.Index, pd.Index], history: pd.DataFrame
) -> tuple[Head, list[pd.Index]]:
    """The head that knows the newcomers in a table of rated reviews, and each side's names."""
    if not isinstance(head, HabitsHead):
        raise ValueError('Only the default head reads a history: call fit_head("offsets") first.')
    history = standardise(history, need=[*SIDES, "score"]).dropna(subset=[*SIDES, "score"])
    if history.empty:
        return head, list(known)
    scores = history["score"].to_numpy()
    if scores.min() < head.bounds[0] or scores.max() > head.bounds[1]:
        score_scale(np.append(scores, head.bounds), None)  # It refuses a stray one.
    names = [own.append(pd.Index(history[s])).unique() for own, s in zip(known, SIDES, strict=True)]
    users, items = (own.get_indexer(history[s]) for own, s in zip(names, SIDES, strict=True))
    documents = pipeline.documents(history["text"] if "text" in history else [""] * len(history))
    sizes = len(names[0]), len(names[1]), len(pipeline.vocabulary)
    reviews = Reviews(users, items, documents.words, documents.starts, *sizes)
    texts = np.where(reviews.lengths, review_duplicates(reviews), -1 - reviews.items)
    rows = np.unique(own_copies(users, texts * len(names[1]) + items), return_index=True)[1]
    return head.with_newcomers(reviews.take(rows), scores[rows]), names
