"""What the chains of a sentiment-topic model found. It holds nothing of any single document."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from opinionlab.inference.ljst.problem import Floats, Ints, Problem, Structure


@dataclass(frozen=True, eq=False)
class Result:
    """Each chain's counts and traces, and the priors as they were after warm-up.

    Attributes:
        topic_prior: [topic] α.
        word_prior: [sentiment, word] β.
        level_kinds: [sentiment] equal for the levels that no document's γ tells apart.
        word_sums: for each chain, [group × word, cell] its counts, summed over the kept draws.
        log_joints: [chain, draw], warm-up included.
        cell_counts: [chain, draw, cell] the units in each cell.
        n_kept: the last draws, which follow warm-up.
        samples: whether the method is a Markov chain on the posterior.
    """

    structure: Structure
    topic_prior: Floats
    word_prior: Floats
    level_kinds: Ints
    word_sums: tuple[sparse.csr_array, ...]
    log_joints: Floats
    cell_counts: Ints
    n_sweeps: int
    n_kept: int
    n_divergent: int
    samples: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        """(T, S, V)."""
        return len(self.topic_prior), *self.word_prior.shape  # type: ignore[return-value]

    @property
    def n_chains(self) -> int:
        """How many chains there are."""
        return len(self.word_sums)

    @property
    def best_chain(self) -> int:
        """The chain with the highest mean log joint."""
        return int(self.log_joints[:, -self.n_kept :].mean(axis=1).argmax())

    @property
    def sentiment_prior(self) -> Floats:
        """[1, sentiment] a γ that tells the same levels apart as all the documents' do."""
        return self.level_kinds[None].astype(float)

    def sums(self, chain: int) -> Floats:
        """[group, word, topic, sentiment] one chain's counts, summed over the kept draws."""
        return self.word_sums[chain].toarray().reshape(2, -1, *self.shape[:2])

    def word_counts(self, chain: int, weight: float = 1.0) -> Floats:
        """[topic, sentiment, word] one chain's mean counts, in which group 0 has this weight."""
        first, second = self.sums(chain)
        return np.moveaxis((second + weight * first) / self.n_kept, 0, 2)

    def word_probs(self, chain: int) -> Floats:
        """[topic, sentiment, word] φ from one chain's mean counts."""
        counts = self.word_counts(chain) + self.word_prior
        return counts / counts.sum(axis=2, keepdims=True)

    def sentiment_shares(self, chain: int, prior: Floats) -> Floats:
        """[topic, sentiment] the π that TSM's documents share, under the prior [sentiment]."""
        counts = self.word_sums[chain].sum(axis=0).reshape(self.shape[:2]) / self.n_kept + prior
        return counts / counts.sum(axis=1, keepdims=True)

    def problem(self, words: Ints, starts: Ints, sentiment_prior: Floats, n_words: int) -> Problem:
        """New documents under the fitted α and one γ [sentiment], to be read at a fixed φ."""
        priors = np.tile(sentiment_prior, (len(starts) - 1, 1))
        unused = np.ones((self.shape[1], n_words))
        return Problem(words, starts, self.topic_prior, priors, unused, self.structure)
