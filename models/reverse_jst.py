"""Reverse JST, a baseline of the LJST paper."""

import numpy as np

from opinionlab.models.ljst import ljst
from opinionlab.models.shared import Floats, Ints


def reverse_jst(
    docs: Ints,
    n_docs: int,
    topic_prior: Floats,
    sentiment_prior: Floats,
    word_prior: Floats,
    words: Ints | None = None,
) -> None:
    """LJST without labels: all documents share one `sentiment_prior` [sentiment]."""
    ljst(docs, topic_prior, np.tile(sentiment_prior, (n_docs, 1)), word_prior, words)
