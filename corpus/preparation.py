"""Reviews made ready for TLCM, as in section IV-A of its paper."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy import simplemma
lazy from simplemma.strategies import DEFAULT_DICTIONARY_FACTORY

from opinionlab.corpus.documents import Documents, starts_of
from opinionlab.corpus.grammar import grammar_of
from opinionlab.corpus.language import has_dictionary
from opinionlab.corpus.stop_words import FUNCTION_WORDS
from opinionlab.corpus.texts import as_rows
from opinionlab.corpus.tokens import Tokens, read_rows, tokenize
from opinionlab.corpus.vocabulary import encode, tfidf_vocabulary

# The dictionary knows about 97% of the words of English reviews, and 20–30% of those of German,
# French, Spanish or Italian ones. A review below this share is taken to be in another language.
MIN_KNOWN_SHARE = 0.6
_LEMMA_CORRECTIONS = {"playe": "play"}  # simplemma's lemma for "playing" is an old spelling.


@dataclass(frozen=True)
class Cleaner:
    """Steps (a) to (e): the length cap, lower case, stop words, the dictionary filter and lemmas.

    Token lists are taken as they are. A review in another language keeps all its words.

    Attributes:
        max_length: how many of a review's words to read, or None for all.
        language: its code, or None. The filter and the lemmas need a dictionary of simplemma's.
        stop_words: words to leave out.
        phrases: whether a token may hold several words; `are_token_lists` tells it for a corpus.
        lemmas: the forms that count, and their lemmas, once `settled` has fixed them.
    """

    max_length: int | None = 300
    language: str | None = "en"
    stop_words: frozenset[str] = FUNCTION_WORDS
    phrases: bool = True
    lemmas: dict[str, str] | None = None

    def __post_init__(self) -> None:
        if self.max_length is not None:
            _require_count(self.max_length, "max_length")

    def __call__(self, texts: Iterable[Any]) -> Tokens:
        """The words of each text."""
        return read_rows(as_rows(texts, self.phrases), self._clean)

    def settled(self, vocabulary: list[str]) -> Cleaner:
        """A cleaner that finds the same words of the vocabulary under any other simplemma.

        It lists all their forms in the dictionary, and so tells no more than the vocabulary does.
        """
        if self.phrases or self.language is None:
            return self
        if not has_dictionary(self.language):
            return replace(self, lemmas={})
        wanted, (forms, lemmas) = {*vocabulary, *self.stop_words}, _dictionary(self.language)
        near = forms.filter(pc.is_in(lemmas, pa.array([*wanted, *_LEMMA_CORRECTIONS]))).to_pylist()
        found = {form: _lemma(form, self.language) for form in sorted({*near, *wanted})}
        return replace(self, lemmas={f: w for f, w in found.items() if w and w in wanted})

    def _clean(self, texts: list[str]) -> Tokens:
        tokens = tokenize(texts, language=self.language)
        if self.max_length is not None:
            tokens = _first_words(tokens, self.max_length)
        stop_words = {word.lower() for word in self.stop_words}
        if stop_words:
            stop_words |= set(filter(grammar_of(self.language).is_particle, tokens.terms))
        is_listed = self.language is not None and has_dictionary(self.language)
        if not (is_listed if self.lemmas is None else self.lemmas):
            return tokens.rewrite(lambda term: None if term in stop_words else term)
        bare = [_bare(term, str(self.language)) for term in tokens.terms]
        lemmas = now = [_lemma(term, str(self.language)) if is_listed else None for term in bare]
        if self.lemmas:
            lemmas = [self.lemmas.get(term) for term in bare]
        foreign = _in_foreign_review(tokens, np.array([*map(any, zip(lemmas, now, strict=True))]))
        # Each term is listed twice: as its lemma, and as it stands for foreign reviews.
        forms = [
            None if term in stop_words else lemma
            for term, lemma in zip(tokens.terms, lemmas, strict=True)
        ]
        words = tokens.words + np.int32(len(forms)) * foreign
        both = Tokens([form or "" for form in forms] + tokens.terms, words, tokens.starts)
        return both.rewrite(lambda term: term if term and term not in stop_words else None)


class Prepared(NamedTuple):
    """A table ready for fitting.

    Attributes:
        rows: the positions of the rows that have a user and an item and lie in the k-core.
        documents: their words. A review whose text was dropped stays, empty, for its score.
        vocabulary: the words, best first.
        report: the reviews, users and items left after each step, as in the paper's Table I.
        dropped: each row whose text is not used, and why.
    """

    rows: NDArray[np.intp]
    documents: Documents
    vocabulary: list[str]
    report: pd.DataFrame
    dropped: pd.DataFrame


def prepare(table: pd.DataFrame, cleaner: Cleaner, n_words: int, min_reviews: int) -> Prepared:
    """Run every step on a table with columns user, item and text."""
    _require_count(n_words, "n_words")
    _require_count(min_reviews, "min_reviews")
    users, items = pd.factorize(table["user"])[0], pd.factorize(table["item"])[0]
    left, steps, dropped = np.ones(len(table), dtype=bool), [], []

    def keep(mask: NDArray[np.bool_], step: str, reason: str) -> None:
        dropped.append(pd.DataFrame({"row": np.flatnonzero(left & ~mask), "reason": reason}))
        left[~mask] = False
        if not left.any():
            raise ValueError(f"No review is left to fit: the last were dropped for {reason}.")
        sizes = (len(np.unique(owners[left & (owners >= 0)])) for owners in (users, items))
        steps.append((step, int(left.sum()), *sizes))

    keep(left, "read", "the table being empty")
    keep((users >= 0) & (items >= 0), "with user and item", "no user or no item")
    if min_reviews > 1:
        reason = f"a user or item with fewer than {min_reviews} reviews"
        keep(k_core(users, items, min_reviews), f"in the {min_reviews}-core", reason)
    rows, tokens = np.flatnonzero(left), cleaner(table["text"].tolist())
    keep(np.diff(tokens.starts) > 1, "with two words or more", "fewer than two usable words")
    usable = Documents(tokens.words, tokens.starts).keep(np.repeat(left, np.diff(tokens.starts)))
    tokens = Tokens(tokens.terms, *usable)
    vocabulary = tfidf_vocabulary(tokens, n_words)
    documents = encode(tokens, vocabulary)
    keep(documents.lengths > 0, "with a vocabulary word", "no word of the vocabulary")
    report = pd.DataFrame(steps, columns=["step", "reviews", "users", "items"])
    named = pd.concat(dropped).sort_values("row", ignore_index=True)
    return Prepared(rows, documents.take(rows), vocabulary, report, named)


def k_core(users: NDArray[np.intp], items: NDArray[np.intp], k: int) -> NDArray[np.bool_]:
    """Which rows form the largest set in which each user and item has k rows. -1 is no id."""
    rows = np.flatnonzero((users >= 0) & (items >= 0))
    while True:
        enough = [np.bincount(owners[rows])[owners[rows]] >= k for owners in (users, items)]
        if np.all(enough):
            return np.isin(np.arange(len(users)), rows)
        rows = rows[enough[0] & enough[1]]


def _first_words(tokens: Tokens, max_length: int) -> Tokens:
    lengths = np.diff(tokens.starts)
    kept = np.minimum(lengths, max_length)
    runs = np.column_stack([kept, lengths - kept]).ravel()
    mask = np.repeat(np.tile([True, False], len(kept)), runs)
    return Tokens(tokens.terms, tokens.words[mask], starts_of(kept))


@cache
def _dictionary(language: str) -> tuple[pa.Array, pa.Array]:
    """simplemma's forms and their lemmas, in lower case."""
    entries = DEFAULT_DICTIONARY_FACTORY.get_dictionary(language)
    forms, lemmas = (pc.utf8_lower(pa.array([*part])) for part in (entries, entries.values()))
    return forms, pc.utf8_rtrim(lemmas, ".")


def _bare(term: str, language: str) -> str:
    """The term without an English 's or 'll."""
    return term.partition("'")[0] if language == "en" and not term.endswith("n't") else term


def _lemma(term: str, language: str) -> str | None:
    """The term's lemma, or None if the dictionary lacks it."""
    if not term or not simplemma.is_known(term, language) or any(map(str.isdigit, term)):
        return None
    lemma = simplemma.lemmatize(term, language).lower().rstrip(".")
    return _LEMMA_CORRECTIONS.get(lemma, lemma)


def _in_foreign_review(tokens: Tokens, known: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[token] whether too little of its review is among the ``known`` [term]."""
    lengths = np.diff(tokens.starts)
    n_known = Documents(tokens.words, tokens.starts).keep(known.astype(bool)[tokens.words]).lengths
    return np.repeat(n_known < MIN_KNOWN_SHARE * lengths, lengths)


def _require_count(value: Any, name: str) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")
