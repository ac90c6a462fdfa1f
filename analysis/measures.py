"""Measures of predictions and of topics."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from opinionlab.corpus.tokens import Tokens
from opinionlab.corpus.vocabulary import encode


def errors(scores: ArrayLike, predictions: ArrayLike) -> dict[str, float]:
    """RMSE and MAE, and MAPE as a fraction over the scores that are not zero."""
    scores = np.asarray(scores, float)
    gaps = np.abs(np.asarray(predictions, float) - scores)
    return {
        "rmse": float(np.sqrt(np.mean(gaps**2))),
        "mae": float(gaps.mean()),
        "mape": float(pd.Series(gaps[scores != 0] / np.abs(scores[scores != 0])).mean()),
    }


def unigram_perplexity(counts: np.ndarray, words: np.ndarray) -> float:
    """The perplexity of word numbers under [word] `counts`, plus one."""
    return float(np.exp(-np.log((counts + 1) / (counts + 1).sum())[words].mean()))


def coherence(topics: Iterable[Sequence[str]], corpus: Tokens) -> pd.DataFrame:
    """[topic] `umass` and `npmi`: means over pairs of top words, by the documents that hold both.

    UMass is log((both + 1) / the better-ranked word's documents). NPMI runs from −1, for words
    that never meet, to 1. Words that the corpus lacks are left out and counted in `absent`.
    """
    lists = [[word for word in words if word] for words in topics]
    vocabulary = sorted({word for words in lists for word in words})
    numbers = {word: number for number, word in enumerate(vocabulary)}
    holds = encode(corpus, vocabulary).counts(len(vocabulary)).sign().tocsc().astype(np.float64)
    rows = []
    for words in lists:
        columns = holds[:, [numbers[word] for word in words]]
        both = (columns.T @ columns).toarray()
        present = np.flatnonzero(both.diagonal())
        if len(present) < 2:
            raise ValueError("Coherence needs two words of each topic to occur in the corpus.")
        first, second = (present[side] for side in np.triu_indices(len(present), 1))
        joint, alone = both[first, second], both.diagonal()
        shares = np.clip(joint / holds.shape[0], 1e-300, 1 - 1e-12)
        npmi = np.log(alone[first] * alone[second] / holds.shape[0] ** 2) / np.log(shares) - 1
        npmi = np.select([joint == 0, joint == holds.shape[0]], [-1, 1], npmi)
        umass = np.log((joint + 1) / alone[first])
        rows.append((umass.mean(), npmi.mean(), len(words) - len(present)))
    return pd.DataFrame(rows, columns=["umass", "npmi", "absent"]).rename_axis("topic")


def h_score(topic_shares: ArrayLike) -> float:
    """Mean symmetric KL between texts with the same top topic, over that between the others.

    Lower is better. The sum of KL over all pairs of a set is n Σ p·log p − (Σ p)·(Σ log p), so no
    pair is visited. It is NaN unless there are pairs of both kinds.
    """
    shares = np.asarray(topic_shares, float)
    if not (shares > 0).all():
        raise ValueError("The H-score needs topic shares above 0.")

    def total(rows: np.ndarray) -> tuple[float, int]:
        logs, n = np.log(rows), len(rows)
        return n * (rows * logs).sum() - rows.sum(0) @ logs.sum(0), n * (n - 1)

    top = shares.argmax(axis=1)
    within = np.sum([total(shares[top == topic]) for topic in np.unique(top)], axis=0)
    between = total(shares) - within
    if not within[1] or not between[1]:
        return np.nan
    return float((within[0] / within[1]) / (between[0] / between[1]))
