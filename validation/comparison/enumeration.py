"""How far a method is from the exact posterior of any program that is small enough to enumerate."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import softmax

from opinionlab.inference.derived.problem import Problem
from opinionlab.inference.derived.structure import Floats, Ints, Structure
from opinionlab.inference.method import Method
from opinionlab.validation.comparison.distance import batches, distance

MAX_STATES = 2**16
MAX_TERMS = 2**28  # Over all states, each of which reads every entry and every element.


def is_enumerable(structure: Structure) -> bool:
    """Whether there is more than one state, and all can be scored within seconds."""
    n_terms = len(structure.prior) + sum(len(factor.kinds) for factor in structure.factors)
    return 0 < np.log2(structure.n_values).sum() <= np.log2(min(MAX_STATES, MAX_TERMS / n_terms))


def exact_pairs(problem: Problem) -> Floats:
    """[pair, joint value] the posterior of each pair of latents that have a choice."""
    n_values = problem.structure.n_values
    strides = np.cumprod(n_values) // n_values
    states = (np.arange(n_values.prod())[:, None] // strides % n_values).astype(np.uint32)
    log_joints = np.array([problem.log_joint(state) for state in states])
    if np.isneginf(log_joints).all():
        raise ValueError("The program gives its data probability zero.")
    return _pair_laws(n_values, states, softmax(log_joints))


def distance_from_pairs(
    problem: Problem, method: Method, exact: Floats, seed: int
) -> dict[str, Any]:
    """The `distance` of a method's draws from `exact_pairs`."""
    structure = problem.structure
    states = batches(
        method,
        problem,
        lambda rng: method.init(problem, rng),
        lambda state, rng: structure.checked(method.draw(problem, state, rng)),
        seed,
    )
    n_batches, size = states.shape[:2]
    laws = [_pair_laws(structure.n_values, batch, np.full(size, 1 / size)) for batch in states]
    # A value too rare to be drawn has no spread among the batches, and is no sign of bias.
    independent = np.sqrt(np.abs(exact * (1 - exact)) / (n_batches * size))
    return distance(np.array(laws) - exact, independent)


def _pair_laws(n_values: Ints, states: Ints, weights: Floats) -> Floats:
    free = np.flatnonzero(n_values > 1)
    pairs = [list(pair) for pair in combinations(free, min(len(free), 2))]
    width = max(n_values[pair].prod() for pair in pairs)
    cells = (np.ravel_multi_index(tuple(states.T[pair]), tuple(n_values[pair])) for pair in pairs)
    return np.array([np.bincount(each, weights, width) for each in cells])
