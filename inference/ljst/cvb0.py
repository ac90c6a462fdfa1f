"""CVB0 (Asuncion et al. 2009): collapsed Gibbs' conditional, with expected counts for counts.

Each unit keeps a distribution over the cells, its responsibilities. In turn, a unit's are taken
out of the expected counts and replaced by the conditional that ``gibbs`` describes.
"""

from collections.abc import Iterator

import numpy as np
from numba import njit

from opinionlab.inference.caching import CACHE
from opinionlab.inference.ljst import map_em
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.misfit import Misfit

State = dict[str, Floats]  # "responsibilities": [unit, cell]

samples = False

_kernel = njit(nogil=True, cache=CACHE, fastmath={"reassoc"}, error_model="numpy")


def state_bytes(problem: Problem) -> int:
    """The memory that one copy of a chain's state takes."""
    return 8 * len(problem.words) * problem.n_cells


def init(problem: Problem, rng: np.random.Generator) -> State:
    """Start from the responsibilities at MAP-EM's starting point."""
    blocks = map_em.responsibilities(problem, map_em.init(problem, rng))
    return {"responsibilities": np.concatenate(list(blocks))}


def step(problem: Problem, state: State, rng: np.random.Generator | None = None) -> State:
    """Update every unit once, in order and in place."""
    responsibilities = _checked(problem, state)
    _sweep(
        responsibilities,
        problem.words,
        problem.doc_starts,
        problem.topic_prior,
        problem.sentiment_prior,
        np.ascontiguousarray(np.tile(problem.word_prior.T, problem.n_topics)),
        problem.structure == "jst",
        problem.structure == "tsm",
    )
    return {"responsibilities": responsibilities}


def draw(problem: Problem, state: State, rng: np.random.Generator) -> Ints:
    """[unit] cells drawn independently from the responsibilities."""
    return _draw(_checked(problem, state), rng.random(len(problem.words)))


def responsibilities(problem: Problem, state: State) -> Iterator[Floats]:
    """[unit, cell] the estimate itself, a block of units at a time."""
    return (_checked(problem, state)[units] for units in problem.blocks())


def _checked(problem: Problem, state: State) -> Floats:
    responsibilities = np.require(state["responsibilities"], np.float64, ["C", "W"])
    if responsibilities.shape != (len(problem.words), problem.n_cells):
        raise Misfit("The responsibilities must have a row a unit and a column a cell.")
    return responsibilities


@njit(inline="always")
def _add(counts: Floats, responsibilities: Floats, times: float) -> None:
    for cell in range(len(counts)):
        counts[cell] = max(counts[cell] + times * responsibilities[cell], 0.0)  # Against rounding.


@njit(inline="always")
def _topic_first(own: Floats, pooled: Floats, alpha: Floats, gamma: Floats, out: Floats) -> None:
    """The document's factor, with sentiments counted in `pooled`: its own counts, or TSM's."""
    n_levels = len(gamma)
    for topic in range(len(alpha)):
        first, in_topic, mass = topic * n_levels, alpha[topic], 0.0
        for level in range(n_levels):
            in_topic += own[first + level]
            mass += pooled[first + level] + gamma[level]
        scale = in_topic / mass
        for level in range(n_levels):
            out[first + level] = scale * (pooled[first + level] + gamma[level])


@njit(inline="always")
def _sentiment_first(own: Floats, alpha: Floats, gamma: Floats, out: Floats) -> None:
    """The document's factor under JST."""
    n_levels = len(gamma)
    for level in range(n_levels):
        in_level, mass = gamma[level], 0.0
        for topic in range(len(alpha)):
            in_level += own[topic * n_levels + level]
            mass += own[topic * n_levels + level] + alpha[topic]
        scale = in_level / mass
        for topic in range(len(alpha)):
            out[topic * n_levels + level] = scale * (own[topic * n_levels + level] + alpha[topic])


@_kernel
def _sweep(
    responsibilities: Floats,
    words: Ints,
    doc_starts: Ints,
    alpha: Floats,
    gammas: Floats,
    beta: Floats,
    sentiment_first: bool,
    shared_sentiments: bool,
) -> None:
    """`beta` is [word, cell]. The counts are made afresh, so that rounding cannot build up."""
    n_cells, width = responsibilities.shape[1], words.shape[1]
    word_counts, beta_mass = np.zeros_like(beta), beta.sum(axis=0)
    totals, own, weights = np.zeros(n_cells), np.zeros(n_cells), np.zeros(n_cells)
    pooled = totals if shared_sentiments else own
    for unit in range(len(words)):
        _add(totals, responsibilities[unit], 1.0)
        for word in words[unit]:
            _add(word_counts[word], responsibilities[unit], 1.0)

    for doc in range(len(gammas)):
        own[:] = 0.0
        for unit in range(doc_starts[doc], doc_starts[doc + 1]):
            _add(own, responsibilities[unit], 1.0)
        for unit in range(doc_starts[doc], doc_starts[doc + 1]):
            mine = responsibilities[unit]
            _add(own, mine, -1.0)
            _add(totals, mine, -1.0)
            for word in words[unit]:
                _add(word_counts[word], mine, -1.0)
            if sentiment_first:
                _sentiment_first(own, alpha, gammas[doc], weights)
            else:
                _topic_first(own, pooled, alpha, gammas[doc], weights)
            for place in range(width):
                word = words[unit, place]
                repeats = 1.0 if place and word == words[unit, 0] else 0.0
                for cell in range(n_cells):
                    above = word_counts[word, cell] + beta[word, cell] + repeats
                    weights[cell] *= above / (width * totals[cell] + beta_mass[cell] + place)
            scale = 1 / weights.sum()
            for cell in range(n_cells):
                mine[cell] = weights[cell] * scale
            _add(own, mine, 1.0)
            _add(totals, mine, 1.0)
            for word in words[unit]:
                _add(word_counts[word], mine, 1.0)


@_kernel
def _draw(responsibilities: Floats, uniforms: Floats) -> Ints:
    cells = np.zeros(len(uniforms), np.uint16)
    for unit in range(len(uniforms)):
        passed = 0.0
        for cell in range(responsibilities.shape[1] - 1):
            passed += responsibilities[unit, cell]
            cells[unit] += passed <= uniforms[unit]
    return cells
