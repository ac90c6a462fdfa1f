"""Asking a user's conditional, and measuring its answers against the exact ones."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from opinionlab.validation.checks.blocks import Block, Cases
from opinionlab.validation.checks.result import relative_errors
from opinionlab.validation.oracles.layout import Floats, Ints, require_shape
from opinionlab.validation.oracles.states import State, States

Conditional = Callable[[State, Any], ArrayLike]


def ask(
    conditional: Conditional, space: States, states: Ints, blocks: list[Block]
) -> list[NDArray]:
    """What the conditional returns in each case. It works on copies of the states."""
    answers = []
    with jax.enable_x64():
        for state, block in zip(states.copy(), blocks, strict=True):
            answer = np.array(conditional(space.split(state), block.key))
            if answer.shape != block.shape:
                what = (
                    f"The conditional, with an axis for each of {', '.join(block.names)} in turn,"
                )
                require_shape(what, answer, block.shape)
            answers.append(answer)
    return answers


def as_probabilities(answers: list[NDArray], blocks: list[Block], log: bool = False) -> Floats:
    """[case, candidate] normalised, and padded with 0. NaN where they are no distribution."""
    weights = np.full((len(blocks), max(len(b.values) for b in blocks)), -np.inf if log else 0.0)
    for row, answer, block in zip(weights, answers, blocks, strict=True):
        is_whole = answer.size == len(block.values)
        row[: len(block.values)] = answer.ravel() if is_whole else answer[*block.values.T]
    with np.errstate(invalid="ignore"):
        if log:
            return softmax(weights, axis=1)
        weights = np.where(weights >= 0, weights, np.nan)
        return weights / weights.sum(axis=1, keepdims=True)


def errors_of(answers: list[NDArray], cases: Cases, log: bool) -> Floats:
    """[case] the largest relative error of a probability."""
    actual = as_probabilities(answers, cases.blocks, log)
    expected = softmax(cases.log_joints[:, : actual.shape[1]], axis=1)
    return relative_errors(expected, actual).max(axis=1)
