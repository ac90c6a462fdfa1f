"""Which tokens a negator turns round."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from opinionlab.corpus.documents import Documents
from opinionlab.corpus.grammar import Grammar

NEGATED = "not_"  # Put before a negated word, in every language.


def negated(
    terms: Sequence[str],
    documents: Documents,
    grammar: Grammar,
    is_stop: NDArray[np.bool_],
    is_inert: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """[token] whether a negator of its clause reaches it. [term] stop words are passed over."""
    negates = np.array([grammar.negates(term) for term in terms], bool) & ~is_inert
    limits = grammar.turns | grammar.joins if grammar.joins_end else grammar.turns
    ends = np.array([term in limits for term in terms], bool) & ~is_inert
    ends |= np.array([not term[0].isalnum() for term in terms], bool)
    counts = (negates | ends | ~is_stop)[documents.words]
    words, starts = documents.keep(counts)
    follows = np.ones(len(words) + 1, bool)  # Whether a token has one before it in its text.
    follows[starts] = False
    is_plain, front, found = ~(negates | ends)[words], negates[words], np.zeros(len(words), bool)
    for _ in range(grammar.scope):
        front = np.roll(front, 1) & is_plain & follows[:-1]
        found |= front
    if grammar.reaches_back:
        goes_on = np.roll(~ends[words], -1) & follows[1:] & (grammar.scope > 0)
        in_vain = negates[words] & ~goes_on
        found |= np.roll(in_vain, -1) & is_plain & follows[1:]
    counts[counts] = found
    return counts
