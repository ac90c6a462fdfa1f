"""The distinct review-word pairs of a corpus, arranged for EM's kernel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Ints = NDArray[np.integer]

# Threads share out blocks of words. Their number never depends on the threads, so neither does
# the order of any sum. Each block has its own gradient for all users, which limits the number.
MAX_BLOCKS = 8
MIN_BLOCK_COST = 20_000
WORD_COST = 30  # A word's own K × L table takes about as long as this many pairs.


class Pairs(NamedTuple):
    """Pairs sorted by word, then item. Those of one word and one item form a *group*.

    Attributes:
        word_starts: [word + 1] where each word's groups start.
        group_items: [group] the item.
        group_starts: [group + 1] where each group's pairs start.
        reviews: [pair] the review.
        users: [pair] its author.
        counts: [pair] how often the word occurs in it.
        block_starts: [block + 1] where each block's words start.
    """

    word_starts: Ints
    group_items: Ints
    group_starts: Ints
    reviews: Ints
    users: Ints
    counts: Ints
    block_starts: Ints

    @property
    def n_blocks(self) -> int:
        """How many blocks there are."""
        return len(self.block_starts) - 1

    def words_of_block(self, block: int) -> slice:
        """Which words a block holds."""
        return slice(*self.block_starts[block : block + 2])

    def of_block(self, block: int) -> slice:
        """Which pairs a block holds."""
        return slice(*self.group_starts[self.word_starts[self.block_starts[block : block + 2]]])


def count_matrix(words: Ints, starts: Ints, n_words: int) -> sparse.csr_array:
    """[review, word] counts, in which a repeated word is still several entries."""
    ones = np.ones(len(words), dtype=np.int32)
    starts = starts.astype(sparse.get_index_dtype(maxval=len(words)))
    return sparse.csr_array((ones, words.copy(), starts), shape=(len(starts) - 1, n_words))


def group_pairs(users: Ints, items: Ints, words: Ints, starts: Ints, n_words: int) -> Pairs:
    """Sort and merge the tokens of checked reviews."""
    by_item = np.lexsort((users, items)).astype(np.int32)
    by_word = count_matrix(words, starts, n_words)[by_item].tocsc()
    by_word.sum_duplicates()
    reviews = by_item[by_word.indices]
    pair_items = items[reviews]
    opens_group = np.ones(len(reviews) + 1, dtype=bool)
    opens_group[1:-1] = pair_items[1:] != pair_items[:-1]
    opens_group[by_word.indptr] = True
    group_starts = np.flatnonzero(opens_group)
    return Pairs(
        word_starts=np.searchsorted(group_starts, by_word.indptr),
        group_items=pair_items[group_starts[:-1]],
        group_starts=group_starts,
        reviews=reviews,
        users=users[reviews],
        counts=by_word.data.astype(np.int32),
        block_starts=_cut_evenly(by_word.indptr + WORD_COST * np.arange(n_words + 1)),
    )


def _cut_evenly(cost_so_far: Ints) -> Ints:
    """Boundaries of blocks of about equal cost; a power of two of them, to suit most machines."""
    affordable = int(np.clip(cost_so_far[-1] // MIN_BLOCK_COST, 1, MAX_BLOCKS))
    n_blocks = 2 ** (affordable.bit_length() - 1)
    return np.unique(np.searchsorted(cost_so_far, np.linspace(0, cost_so_far[-1], n_blocks + 1)))
