"""From the sites' terms to factors."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from math import prod
from typing import Any

import numpy as np

from opinionlab.inference.derived.indices import TABLE_STEP
from opinionlab.inference.derived.layout import Layout
from opinionlab.inference.derived.sites import Site
from opinionlab.inference.derived.structure import (
    BY_ELEMENT,
    Factor,
    Ints,
    Latent,
    Use,
)
from opinionlab.inference.derived.terms import Terms
from opinionlab.inference.derived.values import Value, Variable, common_kinds

FEW_SITES = 3  # Up to so many sites of one factor are written out one by one.


def factor_of(terms: Terms, latents: dict[str, Latent], layout: Layout, names: dict) -> Factor:
    """One site's. `names` has the arrays by which to print an index, and gains the unnamed."""
    entry, size = terms.entry, len(terms.places)
    found = dict.fromkeys((*entry.offset.variables, *entry.column.variables))
    order = list(latents)

    def earliest(variable: Variable) -> tuple[int, int]:
        """In the program, and then in the steps of a scan."""
        distance = abs(variable.places[0] - terms.places[0]) * (variable.site == terms.site.name)
        return order.index(str(variable.site)), -distance

    parents = (*sorted((v for v in found if v not in terms.own), key=earliest), *terms.own)
    row_stride, column_stride = layout.strides[entry.uses[0][0]]
    by_data, by_latents = (entry.column, Value.of(0))[:: -1 if entry.column.variables else 1]
    kinds, (offsets, columns) = _common_kinds(parents, size, entry.offset, by_latents)
    tables, rows = np.divmod(offsets, TABLE_STEP)
    entry_offsets = layout.first_entries[tables] + rows * row_stride + columns * column_stride
    base = np.broadcast_to(entry.base.table, size)
    positions = [latents[str(v.site)].position_of[v.places] for v in parents]
    factor = Factor(
        sites=(terms.site.name,),
        parents=np.array(positions, np.int32).reshape(len(parents), size).T,
        families=tuple(latents[str(v.site)].family for v in parents),
        sizes=tuple(variable.size for variable in parents),
        kinds=kinds,
        entry_bases=(base * row_stride + by_data.table * column_stride).astype(np.int32),
        entry_offsets=entry_offsets.astype(np.int32),
        row_bases=base.astype(np.int32),
        row_offsets=(layout.first_rows[tables] + rows).astype(np.int32),
        is_copy=np.zeros(size, bool),
        is_observed=terms.site.is_observed,
        uses=_uses(terms, parents, tables, layout.tables, names),
    )
    if (terms.weights == 1).all():
        return factor
    elements = np.repeat(np.arange(size), terms.weights)
    return factor.take(elements)._replace(is_copy=np.diff(elements, prepend=-1) == 0)


def _common_kinds(
    parents: tuple[Variable, ...], size: int, *values: Value
) -> tuple[Ints, list[Ints]]:
    """[element] kinds that suit all these numbers, and each one's [kind, combination] table."""
    kinds, firsts = common_kinds(values)
    shape = len(firsts), *(variable.size for variable in parents)
    tables = (np.broadcast_to(value.over(parents, firsts), shape) for value in values)
    kinds = np.zeros(size, np.int32) if kinds is None else kinds.astype(np.int32)
    return kinds, [table.reshape(len(firsts), -1) for table in tables]


def _uses(
    terms: Terms, parents: tuple[Variable, ...], chosen: Ints, tables: list[Any], names: dict
) -> tuple[Use, ...]:
    """`chosen` [kind, combination] is the number of the table that each case uses."""

    def index(at: Value) -> Any:
        slots = tuple(parents.index(variable) for variable in at.variables if variable in parents)
        if len(slots) == 1 and at.kinds is None and (at.table == np.arange(at.table.size)).all():
            return slots[0]
        if slots:
            return slots if at.kinds is None else ("i", *slots)
        if len(at.table) == 1:
            return str(at.table[0])
        if terms.site.kind != "counts" and np.array_equal(at.table, terms.places):
            return "i"
        known = (name for name, array in _named(terms, names) if np.array_equal(array, at.table))
        fresh = (name for n in count(1) if (name := f"row{n}") not in names)
        name = next(chain(known, fresh))
        names.setdefault(name, at.table)
        return f"{name}(i)"

    def when(number: int) -> Any:
        here = (chosen == number).reshape(-1, *(variable.size for variable in parents))
        for slot in range(len(parents)):
            by_value = np.moveaxis(here, slot + 1, 0).reshape(here.shape[slot + 1], -1)
            if (by_value == by_value[:, :1]).all() and not here.all():
                return slot, tuple(np.flatnonzero(by_value[:, 0]).tolist())
        return None

    uses = []
    for number, place in terms.entry.uses:
        name = tables[number].name if isinstance(tables[number], Site) else None
        rows = (index(at) for at in place if name or at.variables or len(at.table) > 1)
        uses.append(Use(name, tuple(rows), when(number), bool(terms.is_plain)))
    return tuple(dict.fromkeys(uses))


def _named(terms: Terms, names: dict) -> Iterator[tuple[str, Ints]]:
    """[element] each array that has a name and suits the site, and the place on each plate."""
    site = terms.site
    for name, array in names.items():
        if array.size == len(terms.places):
            yield name, array.ravel()
        with suppress(ValueError):
            whole = array if array.size == prod(site.shape) else np.broadcast_to(array, site.shape)
            yield name, whole.flat[terms.places]
    if len(site.plates) == len(site.shape):
        yield from zip(site.plates, np.unravel_index(terms.places, site.shape), strict=True)


def merged(factors: list[Factor]) -> tuple[Factor, ...]:
    """Sites that differ only in their data, such as a biterm's words or a loop's steps, as one."""
    alike: dict[tuple, list[Factor]] = {}
    for factor in factors:
        offsets = factor.entry_offsets.tobytes(), factor.row_offsets.tobytes()
        alike.setdefault((factor.families, factor.is_observed, *offsets), []).append(factor)
    return tuple(map(_joined, alike.values()))


def _joined(alike: list[Factor]) -> Factor:
    """An index on which the sites differ becomes some function of the element."""

    def common(*indices: Any) -> Any:
        parts = (part for at in indices for part in (at if isinstance(at, tuple) else [at]))
        slots = sorted({part for part in parts if isinstance(part, int)})
        return indices[0] if len(set(indices)) == 1 else ("i", *slots)

    uses = tuple(
        Use(
            each[0].table,
            tuple(map(common, *(use.rows for use in each), strict=True)),
            each[0].when,
            all(use.is_plain for use in each),
        )
        for each in zip(*(factor.uses for factor in alike), strict=False)
    )
    is_abreast = all(np.array_equal(factor.parents, alike[0].parents) for factor in alike)
    arrays: dict = {n: np.concatenate([getattr(each, n) for each in alike]) for n in BY_ELEMENT}
    return alike[0]._replace(
        sites=tuple(factor.sites[0] for factor in alike),
        uses=uses,
        own_uses=tuple(factor.uses for factor in alike if is_abreast and len(alike) <= FEW_SITES),
        **arrays,
    )
