"""Running a jaxpr, JAX's record of a computation, one operation at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal, jaxpr_as_fun

CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2"}
# Operations that only move elements, and which of their operands are moved. The rest are indices.
MOVES = {
    **dict.fromkeys(("broadcast_in_dim", "reshape", "squeeze", "transpose", "rev"), slice(None)),
    **dict.fromkeys(("concatenate", "stack", "unstack", "split", "tile", "pad"), slice(None)),
    **dict.fromkeys(("copy", "device_put", "name", "convert_element_type"), slice(None)),
    **dict.fromkeys(("slice", "dynamic_slice", "gather"), slice(1)),
    "dynamic_update_slice": slice(2),
    "scatter": slice(0, 3, 2),
    "select_n": slice(1, None),
}


def walk[T](
    closed: ClosedJaxpr,
    inputs: Sequence[T],
    constant: Callable[[Any], T],
    apply: Callable[[JaxprEqn, list[T]], list[T]],
) -> list[T]:
    """The outputs, with `apply` in place of each operation and `constant` around each constant."""
    jaxpr = closed.jaxpr
    values = dict(zip(jaxpr.constvars, map(constant, closed.consts), strict=True))
    values.update(zip(jaxpr.invars, inputs, strict=True))

    def read(atom: Any) -> T:
        return constant(atom.val) if isinstance(atom, Literal) else values[atom]

    for eqn in jaxpr.eqns:
        values.update(zip(eqn.outvars, apply(eqn, list(map(read, eqn.invars))), strict=True))
    return list(map(read, jaxpr.outvars))


def bind(eqn: JaxprEqn, arrays: Sequence[Any]) -> list[jax.Array]:
    """What an operation gives on these arrays."""
    result = eqn.primitive.bind(*arrays, **eqn.params)
    return result if eqn.primitive.multiple_results else [result]


def body_of_call(eqn: JaxprEqn) -> ClosedJaxpr | None:
    """What a call, a branch or a loop of fixed length does, in plain operations."""
    name, params = eqn.primitive.name, eqn.params
    if name in CALLS:
        body = params["jaxpr" if "jaxpr" in params else "call_jaxpr"]
        return body if isinstance(body, ClosedJaxpr) else ClosedJaxpr(body, ())
    if name in ("cond", "scan"):
        plain = partial(_every_branch if name == "cond" else _every_step, params)
        return jax.make_jaxpr(plain)(*(atom.aval for atom in eqn.invars))
    return None


def _every_branch(params: Mapping[str, Any], index: jax.Array, *arrays: jax.Array) -> list:
    results = [jaxpr_as_fun(branch)(*arrays) for branch in params["branches"]]
    return [jax.lax.select_n(index, *cases) for cases in zip(*results, strict=True)]


def _every_step(params: Mapping[str, Any], *arrays: jax.Array) -> list:
    fixed, carried, series = map(list, params["ft_in"].update(arrays).unpack())
    n_carried, order, rows = len(carried), -1 if params["reverse"] else 1, []
    for step in range(params["length"])[::order]:
        scanned = [array[step] for array in series]
        results = jaxpr_as_fun(params["jaxpr"])(*fixed, *carried, *scanned)
        carried = results[:n_carried]
        rows.append(results[n_carried:])
    return carried + [jnp.stack(column[::order]) for column in zip(*rows, strict=True)]
