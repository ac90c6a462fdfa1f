"""Latents that are drawn together, and the terms that their conditional is made of.

A *block* is some latent families on the same plates, and a *unit* is their values at one place,
such as a token's topic and sentiment. Each of its joint values is a *cell*. A unit's
conditional is a product over the elements that touch it, and those that touch it in the same way
form a *link*. Both the printed formulas and the kernels are made from the links.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.derived.structure import NO_POSITION, Factor, Ints, Latent, Structure
from opinionlab.inference.derived.values import MAX_NUMBERS, Underivable

MAX_CELLS = 1024  # Latents with more joint values than this are drawn in smaller blocks.
OUTSIDE = -1


class Link(NamedTuple):
    """Elements of a factor, and the unit that each touches.

    Attributes:
        roles: for each of the factor's parents, which of the unit's latents it is, or `OUTSIDE`.
        is_apart: whether the counts that it reads are not moved by the unit's other links, and by
            its own elements only in a way that is the same in every cell.
    """

    factor: Factor
    units: Ints
    roles: tuple[int, ...]
    is_apart: bool = True

    @property
    def tables(self) -> set[str]:
        """The Dirichlet sites that it reads."""
        return {use.table for use in self.factor.uses if use.table}

    @property
    def most(self) -> int:
        """The most elements that one unit has."""
        return int(np.bincount(self.units).max())

    def by_cell(self, offsets: Ints, values: Ints) -> Ints:
        """[kind × the outside parents' values, cell] one of the factor's offsets."""
        table = offsets.reshape(-1, *self.factor.sizes)
        inside = [slot for slot, role in enumerate(self.roles) if role != OUTSIDE]
        table = np.moveaxis(table, [slot + 1 for slot in inside], range(-len(inside), 0))
        if table.size // prod(table.shape[-len(inside) :]) * len(values) > MAX_NUMBERS:
            raise Underivable(
                f"The site {self.factor.sites[0]!r} has too many cases to list: let it read fewer "
                "latents, or latents with fewer values."
            )
        cells: tuple = (..., *(values[:, self.roles[slot]] for slot in inside))
        return table[cells].reshape(-1, len(values))


@dataclass(frozen=True, eq=False)
class Block:
    """Units, with [unit, latent] their `positions`, and their links."""

    families: tuple[str, ...]
    shape: tuple[int, ...]
    positions: Ints
    links: tuple[Link, ...]

    @property
    def values(self) -> Ints:
        """[cell, latent] the latents' values in each cell. The last changes fastest."""
        return np.indices(self.shape).reshape(len(self.shape), -1).T


def partition(structure: Structure, max_cells: int = MAX_CELLS) -> list[Block]:
    """Blocks that hold each latent once: as large as the plates and `max_cells` allow."""
    groups: list[list[list[Latent]]] = []
    latest: dict[tuple, list[list[Latent]]] = {}
    for members in structure.families.values():
        key = tuple((latent.shape, latent.plates) for latent in members)
        group = latest.get(key, [])
        if not group or prod(each[0].n_values for each in (*group, members)) > max_cells:
            latest[key] = []
            groups.append(latest[key])
        latest[key].append(members)
    return [block for group in groups for block in _blocks(structure, group)]


def _blocks(structure: Structure, group: list[list[Latent]]) -> Iterator[Block]:
    """One for each set of these families that exist at the same places."""
    positions = np.array([np.concatenate([z.position_of for z in each]) for each in group])
    for exists, places in _alike(positions != NO_POSITION):
        if exists.any():
            members = [each[0] for each in compress(group, exists)]
            yield block_of(structure, members, positions[exists][:, places].T)


def block_of(structure: Structure, members: Sequence[Latent], positions: Ints) -> Block:
    """The block with an axis for the family of each member, and [unit, member] these positions."""
    unit_of, role_of = np.full((2, len(structure.n_values)), OUTSIDE, np.int32)
    unit_of[positions] = np.arange(len(positions))[:, None]
    role_of[positions] = np.arange(len(members))
    links = [link for factor in structure.factors for link in _links(factor, unit_of, role_of)]

    def is_apart(link: Link) -> bool:
        if any(link.tables & other.tables for other in links if other is not link):
            return False
        is_uniform = OUTSIDE not in link.roles and len(link.factor.entry_offsets) == 1
        return not link.tables or is_uniform or link.most == 1

    return Block(
        tuple(latent.family for latent in members),
        tuple(latent.n_values for latent in members),
        positions,
        tuple(link._replace(is_apart=is_apart(link)) for link in links),
    )


def _links(factor: Factor, unit_of: Ints, role_of: Ints) -> Iterator[Link]:
    """An element touches each unit among its parents, once, in whichever roles that unit has."""
    units, roles = unit_of.take(factor.parents.T), role_of.take(factor.parents.T)
    for slot, own in enumerate(units):
        elements = np.flatnonzero((own != OUTSIDE) & (units[:slot] != own).all(axis=0))
        patterns = np.where(units[:, elements] == own[elements], roles[:, elements], OUTSIDE)
        for pattern, same in _alike(patterns):
            part = factor if len(same) == len(own) else factor.take(elements[same])
            yield Link(part, own[elements[same]], tuple(pattern.tolist()))


def _alike(columns: NDArray) -> Iterator[tuple[NDArray, Ints]]:
    """Each of the few distinct columns, and where it stands."""
    left = np.arange(columns.shape[1])
    while len(left):
        same = (columns == columns[:, :1]).all(axis=0)
        yield columns[:, 0], left[same]
        left, columns = left[~same], columns[:, ~same]
