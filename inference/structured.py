"""A program seen as a smooth density, with its latents summed out on its structure.

The sum runs in a compiled kernel that JAX calls. Its gradient in the logarithms of the tables is
the expected counts, so it needs no array of tokens by words, nor one of tokens by latent values.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.derived.forest import Summed
from opinionlab.inference.derived.problem import logarithms
from opinionlab.inference.derived.reading import Read, read
from opinionlab.inference.derived.values import Underivable
from opinionlab.inference.enumerated import Enumerated
from opinionlab.inference.simplex import Params

FEW_LATENTS = 200  # Up to so many, a call out of JAX costs more than NumPyro's own enumeration.


Source = Callable[[], Any] | Read


def likelihood_of(source: Source) -> Structured | Enumerated:
    """The way of summing the latents out that suits the program, or a `ValueError`."""
    if isinstance(source, Read):
        summed, program = Summed(source.structure), source.program
    else:
        try:
            summed, program = Summed(read(source)), source
        except Underivable:  # NumPyro can also sum out programs that are not conjugate.
            return Enumerated(source)
    if program and len(summed.structure.n_values) <= FEW_LATENTS:
        with suppress(ValueError):
            return Enumerated(program)
    return Structured(summed)


class Structured:
    """`Enumerated` for any program whose latents form a forest. A Beta site is a row of two."""

    def __init__(self, summed: Summed) -> None:
        self._summed, structure = summed, summed.structure
        if not structure.tables:
            raise ValueError("The program has no Dirichlet site to infer.")
        self._prior_logs = logarithms(structure.prior)  # Those of the fixed rows stay.
        priors = structure.split_tables(structure.prior, whole=True)
        tables = sorted(structure.tables)  # By name, as JAX orders them: the seeds follow that.
        self.concentrations: Params = {table.name: priors[table.name] for table in tables}
        self._entries = np.concatenate([table.entries().ravel() for table in tables])

        @jax.custom_vjp
        def log_likelihood(logs: Any) -> Any:
            return self._call(logs)[0]

        log_likelihood.defvjp(self._call, lambda counts, weight: (weight * counts,))
        self._log_likelihood = log_likelihood

    def log_likelihood(self, params: Params) -> Any:
        """log p(data | tables)."""
        logs = [jnp.log(params[name]).ravel() for name in self.concentrations]
        return self._log_likelihood(jnp.concatenate(logs))

    def _call(self, logs: Any) -> tuple[Any, Any]:
        """Doubles travel as pairs of integers: the thread that is called may not know of them."""
        shape = jax.ShapeDtypeStruct((len(logs) + 1, 2), np.uint32)
        bits = jax.pure_callback(self._expect, shape, jax.lax.bitcast_convert_type(logs, np.uint32))
        found = jax.lax.bitcast_convert_type(bits, np.float64)
        return found[0], found[1:]

    def _expect(self, bits: Any) -> NDArray[np.uint32]:
        logs = self._prior_logs.copy()
        logs[self._entries] = np.asarray(bits).view(np.float64).ravel()
        logs[self._summed.structure.is_ruled_out] = -np.inf
        total, counts = self._summed.expect(logs)
        return np.append(total, counts[self._entries]).view(np.uint32).reshape(-1, 2)
