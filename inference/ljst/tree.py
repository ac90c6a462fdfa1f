"""LJST, JST and TSM as one model: a document picks a branch, then a leaf of that branch.

The kernels are written for this tree alone. Under LJST and TSM a branch is a topic and a leaf a
sentiment; under JST it is the other way round. A *node* is a cell in the kernels' own order,
``leaf * n_branches + branch``, which puts the loops over branches on adjacent memory.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import inlined
from opinionlab.inference.ljst.problem import Floats, Problem


class Tree(NamedTuple):
    """A checked problem as the kernels read it. Unsigned indices spare them a test for wrap-around.

    Attributes:
        words: [unit, 1 or 2].
        doc_starts: [doc + 1].
        branch_prior: [doc or 1, branch].
        leaf_prior: [doc or 1, leaf].
        shared_leaves: whether all documents share each branch's leaf shares, as under TSM.
        branch: [node] its branch.
        leaf: [node] its leaf.
        sentiment: [node] its sentiment level.
        cell: [node] its cell.
        node: [cell] its node.
        word_prior: [word, sentiment].
        word_prior_mass: [node] the sum of its word prior over the vocabulary, V·β.
    """

    words: NDArray[np.uint32]
    doc_starts: NDArray[np.uint64]
    branch_prior: Floats
    leaf_prior: Floats
    shared_leaves: bool
    branch: NDArray[np.uint16]
    leaf: NDArray[np.uint16]
    sentiment: NDArray[np.uint16]
    cell: NDArray[np.uint16]
    node: NDArray[np.uint16]
    word_prior: Floats
    word_prior_mass: Floats


_TREES: WeakKeyDictionary[Problem, Tree] = WeakKeyDictionary()


class Priors(NamedTuple):
    """The priors of one document."""

    branch: Floats
    leaf: Floats
    leaf_mass: float  # The sum of the leaf prior.


@inlined
def priors_of(tree: Tree, doc: int) -> Priors:
    """A document's rows of the priors, or the row that all documents share."""
    branch = tree.branch_prior[min(uint64(doc), uint64(len(tree.branch_prior) - 1))]
    leaf = tree.leaf_prior[min(uint64(doc), uint64(len(tree.leaf_prior) - 1))]
    leaf_mass = 0.0
    for entry in range(len(leaf)):
        leaf_mass += leaf[entry]
    return Priors(branch, leaf, leaf_mass)


def as_tree(problem: Problem) -> Tree:
    """View a problem as a tree."""
    if problem not in _TREES:
        _TREES[problem] = _tree(problem)
    return _TREES[problem]


def _tree(problem: Problem) -> Tree:
    cells = np.arange(problem.n_cells).reshape(problem.n_topics, problem.n_sentiments)
    branch_prior, leaf_prior = problem.topic_prior[None], problem.sentiment_prior
    if problem.structure == "jst":
        branch_prior, leaf_prior, cells = leaf_prior, branch_prior, cells.T
    cell = cells.T.ravel().astype(np.uint16)
    leaf, branch = np.divmod(np.arange(problem.n_cells, dtype=np.uint16), len(cells))
    sentiment = cell % problem.n_sentiments
    return Tree(
        words=problem.words.view(np.uint32),
        doc_starts=problem.doc_starts.view(np.uint64),
        branch_prior=branch_prior,
        leaf_prior=leaf_prior,
        shared_leaves=problem.structure == "tsm",
        branch=branch,
        leaf=leaf,
        sentiment=sentiment,
        cell=cell,
        node=np.argsort(cell).astype(np.uint16),
        word_prior=np.ascontiguousarray(problem.word_prior.T),
        word_prior_mass=problem.word_prior.sum(axis=1)[sentiment],
    )


def by_node(
    problem: Problem, tree: Tree, word_probs: Floats, sentiment_shares: Floats | None
) -> tuple[Floats, Floats]:
    """[word, node] φ, and [node] the fixed leaf shares, or ones where they are not fixed."""
    shape = (problem.n_topics, problem.n_sentiments)
    if np.shape(word_probs) != (*shape, problem.n_words):
        raise ValueError(f"word_probs must have the shape {(*shape, problem.n_words)}.")
    if tree.shared_leaves and np.asarray(sentiment_shares).shape != shape:
        raise ValueError(f"TSM needs sentiment_shares of the shape {shape}.")
    leaf_shares = np.ravel(sentiment_shares if tree.shared_leaves else np.ones(shape))  # type: ignore[arg-type]
    by_word = np.asarray(word_probs, np.float64).reshape(problem.n_cells, -1).T
    table = np.ascontiguousarray(by_word.take(tree.cell, axis=1))
    return table, leaf_shares[tree.cell].astype(np.float64)
