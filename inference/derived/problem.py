"""A structure with all that the methods work out from it, each part when it is first needed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.derived import conditionals, urns
from opinionlab.inference.derived.blocks import OUTSIDE, Block, partition
from opinionlab.inference.derived.forest import Summed
from opinionlab.inference.derived.structure import Floats, Ints, Structure
from opinionlab.inference.derived.urns import Urns
from opinionlab.inference.derived.values import Underivable
from opinionlab.inference.derived.visits import Visits, lay_out

State = NDArray[np.uint32]  # [position]
FLOOR = 1e-90  # No drawn probability is smaller, so that a product of three does not vanish.


@dataclass(frozen=True, eq=False)
class Problem:
    """What a derived method runs on."""

    structure: Structure

    @cached_property
    def blocks(self) -> list[Block]:
        """The latents that are drawn together."""
        return partition(self.structure)

    @cached_property
    def visits(self) -> list[Visits]:
        """For each block."""
        return [lay_out(block) for block in self.blocks]

    @cached_property
    def is_local(self) -> bool:
        """Whether the units are independent given the tables."""
        return all(OUTSIDE not in link.roles for block in self.blocks for link in block.links)

    @cached_property
    def singles(self) -> list[Visits]:
        """Blocks for methods that keep a law for each unit, and read outside parents' from it."""
        return self.visits if self.is_local else list(map(lay_out, partition(self.structure, 1)))

    @cached_property
    def empty(self) -> Urns:
        """Urns with the priors alone. They must not be changed."""
        return urns.empty(self.structure)

    @cached_property
    def summed(self) -> Summed:
        """The latents as a forest. Raises `Underivable` if they are none."""
        return Summed(self.structure)

    @cached_property
    def is_forest(self) -> bool:
        """Whether the latents can be summed out."""
        try:
            return bool(self.summed)
        except Underivable:
            return False

    def log_joint(self, state: Ints) -> float:
        """log p(data, state), with the tables integrated out."""
        return urns.filled(self.structure, state, self.empty)[1]

    def sweep(self, state: State, held: Urns, rng: np.random.Generator) -> None:
        """One Gibbs sweep, in place, over urns that hold the state."""
        for visits in self.visits:
            uniforms = rng.random(len(visits.positions))
            conditionals.sweep(visits, held, conditionals.work_for(visits), state, uniforms)

    def draw_state(
        self, tables: Floats, rng: np.random.Generator, old: State | None = None
    ) -> State:
        """Latents given [entry] the tables: a draw, or in a loop a sweep from the `old` ones."""
        if not self.is_local and self.is_forest:
            return self.summed.draw(logarithms(tables), rng)
        state = (
            rng.integers(self.structure.n_values).astype(np.uint32) if old is None else old.copy()
        )
        self.sweep(state, urns.empty(self.structure, tables, step=0), rng)
        return state

    def draw_tables(self, masses: Floats, rng: np.random.Generator) -> Floats:
        """[entry] a draw of each Dirichlet row, given its concentrations."""
        structure = self.structure
        masses = np.where(structure.is_free, masses, 1.0)
        # Gamma(a) = Gamma(a + 1) · U^(1/a), in logs, since a whole row can underflow at small a.
        logs = (
            np.log(rng.standard_gamma(masses + 1)) - rng.standard_exponential(len(masses)) / masses
        )
        logs[structure.is_ruled_out] = -np.inf
        largest = np.full(len(structure.is_fixed), -np.inf)
        np.maximum.at(largest, structure.row_of, logs)
        return structure.normalised(np.exp(logs - largest.take(structure.row_of)) + FLOOR)

    def start(self, rng: np.random.Generator) -> State:
        """A draw of the latents with each table at its prior mean."""
        return self.draw_state(self.structure.normalised(self.structure.prior), rng)


def logarithms(tables: Floats) -> Floats:
    """With −∞ for an impossible entry."""
    with np.errstate(divide="ignore"):
        return np.log(tables)
