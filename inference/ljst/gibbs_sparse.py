"""The Gibbs kernel for many cells: it visits only those that a word occupies.

Write a node's weight in Eq. 23 as ``branch_factor · node_factor · (mass + β)``. Here β is the
smallest word prior, and a word's *mass* in a node is its count there plus whatever its prior has
above β. The sum over nodes then falls into three buckets:

    stay        the unit's own node; most draws end here, and change nothing
    listed      Σ branch_factor · node_factor · mass, over the few nodes where the word has mass
    smoothing   β · Σ branch_factor · node_factor, a running sum that no word enters

For a biterm, (m_p + β)(m_q + β′) = m_p (m_q + β′) + β m_q + β β′ with β′ = β + [p = q], so its
listed bucket is the two words' lists, reweighted. Lists are sorted by node, and an entry without
mass adds an exact zero, so a draw depends on the counts and not on their history.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import lean_inlined, lean_kernel
from opinionlab.inference.compiled.draws import draw_index, locate
from opinionlab.inference.ljst.factors import branch_factor, word_normaliser, word_numerator
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Priors, Tree, priors_of

ONE = uint64(1)
STRIDE = 4  # Lists are padded to a multiple of this, which makes their ends easier to predict.


class Tables(NamedTuple):
    """Counts, the factors cached from them, and each word's list of nodes.

    The list after the last word's is scratch space for a biterm. Padding points to a spare node,
    whose factor is zero.
    """

    smoothing: float  # β
    list_starts: NDArray[np.uint64]  # [word + 1]
    list_sizes: NDArray[np.uint32]  # [word]
    entry_nodes: NDArray[np.uint16]  # [entry]
    entry_branches: NDArray[np.uint16]  # [entry]
    entry_masses: Floats  # [entry]
    node_totals: Floats  # [node] N_jk
    inverses: Floats  # [node] one over the word normaliser
    leaf_counts: Floats  # [node] N_djk
    leaf_totals: Floats  # [branch] the sum of the branch's leaf counts
    branch_counts: Floats  # [branch] N_dj
    node_factors: Floats  # [node + 1] (N_djk + γ_dk) · inverse
    branch_factors: Floats  # [branch] (N_dj + α_j) / (leaf total + Σγ_d)
    branch_sums: Floats  # [branch] the sum of its node factors
    partner_masses: Floats  # [node + 1] m_q, spread out while a biterm is weighed
    weights: Floats  # Room for those of a list, of the branches or of a branch's leaves.


def build(problem: Problem, tree: Tree, nodes: NDArray[np.uint16]) -> Tables:
    """Count these nodes."""
    n_nodes, n_branches = problem.n_cells, tree.branch_prior.shape[1]
    units, unit_starts = problem.by_word
    smoothing = float(tree.word_prior.min())
    in_lexicon = (problem.word_prior > smoothing).any(axis=0)
    room = np.where(in_lexicon, n_nodes, np.diff(unit_starts).astype(np.int64).clip(1, n_nodes))
    room = -(-np.append(room, 2 * n_nodes) // STRIDE) * STRIDE
    unit_counts = np.bincount(nodes, minlength=n_nodes).astype(np.float64)
    leaf_counts = unit_counts * tree.shared_leaves
    tables = Tables(
        smoothing=smoothing,
        list_starts=(room.cumsum() - room).astype(np.uint64),
        list_sizes=np.zeros(problem.n_words, np.uint32),
        entry_nodes=np.full(room.sum(), n_nodes, np.uint16),
        entry_branches=np.zeros(room.sum(), np.uint16),
        entry_masses=np.zeros(room.sum()),
        node_totals=unit_counts * tree.words.shape[1],
        inverses=np.zeros(n_nodes),
        leaf_counts=leaf_counts,
        leaf_totals=np.bincount(tree.branch, leaf_counts).astype(np.float64),
        branch_counts=np.zeros(n_branches),
        node_factors=np.zeros(n_nodes + 1),
        branch_factors=np.zeros(n_branches),
        branch_sums=np.zeros(n_branches),
        partner_masses=np.zeros(n_nodes + 1),
        weights=np.zeros(room[-1]),
    )
    _fill(tree, tables, nodes[units], unit_starts, in_lexicon)
    return tables


@lean_kernel
def _fill(
    tree: Tree, t: Tables, nodes: NDArray, word_starts: NDArray, in_lexicon: NDArray[np.bool_]
) -> None:
    for node in range(len(t.inverses)):
        t.inverses[node] = _inverse_normaliser(tree, t.node_totals[node], node)
    for word in range(len(in_lexicon)):
        for node in range(len(t.inverses) * in_lexicon[word]):
            _count_word(tree, t, uint64(word), uint64(node), 0.0)
        for i in range(word_starts[word], word_starts[word + 1]):
            _count_word(tree, t, uint64(word), uint64(nodes[i]), 1.0)


@lean_inlined
def _inverse_normaliser(tree: Tree, total: float, node: int) -> float:
    return 1 / word_normaliser(tree.words.shape[1], total, tree.word_prior_mass[node])


@lean_inlined
def _shift_mass(tree: Tree, t: Tables, word: int, entry: int, change: float) -> None:
    """Change an entry's count, rounding it so that no error builds up."""
    excess = tree.word_prior[word, tree.sentiment[t.entry_nodes[entry]]] - t.smoothing
    t.entry_masses[entry] = (np.rint(t.entry_masses[entry] - excess) + change) + excess


@lean_kernel
def _count_word(tree: Tree, t: Tables, word: int, node: int, change: float) -> None:
    """Change a word's count in a node. A new entry first clears out those without mass."""
    start = t.list_starts[word]
    end = start + t.list_sizes[word]
    place = start
    for entry in range(start, end):
        place += uint64(t.entry_nodes[entry] < node)
    if place == end or t.entry_nodes[place] != node:
        place = start
        for entry in range(start, end):
            has_mass = t.entry_masses[entry] > 0
            _copy_entry(t, entry, place)
            place += uint64(has_mass)
        t.list_sizes[word] = place - start + ONE
        for entry in range(place, end):
            t.entry_nodes[entry], t.entry_masses[entry] = len(tree.branch), 0.0
        while place > start and t.entry_nodes[place - ONE] > node:
            _copy_entry(t, place - ONE, place)
            place -= ONE
        t.entry_nodes[place], t.entry_branches[place] = node, tree.branch[node]
        t.entry_masses[place] = tree.word_prior[word, tree.sentiment[node]] - t.smoothing
    _shift_mass(tree, t, word, place, change)


@lean_inlined
def _copy_entry(t: Tables, source: int, target: int) -> None:
    t.entry_nodes[target] = t.entry_nodes[source]
    t.entry_branches[target] = t.entry_branches[source]
    t.entry_masses[target] = t.entry_masses[source]


@lean_inlined
def _count_in_document(tree: Tree, t: Tables, nodes: NDArray, doc: int, change: float) -> None:
    for unit in range(tree.doc_starts[doc], tree.doc_starts[doc + ONE]):
        node = nodes[unit]
        t.branch_counts[tree.branch[node]] += change
        if not tree.shared_leaves:
            t.leaf_counts[node] += change
            t.leaf_totals[tree.branch[node]] += change


@lean_inlined
def _branch_factor(t: Tables, priors: Priors, branch: int, change: float) -> float:
    """The branch factor, were the branch's counts to change so."""
    in_branch, leaf_total = t.branch_counts[branch] + change, t.leaf_totals[branch] + change
    return branch_factor(in_branch, priors.branch[branch], leaf_total, priors.leaf_mass)


@lean_inlined
def _open_document(t: Tables, priors: Priors) -> float:
    """Cache a document's factors. Returns Σ branch_factor · node_factor."""
    n_branches, factor_sum = uint64(len(t.branch_sums)), 0.0
    t.branch_sums[:] = 0.0
    for leaf in range(uint64(len(priors.leaf))):
        prior = priors.leaf[leaf]
        for branch in range(n_branches):
            node = leaf * n_branches + branch
            factor = (t.leaf_counts[node] + prior) * t.inverses[node]
            t.node_factors[node] = factor
            t.branch_sums[branch] += factor
    for branch in range(n_branches):
        t.branch_factors[branch] = _branch_factor(t, priors, branch, 0.0)
        factor_sum += t.branch_factors[branch] * t.branch_sums[branch]
    return factor_sum


@lean_inlined
def _count_unit(tree: Tree, t: Tables, priors: Priors, node: int, change: float) -> float:
    """Count a unit into a node or out of it. Returns the change in the sum of the factors."""
    branch = tree.branch[node]
    before = t.branch_factors[branch] * t.branch_sums[branch]
    t.node_totals[node] += change * tree.words.shape[1]
    t.leaf_counts[node] += change
    t.leaf_totals[branch] += change
    t.branch_counts[branch] += change
    t.inverses[node] = _inverse_normaliser(tree, t.node_totals[node], node)
    factor = (t.leaf_counts[node] + priors.leaf[tree.leaf[node]]) * t.inverses[node]
    t.branch_sums[branch] += factor - t.node_factors[node]
    t.node_factors[node] = factor
    t.branch_factors[branch] = _branch_factor(t, priors, branch, 0.0)
    return t.branch_factors[branch] * t.branch_sums[branch] - before


@lean_inlined
def _weigh_list(t: Tables, start: int, end: int, node: int) -> tuple[float, int]:
    """Fill `weights`. Returns the listed bucket, and the entry at which the list has this node."""
    total, found, first = 0.0, start, start
    while first < end:
        for entry in range(first, first + uint64(STRIDE)):
            found = entry if t.entry_nodes[entry] == node else found
            factor = t.node_factors[t.entry_nodes[entry]]
            factor *= t.branch_factors[t.entry_branches[entry]]
            t.weights[entry - start] = weight = factor * t.entry_masses[entry]
            total += weight
        first += uint64(STRIDE)
    return total, found


@lean_inlined
def _list_biterm(t: Tables, p: int, q: int, own: int) -> tuple[int, int, float, float]:
    """List a biterm in the scratch space.

    Returns the list's start and end, the word numerator in the biterm's own node with the biterm
    taken out, and β β′.
    """
    repeat, beta = 1.0 * (p == q), t.smoothing
    start = end = t.list_starts[-1]
    p_entries = range(t.list_starts[p], t.list_starts[p] + t.list_sizes[p])
    q_entries = range(t.list_starts[q], t.list_starts[q] + t.list_sizes[q])
    own_mass = 0.0
    for entry in q_entries:
        t.partner_masses[t.entry_nodes[entry]] = t.entry_masses[entry]
    for entry in p_entries:
        _copy_entry(t, entry, end)
        t.entry_masses[end] *= t.partner_masses[t.entry_nodes[entry]] + beta + repeat
        own_mass = t.entry_masses[entry] if t.entry_nodes[entry] == own else own_mass
        end += ONE
    first, last = own_mass - 1 - repeat + beta, t.partner_masses[own] - 1 - repeat + beta
    for entry in q_entries:
        _copy_entry(t, entry, end)
        t.entry_masses[end] *= beta
        t.partner_masses[t.entry_nodes[entry]] = 0.0
        end += ONE
    while end % uint64(STRIDE):
        t.entry_masses[end] = 0.0
        end += ONE
    return start, end, word_numerator(2, first, last, repeat), beta * (beta + repeat)


@lean_inlined
def _draw_smoothing(t: Tables, priors: Priors, own: int, own_factor: float, point: float) -> int:
    """A node by the factors alone: its branch, of which `own` is the unit's, then its leaf."""
    n_branches, n_leaves = uint64(len(priors.branch)), uint64(len(priors.leaf))
    for branch in range(n_branches):
        t.weights[branch] = t.branch_factors[branch] * t.branch_sums[branch]
    t.weights[own] = t.branch_factors[own] * (t.branch_sums[own] - own_factor)
    branch, rest = locate(t.weights[:n_branches], point)
    for leaf in range(n_leaves):
        t.weights[leaf] = t.branch_factors[branch] * t.node_factors[leaf * n_branches + branch]
    return draw_index(t.weights[:n_leaves], rest) * n_branches + branch


@lean_inlined
def _resample(
    tree: Tree,
    t: Tables,
    priors: Priors,
    factor_sum: float,
    unit: int,
    old: int,
    uniform: float,
    readout: Floats,
) -> int:
    """Draw a unit's node, and move its words there."""
    width, branch = tree.words.shape[1], tree.branch[old]
    word = tree.words[unit, 0]

    # Lend the cache the factors with the unit taken out. Its own node is weighed apart.
    node_factor, counted = t.node_factors[old], t.branch_factors[branch]
    reduced = _branch_factor(t, priors, branch, -1.0)
    t.node_factors[old], t.branch_factors[branch] = 0.0, reduced
    branch_sum = t.branch_sums[branch]
    others = factor_sum - counted * branch_sum + reduced * (branch_sum - node_factor)

    if width == 1:
        start, smoothing = t.list_starts[word], t.smoothing
        end = start + t.list_sizes[word]
    else:
        start, end, stay, smoothing = _list_biterm(t, word, tree.words[unit, 1], old)
    listed, own_entry = _weigh_list(t, start, end, old)
    if width == 1:
        stay = t.entry_masses[own_entry] - 1 + smoothing
    in_leaf = t.leaf_counts[old] - 1 + priors.leaf[tree.leaf[old]]
    stay *= reduced * in_leaf * _inverse_normaliser(tree, t.node_totals[old] - width, old)
    point = uniform * (stay + listed + smoothing * others) - stay

    new = old
    if len(readout):
        for node in range(len(readout)):
            readout[node] = smoothing * t.branch_factors[tree.branch[node]] * t.node_factors[node]
        for entry in range(start, end):
            if t.entry_masses[entry] > 0:
                readout[t.entry_nodes[entry]] += t.weights[entry - start]
        readout[old] += stay
    elif point >= 0:
        if point < listed:
            entry = start + locate(t.weights[: end - start], point)[0]
            new = t.entry_nodes[entry]
        else:
            new = _draw_smoothing(t, priors, branch, node_factor, (point - listed) / smoothing)
        if width == 1 and point < listed:  # Both entries are at hand.
            _shift_mass(tree, t, word, own_entry, -1.0)
            _shift_mass(tree, t, word, entry, 1.0)
        else:
            for side in range(width):
                _count_word(tree, t, uint64(tree.words[unit, side]), old, -1.0)
                _count_word(tree, t, uint64(tree.words[unit, side]), new, 1.0)
    t.node_factors[old], t.branch_factors[branch] = node_factor, counted
    return new


@lean_kernel
def sweep(
    tree: Tree, t: Tables, nodes: NDArray, doc: int, first: int, uniforms: Floats, readout: Floats
) -> None:
    """Resample the units from `first`, which lies in `doc`, one for each uniform number."""
    unit, last = first, first + uint64(len(uniforms))
    while unit < last:
        _count_in_document(tree, t, nodes, doc, 1.0)
        priors = priors_of(tree, doc)
        factor_sum = _open_document(t, priors)
        while unit < min(last, tree.doc_starts[doc + ONE]):
            old, uniform = uint64(nodes[unit]), uniforms[unit - first]
            new = _resample(tree, t, priors, factor_sum, unit, old, uniform, readout)
            if new != old:
                nodes[unit] = new
                factor_sum += _count_unit(tree, t, priors, old, -1.0)
                factor_sum += _count_unit(tree, t, priors, new, 1.0)
            unit += ONE
        _count_in_document(tree, t, nodes, doc, -1.0)
        doc += ONE
