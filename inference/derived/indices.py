"""One entry of an array of the program, followed back through its operations to where it came from.

An entry of `phi[z]` is an entry of `phi` whose row is an entry of `z`, and so on. All elements of a
site are followed at once, as `Value`s, and no array of tokens by words is ever made. Elements
that part ways, as the first step of a scan does from the others, are `Split` and followed anew.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.derived.graph import Node
from opinionlab.inference.derived.scanning import Carry
from opinionlab.inference.derived.sites import Site
from opinionlab.inference.derived.values import Underivable, Value, Variable, apply

Place = tuple[Value, ...]
Sources = dict[int, Site | Carry]  # By their keys in the graph.
MAX_STEPS_BACK = 20  # In a scan, from a term to a latent that it reads.
TABLE_STEP = 2**40  # A row's number is its table's times this, plus its own.
NOWHERE = -(2**62)  # The row that an index out of range names.

_BY_NUMPY: dict[str, Callable] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "min": np.minimum,
    "max": np.maximum,
}
_BY_JAX = frozenset(
    """abs atan2 ceil clamp cos digamma div erf erfc exp exp2 expm1 floor integer_pow is_finite
    lgamma log log1p logistic neg not pow rem round rsqrt sign sin sqrt square tanh xor""".split()  # noqa: SIM905
)
_REDUCTIONS: dict[str, Callable] = {
    "reduce_sum": np.sum,
    "reduce_prod": np.prod,
    "reduce_max": np.max,
    "reduce_min": np.min,
    "reduce_and": np.all,
    "reduce_or": np.any,
}


@dataclass(frozen=True)
class Entry:
    """An entry of a table. Its row is `base`, which only data move, plus `offset`.

    Attributes:
        uses: each table that it may lie in, with the place of its row there.
    """

    base: Value
    offset: Value
    column: Value
    uses: tuple[tuple[int, Place], ...]


class Split(Exception):
    """The elements must be followed in two parts: [element] those `chosen`, and the others."""

    def __init__(self, chosen: NDArray[np.bool_]) -> None:
        self.chosen = chosen


def for_all(holds: NDArray[np.bool_]) -> bool:
    """Whether something holds for all elements or for none. Otherwise they are `Split`."""
    if holds.any() and not holds.all():
        raise Split(holds)
    return bool(holds.all())


class Follower:
    """Follows the arrays of one site, for `size` of its elements.

    Attributes:
        tables: the program's Dirichlet sites, to which rows of constants are added as they are met.
        column: the variable that runs over the site's categories.
    """

    def __init__(self, sources: Sources, tables: list[Any], site: Site, size: int) -> None:
        self.sources, self.tables, self.site, self.size = sources, tables, site, size
        self.column = Variable(1 if site.kind == "density" else site.n_values)
        self._latents: list[Variable] = []
        self._known: dict[tuple, Any] = {}
        self._steps_back = 0

    def at(self, array: Any, place: Place) -> Any:
        """The `Value` or `Entry` at a place. An array of fewer or shorter axes is broadcast."""
        place = place[len(place) - len(array.shape) :]
        place = tuple(_ZERO if n == 1 else at for n, at in zip(array.shape, place, strict=True))
        if not isinstance(array, Node):
            return apply(lambda *at: array[at], *place)
        if (array, place) not in self._known:
            name = array.primitive.name
            rule = _RULES.get(name, Follower._reduce if name in _REDUCTIONS else Follower._compute)
            self._known[array, place] = rule(self, array, place)
        return self._known[array, place]

    def number(self, array: Any, place: Place, use: str) -> Value:
        """The same, where only a number will do."""
        if isinstance(found := self.at(array, place), Entry):
            raise Underivable(
                f"puts {self.tables[found.uses[0][0]].name!r} through {use}, so its density is no "
                "product of that site's entries: pass rows unchanged as probs=, give any "
                "mixture its own discrete site, and rule categories out by zeros in the prior"
            )
        return found

    def as_entry(self, found: Value | Entry) -> Entry:
        """Constant probabilities as the rows of a table that is fixed."""
        if isinstance(found, Entry):
            return found
        latents = tuple(v for v in found.variables if v is not self.column)
        if not found.variables and len(found.table) > 1:
            distinct, kinds = np.unique(found.table, return_inverse=True)
        else:
            distinct, kinds = found.table, found.kinds  # type: ignore[assignment]
        rows = Value(distinct, found.variables).over((*latents, self.column)).astype(float)
        if self.site.is_binary:
            rows, column = np.concatenate([1 - rows, rows], axis=-1), Value.of(1)
        else:
            rows = np.broadcast_to(rows, (*rows.shape[:-1], self.column.size))
            column = Value.of(self.column)
        same = (
            n
            for n, t in enumerate(self.tables)
            if isinstance(t, np.ndarray) and np.array_equal(t, rows)
        )
        if (number := next(same, len(self.tables))) == len(self.tables):
            self.tables.append(rows)
        place = Value.of(0 if kinds is None else kinds), *map(Value.of, latents)
        return _entry(number, rows.shape[:-1], place, column)

    def _source(self, node: Node, place: Place) -> Value | Entry:
        source = self.sources[node.params["key"]]
        if isinstance(source, Carry):
            return self._carried(source, place)
        if source.kind != "table":
            return self._latent(source, place)
        *row, column = (*place, Value.of(1)) if source.is_binary else place
        number = next(n for n, table in enumerate(self.tables) if table is source)
        return _entry(number, source.shape[:-1], tuple(row), column)

    def _latent(self, site: Site, place: Place) -> Value:
        _require_data(place, f"the positions of {site.name!r}")
        exists = for_all(np.asarray(site.weights[tuple(at.table for at in place)] > 0))
        places = np.broadcast_to(_ravel(site.shape, *(at.table for at in place)), self.size)
        for variable in self._latents:
            if variable.site == site.name and np.array_equal(variable.places, places):
                return Value.of(variable)
        self._latents.append(Variable(site.n_values, site.name, places, exists))
        return Value.of(self._latents[-1])

    def _carried(self, carry: Carry, place: Place) -> Value | Entry:
        _require_data(place[:1], "the steps of a scan")
        if for_all(place[0].table == 0):
            return self.at(carry.arrays["first"], place[1:])
        if self._steps_back == MAX_STEPS_BACK:
            raise Underivable(
                f"reads a carry that reaches over {MAX_STEPS_BACK} steps back: carry only the "
                "latest latents, and index the scan's outputs for any others"
            )
        self._steps_back += 1
        found = self.at(carry.arrays["next"], (Value(place[0].table - 1), *place[1:]))
        self._steps_back -= 1
        return found

    def _compute(self, node: Node, place: Place) -> Value | Entry:
        name = node.primitive.name
        if name == "sub" and isinstance(last := self.at(node.inputs[1], place), Entry):
            first = self.number(node.inputs[0], place, "a difference")
            if (first.table == 1).all() and self.tables[last.uses[0][0]].shape[-1] == 2:
                return replace(last, column=apply(lambda column: 1 - column, last.column))
        if name not in _BY_NUMPY and name not in _BY_JAX:
            raise Underivable(
                f"uses the operation {name!r} on a sampled value, which is not followed: compute "
                "the result for each value beforehand, and let the latent index those results"
            )
        values = [self.number(array, place, f"the operation {name!r}") for array in node.inputs]
        return apply(_BY_NUMPY.get(name) or partial(_by_jax, node), *values)

    def _convert(self, node: Node, place: Place) -> Value | Entry:
        if node.dtype.kind == "f" and isinstance(found := self.at(node.inputs[0], place), Entry):
            return found
        found = self.number(node.inputs[0], place, "rounding")
        return apply(lambda numbers: numbers.astype(node.dtype), found)

    def _select(self, node: Node, place: Place) -> Value | Entry:
        which = self.number(node.inputs[0], place, "a condition")
        return self._choose(which, lambda n: self.at(node.inputs[1 + n], place))

    def _choose(self, which: Value, case: Callable[[int], Value | Entry]) -> Value | Entry:
        used = np.unique(which.table).astype(int).tolist()
        if self._steps_back and not which.variables:  # A case that is not taken may lead far back.
            for_all(which.table == used[0])
        cases = [case(number) for number in used]

        def chosen(values: list[Value]) -> Value:
            if all(value is values[0] for value in values):
                return values[0]
            return apply(
                lambda at, *each: np.select([at == n for n in used], each, each[0]), which, *values
            )

        if not any(isinstance(found, Entry) for found in cases):
            return chosen(cases)  # type: ignore[arg-type]
        entries = [self.as_entry(found) for found in cases]
        if len(entries) == 1:
            return entries[0]
        rows = chosen([apply(np.add, entry.base, entry.offset) for entry in entries])
        uses = sum((entry.uses for entry in entries), ())
        return Entry(_ZERO, rows, chosen([entry.column for entry in entries]), uses)

    def _concatenate(self, node: Node, place: Place) -> Value | Entry:
        axis, arrays = node.params["dimension"], node.inputs
        starts = np.cumsum([0, *(array.shape[axis] for array in arrays)])

        def part(n: int) -> Value | Entry:
            inside = apply(
                lambda at: np.clip(at, starts[n], starts[n + 1] - 1) - starts[n], place[axis]
            )
            return self.at(arrays[n], (*place[:axis], inside, *place[axis + 1 :]))

        return self._choose(
            apply(lambda at: np.searchsorted(starts, at, "right") - 1, place[axis]), part
        )

    def _stack(self, node: Node, place: Place) -> Value | Entry:
        axis = node.params["axis"]
        rest = (*place[:axis], *place[axis + 1 :])
        return self._choose(place[axis], lambda n: self.at(node.inputs[n], rest))

    def _gather(self, node: Node, place: Place) -> Value | Entry:
        (array, indices), axes = node.inputs, node.params["dimension_numbers"]
        batch = tuple(at for axis, at in enumerate(place) if axis not in axes.offset_dims)
        gone = (*axes.collapsed_slice_dims, *axes.operand_batching_dims)
        sliced = (axis for axis in range(len(array.shape)) if axis not in gone)
        within = {axis: place[own] for axis, own in zip(sliced, axes.offset_dims, strict=True)}
        pairs = zip(axes.operand_batching_dims, axes.start_indices_batching_dims, strict=True)
        within |= {axis: batch[own] for axis, own in pairs}
        starts = {
            axis: self.number(indices, (*batch, Value.of(n)), "an index")
            for n, axis in enumerate(axes.start_index_map)
        }
        return self._indexed(array, starts, within)

    def _dynamic_slice(self, node: Node, place: Place) -> Value | Entry:
        starts = (self.number(start, (), "an index") for start in node.inputs[1:])
        return self._indexed(node.inputs[0], dict(enumerate(starts)), dict(enumerate(place)))

    def _indexed(
        self, array: Any, starts: dict[int, Value], within: dict[int, Value]
    ) -> Value | Entry:
        """JAX would take the nearest entry for one that is not there."""
        place, outside = [], Value.of(False)
        for axis, size in enumerate(array.shape):
            at = _sum(starts.get(axis, _ZERO), within.get(axis, _ZERO))
            if at.table.min() < 0 or at.table.max() >= size:
                outside = apply(lambda old, at, n=size: old | (at < 0) | (at >= n), outside, at)
                at = apply(partial(np.clip, a_min=0, a_max=size - 1), at)
            place.append(at)
        found = self.at(array, tuple(place))
        if not outside.table.any():
            return found
        if not isinstance(found, Entry):
            raise Underivable("indexes an array beyond its end: give it an entry for each index")
        return replace(found, offset=apply(np.where, outside, Value.of(NOWHERE), found.offset))

    def _reshape(self, node: Node, place: Place) -> Value | Entry:
        """Axes that the reshaping leaves whole keep their places."""
        array = node.inputs[0]
        new = [(size, at) for size, at in zip(node.shape, place, strict=True) if size != 1]
        sizes, found = [size for size in array.shape if size != 1], list[Value]()
        while sizes:
            mine, theirs = [sizes.pop()], [new.pop()]
            while (gap := prod(mine) - prod(size for size, _ in theirs)) != 0:
                mine.insert(0, sizes.pop()) if gap < 0 else theirs.insert(0, new.pop())
            shape, at = zip(*theirs, strict=True)
            flat = at[0] if len(at) == 1 else apply(partial(_ravel, shape), *at)
            parts = [
                apply(lambda n, i=i, m=mine: np.unravel_index(n, m)[i], flat)
                for i in range(len(mine))
            ]
            found = ([flat] if len(mine) == 1 else parts) + found
        return self.at(array, tuple(_ZERO if size == 1 else found.pop(0) for size in array.shape))

    def _reduce(self, node: Node, place: Place) -> Value:
        array, name, rest = node.inputs[0], node.primitive.name, list(place)
        variables = {axis: Variable(array.shape[axis]) for axis in node.params["axes"]}
        inner = (
            Value.of(variables[a]) if a in variables else rest.pop(0)
            for a in range(len(array.shape))
        )
        found = self.number(array, tuple(inner), f"the operation {name!r}")
        for variable in variables.values():
            found = found.reduced(variable, _REDUCTIONS[name])
        return found

    def _dot(self, node: Node, place: Place) -> Value | Entry:
        """A sum of products; or, with weights that are all 0 but for one 1, a choice of a row."""
        (summed, batched), arrays = node.params["dimension_numbers"], node.inputs
        if len(summed[0]) != 1:
            raise Underivable(
                "sums a product over several axes at once: index by the latents instead"
            )
        variable = Variable(arrays[0].shape[summed[0][0]])

        def operand(side: int, along: Value) -> Any:
            n_batched = len(batched[0])
            free = list(place[n_batched if side == 0 else len(arrays[0].shape) - 1 :])
            given = dict(zip(batched[side], place, strict=False)) | {summed[side][0]: along}
            axes = range(len(arrays[side].shape))
            return self.at(arrays[side], tuple(given.get(axis) or free.pop(0) for axis in axes))

        both = [operand(side, Value.of(variable)) for side in (0, 1)]
        for side, weights in enumerate(both):
            if isinstance(weights, Value) and isinstance(both[1 - side], Entry):
                is_choice = (weights.reduced(variable, np.sum).table == 1).all()
                if is_choice and np.isin(weights.table, (0, 1)).all():
                    return operand(1 - side, weights.reduced(variable, np.argmax))
        if mixed := next((found for found in both if isinstance(found, Entry)), None):
            raise Underivable(
                f"mixes the entries of {self.tables[mixed.uses[0][0]].name!r} in a product: give "
                "the mixture its own discrete site"
            )
        return apply(np.multiply, *both).reduced(variable, np.sum)


def _moved(where: Callable[[dict, Place, Any], Any]) -> Callable:
    """The rule of an operation that only moves entries, given where each one was."""
    return lambda follower, node, place: follower.at(
        node.inputs[0], tuple(where(node.params, place, node.inputs[0].shape))
    )


def _each(function: Callable, place: Place, *settings: Any) -> list[Value]:
    pairs = zip(place, *settings, strict=True)
    return [apply(lambda at, own=own: function(at, *own), at) for at, *own in pairs]


_ZERO = Value.of(0)
_RULES: dict[str, Callable] = {
    "source": Follower._source,
    "convert_element_type": Follower._convert,
    "select_n": Follower._select,
    "concatenate": Follower._concatenate,
    "stack": Follower._stack,
    "gather": Follower._gather,
    "dynamic_slice": Follower._dynamic_slice,
    "reshape": Follower._reshape,
    "squeeze": Follower._reshape,
    "dot_general": Follower._dot,
    "copy": _moved(lambda _, place, __: place),
    "stop_gradient": _moved(lambda _, place, __: place),
    "broadcast_in_dim": _moved(lambda p, place, _: (place[a] for a in p["broadcast_dimensions"])),
    "transpose": _moved(lambda p, place, _: (place[a] for a in np.argsort(p["permutation"]))),
    "tile": _moved(lambda _, place, shape: _each(np.remainder, place, shape)),
    "unstack": _moved(lambda p, at, _: (*at[: p["axis"]], Value.of(p["output"]), *at[p["axis"] :])),
    "rev": _moved(
        lambda p, place, shape: _each(
            lambda at, axis, n: n - 1 - at if axis in p["dimensions"] else at,
            *(place, range(len(shape)), shape),
        )
    ),
    "slice": _moved(
        lambda p, place, shape: _each(
            lambda at, start, step: start + step * at,
            *(place, p["start_indices"], p["strides"] or [1] * len(shape)),
        )
    ),
}


def _require_data(place: Place, what: str) -> None:
    if any(at.variables for at in place):
        raise Underivable(
            f"sums over {what}, or lets a latent choose among them: give each its own term, as in "
            "a factor that is left unsummed, and choose with jnp.where"
        )


def _entry(table: int, shape: tuple[int, ...], place: Place, column: Value) -> Entry:
    by_data = (_ZERO if at.variables else at for at in place)
    by_latents = (at if at.variables else _ZERO for at in place)
    offset = apply(lambda *at: table * TABLE_STEP + _ravel(shape, *at), *by_latents)
    return Entry(apply(partial(_ravel, shape), *by_data), offset, column, ((table, place),))


def _ravel(shape: tuple[int, ...], *place: NDArray) -> Any:
    flat: Any = np.int64(0)
    for size, at in zip(shape, place, strict=True):
        flat = flat * size + at.astype(np.int64)
    return flat


def _sum(first: Value, second: Value) -> Value:
    return first if second is _ZERO else second if first is _ZERO else apply(np.add, first, second)


def _by_jax(node: Node, *arrays: NDArray) -> NDArray:
    pairs = zip(np.broadcast_arrays(*arrays), node.inputs, strict=True)
    params = {name: value for name, value in node.params.items() if name != "output"}
    with jax.enable_x64():
        return np.asarray(node.primitive.bind(*(a.astype(own.dtype) for a, own in pairs), **params))
