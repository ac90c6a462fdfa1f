"""A NumPyro program seen as a smooth density: its discrete latents summed out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions, handlers
from numpyro.contrib import funsor
from numpyro.primitives import Messenger

from opinionlab.inference.screening import screen, unwrap
from opinionlab.inference.simplex import Params
from opinionlab.inference.summable import refusal


class Enumerated:
    """The likelihood of a program's Dirichlet sites, by NumPyro's own enumeration.

    Use it under ``jax.enable_x64()``. A program that it would get wrong raises a `ValueError`.

    Attributes:
        concentrations: for each Dirichlet site, its prior, in the shape of its value.
    """

    def __init__(self, program: Callable[[], Any]) -> None:
        self._program = program
        shapes, self._plate_depth = screen(program)
        rng = np.random.default_rng(0)
        params = {name: rng.dirichlet(np.ones(s[-1]), s[:-1]) for name, s in shapes.items()}
        # Under jit this compiles once, and not once for each operation of the program.
        priors, checks = jax.device_get(jax.jit(self._inspect)(params))
        for (name, reason), passed in checks.items():
            if not passed:
                raise refusal(name, reason)
        self.concentrations: Params = priors

    def log_likelihood(self, params: Params) -> Any:
        """log p(data | Dirichlet sites)."""
        return funsor.log_density(self._enumerating(self._given(params)), (), {}, {})[0]

    def _given(self, params: Params) -> Callable[[], Any]:
        return handlers.block(handlers.substitute(self._program, params), hide=list(params))

    def _enumerating(self, program: Callable[[], Any]) -> Callable[[], Any]:
        return funsor.enum(funsor.config_enumerate(_LookUp(program)), -self._plate_depth - 1)

    def _inspect(self, params: Params) -> tuple[Params, dict[tuple[str, str], Any]]:
        """The priors, and by site and reason to refuse, whether its numbers are in order."""
        program = self._enumerating(handlers.substitute(self._program, params))
        priors, checks = {}, {}
        for name, site in handlers.trace(program).get_trace().items():
            if site["type"] != "sample":
                continue
            law = unwrap(site["fn"], distributions.Independent)
            if name in params:
                prior = priors[name] = jnp.broadcast_to(law.concentration, params[name].shape)
                checks[name, "needs a positive, finite concentration"] = (prior > 0) & (
                    prior < np.inf
                )
            elif site["is_observed"] and not isinstance(law, distributions.MaskedDistribution):
                checks[name, "has data outside its support"] = law.support(site["value"])
            law = unwrap(law, distributions.Independent, distributions.MaskedDistribution)
            if valid := law.arg_constraints.get("probs"):
                checks[name, "needs probs that are probabilities and sum to 1"] = valid(law.probs)
        return priors, jax.tree.map(jnp.all, checks)


class _Table(distributions.CategoricalProbs):
    """A categorical law whose gradient needs no array of tokens by words, as NumPyro's does."""

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        rank = max(self.probs.ndim, jnp.ndim(value) + 1)
        table = jnp.array(self.logits, ndmin=rank)
        return jnp.take_along_axis(table, jnp.array(value[..., None], ndmin=rank), -1)[..., 0]


class _LookUp(Messenger):
    """Scores observed categorical sites with ``_Table``."""

    def process_message(self, msg: dict) -> None:
        if msg["type"] == "sample" and msg["is_observed"]:
            law = unwrap(msg["fn"])
            if isinstance(law, distributions.CategoricalProbs):
                msg["fn"] = _Table(law.probs).expand(msg["fn"].batch_shape)
