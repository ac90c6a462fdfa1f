"""Tables that people read topics by: top words and typical texts."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from opinionlab.corpus.documents import Documents
from opinionlab.corpus.texts import LISTS

Floats = NDArray[np.float64]

N_CHARACTERISTIC = 30


def top_words(
    counts: Floats, vocabulary: Sequence[str], n_words: int, relevance: float, rare: Any = None
) -> pd.DataFrame:
    """For each row of [row, word] counts, the words with the highest p(w | row) / p(w)^(1 − λ).

    λ is `relevance`. [word] `rare` ones are left out. A row with too few is padded with "".
    """
    if not isinstance(n_words, Integral) or n_words < 1 or not 0 <= relevance <= 1:
        raise ValueError("n_words must be at least 1, and relevance must lie between 0 and 1.")
    counts = counts if rare is None else counts * ~rare
    best = _ranked(counts, relevance)[:, :n_words]
    used = np.take_along_axis(counts, best, axis=1) > 0
    words = np.where(used, np.array(vocabulary, dtype=object)[best], "")
    return pd.DataFrame(words, columns=pd.RangeIndex(1, best.shape[1] + 1, name="rank"))


def joined(words: pd.DataFrame) -> list[str]:
    """Each row of `top_words` as one string."""
    return [" ".join(filter(None, row)) for row in words.to_numpy()]


def typicality(documents: Documents, counts: Floats) -> Floats:
    """[doc, row] about the share of a document's words that characterise each row of counts."""
    marks = np.zeros_like(counts)
    np.put_along_axis(marks, _ranked(counts, 0.4)[:, :N_CHARACTERISTIC], 1, axis=1)
    holds = documents.keep(documents.words < counts.shape[1]).counts(counts.shape[1]).sign()
    return (holds @ marks.T + 0.1) / (documents.lengths[:, None] + 10)


def typical_documents(
    merit: pd.DataFrame,
    shares: pd.DataFrame,
    texts: Sequence[Any],
    n_documents: int,
    copies: NDArray[np.integer],
) -> pd.DataFrame:
    """For each column of [text, topic] `merit`, the best texts that are no `copies`."""
    if not isinstance(n_documents, Integral) or n_documents < 1:
        raise ValueError(f"The number of texts must be at least 1, not {n_documents!r}.")
    rows = []
    for topic, column in merit.items():
        seen: set[int] = set()
        for row in np.argsort(-column.to_numpy(), kind="stable"):
            if len(seen) == n_documents:
                break
            parts = texts[row] if isinstance(texts[row], LISTS) else [texts[row]]
            text = " ".join(part for part in parts if isinstance(part, str))
            if text.strip() and copies[row] not in seen:
                seen.add(copies[row])
                rows.append((topic, merit.index[row], shares[topic].iloc[row], text))
    return pd.DataFrame(rows, columns=[merit.columns.name, "row", "share", "text"])


def _ranked(counts: Floats, relevance: float) -> NDArray[np.intp]:
    merit = counts / np.maximum(counts.sum(axis=0), 1e-300) ** (1 - relevance)
    return np.argsort(-merit, axis=1, kind="stable")
