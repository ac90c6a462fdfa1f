"""The sites that each output of a jaxpr depends on, and whether a latent's elements were mixed.

An array that depends on a latent has its values and its plates on the first `rank` axes. An
operation keeps their elements apart if it leaves those axes in place and acts on the last at most.
Only shapes are looked at, so the cost does not grow with the corpus.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax.extend.core import JaxprEqn, Literal

from opinionlab.inference.summable import Origin, merge

CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2"}
JUMPS = {"floor", "ceil", "round", "sign", "rem"}  # Though their results are real.
GUARDS = {"eq", "ne", "is_finite"}  # Of a Dirichlet site, each has one value almost everywhere.
ELEMENTWISE = {
    *("add", "sub", "mul", "div", "neg", "abs", "max", "min", "clamp"),
    *("pow", "integer_pow", "square", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p"),
    *("logistic", "tanh", "lgamma", "lt", "le", "gt", "ge", "and", "or", "xor", "not"),
    *("select_n", "convert_element_type", "copy", "stop_gradient", *JUMPS, *GUARDS),
}


def follow(jaxpr: Any, inputs: Sequence[Origin], rank: int) -> list[Origin]:
    """The origins of the outputs, given those of the inputs."""
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    origins = dict(zip(jaxpr.invars, inputs, strict=True))

    def read(atom: Any) -> Origin:
        return Origin() if isinstance(atom, Literal) else origins.get(atom, Origin())

    for eqn in jaxpr.eqns:
        name, operands = eqn.primitive.name, list(map(read, eqn.invars))
        if name in CALLS:
            outputs = follow(eqn.params.get("jaxpr", eqn.params.get("call_jaxpr")), operands, rank)
        else:
            origin = merge(operands)
            if not all(_keeps_apart(eqn, n, rank) for n, o in enumerate(operands) if o.latents):
                origin = origin.mixed_by(name)
            if _jumps(eqn, operands):
                origin = origin.cut_by(name)
            outputs = [origin] * len(eqn.outvars)
        origins.update(zip(eqn.outvars, outputs, strict=True))
    return list(map(read, jaxpr.outvars))


def _keeps_apart(eqn: Any, position: int, rank: int) -> bool:
    """Whether the first `rank` axes of one operand become those of the result, one to one."""
    params, before, after = eqn.params, eqn.invars[position].aval.shape, eqn.outvars[0].aval.shape
    last = (len(before) - 1,) if len(before) > rank else None
    match eqn.primitive.name:
        case "broadcast_in_dim":
            return tuple(params["broadcast_dimensions"][:rank]) == tuple(range(rank))
        case "reshape":
            return before[:rank] == after[:rank] and params["dimensions"] is None
        case "slice":
            return last is not None and before[:-1] == after[:-1]
        case "gather":  # The latent is an index, and the table's other axes come after its own.
            return (
                position == 1 and min(params["dimension_numbers"].offset_dims, default=rank) >= rank
            )
        case "dot_general":
            (contracted, _), (batch, _) = params["dimension_numbers"]
            return position == 0 and tuple(contracted) == last and not batch
        case "stack":
            return params["axis"] == len(before)
        case "concatenate":
            return (params["dimension"],) == last
        case "squeeze":
            return tuple(params["dimensions"]) == last
        case "reduce_sum" | "reduce_prod" | "reduce_max" | "reduce_min":
            return tuple(params["axes"]) == last
    return eqn.primitive.name in ELEMENTWISE


def _jumps(eqn: JaxprEqn, operands: list[Origin]) -> bool:
    """Whether a real function of the Dirichlet sites is compared, rounded or branched on."""
    name = eqn.primitive.name
    if not any(o.tables and _is_real(atom) for atom, o in zip(eqn.invars, operands, strict=True)):
        return False
    return name in (*JUMPS, "atan2") or (name not in GUARDS and not all(map(_is_real, eqn.outvars)))


def _is_real(atom: Any) -> bool:
    return jnp.issubdtype(atom.aval.dtype, jnp.floating)
