"""Documents as word numbers, and the choice of the words that get a number."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

if TYPE_CHECKING:
    from opinionlab.corpus.tokens import Tokens


def starts_of(lengths: ArrayLike) -> NDArray[np.int64]:
    """Where each of these consecutive runs starts, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def ranges(firsts: NDArray[np.integer], lengths: NDArray[np.integer]) -> NDArray[np.int64]:
    """``arange(first, first + length)`` for each pair, end to end."""
    starts = starts_of(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)


class Documents(NamedTuple):
    """Documents laid end to end: number d is ``words[starts[d]:starts[d + 1]]``."""

    words: NDArray[np.int32]
    starts: NDArray[np.int64]

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The length of each document."""
        return np.diff(self.starts)

    def take(self, rows: ArrayLike) -> "Documents":
        """The documents that these row numbers, or this mask, pick."""
        rows = np.asarray(rows)
        lengths = self.lengths[rows]
        return Documents(self.words[ranges(self.starts[:-1][rows], lengths)], starts_of(lengths))

    def keep(self, mask: NDArray[np.bool_]) -> "Documents":
        """The same documents with only the tokens that the mask marks."""
        return Documents(self.words[mask], starts_of(mask)[self.starts])

    def fingerprints(self, seed: Any = 0) -> NDArray[np.uint64]:
        """[doc] random numbers that are equal for documents with the same words, in any order."""
        n_words = int(self.words.max(initial=0)) + 1
        codes = np.random.default_rng(seed).integers(2**64, size=n_words, dtype=np.uint64)
        return self.counts(n_words).astype(np.uint64) @ codes

    def counts(self, n_words: int) -> sparse.csr_array:
        """[doc, word] how often each document holds each word."""
        matrix = sparse.csr_array(
            (np.ones(len(self.words), np.int32), self.words, self.starts),
            shape=(len(self.starts) - 1, n_words),
            copy=True,
        )
        matrix.sum_duplicates()
        return matrix


def select_vocabulary(
    tokens: "Tokens", *, min_count: int = 1, max_words: int | None = None
) -> list[str]:
    """The terms seen at least `min_count` times, most frequent first."""
    counts = np.bincount(tokens.words, minlength=len(tokens.terms))
    order = np.argsort(-counts, kind="stable")[:max_words]
    return [tokens.terms[term] for term in order[counts[order] >= max(min_count, 1)]]


def encode(tokens: "Tokens", vocabulary: Sequence[str]) -> Documents:
    """Number the tokens by their place in the vocabulary, leaving out those that it lacks."""
    numbers = pd.Index(vocabulary, dtype=object).get_indexer(pd.Index(tokens.terms, dtype=object))
    words = numbers.astype(np.int32)[tokens.words]
    return Documents(words, tokens.starts).keep(words >= 0)
