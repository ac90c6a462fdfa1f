"""What the chains of a sentiment-topic model found. It holds nothing of any single document."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from opinionlab.inference.ljst.matching import matched_levels, matched_orders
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
        max_kept: the cap on the kept draws, if the run chose its own length; else 0.
        stability: [topic] by searches of halves of the texts, if the chains started from a search.
        label_errors: [topic] from `label_error`, if only some texts have a label.
        text_shifts: [topic] from `text_shifts`.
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
    max_kept: int = 0
    stability: Floats | None = None
    label_errors: Floats | None = None
    text_shifts: Floats | None = None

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

    @property
    def is_pooled(self) -> bool:
        """Whether the chains started in one mode, so that their mean describes the topics."""
        return self.stability is not None

    @cached_property
    def cell_orders(self) -> Ints:
        """[chain, cell] which of each chain's cells matches each of the best chain's."""
        n_topics, _, n_words = self.shape
        by_word = [sums[:n_words] + sums[n_words:] for sums in self.word_sums]
        orders = matched_orders(by_word, n_topics)
        priors = np.column_stack([self.level_kinds, self.word_prior])
        alike = np.array([(priors == prior).all(axis=1) for prior in priors])
        return np.array(
            [
                matched_levels(by_word[self.best_chain], own, order, alike)
                for own, order in zip(
                    by_word, orders[:, orders[self.best_chain].argsort()], strict=True
                )
            ]
        )

    @cached_property
    def pooled_sums(self) -> sparse.csr_array:
        """[group × word, cell] the mean of all chains' sums, with their cells matched."""
        parts = [
            sums[:, order] for sums, order in zip(self.word_sums, self.cell_orders, strict=True)
        ]
        return sum(parts[1:], parts[0]) / self.n_chains

    def topic_words(self, chain: int) -> Floats:
        """[topic, word] one chain's mean counts, with its topics matched to the best chain's."""
        n_levels = self.shape[1]
        return self.word_counts(chain).sum(axis=1)[self.cell_orders[chain, ::n_levels] // n_levels]

    def sums(self, chain: int | None = None) -> Floats:
        """[group, word, topic, sentiment] one chain's counts, summed over the kept draws.

        Here and below, no chain means the pooled ones if they can be pooled, and else the best.
        """
        sums = self.word_sums[self.best_chain if chain is None else chain]
        sums = self.pooled_sums if chain is None and self.is_pooled else sums
        return sums.toarray().reshape(2, -1, *self.shape[:2])

    def word_counts(self, chain: int | None = None, weight: float = 1.0) -> Floats:
        """[topic, sentiment, word] a chain's mean counts, in which group 0 has this weight."""
        first, second = self.sums(chain)
        return np.moveaxis((second + weight * first) / self.n_kept, 0, 2)

    def word_probs(self, chain: int | None = None) -> Floats:
        """[topic, sentiment, word] φ from a chain's mean counts."""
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
