"""The Gibbs kernel for up to 32 cells: it weighs them all at once, in vector registers.

Numba has no vector type, so the first half of this file gives it one: `Lanes`, 32 doubles with
arithmetic, which LLVM maps to whatever registers the processor has. It stands beside the kernel
because Numba's disk cache does not notice a change in another file.
"""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types, uint64
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from opinionlab.inference.caching import CACHE
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Tree

LANES = 32
ROW = 8  # The lanes form four rows of eight, the width of the widest registers.
ONE = np.uint64(1)

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)


class Lanes(types.Type):
    """Numba's type for 32 doubles in registers."""


_LANES = Lanes("Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda x, y: _LANES if x == y == _LANES else None)
    lower_builtin(operation, Lanes, Lanes)(lambda _, ir, __, xy: getattr(ir, instruction)(*xy))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _pick(builder: Any, vector: Any, lanes: Iterable[int | None]) -> Any:
    """A vector of these lanes of another, with zero for None."""
    picks = [LANES if lane is None else lane for lane in lanes]
    mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES), picks)
    return builder.shuffle_vector(vector, _ZEROS, mask)


@intrinsic
def _row(_: Any, table: Any, index: Any) -> Any:
    """Row `index` of a contiguous [any, 32] table of doubles or integers."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        rows = ir.VectorType(context.get_data_type(table.dtype), LANES).as_pointer()
        data = builder.bitcast(context.make_array(table)(context, builder, arguments[0]).data, rows)
        row = builder.load(builder.gep(data, [arguments[1]]), align=1)
        return row if table.dtype == types.float64 else builder.sitofp(row, _VECTOR)

    return _LANES(table, types.uint64), emit


@intrinsic
def _all(_: Any, value: Any) -> Any:
    """The value in every lane."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        first = builder.insert_element(_ZEROS, arguments[0], ir.IntType(32)(0))
        return _pick(builder, first, [0] * LANES)

    return _LANES(types.float64), emit


@intrinsic
def _lane(_: Any, vector: Any, index: Any) -> Any:
    """The value in one lane."""
    return types.float64(_LANES, types.uint64), lambda _, ir, __, xy: ir.extract_element(*xy)


@intrinsic
def _cumulative(_: Any, vector: Any) -> Any:
    """Running sums, down each column and then across: the order that needs fewest shuffles."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        sums, lanes = arguments[0], range(LANES)
        for shift in (ROW, 2 * ROW):
            above = (i - shift if i >= shift else None for i in lanes)
            sums = builder.fadd(sums, _pick(builder, sums, above))
        before = _pick(
            builder, sums, (LANES - ROW + i % ROW - 1 if i % ROW else None for i in lanes)
        )
        for shift in (1, 2, 4):
            left = (i - shift if i % ROW >= shift else None for i in lanes)
            before = builder.fadd(before, _pick(builder, before, left))
        return builder.fadd(sums, before)

    return _LANES(_LANES), emit


@intrinsic
def _count_at_most(_: Any, vector: Any, bound: Any) -> Any:
    """In how many lanes the vector is at most the bound."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(LANES))
        return builder.zext(builder.ctpop(bits), ir.IntType(64))

    return types.uint64(_LANES, _LANES), emit


class Tables(NamedTuple):
    """Counts and priors with a lane for each node, and the masks that pick lanes."""

    word_counts: NDArray[np.int32]  # [word, lane] N_jkw
    prior_kinds: NDArray[np.uint32]  # [word] its row of `word_priors`
    word_priors: Floats  # [kind, lane] β
    word_prior_mass: Floats  # [1, lane] Vβ
    unit_counts: Floats  # [1, lane] the units in each node
    in_node: Floats  # [node, lane]
    in_same_branch: Floats  # [node, lane]
    in_leaf: Floats  # [leaf, lane]
    node_at: NDArray[np.uint16]  # [place in the running sums]


def _aligned(values: NDArray, dtype: type = np.float64) -> NDArray:
    """[any, lane] the values, padded with zeros, starting on a cache line."""
    values = np.atleast_2d(values)
    n_bytes = len(values) * LANES * np.dtype(dtype).itemsize
    space = np.zeros(n_bytes + 64, np.uint8)
    table = space[-space.ctypes.data % 64 :][:n_bytes].view(dtype).reshape(-1, LANES)
    table[:, : values.shape[1]] = values
    return table


def build(problem: Problem, tree: Tree, nodes: NDArray[np.uint16]) -> Tables:
    """Count these nodes."""
    word_counts = _aligned(np.empty((problem.n_words, 0)), np.int32)
    for words in problem.words.T:
        np.add.at(word_counts.ravel(), words * np.int64(LANES) + nodes, np.int32(1))
    special = np.flatnonzero((problem.word_prior != problem.word_prior.min()).any(axis=0))
    word_priors, kinds = np.unique(tree.word_prior[special], axis=0, return_inverse=True)
    word_priors = np.vstack([np.full(problem.n_sentiments, problem.word_prior.min()), word_priors])
    prior_kinds = np.zeros(problem.n_words, np.uint32)
    prior_kinds[special] = kinds.ravel() + 1
    mass = _aligned(tree.word_prior_mass)
    mass[:, problem.n_cells :] = 1  # A spare lane weighs 0 / 1.
    # Rounding can leave the point on a spare lane, or past the last: those fall to the node before.
    order = np.append(np.arange(LANES).reshape(-1, ROW).T.ravel(), LANES)
    last_real = np.maximum.accumulate(np.where(order < problem.n_cells, np.arange(LANES + 1), 0))
    return Tables(
        word_counts=word_counts,
        prior_kinds=prior_kinds,
        word_priors=_aligned(word_priors[:, tree.sentiment]),
        word_prior_mass=mass,
        unit_counts=_aligned(np.bincount(nodes, minlength=problem.n_cells)),
        in_node=_aligned(np.eye(problem.n_cells)),
        in_same_branch=_aligned(tree.branch[:, None] == tree.branch),
        in_leaf=_aligned(np.unique(tree.leaf)[:, None] == tree.leaf),
        node_at=order[last_real].astype(np.uint16),
    )


_inline = njit(error_model="numpy", forceinline=True, _nrt=False)


@_inline
def _spread(prior: Floats, doc: int, masks: Floats) -> tuple[Any, float]:
    """A document's prior, each entry in the lanes of its mask, and the prior's sum."""
    row, lanes, mass = min(doc, uint64(len(prior) - 1)), _all(0.0), 0.0
    for entry in range(prior.shape[1]):
        lanes = lanes + _all(prior[row, entry]) * _row(masks, entry)
        mass += prior[row, entry]
    return lanes, mass


@_inline
def _word_factor(tree: Tree, t: Tables, unit: int, own: Any) -> tuple[Any, Any]:
    """The numerator and the denominator of the word factor, with the unit taken out."""
    p = tree.words[unit, 0]
    p_counts, p_prior = _row(t.word_counts, p) - own, _row(t.word_priors, t.prior_kinds[p])
    others = _row(t.unit_counts, 0) - own
    if tree.words.shape[1] == 1:
        return p_counts + p_prior, others + _row(t.word_prior_mass, 0)
    q = tree.words[unit, 1]
    q_counts, q_prior = _row(t.word_counts, q) - own, _row(t.word_priors, t.prior_kinds[q])
    if p == q:
        p_counts = p_counts - own
        q_counts = p_counts + _all(1.0)
    total = others + others + _row(t.word_prior_mass, 0)
    return (p_counts + p_prior) * (q_counts + q_prior), total * (total + _all(1.0))


@njit(error_model="numpy", nogil=True, cache=CACHE, _nrt=False)
def sweep(
    tree: Tree, t: Tables, nodes: NDArray, doc: int, first: int, uniforms: Floats, readout: Floats
) -> None:
    """Resample the units from `first`, which lies in `doc`, one for each uniform number."""
    unit, last = first, first + uint64(len(uniforms))
    branch_prior = _all(0.0)
    while unit < last:
        if unit == first or len(tree.branch_prior) > 1:  # Node b is the first leaf of branch b.
            branch_prior, _ = _spread(tree.branch_prior, doc, t.in_same_branch)
        leaf_prior, leaf_mass = _spread(tree.leaf_prior, doc, t.in_leaf)
        leaf_counts = branch_counts = other_documents = _all(0.0)
        for member in range(tree.doc_starts[doc], tree.doc_starts[doc + ONE]):
            leaf_counts = leaf_counts + _row(t.in_node, nodes[member])
            branch_counts = branch_counts + _row(t.in_same_branch, nodes[member])
        if tree.shared_leaves:
            leaf_counts, other_documents = _row(t.unit_counts, 0), _all(0.0) - branch_counts
            for node in range(len(t.in_node)):
                in_branch = _all(t.unit_counts[0, node]) * _row(t.in_same_branch, node)
                other_documents = other_documents + in_branch
        leaf_rest = other_documents + _all(leaf_mass)

        while unit < min(last, tree.doc_starts[doc + ONE]):
            old = nodes[unit]
            own = _row(t.in_node, old)
            in_leaf, in_branch = leaf_counts - own, branch_counts - _row(t.in_same_branch, old)
            numerator, denominator = _word_factor(tree, t, unit, own)
            weights = (numerator * ((in_branch + branch_prior) * (in_leaf + leaf_prior))) / (
                denominator * (in_branch + leaf_rest)
            )
            if len(readout):
                for node in range(len(readout)):
                    readout[node] = _lane(weights, node)
                return
            cumulative = _cumulative(weights)
            point = uniforms[unit - first] * _lane(cumulative, LANES - 1)
            new = t.node_at[_count_at_most(cumulative, _all(point))]
            if new != old:  # Most units stay, so the processor can start on the next one early.
                nodes[unit] = new
                leaf_counts = in_leaf + _row(t.in_node, new)
                branch_counts = in_branch + _row(t.in_same_branch, new)
                t.unit_counts[0, old] -= 1
                t.unit_counts[0, new] += 1
                for side in range(tree.words.shape[1]):
                    t.word_counts[tree.words[unit, side], old] -= 1
                    t.word_counts[tree.words[unit, side], new] += 1
            unit += ONE
        doc += ONE
