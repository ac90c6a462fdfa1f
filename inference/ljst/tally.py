"""Counting drawn cells. Each function is one compiled pass, where NumPy would make several."""

from collections.abc import Sequence

import numpy as np
from numba import uint64
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.inference.compiled.decorators import kernel
from opinionlab.inference.ljst.problem import Ints, Problem

Cells = NDArray[np.uint16]  # [unit], checked.


@kernel
def looked_up(table: Cells, keys: Ints) -> Cells:
    """``table[keys]``."""
    found = np.empty(len(keys), np.uint16)
    for unit in range(len(keys)):
        found[unit] = table[keys[unit]]
    return found


@kernel
def totals(cells: Cells, n_cells: int) -> Ints:
    """[cell] the units in each."""
    counts = np.zeros(n_cells, np.int64)
    for cell in cells:
        counts[cell] += 1
    return counts


def word_counts(problem: Problem, cells: Ints) -> sparse.csr_array:
    """[word, cell] N_jkw."""
    return tally(*problem.by_word, [problem.checked_cells(cells)], problem.n_cells)


def tally(
    units: Ints,
    starts: Ints,
    draws: Sequence[Cells],
    n_cells: int,
    onto: sparse.csr_array | None = None,
) -> sparse.csr_array:
    """[row, cell] how often the units of each row are in each cell, added onto earlier counts.

    Row r has ``units[starts[r] : starts[r + 1]]``, and its cells come out in no fixed order.
    """
    shape = len(starts) - 1, n_cells
    onto = sparse.csr_array(shape) if onto is None else onto
    if onto.shape != shape:
        raise ValueError(f"The counts must have the shape {shape}.")
    room = np.minimum(np.diff(starts).astype(np.int64) * len(draws), n_cells)
    size = int(room.sum()) + onto.nnz
    index = np.int32 if size < 2**31 else np.int64
    found = np.empty(size + 1), np.empty(size + 1, index), np.zeros(len(starts), index)
    old = (
        np.asarray(onto.data, float),
        np.asarray(onto.indices, index),
        np.asarray(onto.indptr, index),
    )
    rows = np.asarray(units, np.uint32), np.asarray(starts, np.uint64)
    _tally(*rows, np.column_stack(draws), n_cells, old, found)
    counts, cells, ends = found
    return sparse.csr_array((counts[: ends[-1]].copy(), cells[: ends[-1]].copy(), ends), shape)


@kernel
def _tally(units: Ints, starts: Ints, draws: Cells, n_cells: int, old: tuple, new: tuple) -> None:
    (old_counts, old_cells, old_starts), (counts, cells, ends) = old, new
    sums, end = np.zeros(n_cells), uint64(0)
    for row in range(len(starts) - 1):
        first = end
        for entry in range(uint64(old_starts[row]), uint64(old_starts[row + 1])):
            if old_counts[entry] > 0:
                cells[end] = old_cells[entry]
                sums[uint64(old_cells[entry])] = old_counts[entry]
                end += uint64(1)
        for entry in range(starts[row], starts[row + 1]):
            for draw in range(draws.shape[1]):
                cells[end] = cell = draws[units[entry], draw]
                end += uint64(sums[cell] == 0)
                sums[cell] += 1
        for entry in range(first, end):
            cell = uint64(cells[entry])
            counts[entry], sums[cell] = sums[cell], 0
        ends[row + 1] = end
