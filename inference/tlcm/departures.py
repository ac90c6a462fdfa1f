"""How the words of users depart from what others write about the same items, and the reverse."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from opinionlab.inference.tlcm.pairs import count_matrix
from opinionlab.inference.tlcm.problem import Floats, Ints, Reviews

UNSEEN_WORDS = 50  # A partner's words are shrunk to the corpus's, as if by so many more.


class Departures(NamedTuple):
    """For each member, its reviews' distinct words, and those expected from its partners alone.

    A partner is the item that a user wrote about, or an item's reviewer. What is expected of a
    review comes from the partner's other reviews, and is kept in parts, since it is dense.

    Attributes:
        observed: [member, word] the reviews that hold it.
        partners, own, general: the expectation is ``partners @ of_partners − own``, and
            `general` [member] times the `frequencies` [word].
    """

    observed: sparse.csr_array
    partners: sparse.csr_array
    of_partners: sparse.csr_array
    own: sparse.csr_array
    general: Floats
    frequencies: Floats

    def expected(self, weights: Floats) -> Floats:
        """[any, word] the sum over the members, with [any, member] weights."""
        of_others = weights @ self.partners @ self.of_partners - weights @ self.own
        return of_others + np.outer(weights @ self.general, self.frequencies)

    def excess(self, weights: Floats) -> Floats:
        """[member, any] observed less expected, summed over the words with [word, any] weights."""
        found = self.observed @ weights + self.own @ weights
        found -= self.partners @ (self.of_partners @ weights)
        return found - np.outer(self.general, self.frequencies @ weights)

    def residuals(self, weights: Floats) -> Floats:
        """[any, word] about in standard errors, for groups of [any, member] weights."""
        expected = self.expected(weights).clip(0)
        return (weights @ self.observed - expected) / np.sqrt(expected + 1)


def departures(reviews: Reviews, side: int) -> Departures:
    """Of the users (side 0) or the items."""
    holds = count_matrix(reviews.words, reviews.starts, reviews.n_words).astype(float)
    holds.sum_duplicates()
    holds, sizes = holds.sign(), (reviews.n_users, reviews.n_items)
    members, partners = (
        _by(o, n) for o, n in zip((reviews.users, reviews.items), sizes, strict=True)
    )
    members, partners = (partners, members) if side else (members, partners)
    lengths = holds.sum(axis=1)
    shares = lengths / (partners.T @ (partners @ lengths) - lengths + UNSEEN_WORDS)
    weighted = sparse.csr_array(members * shares)
    frequencies = holds.sum(axis=0) / max(holds.sum(), 1)
    of_others = weighted @ partners.T, partners @ holds, weighted @ holds
    return Departures(members @ holds, *of_others, UNSEEN_WORDS * members @ shares, frequencies)


def _by(owners: Ints, n_owners: int) -> sparse.csr_array:
    """[owner, review] which is whose."""
    return count_matrix(owners, np.arange(len(owners) + 1), n_owners).T.tocsr().astype(float)
