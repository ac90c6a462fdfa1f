"""The checks of a sampler that involve no chance."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from opinionlab.inference.ljst.gibbs_lanes import error_bound
from opinionlab.validation.checks import conditional
from opinionlab.validation.checks.answers import Conditional, as_probabilities, ask
from opinionlab.validation.checks.blocks import blocks_of
from opinionlab.validation.checks.result import Result, check_equal, worst_of
from opinionlab.validation.ladder.corpora import joint_of
from opinionlab.validation.ladder.subjects import Sampler, TopicSampler
from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.layout import Floats, Ints
from opinionlab.validation.oracles.posterior import exact_posterior

N_STATES = 256
N_DRAW_CASES = 4


def check_joint(sampler: Sampler, rng: np.random.Generator) -> Result:
    """The hand-written collapsed joint equals the program's."""
    joint = joint_of(sampler.problem)
    states = some_states(joint, rng)
    actual = [sampler.log_joint(joint.declaration.states.split(state)) for state in states]
    return check_equal(joint.score(states), actual, f"{len(states)} states")


def check_weights(sampler: Sampler, rng: np.random.Generator) -> Result:
    """The kernel's weights are the ratios of the program's joints."""
    seed = int(rng.integers(2**31))
    return conditional.check_conditional(joint_of(sampler.problem), sampler.conditional, seed=seed)


def check_draw(sampler: TopicSampler, rng: np.random.Generator) -> Result:
    """The uniform numbers that lead to each cell have the exact conditional as their length."""
    results = []
    for law, value in _draw_cases(sampler, rng):
        for n_points in (64, 4096):  # A short stretch can hide between two equal neighbours.
            lengths = _lengths(value, len(law), n_points)
            if result := check_equal(law, lengths, f"{N_DRAW_CASES} draws, bisected"):
                break
        results.append(result)
    return worst_of(results)


def check_draw_error(sampler: TopicSampler, rng: np.random.Generator) -> Result:
    """In single precision, those lengths are no further from it than the lanes' stated bound."""
    bound, cases = error_bound(sampler.problem.n_cells), _draw_cases(sampler, rng)
    error = max(np.abs(_lengths(value, len(law), 512) - law).sum() / 2 for law, value in cases)
    scope, remark = f"{N_DRAW_CASES} draws, bisected", f"The bound is {bound:.2g}."
    return Result(bool(error <= bound), error, "total variation", scope, remark=remark)


def _draw_cases(
    sampler: TopicSampler, rng: np.random.Generator
) -> Iterator[tuple[Floats, Callable[[float], int]]]:
    """For some units of some states, the exact conditional and the draw at a uniform number."""
    joint = joint_of(sampler.problem)
    blocks = blocks_of(joint.declaration.states)
    for flat in rng.permutation(some_states(joint, rng))[:N_DRAW_CASES]:
        state, unit = joint.declaration.states.split(flat), int(rng.integers(len(blocks)))
        weights = np.exp(joint.score(blocks[unit].candidates(flat)))

        def value(uniform: float, state: dict = state, unit: int = unit) -> int:
            drawn = sampler.draw(state, unit, uniform)
            values = [drawn[site][unit] for site in blocks[unit].names]
            return int(np.ravel_multi_index(values, blocks[unit].shape))

        yield weights / weights.sum(), value


def check_transition(sampler: Sampler, rng: np.random.Generator) -> Result:
    """The sweep's exact transition matrix has the posterior as its one stationary law."""
    joint = joint_of(sampler.problem)
    expected = exact_posterior(joint).probabilities
    actual = stationary_law(joint, sampler.conditional)
    return check_equal(expected, actual, f"a transition matrix of {len(expected):,} states")


def stationary_law(joint: CollapsedJoint, weights: Conditional) -> Floats:
    """[state] where a fixed-order sweep with this conditional settles; NaN if not unique."""
    space = joint.declaration.states
    numbers, size = np.arange(space.count), space.count
    states, sweep = space.numbered(numbers), np.eye(size)  # [to, from]
    for block in blocks_of(space):
        probs = as_probabilities(ask(weights, space, states, [block] * size), [block] * size)
        strides = space.strides[block.columns]
        targets = (numbers - states[:, block.columns] @ strides)[:, None] + block.values @ strides
        starts = np.arange(size + 1) * len(block.values)
        sweep = sparse.csr_array((probs.ravel(), targets.ravel(), starts), (size, size)).T @ sweep
    try:
        return np.linalg.solve(np.eye(size) - sweep + 1, np.ones(size)).astype(float)
    except np.linalg.LinAlgError:
        return np.full(size, np.nan)


def some_states(joint: CollapsedJoint, rng: np.random.Generator) -> Ints:
    """All flat states if they are few, or else a random sample."""
    space = joint.declaration.states
    if space.count <= N_STATES:
        return space.numbered(np.arange(space.count))
    return space.random(rng, N_STATES)


def _lengths(value: Callable[[float], int], n_values: int, n_points: int) -> Floats:
    """[value] how much of [0, 1) a step function gives to each."""
    lengths, points = np.zeros(n_values), np.linspace(0, np.nextafter(1, 0), n_points)
    values = [value(point) for point in points]
    stretches = list(zip(points, points[1:], values, values[1:], strict=False))
    while stretches:
        low, high, first, last = stretches.pop()
        if first == last or high - low < 1e-12:
            lengths[first] += high - low
        else:
            middle = (low + high) / 2
            between = value(middle)
            stretches += [(low, middle, first, between), (middle, high, between, last)]
    return lengths
