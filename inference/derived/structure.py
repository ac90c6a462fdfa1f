"""A Dirichlet-categorical program as plain arrays: which entry of which table each term uses.

    p(data, state | tables) = exp(constant) · Π over the factors' elements of table[entry].

All tables lie in one flat vector of *entries*, cut into *rows* that each sum to 1. A table of
constants, such as a channel, is there too, with rows that are *fixed*. A state is a flat vector
with a *position* for each latent value; padding and observed values have none.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opinionlab.inference.misfit import Misfit

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Index = int | str  # In a formula: the number of one of a factor's parents, or a name for data.

BY_ELEMENT = "parents", "kinds", "entry_bases", "row_bases", "is_copy"
UNSEEN = NO_POSITION = -1


class Table(NamedTuple):
    """A Dirichlet or Beta site. A Beta is a row of two, whose second entry is its value."""

    name: str
    shape: tuple[int, ...]  # With the categories last.
    is_beta: bool
    first_entry: int
    strides: tuple[int, int]  # From row to row, and from category to category.

    def entries(self) -> Ints:
        """Where its entries lie, in its own shape."""
        rows = self.first_entry + self.strides[0] * np.arange(prod(self.shape[:-1]))
        return (rows[:, None] + self.strides[1] * np.arange(self.shape[-1])).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Latent:
    """A Categorical or Bernoulli site. A loop's sites, such as z_0 and z_1, share a `family`.

    Attributes:
        positions: where its values lie in a state.
        exists: in the site's shape, where it has a latent: not at padding, nor where observed.
        observed: in that shape, the values that an `obs_mask` gives, and elsewhere `UNSEEN`.
    """

    name: str
    family: str
    plates: tuple[str, ...]
    n_values: int
    positions: slice
    exists: NDArray[np.bool_]
    observed: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        """The site's, with its padding."""
        return self.exists.shape

    @cached_property
    def position_of(self) -> NDArray[np.int32]:
        """[flat place in the site] its position, or `NO_POSITION`."""
        positions = np.full(self.exists.size, NO_POSITION, np.int32)
        positions[self.exists.ravel()] = np.r_[self.positions]
        return positions

    def padded(self, state: Ints) -> Ints:
        """[..., *shape] its values in [..., position] states, with 0 for the padding."""
        whole = np.empty(state.shape[:-1] + self.shape, state.dtype)
        whole[...] = np.maximum(self.observed, 0)
        whole[..., self.exists] = state[..., self.positions]
        return whole

    def unpadded(self, given: ArrayLike) -> Ints:
        """Undo `padded`, for one state, which must keep to the observed values."""
        values = np.asarray(given)
        if values.shape != self.shape or values.dtype.kind not in "iub":
            raise Misfit(f"{self.name!r} must hold integers in the shape {self.shape}.")
        if len(wrong := np.argwhere((self.observed != UNSEEN) & (values != self.observed))):
            place = tuple(wrong[0].tolist())
            raise Misfit(
                f"{self.name!r} is observed as {self.observed[place]} at {list(place)}, but the "
                f"state holds {values[place]} there."
            )
        return values[self.exists]


class Use(NamedTuple):
    """A table that a factor reads, for its formula.

    Attributes:
        table: the Dirichlet site's name, or None for constants.
        rows: the index on each axis but the last. A tuple is some function of its members.
        when: the parent that chooses this table among several, and the values for which it does.
        is_plain: whether the site's value is the category, and not some function of it.
    """

    table: str | None
    rows: tuple[Index | tuple[Index, ...], ...]
    when: tuple[int, tuple[int, ...]] | None = None
    is_plain: bool = True


class Factor(NamedTuple):
    """The terms of one site, or of several that differ only in their data.

    An element whose parents have the values `combination`, numbered with the last changing fastest,
    uses the entry ``entry_bases[element] + entry_offsets[kinds[element], combination]``, and
    likewise for its row. A latent site is the last of its own parents.

    Attributes:
        parents: [element, parent] positions.
        families, sizes: of each parent.
        is_copy: [element] whether it repeats the one before, for a weight above 1.
        is_observed: whether its category is given by the data.
        own_uses: each site's, if they are few and have the same parents.
    """

    sites: tuple[str, ...]
    parents: Ints
    families: tuple[str, ...]
    sizes: tuple[int, ...]
    kinds: Ints
    entry_bases: Ints
    entry_offsets: Ints
    row_bases: Ints
    row_offsets: Ints
    is_copy: NDArray[np.bool_]
    is_observed: bool
    uses: tuple[Use, ...]
    own_uses: tuple[tuple[Use, ...], ...] = ()

    def take(self, elements: Any) -> Factor:
        """Some of its elements."""
        return self._replace(**{name: getattr(self, name)[elements] for name in BY_ELEMENT})

    def used(self, state: Ints) -> tuple[Ints, Ints]:
        """[element] the entries and the rows that it uses in a state."""
        places = self.kinds.astype(np.int64)
        for size, positions in zip(self.sizes, self.parents.T, strict=True):
            places = places * size + state.take(positions)
        entries, rows = self.entry_offsets.take(places), self.row_offsets.take(places)
        return self.entry_bases + entries, self.row_bases + rows


@dataclass(frozen=True, eq=False)
class Structure:
    """What every derived method works from.

    Attributes:
        prior: [entry] a concentration, or the value of a fixed entry. With 0 it is always 0.
        row_of: [entry] its row.
        is_fixed: [row].
    """

    tables: tuple[Table, ...]
    latents: tuple[Latent, ...]
    factors: tuple[Factor, ...]
    prior: Floats
    row_of: Ints
    is_fixed: NDArray[np.bool_]
    constant: float

    @cached_property
    def n_values(self) -> Ints:
        """[position] how many values it can take."""
        sizes = [latent.positions.stop - latent.positions.start for latent in self.latents]
        return np.repeat([latent.n_values for latent in self.latents], sizes).astype(np.int64)

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """[entry] whether it is inferred: neither in a fixed row nor ruled out."""
        return ~self.is_fixed.take(self.row_of) & (self.prior > 0)

    @cached_property
    def is_ruled_out(self) -> NDArray[np.bool_]:
        """[entry] whether it lies in a Dirichlet row and has a concentration of 0."""
        return ~self.is_fixed.take(self.row_of) & (self.prior == 0)

    @cached_property
    def families(self) -> dict[str, list[Latent]]:
        """The latent sites, by family."""
        names = dict.fromkeys(latent.family for latent in self.latents)
        return {name: [z for z in self.latents if z.family == name] for name in names}

    def totals(self, entries: Floats) -> Floats:
        """[row] the sum of its entries, or 1 for a fixed one."""
        return np.where(self.is_fixed, 1.0, np.bincount(self.row_of, entries, len(self.is_fixed)))

    def normalised(self, entries: Floats) -> Floats:
        """[entry] each Dirichlet row over its sum, and the fixed rows as they are."""
        entries = np.where(self.is_ruled_out, 0.0, entries)
        with np.errstate(invalid="ignore"):
            shares = entries / self.totals(entries).take(self.row_of)
        return np.where(self.is_fixed.take(self.row_of), self.prior, shares)

    def counts(self, state: Ints) -> Floats:
        """[entry] how often a state uses each entry of a Dirichlet row."""
        used = np.concatenate([np.zeros(0, int), *(f.used(state)[0] for f in self.factors)])
        counts = np.bincount(used, minlength=len(self.prior))
        return np.where(self.is_fixed.take(self.row_of), 0.0, counts)

    def with_factors(self, factors: Any) -> Structure:
        """The same tables and latents with other factors, such as fewer of the data."""
        return replace(self, factors=tuple(factors))

    def split_tables(self, entries: Floats, whole: bool = False) -> dict[str, Floats]:
        """[..., entry] by site. A Beta gives its value alone, unless `whole`."""
        places = {
            t.name: t.entries()[..., 1] if t.is_beta and not whole else t.entries()
            for t in self.tables
        }
        return {name: entries[..., at] for name, at in places.items()}

    def join_tables(self, params: Mapping[str, ArrayLike], whole: bool = False) -> Floats:
        """Undo `split_tables`, for one set of parameters, which are checked."""
        _require_names(params, [table.name for table in self.tables])
        entries = self.prior.copy()
        for table in self.tables:
            value = np.asarray(params[table.name], float)
            value = np.stack([1 - value, value], -1) if table.is_beta and not whole else value
            if (
                value.shape != table.shape
                or not (value >= 0).all()
                or not np.allclose(value.sum(-1), 1)
            ):
                raise Misfit(f"{table.name!r} must hold probabilities, in the shape of its site.")
            entries[table.entries()] = value
        return entries

    def split_state(self, state: Ints) -> dict[str, Ints]:
        """[..., position] by site."""
        return {latent.name: latent.padded(state) for latent in self.latents}

    def checked(self, state: Any) -> NDArray[np.uint32]:
        """A flat copy of one state, given by site or flat, once it is certain that it fits."""
        is_flat = isinstance(state, np.ndarray) and state.shape == self.n_values.shape
        if not (is_flat and state.dtype.kind in "iub"):
            _require_names(state, [latent.name for latent in self.latents])
        parts = [np.zeros(0, np.uint32)]
        for latent in self.latents:
            values = state[latent.positions] if is_flat else latent.unpadded(state[latent.name])
            if ((values < 0) | (values >= latent.n_values)).any():
                raise Misfit(f"{latent.name!r} must lie between 0 and {latent.n_values - 1}.")
            parts.append(values.astype(np.uint32))
        return np.concatenate(parts)


def _require_names(given: Any, names: list[str]) -> None:
    if not isinstance(given, Mapping) or given.keys() != set(names):
        found = list(given) if isinstance(given, Mapping) else type(given).__name__
        raise Misfit(f"Expected a dict of the sites {names}, not {found}.")


def without_number(name: str) -> str:
    """What the sites of a loop have in common, such as `z` for `z_0` and `z_1`."""
    return re.sub(r"[\W_]*\d+\W*", "", name)
