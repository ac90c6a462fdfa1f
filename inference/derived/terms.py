"""A site's elements, and the entry of a table that each uses."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from opinionlab.inference.derived.indices import (
    TABLE_STEP,
    Entry,
    Follower,
    Sources,
    Split,
    for_all,
)
from opinionlab.inference.derived.sites import Site
from opinionlab.inference.derived.structure import Ints
from opinionlab.inference.derived.values import Underivable, Value, Variable, apply

SUM_TOLERANCE = 1e-6  # Constants may have been made in single precision.
MAX_GAP = 600  # Between two log densities of one datum. Beyond it their ratio would underflow.


class Terms(NamedTuple):
    """Elements of a site: the entry that each uses, and the logarithm of what is left over."""

    site: Site
    places: Ints  # [element] in the flattened site.
    weights: Ints  # [element] how often it counts.
    entry: Entry
    own: tuple[Variable, ...]  # The site itself, if it is a latent.
    constant: float = 0.0
    is_plain: bool = True


def terms_of(sources: Sources, tables: list[Any], site: Site) -> list[Terms]:
    """The site's, in parts that read alike. Tables of constants are added to `tables`."""
    elements = _elements(site)
    parts, pending = list[Terms](), [elements] if elements.size else []
    while pending:
        elements, n_tables = pending.pop(), len(tables)
        try:
            if terms := _terms(Follower(sources, tables, site, elements.shape[1]), *elements):
                _require_latents(terms.entry)
                parts.insert(0, terms)
        except Split as split:
            del tables[n_tables:]
            pending += [elements[:, split.chosen], elements[:, ~split.chosen]]
    return parts


def log_coefficient(site: Site) -> float:
    """The logarithm of the multinomial coefficients of a site of counts."""
    counts = site.counts.astype(float)
    logs = gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1)
    return float(site.weights[site.weights > 0] @ logs)


def _elements(site: Site) -> Ints:
    """[1, element] the places that are no padding; for counts, [2, trial] with each category."""
    places = np.flatnonzero(site.weights)
    if site.kind != "counts":
        return places[None]
    counts = site.counts
    rows, categories = np.nonzero(counts)
    return np.repeat([places[rows], categories], counts[rows, categories].astype(int), axis=1)


def _terms(follower: Follower, places: Ints, categories: Ints | None = None) -> Terms | None:
    """None if these elements are masked whatever the latents are."""
    site, tables, arrays = follower.site, follower.tables, follower.site.arrays
    place = tuple(map(Value.of, np.unravel_index(places, site.shape))) if site.shape else ()
    counted = follower.number(arrays["mask"], place, "a mask")
    if not for_all(_over_latents(counted, np.any).table):
        return None
    weights = site.weights.flat[places]
    if site.kind == "density":
        logs = follower.number(arrays["log_density"], place, "a density")
        logs = apply(np.multiply, logs, Value.of(weights))
        return _density(follower, places, apply(np.where, counted, logs, Value.of(0.0)))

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
        raise Underivable(
            f"has data outside its support: number them from 0 to {column.size - 1}, and mask any "
            "padding"
        )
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
    own = () if site.is_observed else value.variables
    return Terms(site, places, weights.astype(int), entry, own, is_plain=is_plain)


def _over_latents(value: Value, function: Callable) -> Value:
    for variable in value.variables:
        value = value.reduced(variable, function)
    return value


def _density(follower: Follower, places: Ints, logs: Value) -> Terms:
    """Terms that involve no table, as fixed rows of one entry, over each kind's largest."""
    largest = _over_latents(logs, np.max)
    if not np.isfinite(largest.table).all():
        raise Underivable(
            "has data that are impossible, or a density that is not a number: mask those data"
        )
    gaps = apply(np.subtract, logs, largest)
    if (np.isfinite(gaps.table) & (gaps.table < -MAX_GAP)).any():
        raise Underivable(f"has log densities that lie over {MAX_GAP} apart: widen its law")
    entry = follower.as_entry(apply(np.exp, gaps))
    constant = np.broadcast_to(largest.table, follower.size).sum()
    return Terms(follower.site, places, np.ones_like(places), entry, (), float(constant))


def _require_latents(entry: Entry) -> None:
    for variable in (*entry.offset.variables, *entry.column.variables):
        if not variable.exists:
            raise Underivable(
                f"reads {variable.site!r} where that is masked: mask this site there as well, or "
                "put a constant there with jnp.where"
            )


def _require_whole_rows(entry: Entry, column: Variable, tables: list[Any]) -> None:
    if entry.offset.table.min() < 0:
        raise Underivable("indexes a Dirichlet site beyond its end: give it a row for each index")
    others = tuple(variable for variable in entry.column.variables if variable is not column)
    columns = np.sort(entry.column.over((*others, column)), axis=-1)
    widths = {tables[number].shape[-1] for number, _ in entry.uses}
    is_whole = (
        widths == {column.size} == {columns.shape[-1]} and (columns == np.arange(column.size)).all()
    )
    if column in entry.offset.variables or not is_whole:
        raise Underivable(
            "needs probs that are one whole row of a table: declare the table with this site's "
            "categories as its last axis, and index only the others"
        )
    for rows in (
        tables[number] for number, _ in entry.uses if not isinstance(tables[number], Site)
    ):
        if not (rows >= 0).all() or not (np.abs(rows.sum(axis=-1) - 1) <= SUM_TOLERANCE).all():
            raise Underivable(
                "needs probs that are probabilities and sum to 1: divide weights of at least 0 by "
                "their sum"
            )
