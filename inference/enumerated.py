"""A NumPyro program seen as a smooth density: its discrete latents summed out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import distributions, handlers
from numpyro.contrib import funsor
from numpyro.primitives import Messenger

from opinionlab.inference import simplex
from opinionlab.inference.simplex import Params


class Enumerated:
    """The posterior of a program's Dirichlet sites, in the coordinates of ``simplex``.

    Use it under ``jax.enable_x64()``.

    Attributes:
        concentrations: for each Dirichlet site, its prior, in the shape of its value.
    """

    def __init__(self, program: Callable[[], Any]) -> None:
        self._program = program
        self._plate_depth = 0
        # Under jit this compiles once, and not once for each operation of the program.
        self.concentrations: Params = jax.device_get(jax.jit(self._find_sites)())

    def params(self, free: Params) -> Params:
        """The sites' values at the given free coordinates."""
        return {name: simplex.probabilities(z, jnp) for name, z in free.items()}

    def log_likelihood(self, params: Params) -> Any:
        """log p(data | Dirichlet sites)."""
        fixed = handlers.block(handlers.substitute(self._program, params), hide=list(params))
        summed = funsor.enum(funsor.config_enumerate(_LookUp(fixed)), -self._plate_depth - 1)
        return funsor.log_density(summed, (), {}, {})[0]

    def log_density(self, free: Params) -> Any:
        """The log posterior density of the free coordinates, up to a constant."""
        priors = (simplex.log_prior(z, self.concentrations[name], jnp) for name, z in free.items())
        return sum(priors) + self.log_likelihood(self.params(free))

    def _find_sites(self) -> Params:
        program = handlers.substitute(self._program, substitute_fn=_placeholder)
        concentrations = {}
        for name, site in handlers.trace(program).get_trace().items():
            if site["type"] != "sample":
                continue
            depths = [-plate.dim for plate in site["cond_indep_stack"]]
            self._plate_depth = max([self._plate_depth, *depths])
            if site["is_observed"] or site["fn"].has_enumerate_support:
                continue
            law = _unwrapped(site["fn"], distributions.Independent)
            if not isinstance(law, distributions.Dirichlet):
                raise ValueError(f"Site {name!r} is neither Dirichlet, categorical nor observed.")
            concentrations[name] = jnp.broadcast_to(law.concentration, site["fn"].shape())
        if not concentrations:
            raise ValueError("The program has no Dirichlet site to infer.")
        return concentrations


def _placeholder(site: dict) -> Any:
    if site["type"] != "sample" or site["is_observed"]:
        return None
    if site["fn"].is_discrete:
        return jnp.zeros(site["fn"].shape(), int)
    return jnp.ones(site["fn"].shape())


def _unwrapped(law: Any, *wrappers: Any) -> Any:
    kinds: Any = (distributions.ExpandedDistribution, *wrappers)
    while isinstance(law, kinds):
        law = law.base_dist
    return law


class _Table(distributions.CategoricalProbs):
    """A categorical law whose gradient needs no array of tokens by words, as NumPyro's does."""

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        rank = max(self.probs.ndim, jnp.ndim(value) + 1)
        table = jnp.array(jnp.log(self.probs), ndmin=rank)
        return jnp.take_along_axis(table, jnp.array(value[..., None], ndmin=rank), -1)[..., 0]


class _LookUp(Messenger):
    """Scores observed categorical sites with ``_Table``."""

    def process_message(self, msg: dict) -> None:
        if msg["type"] == "sample" and msg["is_observed"]:
            law = _unwrapped(msg["fn"])
            if isinstance(law, distributions.CategoricalProbs):
                msg["fn"] = _Table(law.probs).expand(msg["fn"].batch_shape)
