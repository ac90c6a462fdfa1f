"""The course of a sentiment-topic model's chain between two meetings, and what is noted of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from opinionlab.inference.driver import Chain, Follower
from opinionlab.inference.ljst.joint import log_joint
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.schedule import Schedule
from opinionlab.inference.ljst.tally import tally, totals
from opinionlab.inference.method import Method


class Record(NamedTuple):
    """What is noted of a chain."""

    sums: sparse.csr_array  # [row, cell] of the kept draws, or an optimiser's estimate as often
    log_joints: Floats  # [draw]
    cell_counts: Ints  # [draw, cell]
    last_cells: Ints | None = None  # [unit] the latest draw


@dataclass(frozen=True)
class Leg:
    """The course up to sweep `end`. `meets` says whether the chains meet there."""

    problem: Problem
    method: Method
    schedule: Schedule
    rows: sparse.csr_array
    end: int
    meets: bool

    @property
    def n_warmup(self) -> int:
        """The sweeps whose draws are not kept."""
        return self.schedule.n_warmup

    def start(self, rng: np.random.Generator) -> Any:
        """The method's own first state."""
        return self.method.init(self.problem, rng)

    def is_done(self, chain: Chain[Record]) -> bool:
        """Whether the chain has reached the end."""
        return chain.n_steps >= self.end

    def follow(self, record: Record, rng: np.random.Generator) -> Follower[Record]:
        """Note the steps of a stretch."""
        problem, method, schedule, rows = self.problem, self.method, self.schedule, self.rows
        sums, log_joints, cell_counts = record.sums, [record.log_joints], [record.cell_counts]
        cells, kept = record.last_cells, []
        while step := (yield):
            sweep, state = step
            if sweep and not (sweep - schedule.n_warmup) % schedule.thin:
                cells = problem.checked_cells(method.draw(problem, state, rng)).copy()
                log_joints.append(np.array([log_joint(problem, cells)]))
                cell_counts.append(totals(cells, problem.n_cells))
                if sweep > schedule.n_warmup and not method.responsibilities:
                    kept.append(cells)
            if sweep == self.end:
                if self.meets:
                    cells = problem.checked_cells(method.draw(problem, state, rng)).copy()
                if sweep == schedule.n_sweeps and method.responsibilities:
                    blocks = method.responsibilities(problem, state)
                    estimate = sum_blocks(rows, blocks, problem.n_cells)
                    sums = sparse.csr_array(schedule.n_kept * estimate)
                break
        if kept:
            sums = tally(*entries_of(rows), kept, problem.n_cells, sums)
        return Record(sums, np.concatenate(log_joints), np.vstack(cell_counts), cells)


def entries_of(rows: sparse.csr_array) -> tuple[Ints, Ints]:
    """Each row's units, as often as they count towards it, and where each row's start."""
    if rows.data.max(initial=1) == 1:
        return rows.indices, rows.indptr
    return rows.indices.repeat(rows.data), np.append(0, rows.data.cumsum())[rows.indptr]


def sum_blocks(rows: sparse.csr_array, blocks: Iterable[Floats], n_cells: int) -> Floats:
    """[row, cell] ``rows @ blocks``, with the blocks one below the other."""
    by_unit, total, first = rows.tocsc(), np.zeros((rows.shape[0], n_cells)), 0
    for block in map(np.asarray, [blocks] if getattr(blocks, "ndim", 0) == 2 else blocks):
        if block.shape[1:] != (n_cells,) or first + len(block) > rows.shape[1]:
            raise ValueError(f"The responsibilities must have the shape {rows.shape[1], n_cells}.")
        if block.min(initial=0) < 0 or not np.allclose(block.sum(axis=1), 1, atol=1e-4):
            raise ValueError("Each unit's responsibilities must be at least 0 and sum to 1.")
        part = by_unit[:, first : first + len(block)].tocsr()
        used = np.flatnonzero(np.diff(part.indptr))
        total[used] += part[used] @ block
        first += len(block)
    if first != rows.shape[1]:
        raise ValueError(f"The responsibilities must have a row for each of {rows.shape[1]} units.")
    return total
