"""Topics from which words meet in the same texts, without sampling.

Under a topic model, two words of a text are p and q with chance Σ_jj′ φ_jp E[θ_j θ_j′] φ_j′q.
Texts hold few topics each, so that is nearly H Hᵀ, with a non-negative column of H for each topic.
The T leading eigenvectors give H up to a rotation, and the search is for the rotation that leaves
least below zero.

Counts are divided by the square root of their word's frequency, which evens out their noise.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from opinionlab.inference.ljst.problem import Floats

RARE = 40  # Added to each word's frequency, so that a chance meeting of rare words makes no topic.
SPARE_VECTORS, KRYLOV_DEPTH = 6, 10
N_ITERATIONS, N_POLISHING, SETTLED = 40, 200, 1e-3
BATCH_NUMBERS = 2**16  # Of the starts that are rotated at once, so that they stay in the cache.


class Meetings(NamedTuple):
    """The matrix ``textsᵀ texts − diag(own) − apartᵀ apart`` of how often two words meet.

    Attributes:
        texts: [text, word] scaled and weighted, so that each word of a text counts once.
        own: [word] what each word's meeting itself adds.
        apart: [any, word] what the labels alone explain.
        roots: [word] by which the counts were divided.
    """

    texts: sparse.csr_array
    own: Floats
    apart: Floats
    roots: Floats

    def times(self, vectors: Floats) -> Floats:
        """[word, any] its product with [word, any] vectors."""
        whole = self.texts.T @ (self.texts @ vectors) - self.own[:, None] * vectors
        return whole - self.apart.T @ (self.apart @ vectors)


def meetings(holds: sparse.csr_array, weights: Floats, levels: Floats | None = None) -> Meetings:
    """From [text, word] counts, and [text] how much each text counts.

    Given each text's expected [text, level] shares, what sets the levels apart is taken out, or
    else the strongest topics would be sentiments.
    """
    lengths = holds.sum(axis=1)
    weights = weights * (lengths > 1)
    roots = np.sqrt(holds.T @ weights + RARE)
    rows = np.sqrt(weights / np.maximum(lengths - 1, 1))
    texts = sparse.csr_array(holds * rows[:, None] / roots)
    apart = np.zeros((0, holds.shape[1]))
    if levels is not None and weights.any():
        sizes = rows * lengths
        spread = (levels - np.average(levels, axis=0, weights=sizes**2)) * sizes[:, None]
        directions, scales, _ = np.linalg.svd(spread, full_matrices=False)
        apart = (texts.T @ directions[:, scales > 1e-6 * np.linalg.norm(sizes)]).T
    return Meetings(texts, texts.power(2).sum(axis=0), apart, roots)


def factorise(met: Meetings, n_topics: int, n_starts: int, rng: np.random.Generator) -> Floats:
    """[topic, word] expected counts, from the best of so many random starts."""
    basis = _leading(met, n_topics, rng)
    starts = np.linalg.qr(rng.normal(size=(n_starts, n_topics, n_topics)))[0]
    parts = np.array_split(starts, -(-n_starts * basis.size // BATCH_NUMBERS))
    rotations = np.concatenate([_rotate(basis, part, N_ITERATIONS) for part in parts if len(part)])
    finalists = _rotate(basis, _best_first(basis, rotations)[: -(-n_starts // 8)], N_POLISHING)
    topics = np.maximum(_best_first(basis, finalists)[0] @ basis, 0) * met.roots
    return topics * topics.sum(axis=1, keepdims=True)


def _leading(met: Meetings, n_vectors: int, rng: np.random.Generator) -> Floats:
    """[vector, word] the leading eigenvectors, times their values' roots, by block Krylov steps."""
    blocks = [rng.normal(size=(len(met.own), n_vectors + SPARE_VECTORS))]
    for _ in range(min(KRYLOV_DEPTH, -(-len(met.own) // blocks[0].shape[1]))):
        block = met.times(blocks[-1])
        for earlier in blocks[1:]:
            block -= earlier @ (earlier.T @ block)
        blocks.append(np.linalg.qr(block)[0])
    space = np.linalg.qr(np.hstack(blocks[1:]))[0]
    values, vectors = np.linalg.eigh(space.T @ met.times(space))
    leading = space @ vectors[:, -n_vectors:] * np.sqrt(values[-n_vectors:].clip(0))
    return np.ascontiguousarray(leading.T)


def _rotate(basis: Floats, rotations: Floats, n_iterations: int) -> Floats:
    """For each start, by turns cut off what is negative and rotate towards what is left."""
    for _ in range(n_iterations):
        topics = (rotations.reshape(-1, len(basis)) @ basis).clip(0)
        left, _, right = np.linalg.svd((topics @ basis.T).reshape(rotations.shape))
        earlier, rotations = rotations, left @ right
        if np.abs(rotations - earlier).max() < SETTLED:
            break
    return rotations


def _best_first(basis: Floats, rotations: Floats) -> Floats:
    losses = [np.square(np.minimum(rotation @ basis, 0)).sum() for rotation in rotations]
    return rotations[np.argsort(losses, kind="stable")]
