"""The topographic start of section III-E: one self-organising map for users, one for items."""

import numpy as np
from minisom import MiniSom
from scipy import sparse

from opinionlab.inference.tlcm.pairs import count_matrix
from opinionlab.inference.tlcm.problem import Floats, Grid, Ints, Params, Problem, Reviews

# B of Eq. 18. The paper gives no value; at K=25 this one makes A=0.3, as in its authors' scripts.
ODDS = 10.0
LAPLACE = 1.0  # m of Eq. 19.
SOM_STEPS = 2000  # Rows shown to a map. It only has to be roughly ordered: EM does the rest.


def som_start(
    reviews: Reviews, user_grid: Grid, item_grid: Grid, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Each user's and each item's node on two fresh maps."""
    return (
        som_nodes(word_profiles(reviews, reviews.users, reviews.n_users), user_grid, rng),
        som_nodes(word_profiles(reviews, reviews.items, reviews.n_items), item_grid, rng),
    )


def from_nodes(problem: Problem, user_nodes: Ints, item_nodes: Ints) -> Params:
    """Eqs. 18–19, given each user's and item's node.

    The paper draws a corrupted class for each user and item and counts; here N(w, k′, ℓ′) is the
    mean of that draw.
    """
    reviews, (n_user_classes, n_item_classes, n_words) = problem.reviews, problem.shape
    cells = user_nodes[reviews.users] * n_item_classes + item_nodes[reviews.items]
    counts = _sum_by(reviews, cells, n_user_classes * n_item_classes).T.toarray()
    counts = counts.reshape(n_words, n_user_classes, n_item_classes)
    counts = problem.user_channel.T @ counts @ problem.item_channel + LAPLACE
    return Params(
        _soften(user_nodes, n_user_classes),
        _soften(item_nodes, n_item_classes),
        np.moveaxis(counts / counts.sum(axis=0), 0, 2),
    )


def word_profiles(reviews: Reviews, owners: Ints, n_owners: int) -> sparse.csr_array:
    """[owner, word] what a map is trained on: damped counts times idf, in rows of length 1.

    The paper uses raw counts, which sort users by how much they write.
    """
    profiles = _sum_by(reviews, owners, n_owners).astype(np.float64)
    n_using = np.bincount(profiles.indices, minlength=reviews.n_words)
    profiles.data = np.sqrt(profiles.data) * np.log1p(n_owners / n_using[profiles.indices])
    lengths = np.sqrt(profiles.power(2).sum(axis=1))
    profiles.data /= np.repeat(lengths, np.diff(profiles.indptr))
    return profiles


def som_nodes(profiles: sparse.csr_array, grid: Grid, rng: np.random.Generator) -> Ints:
    """[row] the nearest node of a map trained on rows drawn at random."""
    n_rows, n_words = profiles.shape
    som = MiniSom(
        *grid,
        n_words,
        sigma=max(*grid, 2) / 2,
        decay_function="linear_decay_to_zero",
        sigma_decay_function="linear_decay_to_one",
        activation_distance=_negative_cosine,
        random_seed=int(rng.integers(2**32)),
    )
    rows = _DenseRows(profiles[rng.integers(n_rows, size=SOM_STEPS)])
    som.random_weights_init(rows)
    som.train(rows, SOM_STEPS)
    nodes = som.get_weights().reshape(-1, n_words)
    return np.argmax(profiles @ nodes.T / _lengths(nodes), axis=1)


class _DenseRows:
    """A sparse matrix as MiniSom takes it: dense, a row at a time."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, row: int) -> Floats:
        dense = np.zeros(self.matrix.shape[1])
        entries = slice(*self.matrix.indptr[row : row + 2])
        dense[self.matrix.indices[entries]] = self.matrix.data[entries]
        return dense


def _negative_cosine(row: Floats, nodes: Floats) -> Floats:
    """MiniSom's cosine distance, less its constant, without a temporary as large as the map."""
    return -(nodes @ row) / _lengths(nodes)


def _lengths(nodes: Floats) -> Floats:
    return np.sqrt(np.vecdot(nodes, nodes)) + 1e-12  # A node may start on a row without words.


def _sum_by(reviews: Reviews, groups: Ints, n_groups: int) -> sparse.csr_array:
    """[group, word] counts, given each review's group."""
    membership = count_matrix(groups.astype(np.int32), np.arange(len(reviews) + 1), n_groups)
    return membership.T.tocsr() @ count_matrix(reviews.words, reviews.starts, reviews.n_words)


def _soften(nodes: Ints, n_classes: int) -> Floats:
    """Eq. 18."""
    return np.where(nodes[:, None] == np.arange(n_classes), ODDS, 1.0) / (n_classes - 1 + ODDS)
