"""Fitting the calibrated head, and judging it on labels that it did not see."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from opinionlab.analysis.diagnostics import chain_noise
from opinionlab.analysis.skill import skill
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.pipeline import Pipeline, duplicates
from opinionlab.estimators.topics import logistic
from opinionlab.estimators.topics.heads import CalibratedHead, Trust
from opinionlab.estimators.topics.scale import Scale
from opinionlab.estimators.topics.smoothing import (
    WordCounts,
    choose_smoothing,
    scoring_table,
)
from opinionlab.estimators.topics.watched import Watched
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.ljst.result import Result
from opinionlab.inference.ljst.run import Run
from opinionlab.inference.threads import threads

N_FOLDS = 5
# A label also reaches the weights through the counts under which the other texts are scored. With
# fewer labels than this that shows, and so each fold is taken out of all counts too.
FEW_LABELS = 200


@threads(1)
def calibrate(
    run: Run, result: Result, watched: Watched, pipeline: Pipeline, scale: Scale, seed: int
) -> tuple[CalibratedHead, Floats]:
    """The head whose smoothing and weights suit the watched texts, and their held-out scores."""
    start = np.tile(logistic.prior_weights(*result.shape[:2]), (result.n_chains, 1))
    head = CalibratedHead(
        result,
        seed,
        watched.polarity,
        watched.multiplicity,
        watched.smoothing,
        start,
        watched.wording,
    )
    if not len(watched.labels):
        return head, np.zeros(0)
    own = [chain.record.sums[2 * result.shape[2] :] for chain in run.chains]
    others = head.counts(0).without(watched.words, _occurrences(head, own[0]))
    head = replace(
        head, smoothing=choose_smoothing(others, watched.documents, watched.labels, head.smoothing)
    )
    del others

    units, texts = pipeline.units(watched.documents), duplicates(watched.documents)
    fits = [
        _cross_fit(head, n, sums, watched, units, texts % N_FOLDS) for n, sums in enumerate(own)
    ]
    weights, held_out = map(np.array, zip(*fits, strict=True))
    scores, labels = held_out.mean(axis=0), watched.labels
    found = skill(scale.from_unit(scores), scale.from_unit(labels), texts) if texts.any() else None
    trust = Trust(logistic.nonconformity(scores, labels), found, chain_noise(held_out))
    return replace(head, weights=weights, trust=trust), scores


def _cross_fit(
    head: CalibratedHead,
    chain: int,
    sums: sparse.csr_array,
    watched: Watched,
    units: Documents,
    folds: Ints,
) -> tuple[Floats, Floats]:
    """One chain's weights, and [text] scores under weights that saw no label of its fold."""
    counts, own = head.counts(chain), _occurrences(head, sums)
    documents, labels = watched.documents, watched.labels

    def shares_under(rest: WordCounts) -> logistic.Shares:
        table = scoring_table(rest, head.smoothing)
        shares = head.shares_under(table, rest.level_shares, units, documents.lengths, chain)
        return shares if watched.evidence is None else shares._replace(wording=watched.evidence)

    shares, held_out = shares_under(counts.without(watched.words, own)), np.empty(len(labels))
    weights = logistic.fit_weights(shares, labels)
    for fold in np.unique(folds):
        unseen = folds == fold
        if len(labels) < FEW_LABELS:
            hidden = np.isin(np.arange(len(own)), documents.take(unseen).words)
            of_fold = np.zeros_like(counts.labelled)
            np.add.at(of_fold, watched.words[hidden], own[hidden])
            removed = of_fold[watched.words] + own * ~hidden[:, None, None]
            shares = shares_under(counts.without(watched.words, removed))
        fitted = logistic.fit_weights(shares.take(~unseen), labels[~unseen])
        held_out[unseen] = logistic.scores(shares.take(unseen), fitted)
    return weights, held_out


def _occurrences(head: CalibratedHead, sums: sparse.csr_array) -> Floats:
    """[number, topic, sentiment] the watched texts' own mean counts."""
    times = head.result.n_kept * head.multiplicity
    return sums.toarray().reshape(-1, *head.result.shape[:2]) / times
