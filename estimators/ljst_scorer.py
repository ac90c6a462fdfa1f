"""From finished chains to shares and scores for new texts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from opinionlab.analysis import calibration, scoring
from opinionlab.analysis.calibration import Shares
from opinionlab.analysis.scoring import Smoothing, WordCounts
from opinionlab.corpus.vocabulary import Documents, ranges
from opinionlab.estimators.ljst_text import Reader
from opinionlab.inference.ljst.chains import Run
from opinionlab.inference.ljst.evidence import log_evidence
from opinionlab.inference.ljst.fold_in import fold_in
from opinionlab.inference.ljst.problem import Floats, Ints, Problem

FOLD_IN_SWEEPS = 10
# New texts get a sentiment prior this strong, so that each word is weighed by itself. Under a weak
# one the first few words drag the rest to their level.
SCORING_MASS = 100.0
MAX_WATCHED_DOCS, MAX_WATCHED_UNITS = 4000, 150_000
N_FOLDS = 5
# A label also reaches the weights through the counts under which the other texts are scored. With
# fewer labels than this that shows, and so each fold is taken out of all counts too.
FEW_LABELS = 200
BATCH_NUMBERS = 2**22  # Tokens, plus shares, that are folded in at a time.


@dataclass
class Watched:
    """The labelled texts on which the calibration is fitted, each without its own counts.

    Attributes:
        rows: their positions in the corpus.
        documents: their tokens, numbered apart for each distinct text. Copies share numbers,
            so that a text is left out together with its copies.
        words: the word for which each of those numbers stands.
        labels: between 0 and 1.
    """

    rows: Ints
    documents: Documents
    words: Ints
    labels: Floats

    @classmethod
    def choose(cls, documents: Documents, units: Documents, labels: Floats, seed: int) -> "Watched":
        """As many labelled texts as a bounded effort allows, at random."""
        rows = np.flatnonzero(~np.isnan(labels) & (documents.lengths > 0))
        n_words, hashes = int(documents.words.max()) + 1, documents.fingerprints([seed, 1])[rows]
        _, text, copies = np.unique(hashes, return_inverse=True, return_counts=True)
        sizes = np.bincount(text, units.lengths[rows], len(copies))
        small = np.maximum(sizes / MAX_WATCHED_UNITS, copies / MAX_WATCHED_DOCS) <= 0.1
        small |= not small.any()
        fits = (sizes * small).cumsum() - sizes < MAX_WATCHED_UNITS
        fits &= small & ((copies * small).cumsum() - copies < MAX_WATCHED_DOCS)
        rows, text = rows[fits[text]], text[fits[text]]
        chosen = documents.take(rows)
        keys = np.repeat(text, chosen.lengths) * n_words + chosen.words
        keys, numbers = np.unique(keys, return_inverse=True)
        private = Documents(numbers.astype(np.int32), chosen.starts)
        return cls(rows, private, keys % n_words, labels[rows])

    @property
    def texts(self) -> Ints:
        """[text] a number that copies share. Their order is random, but the same in every fit."""
        return np.unique(self.documents.fingerprints(), return_inverse=True)[1]

    def units(self, units: Documents) -> Ints:
        """Where their units stand among the corpus's."""
        return ranges(units.starts[self.rows], units.lengths[self.rows])


@dataclass
class Scorer:
    """Folds texts in under each chain's word distributions.

    Attributes:
        polarity: [word] for the vocabulary, and then for the lexicon's other words.
        multiplicity: how many times a token is counted, on average: once for each of its biterms.
        unlabelled_prior: [sentiment] γ of a text without a label.
        level_scores: [sentiment] what each level counts in an uncalibrated score.
        smoothing: None to fold in under φ itself, and to leave the scores uncalibrated.
        weights: [chain, feature] of the calibration.
        held_out: [chain, watched text] the score of each, without its own counts or label.
    """

    run: Run
    reader: Reader
    polarity: Floats
    multiplicity: float
    unlabelled_prior: Floats
    level_scores: Floats
    seed: int
    smoothing: Smoothing | None = None
    weights: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    held_out: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def calibrate(self, watched: Watched) -> None:
        """Choose the smoothing and fit each chain's calibration."""
        if not len(watched.labels):
            start = calibration.prior_weights(
                self.run.problem.n_topics, self.run.problem.n_sentiments
            )
            self.smoothing, self.weights = Smoothing(), np.tile(start, (len(self.run.chains), 1))
            return
        units, folds = self.reader.units(watched.documents), watched.texts % N_FOLDS
        fits = [self._calibrate(watched, units, folds, chain) for chain in range(len(self._counts))]
        self.weights, self.held_out = map(np.array, zip(*fits, strict=True))

    def _calibrate(
        self, watched: Watched, units: Documents, folds: Ints, chain: int
    ) -> tuple[Floats, Floats]:
        """One chain's weights, and [text] scores under weights that saw no label of its fold."""
        counts, documents, labels = self._counts[chain], watched.documents, watched.labels
        own = _sum_by_word(units, len(watched.words)) @ self.run.chains[chain].watched_counts
        own = own.reshape(-1, *counts.labelled.shape[1:]) / self._scale
        others = counts.without(watched.words, own)
        if chain == 0:
            self.smoothing = scoring.choose_smoothing(others, documents, labels)

        def shares_under(rest: WordCounts) -> Shares:
            table = scoring.scoring_table(rest, self.smoothing or Smoothing())
            return self._fold_in(units, documents.lengths, table, chain)

        shares, held_out = shares_under(others), np.empty(len(labels))
        weights = calibration.fit_weights(shares, labels)
        for fold in np.unique(folds):
            unseen = folds == fold
            if len(labels) < FEW_LABELS:
                hidden = np.isin(np.arange(len(own)), documents.take(unseen).words)
                total = np.zeros_like(counts.labelled)
                np.add.at(total, watched.words[hidden], own[hidden])
                removed = total[watched.words] + own * ~hidden[:, None, None]
                shares = shares_under(counts.without(watched.words, removed))
            fitted = calibration.fit_weights(shares.take(~unseen), labels[~unseen])
            held_out[unseen] = calibration.scores(shares.take(unseen), fitted)
        return weights, held_out

    def shares(self, documents: Documents, chain: int) -> Iterator[Shares]:
        """The texts' shares under one chain, a batch at a time."""
        for batch in self._batches(documents):
            yield self._fold_in(self.reader.units(batch), batch.lengths, self._tables[chain], chain)

    def scores(self, documents: Documents, chain: int) -> Floats:
        """[doc] between 0 and 1."""
        return np.concatenate([self._score(part, chain) for part in self.shares(documents, chain)])

    def topic_scores(self, shares: Shares, chain: int) -> Floats:
        """[doc, topic] between 0 and 1."""
        if self.smoothing:
            return calibration.topic_scores(shares, self.weights[chain])
        cells = shares.cells * shares.lengths[:, None, None] + self.unlabelled_prior
        return (cells * self.level_scores).sum(axis=2) / cells.sum(axis=2)

    def log_evidence(
        self, documents: Documents, chain: int, n_particles: int, n_jobs: int | None
    ) -> float:
        """log p(texts | φ) under one chain's mean φ, as unlabelled texts."""
        word_probs, total = self.run.word_probs(chain), 0.0
        for number, batch in enumerate(self._batches(documents)):
            total += log_evidence(
                self._problem(self.reader.units(batch), self.unlabelled_prior, word_probs),
                word_probs,
                n_particles=n_particles,
                seed=[self.seed, n_particles, number],
                sentiment_shares=self._topic_levels(chain),
                n_jobs=n_jobs,
            ).sum()
        return total

    def _score(self, shares: Shares, chain: int) -> Floats:
        if self.smoothing:
            return calibration.scores(shares, self.weights[chain])
        return (shares.cells.sum(axis=2) * self.topic_scores(shares, chain)).sum(axis=1)

    @property
    def _scale(self) -> float:
        return self.run.n_kept * self.multiplicity

    @cached_property
    def _counts(self) -> list[WordCounts]:
        problem, parts = self.run.problem, []
        beta = problem.word_prior.min() / self.multiplicity
        for chain in self.run.chains:
            counts = chain.word_counts.reshape(2, problem.n_words, problem.n_topics, -1)
            everything = (counts[0] + counts[1]) / self._scale
            labelled = counts[1] / self._scale
            parts.append(scoring.word_counts(labelled, everything, self.polarity, beta))
        return parts

    @cached_property
    def _tables(self) -> list[Floats]:
        if self.smoothing:
            return [scoring.scoring_table(counts, self.smoothing) for counts in self._counts]
        return [self.run.word_probs(chain) for chain in range(len(self.run.chains))]

    def _fold_in(self, units: Documents, lengths: Ints, table: Floats, chain: int) -> Shares:
        if self.smoothing:
            levels = self._counts[chain].level_shares
            prior, fixed = SCORING_MASS * levels, np.tile(levels, (len(table), 1))
        else:
            prior, fixed = self.unlabelled_prior, self._topic_levels(chain)
        problem = self._problem(units, prior, table)
        cells = fold_in(
            problem, table, n_sweeps=FOLD_IN_SWEEPS, seed=self.seed + chain, sentiment_shares=fixed
        )
        return Shares(cells, lengths, prior / prior.sum())

    def _topic_levels(self, chain: int) -> Floats:
        """[topic, sentiment] the π that TSM's documents share."""
        counts = self.run.cell_counts(chain) + self.unlabelled_prior
        return counts / counts.sum(axis=1, keepdims=True)

    def _problem(self, units: Documents, sentiment_prior: Floats, table: Floats) -> Problem:
        fitted, priors = self.run.problem, np.tile(sentiment_prior, (len(units.lengths), 1))
        unused = np.ones(table.shape[1:])
        return Problem(*units, fitted.topic_prior, priors, unused, fitted.structure)

    def _batches(self, documents: Documents) -> Iterator[Documents]:
        sizes = documents.starts + self.run.problem.n_cells * np.arange(len(documents.starts))
        cuts = np.flatnonzero(np.diff(sizes[:-1] // BATCH_NUMBERS, prepend=-1, append=-1))
        return (documents.take(np.arange(first, last)) for first, last in pairwise(cuts))


def _sum_by_word(units: Documents, n_words: int) -> NDArray:
    """[word, unit] the sparse matrix that adds each unit's counts to its words'."""
    starts = np.arange(len(units.words) + 1) * units.words.shape[1]
    return Documents(units.words.ravel(), starts).counts(n_words).T.astype(np.float64)
