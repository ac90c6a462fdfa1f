"""What the NUTS and SVI drivers share: compiled steps on states made of NumPy arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from opinionlab.inference import simplex
from opinionlab.inference.derived.tracing import TRACING
from opinionlab.inference.simplex import Params
from opinionlab.inference.structured import Source, likelihood_of

State = list[NDArray]

CLOSED = -1e3  # The coordinate of an entry whose concentration is 0: softmax gives it nothing.


class JaxKernel(ABC):
    """One step at a time of a NumPyro algorithm, in float64, compiled once for all chains.

    A state is a list of NumPy arrays, so it can be saved and sent to another process. Stepping
    runs no Python of the program, so chains can share a kernel across threads.
    """

    def __init__(self, program: Source) -> None:
        with TRACING, jax.enable_x64():
            self.model = likelihood_of(program)
            self._check()
            self._log_density = jax.jit(self._density)  # Traced once, used often.
            key = np.zeros(2, np.uint32)
            begin = jax.jit(self._begin).lower(self.model.concentrations, key)
            leaves, self._layout = jax.tree.flatten(begin.out_info)
            advance = jax.jit(lambda state: jax.tree.leaves(self._advance(self._unpack(state))))
            read = jax.jit(lambda state: _params(self._closed(self._position(self._unpack(state)))))
            self._init, self._step, self._read = (
                lowered.compile() for lowered in (begin, advance.lower(leaves), read.lower(leaves))
            )

    def init(self, rng: np.random.Generator, near: Params | None = None) -> State:
        """Start near the given values of the sites, or else near the middle of every simplex."""
        free = simplex.start(self.model.concentrations, rng, near)
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        return jax.tree.leaves(_call(self._init, free, key))

    def step(self, state: State) -> State:
        """Return the next state."""
        return _call(self._step, list(state))

    def params(self, state: State) -> dict[str, NDArray]:
        """Return the state's draw of each Dirichlet site."""
        return _call(self._read, list(state))

    def _density(self, free: Params) -> Any:
        """The log posterior density of the coordinates of ``simplex``, up to a constant."""
        priors, closed = self.model.concentrations, self._closed(free)
        log_prior = sum(simplex.log_prior(z, priors[name], jnp) for name, z in closed.items())
        for name, prior in priors.items():
            if not prior.all():  # Coordinates that move nothing get a normal law of their own.
                log_prior -= ((prior == 0) * (free[name] - simplex.HEADROOM) ** 2).sum() / 2
        return log_prior + self.model.log_likelihood(_params(closed))

    def _closed(self, free: Params) -> Params:
        priors = self.model.concentrations
        return {
            name: z if priors[name].all() else jnp.where(priors[name] > 0, z, CLOSED)
            for name, z in free.items()
        }

    def _unpack(self, state: State) -> Any:
        return jax.tree.unflatten(self._layout, state)

    def _check(self) -> None:  # noqa: B027
        """Refuse a model that the algorithm cannot handle."""

    @abstractmethod
    def _begin(self, free: Params, key: Any) -> Any: ...

    @abstractmethod
    def _advance(self, state: Any) -> Any: ...

    @abstractmethod
    def _position(self, state: Any) -> Params: ...


def _params(free: Params) -> Params:
    return {name: simplex.probabilities(z, jnp) for name, z in free.items()}


def _call(compiled: Callable, *arguments: Any) -> Any:
    with jax.enable_x64():
        return jax.tree.map(np.asarray, compiled(*arguments))
