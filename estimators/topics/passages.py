"""Which topic each token is about, and so which topics a text mentions.

The model is `models.passages`. Its word probabilities mix a topic's with the corpus's, since much
of any passage could stand anywhere. Negation is ignored: "not fresh" is about what "fresh" is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.clauses import breaks
from opinionlab.corpus.negation import NEGATED
from opinionlab.corpus.seeds import Seed, seeded_topics
from opinionlab.corpus.tokens import Prose
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.passages import topic_posteriors

TOPICAL = 0.9  # The share of a passage's words that come from its topic.
UNSEEN_COUNTS = 5  # With so many occurrences, a word is half believed.
STRAY_SEED = 1e-3  # A seed's likelihood under another topic, beside an ordinary word's.
SHORT = 8  # A text with more topical words needs higher odds in proportion, for it has more tries.
SURE = 0.95  # A posterior that is enough in a text of any length.


class Rules(NamedTuple):
    """How a kind of topic is read.

    Attributes:
        switches: the chance of a new draw at each kind of break in `corpus.clauses`.
        alone, odds: a text mentions a topic if it has a word that is about it with the probability
            `alone` when read by itself, and with these `odds` in its place.
    """

    switches: tuple[float, ...]
    alone: float
    odds: float


FREE = Rules((0.02, 0.25, 0.5, 0.85, 0.6, 1), 0.3, 0.6)
NAMED = Rules((0.1, 0.6, 0.8, 1, 0.8, 1), 0.2, 0.3)  # Aspects change within a sentence.


class Placed(NamedTuple):
    """[token, topic] the `posteriors`, and whether the token is a `mention`."""

    posteriors: Floats
    mentions: NDArray[np.bool_]


@dataclass(frozen=True)
class Subjects:
    """Topics as the passages see them.

    Attributes:
        words: without negation.
        shares: [topic] of the corpus.
        likelihoods: [word, topic] over each word's frequency; then a row for each seeded topic.
    """

    words: pd.Index
    shares: Floats
    likelihoods: Floats
    seeds: tuple[Seed, ...] = ()

    def numbers(self, prose: Prose) -> Ints:
        """[token] its row of the likelihoods, or −1."""
        terms = pd.Index([term.removeprefix(NEGATED) for term in prose.tokens.terms], dtype=object)
        numbers = np.where(prose.is_topical, self.words.get_indexer(terms)[prose.tokens.words], -1)
        seeded = seeded_topics(self.seeds, prose)
        return np.where(seeded < 0, numbers, len(self.words) + seeded)

    def place(self, prose: Prose, language: str | None) -> Placed:
        """Read some texts."""
        rules, numbers = NAMED if self.seeds else FREE, self.numbers(prose)
        switches = np.take(rules.switches, breaks(prose, language))
        posteriors = topic_posteriors(switches, self.shares, self.likelihoods, numbers)
        alone = self.likelihoods * self.shares / (self.likelihoods @ self.shares)[:, None]
        tells = (alone >= rules.alone) & (
            alone >= np.minimum(1.5 * self.shares, (1 + self.shares) / 2)
        )
        odds = rules.odds * (prose.documents.keep(numbers >= 0).lengths / SHORT).clip(1)
        is_sure = posteriors >= (odds / (1 + odds)).clip(max=SURE)[prose.rows, None]
        return Placed(posteriors, tells[numbers] & (numbers >= 0)[:, None] & is_sure)


def without_negation(vocabulary: list[str]) -> tuple[pd.Index, sparse.csr_array]:
    """The plain words, and [plain word, word] the matrix that adds up their counts."""
    numbers, words = pd.Index(
        [w.removeprefix(NEGATED) for w in vocabulary], dtype=object
    ).factorize()
    return words, sparse.csr_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers)))))


def subjects(words: pd.Index, counts: Floats, seeds: tuple[Seed, ...] = ()) -> Subjects:
    """From [word, topic] occurrences. One of each word's is left out, as if it were being read."""
    shares, totals = counts.sum(axis=0) + 1, counts.sum(axis=1, keepdims=True)
    shares, others = shares / shares.sum(), (totals - 1).clip(0)
    given_word = (counts * others / totals.clip(1) + UNSEEN_COUNTS * shares) / (
        others + UNSEEN_COUNTS
    )
    likelihoods = 1 - TOPICAL + TOPICAL * given_word / shares
    n_seeded = max((seed.topic + 1 for seed in seeds), default=0)
    of_seeds = np.maximum(np.eye(n_seeded, len(shares)) / shares, STRAY_SEED)
    return Subjects(words, shares, np.vstack([likelihoods, of_seeds]), seeds)
