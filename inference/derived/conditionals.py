"""The conditional of a unit, for any structure, and the Gibbs sweep that draws from it.

With the unit's elements taken out of the urns, a cell's weight is the probability of putting them
back there, one after the other. For the visits that are *apart* that is a product of vectors over
the cells. For the others each cell is tried in turn.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import lean_inlined, lean_kernel
from opinionlab.inference.compiled.lanes import (
    LANES,
    as_table,
    count_at_most,
    few_turns,
    gather,
    lane_sum,
    load,
    load_at,
    prefetch,
    replaced,
    running_sums,
    store,
)
from opinionlab.inference.derived.structure import Floats
from opinionlab.inference.derived.urns import SAFE, Urns, add, moved, probability
from opinionlab.inference.derived.visits import (
    ADJACENT,
    CONSTANT,
    ENTRY,
    FIRST_OUTSIDE,
    LINE,
    ROW,
    SAME_ENTRY,
    SAME_ROW,
    Visits,
)

State = NDArray[np.uint32]
ZERO, ONE, WIDTH = uint64(0), uint64(1), uint64(LANES)
AHEAD = uint64(12)  # So many visits on, most programs read the same table again.


class Work(NamedTuple):
    """Room for the weights of one unit."""

    ones: Floats  # [row, lane] 1 for a cell, and 0 for the padding
    table: Floats  # [row, lane]
    weights: Floats  # [cell] the table, without its padding
    logs: Floats  # [cell] what a long product has put by


def work_for(visits: Visits) -> Work:
    """Room for the units of a block."""
    n_cells = len(visits.values)
    ones, table = (as_table(np.ones(n_cells), -(-n_cells // LANES), float) for _ in range(2))
    return Work(ones, table, table.ravel()[:n_cells], np.zeros(n_cells))


@lean_inlined
def line_of(visits: Visits, state: State, visit: int) -> int:
    """The line of offsets that a visit uses, given its outside parents."""
    line = uint64(visits.table[visit, LINE])
    for column in range(FIRST_OUTSIDE, visits.table.shape[1], 2):
        few_turns()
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
        few_turns()
        size = uint64(visits.values[len(visits.values) - 1, latent]) + ONE
        cell = cell * size + state[visits.positions[unit, latent]]
    return cell


@lean_inlined
def _masses(urns: Urns, base: int, offsets: NDArray, form: int, lanes: int) -> Any:
    """The masses for one row of lanes."""
    if form == ADJACENT:
        return load_at(urns.masses, base + offsets[0] + lanes * WIDTH)
    return gather(urns.masses, base, load(offsets, lanes))


@lean_inlined
def _weigh_alone(
    visits: Visits, urns: Urns, work: Work, visit: int, line: int, cell: int, times: float
) -> None:
    """Multiply by (N_entry + prior) / (N_row + Σ prior), as if `times` were added in a cell."""
    later = visits.table[min(visit + AHEAD, uint64(len(visits.table)) - ONE), ENTRY] // WIDTH
    entry, row = uint64(visits.table[visit, ENTRY]), uint64(visits.table[visit, ROW])
    entries, rows = visits.offsets[0, line], visits.offsets[1, line]
    mass, total = moved(urns, entry + entries[cell], row + rows[cell], times)
    entry_form, row_form = visits.forms[0, line], visits.forms[1, line]
    own_entry, own_row, inverse = entries[cell], rows[cell], 1 / total
    for lanes in range(uint64(len(work.table))):
        few_turns()
        prefetch(urns.masses, later + lanes)
        found = _masses(urns, entry, entries, entry_form, lanes)
        weights = load(work.table, lanes) * replaced(found, load(entries, lanes), own_entry, mass)
        if row_form != CONSTANT:
            found = _masses(urns, urns.inverses + row, rows, row_form, lanes)
            weights *= replaced(found, load(rows, lanes), own_row, inverse)
        store(work.table, lanes, weights)


@lean_inlined
def clear(work: Work) -> None:
    """Set all weights to 1."""
    for row in range(uint64(len(work.table))):
        few_turns()
        store(work.table, row, load(work.ones, row))


@lean_kernel
def put_by(work: Work) -> None:
    """Move the weights into `logs`."""
    for cell in range(len(work.logs)):
        work.logs[cell] += np.log(work.weights[cell])
    clear(work)


@lean_kernel
def take_back(work: Work) -> None:
    """Make the weights whole again, over the largest, and clear `logs`."""
    put_by(work)
    largest = -np.inf
    for cell in range(len(work.logs)):
        largest = max(largest, work.logs[cell])
    for cell in range(len(work.logs)):
        work.weights[cell] = np.exp(work.logs[cell] - largest) if largest > -np.inf else 0.0
        work.logs[cell] = 0.0


@lean_inlined
def weigh_apart(visits: Visits, urns: Urns, work: Work, visit: int, line: int) -> None:
    """Multiply by (N_entry + prior + earlier ones) / (N_row + Σ prior + earlier ones)."""
    same_entry, same_row = visits.table[visit, SAME_ENTRY], visits.table[visit, SAME_ROW]
    if same_row == 0:
        _weigh_alone(visits, urns, work, visit, line, ZERO, 0.0)
        return
    for cell in range(uint64(len(work.weights))):
        entry, row = place(visits, visit, line, cell)
        step = urns.rows[row, 2]
        work.weights[cell] *= (urns.masses[entry] + same_entry * step) / (
            urns.rows[row, 0] + same_row * step
        )


@lean_kernel
def _weigh_in_turn(
    visits: Visits, urns: Urns, work: Work, state: State, first: int, last: int
) -> None:
    """Add to `logs` each cell's probability of these visits. Each sees the earlier ones."""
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


@lean_kernel
def _weigh_taken(visits: Visits, urns: Urns, work: Work, state: State, unit: int) -> None:
    first, middle = uint64(visits.starts[unit, 0]), uint64(visits.starts[unit, 1])
    last, n_terms = uint64(visits.starts[unit + ONE, 0]), ZERO
    for visit in range(first, middle):
        if n_terms == urns.patience:
            put_by(work)
            n_terms = ZERO
        weigh_apart(visits, urns, work, visit, line_of(visits, state, visit))
        n_terms += ONE
    if middle < last:
        _weigh_in_turn(visits, urns, work, state, middle, last)
    if middle < last or middle - first > urns.patience:
        take_back(work)


@lean_inlined
def total_of(work: Work) -> float:
    """The sum of the weights."""
    sums = load(work.table, ZERO)
    for row in range(ONE, uint64(len(work.table))):
        few_turns()
        sums += load(work.table, row)
    return lane_sum(sums)


@lean_inlined
def _draw_other(work: Work, old: int, total: float, uniform: float) -> int:
    """The old cell comes first, and the point lies beyond it."""
    if not total > 0:  # A start may be impossible in every cell, and must be left.
        return uint64(uniform * len(work.weights))
    point, work.weights[old] = uniform * total - work.weights[old], 0.0
    cell = ZERO
    for lanes in range(uint64(len(work.table))):
        few_turns()
        cell += count_at_most(running_sums(load(work.table, lanes)), point)
        point -= lane_sum(load(work.table, lanes))
    return cell if cell < uint64(len(work.weights)) else old  # Rounding can overshoot.


@lean_inlined
def _count(visits: Visits, urns: Urns, state: State, unit: int, cell: int, times: float) -> None:
    first, last = uint64(visits.starts[unit, 0]), uint64(visits.starts[unit + ONE, 0])
    _move(visits, urns, state, first, last, cell, times)


@lean_inlined
def _weigh(visits: Visits, urns: Urns, work: Work, state: State, unit: int, cell: int) -> bool:
    """Weigh a unit that is in this cell. Returns whether it had to be taken out of the urns."""
    first, last = uint64(visits.starts[unit, 0]), uint64(visits.starts[unit + ONE, 0])
    clear(work)
    if visits.is_plain and last - first <= urns.patience:
        for visit in range(first, last):
            _weigh_alone(visits, urns, work, visit, line_of(visits, state, visit), cell, -1.0)
        return False
    _count(visits, urns, state, unit, cell, -1.0)
    _weigh_taken(visits, urns, work, state, unit)
    return True


@lean_inlined
def _put(
    visits: Visits, urns: Urns, state: State, unit: int, old: int, new: int, is_out: bool
) -> None:
    if not is_out:
        _count(visits, urns, state, unit, old, -1.0)
    for latent in range(uint64(visits.positions.shape[1])):
        few_turns()
        state[visits.positions[unit, latent]] = visits.values[new, latent]
    _count(visits, urns, state, unit, new, 1.0)


@lean_kernel
def sweep(visits: Visits, urns: Urns, work: Work, state: State, uniforms: Floats) -> None:
    """Resample every unit once, in order and in place."""
    for unit in range(uint64(len(uniforms))):
        old = _cell_of(visits, state, unit)
        is_out, total = _weigh(visits, urns, work, state, unit, old), total_of(work)
        # Most units stay, so the processor can guess this and start on the next one.
        if not uniforms[unit] * total < work.weights[old]:
            new = _draw_other(work, old, total, uniforms[unit])
            _put(visits, urns, state, unit, old, new, is_out)
        elif is_out:
            _count(visits, urns, state, unit, old, 1.0)


@lean_kernel
def replay(
    visits: Visits, urns: Urns, work: Work, state: State, later: State, first: int, out: Floats
) -> None:
    """Take units from `first` on to their `later` values, and fill [unit, cell] with their laws."""
    for place_ in range(uint64(len(out))):
        unit = uint64(first) + place_
        old = _cell_of(visits, state, unit)
        is_out, total = _weigh(visits, urns, work, state, unit, old), total_of(work)
        for cell in range(len(work.weights)):
            out[place_, cell] = work.weights[cell] / total
        _put(visits, urns, state, unit, old, _cell_of(visits, later, unit), is_out)
