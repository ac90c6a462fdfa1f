"""What a fit says of new documents. They are taken in batches, which leave no trace."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed

from opinionlab.corpus.documents import Documents
from opinionlab.corpus.pipeline import Pipeline
from opinionlab.corpus.tokens import Prose
from opinionlab.estimators.topics.heads import Head, PaperHead
from opinionlab.estimators.topics.logistic import Shares
from opinionlab.estimators.topics.wording import evidence
from opinionlab.inference.ljst.evidence import log_evidence, settled_perplexity
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.ljst.result import Result

BATCH_NUMBERS = 2**22  # Tokens, plus shares, that are folded in at a time.
PARALLEL_TOKENS = 50_000  # Below this, starting threads takes longer than folding in.


def scores(pipeline: Pipeline, head: Head, prose: Prose, n_jobs: int | None) -> Floats:
    """[doc] between 0 and 1: the mean over the chains."""
    documents = pipeline.encode(prose.topical())
    parts = map(prose.take, batches(prose.documents, 1))
    wording = np.concatenate([evidence(head.wording.values(part), part) for part in parts])

    def under(chain: int) -> Floats:
        parts = _shares(pipeline, head, documents, chain)
        return np.concatenate(
            [head.scores(s._replace(wording=wording[r]), chain) for r, s in parts]
        )

    parallel = Parallel(
        n_jobs if len(documents.words) > PARALLEL_TOKENS else 1, require="sharedmem"
    )
    by_chain = parallel(map(delayed(under), range(head.result.n_chains)))
    return sum(by_chain, np.zeros(len(documents.lengths))) / len(by_chain)


def topic_shares(pipeline: Pipeline, head: Head, documents: Documents) -> Floats:
    """[doc, topic] the posterior mean θ under the best chain."""
    parts = _shares(pipeline, head, documents, head.result.best_chain)
    shares = np.concatenate([part.cells.sum(axis=2) for _, part in parts])
    counts = shares * pipeline.unit_counts(documents)[:, None] + head.result.topic_prior
    return counts / counts.sum(axis=1, keepdims=True)


def topic_scores(pipeline: Pipeline, head: PaperHead, documents: Documents) -> Floats:
    """[doc, topic] the paper's scores between 0 and 1, under the best chain."""
    chain = head.result.best_chain
    parts = _shares(pipeline, head, documents, chain)
    return np.concatenate([head.topic_scores(part, chain) for _, part in parts])


def perplexity(
    pipeline: Pipeline,
    result: Result,
    documents: Documents,
    prior: Floats,
    n_particles: int | None,
    seed: int,
    n_jobs: int | None,
) -> float:
    """Per unit, under the fit's φ and the γ `prior`."""
    chain, n_words = result.best_chain, len(pipeline.vocabulary)
    documents = documents.keep(documents.words < n_words)
    if not (n_units := int(pipeline.unit_counts(documents).sum())):
        raise ValueError("These texts hold no word that the model knows.")
    word_probs, fixed = result.word_probs(), result.sentiment_shares(chain, prior)

    def log_probability(size: int) -> float:
        return sum(
            log_evidence(
                result.problem(*pipeline.units(documents.take(rows)), prior, n_words),
                word_probs,
                n_particles=size,
                seed=[seed, size, number],
                sentiment_shares=fixed,
                n_jobs=n_jobs,
            ).sum()
            for number, rows in enumerate(batches(documents, result.cell_counts.shape[2]))
        )

    if n_particles is None:
        return settled_perplexity(log_probability, n_units)
    return float(np.exp(-log_probability(n_particles) / n_units))


def batches(documents: Documents, a_document: int, a_token: int = 1) -> Iterator[Ints]:
    """Runs of rows that take about `BATCH_NUMBERS`, at so many for a document and for a token."""
    sizes = a_token * documents.starts + a_document * np.arange(len(documents.starts))
    cuts = np.flatnonzero(np.diff(sizes[:-1] // BATCH_NUMBERS, prepend=-1, append=-1))
    return (np.arange(first, last) for first, last in pairwise(cuts))


def _shares(
    pipeline: Pipeline, head: Head, documents: Documents, chain: int
) -> Iterator[tuple[Ints, Shares]]:
    for rows in batches(documents, head.result.cell_counts.shape[2]):
        batch = documents.take(rows)
        yield rows, head.shares(pipeline.units(batch), batch.lengths, chain)
