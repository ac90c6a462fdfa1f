"""Posterior predictive checks: does text simulated from a fit look like the text it was fitted to?

Replicates keep each document's length and label, or its user and item, and draw all else anew.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.ljst.problem import Problem as LjstProblem
from opinionlab.inference.tlcm.problem import Params
from opinionlab.inference.tlcm.problem import Problem as TlcmProblem

N_COMMON_WORDS = 10
TAIL = 0.025  # Each tail of the replicates' range.


def check_ljst(
    problem: LjstProblem, cells: Sequence[Ints], *, n_replicates: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Check a sentiment-topic model. Each replicate has its own draw of θ, π and φ.

    Args:
        problem: what was fitted.
        cells: [draw][unit] posterior draws of the cells, such as each chain's last.
        n_replicates: how many corpora to simulate.
        seed: of the random numbers.

    Returns:
        A row for each statistic of ``text_statistics``: ``observed``, the replicates' mean
        (``replicated``) and 95% range (``lower``, ``upper``), the share of replicates above the
        observed value (``p_value``, ties counted half), and whether the model ``fits`` it.
    """
    counts = [uncollapsed.count(problem, draw) for draw in cells]
    width = problem.words.shape[1]

    def replicate(rng: np.random.Generator) -> Ints:
        params = uncollapsed.draw_params(problem, counts[rng.integers(len(counts))], rng)
        shares = uncollapsed.cell_shares(problem, params).reshape(problem.n_docs, -1)
        new_cells = _draw(shares, problem.docs, rng).repeat(width)
        return _draw(params.word_probs.reshape(problem.n_cells, -1), new_cells, rng)

    docs = problem.docs.repeat(width)
    return _check(problem.words.ravel(), docs, replicate, n_replicates, seed)


def check_tlcm(
    problem: TlcmProblem, draws: Sequence[Params], *, n_replicates: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Check TLCM at posterior draws, or at one point estimate. The table is ``check_ljst``'s."""
    reviews, (_, n_item_classes, n_words) = problem.reviews, problem.shape
    docs = np.repeat(np.arange(len(reviews)), reviews.lengths)
    for params in draws:
        problem.check_shapes(params)

    def replicate(rng: np.random.Generator) -> Ints:
        params = draws[int(rng.integers(len(draws)))]
        users = _draw(params.user_classes @ problem.user_channel, reviews.users[docs], rng)
        items = _draw(params.item_classes @ problem.item_channel, reviews.items[docs], rng)
        return _draw(params.word_probs.reshape(-1, n_words), users * n_item_classes + items, rng)

    return _check(reviews.words, docs, replicate, n_replicates, seed)


def text_statistics(words: Ints, docs: Ints) -> dict[str, float]:
    """Features of a corpus that no model here is fitted to match, from [token] words and docs."""
    words, docs = words.astype(np.int64), docs.astype(np.int64)
    frequencies = np.sort(np.bincount(words))
    pairs = (words[:-1] * len(frequencies) + words[1:])[docs[:-1] == docs[1:]]
    return {
        "distinct words": int(np.count_nonzero(frequencies)),
        "share of the ten commonest words": frequencies[-N_COMMON_WORDS:].sum() / len(words),
        "share of tokens repeated in their text": _repeated(docs * len(frequencies) + words),
        "share of word pairs seen before": _repeated(pairs),
    }


def _repeated(keys: NDArray) -> float:
    return np.count_nonzero(np.diff(np.sort(keys)) == 0) / max(len(keys), 1)


def _draw(table: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """A column of ``table`` for each of ``rows``, by one search in the rows laid end to end."""
    ends = (table / table.sum(axis=1, keepdims=True)).cumsum(axis=1)
    ends[:, -1] = 1
    ends = np.minimum(ends, 1) + np.arange(len(table))[:, None]
    places = np.searchsorted(ends.ravel(), rows + rng.random(len(rows)), side="right")
    return np.minimum(places - rows.astype(np.int64) * table.shape[1], table.shape[1] - 1)


def _check(
    words: Ints,
    docs: Ints,
    replicate: Callable[[np.random.Generator], Ints],
    n_replicates: int,
    seed: int,
) -> pd.DataFrame:
    if n_replicates < 2 or not len(words):
        raise ValueError("A predictive check needs some words and at least two replicates.")
    observed = pd.Series(text_statistics(words, docs), dtype=float)
    rngs = np.random.default_rng(seed).spawn(n_replicates)
    replicates = pd.DataFrame([text_statistics(replicate(rng), docs) for rng in rngs])
    table = pd.DataFrame(
        {
            "observed": observed,
            "replicated": replicates.mean(),
            "lower": replicates.quantile(TAIL),
            "upper": replicates.quantile(1 - TAIL),
            "p_value": (replicates.gt(observed).mean() + replicates.ge(observed).mean()) / 2,
        }
    )
    table["fits"] = observed.between(table["lower"], table["upper"])
    return table.rename_axis("statistic")
