"""A block's links laid out for the kernels: for each unit in turn, a *visit* to each element."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.derived.blocks import OUTSIDE, Block, Link
from opinionlab.inference.derived.structure import Ints

# The columns of `Visits.table`. Pairs of an outside parent's position and its stride follow them.
ENTRY, ROW, LINE, SAME_ENTRY, SAME_ROW, FIRST_OUTSIDE = range(6)
# How a line of offsets runs over the cells.
CONSTANT, ADJACENT, SCATTERED = range(3)


class Visits(NamedTuple):
    """Unsigned numbers spare a kernel the test for wrap-around.

    Attributes:
        positions: [unit, latent].
        values: [cell, latent].
        starts: [unit + 1, 2] where a unit's visits start, and where those that are not apart do.
        table: [visit, column] the element's bases, its first line of offsets, and how many earlier
            visits of its unit share its entry and its row. An outside parent's value times its
            stride is added to the line.
        offsets: [2, line, cell] of entries and of rows, padded to whole lanes.
        forms: [2, line] how each of those runs.
        is_plain: whether no two visits of a unit can meet in a row.
    """

    positions: NDArray[np.uint32]
    values: NDArray[np.uint32]
    starts: NDArray[np.uint32]
    table: NDArray[np.uint32]
    offsets: NDArray[np.uint32]
    forms: NDArray[np.uint8]
    is_plain: bool


def lay_out(block: Block) -> Visits:
    """The visits of a block."""
    values, n_units = block.values, len(block.positions)
    links = sorted(block.links, key=lambda link: not link.is_apart)
    n_outside = max((link.roles.count(OUTSIDE) for link in links), default=0)
    tables = [np.zeros((0, FIRST_OUTSIDE + 2 * n_outside), np.uint32)]
    lines = [np.zeros((2, 0, len(values)), int)]
    for link in links:
        offsets = link.factor.entry_offsets, link.factor.row_offsets
        tables.append(_table(link, sum(each.shape[1] for each in lines), n_outside))
        lines.append(np.array([link.by_cell(each, values) for each in offsets]))
    units = np.concatenate([np.zeros(0, int), *(link.units for link in links)])
    n_apart = sum(len(link.units) for link in links if link.is_apart)
    starts = np.append(0, np.bincount(units, minlength=n_units).cumsum())
    middles = starts + np.bincount(units[:n_apart], minlength=n_units + 1)
    table = np.concatenate(tables).take(np.argsort(units, kind="stable"), axis=0)
    every = np.concatenate(lines, axis=1)
    steps = np.diff(every)
    forms = np.select([~steps.any(-1), (steps == 1).all(-1)], [CONSTANT, ADJACENT], SCATTERED)
    padding = (0, 0), (0, 0), (0, -len(values) % LANES)
    return Visits(
        np.ascontiguousarray(block.positions, np.uint32),
        np.ascontiguousarray(values, np.uint32),
        np.column_stack([starts, middles]).astype(np.uint32),
        table,
        np.ascontiguousarray(np.pad(every.astype(np.uint32), padding, "edge")),
        np.ascontiguousarray(forms, np.uint8),
        n_apart == len(units) and not table[:, SAME_ROW].any(),
    )


def _table(link: Link, first_line: int, n_outside: int) -> NDArray[np.uint32]:
    factor = link.factor
    table = np.zeros((len(link.units), FIRST_OUTSIDE + 2 * n_outside), np.uint32)
    table[:, ENTRY], table[:, ROW], stride = factor.entry_bases, factor.row_bases, 1
    outside = [slot for slot, role in enumerate(link.roles) if role == OUTSIDE]
    for n, slot in enumerate(reversed(outside)):
        table[:, FIRST_OUTSIDE + 2 * n] = factor.parents[:, slot]
        table[:, FIRST_OUTSIDE + 2 * n + 1] = stride
        stride *= factor.sizes[slot]
    table[:, LINE] = first_line + factor.kinds * stride
    if link.is_apart and link.tables and link.most > 1:
        table[:, SAME_ENTRY] = _n_earlier(link.units, factor.entry_bases)
        table[:, SAME_ROW] = _n_earlier(link.units, factor.row_bases)
    return table


def _n_earlier(units: Ints, bases: Ints) -> Ints:
    keys = pd.Series(units.astype(np.int64) << 32 | bases)
    return keys.groupby(keys, sort=False).cumcount().to_numpy()
