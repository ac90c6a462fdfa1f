"""Our start: the best of many clusterings of each side, laid out on its grid.

Items are clustered by their words. Users are clustered by how their words depart from what others
write about the same items, or else their classes would be kinds of product too.
"""

from collections.abc import Callable

import numpy as np

from opinionlab.inference.recurrence import to_unit_length
from opinionlab.inference.tlcm.departures import departures
from opinionlab.inference.tlcm.layout import places
from opinionlab.inference.tlcm.problem import Floats, Grid, Ints, Reviews
from opinionlab.inference.tlcm.start import som_start, word_profiles

MAX_CLASSES = 100  # The layout takes time as their fourth power.
MAX_MEMBERS = 2000  # Those with the most words are clustered, and the others join the nearest.
N_STARTS = (12, 64)  # Of the users' clusterings and of the items', at up to 25 classes.
N_USER_VECTORS, SPARE_VECTORS, N_POWER_STEPS, N_STEPS, N_CANDIDATES = 8, 10, 15, 30, 4
Product = Callable[[Floats], Floats]


def search_start(
    reviews: Reviews, user_grid: Grid, item_grid: Grid, rng: np.random.Generator, effort: float = 1
) -> tuple[Ints, Ints]:
    """Each user's and each item's node. Larger grids get `som_start`."""
    grids = user_grid, item_grid
    if max(map(np.prod, grids)) > MAX_CLASSES:
        return som_start(reviews, *grids, rng)
    vectors = _user_vectors(reviews, rng), _item_vectors(reviews, int(np.prod(item_grid)), rng)
    nodes = []
    for own, owners, grid, most in zip(
        vectors, (reviews.users, reviews.items), grids, N_STARTS, strict=True
    ):
        own, n_classes = to_unit_length(own), grid[0] * grid[1]
        n_starts = max(int(most * effort * min(25 / n_classes, 1) ** 2), 1)
        heavy = np.argsort(-np.bincount(owners, reviews.lengths), kind="stable")[:MAX_MEMBERS]
        likeness = own @ _centres(own[heavy], n_classes, n_starts, rng).T
        nodes.append(places(likeness, grid, 3 * n_starts, rng)[likeness.argmax(axis=1)])
    return nodes[0], nodes[1]


def _item_vectors(reviews: Reviews, n_vectors: int, rng: np.random.Generator) -> Floats:
    """The first singular vector is what all items share."""
    profiles = word_profiles(reviews, reviews.items, reviews.n_items)
    found = _leading(profiles.dot, profiles.T.dot, reviews.n_words, n_vectors + 1, rng)
    return found[:, min(1, found.shape[1] - 1) :]


def _user_vectors(reviews: Reviews, rng: np.random.Generator) -> Floats:
    gaps = departures(reviews, 0)
    rows = 1 / np.sqrt(gaps.observed.sum(axis=1) + 1)[:, None]
    columns = 1 / np.sqrt(gaps.observed.sum(axis=0) + 1)[:, None]

    def transposed(weights: Floats) -> Floats:
        weights = (rows * weights).T
        return columns * (weights @ gaps.observed - gaps.expected(weights)).T

    def times(weights: Floats) -> Floats:
        return rows * gaps.excess(columns * weights)

    return _leading(times, transposed, reviews.n_words, N_USER_VECTORS, rng)


def _leading(
    times: Product, transposed: Product, n_words: int, n_vectors: int, rng: np.random.Generator
) -> Floats:
    """[member, vector] the rows of a [member, word] matrix along its leading singular vectors."""
    basis = rng.normal(size=(n_words, n_vectors + SPARE_VECTORS))
    for _ in range(N_POWER_STEPS):
        basis = np.linalg.qr(transposed(times(basis)))[0]
    left, values, _ = np.linalg.svd(times(basis), full_matrices=False)
    return (left * values)[:, :n_vectors]


def _centres(rows: Floats, n_classes: int, n_starts: int, rng: np.random.Generator) -> Floats:
    """[class, vector] the best of so many spherical k-means, each from a greedy k-means++."""
    starts, chosen = np.arange(n_starts), [rng.integers(len(rows), size=n_starts)]
    gaps = 1 - rows[chosen[0]] @ rows.T
    for _ in range(n_classes - 1):
        totals = (np.square(gaps) + 1e-12).cumsum(axis=1)
        points = rng.random((n_starts, N_CANDIDATES, 1)) * totals[:, None, -1:]
        candidates = (totals[:, None] < points).sum(axis=2)
        closer = np.minimum(gaps[:, None], 1 - rows[candidates] @ rows.T)
        best = closer.sum(axis=2).argmin(axis=1)
        gaps = closer[starts, best]
        chosen.append(candidates[starts, best])
    found = [_settled(rows, rows[firsts]) for firsts in np.transpose(chosen)]
    return max(found, key=lambda centres: (rows @ centres.T).max(axis=1).sum())


def _settled(rows: Floats, centres: Floats) -> Floats:
    for _ in range(N_STEPS):
        is_nearest = (rows @ centres.T).argmax(axis=1) == np.arange(len(centres))[:, None]
        earlier, centres = centres, to_unit_length(is_nearest.astype(float) @ rows)
        if np.array_equal(earlier, centres):
            break
    return centres
