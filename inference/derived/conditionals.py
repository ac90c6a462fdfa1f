"""The conditional of a unit, for any structure, and the Gibbs sweep that draws from it.

With the unit's elements taken out of the urns, a cell's weight is the probability of putting them
back there, one after the other. For the visits that are *apart* that is a product of vectors over
the cells. For the others each cell is tried in turn.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import lean_inlined, lean_kernel
from opinionlab.inference.compiled.draws import locate
from opinionlab.inference.compiled.lanes import LANES, as_table, load, load_at, store
from opinionlab.inference.derived.structure import Floats
from opinionlab.inference.derived.urns import SAFE, Urns, add, probability
from opinionlab.inference.derived.visits import (
    ADJACENT,
    BY_FIRST_LATENT,
    ENTRY,
    FIRST_OUTSIDE,
    LINE,
    ROW,
    SAME_ENTRY,
    SAME_ROW,
    SCATTERED,
    Visits,
)

State = NDArray[np.uint32]
ZERO, ONE, WIDTH = uint64(0), uint64(1), uint64(LANES)


class Work(NamedTuple):
    """Room for one unit. A cell's weight is its `inner` times its first latent's `outer`."""

    ones: Floats  # [row, lane] 1 for a cell, and 0 for the padding
    table: Floats  # [row, lane] `inner` itself
    inner: Floats  # [cell]
    outer: Floats  # [value of the first latent]
    sums: Floats  # [value of the first latent, or lane]
    logs: Floats  # [cell] what a long product has put by


def work_for(visits: Visits) -> Work:
    """Room for the units of a block."""
    n_cells = len(visits.values)
    ones, table = (as_table(np.ones(n_cells), -(-n_cells // LANES), float) for _ in range(2))
    outer = np.ones(n_cells // int(visits.n_inner))
    return Work(
        ones, table, table.ravel()[:n_cells], outer, np.zeros_like(outer), np.zeros(n_cells)
    )


@lean_inlined
def line_of(visits: Visits, state: State, visit: int) -> int:
    """The line of offsets that a visit uses, given its outside parents."""
    line = uint64(visits.table[visit, LINE])
    for column in range(FIRST_OUTSIDE, visits.table.shape[1], 2):
        line += uint64(state[visits.table[visit, column]]) * visits.table[visit, column + 1]
    return line


@lean_inlined
def place(visits: Visits, visit: int, line: int, cell: int) -> tuple[int, int]:
    """The entry and the row that a visit uses in a cell."""
    entry = uint64(visits.table[visit, ENTRY]) + visits.offsets[0, line, cell]
    return entry, uint64(visits.table[visit, ROW]) + visits.offsets[1, line, cell]


@lean_inlined
def _move(
    visits: Visits, urns: Urns, state: State, first: int, last: int, cell: int, times: float
) -> None:
    for visit in range(first, last):
        entry, row = place(visits, visit, line_of(visits, state, visit), cell)
        add(urns, entry, row, times)


@lean_inlined
def _cell_of(visits: Visits, state: State, unit: int) -> int:
    cell = ZERO
    for latent in range(uint64(visits.positions.shape[1])):
        size = uint64(visits.values[len(visits.values) - 1, latent]) + ONE
        cell = cell * size + state[visits.positions[unit, latent]]
    return cell


@lean_inlined
def _multiply(visits: Visits, work: Work, masses: Floats, base: int, side: int, line: int) -> None:
    """Multiply the weights by the masses at one line of offsets."""
    form = visits.forms[side, line]
    if form == ADJACENT:
        start = base + visits.offsets[side, line, 0]
        for row in range(uint64(len(work.table))):
            store(work.table, row, load(work.table, row) * load_at(masses, start + row * WIDTH))
    elif form == BY_FIRST_LATENT:
        for value in range(uint64(len(work.outer))):
            work.outer[value] *= masses[base + visits.offsets[side, line, value * visits.n_inner]]
    elif form == SCATTERED:
        for cell in range(uint64(len(work.inner))):
            work.inner[cell] *= masses[base + visits.offsets[side, line, cell]]


@lean_inlined
def clear(work: Work) -> None:
    """Set all weights to 1."""
    for row in range(uint64(len(work.table))):
        store(work.table, row, load(work.ones, row))
    for value in range(uint64(len(work.outer))):
        work.outer[value] = 1.0


@lean_kernel
def put_by(visits: Visits, work: Work) -> None:
    """Move the weights into `logs`."""
    for cell in range(uint64(len(work.inner))):
        work.logs[cell] += np.log(work.inner[cell] * work.outer[cell // visits.n_inner])
    clear(work)


@lean_kernel
def take_back(visits: Visits, work: Work) -> None:
    """Make the weights whole again, over the largest, and clear `logs`."""
    put_by(visits, work)
    largest = -np.inf
    for cell in range(len(work.logs)):
        largest = max(largest, work.logs[cell])
    for cell in range(len(work.logs)):
        work.inner[cell] = np.exp(work.logs[cell] - largest) if largest > -np.inf else 0.0
        work.logs[cell] = 0.0


@lean_inlined
def weigh_apart(visits: Visits, urns: Urns, work: Work, visit: int, line: int) -> None:
    """Multiply by (N_entry + prior + earlier ones) / (N_row + Σ prior + earlier ones)."""
    same_entry, same_row = visits.table[visit, SAME_ENTRY], visits.table[visit, SAME_ROW]
    if same_row == 0:
        _multiply(visits, work, urns.masses, uint64(visits.table[visit, ENTRY]), 0, line)
        _multiply(visits, work, urns.masses, urns.inverses + visits.table[visit, ROW], 1, line)
        return
    for cell in range(uint64(len(work.inner))):
        entry, row = place(visits, visit, line, cell)
        step = urns.rows[row, 2]
        work.inner[cell] *= (urns.masses[entry] + same_entry * step) / (
            urns.rows[row, 0] + same_row * step
        )


@lean_kernel
def _weigh_in_turn(
    visits: Visits, urns: Urns, work: Work, state: State, first: int, last: int
) -> None:
    """Add to `logs` each cell's probability of these visits, of which each sees the earlier ones."""
    for cell in range(uint64(len(work.logs))):
        product = 1.0
        for visit in range(first, last):
            entry, row = place(visits, visit, line_of(visits, state, visit), cell)
            if product < SAFE:
                work.logs[cell], product = work.logs[cell] + np.log(product), 1.0
            product *= probability(urns, entry, row)
            add(urns, entry, row, 1.0)
        work.logs[cell] += np.log(product)
        _move(visits, urns, state, first, last, cell, -1.0)


@lean_inlined
def _weigh(visits: Visits, urns: Urns, work: Work, state: State, unit: int) -> None:
    first, middle = uint64(visits.starts[unit, 0]), uint64(visits.starts[unit, 1])
    last, n_terms = uint64(visits.starts[unit + ONE, 0]), ZERO
    clear(work)
    for visit in range(first, middle):
        if n_terms == urns.patience:
            put_by(visits, work)
            n_terms = ZERO
        weigh_apart(visits, urns, work, visit, line_of(visits, state, visit))
        n_terms += ONE
    if middle < last:
        _weigh_in_turn(visits, urns, work, state, middle, last)
    if middle < last or middle - first > urns.patience:
        take_back(visits, work)


@lean_inlined
def _total(visits: Visits, work: Work) -> float:
    """The sum of all weights. `sums` gets those for each value of the first latent."""
    total, cell = 0.0, ZERO
    for value in range(uint64(len(work.outer))):
        inner = 0.0
        for _ in range(visits.n_inner):
            inner += work.inner[cell]
            cell += ONE
        work.sums[value] = inner * work.outer[value]
        total += work.sums[value]
    return total


@lean_inlined
def _draw(visits: Visits, work: Work, uniform: float) -> int:
    total = _total(visits, work)
    if not total > 0:  # A start may be impossible in every cell, and must be left.
        return uint64(uniform * len(work.inner))
    value, point = locate(work.sums, uniform * total)
    first = value * visits.n_inner
    return first + locate(work.inner[first : first + visits.n_inner], point / work.outer[value])[0]


@lean_inlined
def _put(visits: Visits, urns: Urns, state: State, unit: int, cell: int) -> None:
    for latent in range(uint64(visits.positions.shape[1])):
        state[visits.positions[unit, latent]] = visits.values[cell, latent]
    _move(
        visits,
        urns,
        state,
        uint64(visits.starts[unit, 0]),
        uint64(visits.starts[unit + ONE, 0]),
        cell,
        1.0,
    )


@lean_inlined
def _take(visits: Visits, urns: Urns, state: State, unit: int) -> None:
    cell = _cell_of(visits, state, unit)
    _move(
        visits,
        urns,
        state,
        uint64(visits.starts[unit, 0]),
        uint64(visits.starts[unit + ONE, 0]),
        cell,
        -1.0,
    )


@lean_kernel
def sweep(visits: Visits, urns: Urns, work: Work, state: State, uniforms: Floats) -> None:
    """Resample every unit once, in order and in place."""
    for unit in range(uint64(len(uniforms))):
        _take(visits, urns, state, unit)
        _weigh(visits, urns, work, state, unit)
        _put(visits, urns, state, unit, _draw(visits, work, uniforms[unit]))


@lean_kernel
def replay(
    visits: Visits, urns: Urns, work: Work, state: State, later: State, first: int, out: Floats
) -> None:
    """Take units from `first` on to their `later` values, and fill [unit, cell] with their laws."""
    for place_ in range(uint64(len(out))):
        unit = uint64(first) + place_
        _take(visits, urns, state, unit)
        _weigh(visits, urns, work, state, unit)
        total = _total(visits, work)
        for cell in range(uint64(len(work.inner))):
            out[place_, cell] = work.inner[cell] * work.outer[cell // visits.n_inner] / total
        _put(visits, urns, state, unit, _cell_of(visits, later, unit))
