"""Topics that seed words name. They grow from the passages in which their seeds stand.

The chains' topics come from whole texts, and so are never an aspect that every text covers. The
named ones are fitted beside them, by a few steps of EM on `models.passages` with one more topic
for all else. Left alone, EM leads a rare seed's topic away to whatever is common. So each step
gives a topic only so many words for each occurrence of a seed: those that are surest to be its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.clauses import breaks
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.pipeline import duplicates
from opinionlab.corpus.seeds import Seed, find_seeds, relatives, seeded_topics
from opinionlab.corpus.tokens import Prose
from opinionlab.estimators.topics import priors
from opinionlab.estimators.topics.passages import Subjects, subjects, without_negation
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.ljst.stability import Halves, split_half_stability
from opinionlab.inference.passages import topic_posteriors

N_STEPS = 6
SWITCHES = np.array([0.003, 0.05, 0.1, 0.3, 0.7, 1])  # Passages are longer while words are learned.
FIRST_WORDS, MAX_WORDS = 5, 10  # For each occurrence of a seed: at the start, and at most.
RELATIVE_COUNTS = 10  # The occurrences that a word gains where it holds a seed's stem.
MAX_NUMBERS = 2**24  # Tokens times topics. Of a larger corpus, random texts are taken.


@dataclass(frozen=True)
class Named:
    """The named topics of a fit.

    Attributes:
        report: a row for each seed.
        counts: [word, named topic and then all else] expected occurrences.
        level_counts: [word, named topic, sentiment] the same by the texts' labels.
        stability: [named topic] between two halves of the texts.
        share_errors, scores, score_errors: [named topic] a score is the mean label, between 0 and
            1, in which a text counts by its share of the topic. The errors are standard errors.
    """

    names: list[str]
    seeds: tuple[Seed, ...]
    report: pd.DataFrame
    counts: Floats
    level_counts: Floats
    stability: Floats
    share_errors: Floats
    scores: Floats
    score_errors: Floats

    @property
    def shares(self) -> Floats:
        """[named topic] of the corpus's words."""
        return self.counts.sum(axis=0)[:-1] / self.counts.sum()

    def subjects(self, vocabulary: list[str]) -> Subjects:
        """What reads new texts."""
        words, merge = without_negation(vocabulary)
        return _growth(words, self.seeds, len(self.names)).subjects(merge @ self.counts)


class _Growth(NamedTuple):
    words: pd.Index
    seeds: tuple[Seed, ...]
    n_named: int
    related: NDArray

    def subjects(self, counts: Floats) -> Subjects:
        return subjects(self.words, counts + RELATIVE_COUNTS * self.related, self.seeds)

    def posteriors(self, prose: Prose, holds: sparse.csr_array, language: str | None) -> Floats:
        """[token, topic] after the steps, given [plain word, token] which is which."""
        n_seeds = np.bincount(seeded_topics(self.seeds, prose) + 1, minlength=self.n_named + 1)[1:]
        shares, counted = FIRST_WORDS * n_seeds / max(holds.sum(), 1), np.sort(holds.indices)
        shares = np.append(shares, max(1 - shares.sum(), 0.1))
        current = self.subjects(np.outer(holds.sum(axis=1), shares / shares.sum()))
        numbers, switches = current.numbers(prose), SWITCHES[breaks(prose, language)]
        for _ in range(N_STEPS):
            posteriors = topic_posteriors(switches, current.shares, current.likelihoods, numbers)
            for topic, size in enumerate(MAX_WORDS * n_seeds):
                excess = counted[_beyond(posteriors[counted, topic], size)]
                posteriors[excess, -1] += posteriors[excess, topic]
                posteriors[excess, topic] = 0
            current = self.subjects(holds @ posteriors)
        return posteriors


def fit_named(
    given: dict[str, list[str]],
    prose: Prose,
    vocabulary: list[str],
    labels: Floats,
    n_levels: int,
    language: str | None,
    seed: int,
) -> Named:
    """Grow the topics. [text] `labels`, between 0 and 1, only describe them."""
    seeds, report = find_seeds(given, prose, language)
    rng, (words, merge) = np.random.default_rng([seed, 4]), without_negation(vocabulary)
    rows = rng.permutation(np.unique(duplicates(prose.documents), return_index=True)[1])
    lengths = prose.documents.lengths[rows]
    rows = rows[(lengths.cumsum() - lengths) * (len(given) + 1) < MAX_NUMBERS]
    growth = _growth(words, seeds, len(given))

    def grown(rows: Ints) -> tuple[Documents, Floats]:
        part = prose.take(np.sort(rows))
        numbers = pd.Index(vocabulary, dtype=object).get_indexer(part.tokens.terms)
        numbers = np.where(part.is_topical, numbers[part.tokens.words], -1)
        posteriors = growth.posteriors(part, merge @ _holds(numbers, len(vocabulary)), language)
        return Documents(numbers, part.tokens.starts).keep(numbers >= 0), posteriors[numbers >= 0]

    documents, posteriors = grown(rows)
    holds, labels = _holds(documents.words, len(vocabulary)), labels[np.sort(rows)]
    texts, counts = np.arange(len(rows)).repeat(documents.lengths), holds @ posteriors
    levels = np.nan_to_num(priors.nearness(labels, n_levels))[texts]
    level_counts = np.dstack([holds @ (posteriors[:, :-1] * level[:, None]) for level in levels.T])

    halves = [_holds(d.words, len(vocabulary)) @ p for d, p in map(grown, (rows[::2], rows[1::2]))]
    # The seeds recur whatever the texts hold, so only the other words are compared.
    forms = {form for each in seeds for word in each.forms for form in word}
    free = np.flatnonzero(~words.isin(forms) & ((merge @ counts).sum(axis=1) > 1))
    by_half = np.array([[(merge @ half)[free].T for half in halves]])
    stability = split_half_stability((merge @ counts).T, Halves(free, by_half))[:-1]

    sizes, lengths = _holds(texts, len(rows)) @ posteriors[:, :-1], documents.lengths[:, None]
    share_errors = _ratio(sizes, lengths * np.ones_like(sizes))[1]
    weights = (sizes / lengths.clip(1))[~np.isnan(labels)]
    scores = _ratio(weights * labels[~np.isnan(labels), None], weights)
    return Named(list(given), seeds, report, counts, level_counts, stability, share_errors, *scores)


def _growth(words: pd.Index, seeds: tuple[Seed, ...], n_named: int) -> _Growth:
    return _Growth(words, seeds, n_named, relatives(seeds, words.tolist(), n_named + 1))


def _beyond(weights: Floats, total: float) -> NDArray[np.bool_]:
    """Which weights are smaller than the largest ones, that add up to `total`."""
    ranked = np.sort(weights)[::-1]
    n_kept = np.searchsorted(ranked.cumsum(), total)
    return weights < (ranked[n_kept] if n_kept < len(ranked) else 0)


def _holds(numbers: Ints, n_rows: int) -> sparse.csr_array:
    """[row, token] marks each token's number, unless that is −1."""
    tokens = np.flatnonzero(numbers >= 0)
    return sparse.csr_array(
        (np.ones(len(tokens)), (numbers[tokens], tokens)), (n_rows, len(numbers))
    )


def _ratio(above: Floats, below: Floats) -> tuple[Floats, Floats]:
    """[topic] the ratio of two sums over texts, and its standard error; NaN without texts."""
    totals = np.where(below.any(axis=0), below.sum(axis=0), np.nan)
    ratios = above.sum(axis=0) / totals
    return ratios, np.linalg.norm(above - ratios * below, axis=0) / totals
