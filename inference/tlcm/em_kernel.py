"""The compiled pass over the data that EM and the likelihood share.

With a = P(y_u | u), b = P(y_p | p) and Φ_w = P(w | y_u, y_p), Eq. 5 is P(w | u, p) = aᵀ Φ_w b. Each
expected count of Eqs. 15–17 is a parameter times the log-likelihood's gradient there, so no
posterior is formed. The pairs of one word and item share Φ_w b and, once their a / P(w | u, p) are
summed, both other products; a tile of such groups makes each product one small matrix product.
"""

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import fast_kernel
from opinionlab.inference.tlcm.pairs import Pairs

Floats = NDArray[np.float64]

TILE = 48  # Groups at a time: at K=25, L=16 their four work arrays fit in the first-level cache.


@fast_kernel
def accumulate(
    pairs: Pairs,
    block: int,
    noisy_users: Floats,
    noisy_items: Floats,
    word_probs: Floats,
    word_counts: Floats | None,
) -> tuple[Floats, Floats, Floats]:
    """Go through one block of words, and fill its part of ``word_counts`` [word, K, L].

    Returns P(w | u, p) for the block's pairs, and its gradients for a [user, K] and b [item, L].
    Without ``word_counts`` only the first is of use.
    """
    n_user_classes, n_item_classes = word_probs.shape[1:]
    first_word, last_word = pairs.block_starts[block], pairs.block_starts[block + 1]
    first_pair = pairs.group_starts[pairs.word_starts[first_word]]
    probs = np.empty(pairs.group_starts[pairs.word_starts[last_word]] - first_pair)
    user_gradient, item_gradient = np.zeros_like(noisy_users), np.zeros_like(noisy_items)
    item_rows, item_pull = np.empty((TILE, n_item_classes)), np.empty((TILE, n_item_classes))
    given_user, weights = np.empty((TILE, n_user_classes)), np.empty((TILE, n_user_classes))
    word_gradient = np.empty((n_user_classes, n_item_classes))
    users, counts, group_starts = pairs.users, pairs.counts, pairs.group_starts
    for word in range(first_word, last_word):
        table = word_probs[word]
        if word_counts is not None:
            word_counts[word] = 0.0
        for tile in range(pairs.word_starts[word], pairs.word_starts[word + 1], TILE):
            size = min(TILE, pairs.word_starts[word + 1] - tile)
            items = pairs.group_items[tile : tile + size]
            _gather(noisy_items, items, item_rows)
            np.dot(item_rows[:size], table.T, given_user[:size])
            weights[:size] = 0.0
            for row in range(size):
                for pair in range(group_starts[tile + row], group_starts[tile + row + 1]):
                    user = np.uint32(users[pair])
                    prob = 0.0
                    for k in range(n_user_classes):
                        prob += noisy_users[user, k] * given_user[row, k]
                    probs[pair - first_pair] = prob
                    if word_counts is not None:
                        weight = counts[pair] / prob
                        for k in range(n_user_classes):
                            user_gradient[user, k] += weight * given_user[row, k]
                            weights[row, k] += weight * noisy_users[user, k]
            if word_counts is not None:
                np.dot(weights[:size], table, item_pull[:size])
                _scatter(item_pull, items, item_gradient)
                np.dot(weights[:size].T, item_rows[:size], word_gradient)
                _add_product(table.ravel(), word_gradient.ravel(), word_counts[word].ravel())
    return probs, user_gradient, item_gradient


@fast_kernel
def _gather(source: Floats, rows: NDArray[np.integer], out: Floats) -> None:
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        for column in range(source.shape[1]):
            out[i, column] = source[row, column]


@fast_kernel
def _scatter(source: Floats, rows: NDArray[np.integer], out: Floats) -> None:
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        for column in range(source.shape[1]):
            out[row, column] += source[i, column]


@fast_kernel
def _add_product(left: Floats, right: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] += left[i] * right[i]


@fast_kernel
def add_prior(counts: Floats, prior: Floats, floor: float) -> Floats:
    """Add ``prior`` [word] to ``counts`` [word, cell] in place, and return each cell's total."""
    totals = np.zeros(counts.shape[1])
    for word in range(len(counts)):
        row, concentration = counts[word], prior[word]
        for cell in range(len(row)):
            row[cell] = max(row[cell] + concentration, floor)
            totals[cell] += row[cell]
    return totals


@fast_kernel
def rescale(counts: Floats, scale: Floats) -> None:
    """Multiply ``counts`` [word, cell] by ``scale`` [cell] in place."""
    for word in range(len(counts)):
        row = counts[word]
        for cell in range(len(row)):
            row[cell] *= scale[cell]


@fast_kernel
def repeat_change(earlier: Floats, later: Floats, max_factor: float, out: Floats) -> None:
    """Fill ``out`` with ``later`` times its ratio to ``earlier``, held within ``max_factor``."""
    old, new, flat = earlier.ravel(), later.ravel(), out.ravel()
    for i in range(len(flat)):
        flat[i] = new[i] * min(max(new[i] / old[i], 1 / max_factor), max_factor)
