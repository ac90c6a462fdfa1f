"""A vector type for Numba: eight numbers in a register, which LLVM maps to any processor.

Lanes of floats take ``+ - * /`` with their like, with lanes of integers and with plain numbers, and
keep their own precision. So one formula serves numbers and lanes. A *table* is a contiguous
[row, lane] array.
"""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

LANES = 8
_CACHE_LINE = 64
_INT = ir.IntType(32)


def as_table(values: NDArray, n_rows: int, dtype: Any) -> NDArray:
    """A table that starts on a cache line, with `n_rows` rows for each of `values`, zero-padded."""
    values = np.atleast_2d(values)
    n_bytes = len(values) * n_rows * LANES * np.dtype(dtype).itemsize
    space = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    table = space[-space.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype)
    table.reshape(-1, n_rows * LANES)[:, : values.shape[1]] = values
    return table.reshape(-1, LANES)


class Lanes(types.Type):
    """Numba's type for `LANES` numbers of one dtype."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _shuffle(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    """These lanes of a vector, with zero for `LANES`."""
    mask = ir.Constant(ir.VectorType(_INT, LANES), list(lanes))
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), mask)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Lanes) -> Any:
    """A number or lanes of integers, as lanes of floats."""
    vector = context.get_value_type(target)
    if source == target:
        return value
    if isinstance(source, Lanes):
        return (builder.sitofp if source.dtype.signed else builder.uitofp)(value, vector)
    number = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(ir.Constant(vector, None), number, _INT(0))
    return _shuffle(builder, first, [0] * LANES)


def _define(instruction: str, *operations: Any) -> None:
    def result(x: Any, y: Any) -> Lanes | None:
        floats = {k for k in (x, y) if isinstance(k, Lanes) and k.dtype in types.real_domain}
        return floats.pop() if len(floats) == 1 else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, signature.args, strict=True)
        x, y = (_convert(context, builder, *each, signature.return_type) for each in operands)
        return getattr(builder, instruction)(x, y, flags=["contract"])

    for operation in operations:
        type_callable(operation)(lambda _: result)
        for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(operation, *kinds)(emit)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv, operator.itruediv)


def _address(context: Any, builder: Any, table: Any, array: Any, row: Any) -> Any:
    rows = context.get_value_type(Lanes(table.dtype)).as_pointer()
    data = context.make_array(table)(context, builder, array).data
    return builder.gep(builder.bitcast(data, rows), [row])


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """``table[row]``."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, table, *arguments), align=1)

    return Lanes(table.dtype)(table, types.uint64), emit


@intrinsic
def load_at(_: Any, vector: Any, start: Any) -> Any:
    """``vector[start : start + LANES]``, all of which must be there."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(vector)(context, builder, arguments[0]).data
        lanes = context.get_value_type(Lanes(vector.dtype)).as_pointer()
        return builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), lanes), align=1)

    return Lanes(vector.dtype)(vector, types.uint64), emit


@intrinsic
def gather(_: Any, vector: Any, start: Any, offsets: Any) -> Any:
    """``vector[start + offsets]``, for lanes of unsigned offsets."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(vector)(context, builder, arguments[0]).data
        first = builder.gep(data, [arguments[1]])
        lanes = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in map(_INT, range(LANES)):
            offset = builder.zext(builder.extract_element(arguments[2], lane), ir.IntType(64))
            lanes = builder.insert_element(lanes, builder.load(builder.gep(first, [offset])), lane)
        return lanes

    return Lanes(vector.dtype)(vector, types.uint64, offsets), emit


@intrinsic
def entry(_: Any, table: Any, row: Any, lane: Any) -> Any:
    """``table[row, lane]``, which needs no look at the table's strides."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first = _address(context, builder, table, *arguments[:2])
        first = builder.bitcast(first, context.get_value_type(table.dtype).as_pointer())
        return builder.load(builder.gep(first, [arguments[2]]))

    return table.dtype(table, types.uint64, types.uint64), emit


@intrinsic
def pick(_: Any, table: Any, start: Any, rows: Any) -> Any:
    """In each lane, ``table[start + rows[lane], lane]``, for a tuple of unsigned rows."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first = _address(context, builder, table, *arguments[:2])
        each = (
            builder.zext(row, ir.IntType(64)) for row in cgutils.unpack_tuple(builder, arguments[2])
        )
        parts = [builder.load(builder.gep(first, [row]), align=1) for row in each]
        for size in (1, 2, 4):  # Neighbours merge: each block of lanes comes from its own row.
            mask = ir.Constant(
                ir.VectorType(_INT, LANES), [i + i // size % 2 * LANES for i in range(LANES)]
            )
            parts = [
                builder.shuffle_vector(*parts[i : i + 2], mask) for i in range(0, len(parts), 2)
            ]
        return parts[0]

    return Lanes(table.dtype)(table, types.uint64, rows), emit


@intrinsic
def replaced(_: Any, lanes: Any, keys: Any, key: Any, number: Any) -> Any:
    """``where(keys == key, number, lanes)``, where the key and the number may be lanes too."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        wanted = _convert(context, builder, arguments[2], key, keys)
        is_real = keys.dtype in types.real_domain
        found = (builder.fcmp_ordered if is_real else builder.icmp_unsigned)(
            "==", arguments[1], wanted
        )
        numbers = _convert(context, builder, arguments[3], number, lanes)
        return builder.select(found, numbers, arguments[0])

    return lanes(lanes, keys, key, number), emit


@intrinsic
def store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """``table[row] = lanes``."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, table, *arguments[:2]), align=1)
        return context.get_dummy_value()

    return types.none(table, types.uint64, Lanes(table.dtype)), emit


@intrinsic
def add_to(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """``table[row] += lanes``, for a table of integers and lanes of whole floats."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address = _address(context, builder, table, *arguments[:2])
        old = builder.load(address, align=1)
        builder.store(builder.add(old, builder.fptosi(arguments[2], old.type)), address, align=1)
        return context.get_dummy_value()

    return types.none(table, types.uint64, lanes), emit


@intrinsic
def prefetch(_: Any, table: Any, row: Any) -> Any:
    """Start bringing ``table[row]`` into the cache."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        line = builder.bitcast(_address(context, builder, table, *arguments), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [line, _INT(0), _INT(3), _INT(1)])  # To read, to keep, as data.
        return context.get_dummy_value()

    return types.none(table, types.uint64), emit


@intrinsic
def as_lanes(_: Any, value: Any, like: Any) -> Any:
    """A number in every lane, or lanes of integers, in the type of the number `like`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return _convert(context, builder, arguments[0], value, Lanes(like))

    return Lanes(like)(value, like), emit


@intrinsic
def rounded(_: Any, lanes: Any) -> Any:
    """The nearest whole numbers."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        signature = ir.FunctionType(arguments[0].type, [arguments[0].type])
        name = f"llvm.rint.v{LANES}f{lanes.dtype.bitwidth}"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, name), arguments
        )

    return lanes(lanes), emit


@intrinsic
def running_sums(_: Any, lanes: Any) -> Any:
    """In each lane, the sum of the lanes up to it."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for size in (1, 2, 4):  # The upper half of each block adds the last of the lower half.
            lower = (i // size * size - 1 if i // size % 2 else LANES for i in range(LANES))
            sums = builder.fadd(sums, _shuffle(builder, sums, lower))
        return sums

    return lanes(lanes), emit


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for size in (4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, (i ^ size for i in range(LANES))))
        return builder.extract_element(sums, _INT(0))

    return lanes.dtype(lanes), emit


@intrinsic
def count_at_most(_: Any, lanes: Any, bound: Any) -> Any:
    """How many lanes are at most this number, once it is rounded to their precision."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bounds = _convert(context, builder, arguments[1], bound, lanes)
        bits = builder.bitcast(builder.fcmp_ordered("<=", arguments[0], bounds), ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.uint64(lanes, bound), emit


@intrinsic
def one_more_if_at_most(_: Any, counts: Any, lanes: Any, bounds: Any) -> Any:
    """``counts + (lanes <= bounds)``."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        holds = builder.fcmp_ordered("<=", *arguments[1:])
        return builder.add(arguments[0], builder.zext(holds, arguments[0].type))

    return counts(counts, lanes, lanes), emit


@intrinsic
def bits_below(_: Any, lanes: Any, bounds: Any) -> Any:
    """A number with a bit for each lane, which is set where ``lanes < bounds``."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(lanes, lanes), emit


@intrinsic
def few_turns(_: Any) -> Any:
    """Keep the loop around this from being unrolled, which slows a loop of a few turns."""

    def emit(context: Any, builder: Any, _: Any, __: Any) -> Any:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return types.none(), emit
