"""A wrong conditional, written out so that a person can check it by hand."""

import numpy as np

from opinionlab.validation.checks.blocks import Block
from opinionlab.validation.checks.result import Counterexample, show_arrays, show_table
from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.layout import Floats, Ints, Layout

MAX_ROWS = 12
MAX_FACTORS = 12


def explain_conditional(
    joint: CollapsedJoint,
    state: Ints,
    block: Block,
    expected: Floats,
    actual: Floats,
    answer: Floats,
) -> Counterexample:
    """A table of the values of one block: both probabilities, and the exact weight's factors."""
    declaration, factors = joint.declaration, _factors(joint, block.candidates(state))
    expected, actual = expected[: len(block.values)], actual[: len(block.values)]
    header = [f"({', '.join(block.names)})", "exact", "yours", "your weight", "exact weight"]
    rows = [
        [
            f"({', '.join(map(str, block.values[row]))})",
            *(f"{x:.6g}" for x in (expected[row], actual[row], answer[*block.values[row]])),
            *factors[row : row + 1],
        ]
        for row in np.sort(np.argsort(-np.abs(expected - actual), kind="stable")[:MAX_ROWS])
    ]
    where = {
        "state": declaration.states.split(state),
        "position": block.key,
        "sites": block.names,
    }
    lines = [
        f"Data: {show_arrays(declaration.observed)}",
        f"State: {show_arrays(declaration.states.split(state))}",
        f"Resampling position {block.key}:",
        show_table([header[: len(rows[0])], *rows]),
    ]
    if factors and declaration.params.size:
        lines.append(
            "A fraction is (prior + count) / (their sum over the row), counted without this "
            f"position, for {', '.join(declaration.params.shapes)} in turn."
        )
    both = np.zeros((2, *block.shape))
    both[:, *block.values.T] = expected, actual
    return Counterexample("\n".join(lines), both[0], both[1], where)


def _factors(joint: CollapsedJoint, candidates: Ints) -> list[str]:
    """Each candidate's weight as a product, or nothing where it has no short form.

    What all candidates have in common cancels. Each further count n of an entry multiplies the
    joint by (α + n) / Σ(α + n), as in a Pólya urn.
    """
    params = joint.declaration.params
    if not params.is_table.all():
        return []
    counts, concentrations, _, remainders, _ = joint.reader.statistics(candidates)
    possible = np.isfinite(remainders)
    common = counts[possible].min(axis=0)
    extra = np.where(possible[:, None], counts - common, 0)
    fixed_prior = (concentrations == concentrations[0]).all()
    if not fixed_prior or (extra % 1).any() or extra.sum(axis=1).max() > MAX_FACTORS:
        return []
    scales = np.exp(remainders - remainders.max())
    return [
        _product(params.held, concentrations[0] + common, added, scale)
        for added, scale in zip(extra.astype(int), scales, strict=True)
    ]


def _product(tables: Layout, urns: Floats, added: Ints, scale: float) -> str:
    factors = [] if np.isclose(scale, 1) else [f"{scale:.6g}"]
    for urn, draws in zip(tables.split(urns).values(), tables.split(added).values(), strict=True):
        for entry in map(tuple, np.repeat(np.argwhere(draws), draws[draws > 0], axis=0)):
            factors.append(f"{urn[entry]:.6g}/{urn[entry[:-1]].sum():.6g}")
            urn[entry] += 1
    return " × ".join(factors) or "1"
