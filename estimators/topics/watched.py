"""The labelled texts on which a calibrated head is fitted, each without its own counts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from opinionlab.corpus.documents import Documents, ranges
from opinionlab.corpus.pipeline import Pipeline, duplicates
from opinionlab.estimators.topics.smoothing import Smoothing
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.ljst.run import unit_rows

MAX_DOCS, MAX_UNITS = 4000, 150_000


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
    """

    documents: Documents
    words: Ints
    labels: Floats
    polarity: Floats
    multiplicity: float
    smoothing: Smoothing = Smoothing()  # noqa: RUF009

    def sum_rows(self, pipeline: Pipeline, places: Ints, n_units: int) -> sparse.csr_array:
        """[number, unit] the rows of sums that it needs, given its units' places in the corpus."""
        own = unit_rows(pipeline.units(self.documents).words, len(self.words))
        entries = own.data, places.astype(own.indices.dtype)[own.indices], own.indptr
        return sparse.csr_array(entries, shape=(len(self.words), n_units))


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
    watched = Watched(private, keys % len(polarity), labels[rows], polarity, multiplicity)
    return watched, ranges(units.starts[rows], units.lengths[rows])
