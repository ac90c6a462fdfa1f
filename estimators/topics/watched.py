"""The labelled texts on which a calibrated head is fitted, each without its own counts."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from opinionlab.corpus.documents import Documents, ranges
from opinionlab.corpus.pipeline import Pipeline, duplicates
from opinionlab.corpus.tokens import Prose
from opinionlab.estimators.topics import wording as regression
from opinionlab.estimators.topics.smoothing import Smoothing
from opinionlab.estimators.topics.wording import NO_WORDING, Wording
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.ljst.run import unit_rows

MAX_DOCS, MAX_UNITS = 4000, 150_000


class HeldOut(NamedTuple):
    """The positions of the watched texts, and `predictions` that did not see their labels."""

    rows: Ints
    predictions: Floats


@dataclass(frozen=True)
class Watched:
    """Some labelled texts, and the lexicon with which new texts will be scored.

    Attributes:
        documents: their tokens, numbered apart for each distinct text. Duplicates share numbers,
            so that a text is left out together with them.
        words: the word for which each of those numbers stands.
        labels: between 0 and 1.
        polarity: [word] for the vocabulary, and then for the lexicon's other words.
        multiplicity: how many units hold a token of the corpus, on average.
        smoothing: that of the head, as far as the labels do not choose it.
        rows: their positions in the corpus, which format 1 did not keep.
        wording: the regression on all labelled texts.
        evidence: each text's under a regression that did not see its label; else 0.
    """

    documents: Documents
    words: Ints
    labels: Floats
    polarity: Floats
    multiplicity: float
    smoothing: Smoothing = Smoothing()  # noqa: RUF009
    rows: Ints | None = None
    wording: Wording = NO_WORDING
    evidence: Floats | None = None

    def sum_rows(self, pipeline: Pipeline, places: Ints, n_units: int) -> sparse.csr_array:
        """[number, unit] the rows of sums that it needs, given its units' places in the corpus."""
        own = unit_rows(pipeline.units(self.documents).words, len(self.words))
        entries = own.data, places.astype(own.indices.dtype)[own.indices], own.indptr
        return sparse.csr_array(entries, shape=(len(self.words), n_units))

    def with_wording(
        self, prose: Prose, labels: Floats, groups: Ints, lexicon: dict[str, float], seed: int
    ) -> Watched:
        """The same with a regression on the corpus; the arguments are those of `fit_wordings`."""
        *folded, wording = regression.fit_wordings(prose, labels, groups, lexicon, seed)
        own = prose.take(self.rows)
        values = regression.held_out_values(folded, own, groups[self.rows])
        return replace(self, wording=wording, evidence=regression.evidence(values, own))


def watch(
    documents: Documents, units: Documents, labels: Floats, polarity: Floats, seed: int
) -> tuple[Watched, Ints]:
    """As many labelled texts as a bounded effort allows, at random, and their units' places."""
    rows = np.flatnonzero(~np.isnan(labels) & (documents.lengths > 0))
    shuffled = np.random.default_rng([seed, 1]).permutation(len(labels))[duplicates(documents)]
    _, text, copies = np.unique(shuffled[rows], return_inverse=True, return_counts=True)
    sizes = np.bincount(text, units.lengths[rows], len(copies))
    small = np.maximum(sizes / MAX_UNITS, copies / MAX_DOCS) <= 0.1
    small |= not small.any()
    fits = (sizes * small).cumsum() - sizes < MAX_UNITS
    fits &= small & ((copies * small).cumsum() - copies < MAX_DOCS)
    order = np.argsort(text, kind="stable")
    order = order[fits[text[order]]]
    rows, chosen = rows[order], documents.take(rows[order])
    keys = np.repeat(text[order], chosen.lengths) * len(polarity) + chosen.words
    keys, numbers = np.unique(keys, return_inverse=True)
    private = Documents(numbers.astype(np.int32), chosen.starts)
    multiplicity = units.words.size / len(documents.words)
    watched = Watched(
        private, keys % len(polarity), labels[rows], polarity, multiplicity, rows=rows
    )
    return watched, ranges(units.starts[rows], units.lengths[rows])
