"""Minka's fixed-point updates of the priors, pooled over the chains.

For groups with counts n and a Dirichlet prior a, each iteration multiplies a_j by

    Σ [ψ(n_j + a_j) − ψ(a_j)] / Σ [ψ(n + Σa) − ψ(Σa)],

whose numerator less its denominator is the gradient of the collapsed log joint. Both sums run over
the distinct counts, of which there are few.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import digamma

from opinionlab.inference.ljst.problem import Floats, Ints, Problem

_FLOOR = 1e-6  # Keeps the prior of an empty topic positive.


def minka_topic_prior(
    problem: Problem, draws: Sequence[Ints], n_iterations: int = 20, is_symmetric: bool = False
) -> Floats:
    """[topic] α, moved towards the maximum of the summed log joint of these draws of the cells.

    The draws must number their topics alike, unless α is to stay symmetric.
    """
    tallies, sizes = [], []
    for cells in draws:
        topics, sentiments = np.divmod(problem.checked_cells(cells), problem.n_sentiments)
        groups = problem.docs
        if problem.structure == "jst":  # Each sentiment of a document has its own topic shares.
            groups = groups * np.int64(problem.n_sentiments) + sentiments
        tally = _tally(groups, topics, problem.n_topics)
        tallies.append(tally.data * np.int64(problem.n_topics) + tally.indices)
        sizes.append(np.bincount(groups))
    codes, repeats = _histogram(tallies)
    counts, topic_of = np.divmod(codes, problem.n_topics)
    totals, total_repeats = _histogram(sizes)
    prior = problem.topic_prior
    for _ in range(n_iterations):
        above = np.bincount(topic_of, repeats * _gain(counts, prior[topic_of]), len(prior))
        above = np.full_like(above, above.mean()) if is_symmetric else above
        prior = np.maximum(prior * above / (total_repeats @ _gain(totals, prior.sum())), _FLOOR)
    return prior


def minka_word_scale(problem: Problem, draws: Sequence[Ints], n_iterations: int = 20) -> float:
    """The factor that moves the whole word prior towards that maximum, keeping its proportions."""
    values, kinds = np.unique(problem.word_prior, return_inverse=True)
    kinds = kinds.reshape(problem.word_prior.shape)
    tallies, totals = [], []
    for cells in draws:
        cells = problem.checked_cells(cells).repeat(problem.words.shape[1])
        tally = _tally(problem.words.ravel(), cells, problem.n_cells).tocoo()
        kind = kinds[tally.col % problem.n_sentiments, tally.row]
        tallies.append(tally.data * np.int64(len(values)) + kind)
        totals.append(np.bincount(cells, minlength=problem.n_cells))
    codes, repeats = np.unique(np.concatenate(tallies), return_counts=True)
    counts, priors = codes // len(values), values[codes % len(values)]
    masses = np.tile(problem.word_prior.sum(axis=1), problem.n_topics)
    scale = 1.0
    for _ in range(n_iterations):
        above = repeats @ (priors * _gain(counts, scale * priors))
        scale *= above / (masses * _gain(np.array(totals), scale * masses)).sum()
    return scale


def _gain(counts: Ints, prior: Floats) -> Floats:
    return digamma(counts + prior) - digamma(prior)


def _tally(rows: Ints, columns: Ints, n_columns: int) -> sparse.csr_array:
    ones = np.ones(len(rows), np.int32)
    return sparse.csr_array((ones, (rows, columns)), shape=(rows.max() + 1, n_columns))


def _histogram(parts: Sequence[Ints]) -> tuple[Ints, Ints]:
    """The distinct values of these arrays, and how often each occurs."""
    return np.unique(np.concatenate(parts), return_counts=True)
