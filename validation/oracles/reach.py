"""Which elements of a jaxpr's outputs can change with some elements of its inputs.

Beside each array goes a mark, 1 on the elements that are reached and 0 elsewhere, or None if the
array is a constant. An operation without a rule marks all that it returns, so no dependence is
missed, in however few states it shows.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, JaxprEqn

from opinionlab.validation.oracles.jaxprs import MOVES, bind, body_of_call, walk

ELEMENTWISE = {
    *("add", "sub", "div", "rem", "neg", "abs", "sign", "max", "min", "clamp", "pow"),
    *("integer_pow", "square", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "logistic"),
    *("tanh", "lgamma", "floor", "ceil", "round", "is_finite", "eq", "ne", "lt", "le", "gt"),
    *("ge", "or", "xor", "not", "select_n", "convert_element_type", "stop_gradient"),
}


class Marked(NamedTuple):
    """An array, at any state, and its mark."""

    array: Any
    mark: Any = None


def reach(closed: ClosedJaxpr, inputs: Sequence[Marked]) -> list[Marked]:
    """The outputs and their marks."""
    return walk(closed, inputs, Marked, _apply)


def _apply(eqn: JaxprEqn, operands: list[Marked]) -> list[Marked]:
    if body := body_of_call(eqn):
        return reach(body, operands)
    outputs = bind(eqn, [operand.array for operand in operands])
    if all(operand.mark is None for operand in operands):
        return list(map(Marked, outputs))
    return [
        Marked(output, jnp.broadcast_to(mark > 0, output.shape).astype(float))
        for output, mark in zip(outputs, _marks(eqn, operands), strict=True)
    ]


def _marks(eqn: JaxprEqn, operands: list[Marked]) -> list[jax.Array]:
    name, params = eqn.primitive.name, eqn.params
    marks = [jnp.zeros(jnp.shape(array)) if mark is None else mark for array, mark in operands]
    if name in ("mul", "and", "dot_general"):  # A constant of 0 lets nothing through.
        times: Any = jnp.multiply
        if name == "dot_general":
            times = partial(jax.lax.dot_general, dimension_numbers=params["dimension_numbers"])
        left, right = (
            jnp.where((array != 0) | (mark is not None), 1.0, 0.0) for array, mark in operands
        )
        return [times(marks[0], right) + times(left, marks[1])]
    if name in ELEMENTWISE and not (name == "select_n" and operands[0].mark is None):
        return [reduce(jnp.maximum, marks)]
    if name.startswith(("reduce_", "arg")) and "axes" in params:
        return [marks[0].sum(params["axes"])]
    if name == "gather" and operands[1].mark is not None:  # Any of the rows may be the one chosen.
        numbers, (table, index) = params["dimension_numbers"], marks
        rows = jnp.broadcast_to(table.sum(numbers.start_index_map, keepdims=True), table.shape)
        chosen = bind(eqn, [rows, jnp.zeros_like(operands[1].array)])[0]
        return [chosen + jnp.expand_dims(index.sum(-1), numbers.offset_dims)]
    if name in MOVES:
        arrays, indices = [operand.array for operand in operands], list(operands)
        arrays[MOVES[name]] = marks[MOVES[name]]
        del indices[MOVES[name]]
        if all(index.mark is None for index in indices):
            return bind(eqn, arrays)
    return [sum(map(jnp.sum, marks), jnp.zeros(()))] * len(eqn.outvars)
