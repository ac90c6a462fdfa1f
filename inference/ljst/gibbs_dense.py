"""The Gibbs kernel for few cells: it weighs them all, eight at a time, in vector registers.

A node's weight in Eq. 23 is the word numerator times its *factor*: the document factor over the
word normaliser. Factors are cached with the unit still counted. Taking the unit out changes its own
node, which is weighed apart, and scales the rest of its branch by one ratio. Most units stay where
they are, and then nothing is written.

A draw only has to find between which two running sums a point falls. So the sums are first made in
single precision, whose rounding moves them by less than `MARGIN` of their total. Where that could
matter, about once in a thousand draws, the same code runs again in double precision. Every
draw is therefore the one that double precision alone would make.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import lean_inlined, lean_kernel
from opinionlab.inference.compiled.lanes import (
    LANES,
    as_lanes,
    as_table,
    count_at_most,
    lane_sum,
    load,
    prefetch,
    running_sums,
    store,
)
from opinionlab.inference.ljst.factors import document_factor, word_normaliser, word_numerator
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Tree, priors_of

UNROLLED_ROWS = (4, 7)  # Ten topics by three or five levels get code of their own, a tenth faster.
MAX_CELLS = {1: 96, 2: 256}  # For tokens and for biterms. Past these the sparse kernel is faster.
# A weight takes under 40 roundings and a sum under 40 more; the point as many again: 160 × 2⁻²⁴.
MARGIN = 2.0**-16
PRIOR_RANGE = (1e-7, 1e5)  # Within it, no product leaves the range of single precision.
MAX_DOC_UNITS = 20_000  # Each change of precision recounts the document.
UNDECIDED = uint64(2**16)
ZERO, ONE, AHEAD, WIDTH = (uint64(number) for number in (0, 1, 2, LANES))

# What `Work.slots` holds for each row of nodes.
IN_LEAF, IN_BRANCH, LEAF_PRIOR, BRANCH_PRIOR, PRIOR_MASS, FACTORS, WEIGHTS, SLOTS = (
    uint64(slot) for slot in range(8)
)


class Work(NamedTuple):
    """Priors, masks and work space in one precision. Each array is [row, lane], a node a lane."""

    zero: Any
    margin: Any
    word_priors: NDArray  # [kind × row] β
    is_node: NDArray  # [node × row]
    is_in_branch: NDArray  # [node × row]
    is_sibling: NDArray  # [node × row] in the same branch, but not the node itself
    is_elsewhere: NDArray  # [node × row] in another branch
    is_leaf: NDArray  # [leaf × row]
    slots: NDArray  # [row × slot]


class Tables(NamedTuple):
    """The counts, laid out likewise."""

    sides: tuple  # An entry for each word of a unit, so that the compiler knows their number.
    unrolled: tuple  # Likewise an entry for each row, or none.
    word_counts: NDArray[np.int32]  # [word × row] N_jkw
    unit_counts: NDArray[np.int32]  # [row] the units in each node
    prior_kinds: NDArray[np.uint32]  # [word] its kind of prior
    node_at: NDArray[np.uint16]  # [place in the running sums]
    single: Work
    double: Work


class Unit(NamedTuple):
    """A unit's words, which for a token are one and the same, and its node."""

    first: int
    last: int
    node: int


def takes(problem: Problem) -> bool:
    """Whether this kernel can sample the problem."""
    return (
        problem.n_cells <= MAX_CELLS[problem.words.shape[1]]
        and problem.structure != "tsm"
        and np.diff(problem.doc_starts).max() <= MAX_DOC_UNITS
        and has_mild_priors(problem)
    )


def has_mild_priors(problem: Problem) -> bool:
    """Whether they suit single precision."""
    return PRIOR_RANGE[0] <= problem.prior_range[0] and problem.prior_range[1] <= PRIOR_RANGE[1]


def build(problem: Problem, tree: Tree, nodes: NDArray[np.uint16]) -> Tables:
    """Count these nodes."""
    n_rows, (word_priors, prior_kinds) = -(-problem.n_cells // LANES), problem.word_kinds
    n_lanes = n_rows * LANES
    word_counts = as_table(np.empty((problem.n_words, 0)), n_rows, np.int32)
    unit_counts = as_table(np.empty(0), n_rows, np.int32)
    _count(tree.words, nodes, word_counts.reshape(-1, n_lanes), unit_counts.ravel())
    mass = np.append(tree.word_prior_mass, np.ones(n_lanes - problem.n_cells))  # Spares: 0 / 1.
    own, branch = np.eye(problem.n_cells), tree.branch[:, None] == tree.branch
    masks = own, branch, branch - own, ~branch, np.unique(tree.leaf)[:, None] == tree.leaf

    def work(dtype: Any, margin: float) -> Work:
        slots = as_table(np.empty((SLOTS, 0)), n_rows, dtype)
        slots[PRIOR_MASS::SLOTS] = mass.reshape(-1, LANES)
        fixed = (as_table(each, n_rows, dtype) for each in (word_priors[:, tree.sentiment], *masks))
        return Work._make((dtype(0), dtype(margin), *fixed, slots))

    # Sums run down each lane and then across. Rounding can leave the point on a spare lane, or past
    # the last: those fall to the node before.
    order = np.append(np.arange(n_lanes).reshape(-1, LANES).T.ravel(), n_lanes)
    last_real = np.maximum.accumulate(np.where(order < problem.n_cells, np.arange(n_lanes + 1), 0))
    return Tables(
        sides=(0,) * problem.words.shape[1],
        unrolled=(0,) * n_rows * (n_rows in UNROLLED_ROWS),
        word_counts=word_counts,
        unit_counts=unit_counts,
        prior_kinds=prior_kinds,
        node_at=order[last_real].astype(np.uint16),
        single=work(np.float32, MARGIN),
        double=work(np.float64, 0),
    )


@lean_kernel
def _count(words: NDArray, nodes: NDArray, word_counts: NDArray, unit_counts: NDArray) -> None:
    for unit in range(len(nodes)):
        unit_counts[nodes[unit]] += 1
        for side in range(words.shape[1]):
            word_counts[words[unit, side], nodes[unit]] += 1


@lean_kernel
def sweep(
    tree: Tree, t: Tables, nodes: NDArray, doc: int, first: int, uniforms: Floats, readout: Floats
) -> None:
    """Resample the units from `first`, which lies in `doc`, one for each uniform number."""
    at, stop = first, first + uint64(len(uniforms))
    while at < stop:
        if not len(readout):
            at, doc = _resample(tree, t, t.single, nodes, doc, at, uniforms[at - first :], readout)
        if at < stop:
            _resample(tree, t, t.double, nodes, doc, at, uniforms[at - first :][:1], readout)
            at += ONE


@lean_kernel
def _resample(
    tree: Tree,
    t: Tables,
    work: Work,
    nodes: NDArray,
    doc: int,
    start: int,
    uniforms: Floats,
    readout: Floats,
) -> tuple[int, int]:
    """Go on until a draw is too close to call. Returns the unit reached, and its document."""
    at, stop = start, start + uint64(len(uniforms))
    n_rows, last_side = _n_rows(t), len(t.sides) - 1
    while at < stop:
        priors = priors_of(tree, doc)
        if at == start or len(tree.branch_prior) > 1:  # Node b is the first leaf of branch b.
            _spread(work, n_rows, priors.branch, work.is_in_branch, BRANCH_PRIOR)
        _spread(work, n_rows, priors.leaf, work.is_leaf, LEAF_PRIOR)
        _open_document(tree, t, work, nodes, doc, priors.leaf_mass)
        end = min(stop, tree.doc_starts[doc + ONE])
        while at < end:
            coming = tree.words[min(at + AHEAD, stop - ONE), last_side] * n_rows
            for row in range(ZERO, n_rows, AHEAD):
                prefetch(t.word_counts, coming + row)
            unit = Unit(tree.words[at, 0], tree.words[at, last_side], uint64(nodes[at]))
            stay, ratio = _weigh_own(t, work, unit, priors.leaf_mass)
            others = _weigh_others(t, work, unit, ratio)
            if len(readout):
                _read_out(t, work, unit.node, stay, ratio, readout)
                return stop, doc
            new = _draw(t, work, unit.node, stay, ratio, others, uniforms[at - start])
            if new == UNDECIDED:
                return at, doc
            if new != unit.node:
                nodes[at] = new
                _move(t, work, unit, new, priors.leaf_mass)
            at += ONE
        doc += ONE
    return at, doc


@lean_inlined
def _n_rows(t: Tables) -> int:
    return uint64(len(t.unrolled) or len(t.unit_counts))


@lean_inlined
def _spread(work: Work, n_rows: int, prior: Floats, masks: NDArray, slot: int) -> None:
    """Put each entry of a prior into the lanes of its mask."""
    for row in range(n_rows):
        lanes = as_lanes(0, work.zero)
        for entry in range(uint64(len(prior))):
            lanes += prior[entry] * load(masks, entry * n_rows + row)
        store(work.slots, row * SLOTS + slot, lanes)


@lean_inlined
def _open_document(
    tree: Tree, t: Tables, work: Work, nodes: NDArray, doc: int, leaf_mass: float
) -> None:
    """Count a document's units, and cache its factors."""
    n_rows = _n_rows(t)
    for row in range(n_rows):
        in_leaf = in_branch = as_lanes(0, work.zero)
        for member in range(tree.doc_starts[doc], tree.doc_starts[doc + ONE]):
            in_leaf += load(work.is_node, nodes[member] * n_rows + row)
            in_branch += load(work.is_in_branch, nodes[member] * n_rows + row)
        n_units = as_lanes(load(t.unit_counts, row), work.zero)
        _cache(t, work, row, in_leaf, in_branch, n_units, leaf_mass)


@lean_inlined
def _cache(
    t: Tables, work: Work, row: int, in_leaf: Any, in_branch: Any, n_units: Any, leaf_mass: float
) -> None:
    """Keep a row's counts in the document, and its factors."""
    width, slots, base = len(t.sides), work.slots, row * SLOTS
    branch_prior, leaf_prior = load(slots, base + BRANCH_PRIOR), load(slots, base + LEAF_PRIOR)
    normaliser = word_normaliser(width, width * n_units, load(slots, base + PRIOR_MASS))
    factors = document_factor(
        in_branch, branch_prior, in_leaf, leaf_prior, in_branch, leaf_mass, normaliser
    )
    store(slots, base + IN_LEAF, in_leaf)
    store(slots, base + IN_BRANCH, in_branch)
    store(slots, base + FACTORS, factors)


@lean_inlined
def _weigh_own(t: Tables, work: Work, unit: Unit, leaf_mass: float) -> tuple[float, float]:
    """With the unit taken out: its own node's weight, and the ratio for the node's siblings."""
    n_rows, row, lane = _n_rows(t), unit.node // WIDTH, unit.node % WIDTH
    width, slots, base = len(t.sides), work.slots, row * SLOTS
    repeat = 1.0 * (width == 2 and unit.first == unit.last)
    first = t.word_counts[unit.first * n_rows + row, lane] - 1.0 - repeat
    last = t.word_counts[unit.last * n_rows + row, lane] - 1.0 - repeat
    first += work.word_priors[t.prior_kinds[unit.first] * n_rows + row, lane]
    last += work.word_priors[t.prior_kinds[unit.last] * n_rows + row, lane]
    n_words = width * (t.unit_counts[row, lane] - 1.0)
    normaliser = word_normaliser(width, n_words, slots[base + PRIOR_MASS, lane])

    in_branch, branch_prior = slots[base + IN_BRANCH, lane] - 1.0, slots[base + BRANCH_PRIOR, lane]
    in_leaf, leaf_prior = slots[base + IN_LEAF, lane] - 1.0, slots[base + LEAF_PRIOR, lane]
    factor = document_factor(
        in_branch, branch_prior, in_leaf, leaf_prior, in_branch, leaf_mass, normaliser
    )
    # The branch factor without the unit over that with it, in one division.
    above, below = in_branch + branch_prior, in_branch + leaf_mass
    ratio = above * (below + 1) / (below * (above + 1))
    return word_numerator(width, first, last, repeat) * factor, ratio


@lean_inlined
def _weigh_others(t: Tables, work: Work, unit: Unit, ratio: float) -> Any:
    """Lane by lane, the sum of the other nodes' weights. `WEIGHTS` keeps them before masking."""
    n_rows, repeat = _n_rows(t), 1.0 * (unit.first == unit.last)
    first_kind, last_kind = t.prior_kinds[unit.first], t.prior_kinds[unit.last]
    siblings = elsewhere = as_lanes(0, work.zero)
    for row in range(n_rows):
        first = load(t.word_counts, unit.first * n_rows + row)
        last = load(t.word_counts, unit.last * n_rows + row)
        first_prior = load(work.word_priors, first_kind * n_rows + row)
        last_prior = load(work.word_priors, last_kind * n_rows + row)
        numerators = word_numerator(len(t.sides), first + first_prior, last + last_prior, repeat)
        weights = numerators * load(work.slots, row * SLOTS + FACTORS)
        siblings += weights * load(work.is_sibling, unit.node * n_rows + row)
        elsewhere += weights * load(work.is_elsewhere, unit.node * n_rows + row)
        store(work.slots, row * SLOTS + WEIGHTS, weights)
    return elsewhere + siblings * ratio


@lean_inlined
def _row_of_weights(t: Tables, work: Work, row: int, own: int, ratio: float) -> Any:
    """The weights with the unit taken out, and with zero for its own node."""
    masks = own * _n_rows(t) + row
    scale = load(work.is_elsewhere, masks) + load(work.is_sibling, masks) * ratio
    return load(work.slots, row * SLOTS + WEIGHTS) * scale


@lean_inlined
def _read_out(t: Tables, work: Work, own: int, stay: float, ratio: float, out: Floats) -> None:
    for row in range(_n_rows(t)):
        store(work.slots, row * SLOTS + WEIGHTS, _row_of_weights(t, work, row, own, ratio))
    for node in range(uint64(len(out))):
        out[node] = work.slots[node // WIDTH * SLOTS + WEIGHTS, node % WIDTH]
    out[own] = stay


@lean_inlined
def _draw(
    t: Tables, work: Work, own: int, stay: float, ratio: float, others: Any, uniform: float
) -> int:
    """The node at this share of all weights, the unit's own coming first; or `UNDECIDED`."""
    total = stay + lane_sum(others)
    point, margin = uniform * total - stay, work.margin * total
    if point < -margin:
        return own
    sums, n_below, n_near = running_sums(others) - others, ZERO, ZERO
    for row in range(_n_rows(t)):
        sums += _row_of_weights(t, work, row, own, ratio)
        n_below += count_at_most(sums, point - margin)
        n_near += count_at_most(sums, point + margin)
    return uint64(t.node_at[n_below]) if n_below == n_near and point >= margin else UNDECIDED


@lean_inlined
def _move(t: Tables, work: Work, unit: Unit, new: int, leaf_mass: float) -> None:
    """Count a unit out of its node and into a new one, and renew the factors."""
    n_rows = _n_rows(t)
    for row in range(n_rows):
        source, target = unit.node * n_rows + row, new * n_rows + row
        node_change = load(work.is_node, target) - load(work.is_node, source)
        branch_change = load(work.is_in_branch, target) - load(work.is_in_branch, source)
        in_leaf = load(work.slots, row * SLOTS + IN_LEAF) + node_change
        in_branch = load(work.slots, row * SLOTS + IN_BRANCH) + branch_change
        _cache(t, work, row, in_leaf, in_branch, load(t.unit_counts, row) + node_change, leaf_mass)
    for node, change in ((unit.node, -1), (new, 1)):
        row, lane = node // WIDTH, node % WIDTH
        t.unit_counts[row, lane] += change
        t.word_counts[unit.first * n_rows + row, lane] += change
        if len(t.sides) == 2:
            t.word_counts[unit.last * n_rows + row, lane] += change
