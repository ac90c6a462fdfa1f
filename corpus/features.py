"""What a regression on the wording sees: words, pairs of neighbours, and pieces of both.

A feature is known by a number made of CRC-32 checksums, so no string of a text is kept.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.negation import NEGATED
from opinionlab.corpus.splitting import is_unspaced
from opinionlab.corpus.tokens import Prose

PIECE = 5  # Letters, with a mark at each end of the word. Unspaced scripts have pieces of 1 to 3.
MAX_LETTERS = 40  # Of a word that is cut into pieces.
PAIR_SIZE, PIECE_SIZE = 0.7, 0.5  # Beside a word's own feature.
Keys = NDArray[np.uint64]


class Features(NamedTuple):
    """A *gram* is a distinct word or pair. Each has several features.

    Attributes:
        keys: [feature] sorted.
        parts: [gram, feature] sizes. The first grams are the terms, in their order.
        places, grams: [occurrence] the token at which a gram begins, and the gram.
        rows: [occurrence] its text.
        lengths: [text] its tokens, punctuation apart.
    """

    keys: Keys
    parts: sparse.csr_array
    places: NDArray[np.integer]
    grams: NDArray[np.integer]
    rows: NDArray[np.integer]
    lengths: NDArray[np.integer]

    def counts(self) -> sparse.csr_array:
        """[text, gram] how often each text holds each gram."""
        shape = len(self.lengths), self.parts.shape[0]
        return sparse.csr_array((np.ones(len(self.rows)), (self.rows, self.grams)), shape)


def features(prose: Prose) -> Features:
    """Those of some texts. No pair spans a punctuation mark."""
    (terms, words, _), rows, is_word = prose.tokens, prose.rows, prose.is_word
    singles = np.flatnonzero(is_word)
    firsts = np.flatnonzero(is_word[:-1] & is_word[1:] & (np.diff(rows) == 0) & prose.is_ordered)
    pairs, distinct = pd.factorize(words[firsts].astype(np.int64) * len(terms) + words[firsts + 1])
    left, right = np.divmod(distinct, max(len(terms), 1))

    own, pieces = keys_of(terms), list(map(_pieces, terms))
    owners = np.arange(len(terms)).repeat([len(each) for each in pieces])
    entries = [
        (np.arange(len(terms)), own, 1.0),
        (owners, keys_of([piece for each in pieces for piece in each]), PIECE_SIZE),
        (len(terms) + np.arange(len(left)), own[left] << 32 | own[right], PAIR_SIZE),
    ]
    unspaced = np.array([is_unspaced(term[-1:]) for term in terms], bool)
    if len(joined := np.flatnonzero(unspaced[left] & unspaced[right])):
        for before, after in ((1, 1), (1, 2), (2, 1)):  # Pieces across the two words.
            ends = keys_of([f"{before}{term[-before:]}" for term in terms])
            starts = keys_of([f"{after}{term.removeprefix(NEGATED)[:after]}" for term in terms])
            keys = ends[left[joined]] << 32 | starts[right[joined]]
            entries.append((len(terms) + joined, keys, PIECE_SIZE))
    keys, columns = np.unique(np.concatenate([e[1] for e in entries]), return_inverse=True)
    sizes = np.concatenate([np.full(len(grams), size) for grams, _, size in entries])
    indices = np.concatenate([e[0] for e in entries]), columns
    parts = sparse.csr_array((sizes, indices), (len(terms) + len(left), len(keys)))
    places, grams = np.append(singles, firsts), np.append(words[singles], len(terms) + pairs)
    lengths = prose.documents.keep(is_word).lengths
    return Features(keys, parts, places, grams, rows[places], lengths)


def keys_of(strings: list[str]) -> Keys:
    """The key of each, such as a word's own feature."""
    return np.array([crc32(each.encode(errors="replace")) for each in strings], np.uint64)


def _pieces(term: str) -> list[str]:
    word = term.removeprefix(NEGATED)[:MAX_LETTERS]
    kind = " -" if term.startswith(NEGATED) else " +"
    word, sizes = (word, (1, 2, 3)) if is_unspaced(word[:1]) else (f"<{word}>", (PIECE,))
    return [kind + word[i : i + size] for size in sizes for i in range(len(word) - size + 1)]
