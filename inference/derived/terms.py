"""A site's elements, and the entry of a table that each uses."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from opinionlab.inference.derived.indices import TABLE_STEP, Entry, Follower
from opinionlab.inference.derived.structure import (
    Ints,
)
from opinionlab.inference.derived.tracing import Node, Site
from opinionlab.inference.derived.values import Underivable, Value, Variable, apply

SUM_TOLERANCE = 1e-6  # Constants may have been made in single precision.
MAX_GAP = 600  # Between two log densities of one datum. Beyond it their ratio would underflow.


class Terms(NamedTuple):
    """A site's elements: the entry that each uses, and the logarithm of what is left over."""

    site: Site
    size: int
    entry: Entry
    own: tuple[Variable, ...]  # The site itself, if it is a latent.
    constant: float = 0.0
    is_plain: bool = True


def terms_of(sites: dict[str, Site], tables: list[Any], site: Site) -> Terms | None:
    """None if it has no element. Tables of constants that it uses are added to `tables`."""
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
    return Terms(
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


def _density(follower: Follower, logs: Value) -> Terms:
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
    return Terms(follower.site, follower.size, entry, (), float(constant))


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
