"""EM with momentum, which never lowers the objective.

Near the boundary, where TLCM's optima lie, EM multiplies each parameter by nearly the same factor
in step after step. So a step here repeats the last change of EM's result, as a factor, and keeps
the outcome only if the objective is no lower. Otherwise it is a plain step, and the momentum is
lost. EM's fixed points are unchanged. The paper has plain EM only.
"""

from typing import NamedTuple

import numpy as np

from opinionlab.inference.threads import each
from opinionlab.inference.tlcm import em, em_kernel
from opinionlab.inference.tlcm.problem import Params, Problem, normalise, word_major

MAX_FACTOR = 10.0  # So that one leap cannot extinguish a parameter that is needed later.


class State(NamedTuple):
    """EM's state, what its ``updated`` was a step earlier, and the passes over the data so far."""

    current: em.State
    earlier: Params
    n_passes: int


def init(problem: Problem, start: Params, rng: np.random.Generator | None = None) -> State:
    """Evaluate ``start``."""
    return State(em.init(problem, start), start, 1)


def step(problem: Problem, state: State, rng: np.random.Generator | None = None) -> State:
    """One pass over the data, or two if the leap fails."""
    current = state.current
    leap = em.init(problem, _extrapolate(problem, state.earlier, current.updated))
    if leap.objective >= current.objective:
        return State(leap, current.updated, state.n_passes + 1)
    return State(em.step(problem, current), current.updated, state.n_passes + 2)


def params(problem: Problem, state: State) -> Params:
    """The current estimate."""
    return state.current.params


def objective(problem: Problem, state: State) -> float:
    """What no step lowers."""
    return state.current.objective


def export(state: State) -> tuple:
    """All that a state is made from."""
    return state.current.params, state.earlier, state.n_passes


def restore(problem: Problem, kept: tuple) -> State:
    """Undo `export`."""
    return State(em.restore(problem, kept[0]), Params(*kept[1]), kept[2])


def _extrapolate(problem: Problem, earlier: Params, later: Params) -> Params:
    """``later`` × (``later`` / ``earlier``), as distributions."""
    problem.check_shapes(earlier)
    problem.check_shapes(later)
    pairs, old, new = problem.reviews.pairs, word_major(earlier[2]), word_major(later[2])
    word_weights = np.empty_like(new)

    def of_words(block: int) -> None:
        words = pairs.words_of_block(block)
        em_kernel.repeat_change(old[words], new[words], MAX_FACTOR, word_weights[words])

    list(each(of_words, pairs.n_blocks))
    classes = [np.empty(later[side].shape) for side in (0, 1)]
    for side, weights in enumerate(classes):
        inputs = (np.require(params[side], np.float64, ["C", "W"]) for params in (earlier, later))
        em_kernel.repeat_change(*inputs, MAX_FACTOR, weights)
    word_probs = em.normalise_words(problem, word_weights, np.zeros(len(new)))
    return Params(normalise(classes[0]), normalise(classes[1]), word_probs)
