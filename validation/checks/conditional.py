"""A Gibbs conditional against the ratio of collapsed joints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from opinionlab.validation.checks.answers import Conditional, as_probabilities, ask, errors_of
from opinionlab.validation.checks.blocks import blocks_of, cases_of
from opinionlab.validation.checks.explanation import explain_conditional
from opinionlab.validation.checks.result import Result, noting
from opinionlab.validation.checks.slips import Slips
from opinionlab.validation.oracles.collapsed import CollapsedJoint, collapsed_log_joint
from opinionlab.validation.oracles.flaws import NO_STATE
from opinionlab.validation.oracles.sites import Program, UnsupportedProgram

ROUNDING = 1e-13  # Of a log joint, relative to its size.
N_SLIP_CASES = 40  # In which a guess at the mistake must be right.


def check_conditional(
    program: Program | CollapsedJoint,
    conditional: Conditional,
    *,
    sites: str | Sequence[str] | None = None,
    blocks: Sequence[Any] | None = None,
    log: bool = False,
    seed: int = 0,
) -> Result:
    """Whether `conditional` is the program's collapsed Gibbs conditional.

    Every state and position is tried, or a sample of them where there are too many.

    Args:
        program: a NumPyro program that needs no arguments.
        conditional: ``conditional(state, i)`` gives unnormalised probabilities of position `i`,
            with one axis per site. `state` still holds the old value at `i`. `i` is an integer,
            or a tuple if the sites lie in nested plates. Padding and labels are never asked for.
        sites: the latent sites that are resampled together, in the order of the axes; by default
            all of them, in program order.
        blocks: to resample several positions at once, a list of the positions in each block, or
            for each a dict of them by site. `i` is then the block's number, and the conditional
            has an axis for each position, site by site.
        log: whether the conditional gives logarithms.
        seed: for the sampled states.

    Raises:
        ValueError: the program is outside the supported class, or the conditional's shape is wrong.
    """
    joint, rng = collapsed_log_joint(program), np.random.default_rng(seed)
    space = joint.declaration.states
    cases, scope = cases_of(joint, blocks_of(space, sites, blocks), rng)
    if not cases.blocks:
        raise UnsupportedProgram(NO_STATE)
    scope = scope if blocks is None else scope.replace("positions", "blocks")
    answers = ask(conditional, space, cases.states, cases.blocks)
    rounding = ROUNDING * np.abs(cases.log_joints.max(axis=1)).max()
    tolerance = max(joint.declaration.tolerance(answers[0]), rounding)
    errors = errors_of(answers, cases, log)
    if errors.max() <= tolerance:
        return Result(True, float(errors.max()), "relative error", scope)
    expected = softmax(cases.log_joints, axis=1)
    actual = as_probabilities(answers, cases.blocks, log)
    gaps = np.nan_to_num(np.abs(expected - actual).sum(axis=1), nan=np.inf)
    worst = int(np.where(errors > tolerance, gaps, -1).argmax())
    example = explain_conditional(
        joint,
        cases.states[worst],
        cases.blocks[worst],
        expected[worst],
        actual[worst],
        answers[worst],
    )
    result = Result(False, float(errors.max()), "relative error", scope, example)
    few = cases.take([worst, *rng.permutation(len(answers))[:N_SLIP_CASES]])
    slip = Slips(joint, conditional, log, few, tolerance).guess({b.key for b in cases.blocks})
    return noting(result, slip) if slip else result
