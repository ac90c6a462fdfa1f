"""Each row as a Pólya urn: the counts of a state plus the priors.

An element's probability is its entry's mass over its row's total, after which both grow by the
row's *step*. With a step of 1 the product over all elements is the collapsed joint. With a step of
0 the tables are held at given values.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from opinionlab.inference.compiled.decorators import kernel, lean_inlined
from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.derived.structure import Floats, Ints, Structure

ROUNDED, DUST = 1e-3, 1e-10  # A mass below the first, and within the second of its prior, is that.
SAFE = 1e-100  # A running product below this moves into its logarithm.


class Urns(NamedTuple):
    """The masses, and what it takes to change them.

    Attributes:
        masses: [entry], then [row] one over each total, then room for a last vector.
        priors: [entry] the masses without any element.
        rows: [row, 3] each one's total, its total without any element, and its step.
        inverses: where the second part of `masses` starts.
        patience: how many terms can be multiplied without a danger of underflow.
    """

    masses: Floats
    priors: Floats
    rows: Floats
    inverses: np.uint64
    patience: np.uint64

    @property
    def means(self) -> Floats:
        """[entry] the masses alone."""
        return self.masses[: self.inverses]


def empty(structure: Structure, priors: Floats | None = None, step: float = 1.0) -> Urns:
    """Urns that hold no element. `priors` [entry] stand in for the program's."""
    priors = structure.prior if priors is None else priors
    totals = structure.totals(priors)
    n_elements = sum(len(factor.kinds) for factor in structure.factors)
    least = priors.min(initial=1, where=priors > 0) / (totals.max(initial=1) + step * n_elements)
    most = 1 / totals.min(initial=1)  # A term that is the same in every cell is left out.
    patience = max(280 // max(-math.log10(least), math.log10(most), 1), 1)
    return Urns(
        np.concatenate([priors, 1 / totals, np.ones(LANES)]),
        priors,
        np.column_stack([totals, totals, step * ~structure.is_fixed]),
        np.uint64(len(priors)),
        np.uint64(patience),
    )


def filled(
    structure: Structure, state: Ints, start: Urns, step: float | None = None
) -> tuple[Urns, float]:
    """A copy of empty urns with a state's elements put in, and the log probability of those."""
    urns = start._replace(masses=start.masses.copy(), rows=start.rows.copy())
    total = structure.constant
    if step is not None:
        urns.rows[:, 2] *= step
    for factor in structure.factors:
        total += _fill(urns, *factor.used(state))
    return urns, total


@lean_inlined
def _settled(mass: float, prior: float) -> float:
    return mass if mass - prior > DUST else prior


@lean_inlined
def moved(urns: Urns, entry: int, row: int, times: float) -> tuple[float, float]:
    """The mass and the total with an element put in, or with `times` below 0 taken out."""
    old, change = urns.masses[entry], times * urns.rows[row, 2]
    mass, total = old + change, urns.rows[row, 0] + change
    if min(old, mass) < ROUNDED:
        prior = urns.priors[entry]  # With 0 it gains no mass, even from an impossible state.
        return _settled(mass, prior) if prior else 0.0, _settled(total, urns.rows[row, 1])
    return mass, total


@lean_inlined
def add(urns: Urns, entry: int, row: int, times: float) -> None:
    """Make it so."""
    mass, total = moved(urns, entry, row, times)
    urns.masses[entry], urns.rows[row, 0] = mass, total
    urns.masses[urns.inverses + row] = 1 / total


@lean_inlined
def probability(urns: Urns, entry: int, row: int) -> float:
    """Of the next element of this row."""
    return urns.masses[entry] * urns.masses[urns.inverses + row]


@kernel
def _fill(urns: Urns, entries: Ints, rows: Ints) -> float:
    product, logarithm = 1.0, 0.0
    for element in range(len(entries)):
        entry, row = uint64(entries[element]), uint64(rows[element])
        term = probability(urns, entry, row)
        if product < SAFE or term < SAFE:
            product, logarithm = 1.0, logarithm + np.log(product)
        product *= term
        add(urns, entry, row, 1.0)
    return logarithm + np.log(product)
