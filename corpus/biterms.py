"""Pairs of words that stand near each other in a document."""

import numpy as np

from opinionlab.corpus.documents import Documents, ranges, starts_of


def count_biterms(documents: Documents, window: int | None) -> np.ndarray:
    """[doc] how many biterms `biterms` would make, found without making them."""
    lengths = documents.lengths
    reach = _reach(lengths, window)
    return reach * lengths - reach * (reach + 1) // 2 + (lengths == 1)


def biterms(documents: Documents, window: int | None) -> Documents:
    """Each document as [biterm, 2] word numbers.

    There is one biterm for each pair of positions at most `window` apart, or for every pair if
    `window` is None. So a pair of words that occurs twice counts twice, and a repeated word pairs
    with itself. A document of one word has no pair, and stands as the biterm of that word twice.
    """
    lengths = documents.lengths
    following = np.repeat(documents.starts[1:], lengths) - np.arange(len(documents.words)) - 1
    alone = np.repeat(lengths == 1, lengths)
    partners = _reach(following + 1, window) + alone
    pairs = np.empty((partners.sum(), 2), np.int32)
    pairs[:, 0] = np.repeat(documents.words, partners)
    pairs[:, 1] = documents.words[ranges(np.arange(len(alone)) + ~alone, partners)]
    return Documents(pairs, starts_of(partners)[documents.starts])


def _reach(lengths: np.ndarray, window: int | None) -> np.ndarray:
    """How many partners the first of so many tokens has."""
    if window is not None and window < 1:
        raise ValueError("window must be at least 1, or None for all pairs.")
    return np.clip(lengths - 1, 0, window)
