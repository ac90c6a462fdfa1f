"""New documents under fixed word distributions: their cell shares.

With φ fixed, documents are independent. Every document reads the same stream of random numbers
from its start, so its result depends on its own words and not on the batch that it came in.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

from opinionlab.inference.caching import CACHE
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Tree, as_tree, by_node

_inline = njit(error_model="numpy", forceinline=True, _nrt=False)
_kernel = njit(error_model="numpy", nogil=True, cache=CACHE)


class Counts(NamedTuple):
    """One document's counts and priors."""

    branch: Floats
    node: Floats
    branch_prior: Floats
    leaf_prior: Floats
    leaf_mass: float
    fixed_leaves: bool  # Under TSM the leaf shares are fixed too, and come with the likelihood.


def fold_in(
    problem: Problem,
    word_probs: Floats,
    *,
    n_sweeps: int,
    seed: int,
    sentiment_shares: Floats | None = None,
) -> Floats:
    """[doc, topic, sentiment] the posterior mean share of each document's units in each cell.

    A Gibbs chain for each document starts from a sequential draw and discards the first fifth of
    its sweeps. It averages each unit's conditional rather than its draw. A document with no units
    gets the prior mean.

    Args:
        problem: the new documents and their priors. Its word prior is not used.
        word_probs: [topic, sentiment, word] φ.
        n_sweeps: sweeps over each document.
        seed: of the random numbers.
        sentiment_shares: [topic, sentiment] the π that TSM's documents share.
    """
    if n_sweeps < 1:
        raise ValueError("Folding in needs at least one sweep.")
    tree = as_tree(problem)
    table, leaf_shares = by_node(problem, tree, word_probs, sentiment_shares)
    shares = _fold_in(tree, table, leaf_shares, n_sweeps, np.uint64(seed))
    return shares[:, tree.node].reshape(-1, problem.n_topics, problem.n_sentiments)


@_inline
def _uniform(seed: int, position: int) -> float:
    """Number `position` of the SplitMix64 stream, which can be read at any place."""
    bits = seed + uint64(position + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> uint64(31))) >> uint64(11)) * 2.0**-53


@njit(forceinline=True)  # It returns arrays, so it must count references to them.
def _document(tree: Tree, doc: int, branch_counts: Floats, node_counts: Floats) -> Counts:
    leaf_prior = tree.leaf_prior[min(doc, len(tree.leaf_prior) - 1)]
    branch_prior = tree.branch_prior[min(doc, len(tree.branch_prior) - 1)]
    leaf_mass = 0.0
    for prior in leaf_prior:
        leaf_mass += prior
    return Counts(
        branch_counts, node_counts, branch_prior, leaf_prior, leaf_mass, tree.shared_leaves
    )


@_inline
def _refresh(counts: Counts, leaf_shares: Floats, branch: int, factors: Floats) -> None:
    """Set the factors of a branch's nodes: the probability of each, times N_d + Σα."""
    n_branches, weight = (
        uint64(len(counts.branch)),
        counts.branch[branch] + counts.branch_prior[branch],
    )
    scale = weight / (counts.branch[branch] + counts.leaf_mass)
    for leaf in range(uint64(len(counts.leaf_prior))):
        node = leaf * n_branches + uint64(branch)
        if counts.fixed_leaves:
            factors[node] = weight * leaf_shares[node]
        else:
            factors[node] = scale * (counts.node[node] + counts.leaf_prior[leaf])


@_inline
def _count(
    tree: Tree, counts: Counts, leaf_shares: Floats, node: int, change: float, factors: Floats
) -> None:
    counts.branch[tree.branch[node]] += change
    counts.node[node] += change
    _refresh(counts, leaf_shares, tree.branch[node], factors)


@_inline
def _likelihood(tree: Tree, table: Floats, unit: int, out: Floats) -> None:
    out[:] = 1.0
    for word in tree.words[unit]:
        for node in range(len(out)):
            out[node] *= table[word, node]


@njit(error_model="numpy", forceinline=True, _nrt=False, fastmath={"reassoc"})
def _weigh(factors: Floats, likelihood: Floats, weights: Floats) -> float:
    total = 0.0
    for node in range(len(weights)):
        weights[node] = factors[node] * likelihood[node]
        total += weights[node]
    return total


@_inline
def _draw(weights: Floats, point: float) -> int:
    node, passed = 0, 0.0
    for i in range(len(weights) - 1):
        passed += weights[i]
        node += passed <= point
    return node


@_kernel
def _fold_in(tree: Tree, table: Floats, leaf_shares: Floats, n_sweeps: int, seed: int) -> Floats:
    n_nodes, n_branches = len(tree.branch), tree.branch_prior.shape[1]
    shares = np.zeros((len(tree.doc_starts) - 1, n_nodes))
    factors, weights, likelihood = np.empty((3, n_nodes))
    for doc in range(len(shares)):
        first, size = (
            int(tree.doc_starts[doc]),
            int(tree.doc_starts[doc + 1] - tree.doc_starts[doc]),
        )
        counts = _document(tree, doc, np.zeros(n_branches), np.zeros(n_nodes))
        nodes: NDArray[np.int64] = np.empty(size, np.int64)
        for branch in range(n_branches):
            _refresh(counts, leaf_shares, branch, factors)
        if size == 0:
            shares[doc] = factors
        for sweep in range(n_sweeps + 1):
            for i in range(size):
                if sweep:
                    _count(tree, counts, leaf_shares, nodes[i], -1.0, factors)
                _likelihood(tree, table, first + i, likelihood)
                total = _weigh(factors, likelihood, weights)
                if sweep > n_sweeps // 5:
                    for node in range(n_nodes):
                        shares[doc, node] += weights[node] * (1 / total)
                nodes[i] = _draw(weights, total * _uniform(seed, sweep * size + i))
                _count(tree, counts, leaf_shares, nodes[i], 1.0, factors)
        shares[doc] /= shares[doc].sum()
    return shares
