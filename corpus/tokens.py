"""From texts to tokens: all of them in order, or those that can form a topic."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.documents import Documents, ranges, starts_of
from opinionlab.corpus.grammar import grammar_of
from opinionlab.corpus.negation import NEGATED, negated
from opinionlab.corpus.splitting import COMMA, FULL_STOP, cut, normalise, split
from opinionlab.corpus.texts import Row, as_rows


class Tokens(NamedTuple):
    """Tokenised documents: `words` numbers the distinct `terms`, and `starts` parts documents."""

    terms: list[str]
    words: NDArray[np.int32]
    starts: NDArray[np.int64]

    def lists(self) -> list[list[str]]:
        """Each document as a list of strings."""
        flat = np.array(self.terms, dtype=object)[self.words].tolist()
        return [flat[a:b] for a, b in zip(self.starts[:-1], self.starts[1:], strict=True)]

    def rewrite(self, change: Callable[[str], str | None]) -> Tokens:
        """Replace each distinct term by ``change(term)``, dropping it where that is None."""
        numbers, terms = _number([change(term) for term in self.terms])
        words = numbers[self.words]
        return Tokens(terms, *Documents(words, self.starts).keep(words >= 0))


class Prose(NamedTuple):
    """Texts with every token in its place, stop words and punctuation too.

    Attributes:
        is_topical: [token] whether it is neither of those.
        is_ordered: False for rows of counts.
    """

    tokens: Tokens
    is_topical: NDArray[np.bool_]
    is_ordered: bool = True

    @property
    def documents(self) -> Documents:
        """The numbers of the terms."""
        return Documents(self.tokens.words, self.tokens.starts)

    @property
    def rows(self) -> NDArray[np.int32]:
        """[token] the number of its text."""
        lengths = self.documents.lengths
        return np.arange(len(lengths), dtype=np.int32).repeat(lengths)

    @property
    def is_word(self) -> NDArray[np.bool_]:
        """[token] whether it is more than a full stop or a comma."""
        return self.each(lambda term: term not in (FULL_STOP, COMMA))

    def topical(self) -> Tokens:
        """The tokens that can form a topic."""
        return _in_use(self.tokens.terms, *self.documents.keep(self.is_topical))

    def take(self, rows: Any) -> Prose:
        """The texts that these row numbers, or this mask, pick."""
        lengths = self.documents.lengths[rows]
        places = ranges(self.tokens.starts[:-1][rows], lengths)
        tokens = _in_use(self.tokens.terms, self.tokens.words[places], starts_of(lengths))
        return Prose(tokens, self.is_topical[places], self.is_ordered)

    def each(self, value: Callable[[str], Any], dtype: Any = bool) -> NDArray:
        """[token] a function of its term."""
        return np.array([value(term) for term in self.tokens.terms], dtype)[self.tokens.words]


def read_prose(
    texts: Iterable[Any],
    *,
    stop_words: Collection[str] = frozenset(),
    fillers: Collection[str] = frozenset(),
    language: str | None = "en",
    negation: bool = False,
    symbols: bool = False,
    phrases: bool = True,
    inert: Collection[str] = frozenset(),
) -> Prose:
    """Lower-case and split texts. Token lists stay as they are; a missing text is empty.

    Args:
        texts: strings, lists of sentences, or lists of tokens.
        stop_words: words that form no topic. A negator among them still negates.
        fillers: more such words, which a negation marks where it would pass over a stop word.
        language: the code of the grammar, or None for none.
        negation: write "not_good" for "good" near a negator in its clause.
        symbols: keep emoticons, emoji, "!" and "?".
        phrases: whether a token may hold several words; see `as_rows`.
        inert: words that neither begin nor end a negation.
    """
    stop_words, inert = frozenset(map(normalise, stop_words)), frozenset(map(normalise, inert))
    grammar, rows = grammar_of(language), as_rows(texts, phrases)
    minor = {*fillers, FULL_STOP, COMMA}

    def is_stop(term: str) -> bool:
        by_form = bool(stop_words) and term not in grammar.opinion and grammar.is_particle(term)
        return term in stop_words or by_form

    def read(strings: list[str]) -> Tokens:
        pieces = Tokens(*cut(strings))
        terms, words, starts = _expand(pieces, [split(p, symbols, language) for p in pieces.terms])
        if not negation:
            return Tokens(terms, words, starts)
        masks = (np.array([*map(test, terms)], bool) for test in (is_stop, inert.__contains__))
        is_negated = negated(terms, Documents(words, starts), grammar, *masks)
        marked, which = np.unique(words[is_negated], return_inverse=True)
        words[is_negated] = len(terms) + which
        return Tokens(terms + [NEGATED + terms[term] for term in marked], words, starts)

    prose = Prose(read_rows(rows, read), np.zeros(0, bool))
    is_minor = prose.each(lambda term: is_stop(term) or term.removeprefix(NEGATED) in minor)
    is_given = np.array([not isinstance(row, str) for row in rows]).repeat(prose.documents.lengths)
    return prose._replace(is_topical=is_given | ~is_minor)


def tokenize(texts: Iterable[Any], **options: Any) -> Tokens:
    """The topical tokens of `read_prose`, which has the options."""
    return read_prose(texts, **options).topical()


def read_rows(rows: list[Row], read: Callable[[list[str]], Tokens]) -> Tokens:
    """The tokens that `read` finds in the rows that are strings, and the others' own."""
    strings = [row for row in rows if isinstance(row, str)]
    if len(strings) == len(rows):
        return read(strings)
    lists = [row for row in rows if not isinstance(row, str)]
    words, terms = _number(list(chain.from_iterable(lists)))
    given = Tokens(list(map(str, terms)), words, starts_of([len(row) for row in lists]))
    if not strings:
        return given
    found = read(strings)
    both = Documents(
        np.concatenate([given.words, found.words + len(terms)]),
        np.concatenate([given.starts[:-1], found.starts + len(words)]),
    )
    places = np.argsort([isinstance(row, str) for row in rows], kind="stable").argsort()
    return Tokens(given.terms + found.terms, *both.take(places)).rewrite(str)


def from_counts(matrix: Any, terms: Sequence[str] | None = None) -> Tokens:
    """Tokens from a [doc, term] matrix of counts. Unnamed terms go by their column numbers."""
    counts = sparse.csr_array(matrix).sorted_indices()
    if not (
        np.isfinite(counts.data) & (counts.data >= 0) & (counts.data == counts.data.round())
    ).all():
        raise ValueError("A count matrix must hold whole numbers from 0 up, not tf-idf weights.")
    names = [str(term) for term in (range(counts.shape[1]) if terms is None else terms)]
    if len(set(names)) != counts.shape[1] or len(names) != counts.shape[1]:
        raise ValueError(f"The matrix needs {counts.shape[1]} distinct terms, one for each column.")
    repeats = counts.data.astype(np.int64)
    words = np.repeat(counts.indices, repeats).astype(np.int32)
    return Tokens(names, words, starts_of(repeats)[counts.indptr])


def _in_use(terms: list[str], words: NDArray[np.int32], starts: NDArray[np.int64]) -> Tokens:
    """These tokens, without the terms that none of them is."""
    is_used = np.bincount(words, minlength=len(terms)) > 0
    return Tokens([*compress(terms, is_used)], (is_used.cumsum(dtype=np.int32) - 1)[words], starts)


def _number(terms: list[Any]) -> tuple[NDArray[np.int32], list[str]]:
    numbers, distinct = pd.factorize(np.array(terms, dtype=object))
    return numbers.astype(np.int32), distinct.tolist()


def _expand(pieces: Tokens, parts: list[list[str]]) -> Tokens:
    """Replace each piece by the terms that it splits into."""
    numbers, terms = _number(list(chain.from_iterable(parts)))
    part_starts = starts_of([len(part) for part in parts])
    lengths = np.diff(part_starts)[pieces.words]
    words = numbers[ranges(part_starts[pieces.words], lengths)]
    return Tokens(terms, words, starts_of(lengths)[pieces.starts])
