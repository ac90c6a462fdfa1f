"""A Gibbs conditional against the ratio of collapsed joints."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from opinionlab.validation.oracles.collapsed import CollapsedJoint, collapsed_log_joint
from opinionlab.validation.oracles.declaration import (
    SINGLE_PRECISION_TOLERANCE,
    Declaration,
    Floats,
    Ints,
    Program,
    State,
    UnsupportedProgram,
)
from opinionlab.validation.oracles.explanation import explain_conditional
from opinionlab.validation.oracles.result import Result, relative_errors

Conditional = Callable[[State, Any], ArrayLike]

MAX_EXHAUSTIVE_CASES = 2**16  # Pairs of a state and a position.
MAX_CANDIDATES = 4096
SAMPLED_CASES = (50, 2000)  # The fewest, for a costly program, and the most.
SAMPLED_BATCHES = 200  # Compiled calls to spend between those bounds.
ROUNDING = 1e-13  # Of a log joint, relative to its size.


class Block:
    """The latent sites that a conditional resamples together, one position at a time.

    Attributes:
        sites: their names, in program order.
        shape: the shape of the conditional, an axis a site.
        columns: [position, site] where each position lies in a flat state.
        values: [candidate, site] all values of one position, in the conditional's order.
    """

    def __init__(self, declaration: Declaration, sites: str | Sequence[str] | None) -> None:
        latents, layout = declaration.latents, declaration.states
        wanted = [sites] if isinstance(sites, str) else list(latents if sites is None else sites)
        if not wanted or set(wanted) - latents.keys():
            raise ValueError(f"sites must name some of the discrete latent sites {list(latents)}.")
        self.sites = [name for name in latents if name in wanted]
        if len({(layout.shapes[name], latents[name].plates) for name in self.sites}) > 1:
            raise UnsupportedProgram(
                f"The sites {self.sites} lie on different plates: name with sites= those that "
                "the conditional resamples."
            )
        self.shape = tuple(latents[name].n_values for name in self.sites)
        self._site_shape = layout.shapes[self.sites[0]]
        if not prod(self._site_shape) or prod(self.shape) > MAX_CANDIDATES:
            raise UnsupportedProgram(
                f"The sites {self.sites} must have a position with at most {MAX_CANDIDATES:,} "
                "joint values."
            )
        everywhere = np.arange(layout.size)
        self.columns = np.stack([everywhere[layout.slices[name]] for name in self.sites], axis=1)
        self.values = np.array(list(np.ndindex(*self.shape)))

    def index(self, position: int) -> int | tuple[int, ...]:
        """What the conditional is given: a number on one plate, a tuple on nested ones."""
        if prod(self._site_shape[1:]) == 1:
            return int(position)
        return tuple(map(int, np.unravel_index(position, self._site_shape)))

    def candidates(self, state: Ints, position: int) -> Ints:
        """[candidate, entry] the flat state with every value at one position."""
        states = np.tile(state, (len(self.values), 1))
        states[:, self.columns[position]] = self.values
        return states


def check_conditional(
    program: Program | CollapsedJoint,
    conditional: Conditional,
    *,
    sites: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Result:
    """Whether `conditional` is the program's collapsed Gibbs conditional.

    Every state and position is tried, or a sample of them where there are too many.

    Args:
        program: a NumPyro program that needs no arguments.
        conditional: ``conditional(state, i)`` gives unnormalised probabilities of position `i`,
            with one axis per site in program order. `state` still holds the old value at `i`.
            `i` is an integer, or a tuple if the sites lie in nested plates.
        sites: the latent sites that are resampled together; by default all of them.
        seed: for the sampled states.

    Raises:
        ValueError: the program is outside the supported class, or the conditional's shape is wrong.
    """
    joint = collapsed_log_joint(program)
    declaration, block = joint.declaration, Block(joint.declaration, sites)
    if declaration.n_states * len(block.columns) <= MAX_EXHAUSTIVE_CASES:
        states, positions, log_joints = _all_cases(joint, block)
        scope = f"all {len(states) // len(block.columns):,} states × {len(block.columns)} positions"
    else:
        states, positions, log_joints = _sampled_cases(joint, block, np.random.default_rng(seed))
        scope = f"{len(states):,} sampled states"
    if not len(states):
        raise UnsupportedProgram("No state was found in which the data are possible.")
    weights = call_conditional(conditional, declaration, block, states, positions)
    tolerance = max(
        SINGLE_PRECISION_TOLERANCE if weights.dtype == np.float32 else declaration.tolerance,
        ROUNDING * np.abs(log_joints.max(axis=1)).max(),
    )
    expected, actual = softmax(log_joints, axis=1), as_probabilities(weights)
    errors = relative_errors(expected, actual).max(axis=1)
    if errors.max() <= tolerance:
        return Result(True, float(errors.max()), "relative error", scope)
    gaps = np.nan_to_num(np.abs(expected - actual).sum(axis=1), nan=np.inf)
    case = np.where(errors > tolerance, gaps, -1).argmax()
    counterexample = explain_conditional(
        joint,
        block.candidates(states[case], positions[case]),
        [str(tuple(value)).replace(",)", ")") for value in block.values.tolist()],
        expected[case].reshape(block.shape),
        actual[case].reshape(block.shape),
        weights[case],
        {
            "state": declaration.states.split(states[case]),
            "position": block.index(positions[case]),
            "sites": block.sites,
        },
    )
    return Result(False, float(errors.max()), "relative error", scope, counterexample)


def call_conditional(
    conditional: Conditional, declaration: Declaration, block: Block, states: Ints, positions: Ints
) -> Floats:
    """[case, candidate] what the conditional returns. It works on copies of the states."""
    rows = []
    with jax.enable_x64():
        for state, position in zip(states.copy(), positions, strict=True):
            weights = np.array(conditional(declaration.states.split(state), block.index(position)))
            if weights.shape != block.shape:
                raise ValueError(
                    f"The conditional must return the shape {block.shape}, an axis for each of "
                    f"{block.sites}, not {weights.shape}."
                )
            rows.append(weights.ravel())
    return np.array(rows)


def as_probabilities(weights: Floats) -> Floats:
    """Rows over their sums. NaN where the weights are no multiple of a distribution."""
    weights = np.where(weights >= 0, weights, np.nan).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return weights / weights.sum(axis=-1, keepdims=True)


def _all_cases(joint: CollapsedJoint, block: Block) -> tuple[Ints, Ints, Floats]:
    """Each possible state at each position, and [case, candidate] the candidates' log joints."""
    possible = np.flatnonzero(np.isfinite(joint.enumerated))
    numbers = np.repeat(possible, len(block.columns))
    positions = np.tile(np.arange(len(block.columns)), len(possible))
    states, columns = joint.declaration.numbered_states(numbers), block.columns[positions]
    strides = joint.declaration.strides[columns]
    cleared = numbers - (np.take_along_axis(states, columns, axis=1) * strides).sum(axis=1)
    return states, positions, joint.enumerated[cleared[:, None] + strides @ block.values.T]


def _sampled_cases(
    joint: CollapsedJoint, block: Block, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """The same for random states, from evenly spread to lumped, so that counts of 0 occur too."""
    declaration = joint.declaration
    affordable = SAMPLED_BATCHES * declaration.batch_size // len(block.values)
    n_cases = int(np.clip(affordable, *SAMPLED_CASES))
    states = rng.integers(declaration.n_values, size=(n_cases, declaration.states.size))
    lumped = rng.random(states.shape) < rng.uniform(-1, 1, (n_cases, 1))
    states = np.where(lumped, rng.integers(2**30, size=(n_cases, 1)) % declaration.n_values, states)
    states = states[np.isfinite(joint.score(states))]
    positions = np.resize(rng.permutation(len(block.columns)), len(states))
    log_joints = np.empty((len(states), len(block.values)))
    step = max(1, declaration.batch_size // len(block.values))
    for start in range(0, len(states), step):
        cases = slice(start, start + step)
        candidates = np.concatenate(list(map(block.candidates, states[cases], positions[cases])))
        log_joints[cases] = joint.score(candidates).reshape(-1, len(block.values))
    return states, positions, log_joints
