"""The derived reading of a problem's declaration, asked what the checks of a fit need."""

from collections.abc import Iterable, Iterator, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np

from opinionlab.estimators.derived.derivation import derive
from opinionlab.estimators.programs import program_of
from opinionlab.inference.derived import conditionals, urns
from opinionlab.inference.derived.problem import State, logarithms
from opinionlab.inference.derived.structure import Floats, Ints

Sites = Mapping[str, Any]

STRETCH_NUMBERS = 2**17  # [unit, cell] probabilities at a time, so that they stay in the cache.


class Stretch(NamedTuple):
    """Consecutive draws of one block of latents.

    Attributes:
        block: which of `Reading.blocks`.
        first: the first unit.
        laws: [unit, cell] the exact law of each draw.
        old, new: [unit] the cells before and after.
    """

    block: int
    first: int
    laws: Floats
    old: Ints
    new: Ints


class Reading:
    """A declaration in which all latents share one plate, of the *units*."""

    def __init__(self, problem: Any) -> None:
        self.derivation = derive(program_of(problem))
        self.derived = self.derivation.problem
        self.structure, self.blocks = self.derived.structure, self.derived.blocks
        self.n_units = len(self.blocks[0].positions)
        self.n_cells = sum(prod(block.shape) for block in self.blocks)

    @property
    def least_prior(self) -> float:
        """The smallest concentration."""
        structure = self.structure
        return float(structure.prior[~structure.is_fixed.take(structure.row_of)].min())

    def expect(self, params: Sites) -> tuple[float, dict[str, Floats]]:
        """The log-likelihood and the expected counts."""
        logs = logarithms(self.structure.join_tables(params))
        log_likelihood, counts = self.derived.summed.expect(logs)
        return log_likelihood, self.structure.split_tables(counts)

    def conditionals(self, sites: Sites, units: Iterable[int]) -> Iterator[Floats]:
        """The conditional of each of these units, with an axis a latent."""
        if len(self.blocks) > 1:
            yield from (self.derivation.conditional(sites, unit) for unit in units)
            return
        state, (visits,) = self.structure.checked(sites), self.derived.visits
        held, work = self._urns(state, None), conditionals.work_for(visits)
        for unit in units:
            law = np.zeros((1, self.n_cells))
            conditionals.replay(visits, held, work, state, state, unit, law)
            yield law.reshape(self.blocks[0].shape)

    def replay(self, before: Sites, after: Sites, params: Sites | None = None) -> Iterator[Stretch]:
        """The law of each draw of a sweep that went through the units in order.

        The tables are integrated out, or else held at `params`. Latents with too many joint values
        fall into several blocks. Each block's law is then given the unit's new values in the
        others, and these laws together determine the joint one.
        """
        old, new = self.structure.checked(before), self.structure.checked(after)
        state, held = old.copy(), self._urns(old, params)
        parts = [(visits, held, conditionals.work_for(visits)) for visits in self.derived.visits]
        size = max(STRETCH_NUMBERS // self.n_cells, 1)
        for first in range(0, self.n_units, size):
            n_units = min(size, self.n_units - first)
            laws = [np.empty((n_units, len(visits.values))) for visits, *_ in parts]
            if len(parts) == 1:
                conditionals.replay(*parts[0], state, new, first, laws[0])
            else:  # The last block sees the others moved. They are then weighed again.
                order = [*range(len(parts)), *range(len(parts) - 1)]
                for row in range(n_units):
                    for n in order:
                        conditionals.replay(*parts[n], state, new, first + row, laws[n][row:][:1])
            for number, block in enumerate(self.blocks):
                positions = block.positions[first : first + n_units].T
                cells = (np.ravel_multi_index(tuple(s[positions]), block.shape) for s in (old, new))
                yield Stretch(number, first, laws[number], *cells)  # type: ignore[call-arg, arg-type]

    def _urns(self, state: State, params: Sites | None) -> urns.Urns:
        if params is None:
            return urns.filled(self.structure, state, self.derived.empty)[0]
        return urns.empty(self.structure, self.structure.join_tables(params), step=0)
