"""An EM step against enumeration and automatic differentiation."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from opinionlab.validation.checks.likeness import likeness
from opinionlab.validation.checks.result import Counterexample, Result, relative_errors, show_arrays
from opinionlab.validation.checks.weights import reading, readings
from opinionlab.validation.oracles.collapsed import CollapsedJoint, program_of
from opinionlab.validation.oracles.families import TABLE
from opinionlab.validation.oracles.layout import Floats, Layout
from opinionlab.validation.oracles.likelihood import Likelihood, Prior
from opinionlab.validation.oracles.parameters import Params
from opinionlab.validation.oracles.sites import Program, UnsupportedProgram
from opinionlab.validation.oracles.squares import SPREADS

Step = Callable[[Params], Mapping[str, ArrayLike]]

SHARPNESS = (1, 1, 2, 3, 5)  # From mild starts to ones near the boundary.
UNDERFLOW = -700  # Below this log likelihood, a right step that takes no logs may give NaN.
OBJECTIVES: dict[Prior, str] = {
    False: "maximum likelihood",
    True: "counts plus concentration",
    "map": "the textbook MAP update",
}


class Trial(NamedTuple):
    """A start, and the flat values that the user's step gave from it."""

    start: Params
    actual: Floats
    tolerance: float


def check_em_step(
    program: Program | CollapsedJoint | Likelihood,
    step: Step,
    *,
    prior: Prior = False,
    seed: int = 0,
) -> Result:
    """Whether `step` is the EM update of the program's continuous sites, from random starts.

    What no data can reach is not compared, since any value maximises the likelihood there.

    Args:
        program: a NumPyro program that needs no arguments.
        step: ``step(params)`` gives the next parameters. Both map site names to their values.
        prior: False for maximum likelihood. "map" for the posterior mode, as in counts plus
            concentration minus 1, compared where that is not negative. True for counts plus
            concentration, which is the mode in the softmax or log basis and always exists.
        seed: for the starts.

    Raises:
        ValueError: the program is outside the supported class, or a name or shape is wrong.
    """
    if prior not in OBJECTIVES:
        raise ValueError(f"prior must be one of {list(OBJECTIVES)}, not {prior!r}.")
    likelihood = program if isinstance(program, Likelihood) else Likelihood(program_of(program))
    declaration, rng = likelihood.declaration, np.random.default_rng(seed)
    if not declaration.params.size:
        raise UnsupportedProgram("EM has nothing to estimate: sample each parameter from a prior.")
    trials = []
    for sharpness, spread in zip(SHARPNESS, SPREADS, strict=True):
        start = likelihood.random_start(rng, sharpness, spread)
        with jax.enable_x64():
            answer = step({name: np.array(value) for name, value in start.items()})
        actual = _layout(likelihood).join(answer)
        if np.isfinite(actual).all() or likelihood.log_likelihood(start) > UNDERFLOW:
            trials.append(Trial(start, actual, declaration.tolerance(answer)))
    if not trials:
        raise ValueError("The step gives NaN where densities underflow: weigh the classes in logs.")
    results = [_judge(likelihood, trials, prior, copies) for copies in readings(likelihood.copies)]
    return next(filter(None, results), results[0])


def _layout(likelihood: Likelihood) -> Layout:
    return Layout(likelihood.declaration.params.shapes)


def _errors(
    likelihood: Likelihood, trial: Trial, prior: Prior, copies: bool
) -> tuple[Floats, Floats]:
    """The exact update, and the error of each of its values. That of a mean is not relative."""
    layout, families = _layout(likelihood), likelihood.declaration.params.families
    expected = layout.join(likelihood.em_step(trial.start, prior, copies))
    floors = layout.spread(
        {n: 1 if "loc" in f.fields else 1e-6 for n, f in families.items()}, float
    )
    with np.errstate(invalid="ignore"):
        errors = relative_errors(expected, trial.actual, floors)
    return expected, np.where(np.isfinite(expected), errors, np.nan)


def _judge(likelihood: Likelihood, trials: list[Trial], prior: Prior, copies: bool) -> Result:
    found = [_errors(likelihood, trial, prior, copies) for trial in trials]
    errors = np.array([errors for _, errors in found])
    if np.isnan(errors).all():
        raise UnsupportedProgram(
            "No parameter has such an update: give the program data, and for a MAP update "
            "concentrations of at least 1, or prior=True."
        )
    for number, (trial, (expected, own)) in enumerate(zip(trials, found, strict=True), 1):
        if (own > trial.tolerance).any():
            example = _explain(likelihood, trial, expected, np.nan_to_num(own, posinf=np.inf))
            return Result(
                False, float(np.nanmax(own)), "relative error", f"random start {number}", example
            )
    remarks = []
    if prior == "map" and np.isnan(errors).any():
        remarks.append(
            f"{np.isnan(errors).mean():.0%} of the values have no mode, and were not compared."
        )
    remarks.append(reading(likelihood.copies, copies) or "")
    scope, remark = f"{len(trials)} random starts", " ".join(remarks).strip() or None
    return Result(True, float(np.nanmax(errors)), "relative error", scope, remark=remark)


def _explain(
    likelihood: Likelihood, trial: Trial, expected: Floats, errors: Floats
) -> Counterexample:
    split = _layout(likelihood).split
    worst = {name: table.max(initial=0) for name, table in split(errors).items()}
    site = max(worst, key=worst.__getitem__)
    table, family = split(errors)[site], likelihood.declaration.params.families[site]
    row = tuple(map(int, np.unravel_index(table.argmax(), table.shape)[:-1]))
    rows = {
        "start": trial.start,
        "exact update": split(expected),
        "your update": split(trial.actual),
    }
    if family.role is TABLE and not family.is_pair and (likelihood.copies == 1).all():
        rows = {
            "start": trial.start,
            "expected counts": likelihood.expected_counts(trial.start),
        } | rows
    verdicts = (
        f"{name} {'wrong' if e > trial.tolerance else 'right'}" for name, e in worst.items()
    )
    lines = [
        *(
            _other_objective(likelihood, trial)
            or likeness(site, split(expected)[site], split(trial.actual)[site])
        ),
        f"Sites: {', '.join(verdicts)}. The worst row is {site}{list(row) if row else ''}:",
        *(show_arrays({label: values[site][row]}) for label, values in rows.items()),
    ]
    where = {"params": trial.start, "site": site, "row": row}
    return Counterexample("\n".join(lines), split(expected), split(trial.actual), where)


def _other_objective(likelihood: Likelihood, trial: Trial) -> list[str]:
    for prior, words in OBJECTIVES.items():
        with suppress(UnsupportedProgram):
            errors = _errors(likelihood, trial, prior, readings(likelihood.copies)[0])[1]
            if (errors <= trial.tolerance).any() and not (errors > trial.tolerance).any():
                return [f"Your step is the right one for {words}: give prior={prior!r}."]
    return []
