"""The operations of a program on its sampled values, as a graph. No such value is computed."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal, Primitive
from jax.interpreters import batching

_CALLS = {"jit": "jaxpr", "pjit": "jaxpr", "closed_call": "call_jaxpr", "remat": "jaxpr"}
_CALLS |= {"custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}

_KEYS = count()
_source_p = Primitive("source")
_source_p.def_abstract_eval(lambda _, *, key, shape, dtype: jax.core.ShapedArray(shape, dtype))
batching.primitive_batchers[_source_p] = lambda anchors, _, *, shape, **rest: (
    _source_p.bind(anchors[0], shape=(len(anchors[0]), *shape), **rest),
    0,
)


@dataclass(eq=False)
class Node:
    """An array that depends on a sampled value. Any other array is a NumPy array."""

    primitive: Any
    params: dict[str, Any]
    inputs: list[Any]
    shape: tuple[int, ...]
    dtype: Any


def source(anchor: jax.Array, shape: tuple[int, ...], dtype: Any) -> tuple[int, jax.Array]:
    """A fresh key, and an array that only stands for a value. `anchor` ties it to the graph."""
    key = next(_KEYS)
    return key, _source_p.bind(anchor, key=key, shape=tuple(map(int, shape)), dtype=np.dtype(dtype))


def is_traced(array: Any) -> bool:
    """Whether it will be a `Node`."""
    return isinstance(array, jax.core.Tracer)


def nodes_of(graph: Any, arguments: list[Any]) -> list[Any]:
    """The outputs of a jaxpr, with its calls pasted in and its constant parts computed."""
    jaxpr, constants = getattr(graph, "jaxpr", graph), getattr(graph, "consts", ())
    known = dict(zip(jaxpr.constvars, map(np.asarray, constants), strict=True))
    known |= dict(zip(jaxpr.invars, arguments, strict=True))

    def read(variable: Any) -> Any:
        is_literal = isinstance(variable, Literal)
        return np.asarray(variable.val, variable.aval.dtype) if is_literal else known[variable]

    for equation in jaxpr.eqns:
        primitive, params = equation.primitive, equation.params
        inputs = [read(variable) for variable in equation.invars]
        if primitive.name in _CALLS:
            outputs = nodes_of(params[_CALLS[primitive.name]], inputs)
        elif (
            primitive is _source_p
            or primitive.name == "broadcast_in_dim"
            or Node in map(type, inputs)
        ):
            avals = [variable.aval for variable in equation.outvars]
            outputs = [
                Node(primitive, params | {"output": n}, inputs, aval.shape, aval.dtype)
                for n, aval in enumerate(avals)
            ]
        else:
            found = primitive.bind(*inputs, **params)
            outputs = list(map(np.asarray, found if primitive.multiple_results else [found]))
        known |= dict(zip(equation.outvars, outputs, strict=True))
    return [read(variable) for variable in jaxpr.outvars]
