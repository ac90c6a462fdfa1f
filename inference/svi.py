"""Stochastic variational inference on a NumPyro program that ``summable`` admits.

The discrete latents are summed out. The guide is a normal law with independent coordinates in the
space of ``simplex``, where a concentration of 0.01 rounds nothing away.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from numpyro import distributions, handlers
from numpyro.infer import SVI, Trace_ELBO

from opinionlab.inference.jax_kernel import JaxKernel
from opinionlab.inference.simplex import Params
from opinionlab.inference.svi_settings import ADAM_BETAS, START_LOG_SCALE, learning_rate


class Svi(JaxKernel):
    """A step is one Adam update on the whole corpus; ``params`` is a draw from the guide."""

    def _model(self) -> None:
        free = {}
        for name, prior in self.model.concentrations.items():
            flat = distributions.ImproperUniform(distributions.constraints.real, (), prior.shape)
            free[name] = numpyro.sample(name, flat)
        with handlers.block():
            log_density = self._log_density(free)
        numpyro.factor("log_density", log_density)

    def _guide(self) -> Params:
        free = {}
        for name, prior in self.model.concentrations.items():
            mean = numpyro.param(f"{name}_mean", jnp.zeros(prior.shape))
            log_scale = numpyro.param(f"{name}_log_scale", jnp.zeros(prior.shape) + START_LOG_SCALE)
            law = distributions.Normal(mean, jnp.exp(log_scale))
            free[name] = numpyro.sample(name, law.to_event(prior.ndim))
        return free

    def _begin(self, free: Params, key: Any) -> Any:
        adam = numpyro.optim.Adam(learning_rate, *ADAM_BETAS)
        self._svi = SVI(self._model, self._guide, adam, Trace_ELBO())
        means = {f"{name}_mean": mean for name, mean in free.items()}
        return self._svi.init(key, init_params=means)

    def _advance(self, state: Any) -> Any:
        return self._svi.update(state)[0]

    def _position(self, state: Any) -> Params:
        guide = handlers.substitute(self._guide, self._svi.get_params(state))
        return handlers.seed(guide, jax.random.fold_in(state.rng_key, 1))()
