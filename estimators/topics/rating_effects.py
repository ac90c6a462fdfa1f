"""How the rating differs with a mention of each topic, and with a complaint about it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from opinionlab.analysis.effects import effects
from opinionlab.estimators.topics import wording
from opinionlab.estimators.topics.mentions import Mentions
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.threads import threads

MIN_Z = 3.1  # Of the correlation of held-out evidence with the ratings, with its variance doubled.


@threads(1)
def rating_effects(mentions: Mentions, ratings: Floats, level: float) -> pd.DataFrame:
    """A row for each topic, from [text] ratings or NaN. Copies count once, with their mean."""
    if not len(rated := np.flatnonzero(~np.isnan(ratings))):
        raise ValueError("The effects on the rating need scores, or a table that has them.")
    _, firsts, copies = np.unique(mentions.copies[rated], return_index=True, return_inverse=True)
    rows, means = rated[firsts], np.bincount(copies, ratings[rated]) / np.bincount(copies)
    marks, lengths = mentions.marks[rows], np.log1p(mentions.prose.documents.lengths[rows])
    complaints = _unseen_complaints(mentions, rows, means)
    # A named topic and a free one may be much the same, and would take each other's effect.
    is_named, parts = mentions.judge.is_named, []
    for kind in filter(np.any, (is_named, ~is_named)):
        controls = np.column_stack([lengths, marks[:, kind]])
        columns = effects("mention", marks[:, kind], lengths, means, level)
        columns |= effects("complaint", complaints[:, kind], controls, means, level)
        parts.append(pd.DataFrame(columns, mentions.judge.topics[kind]))
    return pd.concat(parts)


def _unseen_complaints(mentions: Mentions, rows: Ints, ratings: Floats) -> NDArray[np.bool_]:
    """[row, topic] as many complaints as the head finds, by weights that never saw the rating.

    The head may have been fitted to these very ratings, and would then find them in any text.
    """
    prose, equals, judge = mentions.prose.take(rows), mentions.equals[rows], mentions.judge
    labels = (ratings - ratings.min()) / (np.ptp(ratings) or 1)
    if (labels - labels.mean()) @ wording.evidence(mentions.judged.values, mentions.prose)[
        rows
    ] < 0:
        labels = 1 - labels  # The lowest rating is the best.
    wordings = wording.fit_wordings(prose, labels, equals, judge.lexicon, judge.head.seed)
    values = wording.held_out_values(wordings, prose, equals)
    found = wording.evidence(values, prose)
    products = (labels - labels.mean()) * (found - found.mean())
    if products.sum() <= MIN_Z * np.sqrt(2 * products @ products):
        return np.zeros((len(rows), len(judge.topics)), bool)
    ranks = judge.judge(prose, values).logits.argsort(axis=0, kind="stable").argsort(axis=0)
    return ranks < mentions.sides[0][rows].sum(axis=0)
