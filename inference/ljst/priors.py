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
from opinionlab.inference.ljst.tally import looked_up, tally

_FLOOR = 1e-6  # Keeps the prior of an empty topic positive.


def minka_topic_prior(
    problem: Problem, draws: Sequence[Ints], n_iterations: int = 20, is_symmetric: bool = False
) -> Floats:
    """[topic] α, moved towards the maximum of the summed log joint of these draws of the cells.

    The draws must number their topics alike, unless α is to stay symmetric.
    """
    tallies, sizes, units = [], [], np.arange(len(problem.words), dtype=np.uint32)
    topic_of = np.arange(problem.n_cells, dtype=np.uint16) // problem.n_sentiments
    for cells in map(problem.checked_cells, draws):
        if problem.structure == "jst":  # Each sentiment of a document has its own topic shares.
            found = tally(units, problem.doc_starts, [cells], problem.n_cells).tocoo()
            topics, levels = np.divmod(found.col, problem.n_sentiments)
            groups = found.row * np.int64(problem.n_sentiments) + levels
            sizes.append(np.bincount(groups, found.data).astype(np.int64))
        else:
            found = tally(units, problem.doc_starts, [looked_up(topic_of, cells)], problem.n_topics)
            topics = found.indices
            sizes.append(np.diff(problem.doc_starts))
        tallies.append(found.data.astype(np.int64) * problem.n_topics + topics)
    codes, repeats = _histogram(tallies)
    counts, topic_of = np.divmod(codes, problem.n_topics)
    totals, total_repeats = _histogram(sizes)
    prior = problem.topic_prior
    for _ in range(n_iterations):
        above = np.bincount(topic_of, repeats * _gain(counts, prior[topic_of]), len(prior))
        above = np.full_like(above, above.mean()) if is_symmetric else above
        prior = np.maximum(prior * above / (total_repeats @ _gain(totals, prior.sum())), _FLOOR)
    return prior


def minka_word_scale(
    problem: Problem, word_counts: Sequence[sparse.csr_array], n_iterations: int = 20
) -> float:
    """The factor that moves the whole word prior towards that maximum, keeping its proportions.

    It takes the [word, cell] counts of each draw.
    """
    by_kind, kinds = problem.word_kinds
    values, numbers = np.unique(by_kind, return_inverse=True)
    numbers, tallies = np.tile(numbers.reshape(by_kind.shape), problem.n_topics), []
    for found in word_counts:
        value = numbers[kinds.repeat(np.diff(found.indptr)), found.indices]
        tallies.append(found.data.astype(np.int64) * len(values) + value)
    totals = [found.sum(axis=0) for found in word_counts]
    codes, repeats = _histogram(tallies)
    counts, priors = codes // len(values), values[codes % len(values)]
    masses = np.tile(problem.word_prior.sum(axis=1), problem.n_topics)
    scale = 1.0
    for _ in range(n_iterations):
        above = repeats @ (priors * _gain(counts, scale * priors))
        scale *= float(above / (masses * _gain(np.array(totals), scale * masses)).sum())
    return scale


def _gain(counts: Ints, prior: Floats | float) -> Floats:
    return digamma(counts + prior) - digamma(prior)


def _histogram(parts: Sequence[Ints]) -> tuple[Ints, Ints]:
    """The distinct values of these arrays, and how often each occurs."""
    return np.unique(np.concatenate(parts), return_counts=True)
