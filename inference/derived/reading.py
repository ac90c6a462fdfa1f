"""From a program's sites to its structure."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain, count
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from opinionlab.inference.derived.indices import TABLE_STEP, Entry, Follower
from opinionlab.inference.derived.structure import (
    BY_ELEMENT,
    Factor,
    Floats,
    Ints,
    Latent,
    Structure,
    Table,
    Use,
)
from opinionlab.inference.derived.tracing import Node, Site, named_arrays, trace
from opinionlab.inference.derived.values import Underivable, Value, Variable, apply, common_kinds

SUM_TOLERANCE = 1e-6  # Constants may have been made in single precision.
MAX_GAP = 600  # Between two log densities of one datum. Beyond it their ratio would underflow.
FEW_SITES = 3  # Up to so many sites of one factor are written out one by one.


class _Terms(NamedTuple):
    """A site's elements: the entry that each uses, and the logarithm of what is left over."""

    site: Site
    size: int
    entry: Entry
    own: tuple[Variable, ...]  # The site itself, if it is a latent.
    constant: float = 0.0
    is_plain: bool = True


def read(program: Callable[[], Any]) -> Structure:
    """The structure of a program that needs no arguments. Raise `Underivable` if it has none."""
    sites = {site.name: site for site in trace(program)}
    tables: list[Any] = [site for site in sites.values() if site.kind == "table"]
    terms = []
    for site in sites.values():
        try:
            if site.kind == "table":
                _require_prior(site.arrays["prior"])
            elif found := _terms(sites, tables, site):
                terms.append(found)
        except Underivable as reason:
            raise Underivable(f"The site {site.name!r} {reason}.") from None
    latents, layout = _latents(list(sites.values())), _Layout(tables, terms)
    names = named_arrays(program)
    factors = _merged([_factor(each, latents, layout, names) for each in terms])
    arrays = layout.prior, layout.row_of, layout.is_fixed
    constant = sum(each.constant for each in terms)
    return Structure(layout.sites, tuple(latents.values()), factors, *arrays, constant)


def _require_prior(prior: Any) -> None:
    if isinstance(prior, Node):
        raise Underivable("has a prior that depends on another site: give it constants")
    if not (np.isfinite(prior) & (prior > 0)).all():
        raise Underivable("needs a positive, finite concentration")


def _terms(sites: dict[str, Site], tables: list[Any], site: Site) -> _Terms | None:
    elements, categories, constant = _elements(site)
    if not len(elements):
        return None
    follower, arrays = Follower(sites, tables, site, len(elements)), site.arrays
    place = tuple(map(Value.of, np.unravel_index(elements, site.shape))) if site.shape else ()
    counted = follower.number(arrays["mask"], place, "a mask")
    if site.kind == "density":
        logs = follower.number(arrays["log_density"], place, "a density")
        return _density(follower, apply(np.where, counted, logs, Value.of(0.0)))

    column = follower.column
    entry = follower.as_entry(
        follower.at(arrays["probs"], place + (Value.of(column),) * (not site.is_binary))
    )
    if site.is_binary:
        flipped = apply(
            lambda value, at: np.where(value, at, 1 - at), Value.of(column), entry.column
        )
        entry = Entry(entry.base, entry.offset, flipped, entry.uses)
    _require_whole_rows(entry, column, tables)
    is_plain = (
        entry.column.table == np.arange(column.size)
    ).all() and entry.column.table.size == column.size
    value = (
        Value.of(categories)
        if site.kind == "counts"
        else follower.number(arrays["value"], place, "a value")
    )
    if not np.isin(value.table, np.arange(column.size)).all():
        raise Underivable("has data outside its support")
    category = entry.column.given(column, apply(lambda numbers: numbers.astype(np.int64), value))
    entry = Entry(entry.base, entry.offset, category, entry.uses)
    if counted.variables:  # An element that is masked uses a row of ones.
        tables.append(np.ones((1, column.size)))
        rows = apply(
            np.where,
            counted,
            apply(np.add, entry.base, entry.offset),
            Value.of((len(tables) - 1) * TABLE_STEP),
        )
        entry = Entry(Value.of(0), rows, category, (*entry.uses, (len(tables) - 1, ())))
    return _Terms(
        site, len(elements), entry, () if site.is_observed else value.variables, constant, is_plain
    )


def _elements(site: Site) -> tuple[Ints, Ints, float]:
    """The site's places in its batch, each as often as it counts.

    For counts, also each one's category and the logarithm of the multinomial coefficients.
    """
    mask, scale = site.arrays["mask"], site.arrays["scale"]
    if isinstance(scale, Node) or (scale % 1).any() or (scale < 0).any():
        raise Underivable("has a scale that is not a fixed whole number")
    times = (
        np.broadcast_to(scale * (1 if isinstance(mask, Node) else mask), site.shape)
        .astype(int)
        .ravel()
    )
    if site.kind != "counts":
        return np.repeat(np.arange(len(times)), times), np.zeros(0, int), 0.0
    counts = np.broadcast_to(site.arrays["value"], (*site.shape, site.n_values)).reshape(
        len(times), -1
    )
    elements, categories = np.nonzero(counts)
    found = counts[elements, categories]
    if isinstance(mask, Node) or (found % 1).any() or (found < 0).any():
        raise Underivable("needs whole counts within their total, and no mask that a latent moves")
    constant = times @ gammaln(counts.sum(axis=1) + 1) - times[elements] @ gammaln(found + 1)
    repeats = found.astype(int) * times[elements]
    return np.repeat(elements, repeats), np.repeat(categories, repeats), float(constant)


def _density(follower: Follower, logs: Value) -> _Terms:
    """Terms that involve no table, as fixed rows of one entry, over each kind's largest."""
    largest = logs
    for variable in logs.variables:
        largest = largest.reduced(variable, np.max)
    if not np.isfinite(largest.table).all():
        raise Underivable("has data that are impossible, or a density that is not a number")
    gaps = apply(np.subtract, logs, largest)
    if (np.isfinite(gaps.table) & (gaps.table < -MAX_GAP)).any():
        raise Underivable(f"has log densities that lie over {MAX_GAP} apart: widen its law")
    entry = follower.as_entry(apply(np.exp, gaps))
    constant = np.broadcast_to(largest.table, follower.size).sum()
    return _Terms(follower.site, follower.size, entry, (), float(constant))


def _require_whole_rows(entry: Entry, column: Variable, tables: list[Any]) -> None:
    if entry.offset.table.min() < 0:
        raise Underivable("indexes a Dirichlet site beyond its end")
    others = tuple(variable for variable in entry.column.variables if variable is not column)
    columns = np.sort(entry.column.over((*others, column)), axis=-1)
    widths = {tables[number].shape[-1] for number, _ in entry.uses}
    is_whole = (
        widths == {column.size} == {columns.shape[-1]} and (columns == np.arange(column.size)).all()
    )
    if column in entry.offset.variables or not is_whole:
        raise Underivable("needs probs that are one whole row of a table, along its last axis")
    for rows in (
        tables[number] for number, _ in entry.uses if not isinstance(tables[number], Site)
    ):
        if not (rows >= 0).all() or not (np.abs(rows.sum(axis=-1) - 1) <= SUM_TOLERANCE).all():
            raise Underivable("needs probs that are probabilities and sum to 1")


def _latents(sites: list[Site]) -> dict[str, Latent]:
    own = [site for site in sites if site.kind == "choice" and not site.is_observed]
    stems = [re.sub(r"[\W_]*\d+\W*", "", site.name) for site in own]
    kinds = Counter((stem, site.n_values) for stem, site in zip(stems, own, strict=True))
    latents, first = {}, 0
    for stem, site in zip(stems, own, strict=True):
        family = stem if stem and kinds[stem, site.n_values] == stems.count(stem) > 1 else site.name
        latents[site.name] = Latent(
            site.name, family, site.shape, site.plates, site.n_values, first
        )
        first += prod(site.shape)
    return latents


class _Layout:
    """Where each table lies. Those that one site chooses among lie together, like one table.

    A table whose category the data give lies category by category: then the entries that one word
    can use stand side by side, as those of one row do for a latent.
    """

    def __init__(self, tables: list[Any], terms: list[_Terms]) -> None:
        self.tables, groups = tables, np.arange(len(tables))
        for each in terms:
            met = groups[[number for number, _ in each.entry.uses]]
            groups[np.isin(groups, met)] = met.min()
        by_category = {groups[each.entry.uses[0][0]] for each in terms if each.site.is_observed}
        self.first_entries, self.first_rows = np.zeros((2, len(tables)), np.int64)
        self.strides = np.zeros((len(tables), 2), np.int64)
        priors, rows_of, fixed = [np.zeros(0)], [np.zeros(0, int)], list[bool]()
        for group in np.unique(groups):
            members = np.flatnonzero(groups == group)
            parts = [_rows(tables[number]) for number in members]
            whole, starts = np.concatenate(parts), np.cumsum([0, *map(len, parts)])[:-1]
            order: Any = "F" if group in by_category else "C"
            self.strides[members] = strides = (
                (1, len(whole)) if order == "F" else (whole.shape[1], 1)
            )
            self.first_entries[members] = sum(map(len, priors)) + strides[0] * starts
            self.first_rows[members] = len(fixed) + starts
            numbers = np.broadcast_to(len(fixed) + np.arange(len(whole))[:, None], whole.shape)
            priors.append(whole.ravel(order))
            rows_of.append(numbers.ravel(order))
            for number, part in zip(members, parts, strict=True):
                fixed += [not isinstance(tables[number], Site)] * len(part)
        self.prior, self.row_of = np.concatenate(priors), np.concatenate(rows_of).astype(np.int32)
        self.is_fixed = np.array(fixed, bool)
        if len(self.prior) >= 2**31:
            raise Underivable("The program's tables have more than 2³¹ entries.")

    @property
    def sites(self) -> tuple[Table, ...]:
        return tuple(
            Table(site.name, site.shape, site.is_binary, int(first), tuple(strides.tolist()))
            for site, first, strides in zip(
                self.tables, self.first_entries, self.strides, strict=True
            )
            if isinstance(site, Site)
        )


def _rows(table: Any) -> Floats:
    whole = (
        np.broadcast_to(table.arrays["prior"], table.shape) if isinstance(table, Site) else table
    )
    return whole.reshape(-1, table.shape[-1]).astype(float)


def _factor(terms: _Terms, latents: dict[str, Latent], layout: _Layout, names: dict) -> Factor:
    entry, size = terms.entry, terms.size
    found = dict.fromkeys((*entry.offset.variables, *entry.column.variables))
    order = list(latents)
    parents = (
        *sorted((v for v in found if v not in terms.own), key=lambda v: order.index(str(v.site))),
        *terms.own,
    )
    row_stride, column_stride = layout.strides[entry.uses[0][0]]
    by_data, by_latents = (entry.column, Value.of(0))[:: -1 if entry.column.variables else 1]
    kinds, (offsets, columns) = _common_kinds(parents, size, entry.offset, by_latents)
    tables, rows = np.divmod(offsets, TABLE_STEP)
    entry_offsets = layout.first_entries[tables] + rows * row_stride + columns * column_stride
    base = np.broadcast_to(entry.base.table, size)
    positions = [latents[str(v.site)].first_position + v.positions for v in parents]
    return Factor(
        sites=(terms.site.name,),
        parents=np.array(positions, np.int32).reshape(len(parents), size).T,
        families=tuple(latents[str(v.site)].family for v in parents),
        sizes=tuple(variable.size for variable in parents),
        kinds=kinds,
        entry_bases=(base * row_stride + by_data.table * column_stride).astype(np.int32),
        entry_offsets=entry_offsets.astype(np.int32),
        row_bases=base.astype(np.int32),
        row_offsets=(layout.first_rows[tables] + rows).astype(np.int32),
        is_observed=terms.site.is_observed,
        uses=_uses(terms, parents, tables, layout.tables, names),
    )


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
    terms: _Terms, parents: tuple[Variable, ...], chosen: Ints, tables: list[Any], names: dict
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
        if (at.table == np.arange(len(at.table))).all():
            return "i"
        known = (name for name, array in names.items() if np.array_equal(array.ravel(), at.table))
        fresh = (name for n in count(1) if (name := f"row{n}") not in names)
        name = next(chain(known, fresh))
        names[name] = at.table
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


def _merged(factors: list[Factor]) -> tuple[Factor, ...]:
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
            tuple(map(common, *(use.rows for use in each))),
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
