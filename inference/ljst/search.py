"""Where the chains of a sentiment-topic model start, and what other texts would have given.

As a rule a topic's levels share their subject's words, and one search serves them all. Where they
share none, each level needs a search of its own. Both starts are found on half of the texts and
tried on the others, which tells which it is.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from opinionlab.inference.compiled.decorators import kernel
from opinionlab.inference.compiled.draws import draw_index
from opinionlab.inference.ljst.gibbs import with_sentiments
from opinionlab.inference.ljst.joint import log_joint
from opinionlab.inference.ljst.moments import factorise, meetings
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.schedule import Schedule
from opinionlab.inference.ljst.stability import Halves, likeness
from opinionlab.inference.ljst.topics_first import TopicsFirst
from opinionlab.inference.threads import threads

MAX_TOPICS = 100  # The search takes time as their square.
N_WORDS = 2000  # The commonest, which are searched; or 50 for each topic.
MAX_UNITS, TRIAL_UNITS = 1_500_000, 100_000  # Of a larger corpus, random texts are taken.
N_STARTS, FEWER_STARTS = 64, 8  # At ten topics: for the chains' start, and for any other search.
SHORT_WARMUP = 100  # A fit with a shorter one is meant to be quick, and gets fewer starts.
N_SPLITS = 3
TRIAL_SWEEPS = 15
OWN_TOPICS = 0.5  # The correlation of two halves' topics, from which a level has its own.
IN_USE = 0.02  # Every level with this share of the labels must have its own.


class Opening(NamedTuple):
    """[sentiment or 1, word, topic] the weights from which first topics are drawn, and `Halves`."""

    weights: Floats
    halves: Halves

    @property
    def is_by_level(self) -> bool:
        """Whether each level had a search of its own."""
        return len(self.weights) > 1


def suits(problem: Problem) -> bool:
    """Whether there is anything to search for, and few enough topics."""
    return 1 < problem.n_topics <= min(MAX_TOPICS, problem.n_words // 2)


def search(problem: Problem, texts: Ints, schedule: Schedule, rng: np.random.Generator) -> Opening:
    """Search a corpus. [doc] `texts` numbers the distinct ones: copies count once."""
    n_topics, first_copies = problem.n_topics, np.zeros(problem.n_docs, bool)
    first_copies[np.unique(texts, return_index=True)[1]] = True
    first_copies &= np.diff(problem.doc_starts) > 0
    part = _sample(problem, first_copies, MAX_UNITS, rng)
    holds, words = _holdings(part, max(N_WORDS, 50 * n_topics))
    levels = part.sentiment_prior / part.sentiment_prior.sum(axis=1, keepdims=True)
    levels -= levels.min(axis=1, keepdims=True)  # A text without a label has none.
    effort = min(10 / n_topics, 1) ** 2 * min(schedule.n_warmup / SHORT_WARMUP, 1)
    many, few = (max(int(n * effort), 1) for n in (N_STARTS, FEWER_STARTS))

    def found(chosen: Floats, by_level: bool, n_starts: int) -> Floats:
        if by_level:
            return _level_by_level(holds, chosen[:, None] * levels, n_topics, n_starts, rng)
        return factorise(meetings(holds, chosen, levels), n_topics, n_starts, rng)[None]

    as_weights = partial(_as_weights, words=words, n_words=problem.n_words)

    def levels_differ(side: Floats) -> bool:
        """Whether a start by level suits the other half better, and is found there too."""
        shared, apart = (found(side, by_level, few) for by_level in (False, True))
        trial = _sample(part, side == 0, TRIAL_UNITS, rng)
        if _gain(trial, [as_weights(shared), as_weights(apart)], schedule.in_lanes, rng) <= 0:
            return False
        alike = np.array([*map(likeness, apart, found(1 - side, True, few), strict=True)])
        return bool(alike[levels.sum(axis=0) >= IN_USE * levels.sum()].min(initial=1) > OWN_TOPICS)

    with threads(1):
        sides = [(rng.permutation(part.n_docs) % 2).astype(np.float64) for _ in range(N_SPLITS)]
        by_level = bool(levels.any()) and part.n_docs > 1 and levels_differ(sides[0])
        weights = as_weights(found(np.ones(part.n_docs), by_level, many))
        topics = [
            [found(half, by_level, few).sum(axis=0) for half in (side, 1 - side)] for side in sides
        ]
    return Opening(weights, Halves(words, np.array(topics)))


def first_cells(problem: Problem, weights: Floats, rng: np.random.Generator) -> Ints:
    """[unit] topics, or cells if the weights are by level, drawn from each unit's words alone.

    That ignores the documents, so chains start further apart than the posterior's draws lie.
    """
    levels = np.zeros(len(problem.words), np.uint16)
    if len(weights) > 1:
        levels = np.asarray(with_sentiments(problem, levels, rng), np.uint16)
    return _draw(weights, problem.words, levels, rng)


@kernel
def _draw(weights: Floats, words: Ints, levels: NDArray, rng: np.random.Generator) -> Ints:
    cells, each = np.empty(len(words), np.uint16), np.empty(weights.shape[2])
    for unit in range(len(words)):
        first, last = weights[levels[unit], words[unit, 0]], weights[levels[unit], words[unit, -1]]
        for topic in range(len(each)):
            each[topic] = first[topic] + last[topic]
        cells[unit] = draw_index(each, 2 * rng.random()) * len(weights) + levels[unit]
    return cells


def _sample(problem: Problem, among: NDArray, n_units: int, rng: np.random.Generator) -> Problem:
    """Some of these documents, at random, with about so many units at most."""
    lengths = np.diff(problem.doc_starts)
    order = rng.permutation(np.flatnonzero(among))
    chosen = np.zeros(problem.n_docs, bool)
    chosen[order[lengths[order].cumsum() - lengths[order] < n_units]] = True
    corpus = problem.words[chosen[problem.docs]], np.append(0, lengths[chosen].cumsum())
    priors = problem.topic_prior, problem.sentiment_prior[chosen], problem.word_prior
    return Problem(*corpus, *priors, problem.structure)


def _holdings(problem: Problem, n_words: int) -> tuple[sparse.csr_array, Ints]:
    """[doc, word] the counts of the words that most documents hold, and those words."""
    places = problem.docs.repeat(problem.words.shape[1]), problem.words.ravel()
    shape = problem.n_docs, problem.n_words
    holds = sparse.csr_array((np.ones(problem.words.size), places), shape)
    words = np.sort(np.argsort(-holds.sign().sum(axis=0), kind="stable")[:n_words])
    return holds[:, words], words


def _level_by_level(
    holds: sparse.csr_array, levels: Floats, n_topics: int, n_starts: int, rng: np.random.Generator
) -> Floats:
    """[sentiment, topic, word] each level's topics, numbered by how often their words meet."""
    purest = levels.T**3  # Texts between two levels would bring in the neighbour's words.
    found = np.array([factorise(meetings(holds, w), n_topics, n_starts, rng) for w in purest])
    met, linked = meetings(holds, levels.sum(axis=1)), np.zeros_like(found[0])
    for level in np.argsort(-levels.sum(axis=0), kind="stable"):
        meet = (linked / met.roots) @ met.times((found[level] / met.roots).T)
        order = linear_sum_assignment(np.log(meet.clip(1e-300)), maximize=True)[1]
        found[level] = found[level][order]
        linked += found[level]
    return found


def _as_weights(counts: Floats, words: Ints, n_words: int) -> Floats:
    """[level, word, topic] from [level, topic, searched word] counts. Other words lean nowhere."""
    weights = np.ones((len(counts), n_words, counts.shape[1]))
    weights[:, words] = counts.swapaxes(1, 2) + 1e-12
    return weights / weights.sum(axis=2, keepdims=True)


def _gain(
    problem: Problem, starts: list[Floats], in_lanes: bool, rng: np.random.Generator
) -> float:
    """How much higher the log joint is after a few sweeps from the second start, for each unit."""
    method, rngs = TopicsFirst(0, in_lanes), rng.spawn(len(starts))
    shape = problem.n_sentiments, problem.n_words, problem.n_topics
    cells = (first_cells(problem, np.broadcast_to(w, shape).copy(), rng) for w in starts)
    states = [method.restore(problem, {"cells": each, "n_left": 0}) for each in cells]
    for _ in range(TRIAL_SWEEPS):
        states = method.step_together(problem, states, rngs)
    first, second = (log_joint(problem, method.export(state)["cells"]) for state in states)
    return (second - first) / len(problem.words)
