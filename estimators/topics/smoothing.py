"""The word distributions under which new texts are folded in to be scored.

A fit spreads each word's few occurrences over many cells, so the φ of a rare word says more about
chance than about sentiment. Here φ is factored and its second part is shrunk, twice:

    φ_jk(w) ∝ φ_j(w) · p(k | w, j) / p(k)
    p(k | w, j) is shrunk towards p(k | w), and p(k | w) towards p(k), tilted by the lexicon.

All documents count towards φ_j(w). Only labelled ones count towards p(k | w, j): an unlabelled
one would add the model's own guesses as if they were evidence. The paper does none of this.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opinionlab.corpus.documents import Documents

Floats = NDArray[np.float64]

MIN_LABELS_TO_CHOOSE = 200  # With fewer, choosing the smoothing fits noise.


class Smoothing(NamedTuple):
    """How φ is smoothed, and texts are folded in under it.

    Attributes:
        shrinkage: the weight of the prior, in occurrences of the word.
        tilt: the log odds that the lexicon's strongest words add to the prior of their end.
        topic_shrinkage: how many times harder p(k | w, j) is shrunk.
        level_mass: the strength of a new text's sentiment prior. Under one that its words can
            outweigh, the first few drag the rest to their level.
    """

    shrinkage: float = 10.0
    tilt: float = 3.0
    topic_shrinkage: float = 1000.0
    level_mass: float = 10_000.0


CANDIDATES = list(product((3.0, 10.0, 30.0), (0.0, 2.0, 4.0, 6.0)))  # Of shrinkage and tilt.


class WordCounts(NamedTuple):
    """A chain's mean counts, in occurrences.

    Attributes:
        labelled: [word, topic, sentiment] in the documents that teach sentiment.
        topics: [word, topic] in all documents.
        polarity: [word] from the lexicon, between −1 and 1.
        topic_totals: [topic] the normaliser of φ_j.
        word_prior: the prior count of a word in a topic.
        level_shares: [sentiment] p(k).
    """

    labelled: Floats
    topics: Floats
    polarity: Floats
    topic_totals: Floats
    word_prior: float
    level_shares: Floats

    def without(self, words: NDArray[np.integer], own: Floats) -> WordCounts:
        """A row for each of `words`, with the counts `own` [row, topic, sentiment] taken out."""
        return self._replace(
            labelled=np.maximum(self.labelled[words] - own, 0),
            topics=np.maximum(self.topics[words] - _sum_last(own), 0),
            polarity=self.polarity[words],
        )


def word_counts(labelled: Floats, everything: Floats, polarity: Floats, beta: float) -> WordCounts:
    """From [word, topic, sentiment] counts. `polarity` may go on to words that have none."""
    n_unseen, n_levels = len(polarity) - len(labelled), labelled.shape[2]
    topics, levels = _sum_last(everything), labelled.sum(axis=0).sum(axis=0) + 1
    return WordCounts(
        labelled=np.pad(labelled, [(0, n_unseen), (0, 0), (0, 0)]),
        topics=np.pad(topics, [(0, n_unseen), (0, 0)]),
        polarity=polarity,
        topic_totals=topics.sum(axis=0) + len(topics) * n_levels * beta,
        word_prior=n_levels * beta,
        level_shares=levels / levels.sum(),
    )


def scoring_table(counts: WordCounts, smoothing: Smoothing) -> Floats:
    """[topic, sentiment, word] the smoothed φ."""
    weight = smoothing.topic_shrinkage * smoothing.shrinkage
    by_word = level_probs(np.einsum("wjk->wk", counts.labelled), counts, smoothing)
    in_topic = (counts.topics + counts.word_prior) / counts.topic_totals
    table = counts.labelled + weight * by_word[:, None]
    table *= (in_topic / (_sum_last(counts.labelled) + weight))[..., None]
    table /= counts.level_shares
    return np.moveaxis(table, 0, 2)


def choose_smoothing(
    counts: WordCounts, documents: Documents, labels: Floats, usual: Smoothing
) -> Smoothing:
    """The candidate whose p(k | w) follows the labels best. `counts` must leave these texts out."""
    if len(labels) < MIN_LABELS_TO_CHOOSE:
        return usual
    by_word, matrix = np.einsum("wjk->wk", counts.labelled), documents.counts(len(counts.polarity))
    levels = level_values(len(counts.level_shares))
    levels = levels - levels @ counts.level_shares

    def correlation(smoothing: Smoothing) -> float:
        evidence = matrix @ (level_probs(by_word, counts, smoothing) @ levels)
        evidence /= np.sqrt(documents.lengths)
        return float(evidence @ (labels - labels.mean()) / (evidence.std() + 1e-12))

    return max((usual._replace(shrinkage=s, tilt=t) for s, t in CANDIDATES), key=correlation)


def level_values(n_levels: int) -> Floats:
    """Where the sentiment levels stand between the lowest score, 0, and the highest, 1."""
    return np.linspace(0, 1, n_levels) if n_levels > 1 else np.array([0.5])


def level_probs(by_word: Floats, counts: WordCounts, smoothing: Smoothing) -> Floats:
    """[word, sentiment] p(k | w)."""
    sides = 2 * level_values(len(counts.level_shares)) - 1
    prior = counts.level_shares * np.exp(np.outer(smoothing.tilt * counts.polarity, sides))
    posterior = by_word + prior * (smoothing.shrinkage / _sum_last(prior))[:, None]
    return posterior / _sum_last(posterior)[:, None]


def _sum_last(values: Floats) -> Floats:
    """Many times faster than ``sum`` over a short last axis."""
    return np.einsum("...k->...", values)
