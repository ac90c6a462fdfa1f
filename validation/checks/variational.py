"""A mean-field update against the exact coordinate optimum, and a bound against the exact one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import jax
import numpy as np

from opinionlab.validation.checks.factors import Naming, Q
from opinionlab.validation.checks.likeness import likeness
from opinionlab.validation.checks.result import (
    Counterexample,
    Result,
    relative_errors,
    show_arrays,
    worst_of,
)
from opinionlab.validation.checks.weights import reading, readings
from opinionlab.validation.oracles.collapsed import CollapsedJoint, program_of
from opinionlab.validation.oracles.layout import Floats
from opinionlab.validation.oracles.mean_field import Factors, MeanField
from opinionlab.validation.oracles.sites import Program
from opinionlab.validation.oracles.squares import SPREADS


class Update(NamedTuple):
    """q before and after the user's update, and the sites that it returned."""

    old: Factors
    new: Factors
    sites: list[str]


def check_variational(
    program: Program | CollapsedJoint,
    update: Callable[[Q], Mapping[str, Any]] | None = None,
    bound: Callable[[Q], float] | None = None,
    *,
    seed: int = 0,
) -> Result:
    """Whether an update is the mean-field optimum, and a bound the ELBO, at random values of q.

    q is fully factorised, and maps each unobserved site's name to its factor: for a discrete site
    [..., value] probabilities, for a Dirichlet its concentration, and for the others a pair in
    NumPyro's order, such as (loc, scale) or (concentration, rate).

    Args:
        program: a NumPyro program that needs no arguments, of at most 65,536 states.
        update: ``update(q)`` gives new factors for some sites. Each may see the old or the new
            factors of the other sites, and those of its own site either all old or in order.
        bound: ``bound(q)`` gives the evidence lower bound, with all its constants.
        seed: for the values of q.

    Raises:
        ValueError: the program is outside the supported class, or a name or shape is wrong.
    """
    if update is None and bound is None:
        raise ValueError("Give an update, a bound, or both.")
    oracle, rng = MeanField(program_of(program)), np.random.default_rng(seed)
    naming, starts = Naming(oracle), [oracle.random(rng, spread) for spread in SPREADS]
    with jax.enable_x64():
        updated = [update(naming.shown(q)) for q in starts] if update else []
        bounds = [bound(naming.shown(q)) for q in starts] if bound else []
    tolerance = oracle.declaration.tolerance(updated, bounds)
    updates = [
        Update(q, naming.read(new, q), list(new)) for q, new in zip(starts, updated, strict=False)
    ]
    verdicts = []
    for copies in readings(oracle.declaration.states.weights):
        results = [r for each in updates for r in _by_site(naming, each, copies, tolerance)]
        if bounds:
            exact = np.array([oracle.bound(q, copies) for q in starts])
            results.append(_judge_bound(exact, np.array(bounds, float).ravel(), tolerance))
        tried = ", ".join(dict.fromkeys(result.scope for result in results))
        worst = next((result for result in results if not result), worst_of(results))
        remark = reading(oracle.declaration.states.weights, copies) if worst else None
        verdicts.append(replace(worst, scope=f"{tried}, at {len(starts)} random q", remark=remark))
    return next(filter(None, verdicts), verdicts[0])


def _by_site(naming: Naming, update: Update, copies: bool, tolerance: float) -> Iterator[Result]:
    """A verdict on each site that the update returned, by the reading that suits it best."""
    old, new, changed = update
    if not changed:
        idle = Counterexample("The update returned no factor.")
        yield Result(False, 1.0, "relative error", "no site", idle)
    for name in changed:
        actual, floor = naming.own(new, name), naming.floor(name)
        others = [other for other in changed if other != name and naming.is_proper(new, other)]
        best, readings_tried = (np.inf, actual), []
        for expected in _optima(naming, old, new, name, others, copies):
            readings_tried.append(expected)
            error = float(relative_errors(expected, actual, floor).max(initial=0))
            best = min(best, (error, expected), key=lambda pair: pair[0])
            if error <= tolerance:
                break
        example = (
            None if best[0] <= tolerance else _explain(naming, old, name, readings_tried, actual)
        )
        yield Result(example is None, best[0], "relative error", name, example)


def _optima(
    naming: Naming, old: Factors, new: Factors, name: str, others: list[str], copies: bool
) -> Iterator[Floats]:
    """A site's optimum given each mix of old and new sites, and then with its factors in order."""
    mixes = [
        naming.mixed(old, new, subset)
        for size in range(len(others) + 1)
        for subset in combinations(others, size)
    ]
    for q in mixes:
        yield naming.own(naming.oracle.optima(q, copies), name)
    for q in mixes if naming.n_interacting(name) > 1 else []:
        for index in range(naming.n_interacting(name)):
            q = naming.mixed(q, naming.oracle.optima(q, copies), [name], index)
        yield naming.own(q, name)


def _explain(
    naming: Naming, old: Factors, name: str, readings: list[Floats], actual: Floats
) -> Counterexample:
    floor = naming.floor(name)
    expected = min(readings, key=lambda each: relative_errors(each, actual, floor).sum())
    part = int(
        relative_errors(expected, actual, floor).reshape(len(actual), -1).max(axis=1).argmax()
    )
    label = naming.labels(name)[part]
    wrong = (np.where(each == actual, np.nan, each) for each in readings)  # Not the padding.
    hints = [hint for each in wrong for hint in likeness(label, each[part], actual[part])]
    if np.array_equal(actual, naming.own(old, name)):
        hints = [f"The factor of {name} came back unchanged: update it, or do not return it."]
    lines = [
        *hints[:1],
        f"The updated {label} is not the optimum given the other factors, old or new.",
        show_arrays({"nearest optimum": expected[part]}),
        show_arrays({"your update": actual[part]}),
    ]
    return Counterexample(
        "\n".join(lines), expected[part], actual[part], {"q": naming.shown(old), "site": name}
    )


def _judge_bound(expected: Floats, actual: Floats, tolerance: float) -> Result:
    if actual.shape != expected.shape:
        raise ValueError("The bound must be one number: sum its terms.")
    errors, gaps = relative_errors(expected, actual, 1), actual - expected
    if errors.max() <= tolerance:
        return Result(True, float(errors.max()), "relative error", "the bound")
    worst = errors.argmax()
    lines = [f"The bound should be {expected[worst]:.12g}, but is {actual[worst]:.12g}."]
    if relative_errors(expected, -actual, 1).max() <= tolerance:
        lines.insert(0, "Your bound is the right one, but as a loss: change its sign.")
    elif relative_errors(expected, actual - gaps[0], 1).max() <= tolerance:
        lines.insert(0, f"Your bound is right but for a constant: add {-gaps[0]:.12g}.")
    example = Counterexample("\n".join(lines), expected[worst], actual[worst])
    return Result(False, float(errors.max()), "relative error", "the bound", example)
