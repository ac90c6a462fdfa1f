"""The choice of the words that get a number, and their numbering."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from opinionlab.corpus.documents import Documents
from opinionlab.corpus.tokens import Tokens


def select_vocabulary(tokens: Tokens, min_count: int = 1) -> list[str]:
    """The terms seen at least `min_count` times, most frequent first."""
    counts = np.bincount(tokens.words, minlength=len(tokens.terms))
    order = best_first(counts, tokens.terms)
    return [tokens.terms[term] for term in order[counts[order] >= max(min_count, 1)]]


def tfidf_vocabulary(tokens: Tokens, n_words: int) -> list[str]:
    """The terms with the highest Σ (1 + log tf) × log(reviews / df), summed over reviews.

    The paper does not define its "modified tf-idf"; this one is ours.
    """
    documents, n_terms = Documents(tokens.words, tokens.starts), len(tokens.terms)
    counts = documents.counts(n_terms)
    n_using = np.bincount(counts.indices, minlength=n_terms)
    used = np.flatnonzero(n_using)
    weights = np.bincount(counts.indices, 1 + np.log(counts.data), n_terms)[used]
    scores = weights * np.log(np.count_nonzero(documents.lengths) / n_using[used])
    terms = [tokens.terms[term] for term in used]
    return [terms[term] for term in best_first(scores, terms)[:n_words]]


def best_first(scores: np.ndarray, terms: Sequence[str]) -> np.ndarray:
    """The terms' order. Ties go by the alphabet: in corpus order they would spell out texts."""
    order = np.array(sorted(range(len(terms)), key=terms.__getitem__), dtype=np.intp)
    return order[np.argsort(-scores[order], kind="stable")]


def encode(tokens: Tokens, vocabulary: Sequence[str]) -> Documents:
    """Number the tokens by their place in the vocabulary, leaving out those that it lacks."""
    numbers = pd.Index(vocabulary, dtype=object).get_indexer(pd.Index(tokens.terms, dtype=object))
    words = numbers.astype(np.int32)[tokens.words]
    return Documents(words, tokens.starts).keep(words >= 0)
