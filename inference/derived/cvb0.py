"""CVB0 (Asuncion et al. 2009) for any structure: the collapsed conditional at expected counts.

Each unit keeps a law over its cells. A parent outside the unit is averaged over its own law, so
where the other units are certain, the update is the exact conditional.
"""

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import lean_inlined, lean_kernel
from opinionlab.inference.derived.conditionals import (
    ONE,
    ZERO,
    Work,
    clear,
    place,
    put_by,
    take_back,
    total_of,
    weigh_apart,
)
from opinionlab.inference.derived.structure import Floats
from opinionlab.inference.derived.urns import Urns, add, probability
from opinionlab.inference.derived.visits import FIRST_OUTSIDE, LINE, Visits

# [position, 2] where the law of each starts and ends, if a unit is one latent.
Starts = NDArray[np.int64]


@lean_inlined
def _n_lines(visits: Visits, starts: Starts, visit: int) -> int:
    n_lines = 1
    for column in range(FIRST_OUTSIDE, visits.table.shape[1], 2):
        position = visits.table[visit, column]
        n_lines *= (
            starts[position, 1] - starts[position, 0] if visits.table[visit, column + 1] else 1
        )
    return n_lines


@lean_inlined
def _chance(visits: Visits, laws: Floats, starts: Starts, visit: int, line: int) -> float:
    """Of the outside parents' values that lead to this line."""
    chance = 1.0
    for column in range(FIRST_OUTSIDE, visits.table.shape[1], 2):
        position, stride = visits.table[visit, column], np.int64(visits.table[visit, column + 1])
        if stride:
            chance *= laws[
                starts[position, 0] + line // stride % (starts[position, 1] - starts[position, 0])
            ]
    return chance


@lean_inlined
def _spread(
    visits: Visits, urns: Urns, laws: Floats, starts: Starts, visit: int, cell: int, times: float
) -> float:
    """Add a visit in one cell, over its outside parents. Returns its mean probability before."""
    mean, first = 0.0, uint64(visits.table[visit, LINE])
    for line in range(_n_lines(visits, starts, visit)):
        entry, row = place(visits, visit, first + uint64(line), cell)
        mean += _chance(visits, laws, starts, visit, line) * probability(urns, entry, row)
    for line in range(_n_lines(visits, starts, visit)):
        entry, row = place(visits, visit, first + uint64(line), cell)
        add(urns, entry, row, times * _chance(visits, laws, starts, visit, line))
    return mean


@lean_kernel
def _count(
    visits: Visits, urns: Urns, laws: Floats, starts: Starts, unit: int, law: Floats, sign: float
) -> None:
    for visit in range(visits.starts[unit, 0], visits.starts[unit + ONE, 0]):
        first = uint64(visits.table[visit, LINE])
        for line in range(_n_lines(visits, starts, visit)):
            chance = sign * _chance(visits, laws, starts, visit, line)
            for cell in range(uint64(len(law))):
                entry, row = place(visits, visit, first + uint64(line), cell)
                add(urns, entry, row, chance * law[cell])


@lean_kernel
def sweep(
    visits: Visits, urns: Urns, work: Work, laws: Floats, starts: Starts, own: Floats
) -> None:
    """Update [unit, cell] `own`, which is this block's part of `laws`, in order and in place."""
    for unit in range(uint64(len(own))):
        _count(visits, urns, laws, starts, unit, own[unit], -1.0)
        first, last = uint64(visits.starts[unit, 0]), uint64(visits.starts[unit + ONE, 0])
        middle = uint64(visits.starts[unit, 1]) if visits.table.shape[1] == FIRST_OUTSIDE else first
        clear(work)
        for visit in range(first, middle):
            if (visit - first) % urns.patience == urns.patience - ONE:
                put_by(work)
            weigh_apart(visits, urns, work, visit, uint64(visits.table[visit, LINE]))
        for cell in range(uint64(len(work.logs)) if middle < last else ZERO):
            for visit in range(middle, last):
                work.logs[cell] += np.log(_spread(visits, urns, laws, starts, visit, cell, 1.0))
            for visit in range(middle, last):
                _spread(visits, urns, laws, starts, visit, cell, -1.0)
        if middle < last or middle - first >= urns.patience:
            take_back(work)
        total = total_of(work)
        for cell in range(len(work.weights) if total > 0 else 0):
            own[unit, cell] = work.weights[cell] / total
        _count(visits, urns, laws, starts, unit, own[unit], 1.0)
