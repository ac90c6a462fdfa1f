"""Reads the sites of a NumPyro program from shapes alone, and holds them to ``summable``."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Literal
from numpyro import distributions, handlers
from numpyro.primitives import Messenger

from opinionlab.inference.origins import follow
from opinionlab.inference.summable import (
    UNBATCHED,
    UNKNOWN_LAW,
    Kind,
    Origin,
    Plate,
    Site,
    merge,
    plate_depth,
    plate_shape,
    refusal,
    require_summable,
)

Program = Callable[[], Any]
Shapes = dict[str, tuple[int, ...]]

N_VALUES = 99_991  # The latents' new axis. Nothing is allocated, and no other axis is this long.
FINITE = (
    distributions.CategoricalProbs,
    distributions.CategoricalLogits,
    distributions.BernoulliProbs,
    distributions.BernoulliLogits,
)


def screen(program: Program) -> tuple[Shapes, int]:
    """The shapes of the Dirichlet sites and the depth of the plates, or a `ValueError`."""
    census = _Census(program)
    jax.eval_shape(census.take)
    sites, tables, depth = census.sites, census.tables, plate_depth(census.sites)
    latents = {
        name: (N_VALUES, *plate_shape(site, depth))
        for name, site in sites.items()
        if site.kind == "latent"
    }
    jaxpr, shapes, arrays = _trace(program, tables, latents)
    inputs = [Origin(tables=frozenset([name])) for name in tables]
    inputs += [Origin(latents=frozenset([name])) for name in latents]
    origins = jax.tree.unflatten(arrays, follow(jaxpr, inputs, depth + 1))
    require_summable(
        {n: s._replace(shape=shapes[n], origin=merge(origins[n])) for n, s in sites.items()},
        N_VALUES,
    )
    thin = dict.fromkeys(latents, (2, *(1,) * depth))
    if _constants(jaxpr) != _constants(_trace(program, tables, thin)[0]):
        raise refusal(min(latents), "or another latent has its size read: take it from the data")
    return tables, depth


def unwrap(law: Any, *wrappers: Any) -> Any:
    """The law inside those that plates, and the given wrappers, put around it."""
    kinds: Any = (distributions.ExpandedDistribution, *wrappers)
    while isinstance(law, kinds):
        law = law.base_dist
    return law


class _Census(Messenger):
    """Notes each site, and refuses those that are wrong whatever they depend on."""

    def take(self) -> None:
        self.sites: dict[str, Site] = {}
        self.tables: Shapes = {}
        self()

    def process_message(self, msg: dict) -> None:
        if msg["type"] == "control_flow":
            raise ValueError("NUTS and SVI cannot take scan or cond: write a Python loop instead.")
        if msg["type"] == "plate" and msg["args"][1] not in (None, msg["args"][0]):
            raise refusal(msg["name"], "is a plate that subsamples: give it all the data")
        if msg["type"] != "sample":
            return
        kind = _kind(msg)
        plates = frozenset(Plate(p.name, p.dim, p.size) for p in msg["cond_indep_stack"])
        self.sites[msg["name"]] = Site(kind, plates)
        if kind != "observed":
            shape = msg["fn"].shape(msg["kwargs"]["sample_shape"])
            msg["value"] = jnp.zeros(shape, int if kind == "latent" else float)
            if kind == "table":
                self.tables[msg["name"]] = shape


def _kind(msg: dict) -> Kind:
    if msg["is_observed"]:
        return "observed"
    if msg["value"] is not None:
        raise refusal(msg["name"], "is substituted but not observed: use handlers.condition")
    if msg["scale"] is not None:
        raise refusal(msg["name"], "is scaled but not observed: repeat the data instead")
    if type(unwrap(msg["fn"], distributions.Independent)) is distributions.Dirichlet:
        return "table"
    if isinstance(unwrap(msg["fn"], distributions.MaskedDistribution), FINITE):
        return "latent"
    raise refusal(msg["name"], UNKNOWN_LAW)


def _trace(program: Program, tables: Shapes, latents: Shapes) -> tuple[ClosedJaxpr, Shapes, Any]:
    """The jaxpr from those sites to all that reaches a site, the sites' shapes, and its layout."""
    shapes = {}

    def arrivals(*values: jax.Array) -> dict[str, list[jax.Array]]:
        given = handlers.substitute(program, dict(zip(tables | latents, values, strict=True)))
        arrays = {}
        for name, site in handlers.trace(given).get_trace().items():
            if site["type"] == "sample":
                law, data = site["fn"], site["value"] if site["is_observed"] else 0
                rows = jnp.shape(data)[: jnp.ndim(data) - law.event_dim]
                batch = (*site["kwargs"]["sample_shape"], *law.batch_shape)
                shapes[name] = jnp.broadcast_shapes(
                    batch, rows, getattr(site["scale"], "shape", ())
                )
                arrays[name] = list(_traced([law, data, site["scale"]]))
        return arrays

    inputs = [jax.ShapeDtypeStruct(shape, float) for shape in tables.values()]
    inputs += [jax.ShapeDtypeStruct(shape, int) for shape in latents.values()]
    try:
        jaxpr, outputs = jax.make_jaxpr(arrivals, return_shape=True)(*inputs)
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(UNBATCHED) from error
    return jaxpr, shapes, jax.tree.structure(outputs)


def _traced(tree: Any) -> Iterator[jax.Array]:
    """The traced arrays in a tree, with those that a law keeps without declaring them."""
    for leaf in jax.tree.leaves(tree, lambda node: isinstance(node, distributions.Distribution)):
        if isinstance(leaf, distributions.Distribution):
            yield from _traced(vars(leaf))
        elif isinstance(leaf, jax.core.Tracer):
            yield leaf


def _constants(closed: Any) -> set[str]:
    """Where the length of a latent would show: numbers, ranges, and the sizes of arrays."""
    numbers = [a.val for eqn in closed.eqns for a in eqn.invars if isinstance(a, Literal)]
    ranges = [e.outvars[0].aval for e in closed.eqns if e.primitive.name == "iota"]
    return {*map(str, numbers), *(f"[{array.size}]" for array in [*ranges, *closed.consts])}
