"""All tables in one flat vector."""

from math import prod
from typing import Any

import numpy as np

from opinionlab.inference.derived.sites import Site
from opinionlab.inference.derived.structure import (
    Floats,
    Table,
)
from opinionlab.inference.derived.terms import Terms
from opinionlab.inference.derived.values import Underivable


class Layout:
    """Where each table lies. Those that one site chooses among lie together, like one table.

    A table whose category the data give lies category by category: then the entries that one word
    can use stand side by side, as those of one row do for a latent.
    """

    def __init__(self, tables: list[Any], terms: list[Terms]) -> None:
        if sum(prod(table.shape) for table in tables) >= 2**31:
            raise Underivable(
                "The program's tables have 2³¹ entries or more: give them fewer rows or "
                "categories, as by dropping rare words."
            )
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

    @property
    def sites(self) -> tuple[Table, ...]:
        """The Dirichlet and Beta sites."""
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
