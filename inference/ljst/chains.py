"""The driver for any method: several chains, a shared warm-up, and sums over the kept draws."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from opinionlab.inference.ljst.joint import log_joint
from opinionlab.inference.ljst.method import Method
from opinionlab.inference.ljst.priors import minka_topic_prior, minka_word_scale
from opinionlab.inference.ljst.problem import Floats, Ints, Problem

_STRETCH_SECONDS = 0.5  # About how long `advance` runs before it returns.


class Schedule(NamedTuple):
    """When draws are taken and priors are learned. Sweeps count from 1.

    Attributes:
        n_warmup: the sweeps whose draws are traced but not kept.
        thin: a draw is taken every so many sweeps, counted from the end of warm-up.
        learn_every: sweeps between Minka's updates in warm-up; 0 for none.
        paper_updates: as the LJST authors do, learn α alone and keep it from falling.
    """

    n_warmup: int
    thin: int = 1
    learn_every: int = 0
    paper_updates: bool = False


@dataclass
class Chain:
    """A chain's state, its traces, and its sums over the kept draws."""

    rng: np.random.Generator
    word_counts: NDArray[np.uint32]  # [group, word, cell]
    watched_counts: NDArray[np.uint32]  # [watched unit, cell]
    state: Any = None
    last_cells: Ints | None = None  # [unit] the latest draw
    log_joints: list[float] = field(default_factory=list)  # [draw]
    cell_counts: list[Ints] = field(default_factory=list)  # [draw][cell]
    n_divergent: int = 0  # After warm-up, for a method that has `diverged`.


@dataclass
class Run:
    """Chains on one problem. Each has its own random numbers, so no result depends on `n_jobs`.

    Attributes:
        groups: [doc] 0 or 1. Word counts are summed apart for the two groups.
        watched: the units whose own cells are summed as well.
        n_done: sweeps so far.
    """

    problem: Problem
    method: Method
    schedule: Schedule
    groups: NDArray[np.bool_]
    watched: Ints
    chains: list[Chain]
    n_done: int = 0
    _stretch: int = field(default=1, init=False)

    @property
    def n_kept(self) -> int:
        """The draws that each chain has kept."""
        return max(self.n_done - self.schedule.n_warmup, 0) // self.schedule.thin

    def word_probs(self, chain: int) -> Floats:
        """[topic, sentiment, word] φ from one chain's mean counts."""
        problem = self.problem
        counts = self.chains[chain].word_counts.sum(axis=0) / self.n_kept
        counts = counts.T.reshape(problem.n_topics, problem.n_sentiments, -1) + problem.word_prior
        return counts / counts.sum(axis=2, keepdims=True)

    def cell_counts(self, chain: int) -> Floats:
        """[topic, sentiment] one chain's mean number of units in each cell."""
        kept = self.chains[chain].cell_counts[-self.n_kept :]
        return np.mean(kept, axis=0).reshape(self.problem.n_topics, -1)

    def advance(self, n_sweeps: int, parallel: Parallel) -> None:
        """Take all chains a short stretch towards `n_sweeps`. Its length changes no result."""
        stop = min(self.n_done + self._stretch, n_sweeps)
        every = self.schedule.learn_every
        next_update = (self.n_done // every + 1) * every if every else np.inf
        learning = next_update <= min(stop, self.schedule.n_warmup)
        if learning:
            stop = int(next_update)
        began = time.monotonic()
        shared = self.problem, self.method, self.schedule, self.groups, self.watched
        sweeps = range(self.n_done + 1, stop + 1)
        self.chains = parallel(delayed(_run)(chain, sweeps, *shared) for chain in self.chains)
        pace = len(sweeps) / max(time.monotonic() - began, 1e-6)
        self._stretch = int(np.clip(pace * _STRETCH_SECONDS, 1, 8 * self._stretch))
        self.n_done = stop
        if learning:
            self._learn_priors()

    def _learn_priors(self) -> None:
        problem = self.problem
        draws = [self.method.draw(problem, chain.state, chain.rng) for chain in self.chains]
        topic_prior, word_prior = minka_topic_prior(problem, draws), problem.word_prior
        if self.schedule.paper_updates:
            topic_prior = np.maximum(topic_prior, problem.topic_prior)
        else:
            word_prior = word_prior * minka_word_scale(problem, draws)
        self.problem = replace(problem, topic_prior=topic_prior, word_prior=word_prior)


def start(
    problem: Problem,
    method: Method,
    schedule: Schedule,
    *,
    n_chains: int,
    seed: int,
    groups: NDArray[np.bool_],
    watched: Ints,
) -> Run:
    """Chains that have not yet swept."""
    chains = [
        Chain(
            rng,
            word_counts=np.zeros((2, problem.n_words, problem.n_cells), np.uint32),
            watched_counts=np.zeros((len(watched), problem.n_cells), np.uint32),
        )
        for rng in np.random.default_rng(seed).spawn(n_chains)
    ]
    return Run(problem, method, schedule, groups, watched, chains)


def _run(
    chain: Chain,
    sweeps: range,
    problem: Problem,
    method: Method,
    schedule: Schedule,
    groups: NDArray[np.bool_],
    watched: Ints,
) -> Chain:
    if sweeps[0] == 1:
        chain.state = method.init(problem, chain.rng)
    for sweep in sweeps:
        chain.state = method.step(problem, chain.state, chain.rng)
        if sweep > schedule.n_warmup and hasattr(method, "diverged"):
            chain.n_divergent += method.diverged(problem, chain.state)
        if (sweep - schedule.n_warmup) % schedule.thin:
            continue
        cells = chain.last_cells = problem.checked_cells(
            method.draw(problem, chain.state, chain.rng)
        )
        chain.log_joints.append(log_joint(problem, cells))
        chain.cell_counts.append(np.bincount(cells, minlength=problem.n_cells))
        if sweep > schedule.n_warmup:
            rows = groups.take(problem.docs) * np.int64(problem.n_words)
            for words in problem.words.T:
                np.add.at(chain.word_counts.ravel(), (rows + words) * problem.n_cells + cells, _ONE)
            chain.watched_counts[np.arange(len(watched)), cells[watched]] += 1
    return chain


_ONE = np.uint32(1)
