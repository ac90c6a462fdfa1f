"""Chains of a sentiment-topic model: a shared warm-up, traces, and sums over the kept draws."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel
from scipy import sparse

from opinionlab.inference import driver
from opinionlab.inference.driver import Chain
from opinionlab.inference.ljst import tally, uncollapsed
from opinionlab.inference.ljst.gibbs import with_sentiments
from opinionlab.inference.ljst.leg import Leg, Record, sum_blocks
from opinionlab.inference.ljst.matching import cell_order, matched_orders, renumbered
from opinionlab.inference.ljst.mean_levels import label_error, text_shifts
from opinionlab.inference.ljst.priors import minka_topic_prior, minka_word_scale
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.result import Result
from opinionlab.inference.ljst.schedule import Schedule
from opinionlab.inference.ljst.search import Opening, first_cells
from opinionlab.inference.ljst.stability import Halves, split_half_stability
from opinionlab.inference.method import Method

PARTING = 25  # Sweeps between meetings after a search, and in which copied states part again.
N_RECENT = 5  # The draws by which a chain is judged.
STRAGGLING = 4  # In standard deviations of the log joint's change from draw to draw.
LEAST_GAP = 0.008  # In the log joint, a unit. On a large corpus, chains of one mode differ by less.


@dataclass(frozen=True)
class Run:
    """Chains on one problem. They wait for each other only at meetings in warm-up.

    Attributes:
        rows: [row, unit] how often each unit counts towards each row of the sums. The first rows
            are the words of the documents in group 0, and then those in group 1.
        n_learned: the sweep of the last meeting, at which the priors are learned.
        halves: of the search from which the chains started, if they did.
    """

    problem: Problem
    method: Method
    schedule: Schedule
    rows: sparse.csr_array
    chains: tuple[Chain[Record], ...]
    n_learned: int = 0
    halves: Halves | None = None

    @property
    def length(self) -> int:
        """The sweeps planned."""
        return self.schedule.n_sweeps

    @property
    def progress(self) -> tuple[int, int]:
        """The sweeps that every chain has made, and those planned."""
        return max(min(chain.n_steps for chain in self.chains), 0), self.length

    def advance(self, parallel: Parallel) -> Run:
        """The run after one stretch."""
        schedule = self.schedule
        meeting = self.n_learned + (schedule.learn_every or PARTING * (self.halves is not None))
        meets = self.n_learned < meeting <= schedule.n_warmup
        end = meeting if meets else schedule.n_warmup if schedule.max_warmup else schedule.n_sweeps
        leg = Leg(self.problem, self.method, schedule, self.rows, end, meets)
        run = replace(self, chains=driver.advance(self.chains, [leg] * len(self.chains), parallel))
        if run.progress[0] < end:
            return run
        if meets:
            return replace(run._met(), n_learned=meeting)
        if schedule.max_warmup:
            log_joints = np.array([chain.record.log_joints for chain in run.chains])
            return replace(run, schedule=schedule.after_warmup(log_joints))
        return replace(run, chains=tuple(chain.at_rest(self.method) for chain in run.chains))

    def traces(self) -> Floats:
        """[chain, kept draw, quantity] the log joint, and the topics' sizes from small to large."""
        records, n_kept = [chain.record for chain in self.chains], self.schedule.n_kept
        cells = np.array([record.cell_counts[-n_kept:] for record in records])
        sizes = cells.reshape(len(records), n_kept, self.problem.n_topics, -1).sum(axis=3)
        sizes = np.take_along_axis(sizes, sizes.mean(axis=1, keepdims=True).argsort(), axis=2)
        return np.dstack([[record.log_joints[-n_kept:] for record in records], sizes])

    def result(self) -> Result:
        """What the finished chains found, without the documents."""
        problem, records = self.problem, [chain.record for chain in self.chains]
        by_level = [level.tobytes() for level in problem.sentiment_prior.T]
        result = Result(
            structure=problem.structure,
            topic_prior=problem.topic_prior,
            word_prior=problem.word_prior,
            level_kinds=np.array([by_level.index(level) for level in by_level]),
            word_sums=tuple(
                record.sums[: 2 * problem.n_words].sorted_indices() for record in records
            ),
            log_joints=np.array([record.log_joints for record in records]),
            cell_counts=np.array([record.cell_counts for record in records]),
            n_sweeps=self.schedule.n_sweeps,
            n_kept=self.schedule.n_kept,
            n_divergent=int(sum(chain.n_divergent for chain in self.chains)),
            samples=bool(self.method.samples),
            max_kept=self.schedule.max_kept,
        )
        labelled = np.zeros(len(problem.words), bool)
        labelled[self.rows[problem.n_words : 2 * problem.n_words].indices] = True
        errors = stability = None
        if labelled.any() and not labelled.all():
            errors = label_error(problem, self._draws[result.best_chain], labelled)
        if self.halves is not None:
            cells = result.pooled_sums.toarray().reshape(2, -1, *result.shape[:2])
            stability = split_half_stability(cells.sum(axis=(0, 3)).T, self.halves)
        shifts = text_shifts(problem, self._draws[result.best_chain], labelled | ~labelled.any())
        return replace(result, stability=stability, label_errors=errors, text_shifts=shifts)

    def document_shares(self, number: int) -> Floats:
        """[doc, topic, sentiment] the mean shares, given one chain's last draw or estimate."""
        problem, chain = self.problem, self.chains[number]
        counts = uncollapsed.count(problem, np.asarray(chain.record.last_cells))
        if self.method.responsibilities:
            blocks = self.method.responsibilities(problem, chain.opened(self.method, problem)[1])
            docs = unit_rows(problem.docs[:, None], problem.n_docs)
            counts = counts._replace(docs=sum_blocks(docs, blocks, problem.n_cells))
        return uncollapsed.cell_shares(problem, uncollapsed.means(problem, counts))

    @property
    def _draws(self) -> list[Ints]:
        return [np.asarray(chain.record.last_cells) for chain in self.chains]

    @property
    def _can_renumber(self) -> bool:
        return bool(self.method.renumber) and all(chain.state is not ... for chain in self.chains)

    def _met(self) -> Run:
        """What the chains settle among themselves in warm-up."""
        run = self
        if self.halves is not None and self.progress[0] + PARTING <= self.schedule.n_warmup:
            run = run._without_stragglers()
        counts = [tally.word_counts(run.problem, cells) for cells in run._draws]
        run = run._matched(counts)
        if self.schedule.learn_every:
            run = replace(run, problem=run._with_learned_priors(counts))
        return run

    def _matched(self, counts: list[sparse.csr_array]) -> Run:
        """The run with all chains' topics numbered alike, by their [word, cell] counts."""
        problem, chains = self.problem, []
        if len(self.chains) == 1 or not self._can_renumber:
            return self
        orders = matched_orders(counts, problem.n_topics)
        for chain, cells, order in zip(self.chains, self._draws, orders, strict=True):
            record = chain.record._replace(
                cell_counts=chain.record.cell_counts[:, cell_order(order, problem.n_sentiments)],
                last_cells=renumbered(cells, order, problem.n_sentiments),
            )
            chains.append(chain.moved(self.method.renumber(problem, chain.state, order), record))
        return replace(self, chains=tuple(chains))

    def _without_stragglers(self) -> Run:
        """Chains from a search that have fallen far behind take the best one's state.

        Each keeps its own random numbers, and they part again in the rest of the warm-up.
        """
        log_joints = np.array([chain.record.log_joints[-N_RECENT:] for chain in self.chains])
        if log_joints.shape[1] < N_RECENT:
            return self
        means, noise = log_joints.mean(axis=1), np.diff(log_joints).std(axis=0).mean()
        best = self.chains[means.argmax()]
        chains = (
            chain.moved(best.state, chain.record._replace(last_cells=best.record.last_cells))
            if gap > max(STRAGGLING * noise, LEAST_GAP * len(self.problem.words))
            else chain
            for chain, gap in zip(self.chains, means.max() - means, strict=True)
        )
        return replace(self, chains=tuple(chains))

    def _with_learned_priors(self, counts: list[sparse.csr_array]) -> Problem:
        problem, draws, word_prior = self.problem, self._draws, self.problem.word_prior
        is_unmatched = len(draws) > 1 and not self._can_renumber
        topic_prior = minka_topic_prior(problem, draws, is_symmetric=is_unmatched)
        if self.schedule.paper_updates:
            topic_prior = np.maximum(topic_prior, problem.topic_prior)
        else:
            word_prior = word_prior * minka_word_scale(problem, counts)
        return problem.with_priors(topic_prior=topic_prior, word_prior=word_prior)


def start(
    problem: Problem,
    method: Method,
    schedule: Schedule,
    rows: sparse.csr_array,
    rngs: Iterable[np.random.Generator],
    opening: Opening | None = None,
) -> Run:
    """A chain for each generator, none of which has swept yet. An opening is for Gibbs alone."""
    sums = sparse.csr_array((rows.shape[0], problem.n_cells))
    record = Record(sums, np.zeros(0), np.zeros((0, problem.n_cells), int))
    if opening is None:
        return Run(problem, method, schedule, rows, tuple(Chain(rng, record) for rng in rngs))

    def first_state(rng: np.random.Generator) -> dict[str, Any]:
        cells = first_cells(problem, opening.weights, rng)
        if not (opening.is_by_level or schedule.n_topic_sweeps):
            cells = with_sentiments(problem, cells, rng)
        return {"cells": cells, "n_left": schedule.n_topic_sweeps}

    chains = tuple(Chain(rng, record, first_state(rng), n_steps=0) for rng in rngs)
    return Run(problem, method, schedule, rows, chains, halves=opening.halves)


def word_rows(problem: Problem, groups: Ints) -> sparse.csr_array:
    """The first of `Run.rows`, given [doc] each document's group."""
    firsts = groups.astype(np.int32).take(problem.docs) * np.int32(problem.n_words)
    return unit_rows(firsts[:, None] + problem.words, 2 * problem.n_words)


def unit_rows(numbers: Ints, n_rows: int) -> sparse.csr_array:
    """[row, unit] how often each unit names each row, given [unit, any] row numbers."""
    index = np.int32 if numbers.size < 2**31 else np.int64
    starts = np.arange(len(numbers) + 1, dtype=index) * numbers.shape[1]
    entries = np.ones(numbers.size, np.int32), numbers.astype(index, copy=False).ravel(), starts
    return sparse.csr_array(entries, shape=(len(numbers), n_rows)).T.tocsr()
