"""CVB0 (Asuncion et al. 2009): collapsed Gibbs' conditional, with expected counts for counts.

Each unit keeps a distribution over the cells, its responsibilities. In turn, a unit's are taken
out of the expected counts and replaced by the conditional of Eq. 23, which `factors` states.
"""

from collections.abc import Iterator

import numpy as np
from numba import uint64

from opinionlab.inference.compiled.decorators import fast_kernel, lean_inlined
from opinionlab.inference.compiled.draws import draw_index
from opinionlab.inference.ljst import map_em
from opinionlab.inference.ljst.factors import branch_factor, word_factor
from opinionlab.inference.ljst.matching import cell_order
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.ljst.tree import Priors, Tree, as_tree, priors_of
from opinionlab.inference.misfit import Misfit

State = dict[str, Floats]  # "responsibilities": [unit, cell]


def state_bytes(problem: Problem) -> int:
    """The memory that one copy of a chain's state takes."""
    return 8 * len(problem.words) * problem.n_cells


def init(problem: Problem, rng: np.random.Generator) -> State:
    """Start from the responsibilities at MAP-EM's starting point."""
    blocks = map_em.responsibilities(problem, map_em.init(problem, rng))
    return {"responsibilities": np.concatenate(list(blocks))}


def step(problem: Problem, state: State, rng: np.random.Generator | None = None) -> State:
    """Update every unit once, in order and in place."""
    responsibilities = _checked(problem, state)
    tree = as_tree(problem)
    _sweep(tree, np.tile(tree.word_prior, problem.n_topics), responsibilities)
    return {"responsibilities": responsibilities}


def draw(problem: Problem, state: State, rng: np.random.Generator) -> Ints:
    """[unit] cells drawn independently from the responsibilities."""
    return _draw(_checked(problem, state), rng.random(len(problem.words)))


def responsibilities(problem: Problem, state: State) -> Iterator[Floats]:
    """[unit, cell] the estimate itself, a block of units at a time."""
    return (_checked(problem, state)[units] for units in problem.blocks())


def renumber(problem: Problem, state: State, order: Ints) -> State:
    """The state with its topics in this order."""
    columns = cell_order(order, problem.n_sentiments)
    return {"responsibilities": state["responsibilities"].take(columns, axis=1)}


def _checked(problem: Problem, state: State) -> Floats:
    responsibilities = np.require(state["responsibilities"], np.float64, ["C", "W"])
    if responsibilities.shape != (len(problem.words), problem.n_cells):
        raise Misfit("The responsibilities must have a row a unit and a column a cell.")
    return responsibilities


@fast_kernel
def _sweep(tree: Tree, beta: Floats, responsibilities: Floats) -> None:
    """`beta` is [word, cell]. The counts are made afresh, so that rounding cannot build up."""
    words, n_cells, width = tree.words, len(tree.cell), tree.words.shape[1]
    word_counts, beta_mass = np.zeros_like(beta), beta.sum(axis=0)
    totals, in_doc, weights = np.zeros(n_cells), np.zeros(n_cells), np.zeros(n_cells)
    in_leaves = totals if tree.shared_leaves else in_doc
    for unit in range(len(words)):
        _count(totals, word_counts, words[unit], responsibilities[unit], 1.0)

    for doc in range(len(tree.doc_starts) - 1):
        priors, units = priors_of(tree, doc), range(tree.doc_starts[doc], tree.doc_starts[doc + 1])
        in_doc[:] = 0.0
        for unit in units:
            _add(in_doc, responsibilities[unit], 1.0)
        for unit in units:
            own, p, q = responsibilities[unit], words[unit, 0], words[unit, -1]
            _add(in_doc, own, -1.0)
            _count(totals, word_counts, words[unit], own, -1.0)
            _document_factors(tree.cell, priors, in_doc, in_leaves, weights)
            total, repeat = 0.0, 1.0 * (p == q)
            for cell in range(n_cells):
                first = word_counts[p, cell] + beta[p, cell]
                last = word_counts[q, cell] + beta[q, cell]
                n_words = width * totals[cell]
                weights[cell] *= word_factor(width, first, last, repeat, n_words, beta_mass[cell])
                total += weights[cell]
            scale = 1 / total
            for cell in range(n_cells):
                own[cell] = weights[cell] * scale
            _add(in_doc, own, 1.0)
            _count(totals, word_counts, words[unit], own, 1.0)


@lean_inlined
def _add(counts: Floats, responsibilities: Floats, times: float) -> None:
    for cell in range(len(counts)):
        counts[cell] = max(counts[cell] + times * responsibilities[cell], 0.0)  # Against rounding.


@lean_inlined
def _count(totals: Floats, word_counts: Floats, words: Ints, own: Floats, times: float) -> None:
    """Add a unit's responsibilities to the counts of the corpus."""
    _add(totals, own, times)
    for side in range(len(words)):
        _add(word_counts[words[side]], own, times)


@lean_inlined
def _document_factors(
    cells: Ints, priors: Priors, in_doc: Floats, in_leaves: Floats, out: Floats
) -> None:
    """Fill `out` [cell]. `cells` has each node's, and `in_leaves` the counts that leaves go by."""
    n_branches, n_leaves = uint64(len(priors.branch)), uint64(len(priors.leaf))
    for branch in range(n_branches):
        in_branch = leaf_total = 0.0
        for leaf in range(n_leaves):
            cell = cells[leaf * n_branches + branch]
            in_branch += in_doc[cell]
            leaf_total += in_leaves[cell]
        factor = branch_factor(in_branch, priors.branch[branch], leaf_total, priors.leaf_mass)
        for leaf in range(n_leaves):
            cell = cells[leaf * n_branches + branch]
            out[cell] = factor * (in_leaves[cell] + priors.leaf[leaf])


@fast_kernel
def _draw(responsibilities: Floats, uniforms: Floats) -> Ints:
    cells = np.empty(len(uniforms), np.uint16)
    for unit in range(len(uniforms)):
        cells[unit] = draw_index(responsibilities[unit], uniforms[unit])
    return cells
