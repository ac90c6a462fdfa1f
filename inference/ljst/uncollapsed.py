"""The two halves that every method with explicit θ, π and φ alternates between.

From cells, or their expectation, follow the Dirichlet posteriors of the parameters. From the
parameters follow the cells of all units, independently.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opinionlab.inference.compiled.decorators import fast_kernel
from opinionlab.inference.compiled.draws import draw_index
from opinionlab.inference.ljst.factors import weigh_at_fixed_words
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.inference.ljst.problem import Floats, Ints, Problem
from opinionlab.inference.misfit import Misfit

# Added to each factor of a unit's weights, so that their product of three never vanishes.
_FLOOR = 1e-100


class Params(NamedTuple):
    """θ, π and φ, named and shaped like the declarations' sites.

    Attributes:
        topic_shares: [doc, topic]; under JST [doc, sentiment, topic].
        sentiment_shares: [doc, topic, sentiment]; under JST [doc, sentiment]; under TSM
            [topic, sentiment].
        word_probs: [topic, sentiment, word].
    """

    topic_shares: Floats
    sentiment_shares: Floats
    word_probs: Floats


class Counts(NamedTuple):
    """N_djk as [doc, cell] and N_jkw as [word, cell]; whole or expected."""

    docs: Floats
    words: Floats


def start_cells(problem: Problem, rng: np.random.Generator) -> Ints:
    """[unit] collapsed Gibbs' random start, which all methods share so that they compare fairly."""
    gibbs = CollapsedGibbs()
    return gibbs.draw(problem, gibbs.init(problem, rng), rng)


def count(problem: Problem, cells: Ints) -> Counts:
    """Count the units in each cell. A biterm counts once for its document, and for both words."""
    cells = problem.checked_cells(cells)

    def tally(rows: Ints, n_rows: int) -> Floats:
        places = rows.astype(np.int64) * problem.n_cells + cells
        counts = np.bincount(places.ravel(), minlength=n_rows * problem.n_cells)
        return counts.reshape(n_rows, problem.n_cells).astype(float)

    return Counts(tally(problem.docs, problem.n_docs), tally(problem.words.T, problem.n_words))


def concentrations(problem: Problem, counts: Counts) -> Params:
    """Counts plus priors: the concentration of each parameter's Dirichlet posterior."""
    cells = problem.n_topics, problem.n_sentiments
    docs = counts.docs.reshape(problem.n_docs, *cells)
    words = counts.words.T.reshape(*cells, problem.n_words) + problem.word_prior
    alpha, gamma = problem.topic_prior, problem.sentiment_prior
    if problem.structure == "jst":
        return Params(docs.swapaxes(1, 2) + alpha, docs.sum(axis=1) + gamma, words)
    if problem.structure == "tsm":
        return Params(docs.sum(axis=2) + alpha, docs.sum(axis=0) + gamma[0], words)
    return Params(docs.sum(axis=2) + alpha, docs + gamma[:, None], words)


def means(problem: Problem, counts: Counts) -> Params:
    """The parameters' posterior means, given the counts."""
    return Params(*(c / c.sum(axis=-1, keepdims=True) for c in concentrations(problem, counts)))


def draw_params(problem: Problem, counts: Counts, rng: np.random.Generator) -> Params:
    """A draw of the parameters, given the counts."""

    def dirichlet(concentration: Floats) -> Floats:
        # Gamma(a) = Gamma(a + 1) · U^(1/a), in logs, since a whole row can underflow at small a.
        logs = np.log(rng.standard_gamma(concentration + 1))
        logs -= rng.standard_exponential(concentration.shape) / concentration
        weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    return Params(*map(dirichlet, concentrations(problem, counts)))


def cell_shares(problem: Problem, params: Params) -> Floats:
    """[doc, topic, sentiment] the probability that a unit of each document takes each cell."""
    if problem.structure == "jst":
        return params.topic_shares.swapaxes(1, 2) * params.sentiment_shares[:, None]
    return params.topic_shares[..., None] * params.sentiment_shares


def draw_cells(problem: Problem, params: Params, rng: np.random.Generator) -> Ints:
    """[unit] a draw of every unit's cell, given the parameters."""
    uniforms = rng.random(len(problem.words))
    return _draw(problem.docs, problem.words, *_factors(problem, params), uniforms)


def responsibilities(problem: Problem, params: Params) -> Iterator[Floats]:
    """[unit, cell] the law of each unit's cell given the parameters, a block of units at a time."""
    shares, word_probs = _factors(problem, params)
    for units in problem.blocks():
        weights = shares[problem.docs[units]] * word_probs[problem.words[units]].prod(axis=1)
        yield weights / weights.sum(axis=1, keepdims=True)


def expected_counts(problem: Problem, params: Params) -> Counts:
    """The E-step."""
    counts = Counts(*(np.zeros((n, problem.n_cells)) for n in (problem.n_docs, problem.n_words)))
    _expect(problem.docs, problem.words, *_factors(problem, params), *counts)
    return counts


def _factors(problem: Problem, params: Params) -> tuple[Floats, Floats]:
    """[doc, cell] and [word, cell], checked for the kernels."""
    cells = problem.n_topics, problem.n_sentiments
    shares, word_probs = cell_shares(problem, params), params.word_probs
    if shares.shape != (problem.n_docs, *cells) or word_probs.shape != (*cells, problem.n_words):
        raise Misfit("These parameters belong to another corpus or other sizes.")
    return (
        np.add(shares.reshape(-1, problem.n_cells), _FLOOR, dtype=float, order="C"),
        np.add(word_probs.reshape(problem.n_cells, -1).T, _FLOOR, dtype=float, order="C"),
    )


@fast_kernel
def _draw(docs: Ints, words: Ints, shares: Floats, word_probs: Floats, uniforms: Floats) -> Ints:
    """Eq. 23 with θπ for the document factor, and φ for the word factor."""
    cells, weights = np.empty(len(docs), np.uint16), np.empty(shares.shape[1])
    for unit in range(len(docs)):
        total = weigh_at_fixed_words(shares[docs[unit]], word_probs, words[unit], weights)
        cells[unit] = draw_index(weights, uniforms[unit] * total)
    return cells


@fast_kernel
def _expect(
    docs: Ints,
    words: Ints,
    shares: Floats,
    word_probs: Floats,
    doc_counts: Floats,
    word_counts: Floats,
) -> None:
    """Add up the laws that `_draw` draws from."""
    weights = np.empty(shares.shape[1])
    for unit in range(len(docs)):
        doc = docs[unit]
        scale = 1 / weigh_at_fixed_words(shares[doc], word_probs, words[unit], weights)
        for cell in range(len(weights)):
            doc_counts[doc, cell] += weights[cell] * scale
        for word in words[unit]:
            for cell in range(len(weights)):
                word_counts[word, cell] += weights[cell] * scale
