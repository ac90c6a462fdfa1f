"""A program's continuous unobserved sites, as one flat vector of what the oracles hold of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from opinionlab.validation.oracles.families import MEAN, RATE, TABLE, Family
from opinionlab.validation.oracles.layout import Bools, Floats, Layout, Shape

Params = dict[str, Floats]


class Parameters:
    """Each *entry* of the flat vector belongs to a row of a table, or is a rate or a mean.

    Attributes:
        held: where each site lies. A Beta has two entries for each of its values.
        is_table: [entry].
        rates, means: the entries that are.
        powers: [entry] as for its `Family`.
        is_alive: [entry] False where a concentration of 0 makes it 0 in every state.
        has_fixed_priors: whether no prior of a table or a rate is computed from a latent.
    """

    def __init__(self, families: dict[str, Family], priors: dict[str, Floats]) -> None:
        """`priors` holds each site's concentrations, or NaN if a latent moves its prior."""
        self.families = families
        self.held = held = Layout({name: np.shape(prior) for name, prior in priors.items()})
        self.size = held.size
        self.shapes: dict[str, Shape] = {
            name: shape[: len(shape) - families[name].is_pair]
            for name, shape in held.shapes.items()
        }
        roles = held.spread({name: family.role for name, family in families.items()}, object)
        self.is_table: Bools = roles == TABLE
        self.rates, self.means = np.flatnonzero(roles == RATE), np.flatnonzero(roles == MEAN)
        self.powers = held.spread({name: family.power for name, family in families.items()}, int)
        self.is_alive: Bools = ~self.is_table | (held.join(priors) != 0)
        self.has_fixed_priors = not np.isnan(held.join(priors)).any()

    def split(self, flat: Floats) -> Params:
        """The sites' values. Leading axes are kept."""
        with np.errstate(divide="ignore"):
            return {n: self.families[n].value(held) for n, held in self.held.split(flat).items()}

    def join(self, values: Mapping[str, ArrayLike]) -> Floats:
        """The inverse of `split`, with names and shapes checked."""
        layout = Layout(self.shapes)
        arrays = layout.split(layout.join(values).astype(float))
        with np.errstate(divide="ignore"):
            return self.held.join({n: self.families[n].held(a) for n, a in arrays.items()})

    def random(self, rng: np.random.Generator, sharpness: float = 1) -> Floats:
        """Flat parameters. A greater sharpness takes tables from well inside towards their edge."""
        entries = rng.uniform(0.1, 1, self.size)
        entries = np.where(self.is_table, entries**sharpness * self.is_alive, 2 * entries)
        entries[self.means] -= 1
        return self.normalise(entries)

    def probes(self, is_alive: Any) -> tuple[Any, Any]:
        """The *plain* and the *random* parameters at which a program is read.

        At the plain ones each entry that is alive and each rate is 1, and each mean is 0, so that
        a gradient is a power.
        """
        plain = np.ones(self.size)
        plain[self.means] = 0
        return plain * is_alive, self.normalise(self.random(np.random.default_rng(0)) * is_alive)

    def row_totals(self, entries: Any) -> Any:
        """For each entry of a table the sum of its row, and 1 for the others."""
        module, totals = entries.__array_namespace__(), [entries[..., :0]]
        for name, held in self.held.split(entries).items():
            total = held.sum(axis=-1, keepdims=True) if self.families[name].role is TABLE else 1.0
            totals.append(module.broadcast_to(total, held.shape).reshape(*entries.shape[:-1], -1))
        return module.concatenate(totals, axis=-1)

    def normalise(self, entries: Any) -> Any:
        """Each row of a table over its sum. A row of zeros becomes NaN."""
        with np.errstate(invalid="ignore"):
            return entries / self.row_totals(entries)
