"""log p(words | φ) of new documents, by a resample-move particle filter (Gilks and Berzuini 2001).

A particle is a node for each unit read so far. The next unit multiplies a particle's weight by its
predictive probability there, and the mean of those factors estimates p(unit | earlier units). Left
at that, the particles of a long text stay with the topics that its first words suggested. So the
units are read in random order, which the model cannot tell from their own, and after each one some
earlier ones are drawn anew by Gibbs.

Arrays have the particles on their last axis, so that one vector instruction serves several.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import fast_kernel
from opinionlab.inference.compiled.draws import draw_columns
from opinionlab.inference.ljst.factors import branch_factor
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.ljst.tree import Tree, as_tree, by_node, priors_of

# Unit i is followed by 1 + i // MOVE_EVERY moves, since one matters less the more units there are.
MOVE_EVERY, MAX_MOVES = 16, 12
TASK_DRAWS = 2**18  # Units times particles that a thread takes at a time.
# The error falls about as 1 / particles, so a third of the last change is what remains of it.
SETTLED = 0.006
FIRST_PARTICLES, MAX_PARTICLES = (32, 4096), 2**14

Singles = NDArray[np.float32]  # Their rounding is far below the filter's own error.


class Particles(NamedTuple):
    """One document's particles, and the priors that they share."""

    nodes: NDArray[np.uint16]  # [unit, particle]
    branch_counts: Singles  # [branch, particle] N_dj
    leaf_counts: Singles  # [node, particle] N_djk, or zeros where the leaf shares are fixed
    branch_prior: Singles  # [branch] α
    leaf_prior: Singles  # [node] γ, or the fixed shares
    leaf_mass: np.float32  # Σγ, or 1
    leaf_step: np.float32  # What a unit adds to its leaf: 1, or 0.
    leaf_sums: Singles  # [branch, particle] Σ (N_djk + γ) φ for the unit at hand
    running: Singles  # [branch, particle] the running sums of the branches' weights


def log_evidence(
    problem: Problem,
    word_probs: Floats,
    *,
    n_particles: int,
    seed: int | Sequence[int],
    sentiment_shares: Floats | None = None,
    n_jobs: int | None = 1,
) -> Floats:
    """[doc] log p(words | φ). The arguments are those of `fold_in`; `n_jobs` changes no result.

    The estimate of the evidence itself is unbiased, so its logarithm errs low, by less with more
    particles.
    """
    if n_particles < 1:
        raise ValueError("The evidence needs at least one particle.")
    tree = as_tree(problem)
    table, leaf_shares = by_node(problem, tree, word_probs, sentiment_shares)
    cuts = np.flatnonzero(np.diff(problem.doc_starts[:-1] * n_particles // TASK_DRAWS)) + 1
    parts = np.split(np.arange(problem.n_docs), cuts)
    tasks = (
        delayed(_filter)(tree, table, leaf_shares, docs, n_particles, rng)
        for docs, rng in zip(parts, np.random.default_rng(seed).spawn(len(parts)), strict=True)
    )
    return np.concatenate(Parallel(n_jobs if len(cuts) else 1, require="sharedmem")(tasks))


def settled_perplexity(evidence: Callable[[int], float], n_units: int) -> float:
    """Perplexity from ``evidence(n_particles)``, with four times the particles until it settles.

    Few units start with many particles, since their errors do not average out.
    """
    n_particles = int(np.clip(TASK_DRAWS // n_units, *FIRST_PARTICLES))
    before, after = -np.inf, evidence(n_particles) / n_units
    while abs(after - before) > SETTLED and 4 * n_particles <= MAX_PARTICLES:
        n_particles *= 4
        before, after = after, evidence(n_particles) / n_units
    return math.exp(-after)


@fast_kernel
def _filter(
    tree: Tree,
    table: Floats,
    leaf_shares: Floats,
    docs: NDArray[np.intp],
    n_particles: int,
    rng: np.random.Generator,
) -> Floats:
    evidence, likelihood = np.zeros(len(docs)), np.empty(len(tree.branch), np.float32)
    for place, doc in enumerate(docs):
        words = tree.words[tree.doc_starts[doc] : tree.doc_starts[doc + 1]]
        order = np.argsort(rng.random(len(words)))
        p = _particles(tree, leaf_shares, doc, len(words), n_particles)
        weights = np.full(n_particles, 1 / n_particles)
        for unit in range(len(words)):
            scale = _likelihood(table, words[order[unit]], likelihood)
            _weigh(p, likelihood)
            weights *= p.running[-1]
            total = weights.sum()
            evidence[place] += math.log(total * scale / (unit + p.branch_prior.sum()))
            weights /= total
            if n_particles * (weights * weights).sum() > 2:  # Under half of them still count.
                _resample(p, unit, weights, rng.random())
                _weigh(p, likelihood)
            _draw(p, unit, likelihood, rng)
            for _ in range(min(1 + unit // MOVE_EVERY, MAX_MOVES) if unit + 1 < len(words) else 0):
                earlier = int(rng.random() * (unit + 1))
                _count(tree, p, earlier, np.float32(-1))
                _likelihood(table, words[order[earlier]], likelihood)
                _weigh(p, likelihood)
                _draw(p, earlier, likelihood, rng)
    return evidence


@fast_kernel
def _particles(tree: Tree, leaf_shares: Floats, doc: int, n_units: int, size: int) -> Particles:
    priors, fixed = priors_of(tree, doc), tree.shared_leaves
    by_branch = np.zeros((3, len(priors.branch), size), np.float32)
    return Particles(
        np.zeros((n_units, size), np.uint16),
        by_branch[0],
        np.zeros((len(tree.branch), size), np.float32),
        priors.branch.astype(np.float32),
        (leaf_shares if fixed else priors.leaf[tree.leaf]).astype(np.float32),
        np.float32(1 if fixed else priors.leaf_mass),
        np.float32(not fixed),
        by_branch[1],
        by_branch[2],
    )


@fast_kernel
def _likelihood(table: Floats, words: NDArray[np.uint32], out: Singles) -> float:
    """Fill `out` [node] with the unit's probabilities over their largest, and return that."""
    first, last, largest = table[words[0]], table[words[-1]], 0.0
    for node in range(len(out)):
        largest = max(largest, first[node] * (last[node] if len(words) == 2 else 1.0))
    for node in range(len(out)):
        out[node] = first[node] * (last[node] if len(words) == 2 else 1.0) / largest
    return largest


@fast_kernel
def _weigh(p: Particles, likelihood: Singles) -> None:
    """Eq. 23 at fixed φ, summed over each branch: its branch factor times Σ (N_djk + γ) φ."""
    n_branches, size = p.running.shape
    for branch in range(n_branches):
        sums, counts, running = p.leaf_sums[branch], p.branch_counts[branch], p.running[branch]
        sums[:] = 0
        for node in range(branch, len(likelihood), n_branches):
            leaves, prior, word = p.leaf_counts[node], p.leaf_prior[node], likelihood[node]
            for i in range(size):
                sums[i] += (leaves[i] + prior) * word
        prior, before = p.branch_prior[branch], p.running[branch - 1]
        for i in range(size):
            leaf_total = p.leaf_step * counts[i]
            weight = sums[i] * branch_factor(counts[i], prior, leaf_total, p.leaf_mass)
            running[i] = weight + before[i] if branch else weight


@fast_kernel
def _draw(p: Particles, unit: int, likelihood: Singles, rng: np.random.Generator) -> None:
    """Draw each particle's branch and then its leaf, from what `_weigh` left, and count them."""
    n_branches, size = p.running.shape
    points, branches = np.empty(size, np.float32), np.zeros(size, np.uint32)
    for i in range(size):
        points[i] = rng.random() * p.running[-1, i]
    draw_columns(p.running, points, branches)
    stride, n_leaves = np.uint64(n_branches), len(likelihood) // n_branches
    for i in range(np.uint64(size)):
        node = leaf = branch = np.uint64(branches[i])
        point = np.float32(rng.random()) * p.leaf_sums[branch, i]
        for _ in range(n_leaves - 1):
            point -= (p.leaf_counts[leaf, i] + p.leaf_prior[leaf]) * likelihood[leaf]
            node += stride * np.uint64(point >= 0)
            leaf += stride
        p.nodes[unit, i] = node
        p.branch_counts[branch, i] += np.float32(1)
        p.leaf_counts[node, i] += p.leaf_step


@fast_kernel
def _count(tree: Tree, p: Particles, unit: int, change: np.float32) -> None:
    for i, node in enumerate(p.nodes[unit]):
        p.branch_counts[tree.branch[node], i] += change
        p.leaf_counts[node, i] += change * p.leaf_step


@fast_kernel
def _resample(p: Particles, n_units: int, weights: Floats, uniform: float) -> None:
    """Replace the particles by a systematic sample of themselves, with equal weights."""
    size = len(weights)
    parents = np.searchsorted(weights.cumsum()[:-1], (uniform + np.arange(size)) / size)
    _inherit(p.nodes[:n_units], parents)
    _inherit(p.branch_counts, parents)
    _inherit(p.leaf_counts, parents)
    weights[:] = 1 / size


@fast_kernel
def _inherit(rows: NDArray, parents: NDArray[np.intp]) -> None:
    for row in rows:
        old = row.copy()
        for i, parent in enumerate(parents):
            row[i] = old[parent]
