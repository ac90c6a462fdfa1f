"""Reviews, grids and priors, checked once so that compiled kernels can trust every index."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.misfit import Misfit
from opinionlab.inference.tlcm.pairs import Pairs, group_pairs

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Grid = tuple[int, int]

MAX_CLASSES = 1024  # A channel is a dense matrix, applied to every user or item in each step.

# EM drives probabilities toward 0. None falls below about this, so that a product of three stays
# clear of the denormal numbers, which are slow, and no word is ever impossible.
FLOOR = 1e-60


class Params(NamedTuple):
    """TLCM's three families of distributions (Eqs. 12–14), named like the declaration's sites.

    Attributes:
        user_classes: [user, K] P(z_u | u).
        item_classes: [item, L] P(z_p | p).
        word_probs: [K, L, word] P(w | y_u, y_p).
    """

    user_classes: Floats
    item_classes: Floats
    word_probs: Floats


@dataclass(frozen=True, eq=False)
class Reviews:
    """Who wrote which words about what.

    Attributes:
        users: [review] user numbers.
        items: [review] item numbers.
        words: [token] word numbers, with the tokens of a review side by side.
        starts: [review + 1] where each review's tokens start.
    """

    users: Ints
    items: Ints
    words: Ints
    starts: Ints
    n_users: int
    n_items: int
    n_words: int

    def __post_init__(self) -> None:
        for name in ("users", "items", "words"):
            numbers, size = np.asarray(getattr(self, name)), getattr(self, f"n_{name}")
            if not isinstance(size, Integral) or not 0 < int(size) < 2**31:
                raise Misfit(f"n_{name} must be a positive whole number.")
            if numbers.dtype.kind not in "iu" or numbers.ndim != 1:
                raise Misfit(f"{name} must be a vector of integers.")
            if numbers.size and not 0 <= numbers.min() <= numbers.max() < size:
                raise Misfit(f"{name} must lie between 0 and {int(size) - 1}.")
            object.__setattr__(self, name, np.require(numbers, np.int32, ["C", "W"]))
        starts = np.asarray(self.starts)
        if len(self.items) != len(self.users):
            raise Misfit("users and items must have one entry a review each.")
        if starts.dtype.kind not in "iu" or starts.shape != (len(self.users) + 1,):
            raise Misfit("starts must be integers, one more than there are reviews.")
        if starts[0] != 0 or starts[-1] != len(self.words) or (starts[1:] < starts[:-1]).any():
            raise Misfit("starts must rise from 0 to the number of tokens.")
        object.__setattr__(self, "starts", np.require(starts, np.int64, ["C", "W"]))

    def __len__(self) -> int:
        return len(self.users)

    @property
    def lengths(self) -> Ints:
        """[review] the number of tokens."""
        return np.diff(self.starts)

    @cached_property
    def pairs(self) -> Pairs:
        """The distinct review-word pairs, in the order in which EM visits them."""
        return group_pairs(self.users, self.items, self.words, self.starts, self.n_words)

    def take(self, rows: NDArray[Any]) -> Reviews:
        """The reviews that a mask or a vector of positions selects, with the same numbering."""
        lengths = self.lengths[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        tokens = np.repeat(self.starts[:-1][rows] - starts[:-1], lengths)
        tokens += np.arange(len(tokens))
        sizes = self.n_users, self.n_items, self.n_words
        return Reviews(self.users[rows], self.items[rows], self.words[tokens], starts, *sizes)


@dataclass(frozen=True, eq=False)
class Problem:
    """What TLCM conditions on.

    Attributes:
        reviews: the data.
        user_grid, item_grid: (rows, columns). Classes are numbered row by row.
        user_sigma, item_sigma: σ of each channel (Eq. 2).
        user_prior, item_prior, word_prior: Dirichlet concentrations, each one number or one a
            class (a word). They are stored as vectors. With 0, EM is maximum likelihood.
    """

    reviews: Reviews
    user_grid: Grid
    item_grid: Grid
    user_sigma: float
    item_sigma: float
    user_prior: Any = 0.0
    item_prior: Any = 0.0
    word_prior: Any = 0.0

    def __post_init__(self) -> None:
        for side in ("user", "item"):
            grid = check_grid(getattr(self, f"{side}_grid"), f"{side}_grid")
            object.__setattr__(self, f"{side}_grid", grid)
            sigma = getattr(self, f"{side}_sigma")
            if not isinstance(sigma, Real) or not 0 < float(sigma) < np.inf:
                raise Misfit(f"The {side}s' sigma must be a positive number, not {sigma!r}.")
        for name, size in zip(("user_prior", "item_prior", "word_prior"), self.shape, strict=True):
            prior = np.asarray(getattr(self, name), dtype=np.float64)
            if prior.shape not in ((), (size,)) or not (np.isfinite(prior) & (prior >= 0)).all():
                raise Misfit(f"{name} must be one number or {size}, finite and not negative.")
            object.__setattr__(self, name, np.full(size, prior))

    @property
    def shape(self) -> tuple[int, int, int]:
        """(K, L, V), the shape of ``word_probs``."""
        (a, b), (c, d) = self.user_grid, self.item_grid
        return a * b, c * d, self.reviews.n_words

    @cached_property
    def user_channel(self) -> Floats:
        """[z, y] P(y_u | z_u)."""
        return channel(self.user_grid, self.user_sigma)

    @cached_property
    def item_channel(self) -> Floats:
        """[z, y] P(y_p | z_p)."""
        return channel(self.item_grid, self.item_sigma)

    def check_shapes(self, params: Params) -> None:
        """Refuse parameters that belong to other reviews or grids."""
        reviews, shape = self.reviews, self.shape
        shapes = (reviews.n_users, shape[0]), (reviews.n_items, shape[1]), shape
        for name, array, expected in zip(Params._fields, params, shapes, strict=True):
            if np.shape(array) != expected:
                raise Misfit(f"{name} must have shape {expected}, not {np.shape(array)}.")


def check_grid(grid: Any, name: str) -> Grid:
    """``grid`` as (rows, columns), if it is two positive whole numbers."""
    sides = list(grid) if np.iterable(grid) else []
    if len(sides) != 2 or not all(isinstance(side, Integral) and int(side) > 0 for side in sides):
        raise Misfit(f"{name} must be two positive whole numbers such as (4, 4), not {grid!r}.")
    rows, columns = map(int, sides)
    if rows * columns > MAX_CLASSES:
        raise Misfit(f"{name} may hold at most {MAX_CLASSES:,} classes.")
    return rows, columns


def squared_distances(grid: Grid) -> Ints:
    """[class, class] squared distances on the grid."""
    rows, columns = np.divmod(np.arange(grid[0] * grid[1]), grid[1])
    return (rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2


def channel(grid: Grid, sigma: float) -> Floats:
    """[z, y] P(y | z) of Eq. 2. Its rows sum to 1, so it is not symmetric."""
    with np.errstate(over="ignore"):
        weights = np.exp(-squared_distances(grid) / sigma / sigma / 2)
    return normalise(weights)


def normalise(counts: Floats) -> Floats:
    """Distributions over the last axis. A row without counts becomes uniform."""
    floored = np.maximum(counts, FLOOR)
    floored /= floored.sum(axis=-1, keepdims=True)
    return floored


def word_major(word_probs: Floats) -> Floats:
    """[word, K, L] in C order, as the kernels want it. EM's own results need no copy."""
    return np.require(np.moveaxis(word_probs, 2, 0), np.float64, ["C", "W"])
