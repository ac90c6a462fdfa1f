"""How a sentiment-topic model reads its input. All of it is kept with the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from opinionlab.corpus.biterms import biterms, count_biterms
from opinionlab.corpus.columns import require_no_missed_score, standardise
from opinionlab.corpus.language import false_negators, is_english, word_counts
from opinionlab.corpus.matching import Spelling, lexicon_report, word_polarities
from opinionlab.corpus.texts import are_token_lists
from opinionlab.corpus.tokens import STOP_WORDS, Tokens, from_counts, tokenize
from opinionlab.corpus.values import as_scores
from opinionlab.corpus.vocabulary import Documents
from opinionlab.estimators.memory import require_memory
from opinionlab.inference.ljst.problem import Floats

BYTES_PER_BITERM = 48  # While they are built.


@dataclass(frozen=True)
class Reader:
    """From texts to tokens, and from tokens to the units that get a topic and a sentiment.

    Attributes:
        columns: the terms of a count matrix's columns, if the fit was given one.
        pairs: whether the units are biterms.
        window: how far apart a biterm's words may stand; None for all pairs.
        phrases: whether a token may hold several words, as it may in a fit to token lists.
        inert: the words that take no part in negation. In models saved by version 0.1 it is None,
            which stands for the stop words.
    """

    stop_words: frozenset[str]
    negation: bool
    columns: list[str] | None
    pairs: bool
    window: int | None
    phrases: bool = True
    inert: frozenset[str] | None = None

    def adapt(self, texts: Any) -> tuple["Reader", Tokens]:
        """The reader that suits a training corpus, and the corpus's tokens."""
        texts = list(texts) if isinstance(texts, Iterator) else text_column(texts)
        phrases = is_count_matrix(texts) or are_token_lists(texts)
        reader = replace(self, phrases=phrases, inert=frozenset())
        tokens = reader.tokens(texts)
        counts = word_counts(tokens)
        if (inert := false_negators(counts)) and not is_english(counts):
            reader = replace(reader, inert=inert)
            tokens = reader.tokens(texts)
        return reader, tokens

    def tokens(self, texts: Any) -> Tokens:
        """The tokens of strings, token lists, a table's text column or a count matrix."""
        if not is_count_matrix(texts):
            return tokenize(
                text_column(texts),
                stop_words=self.stop_words,
                negation=self.negation,
                symbols=True,
                phrases=self.phrases,
                inert=self.stop_words if self.inert is None else self.inert,
            )
        if self.columns is None:
            raise ValueError("This model was fitted on texts, so it cannot read a count matrix.")
        if self.pairs and self.window is not None:
            raise ValueError("A count matrix has no word order: set window=None for all pairs.")
        return from_counts(texts, self.columns)

    def unit_counts(self, documents: Documents) -> np.ndarray:
        """[doc] how many units `units` would make."""
        return count_biterms(documents, self.window) if self.pairs else documents.lengths

    def units(self, documents: Documents) -> Documents:
        """Each document as [unit, 1 or 2] word numbers."""
        if not self.pairs:
            return Documents(documents.words[:, None], documents.starts)
        n_bytes = BYTES_PER_BITERM * int(self.unit_counts(documents).sum())
        require_memory(n_bytes, "choose a smaller window")
        return biterms(documents, self.window)


def is_count_matrix(texts: Any) -> bool:
    """Whether the input is [doc, term] counts."""
    is_dense = isinstance(texts, np.ndarray) and texts.ndim == 2 and texts.dtype.kind in "iuf"
    return is_dense or sparse.issparse(texts)


def text_column(texts: Any) -> Any:
    """A table's texts, or else the input as it is."""
    if isinstance(texts, pd.DataFrame):
        return standardise(texts, need=["text"], score=False, user=False, item=False)["text"]
    return texts


def row_index(texts: Any) -> pd.Index | None:
    """The row names that results should carry."""
    return texts.index if isinstance(texts, pd.Series | pd.DataFrame) else None


def column_terms(texts: Any, terms: Sequence[str] | None) -> list[str] | None:
    """The names of a count matrix's columns, which are their numbers unless given."""
    if is_count_matrix(texts):
        return list(map(str, range(texts.shape[1]) if terms is None else terms))
    if terms is not None:
        raise ValueError("terms names the columns of a count matrix, and these are texts.")
    return None


def stop_list(stop_words: Any) -> frozenset[str]:
    """The words that the setting `stop_words` stands for."""
    if isinstance(stop_words, str) and stop_words == "english":
        return STOP_WORDS
    if stop_words is None:
        return frozenset()
    if isinstance(stop_words, str) or not np.iterable(stop_words):
        raise ValueError(f'stop_words must be "english", None or a list, not {stop_words!r}.')
    return frozenset(map(str, stop_words))


def read_scores(texts: Any, scores: Any, n_docs: int) -> Floats:
    """[doc] the labels, NaN for none. A table brings its own score column."""
    if scores is None and isinstance(texts, pd.DataFrame):
        require_no_missed_score(texts)
        scores = standardise(texts, user=False, item=False).get("score")
    if scores is None:
        return np.full(n_docs, np.nan)
    if np.ndim(scores) != 1 or len(scores) != n_docs:
        raise ValueError(f"Give one score for each of the {n_docs:,} texts, with NaN for none.")
    return as_scores(scores)


def runs_backwards(polarity: Floats, documents: Documents, labels: Floats) -> bool:
    """Whether texts with more positive words clearly have lower labels, as with school grades."""
    known = ~np.isnan(labels)
    evidence = (documents.counts(len(polarity)) @ np.nan_to_num(polarity))[known]
    if known.sum() < 2:
        return False
    products = (evidence - evidence.mean()) * (labels[known] - labels[known].mean())
    return bool(products.sum() < -2 * np.sqrt(products @ products))  # Two standard errors.


def lexicon_words(
    lexicon: Any, vocabulary: list[str], tokens: Tokens, reader: Reader
) -> tuple[pd.DataFrame, pd.Series]:
    """What was found of the lexicon, and a polarity for each word that a new text is read for."""
    spelling = Spelling(reader.stop_words, reader.negation, reader.phrases)
    report = lexicon_report(lexicon, vocabulary, tokens, spelling)
    return report, word_polarities(report, vocabulary, reader.negation)
