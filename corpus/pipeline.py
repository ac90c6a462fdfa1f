"""From texts to numbers, as a fit has settled it; and when two texts count as the same."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.biterms import biterms, count_biterms
from opinionlab.corpus.columns import standardise
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.language import false_negators, is_english, word_counts
from opinionlab.corpus.memory import require_memory
from opinionlab.corpus.texts import are_token_lists
from opinionlab.corpus.tokens import Tokens, from_counts, tokenize
from opinionlab.corpus.vocabulary import encode

BYTES_PER_BITERM = 48  # While they are built.


@dataclass(frozen=True)
class Pipeline:
    """Texts to tokens, tokens to word numbers, and those to the units that a model explains.

    Attributes:
        reader: gives the tokens: a `Reader`, or TLCM's `Cleaner`.
        unseen: words that the fit never saw, but a lexicon knows. Their numbers follow the others'.
        pairs: whether the units are biterms.
        window: how far apart a biterm's words may stand; None for all pairs.
    """

    reader: Callable[[Any], Tokens]
    vocabulary: list[str]
    unseen: list[str] = field(default_factory=list)
    pairs: bool = False
    window: int | None = None

    def documents(self, texts: Any) -> Documents:
        """Each text's known words."""
        self.require_order(texts)
        return encode(self.reader(texts), self.vocabulary + self.unseen)

    def require_order(self, texts: Any) -> None:
        """Refuse counts, if the order of the words matters."""
        if self.window is not None and is_count_matrix(texts):
            raise ValueError("A count matrix has no word order: set window=None for all pairs.")

    def unit_counts(self, documents: Documents) -> NDArray[np.int64]:
        """[doc] how many units `units` would make."""
        return count_biterms(documents, self.window) if self.pairs else documents.lengths

    def units(self, documents: Documents) -> Documents:
        """Each document as [unit, 1 or 2] word numbers."""
        if not self.pairs:
            return Documents(documents.words[:, None], documents.starts)
        n_bytes = BYTES_PER_BITERM * int(self.unit_counts(documents).sum())
        require_memory(n_bytes, "choose a smaller window")
        return biterms(documents, self.window)


@dataclass(frozen=True)
class Reader:
    """The tokens that carry opinion: of strings, token lists, a table's texts or a count matrix.

    Attributes:
        columns: the terms of a count matrix's columns, if the fit was given one.
        phrases: whether a token may hold several words, as it may in a fit to token lists.
        inert: the words that take no part in negation, though they would in English.
    """

    stop_words: frozenset[str]
    negation: bool
    columns: list[str] | None = None
    phrases: bool = True
    inert: frozenset[str] = frozenset()

    def __call__(self, texts: Any) -> Tokens:
        """The tokens of each text."""
        if not is_count_matrix(texts):
            options = {"negation": self.negation, "phrases": self.phrases, "symbols": True}
            texts = text_column(texts)
            return tokenize(texts, stop_words=self.stop_words, inert=self.inert, **options)
        if self.columns is None:
            raise ValueError("This model was fitted on texts, so it cannot read a count matrix.")
        return from_counts(texts, self.columns)

    def adapt(self, texts: Any, terms: Sequence[str] | None) -> tuple[Reader, Tokens]:
        """The reader that suits a training corpus, and the corpus's tokens."""
        if is_count_matrix(texts):
            columns = list(map(str, range(texts.shape[1]) if terms is None else terms))
            return replace(self, columns=columns), from_counts(texts, columns)
        if terms is not None:
            raise ValueError("terms names the columns of a count matrix, and these are texts.")
        texts = list(texts) if isinstance(texts, Iterator) else text_column(texts)
        reader = replace(self, phrases=are_token_lists(texts))
        tokens = reader(texts)
        counts = word_counts(tokens)
        if (inert := false_negators(counts)) and not is_english(counts):
            reader = replace(reader, inert=inert)
            tokens = reader(texts)
        return reader, tokens


def duplicates(documents: Documents) -> NDArray[np.intp]:
    """[doc] one number for documents with the same words, each as often, in any order.

    An empty document is nobody's duplicate.
    """
    n_words = int(documents.words.max(initial=0)) + 1
    codes = np.random.default_rng(0).integers(2**64, size=n_words, dtype=np.uint64)
    sums = documents.counts(n_words).astype(np.uint64) @ codes
    return pd.factorize(np.where(documents.lengths, sums, np.arange(len(sums), dtype=np.uint64)))[0]


def duplicate_texts(texts: Iterable[Any]) -> NDArray[np.intp]:
    """`duplicates` by all the words of each text, or by its emoji and marks if it has no word."""
    tokens = tokenize(texts, symbols=True)
    documents = Documents(tokens.words, tokens.starts)
    is_word = np.array([term[:1].isalnum() for term in tokens.terms], dtype=bool)[tokens.words]
    wordless = np.repeat(documents.keep(is_word).lengths == 0, documents.lengths)
    return duplicates(documents.keep(is_word | wordless))


def stop_list(stop_words: Any, english: frozenset[str], language: str | None) -> frozenset[str]:
    """The words that the setting `stop_words` stands for, given a family's list for English."""
    if stop_words is None:
        return frozenset()
    if isinstance(stop_words, str) and stop_words in ("auto", "english"):
        return english if stop_words == "english" or language == "en" else frozenset()
    if isinstance(stop_words, str) or not np.iterable(stop_words):
        raise ValueError(
            f'stop_words must be "auto", "english", None or a list, not {stop_words!r}.'
        )
    return frozenset(map(str, stop_words))


def is_count_matrix(texts: Any) -> bool:
    """Whether the input is [doc, term] counts."""
    is_dense = isinstance(texts, np.ndarray) and texts.ndim == 2 and texts.dtype.kind in "iuf"
    return is_dense or sparse.issparse(texts)


def text_column(texts: Any) -> Any:
    """A table's texts, or else the input as it is."""
    if isinstance(texts, pd.DataFrame):
        return standardise(texts, need=["text"], score=False, user=False, item=False)["text"]
    return texts


def row_index(rows: Any) -> pd.Index | None:
    """The row names that results and messages should carry."""
    return rows.index if isinstance(rows, pd.Series | pd.DataFrame) else None
