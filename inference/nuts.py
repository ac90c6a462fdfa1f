"""NUTS on a Dirichlet-categorical NumPyro program, right at small concentrations too.

The discrete latents are summed out, and the Dirichlet sites move in the coordinates of ``simplex``.
``summable`` says which programs are taken.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from numpyro.infer.hmc import hmc

from opinionlab.inference.jax_kernel import JaxKernel, State
from opinionlab.inference.simplex import Params
from opinionlab.inference.structured import Source

# Agreement with exact posteriors is tested down to here; below, chains stay in one corner.
MIN_CONCENTRATION = 1e-3
TARGET_ACCEPTANCE = 0.9
# A transition takes up to 2^depth gradients. A warm-up under 20 tunes no metric and leaves a tiny
# step, with which every tree would grow to the limit; so there the depth is half the warm-up.
MIN_DEPTH, MAX_DEPTH = 2, 10


class Nuts(JaxKernel):
    """A step is one transition; the first ``n_warmup`` also tune the step size and the metric."""

    def __init__(self, program: Source, n_warmup: int) -> None:
        self._n_warmup = n_warmup
        super().__init__(program)

    def sample(self, rng: np.random.Generator, n_draws: int) -> list[dict[str, NDArray]]:
        """One chain's draws of the Dirichlet sites, after its warm-up."""
        state, draws = self.init(rng), []
        for iteration in range(self._n_warmup + n_draws):
            state = self.step(state)
            if iteration >= self._n_warmup:
                draws.append(self.params(state))
        return draws

    def diverged(self, state: State) -> bool:
        """Whether the last transition diverged."""
        return bool(self._unpack(state).diverging)

    def _check(self) -> None:
        smallest = min(prior[prior > 0].min() for prior in self.model.concentrations.values())
        if not smallest >= MIN_CONCENTRATION:
            raise ValueError(
                f"NUTS cannot cross the range of scales of a concentration of {smallest:g}; "
                f"raise it to {MIN_CONCENTRATION:g} or use a Gibbs sampler."
            )

    def _start_kernel(self, free: Params, key: Any) -> tuple[Any, Callable]:
        """NumPyro's transition exists only after its start has been called."""
        begin, advance = hmc(lambda position: -self._log_density(position))
        state = begin(
            free,
            self._n_warmup,
            target_accept_prob=TARGET_ACCEPTANCE,
            max_tree_depth=min(max(self._n_warmup // 2, MIN_DEPTH), MAX_DEPTH),
            rng_key=key,
        )
        return state, advance

    def _begin(self, free: Params, key: Any) -> Any:
        return self._start_kernel(free, key)[0]

    def _advance(self, state: Any) -> Any:
        return self._start_kernel(state.z, state.rng_key)[1](state)  # XLA drops the unused start.

    def _position(self, state: Any) -> Params:
        return state.z
