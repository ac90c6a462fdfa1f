"""The collapsed log joint, log p(w, z, l): the product of Eqs. 17, 18 and 19.

Each ratio of Gamma functions there is a rising factorial, a (a + 1) … (a + n − 1), so the joint
is a product with a few factors for each unit. That needs no Gamma function and no table of counts.
Eq. 18's normaliser is taken for each document, not raised to the power D × T.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from opinionlab.inference.compiled.decorators import inlined, kernel
from opinionlab.inference.ljst.factors import document_factor
from opinionlab.inference.ljst.problem import Ints, Problem
from opinionlab.inference.ljst.tally import looked_up, totals
from opinionlab.inference.ljst.tree import Tree, as_tree, priors_of

_SAFE = 1e100  # A running product moves into its logarithm once it is this far from 1.


def log_joint(problem: Problem, cells: Ints) -> float:
    """log p(words, cells), with θ, π and φ integrated out."""
    tree = as_tree(problem)
    nodes = looked_up(tree.node, problem.checked_cells(cells))
    n_words = totals(nodes, problem.n_cells) * problem.words.shape[1]
    normaliser = gammaln(n_words + tree.word_prior_mass) - gammaln(tree.word_prior_mass)
    words = _log_word_numerators(tree, nodes, *problem.by_word) - normaliser.sum()
    return float(_log_documents(tree, nodes) + words)


@inlined
def _times(product: float, logarithm: float, factor: float) -> tuple[float, float]:
    product *= factor
    if 1 / _SAFE < product < _SAFE:
        return product, logarithm
    return 1.0, logarithm + math.log(product)


@kernel
def _log_documents(tree: Tree, nodes: NDArray[np.uint16]) -> float:
    """Eqs. 17 and 18: each unit's document factor, normalised, given the units before it."""
    branch_counts, leaf_totals = np.zeros((2, tree.branch_prior.shape[1]))
    leaf_counts = np.zeros(len(tree.branch))
    product, logarithm = 1.0, 0.0
    for doc in range(len(tree.doc_starts) - 1):
        branch_prior, leaf_prior, leaf_mass = priors_of(tree, doc)
        seen = branch_prior.sum()
        members = nodes[tree.doc_starts[doc] : tree.doc_starts[doc + 1]]
        for node in members:
            branch = tree.branch[node]
            in_branch, alpha = branch_counts[branch], branch_prior[branch]
            in_leaf, gamma = leaf_counts[node], leaf_prior[tree.leaf[node]]
            leaf_total = leaf_totals[branch]
            factor = document_factor(in_branch, alpha, in_leaf, gamma, leaf_total, leaf_mass, seen)
            product, logarithm = _times(product, logarithm, factor)
            branch_counts[branch] += 1
            leaf_totals[branch] += 1
            leaf_counts[node] += 1
            seen += 1
        for node in members:
            branch_counts[tree.branch[node]] = 0
            if not tree.shared_leaves:
                leaf_counts[node] = leaf_totals[tree.branch[node]] = 0
    return logarithm + math.log(product)


@kernel
def _log_word_numerators(tree: Tree, nodes: NDArray[np.uint16], units: Ints, starts: Ints) -> float:
    """Π Γ(N_jkw + β) / Γ(β), from Eq. 19."""
    counts, counted_for = np.zeros(len(tree.branch)), np.full(len(tree.branch), -1)
    product, logarithm = 1.0, 0.0
    for word in range(len(starts) - 1):
        for i in range(starts[word], starts[word + 1]):
            node = nodes[units[i]]
            count = counts[node] * (counted_for[node] == word)
            factor = count + tree.word_prior[word, tree.sentiment[node]]
            product, logarithm = _times(product, logarithm, factor)
            counts[node], counted_for[node] = count + 1, word
    return logarithm + math.log(product)
