"""Documents as word numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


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

    def take(self, rows: ArrayLike) -> Documents:
        """The documents that these row numbers, or this mask, pick."""
        rows = np.asarray(rows)
        lengths = self.lengths[rows]
        return Documents(self.words[ranges(self.starts[:-1][rows], lengths)], starts_of(lengths))

    def keep(self, mask: NDArray[np.bool_]) -> Documents:
        """The same documents with only the tokens that the mask marks."""
        return Documents(self.words[mask], starts_of(mask)[self.starts])

    def counts(self, n_words: int) -> sparse.csr_array:
        """[doc, word] how often each document holds each word."""
        matrix = sparse.csr_array(
            (np.ones(len(self.words), np.int32), self.words, self.starts),
            shape=(len(self.starts) - 1, n_words),
            copy=True,
        )
        matrix.sum_duplicates()
        return matrix
