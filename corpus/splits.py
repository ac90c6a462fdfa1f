"""Seeded splits that keep related rows on one side."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from opinionlab.corpus.pipeline import duplicate_texts
from opinionlab.corpus.tokens import tokenize

Rows = NDArray[np.intp]


def related_rows(
    texts: Iterable[Any] | None = None, groups: Any = None, *, overlap: int | None = None
) -> Rows:
    """Give one number to rows that share a text or a group, directly or through other rows.

    Args:
        texts: strings or token lists, of which duplicates are related.
        groups: one column, or a DataFrame whose columns together name a row's group.
        overlap: also relate texts that share a run of so many words.

    An empty text or a missing group ties a row to no other.
    """
    keys = [] if texts is None else [duplicate_texts(texts)]
    if groups is not None:
        frame = groups if isinstance(groups, pd.DataFrame) else pd.Series(groups).to_frame()
        keys.append(frame.groupby([*frame], sort=False).ngroup().fillna(-1).to_numpy(np.intp))
    if not keys or len(keys[0]) != len(keys[-1]):
        raise ValueError("Give texts, groups or both, with one value for each row.")
    n_rows = len(keys[0])
    links = sparse.csr_array((n_rows, n_rows))
    for key in keys:
        rows = np.flatnonzero(key >= 0)
        _, first, which = np.unique(key[rows], return_index=True, return_inverse=True)
        links += sparse.csr_array((np.ones(len(rows)), (rows, rows[first][which])), links.shape)
    if overlap is not None and texts is not None:
        links += _shared_runs(texts, overlap)
    return connected_components(links, directed=False)[1].astype(np.intp)


def split_rows(
    related: int | ArrayLike, shares: Sequence[float] = (0.8, 0.2), seed: Any = 0
) -> list[Rows]:
    """Split rows at random into parts of about the given shares, none of them empty.

    Args:
        related: the result of `related_rows`, or the number of rows if none are related.
        shares: each part's share of the rows.
        seed: anything that `numpy.random.default_rng` takes.

    Returns:
        Each part's row positions, in rising order.
    """
    wanted = np.asarray(shares, dtype=float)
    if wanted.ndim != 1 or not (wanted > 0).all() or not np.isclose(wanted.sum(), 1):
        raise ValueError("The shares of a split must be positive and add up to 1.")
    labels = np.arange(related) if isinstance(related, int | np.integer) else np.asarray(related)
    _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) < len(wanted):
        raise ValueError(
            f"A split into {len(wanted)} parts needs as many unrelated rows, and there "
            f"{'is 1' if len(sizes) == 1 else f'are {len(sizes)}'}."
        )
    part = _deal_groups(sizes, wanted * len(labels), np.random.default_rng(seed))[group]
    return [np.flatnonzero(part == number) for number in range(len(wanted))]


def all_but_one(users: Any, min_reviews: int = 10, seed: Any = 0) -> tuple[Rows, Rows]:
    """Return training rows, and one test row of each user who has `min_reviews` or more."""
    numbers = pd.factorize(pd.Series(users))[0]
    order = np.random.default_rng(seed).permutation(np.flatnonzero(numbers >= 0))
    _, first, counts = np.unique(numbers[order], return_index=True, return_counts=True)
    test = np.sort(order[first[counts >= min_reviews]])
    return np.delete(np.arange(len(numbers)), test), test


def _shared_runs(texts: Iterable[Any], length: int) -> sparse.csr_array:
    """[row, row] links from each row to the first that holds one of its runs of words."""
    if length < 1:
        raise ValueError("overlap must be at least 1 word.")
    _, words, starts = tokenize(texts)
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    firsts = np.flatnonzero(np.arange(len(words)) + length <= starts[rows + 1])
    runs = np.zeros(len(firsts), np.int64)
    for offset in range(length * bool(len(firsts))):
        runs = pd.factorize(runs * (int(words.max()) + 1) + words[firsts + offset])[0]
    rows, first = rows[firsts], np.unique(runs, return_index=True)[1]
    return sparse.csr_array((np.ones(len(rows)), (rows, rows[first][runs])), (len(starts) - 1,) * 2)


def _deal_groups(sizes: Rows, targets: NDArray[np.float64], rng: np.random.Generator) -> Rows:
    """Return each group's part.

    Groups are laid end to end in random order and cut where the shares fall. One that could
    swamp the smallest part is placed beforehand, at random among the parts with room for it.
    """
    part = np.empty(len(sizes), dtype=np.intp)
    room = targets.copy()
    order = rng.permutation(len(sizes))
    is_large = sizes[order] > max(targets.min() / 4, 1)
    large, small = order[is_large], order[~is_large]
    for group in large[np.argsort(-sizes[large], kind="stable")]:
        odds = room * (room >= sizes[group])
        part[group] = rng.choice(len(room), p=odds / odds.sum()) if odds.any() else room.argmax()
        room[part[group]] -= sizes[group]
    if len(small):
        ends, cuts = np.cumsum(sizes[small]), np.cumsum(room.clip(0))
        part[small] = np.searchsorted(cuts / cuts[-1] * ends[-1], ends - sizes[small] / 2)
    for empty in np.setdiff1d(np.arange(len(targets)), part):
        donors = order[part[order] == np.bincount(part).argmax()]
        part[donors[sizes[donors].argmin()]] = empty
    return part
