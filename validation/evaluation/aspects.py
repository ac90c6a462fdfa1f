"""Topic-level sentiment F1, on sentences that have a polarity for each aspect, as SemEval's do."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.corpus.values import POLARITIES

N_CUTS = 40


def aspect_f1(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """Macro F1 over negative, neutral and positive, by topic scores and by the document's score.

    Each aspect takes the topic of its name, or else the one whose share correlates best with it,
    and scores are cut into three classes where F1 is highest, both on `train`. A topic that is not
    mentioned takes the document's score. Aspects marked "conflict" are left out.
    """
    table, seen = model.transform(train["text"]), _mentions(train)
    shares = table.to_numpy()
    centred = (shares - shares.mean(axis=0)) / (shares.std(axis=0) + 1e-12)
    topic_of = {
        name: centred[rows["row"]].mean(axis=0).argmax() for name, rows in seen.groupby("aspect")
    }
    topic_of |= {name: n for n, name in enumerate(table.columns) if name in topic_of}

    def scored(table: pd.DataFrame) -> pd.DataFrame:
        mentions = _mentions(table)
        mentions = mentions[mentions["aspect"].isin(topic_of)]
        by_topic = model.topic_sentiment(table["text"]).to_numpy()
        whole = model.predict(table["text"])
        by_topic = np.where(np.isnan(by_topic), whole[:, None], by_topic)
        return mentions.assign(
            f1_topics=by_topic[mentions["row"], mentions["aspect"].map(topic_of)],
            f1_document=whole[mentions["row"]],
        )

    known, new, results = scored(train), scored(test), {}
    for name in ("f1_topics", "f1_document"):
        cuts = combinations_with_replacement(np.quantile(known[name], np.linspace(0, 1, N_CUTS)), 2)
        best = max(cuts, key=lambda pair, name=name: _f1(known, name, pair))  # type: ignore[misc]
        results[name] = _f1(new, name, best)
    return results


def _mentions(table: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (row, aspect, int(POLARITIES[polarity]) + 1)
        for row, aspects in enumerate(table["aspects"])
        for aspect, polarity in aspects.items()
        if polarity in POLARITIES
    ]
    return pd.DataFrame(rows, columns=["row", "aspect", "polarity"])


def _f1(mentions: pd.DataFrame, column: str, cuts: tuple[float, float]) -> float:
    pairs = 3 * mentions["polarity"].to_numpy() + np.searchsorted(cuts, mentions[column].to_numpy())
    confusion = np.bincount(pairs, minlength=9).reshape(3, 3)
    totals = confusion.sum(axis=0) + confusion.sum(axis=1)
    return float(np.mean(2 * confusion.diagonal()[totals > 0] / totals[totals > 0]))
