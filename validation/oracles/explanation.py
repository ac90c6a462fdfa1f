"""A wrong conditional, written out so that a person can check it by hand."""

from typing import Any

import numpy as np

from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.declaration import Floats, Ints, Layout
from opinionlab.validation.oracles.result import Counterexample, show_arrays, show_table

MAX_ROWS = 12
MAX_FACTORS = 12


def explain_conditional(
    joint: CollapsedJoint,
    candidates: Ints,
    labels: list[str],
    expected: Floats,
    actual: Floats,
    weights: Floats,
    where: dict[str, Any],
) -> Counterexample:
    """A table of the values of one position: both probabilities, and the exact weight's factors."""
    factors = _factors(joint, candidates)
    header = [f"({', '.join(where['sites'])})", "exact", "yours", "your weight", "exact weight"]
    gaps = np.abs(expected - actual).ravel()
    rows = [
        [
            labels[row],
            *(f"{column.flat[row]:.6g}" for column in (expected, actual, weights)),
            *factors[row : row + 1],
        ]
        for row in np.sort(np.argsort(-gaps, kind="stable")[:MAX_ROWS])
    ]
    lines = [
        f"Data: {show_arrays(joint.declaration.observed)}",
        f"State: {show_arrays(where['state'])}",
        f"Resampling position {where['position']}:",
        show_table([header[: len(rows[0])], *rows]),
    ]
    if factors and joint.declaration.tables.size:
        lines.append(
            "A fraction is (prior + count) / (their sum over the row), counted without this "
            f"position, for {', '.join(joint.declaration.tables.shapes)} in turn."
        )
    return Counterexample("\n".join(lines), expected, actual, where)


def _factors(joint: CollapsedJoint, candidates: Ints) -> list[str]:
    """Each candidate's weight as a product, or nothing where it has no short form.

    What all candidates have in common cancels. Each further count n of an entry multiplies the
    joint by (α + n) / Σ(α + n), as in a Pólya urn.
    """
    counts, concentrations, remainders = joint.statistics(candidates)
    possible = np.isfinite(remainders)
    common = counts[possible].min(axis=0)
    extra = np.where(possible[:, None], counts - common, 0)
    fixed_prior = (concentrations == concentrations[0]).all()
    if not fixed_prior or (extra % 1).any() or extra.sum(axis=1).max() > MAX_FACTORS:
        return []
    scales = np.exp(remainders - remainders.max())
    return [
        _product(joint.declaration.tables, concentrations[0] + common, added, scale)
        for added, scale in zip(extra.astype(int), scales, strict=True)
    ]


def _product(tables: Layout, urns: Floats, added: Ints, scale: float) -> str:
    factors = [] if np.isclose(scale, 1) else [f"{scale:.6g}"]
    for urn, draws in zip(tables.split(urns).values(), tables.split(added).values(), strict=True):
        for entry in map(tuple, np.repeat(np.argwhere(draws), draws[draws > 0], axis=0)):
            factors.append(f"{urn[entry]:.6g}/{urn[entry[:-1]].sum():.6g}")
            urn[entry] += 1
    return " × ".join(factors) or "1"
