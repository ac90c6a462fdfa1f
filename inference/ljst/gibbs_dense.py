"""The Gibbs kernel for few cells: it weighs them all, eight at a time, in vector registers.

Each node's *factor*, its weight without the word's counts, is cached with the unit still counted.
Taking the unit out changes its own node, which is weighed apart, and scales the rest of its branch
by one ratio. Most units stay where they are, and then nothing is written.

A draw only has to find between which two running sums a point falls. So the sums are first made in
single precision, whose rounding moves them by less than `MARGIN` of their total. Where that could
matter, about once in a thousand draws, the same code runs again in double precision. Every
draw is therefore the one that double precision alone would make.

Numba has no vector type, so the first part of this file gives it one. It stands beside the kernel
because Numba's disk cache does not notice a change in another file.
"""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types, uint64
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from opinionlab.inference.caching import CACHE
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Tree

LANES = 8
UNROLLED_ROWS = (4, 7)  # Ten topics by three or five levels get code of their own, a tenth faster.
MAX_CELLS = {1: 96, 2: 256}  # For tokens and for biterms. Past these the sparse kernel is faster.
# A weight takes under 40 roundings and a sum under 40 more; the point as many again: 160 × 2⁻²⁴.
MARGIN = 2.0**-16
PRIOR_RANGE = (1e-7, 1e5)  # Within it, no product leaves the range of single precision.
MAX_DOC_UNITS = 20_000  # Each change of precision recounts the document.
UNDECIDED = uint64(2**16)
ZERO, ONE, AHEAD, WIDTH = (uint64(number) for number in (0, 1, 2, LANES))
_INT = ir.IntType(32)


class Lanes(types.Type):
    """Numba's type for eight numbers in a register."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.vector = ir.VectorType(
            ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), LANES
        )
        super().__init__(f"Lanes({dtype})")


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda x, y: x if isinstance(x, Lanes) and x == y else None)
    lower_builtin(operation, Lanes, Lanes)(
        lambda _, ir, __, xy: getattr(ir, instruction)(*xy, flags=["contract"])
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _pick(builder: Any, vector: Any, lanes: Iterable[int]) -> Any:
    """These lanes of a vector, with zero for `LANES`."""
    mask = ir.Constant(ir.VectorType(_INT, LANES), list(lanes))
    return builder.shuffle_vector(vector, ir.Constant(vector.type, None), mask)


def _address(context: Any, builder: Any, table: Any, array: Any, row: Any) -> Any:
    """A pointer to a row of a contiguous [row, lane] array."""
    rows = ir.VectorType(context.get_data_type(table.dtype), LANES).as_pointer()
    return builder.gep(
        builder.bitcast(context.make_array(table)(context, builder, array).data, rows), [row]
    )


@intrinsic
def _load(_: Any, zero: Any, table: Any, row: Any) -> Any:
    """`table[row]`, of numbers or integers, in the precision of `zero`."""
    kind = Lanes(zero)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        loaded = builder.load(_address(context, builder, table, *arguments[1:]), align=1)
        return loaded if table.dtype == zero else builder.sitofp(loaded, kind.vector)

    return kind(zero, table, types.uint64), emit


@intrinsic
def _store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """``table[row] = lanes``."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, table, *arguments[:2]), align=1)
        return context.get_dummy_value()

    return types.none(table, types.uint64, Lanes(table.dtype)), emit


@intrinsic
def _prefetch(_: Any, table: Any, row: Any) -> Any:
    """Start bringing `table[row]` into the cache."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        line = builder.bitcast(_address(context, builder, table, *arguments), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(prefetch, [line, _INT(0), _INT(3), _INT(1)])
        return context.get_dummy_value()

    return types.none(table, types.uint64), emit


@intrinsic
def _all(_: Any, zero: Any, value: Any) -> Any:
    """The value in every lane."""
    kind = Lanes(zero)

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        first = builder.insert_element(ir.Constant(kind.vector, None), arguments[1], _INT(0))
        return _pick(builder, first, [0] * LANES)

    return kind(zero, zero), emit


@intrinsic
def _cumulative(_: Any, kind: Any) -> Any:
    """Running sums across the lanes."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for size in (1, 2, 4):  # The upper half of each block adds the last of the lower half.
            lower = (i // size * size - 1 if i // size % 2 else LANES for i in range(LANES))
            sums = builder.fadd(sums, _pick(builder, sums, lower))
        return sums

    return kind(kind), emit


@intrinsic
def _total(_: Any, kind: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for size in (4, 2, 1):
            sums = builder.fadd(sums, _pick(builder, sums, (i ^ size for i in range(LANES))))
        return builder.extract_element(sums, _INT(0))

    return kind.dtype(kind), emit


@intrinsic
def _count_at_most(_: Any, kind: Any, bound: Any) -> Any:
    """In how many lanes the first is at most the second."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.uint64(kind, kind), emit


# What `Precision.work` holds for each row of nodes.
LEAF_COUNTS, BRANCH_COUNTS, LEAF_PRIOR, BRANCH_PRIOR, PRIOR_MASS, FACTORS, WEIGHTS, SLOTS = (
    uint64(slot) for slot in range(8)
)


class Precision(NamedTuple):
    """Priors, masks and work space in one precision. Each array is [row, lane], a node a lane."""

    zero: Any
    margin: Any
    word_priors: NDArray  # [kind × row] β
    in_node: NDArray  # [node × row]
    in_same_branch: NDArray  # [node × row]
    in_sibling: NDArray  # [node × row] in the same branch, but not the node itself
    elsewhere: NDArray  # [node × row] in another branch
    in_leaf: NDArray  # [leaf × row]
    work: NDArray  # [row × slot]


class Tables(NamedTuple):
    """The counts, laid out likewise."""

    sides: tuple  # An entry for each word of a unit, so that the compiler knows their number.
    unrolled: tuple  # Likewise an entry for each row, or none.
    word_counts: NDArray[np.int32]  # [word × row] N_jkw
    unit_counts: NDArray[np.int32]  # [row] the units in each node
    prior_kinds: NDArray[np.uint32]  # [word] its kind of prior
    node_at: NDArray[np.uint16]  # [place in the running sums]
    single: Precision
    double: Precision


def takes(problem: Problem) -> bool:
    """Whether this kernel can sample the problem."""
    priors = problem.topic_prior, problem.sentiment_prior, problem.word_prior
    return (
        problem.n_cells <= MAX_CELLS[problem.words.shape[1]]
        and problem.structure != "tsm"
        and np.diff(problem.doc_starts).max() <= MAX_DOC_UNITS
        and all(PRIOR_RANGE[0] <= p.min() and p.max() <= PRIOR_RANGE[1] for p in priors)
    )


def build(problem: Problem, tree: Tree, nodes: NDArray[np.uint16]) -> Tables:
    """Count these nodes."""
    n_lanes, smallest = -(-problem.n_cells // LANES) * LANES, problem.word_prior.min()

    def rows(values: NDArray, dtype: Any) -> NDArray:
        """[any, node] values, padded with zeros and cut into rows, starting on a cache line."""
        values = np.atleast_2d(values)
        n_bytes = len(values) * n_lanes * np.dtype(dtype).itemsize
        space = np.zeros(n_bytes + 64, np.uint8)
        table = space[-space.ctypes.data % 64 :][:n_bytes].view(dtype)
        table.reshape(-1, n_lanes)[:, : values.shape[1]] = values
        return table.reshape(-1, LANES)

    word_counts = rows(np.empty((problem.n_words, 0)), np.int32)
    for words in problem.words.T:
        np.add.at(word_counts.ravel(), words * np.int64(n_lanes) + nodes, np.int32(1))
    special = np.flatnonzero((problem.word_prior != smallest).any(axis=0))
    word_priors, kinds = np.unique(tree.word_prior[special], axis=0, return_inverse=True)
    word_priors = np.vstack([np.full(problem.n_sentiments, smallest), word_priors])
    prior_kinds = np.zeros(problem.n_words, np.uint32)
    prior_kinds[special] = kinds.ravel() + 1
    mass = np.append(
        tree.word_prior_mass, np.ones(n_lanes - problem.n_cells)
    )  # Spare lanes weigh 0 / 1.

    def precision(dtype: Any, margin: float) -> Precision:
        work = rows(np.empty((SLOTS, 0)), dtype)
        work[PRIOR_MASS::SLOTS] = mass.reshape(-1, LANES)
        own, branch = np.eye(problem.n_cells), tree.branch[:, None] == tree.branch
        masks = own, branch, branch - own, ~branch, np.unique(tree.leaf)[:, None] == tree.leaf
        tables = (rows(values, dtype) for values in (word_priors[:, tree.sentiment], *masks))
        return Precision(dtype(0), dtype(margin), *tables, work)  # type: ignore[call-arg]

    # Sums run down each lane and then across. Rounding can leave the point on a spare lane, or past
    # the last: those fall to the node before.
    order = np.append(np.arange(n_lanes).reshape(-1, LANES).T.ravel(), n_lanes)
    last_real = np.maximum.accumulate(np.where(order < problem.n_cells, np.arange(n_lanes + 1), 0))
    return Tables(
        sides=(0,) * problem.words.shape[1],
        unrolled=(0,) * (n_lanes // LANES) * (n_lanes // LANES in UNROLLED_ROWS),
        word_counts=word_counts,
        unit_counts=rows(np.bincount(nodes, minlength=problem.n_cells), np.int32),
        prior_kinds=prior_kinds,
        node_at=order[last_real].astype(np.uint16),
        single=precision(np.float32, MARGIN),
        double=precision(np.float64, 0),
    )


_inline = njit(error_model="numpy", forceinline=True, _nrt=False)
_kernel = njit(error_model="numpy", nogil=True, cache=CACHE, _nrt=False)


@_inline
def _n_rows(t: Tables) -> int:
    return uint64(len(t.unrolled) or len(t.unit_counts))


@_inline
def _spread(p: Precision, n_rows: int, prior: Floats, doc: int, masks: NDArray, slot: int) -> float:
    """Put each entry of a document's prior into the lanes of its mask. Returns their sum."""
    doc, mass = min(doc, uint64(len(prior) - 1)), 0.0
    for row in range(n_rows):
        lanes, mass = _all(p.zero, 0.0), 0.0
        for entry in range(uint64(prior.shape[1])):
            lanes = lanes + _all(p.zero, prior[doc, entry]) * _load(
                p.zero, masks, entry * n_rows + row
            )
            mass += prior[doc, entry]
        _store(p.work, row * SLOTS + slot, lanes)
    return mass


@_inline
def _normaliser(t: Tables, units: Any, mass: Any, one: Any) -> Any:
    """The word factor's denominator."""
    if len(t.sides) == 1:
        return units + mass
    return (units + units + mass) * (units + units + mass + one)


@_inline
def _cache(
    t: Tables, p: Precision, row: int, leaf: Any, branch: Any, units: Any, leaf_mass: float
) -> None:
    """Keep a row's counts in the document, and its factors."""
    z, slots = p.zero, row * SLOTS
    above = (branch + _load(z, p.work, slots + BRANCH_PRIOR)) * (
        leaf + _load(z, p.work, slots + LEAF_PRIOR)
    )
    below = _normaliser(t, units, _load(z, p.work, slots + PRIOR_MASS), _all(z, 1.0))
    _store(p.work, slots + LEAF_COUNTS, leaf)
    _store(p.work, slots + BRANCH_COUNTS, branch)
    _store(p.work, slots + FACTORS, above / (below * (branch + _all(z, leaf_mass))))


@_inline
def _open_document(tree: Tree, t: Tables, p: Precision, nodes: NDArray, doc: int) -> float:
    """Cache a document's factors. Returns the sum of its leaf prior."""
    z, n_rows = p.zero, _n_rows(t)
    leaf_mass = _spread(p, n_rows, tree.leaf_prior, doc, p.in_leaf, LEAF_PRIOR)
    for row in range(n_rows):
        leaf = branch = _all(z, 0.0)
        for member in range(tree.doc_starts[doc], tree.doc_starts[doc + ONE]):
            leaf = leaf + _load(z, p.in_node, nodes[member] * n_rows + row)
            branch = branch + _load(z, p.in_same_branch, nodes[member] * n_rows + row)
        _cache(t, p, row, leaf, branch, _load(z, t.unit_counts, row), leaf_mass)
    return leaf_mass


@_inline
def _move(
    t: Tables, p: Precision, first: int, last: int, old: int, new: int, leaf_mass: float
) -> None:
    """Move a unit whose words are `first` and `last`."""
    z, n_rows = p.zero, _n_rows(t)
    for row in range(n_rows):
        slots, source, target = row * SLOTS, old * n_rows + row, new * n_rows + row
        change = _load(z, p.in_node, target) - _load(z, p.in_node, source)
        branch = _load(z, p.in_same_branch, target) - _load(z, p.in_same_branch, source)
        leaf, branch = (
            _load(z, p.work, slots + LEAF_COUNTS) + change,
            _load(z, p.work, slots + BRANCH_COUNTS) + branch,
        )
        _cache(t, p, row, leaf, branch, _load(z, t.unit_counts, row) + change, leaf_mass)
    for node, step in ((old, -1), (new, 1)):
        row, lane = node // WIDTH, node % WIDTH
        t.unit_counts[row, lane] += step
        t.word_counts[first * n_rows + row, lane] += step
        if len(t.sides) == 2:
            t.word_counts[last * n_rows + row, lane] += step


@_inline
def _weigh_own(
    t: Tables, p: Precision, first: int, last: int, old: int, leaf_mass: float
) -> tuple[float, float]:
    """With the unit taken out: its own node's weight, and the ratio for the node's siblings."""
    n_rows, row, lane = _n_rows(t), old // WIDTH, old % WIDTH
    slots, repeat = row * SLOTS, (len(t.sides) == 2) & (first == last)
    words = t.word_counts[first * n_rows + row, lane] - 1.0 - repeat
    words += p.word_priors[t.prior_kinds[first] * n_rows + row, lane]
    if len(t.sides) == 2:
        partner = t.word_counts[last * n_rows + row, lane] - 1.0
        words *= partner + p.word_priors[t.prior_kinds[last] * n_rows + row, lane]
    in_branch = p.work[slots + BRANCH_COUNTS, lane] - 1.0
    above, below = in_branch + p.work[slots + BRANCH_PRIOR, lane], in_branch + leaf_mass
    in_leaf = p.work[slots + LEAF_COUNTS, lane] - 1.0 + p.work[slots + LEAF_PRIOR, lane]
    normaliser = _normaliser(
        t, t.unit_counts[row, lane] - 1.0, p.work[slots + PRIOR_MASS, lane], 1.0
    )
    return words * in_leaf * above / (below * normaliser), above * (below + 1) / (
        below * (above + 1)
    )


@_inline
def _weigh_others(t: Tables, p: Precision, first: int, last: int, old: int, ratio: float) -> Any:
    """Lane by lane, the sum of the other nodes' weights. `WEIGHTS` keeps them before masking."""
    z, n_rows = p.zero, _n_rows(t)
    first_kind, last_kind = t.prior_kinds[first], t.prior_kinds[last]
    siblings = elsewhere = _all(z, 0.0)
    for row in range(n_rows):
        words = _load(z, t.word_counts, first * n_rows + row) + _load(
            z, p.word_priors, first_kind * n_rows + row
        )
        if len(t.sides) == 2:
            partner = _load(z, t.word_counts, last * n_rows + row) + _all(z, 1.0 * (first == last))
            words = words * (partner + _load(z, p.word_priors, last_kind * n_rows + row))
        weights = words * _load(z, p.work, row * SLOTS + FACTORS)
        siblings = siblings + weights * _load(z, p.in_sibling, old * n_rows + row)
        elsewhere = elsewhere + weights * _load(z, p.elsewhere, old * n_rows + row)
        _store(p.work, row * SLOTS + WEIGHTS, weights)
    return elsewhere + siblings * _all(z, ratio)


@_inline
def _row_of_weights(t: Tables, p: Precision, row: int, old: int, ratio: float) -> Any:
    z, masks = p.zero, old * _n_rows(t) + row
    scale = _load(z, p.elsewhere, masks) + _load(z, p.in_sibling, masks) * _all(z, ratio)
    return _load(z, p.work, row * SLOTS + WEIGHTS) * scale


@_inline
def _draw(
    t: Tables, p: Precision, old: int, stay: float, ratio: float, others: Any, uniform: float
) -> int:
    """The node at this share of all weights, the unit's own coming first; or `UNDECIDED`."""
    total = stay + _total(others)
    point, margin = uniform * total - stay, p.margin * total
    if point < -margin:
        return old
    low, high = _all(p.zero, point - margin), _all(p.zero, point + margin)
    sums, n_below, n_near = _cumulative(others) - others, ZERO, ZERO
    for row in range(_n_rows(t)):
        sums = sums + _row_of_weights(t, p, row, old, ratio)
        n_below += _count_at_most(sums, low)
        n_near += _count_at_most(sums, high)
    return uint64(t.node_at[n_below]) if n_below == n_near and point >= margin else UNDECIDED


@_kernel
def _resample(
    tree: Tree,
    t: Tables,
    p: Precision,
    nodes: NDArray,
    doc: int,
    start: int,
    uniforms: Floats,
    readout: Floats,
) -> tuple[int, int]:
    """Go on until a draw is too close to call. Returns the unit reached, and its document."""
    unit, stop, n_rows = start, start + uint64(len(uniforms)), _n_rows(t)
    while unit < stop:
        if unit == start or len(tree.branch_prior) > 1:  # Node b is the first leaf of branch b.
            _spread(p, n_rows, tree.branch_prior, doc, p.in_same_branch, BRANCH_PRIOR)
        leaf_mass, end = (
            _open_document(tree, t, p, nodes, doc),
            min(stop, tree.doc_starts[doc + ONE]),
        )
        while unit < end:
            coming = tree.words[min(unit + AHEAD, stop - ONE), len(t.sides) - 1] * n_rows
            for row in range(ZERO, n_rows, AHEAD):
                _prefetch(t.word_counts, coming + row)
            first, last, old = (
                tree.words[unit, 0],
                tree.words[unit, len(t.sides) - 1],
                uint64(nodes[unit]),
            )
            stay, ratio = _weigh_own(t, p, first, last, old, leaf_mass)
            others = _weigh_others(t, p, first, last, old, ratio)
            if len(readout):
                for row in range(n_rows):
                    _store(p.work, row * SLOTS + WEIGHTS, _row_of_weights(t, p, row, old, ratio))
                for node in range(uint64(len(readout))):
                    readout[node] = (
                        stay
                        if node == old
                        else p.work[node // WIDTH * SLOTS + WEIGHTS, node % WIDTH]
                    )
                return stop, doc
            new = _draw(t, p, old, stay, ratio, others, uniforms[unit - start])
            if new == UNDECIDED:
                return unit, doc
            if new != old:
                nodes[unit] = new
                _move(t, p, first, last, old, new, leaf_mass)
            unit += ONE
        doc += ONE
    return unit, doc


@_kernel
def sweep(
    tree: Tree, t: Tables, nodes: NDArray, doc: int, first: int, uniforms: Floats, readout: Floats
) -> None:
    """Resample the units from `first`, which lies in `doc`, one for each uniform number."""
    unit, last = first, first + uint64(len(uniforms))
    while unit < last:
        if not len(readout):
            unit, doc = _resample(
                tree, t, t.single, nodes, doc, unit, uniforms[unit - first :], readout
            )
        if unit < last:
            _resample(tree, t, t.double, nodes, doc, unit, uniforms[unit - first :][:1], readout)
            unit += ONE
