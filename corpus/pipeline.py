"""From texts to numbers, as a fit has settled it; and when two texts count as the same."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.biterms import biterms, count_biterms
from opinionlab.corpus.columns import standardise
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.language import language_of
from opinionlab.corpus.memory import require_memory
from opinionlab.corpus.splitting import normalise
from opinionlab.corpus.stop_words import FILLERS, MARKS, STOP_WORDS, stop_list
from opinionlab.corpus.texts import are_token_lists
from opinionlab.corpus.tokens import Prose, Tokens, from_counts, read_prose, tokenize
from opinionlab.corpus.vocabulary import encode

BYTES_PER_BITERM = 48  # While they are built.
MIN_TEXTS, MANY_TEXTS = 3, 200


@dataclass(frozen=True)
class Pipeline:
    """Texts to tokens, tokens to word numbers, and those to the units that a model explains.

    Attributes:
        reader: gives the tokens: a `Reader`, or TLCM's `Cleaner`.
        unseen: words that the fit never saw, but a lexicon knows. Their numbers follow the others'.
        pairs: whether the units are biterms.
        window: how far apart a biterm's words may stand; None for all pairs.
        rare: [word] whether too few texts hold it for it to describe anything, if that is known.
    """

    reader: Any
    vocabulary: list[str]
    unseen: list[str] = field(default_factory=list)
    pairs: bool = False
    window: int | None = None
    rare: NDArray[np.bool_] | None = field(default=None, compare=False)

    def documents(self, texts: Any) -> Documents:
        """Each text's known words."""
        self.require_order(texts)
        return self.encode(self.reader(texts))

    def encode(self, tokens: Tokens) -> Documents:
        """The same, of texts that have been read."""
        return encode(tokens, self.vocabulary + self.unseen)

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

    The others are as in `read_prose`.
    """

    stop_words: frozenset[str]
    negation: bool
    columns: list[str] | None = None
    phrases: bool = True
    language: str | None = "en"
    fillers: frozenset[str] = frozenset()
    inert: frozenset[str] = frozenset()

    def __call__(self, texts: Any) -> Tokens:
        """The tokens of each text that can form a topic."""
        return self.prose(texts).topical()

    def prose(self, texts: Any) -> Prose:
        """All tokens of each text."""
        if not is_count_matrix(texts):
            options = {name: value for name, value in vars(self).items() if name != "columns"}
            return read_prose(text_column(texts), symbols=True, **options)
        if self.columns is None:
            raise ValueError("This model was fitted on texts, so it cannot read a count matrix.")
        tokens = from_counts(texts, self.columns)
        return Prose(tokens, np.ones(len(tokens.words), bool), is_ordered=False)


def reader_for(
    texts: Any,
    terms: Sequence[str] | None,
    language: Any,
    stop_words: Any,
    negation: bool,
    wanted: Iterable[str] = (),
) -> Reader:
    """The reader that these settings give for a corpus. Our own stop lists spare `wanted` words."""
    is_counts = is_count_matrix(texts)
    if terms is not None and not is_counts:
        raise ValueError("terms names the columns of a count matrix, and these are texts.")
    language = language_of(language, [""] if is_counts else text_column(texts))
    listed, fillers = stop_list(stop_words, STOP_WORDS, language), frozenset[str]()
    if isinstance(stop_words, str) and stop_words == "auto" and language:
        spared = set(map(normalise, wanted))
        listed, fillers = listed - spared, (FILLERS if language == "en" else fillers) | MARKS
        fillers -= spared
    reader = Reader(listed, negation, language=language, fillers=fillers)
    if is_counts:
        columns = range(texts.shape[1]) if terms is None else terms
        return replace(reader, columns=list(map(str, columns)))
    return replace(reader, phrases=are_token_lists(text_column(texts)))


def duplicates(documents: Documents) -> NDArray[np.intp]:
    """[doc] one number for documents with the same words, each as often, in any order.

    An empty document is nobody's duplicate.
    """
    n_words = int(documents.words.max(initial=0)) + 1
    codes = np.random.default_rng(0).integers(2**64, size=n_words, dtype=np.uint64)
    sums = documents.counts(n_words).astype(np.uint64) @ codes
    return pd.factorize(np.where(documents.lengths, sums, np.arange(len(sums), dtype=np.uint64)))[0]


def equal_texts(prose: Prose) -> NDArray[np.intp]:
    """`duplicates` by all the words of each text, stop words too."""
    return duplicates(prose.documents.keep(prose.is_word))


def rare_words(documents: Documents, copies: NDArray[np.intp], n_words: int) -> NDArray[np.bool_]:
    """[word] whether it rests on one or two of many texts, given [doc] their `duplicates`."""
    firsts = np.unique(copies, return_index=True)[1]
    n_texts = np.bincount(documents.take(firsts).counts(n_words).indices, minlength=n_words)
    return (n_texts < MIN_TEXTS) & (len(firsts) >= MANY_TEXTS)


def duplicate_texts(texts: Iterable[Any]) -> NDArray[np.intp]:
    """`duplicates` by all the words of each text, or by its emoji and marks if it has no word."""
    tokens = tokenize(texts, symbols=True)
    documents = Documents(tokens.words, tokens.starts)
    is_word = np.array([term[:1].isalnum() for term in tokens.terms], dtype=bool)[tokens.words]
    wordless = np.repeat(documents.keep(is_word).lengths == 0, documents.lengths)
    return duplicates(documents.keep(is_word | wordless))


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
