"""How a topic's mean level depends on which texts count, and how much."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.inference.ljst.problem import Floats, Ints, Problem


def label_error(problem: Problem, cells: Ints, labelled: NDArray[np.bool_]) -> Floats:
    """[topic] its standard error, in levels, if the texts of these units were labelled at random.

    A text weighs by its units in the topic, so a topic has (Σ w)² / Σ w² effective texts. All
    topics share one variance, since some have too few texts to tell their own.
    """
    topics, levels = np.divmod(cells[labelled], problem.n_sentiments)
    places, shape = (problem.docs[labelled], topics), (problem.n_docs, problem.n_topics)
    weights = sparse.csr_array((np.ones(len(topics)), places), shape)
    n_effective = weights.sum(axis=0) ** 2 / weights.power(2).sum(axis=0).clip(1)
    return np.sqrt(levels.var() * (1 - labelled.mean()) / n_effective.clip(1))


def text_shifts(problem: Problem, cells: Ints, chosen: NDArray[np.bool_]) -> Floats:
    """[topic] what its mean level over the chosen units gains when each text counts once.

    Unhappy people write more, so by words every topic may lie below the mean of the labels.
    """
    topics, levels = np.divmod(cells[chosen], problem.n_sentiments)

    def mean(weights: Floats) -> Floats:
        sums, sizes = (
            np.bincount(topics, w, problem.n_topics) for w in (weights * levels, weights)
        )
        return sums / sizes.clip(1e-300)

    return mean(1 / np.diff(problem.doc_starts)[problem.docs[chosen]]) - mean(np.ones(len(levels)))
