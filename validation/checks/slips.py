"""Guesses at the mistake in a wrong conditional. A guess stands only if it explains every case."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations, product
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from opinionlab.validation.checks.answers import Conditional, ask, errors_of
from opinionlab.validation.checks.blocks import Block, Cases, scored
from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.families import TABLE
from opinionlab.validation.oracles.layout import Ints
from opinionlab.validation.oracles.squares import Squares
from opinionlab.validation.oracles.statistics import Statistics

MAX_AXES = 4  # Whose orders are tried.
MAX_SITES = 5  # Whose subsets are tried.


@dataclass
class Slips:
    """The usual mistakes, tried on a few cases of which the first is wrong."""

    joint: CollapsedJoint
    conditional: Conditional
    log: bool
    cases: Cases
    tolerance: float

    def guess(self, keys: set[Any]) -> str | None:
        """A sentence on the mistake, or None. `keys` are those of all blocks."""
        with np.errstate(all="ignore"):
            for guesses in (self._rearranged(), self._one_based(keys), self._still_counted()):
                with suppress(Exception):  # A guess may ask the conditional what it cannot answer.
                    if found := next(guesses, None):
                        return found
        return None

    @cached_property
    def _answers(self) -> list[NDArray]:
        return self._ask(self.cases.states, self.cases.blocks)

    def _ask(self, states: Ints, blocks: list[Block]) -> list[NDArray]:
        return ask(self.conditional, self.joint.declaration.states, states, blocks)

    def _fit(self, answers: list[NDArray], cases: Cases, log: bool) -> bool:
        return bool(errors_of(answers, cases, log).max() <= self.tolerance)

    def _rearranged(self) -> Iterator[str]:
        names, shapes = self.cases.blocks[0].names, {block.shape for block in self.cases.blocks}
        axes = tuple(range(len(names)))
        orders = permutations(axes) if len(shapes) == 1 and len(axes) <= MAX_AXES else [axes]
        shifted = "shifted by one place, as if one-based: count values from 0"
        if max(map(max, shapes)) == 2:
            shifted = "with its two values swapped, as by one-based counting or a wrong sign"
        for shift, order, log in product((0, 1, -1), orders, (self.log, not self.log)):
            if order != axes and {self._answers[0].transpose(order).shape} != shapes:
                continue
            moved = [np.roll(a, shift, tuple(range(a.ndim))) for a in self._answers]
            moved = moved if order == axes else [answer.transpose(order) for answer in moved]
            if self._fit(moved, self.cases, log):
                yours = ", ".join(names[axis] for axis in np.argsort(order))
                transposed = f"transposed, with the axes {yours}: list them so in sites= or blocks="
                slips = {
                    transposed: order != axes,
                    f"{'in' if log else 'not in'} logs: give log={log}": log != self.log,
                    shifted: shift != 0,
                }
                found = "; and ".join(slip for slip, holds in slips.items() if holds)
                yield f"Your answer is the right one, but {found}."

    def _one_based(self, keys: set[Any]) -> Iterator[str]:
        """No state or position out of range is made up: compiled code would not notice."""
        space, (states, blocks, _) = self.joint.declaration.states, self.cases
        later = [block._replace(key=jax.tree.map(lambda i: i + 1, block.key)) for block in blocks]
        has_next = [n for n, block in enumerate(later) if block.key in keys]
        is_free = space.n_values > 1
        lower = np.where(is_free, np.minimum(states, space.n_values - 2), states)
        for by_value, by_position in ((0, 1), (1, 0), (1, 1)):
            cases = scored(self.joint, lower, blocks) if by_value else self.cases
            is_possible = np.isfinite(cases.log_joints.max(axis=1))
            kept = [n for n in (has_next if by_position else range(len(blocks))) if is_possible[n]]
            cases = cases.take(kept)
            if not kept or self._fit(self._ask(*cases[:2]), cases, self.log):
                continue
            asked = [later[n] for n in kept] if by_position else cases.blocks
            if self._fit(self._ask(cases.states + by_value * is_free, asked), cases, self.log):
                what = " and ".join(
                    ["the state's values"] * by_value + ["the position"] * by_position
                )
                yield f"Your answer would be right if {what} were one-based: count from 0."

    def _still_counted(self) -> Iterator[str]:
        params, (states, blocks, log_joints) = self.joint.declaration.params, self.cases
        tables = [name for name, family in params.families.items() if family.role is TABLE]
        others = [name for name in params.families if name not in tables]
        parts = [[name] for name in tables] + [others] * bool(others)
        subsets = (
            [s for n in range(len(parts)) for s in combinations(parts, len(parts) - n)]
            if len(parts) <= MAX_SITES
            else [tuple(parts)]
        )
        read = [
            self.joint.reader.statistics(b.candidates(s))
            for s, b in zip(states, blocks, strict=True)
        ]
        for subset in subsets:
            sites, twice = [name for part in subset for name in part], log_joints.copy()
            is_counted = params.held.spread({name: name in sites for name in params.families}, bool)
            for row, statistics, state, block in zip(twice, read, states, blocks, strict=True):
                own = int((block.values == state[block.columns]).all(axis=1).argmax())
                again = _with_own(statistics, own, is_counted, others in subset)
                row[: len(block.values)] = self.joint.integrate(again)
            if self._fit(self._answers, Cases(states, blocks, twice), self.log):
                yield (
                    f"Your answer is the right one with the unit itself still counted, in "
                    f"{' and '.join(sites)}: take its old value out of the counts first."
                )


def _with_own(statistics: Statistics, own: int, is_counted: Any, with_squares: bool) -> Statistics:
    """Every candidate's statistics, with those added that only the candidate `own` has."""
    counts, squares = statistics.counts, statistics.squares
    is_possible = np.isfinite(statistics.remainders)
    counts = counts + is_counted * (counts[own] - counts[is_possible].min(axis=0))
    if with_squares:
        differs = [
            (part[is_possible] != part[own]).any(axis=(0, *range(2, part.ndim))) for part in squares
        ]
        extra = Squares(*(np.broadcast_to(part[own], part.shape) for part in squares))
        extra = extra.where(np.any(differs, axis=0))
        squares = Squares(
            *(np.concatenate(pair, axis=1) for pair in zip(squares, extra, strict=True))
        )
    return statistics._replace(counts=counts, squares=squares)
