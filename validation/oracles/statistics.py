"""The sufficient statistics of a state, read off the program by automatic differentiation.

If p(data, state | θ) = c ∏ θ^N, then N = θ ∂(log p)/∂θ. Where every entry is 1, the gradient is N
and the density is c. A rate's power is read in the same way.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from opinionlab.validation.oracles.declaration import IMPOSSIBLE, Declaration
from opinionlab.validation.oracles.flaws import refuse, require_integrable
from opinionlab.validation.oracles.layout import Bools, Floats, Ints
from opinionlab.validation.oracles.squares import Squares


class Statistics(NamedTuple):
    """All that the density depends on. Each field has a first axis over states.

    Attributes:
        counts: [state, entry] N, the power of each entry of the flat parameters.
        concentrations: [state, entry] α, or for a rate the a of Gamma(a, b).
        prior_rates: [state, rate] its b.
        remainders: [state] log c, the factors that involve no parameter.
    """

    counts: Floats
    concentrations: Floats
    prior_rates: Floats
    remainders: Floats
    squares: Squares


class Reader:
    """Reads the statistics of states off a program, and vets the program in each."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration

        def read(state: jax.Array, is_random: jax.Array) -> tuple:
            def log_density(params: jax.Array) -> tuple[jax.Array, Any]:
                density = declaration.evaluate(params, state)
                return density.logs.sum(), density

            probe = declaration.probe(state, is_random)
            (remainder, density), counts = jax.value_and_grad(log_density, has_aux=True)(probe)
            counts = jnp.where(probe > 0, counts, 0)
            return remainder, counts, density, *declaration.squares(probe, state)

        self._compiled = jax.jit(jax.vmap(read, (0, None)))

    def statistics(self, states: Ints) -> Statistics:
        """Of a few flat states."""
        return jax.tree.map(lambda *parts: np.concatenate(parts), *self.batches(states))

    def batches(self, states: Ints) -> Iterator[Statistics]:
        """The statistics of any number of flat states, a batch at a time."""
        return map(self._vetted, self._run(states, False), self._run(states, True), strict=True)

    def impossible_terms(self, states: Ints) -> Bools:
        """[state, term] which have probability zero."""
        return np.concatenate([plain[2].logs < IMPOSSIBLE for plain in self._run(states, False)])

    def _run(self, states: Ints, is_random: bool) -> Iterator[Any]:
        size = 1 if len(states) == 1 else self.declaration.batch_size
        for start in range(0, len(states), size):
            rows = np.arange(start, min(start + size, len(states)))
            with jax.enable_x64():  # Padded, so as to compile once.
                found = self._compiled(states[np.resize(rows, size)].astype(np.int64), is_random)
            yield jax.tree.map(itemgetter(slice(len(rows))), jax.device_get(found))

    def _vetted(self, plain: Any, random: Any) -> Statistics:
        remainders, counts, density, squares, faults = plain
        refuse(density.flaws | random[2].improper | faults)
        possible, params = ~(remainders < IMPOSSIBLE), self.declaration.params
        counts = np.where(possible[:, None], counts, 0)
        squares = squares.where(possible[:, None])
        require_integrable(params, counts, remainders + squares.undefined())
        return Statistics(
            counts,
            density.concentrations,
            density.prior_rates[:, params.rates],
            np.where(possible, remainders, -np.inf),
            squares,
        )
