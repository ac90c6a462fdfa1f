"""Whether a computation is a product of powers of sampled values, decided from its operations.

No trial at chosen points can show that: a floor or a constraint may act anywhere else. So the
jaxpr is run one operation at a time, and each array is given a `Form`. An operation that would
leave these forms is a flaw of everything computed from it. Some are flaws in some states only:
a sum of products is one product where no more than one of them is nonzero.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn

from opinionlab.validation.oracles.families import MEAN, TABLE, Family
from opinionlab.validation.oracles.jaxprs import MOVES, bind, body_of_call, walk


class Form(Enum):
    """What all elements of an array are, at a given state. A constant is of every form."""

    CONSTANT = "c"
    POWER = "c ∏ θ^N"
    LOG = "c + Σ N log θ"


CONSTANT, POWER, LOG = Form

SUMS = {"add", "sub", "neg", "reduce_sum", "cumsum", "scatter-add"}
PRODUCTS = {"mul", "div", "reduce_prod", "cumprod", "integer_pow", "square", "sqrt", "rsqrt"}
SWITCHES = {"add", "reduce_sum", "mul", "dot_general"}
COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}


class Flaw(NamedTuple):
    """An operation that leaves the forms, on these sites, `when` the state makes it so."""

    operation: str
    sites: frozenset[str]
    when: Any = True


class Value(NamedTuple):
    """An array, and what is known of it.

    Attributes:
        sites: the continuous sites that it was computed from.
        flaws: of the operations that led to it, by `id`. With one, `form` means nothing.
        sibling: computes 1 − array where that is a constant or an entry too, and NaN elsewhere.
    """

    array: Any
    form: Form = CONSTANT
    sites: frozenset[str] = frozenset()
    flaws: Mapping[int, Flaw] = {}
    sibling: Callable[[], Any] | None = None

    def complement(self) -> jax.Array:
        """1 − array without a subtraction from an entry, and NaN where there is no such way."""
        if self.form is CONSTANT:
            return 1 - self.array
        return self.sibling() if self.sibling else jnp.full_like(self.array, jnp.nan)


def source(name: str, family: Family, held: jax.Array) -> Value:
    """A continuous site's value. A mean stands where the logarithm of an entry would."""
    sites, sibling = frozenset([name]), None
    if family.role is TABLE and held.shape[-1] == 2:  # Each entry is one minus the other.
        sibling = partial(family.value, jnp.flip(held, -1))
    return Value(family.value(held), LOG if family.role is MEAN else POWER, sites, sibling=sibling)


def run(closed: ClosedJaxpr, inputs: Sequence[Value], caller: str = "") -> list[Value]:
    """The outputs of a jaxpr. Calls are opened, so that a custom derivative is never used."""
    return walk(closed, inputs, Value, partial(_apply, caller))


def _apply(caller: str, eqn: JaxprEqn, operands: list[Value]) -> list[Value]:
    if body := body_of_call(eqn):
        return run(body, operands, caller or eqn.params.get("name", "").strip("_"))
    name, forms = eqn.primitive.name, [operand.form for operand in operands]
    sites = frozenset[str]().union(*(operand.sites for operand in operands))
    flaws = {key: flaw for operand in operands for key, flaw in operand.flaws.items()}
    if set(forms) <= {CONSTANT}:
        form, outputs, flawed = CONSTANT, bind(eqn, [operand.array for operand in operands]), False
    elif known := _form(eqn, forms):
        form, (outputs, flawed) = known, _compute(eqn, operands, known)
    else:  # It may have no derivative, and none is needed.
        arrays = jax.lax.stop_gradient([operand.array for operand in operands])
        form, outputs, flawed = CONSTANT, bind(eqn, arrays), True
    if flawed is not False:
        operation = "a comparison" if name in COMPARISONS else f"`{name}`"
        operation += f" in `{caller}`" if caller not in ("", name) else ""
        flaw = Flaw(operation, sites, flawed)
        flaws[id(flaw)] = flaw

    has_sibling = form is POWER and (name in MOVES or name in SWITCHES or name == "sub")
    return [
        Value(
            output,
            form,
            sites,
            flaws,
            cache(partial(_sibling, eqn, operands, number)) if has_sibling else None,
        )
        for number, output in enumerate(outputs)
    ]


def _sibling(eqn: JaxprEqn, operands: list[Value], number: int) -> jax.Array:
    """1 − an output where that is a constant or an entry, and NaN elsewhere."""
    name, arrays = eqn.primitive.name, [operand.array for operand in operands]
    if name == "sub":
        return jnp.where((operands[0].form is CONSTANT) & (arrays[0] == 1), arrays[1], jnp.nan)
    if name in MOVES:
        arrays[MOVES[name]] = [operand.complement() for operand in operands[MOVES[name]]]
        return bind(eqn, arrays)[number]
    # A sum with one nonzero term, or a product with a constant, may hand an entry on unchanged.
    is_summed = [name in SUMS or operand.form is POWER for operand in operands]
    if name not in SUMS and all(is_summed):
        return jnp.full(eqn.outvars[0].aval.shape, jnp.nan)  # type: ignore[attr-defined]

    def of_nonzero(part: Callable[[Value], Any]) -> jax.Array:
        parts = (
            jnp.where(o.array != 0, part(o), 0 * o.array) if s else o.array
            for o, s in zip(operands, is_summed, strict=True)
        )
        return bind(eqn, list(parts))[0]

    coefficient = of_nonzero(lambda _: 1)
    return jnp.where(
        coefficient == 1, of_nonzero(Value.complement), jnp.where(coefficient == 0, 1, jnp.nan)
    )


def _compute(eqn: JaxprEqn, operands: list[Value], form: Form) -> tuple[list[jax.Array], Any]:
    """The outputs of an operation that can keep `form`, and whether at this state it does not."""
    name, arrays = eqn.primitive.name, [operand.array for operand in operands]
    if name in COMPARISONS:  # With itself is `isnan`. With 0 it shows only the constant's sign.
        bound = next((operand.array for operand in operands if operand.form is CONSTANT), 0)
        return bind(eqn, arrays), jnp.any(bound != 0)
    # JAX takes the nearest entry for one that is not there, and then drops its derivative.
    if name == "gather":
        filling = {"mode": jax.lax.GatherScatterMode.FILL_OR_DROP, "fill_value": jnp.nan}
        return [eqn.primitive.bind(*arrays, **eqn.params | filling)], False
    if name == "dynamic_slice":
        room = np.subtract(arrays[0].shape, eqn.params["slice_sizes"])
        is_inside = jnp.all((jnp.array(arrays[1:]) >= 0) & (jnp.array(arrays[1:]) <= room))
        return [jnp.where(is_inside, bind(eqn, arrays)[0], jnp.nan)], False
    if name == "log":  # A constant of 0 must not make the gradient NaN.
        zero = arrays[0] == 0
        return [jnp.where(zero, -jnp.inf, jnp.log(jnp.where(zero, 1, arrays[0])))], False
    if name == "sub" and form is POWER:
        first, second, complement = *arrays, operands[1].complement()
        known = (operands[0].form is CONSTANT) & (first == 1) & ~jnp.isnan(complement)
        flawed = jnp.any(~known & (first != 0) & (second != 0))
        return [jnp.where(known, complement, first - second)], flawed
    if name in SUMS | {"dot_general"} and form is POWER:
        nonzero = [jnp.asarray(array != 0, jnp.result_type(array)) for array in arrays]
        if name == "scatter-add":
            nonzero[1] = arrays[1]  # The indices.
        return bind(eqn, arrays), jnp.any(bind(eqn, nonzero)[0] > 1)
    return bind(eqn, arrays), False


def _form(eqn: Any, forms: list[Form]) -> Form | None:
    """The form of an operation's result, or None. Not all of its operands are constant."""
    name = eqn.primitive.name
    form, *others = varying = [form for form in forms if form is not CONSTANT]
    if len(set(varying)) > 1:
        return None
    if name in COMPARISONS:
        return CONSTANT if varying == [POWER] or eqn.invars[0] is eqn.invars[1] else None
    if any(output.aval.dtype not in (jnp.float32, jnp.float64) for output in eqn.outvars):
        return None
    if name in MOVES or name in SUMS:  # An index is no real number, so it is constant or flawed.
        return form
    if form is POWER and (name in PRODUCTS or name == "dot_general"):
        return POWER
    if form is LOG and name in ("mul", "dot_general") and not others:
        return LOG
    return {
        ("pow", POWER, CONSTANT): POWER,
        ("log", POWER): LOG,
        ("div", LOG, CONSTANT): LOG,
        ("exp", LOG): POWER,
    }.get((name, *forms))
