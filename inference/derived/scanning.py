"""NumPyro's `scan`, read for all its steps at once.

The body is mapped over time, so each of its sites gains a first axis. A carry that only data move
is computed beforehand. Any other stands in the graph as a `Carry`, which leads to the step before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import handlers
from numpyro.contrib.control_flow.scan import _subs_wrapper
from numpyro.ops.pytree import PytreeTrace
from numpyro.primitives import Messenger

from opinionlab.inference.derived.graph import is_traced, source
from opinionlab.inference.derived.sites import Site, Stacked, n_gathered, sites_of
from opinionlab.inference.derived.values import Underivable


@dataclass(eq=False)
class Carry:
    """[step, ...] one array that the steps of a scan are handed.

    Attributes:
        key: of that array in the graph.
        arrays: the `first` one, and [step, ...] the `next` that each step hands on.
    """

    key: int
    arrays: dict[str, Any]


def scanned(
    standing: Callable[[jax.Array], Messenger],
    anchor: jax.Array,
    carries: list[Carry],
    *arguments: Any,
    substitute_stack: list[tuple[str, Any]],
    **_: Any,
) -> tuple:
    """In place of NumPyro's `scan_wrapper`. It adds to `carries`.

    `standing` makes the handler that gives the body's unobserved sites their values.
    """
    body, init, xs, length, reverse = arguments
    length = len(jax.tree.leaves(xs)[0]) if length is None else int(length)
    turned = partial(jax.tree.map, lambda series: series[::-1] if reverse else series)
    inputs = jnp.arange(length), turned(jax.tree.map(jnp.asarray, xs))  # Sites stand as they run.
    firsts, form = jax.tree.flatten(init)
    latest: list[tuple[dict, Site]] = []

    def step(anchor: jax.Array, carried: list, own: tuple) -> tuple:
        conditioned = _conditioned(body, substitute_stack, own[0], length)
        with handlers.block(), handlers.trace() as messages, standing(anchor):
            carry, output = conditioned(jax.tree.unflatten(form, carried), own[1])
        latest[:] = [(messages[name], site) for name, site in sites_of(messages).items()]
        return jax.tree.leaves(carry), output, [_aligned(site) for _, site in latest]

    handed = _handed(lambda *rest: step(anchor, *rest)[0], firsts, inputs)
    firsts, keys = [first for first, _ in handed], {}
    carried = [known for _, known in handed]
    for n in (n for n, known in enumerate(carried) if known is None):
        keys[n], carried[n] = source(anchor, (length, *firsts[n].shape), firsts[n].dtype)
    nexts, outputs, arrays = jax.vmap(step)(jnp.broadcast_to(anchor, length), carried, inputs)
    for n, key in keys.items():
        carries.append(Carry(key, {"first": firsts[n], "next": nexts[n]}))
    messages = [_stacked(*each, own, length) for each, own in zip(latest, arrays, strict=True)]
    last = jax.tree.unflatten(form, [each[length - 1] for each in nexts])
    stacked = PytreeTrace({each["name"]: each for each in messages})
    return (length, None, last), (stacked, turned(outputs))


def _conditioned(body: Callable, stack: list[tuple[str, Any]], step: Any, length: int) -> Callable:
    """The body of one step, with the data that handlers around the scan give its sites."""
    for handler, data in stack:
        if handler != "condition":
            raise Underivable(f"A scan runs under {handler}: use numpyro.handlers.condition.")
        data = data if callable(data) else jax.tree.map(jnp.asarray, data)
        body = handlers.condition(body, condition_fn=partial(_subs_wrapper, data, step, length))
    return body


def _aligned(site: Site) -> dict[str, Any]:
    """Its arrays with all their axes, so that time comes first in each."""
    return {name: jnp.array(each, ndmin=site.rank_of(name)) for name, each in site.arrays.items()}


def _stacked(message: dict, site: Site, arrays: dict[str, Any], length: int) -> dict:
    """The message of a site that has all the steps."""
    site.shape, site.plates, site.arrays = (length, *site.shape), ("time", *site.plates), arrays
    law = Stacked(site).to_event(n_gathered(message["fn"]))
    return message | {"fn": law, "value": 0, "scale": None, "stop": False, "_control_flow_done": 1}


def _handed(advance: Callable, firsts: list, inputs: Any) -> list[tuple[Any, Any]]:
    """Of each carry, its first value, and [step, ...] all of them unless latents move it.

    `advance` takes the carries and one step's inputs to the next carries.
    """
    one = jax.tree.map(lambda each: jax.ShapeDtypeStruct(each.shape[1:], each.dtype), inputs)
    firsts = [
        jnp.broadcast_to(first, later.shape).astype(jnp.result_type(first, later.dtype))
        for first, later in zip(firsts, jax.eval_shape(advance, firsts, one), strict=True)
    ]
    graph = jax.make_jaxpr(advance)(firsts, one)
    jaxpr, leaves = graph.jaxpr, jax.tree.leaves(inputs)
    sampled = _sampled(jaxpr, [*graph.consts, *firsts, *leaves])
    plain = [n for n in range(len(firsts)) if id(jaxpr.invars[n]) not in sampled]
    of_data = jaxpr.replace(
        eqns=[each for each in jaxpr.eqns if sampled.isdisjoint(map(id, each.invars))],
        outvars=[jaxpr.outvars[n] for n in plain],
    )

    def turn(old: dict, own: list) -> tuple[dict, dict]:
        new = jax.core.eval_jaxpr(of_data, graph.consts, *map(old.get, range(len(firsts))), *own)
        return {n: jnp.asarray(a, old[n].dtype) for n, a in zip(plain, new, strict=True)}, old

    data = [None if is_traced(each) else each for each in leaves]
    start = {n: firsts[n] for n in plain}
    known = jax.lax.scan(turn, start, data)[1] if plain else {}
    for n, first in enumerate(firsts):
        if n not in known and jaxpr.outvars[n] is jaxpr.invars[n]:  # Such as a table.
            known[n] = jnp.broadcast_to(first, (len(leaves[0]), *first.shape))
    return [(first, known.get(n)) for n, first in enumerate(firsts)]


def _sampled(jaxpr: Any, arguments: list) -> set[int]:
    """The ids of the body's variables that a sampled value reaches, at any step."""
    given = zip([*jaxpr.constvars, *jaxpr.invars], arguments, strict=True)
    sampled = {id(variable) for variable, array in given if is_traced(array)}
    flows = [(each.invars, each.outvars) for each in jaxpr.eqns]
    flows += [([new], [old]) for new, old in zip(jaxpr.outvars, jaxpr.invars, strict=False)]
    size = 0
    while size < len(sampled):
        size = len(sampled)
        for causes, effects in flows:
            if not sampled.isdisjoint(map(id, causes)):
                sampled.update(map(id, effects))
    return sampled
