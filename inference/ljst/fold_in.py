"""New documents under fixed word distributions: their cell shares.

With φ fixed, documents are independent, and φ takes the place of the word factor in Eq. 23. Every
document reads the same stream of random numbers from its start, so its result depends on its own
words and not on the batch that it came in.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from opinionlab.inference.compiled.decorators import fast_kernel, lean_inlined
from opinionlab.inference.compiled.draws import draw_index, uniform_at
from opinionlab.inference.ljst.factors import branch_factor, weigh_at_fixed_words
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Priors, Tree, as_tree, by_node, priors_of


class Document(NamedTuple):
    """One document's priors and counts, and the factors that follow from them."""

    priors: Priors
    leaf_shares: Floats  # [node] Under TSM they are fixed, as φ is.
    in_branch: Floats  # [branch] N_dj
    in_leaf: Floats  # [node] N_djk
    factors: Floats  # [node] the document factor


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
    return shares.take(tree.node, axis=1).reshape(-1, problem.n_topics, problem.n_sentiments)


@fast_kernel
def _fold_in(tree: Tree, table: Floats, leaf_shares: Floats, n_sweeps: int, seed: int) -> Floats:
    n_nodes, n_branches = len(tree.branch), tree.branch_prior.shape[1]
    shares = np.zeros((len(tree.doc_starts) - 1, n_nodes))
    factors, weights = np.empty(n_nodes), np.empty(n_nodes)
    for doc in range(len(shares)):
        words = tree.words[tree.doc_starts[doc] : tree.doc_starts[doc + 1]]
        in_branch, in_leaf = np.zeros(n_branches), np.zeros(n_nodes)
        document = Document(priors_of(tree, doc), leaf_shares, in_branch, in_leaf, factors)
        nodes = np.empty(len(words), np.uint64)
        for branch in range(n_branches):
            _refresh(tree, document, branch)
        if not len(words):
            shares[doc] = factors
        for sweep in range(n_sweeps + 1):
            for unit in range(len(words)):
                if sweep:
                    _count(tree, document, nodes[unit], -1.0)
                total = weigh_at_fixed_words(factors, table, words[unit], weights)
                if sweep > n_sweeps // 5:
                    for node in range(n_nodes):
                        shares[doc, node] += weights[node] * (1 / total)
                point = total * uniform_at(seed, sweep * len(words) + unit)
                nodes[unit] = draw_index(weights, point)
                _count(tree, document, nodes[unit], 1.0)
        shares[doc] /= shares[doc].sum()
    return shares


@lean_inlined
def _count(tree: Tree, document: Document, node: int, change: float) -> None:
    document.in_branch[tree.branch[node]] += change
    document.in_leaf[node] += change
    _refresh(tree, document, tree.branch[node])


@lean_inlined
def _refresh(tree: Tree, document: Document, branch: int) -> None:
    """Set the factors of a branch's nodes."""
    priors = document.priors
    in_branch, branch_prior = document.in_branch[branch], priors.branch[branch]
    factor = branch_factor(in_branch, branch_prior, in_branch, priors.leaf_mass)
    for leaf in range(uint64(len(priors.leaf))):
        node = leaf * uint64(len(priors.branch)) + uint64(branch)
        if tree.shared_leaves:
            document.factors[node] = (in_branch + branch_prior) * document.leaf_shares[node]
        else:
            document.factors[node] = factor * (document.in_leaf[node] + priors.leaf[leaf])
