"""From a result to the shares and scores of new texts: as in the paper, or calibrated."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import logit

from opinionlab.analysis.skill import Skill
from opinionlab.corpus.documents import Documents
from opinionlab.estimators.topics import logistic, priors
from opinionlab.estimators.topics.logistic import Shares
from opinionlab.estimators.topics.scale import Scale
from opinionlab.estimators.topics.smoothing import (
    Smoothing,
    WordCounts,
    level_probs,
    level_values,
    scoring_table,
    word_counts,
)
from opinionlab.estimators.topics.wording import NO_WORDING, Wording
from opinionlab.inference.ljst.fold_in import fold_in
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.ljst.result import Result

FOLD_IN_SWEEPS = 10


@dataclass(frozen=True)
class Trust:
    """What held-out labels say of a head's scores. Without any, it says nothing.

    Attributes:
        errors: their sizes, sorted, from which the intervals come.
        chain_noise: how far the chains differ on them.
    """

    errors: Floats = field(default_factory=lambda: np.zeros(0))
    skill: Skill | None = None
    chain_noise: float | None = None


class Terms(NamedTuple):
    """A head's log odds as a sum over words, which is what passages are scored by.

    Attributes:
        intercept: those of a text that says nothing.
        words: [known word] weights, whose sum is divided by the root of their number.
        wording: with its weight in the head multiplied in.
    """

    intercept: float
    words: Floats
    wording: Wording


@dataclass(frozen=True)
class PaperHead:
    """Folds a text in under φ itself, as an unlabelled one. Its score is its mean level."""

    result: Result
    scale: Scale
    seed: int
    trust: Trust = field(default_factory=Trust)
    wording: ClassVar[Wording] = NO_WORDING
    polarity: ClassVar[Floats] = np.zeros(0)

    def shares(self, units: Documents, lengths: Ints, chain: int) -> Shares:
        """The texts' shares under one chain."""
        prior, fixed = self.prior, self.result.sentiment_shares(chain, self.prior)
        cells = _fold_in(self.result, units, prior, self._tables[chain], fixed, self.seed + chain)
        return Shares(cells, lengths, prior / prior.sum(), np.zeros(len(lengths)))

    def scores(self, shares: Shares, chain: int) -> Floats:
        """[doc] between 0 and 1."""
        return (shares.cells.sum(axis=2) * self.topic_scores(shares, chain)).sum(axis=1)

    def topic_scores(self, shares: Shares, chain: int) -> Floats:
        """[doc, topic] between 0 and 1."""
        cells = shares.cells * shares.lengths[:, None, None] + self.prior
        return (cells * self.scale.level_scores(len(self.prior))).sum(axis=2) / cells.sum(axis=2)

    @cached_property
    def terms(self) -> Terms:
        """The corpus's mean level, and each word's at the weight that calibration starts at."""
        (n_topics, n_levels, _), counts = self.result.shape, self.result.word_counts().sum(axis=0).T
        usual = (counts.sum(axis=0) + 1) / (counts.sum() + n_levels)
        counts = counts + Smoothing().shrinkage * usual
        start = logistic.prior_weights(n_topics, n_levels)
        start[0] = logit(usual @ level_values(n_levels))
        levels = counts / counts.sum(axis=1, keepdims=True)
        return Terms(
            *logistic.linear_terms(start, levels, usual, np.zeros(n_topics))[:2], NO_WORDING
        )

    @property
    def prior(self) -> Floats:
        """[sentiment] γ of a text without a label."""
        return priors.unlabelled_prior(*self.result.shape[:2], self.scale.form)

    @cached_property
    def _tables(self) -> list[Floats]:
        return [self.result.word_probs(chain) for chain in range(self.result.n_chains)]


@dataclass(frozen=True)
class CalibratedHead:
    """Folds a text in under a smoothed φ. Its shares and its wording give its score.

    Attributes:
        polarity, multiplicity, wording: as in `Watched`.
        weights: [chain, feature] of that function.
    """

    result: Result
    seed: int
    polarity: Floats
    multiplicity: float
    smoothing: Smoothing
    weights: Floats
    wording: Wording
    trust: Trust = field(default_factory=Trust)

    def shares(self, units: Documents, lengths: Ints, chain: int) -> Shares:
        """The texts' shares under one chain."""
        return self.shares_under(*self._tables[chain], units, lengths, chain)

    def shares_under(
        self, table: Floats, levels: Floats, units: Documents, lengths: Ints, chain: int
    ) -> Shares:
        """The same under any smoothed φ and [sentiment] p(k)."""
        prior, fixed = self.smoothing.level_mass * levels, np.tile(levels, (len(table), 1))
        cells = _fold_in(self.result, units, prior, table, fixed, self.seed + chain)
        return Shares(cells, lengths, prior / prior.sum(), np.zeros(len(lengths)))

    def scores(self, shares: Shares, chain: int) -> Floats:
        """[doc] between 0 and 1."""
        return logistic.scores(shares, self.weights[chain])

    @cached_property
    def terms(self) -> Terms:
        """The mean of the chains'."""
        found, prior = [], self.result.topic_prior
        for chain, weights in enumerate(self.weights):
            counts = self.counts(chain)
            levels = level_probs(np.einsum("wjk->wk", counts.labelled), counts, self.smoothing)
            shares = counts.level_shares, prior / prior.sum()
            found.append(logistic.linear_terms(weights, levels, *shares))
        intercept, words, weight = (np.mean(each, axis=0) for each in zip(*found, strict=True))
        return Terms(
            float(intercept), words, Wording(self.wording.keys, weight * self.wording.weights)
        )

    def counts(self, chain: int) -> WordCounts:
        """One chain's mean counts, in occurrences of each word."""
        sums, times = self.result.sums(chain), self.result.n_kept * self.multiplicity
        beta = self.result.word_prior.min() / self.multiplicity
        return word_counts(sums[1] / times, (sums[0] + sums[1]) / times, self.polarity, beta)

    @cached_property
    def _tables(self) -> list[tuple[Floats, Floats]]:
        counts = map(self.counts, range(self.result.n_chains))
        return [(scoring_table(each, self.smoothing), each.level_shares) for each in counts]


Head = PaperHead | CalibratedHead


def _fold_in(
    result: Result, units: Documents, prior: Floats, table: Floats, fixed: Floats, seed: int
) -> Floats:
    problem = result.problem(*units, prior, table.shape[2])
    return fold_in(problem, table, n_sweeps=FOLD_IN_SWEEPS, seed=seed, sentiment_shares=fixed)
