"""Chains of a sentiment-topic model: a shared warm-up, traces, and sums over the kept draws."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel
from scipy import sparse

from opinionlab.inference import driver
from opinionlab.inference.driver import Chain, Steps
from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.joint import log_joint
from opinionlab.inference.ljst.matching import cell_order, matched_orders, renumbered
from opinionlab.inference.ljst.priors import minka_topic_prior, minka_word_scale
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.result import Result
from opinionlab.inference.method import Method


class Schedule(NamedTuple):
    """When draws are taken and priors are learned. Sweeps count from 1.

    Attributes:
        n_warmup: the sweeps whose draws are traced but not kept.
        thin: a draw is taken every so many sweeps, counted from the end of warm-up.
        n_topic_sweeps: the first sweeps, in which Gibbs ignores sentiment.
        learn_every: sweeps between Minka's updates in warm-up; 0 for none.
        paper_updates: as the LJST authors do, learn α alone and keep it from falling.
    """

    n_sweeps: int
    n_warmup: int
    thin: int = 1
    n_topic_sweeps: int = 0
    learn_every: int = 0
    paper_updates: bool = False

    @property
    def n_kept(self) -> int:
        """The draws that a chain keeps."""
        return (self.n_sweeps - self.n_warmup) // self.thin


class Record(NamedTuple):
    """What is noted of a chain."""

    sums: sparse.csr_array  # [row, cell] of the kept draws, or an optimiser's estimate as often
    log_joints: Floats  # [draw]
    cell_counts: Ints  # [draw, cell]
    last_cells: Ints | None = None  # [unit] the latest draw


@dataclass(frozen=True)
class Run:
    """Chains on one problem. They wait for each other only where the priors are learned.

    Attributes:
        rows: [row, unit] how often each unit counts towards each row of the sums. The first rows
            are the words of the documents in group 0, and then those in group 1.
        n_learned: the sweep after which the priors were last learned.
    """

    problem: Problem
    method: Method
    schedule: Schedule
    rows: sparse.csr_array
    chains: tuple[Chain[Record], ...]
    n_learned: int = 0

    @property
    def length(self) -> int:
        """The sweeps planned."""
        return self.schedule.n_sweeps

    @property
    def progress(self) -> tuple[int, int]:
        """The sweeps that every chain has made, and those planned."""
        return max(min(chain.n_steps for chain in self.chains), 0), self.length

    def advance(self, parallel: Parallel) -> "Run":
        """The run after one stretch."""
        schedule = self.schedule
        update = self.n_learned + schedule.learn_every
        learns = self.n_learned < update <= schedule.n_warmup
        leg = _Leg(self.problem, self.method, schedule, self.rows, update if learns else None)
        run = replace(self, chains=driver.advance(self.chains, [leg] * len(self.chains), parallel))
        if run.progress[0] == leg.update:
            run = run._matched()
            return replace(run, problem=run._with_learned_priors(), n_learned=update)
        if run.progress[0] == schedule.n_sweeps:
            return replace(run, chains=tuple(c.at_rest(self.method) for c in run.chains))
        return run

    def result(self) -> Result:
        """What the finished chains found, without the documents."""
        problem, records = self.problem, [chain.record for chain in self.chains]
        by_level = [level.tobytes() for level in problem.sentiment_prior.T]
        return Result(
            structure=problem.structure,
            topic_prior=problem.topic_prior,
            word_prior=problem.word_prior,
            level_kinds=np.array([by_level.index(level) for level in by_level]),
            word_sums=tuple(record.sums[: 2 * problem.n_words] for record in records),
            log_joints=np.array([record.log_joints for record in records]),
            cell_counts=np.array([record.cell_counts for record in records]),
            n_sweeps=self.schedule.n_sweeps,
            n_kept=self.schedule.n_kept,
            n_divergent=int(sum(chain.n_divergent for chain in self.chains)),
            samples=bool(self.method.samples),
        )

    def document_shares(self, number: int) -> Floats:
        """[doc, topic, sentiment] the mean shares, given one chain's last draw or estimate."""
        problem, chain = self.problem, self.chains[number]
        counts = uncollapsed.count(problem, np.asarray(chain.record.last_cells))
        if self.method.responsibilities:
            blocks = self.method.responsibilities(problem, chain.opened(self.method, problem)[1])
            docs = unit_rows(problem.docs[:, None], problem.n_docs)
            counts = counts._replace(docs=_sum_blocks(docs, blocks, problem.n_cells))
        return uncollapsed.cell_shares(problem, uncollapsed.means(problem, counts))

    @property
    def _draws(self) -> list[Ints]:
        return [np.asarray(chain.record.last_cells) for chain in self.chains]

    @property
    def _can_renumber(self) -> bool:
        return bool(self.method.renumber) and all(chain.state is not ... for chain in self.chains)

    def _matched(self) -> "Run":
        """The run with all chains' topics numbered alike. No draw has been kept yet."""
        problem, chains = self.problem, []
        if len(self.chains) == 1 or not self._can_renumber:
            return self
        orders = matched_orders(problem, self._draws)
        for chain, cells, order in zip(self.chains, self._draws, orders, strict=True):
            record = chain.record._replace(
                cell_counts=chain.record.cell_counts[:, cell_order(order, problem.n_sentiments)],
                last_cells=renumbered(cells, order, problem.n_sentiments),
            )
            chains.append(chain.moved(self.method.renumber(problem, chain.state, order), record))
        return replace(self, chains=tuple(chains))

    def _with_learned_priors(self) -> Problem:
        problem, draws, word_prior = self.problem, self._draws, self.problem.word_prior
        is_unmatched = len(draws) > 1 and not self._can_renumber
        topic_prior = minka_topic_prior(problem, draws, is_symmetric=is_unmatched)
        if self.schedule.paper_updates:
            topic_prior = np.maximum(topic_prior, problem.topic_prior)
        else:
            word_prior = word_prior * minka_word_scale(problem, draws)
        return replace(problem, topic_prior=topic_prior, word_prior=word_prior)


def start(
    problem: Problem,
    method: Method,
    schedule: Schedule,
    rows: sparse.csr_array,
    rngs: Iterable[np.random.Generator],
) -> Run:
    """A chain for each generator, none of which has swept yet."""
    sums = sparse.csr_array((rows.shape[0], problem.n_cells))
    record = Record(sums, np.zeros(0), np.zeros((0, problem.n_cells), int))
    return Run(problem, method, schedule, rows, tuple(Chain(rng, record) for rng in rngs))


def word_rows(problem: Problem, groups: Ints) -> sparse.csr_array:
    """The first of `Run.rows`, given [doc] each document's group."""
    firsts = groups.astype(np.int32).take(problem.docs) * np.int32(problem.n_words)
    return unit_rows(firsts[:, None] + problem.words, 2 * problem.n_words)


def unit_rows(numbers: Ints, n_rows: int) -> sparse.csr_array:
    """[row, unit] how often each unit names each row, given [unit, any] row numbers."""
    return _marks(numbers, n_rows).T.tocsr()


@dataclass(frozen=True)
class _Leg:
    """The course up to the next update of the priors, or else to the last sweep."""

    problem: Problem
    method: Method
    schedule: Schedule
    rows: sparse.csr_array
    update: int | None

    @property
    def n_warmup(self) -> int:
        return self.schedule.n_warmup

    def start(self, rng: np.random.Generator) -> Any:
        return self.method.init(self.problem, rng)

    def is_done(self, chain: Chain[Record]) -> bool:
        return chain.n_steps >= (self.update or self.schedule.n_sweeps)

    def follow(self, record: Record, steps: Steps, rng: np.random.Generator) -> Record:
        problem, method, schedule = self.problem, self.method, self.schedule
        sums, log_joints, cell_counts = record.sums, [record.log_joints], [record.cell_counts]
        cells, kept = record.last_cells, []
        for sweep, state in steps:
            if sweep and not (sweep - schedule.n_warmup) % schedule.thin:
                cells = problem.checked_cells(method.draw(problem, state, rng)).copy()
                log_joints.append(np.array([log_joint(problem, cells)]))
                cell_counts.append(np.bincount(cells, minlength=problem.n_cells))
                if sweep > schedule.n_warmup and not method.responsibilities:
                    kept.append(cells)
            if sweep == self.update:
                cells = problem.checked_cells(method.draw(problem, state, rng)).copy()
                break
            if sweep == schedule.n_sweeps:
                if method.responsibilities:
                    blocks = method.responsibilities(problem, state)
                    estimate = _sum_blocks(self.rows, blocks, problem.n_cells)
                    sums = sparse.csr_array(schedule.n_kept * estimate)
                break
        if kept:
            sums = sums + self.rows @ _marks(np.column_stack(kept), problem.n_cells)
        return Record(sums, np.concatenate(log_joints), np.vstack(cell_counts), cells)


def _marks(numbers: Ints, n_columns: int) -> sparse.csr_array:
    """[unit, column] a 1 for each of [unit, any] column numbers."""
    index = np.int32 if numbers.size < 2**31 else np.int64
    starts = np.arange(len(numbers) + 1, dtype=index) * numbers.shape[1]
    entries = np.ones(numbers.size, np.int32), numbers.astype(index, copy=False).ravel(), starts
    return sparse.csr_array(entries, shape=(len(numbers), n_columns))


def _sum_blocks(rows: sparse.csr_array, blocks: Iterable[Floats], n_cells: int) -> Floats:
    """[row, cell] ``rows @ blocks``, with the blocks one below the other."""
    by_unit, total, first = rows.tocsc(), np.zeros((rows.shape[0], n_cells)), 0
    for block in map(np.asarray, [blocks] if getattr(blocks, "ndim", 0) == 2 else blocks):
        if block.shape[1:] != (n_cells,) or first + len(block) > rows.shape[1]:
            raise ValueError(f"The responsibilities must have the shape {rows.shape[1], n_cells}.")
        if block.min(initial=0) < 0 or not np.allclose(block.sum(axis=1), 1, atol=1e-4):
            raise ValueError("Each unit's responsibilities must be at least 0 and sum to 1.")
        part = by_unit[:, first : first + len(block)].tocsr()
        used = np.flatnonzero(np.diff(part.indptr))
        total[used] += part[used] @ block
        first += len(block)
    if first != rows.shape[1]:
        raise ValueError(f"The responsibilities must have a row for each of {rows.shape[1]} units.")
    return total
