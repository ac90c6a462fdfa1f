"""The latents given the tables, exactly, where they form a forest.

Each unit is a node, and an element that touches two units is an edge. Sums go from the leaves to
the roots, in logarithms. On the way back come the expected counts, or a draw. This covers a token's
own latents, a sentence's or a document's above them, and chains.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from opinionlab.inference.compiled.decorators import fast_kernel, inlined
from opinionlab.inference.compiled.draws import locate
from opinionlab.inference.derived.blocks import MAX_CELLS, Block, partition
from opinionlab.inference.derived.structure import Factor, Floats, Ints, Structure
from opinionlab.inference.derived.values import Underivable

# The columns of `Forest.nodes`: its cells, where its sums lie, its parent, and its elements.
SIZE, SUMS, PARENT, OWN, SHARED, END = range(6)
# Those of `Forest.elements`. An entry is
# BASE + offsets[LINE + maps[MAP + cell] + maps[ABOVE + …]].
BASE, LINE, MAP, ABOVE = range(4)
NO_PARENT = 2**32 - 1


class Forest(NamedTuple):
    """Nodes tree by tree, each after its parent. An element belongs to the lower of its nodes."""

    nodes: NDArray[np.uint32]
    tree_starts: Ints
    elements: NDArray[np.uint32]
    offsets: NDArray[np.uint32]
    maps: NDArray[np.uint32]  # What each cell of a unit adds to a factor's combination.
    n_sums: int  # Of the largest tree.


class Summed:
    """A structure whose latents can be summed out. Raise `Underivable` if they cannot."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        sizes = dict.fromkeys((_finest(structure), MAX_CELLS, 1))
        for max_cells in sizes:
            self.blocks = partition(structure, max_cells)
            if found := _plant(structure, self.blocks):
                self.forest, self.order = found
                return
        raise Underivable(
            "The latents depend on each other in a loop, so they cannot be summed out: use "
            'method="gibbs", "blocked" or "cvb0".'
        )

    def expect(self, logs: Floats, with_counts: bool = True) -> tuple[float, Floats]:
        """log p(data | tables), and [entry] the expected counts, given the tables' logarithms."""
        counts = np.zeros(len(logs) * with_counts)
        total = _expect(self.forest, np.require(logs, np.float64, ["C", "W"]), counts)
        for factor in self.structure.factors:
            if not factor.sizes:
                entries = factor.used(np.zeros(0, int))[0]
                total += logs[entries].sum()
                counts += np.bincount(entries, minlength=len(logs)) if with_counts else 0
        return total + self.structure.constant, counts

    def draw(self, logs: Floats, rng: np.random.Generator) -> NDArray[np.uint32]:
        """[position] a state, given the tables' logarithms."""
        cells = np.empty(len(self.order), int)
        state = np.zeros(len(self.structure.n_values), np.uint32)
        cells[self.order] = _draw(self.forest, logs, rng.random(len(self.order)))
        for block in self.blocks:
            state[block.positions] = block.values[cells[: len(block.positions)]]
            cells = cells[len(block.positions) :]
        return state


def _finest(structure: Structure) -> int:
    """Whole plates at once are fastest, unless that cuts one into several large blocks."""
    n_plates = len({(latent.shape, latent.plates) for latent in structure.latents})
    is_cut = len(partition(structure.with_factors(()))) > n_plates
    return 1 if is_cut else MAX_CELLS


def _plant(structure: Structure, blocks: list[Block]) -> tuple[Forest, Ints] | None:
    """The forest over these blocks' units, and the unit of each node; or None for a loop."""
    counts = [len(block.positions) for block in blocks]
    n_nodes, node_of = sum(counts), np.zeros(len(structure.n_values), np.int64)
    for block, first in zip(blocks, np.cumsum([0, *counts]), strict=False):
        node_of[block.positions] = first + np.arange(len(block.positions))[:, None]
    factors = [factor for factor in structure.factors if factor.sizes]
    touched = [node_of.take(factor.parents.T) for factor in factors]
    ends = np.hstack(
        [np.zeros((2, 0), int), *([each.min(axis=0), each.max(axis=0)] for each in touched)]
    )
    if any(((each != each.min(axis=0)) & (each != each.max(axis=0))).any() for each in touched):
        return None
    if not (found := _order(n_nodes, *ends[:, ends[0] != ends[1]])):
        return None
    order, parents, trees = found
    rank, owners = np.argsort(order), np.repeat(np.arange(len(blocks)), counts)[order]

    maps, offsets = [np.zeros(0, int)], [np.zeros(0, int)]
    parts, keys = [np.zeros((0, 4), int)], [np.zeros(0, int)]
    for factor, nodes in zip(factors, touched, strict=True):
        lower, upper = rank[nodes].max(axis=0), rank[nodes].min(axis=0)
        lines = sum(map(len, offsets)) + factor.kinds * np.int64(factor.entry_offsets.shape[1])
        own, above = (
            _maps(factor, rank[nodes] == side, owners[side], blocks, maps)
            for side in (lower, upper)
        )
        parts.append(np.column_stack([factor.entry_bases, lines, own, above]))
        keys.append(2 * lower + (lower != upper))
        offsets.append(factor.entry_offsets.ravel())
    key = np.concatenate(keys)
    starts = np.append(0, np.bincount(key, minlength=2 * n_nodes).cumsum())
    sizes = np.repeat([len(block.values) for block in blocks], counts).astype(int)[order]
    tree_starts = np.flatnonzero(np.diff(trees[order], prepend=-1, append=-1))
    sums = sizes.cumsum() - sizes
    sums -= np.repeat(sums[tree_starts[:-1]], np.diff(tree_starts))
    above = np.append(rank, NO_PARENT)[parents[order]]
    table = np.column_stack([sizes, sums, above, starts[:-1:2], starts[1::2], starts[2::2]])
    elements = np.concatenate(parts).astype(np.uint32).take(np.argsort(key, kind="stable"), axis=0)
    flat = (np.concatenate(each).astype(np.uint32) for each in (offsets, maps))
    n_sums = int((sums + sizes).max(initial=0))
    return Forest(table.astype(np.uint32), tree_starts, elements, *flat, n_sums), order  # type: ignore[call-arg, arg-type]


def _order(n_nodes: int, first: Ints, second: Ints) -> tuple[Ints, Ints, Ints] | None:
    """The nodes in order, each one's parent (`n_nodes` for none) and its tree; None for a loop."""

    def graph(rows: Ints, columns: Ints, size: int) -> sparse.csr_array:
        return sparse.csr_array(
            (np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), (size, size)
        )

    edges = graph(first, second, n_nodes)
    n_trees, trees = csgraph.connected_components(edges, directed=False)
    if edges.nnz != n_nodes - n_trees:
        return None
    roots = np.unique(trees, return_index=True)[1]
    joined = graph(
        np.append(first, roots), np.append(second, np.full(n_trees, n_nodes)), n_nodes + 1
    )
    order, parents = csgraph.breadth_first_order(joined, n_nodes, directed=False)
    return order[1:][np.argsort(trees[order[1:]], kind="stable")], parents[:-1], trees


def _maps(
    factor: Factor, inside: NDArray[np.bool_], owners: Ints, blocks: list[Block], maps: list[Ints]
) -> Ints:
    """[element] where its map starts, for the unit with [parent, element] the parents `inside`.

    `owners` [element] is the number of that unit's block.
    """
    strides = np.cumprod((1, *factor.sizes[:0:-1]))[::-1]
    patterns = (owners << len(inside)) + 2 ** np.arange(len(inside)) @ inside
    starts = np.zeros(inside.shape[1], int)
    for pattern in np.flatnonzero(np.bincount(patterns)):
        slots = [slot for slot in range(len(inside)) if pattern >> slot & 1]
        block = blocks[pattern >> len(inside)]
        columns = [block.families.index(factor.families[slot]) for slot in slots]
        starts[patterns == pattern] = sum(map(len, maps))
        maps.append(block.values[:, columns] @ strides[slots])
    return starts


@inlined
def _entry(forest: Forest, element: int, cell: int, above: int) -> int:
    """`above` is what the parent's cell adds to the element's line."""
    line = uint64(forest.elements[element, LINE]) + above
    own = forest.maps[uint64(forest.elements[element, MAP]) + cell]
    return uint64(forest.elements[element, BASE]) + forest.offsets[line + own]


@inlined
def _above(forest: Forest, element: int, cell: int) -> int:
    return uint64(forest.maps[uint64(forest.elements[element, ABOVE]) + uint64(cell)])


@fast_kernel
def _given_parent(
    forest: Forest, logs: Floats, sums: Floats, node: int, above: int, out: Floats
) -> float:
    """Fill `out` with a node's law given its parent's cell, and return its log normaliser."""
    size, start = uint64(forest.nodes[node, SIZE]), uint64(forest.nodes[node, SUMS])
    for cell in range(size):
        out[cell] = sums[start + cell]
    for element in range(forest.nodes[node, SHARED], forest.nodes[node, END]):
        shift = _above(forest, element, above)
        for cell in range(size):
            out[cell] += logs[_entry(forest, element, cell, shift)]
    largest, total = -np.inf, 0.0
    for cell in range(size):
        largest = max(largest, out[cell])
    for cell in range(size):
        out[cell] = np.exp(out[cell] - largest) if largest > -np.inf else 0.0
        total += out[cell]
    for cell in range(size):
        out[cell] *= 1 / max(total, 1.0)
    return largest + np.log(total)


@fast_kernel
def _upward(
    forest: Forest, logs: Floats, sums: Floats, first: int, last: int, law: Floats
) -> float:
    """Leave in `sums` each node's log weights from itself down, and in `law` the root's law."""
    nodes = forest.nodes
    sums[: nodes[last - 1, SUMS] + nodes[last - 1, SIZE]] = 0.0
    for node in range(last - 1, first - 1, -1):
        start, parent = uint64(nodes[node, SUMS]), nodes[node, PARENT]
        for element in range(nodes[node, OWN], nodes[node, SHARED]):
            for cell in range(uint64(nodes[node, SIZE])):
                sums[start + cell] += logs[_entry(forest, element, cell, uint64(0))]
        for above in range(nodes[parent, SIZE] if node > first else 0):
            sums[nodes[parent, SUMS] + above] += _given_parent(forest, logs, sums, node, above, law)
    return _given_parent(forest, logs, sums, first, 0, law)


@fast_kernel
def _expect(forest: Forest, logs: Floats, counts: Floats) -> float:
    nodes, total = forest.nodes, 0.0
    sums, shares, law = np.empty(forest.n_sums), np.empty(forest.n_sums), np.empty(forest.n_sums)
    for tree in range(len(forest.tree_starts) - 1):
        first, last = forest.tree_starts[tree], forest.tree_starts[tree + 1]
        total += _upward(forest, logs, sums, first, last, law)
        for node in range(first, last if len(counts) else first):
            size = uint64(nodes[node, SIZE])
            start = uint64(nodes[node, SUMS])
            parent = nodes[node, PARENT]
            for cell in range(size):
                shares[start + cell] = law[cell] if node == first else 0.0
            for above in range(nodes[parent, SIZE] if node > first else 0):
                _given_parent(forest, logs, sums, node, above, law)
                weight = shares[nodes[parent, SUMS] + above]
                for cell in range(size):
                    shares[start + cell] += weight * law[cell]
                for element in range(nodes[node, SHARED], nodes[node, END]):
                    shift = _above(forest, element, above)
                    for cell in range(size):
                        counts[_entry(forest, element, cell, shift)] += weight * law[cell]
            for element in range(nodes[node, OWN], nodes[node, SHARED]):
                for cell in range(size):
                    counts[_entry(forest, element, cell, uint64(0))] += shares[start + cell]
    return total


@fast_kernel
def _draw(forest: Forest, logs: Floats, uniforms: Floats) -> Ints:
    cells = np.empty(len(uniforms), np.int64)
    sums = np.empty(forest.n_sums)
    law = np.empty(forest.n_sums)
    for tree in range(len(forest.tree_starts) - 1):
        first, last = forest.tree_starts[tree], forest.tree_starts[tree + 1]
        _upward(forest, logs, sums, first, last, law)
        for node in range(first, last):
            if node > first:
                _given_parent(forest, logs, sums, node, cells[forest.nodes[node, PARENT]], law)
            cells[node] = locate(law[: forest.nodes[node, SIZE]], uniforms[node])[0]
    return cells
