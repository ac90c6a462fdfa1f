"""A corpus and its priors, checked once so that compiled kernels can trust every index."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.inference.misfit import Misfit

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Structure = Literal["ljst", "jst", "tsm"]

MAX_CELLS = 2**15 - 1  # A cell's number is stored in 16 bits.
BLOCK_NUMBERS = 2**22


@dataclass(frozen=True, eq=False)
class Problem:
    """What a sentiment-topic model conditions on.

    A *unit* is what receives one topic and one sentiment: a token, or a biterm of two. A *cell*
    is a pair (topic j, sentiment k), numbered ``j * n_sentiments + k``.

    Attributes:
        words: [unit, 1 or 2] word numbers, with the units of a document side by side.
        doc_starts: [doc + 1] where each document's units start.
        topic_prior: [topic] α.
        sentiment_prior: [doc, sentiment] γ_d. Under "tsm" every row is the same.
        word_prior: [sentiment, word] β.
        structure: how a document chooses cells. "ljst": a topic, then a sentiment from the
            document's shares for that topic. "jst": a sentiment, then a topic. "tsm": a topic,
            then a sentiment from shares that all documents have in common.
    """

    words: Ints
    doc_starts: Ints
    topic_prior: Floats
    sentiment_prior: Floats
    word_prior: Floats
    structure: Structure = "ljst"

    def __post_init__(self) -> None:
        for name, axes in (("topic_prior", 1), ("sentiment_prior", 2), ("word_prior", 2)):
            prior = np.array(getattr(self, name), dtype=np.float64, order="C")
            if prior.ndim != axes or not prior.shape[-1]:
                raise Misfit(f"{name} must be a non-empty array with {axes} axes.")
            if not (np.isfinite(prior) & (prior > 0)).all():
                raise Misfit(f"{name} must be positive and finite.")
            object.__setattr__(self, name, prior)
        words, starts = np.asarray(self.words), np.asarray(self.doc_starts)
        if words.dtype.kind not in "iu" or words.ndim != 2 or words.shape[1] not in (1, 2):
            raise Misfit("words must be integers, one or two a row.")
        if words.size and not 0 <= words.min() <= words.max() < self.n_words:
            raise Misfit(f"Word numbers must lie between 0 and {self.n_words - 1}.")
        if starts.dtype.kind not in "iu" or starts.shape != (self.n_docs + 1,):
            raise Misfit("doc_starts must be integers, one more than there are documents.")
        if starts[0] != 0 or starts[-1] != len(words) or (starts[1:] < starts[:-1]).any():
            raise Misfit("doc_starts must rise from 0 to the number of units.")
        if self.sentiment_prior.shape[1] != self.n_sentiments:
            raise Misfit("sentiment_prior and word_prior differ in their sentiment levels.")
        if self.n_cells > MAX_CELLS:
            raise Misfit(f"Topics times sentiment levels must be at most {MAX_CELLS:,}.")
        if self.structure not in ("ljst", "jst", "tsm"):
            raise Misfit(f"structure must be 'ljst', 'jst' or 'tsm', not {self.structure!r}.")
        if self.structure == "tsm" and (self.sentiment_prior != self.sentiment_prior[:1]).any():
            raise Misfit("Under TSM all documents share one sentiment prior.")
        object.__setattr__(self, "words", np.require(words, np.int32, ["C", "W"]))
        object.__setattr__(self, "doc_starts", np.require(starts, np.int64, ["C", "W"]))

    @property
    def n_docs(self) -> int:
        """D."""
        return len(self.sentiment_prior)

    @property
    def n_topics(self) -> int:
        """T."""
        return len(self.topic_prior)

    @property
    def n_sentiments(self) -> int:
        """S."""
        return len(self.word_prior)

    @property
    def n_words(self) -> int:
        """V."""
        return self.word_prior.shape[1]

    @property
    def n_cells(self) -> int:
        """T × S."""
        return self.n_topics * self.n_sentiments

    @cached_property
    def docs(self) -> Ints:
        """[unit] the document of each unit."""
        return np.repeat(np.arange(self.n_docs, dtype=np.int32), np.diff(self.doc_starts))

    @cached_property
    def by_word(self) -> tuple[Ints, Ints]:
        """The units that hold each word, word after word, and where each word's run starts."""
        n_units, width = self.words.shape
        entries = np.ones(self.words.size, bool), self.words.ravel(), np.arange(n_units + 1) * width
        columns = sparse.csr_array(entries, shape=(n_units, self.n_words)).tocsc()
        return columns.indices.astype(np.uint32), columns.indptr.astype(np.uint64)

    @cached_property
    def largest_count(self) -> int:
        """The most units that one word, or one document, has."""
        return int(max(np.diff(self.by_word[1]).max(), np.diff(self.doc_starts).max(initial=0)))

    @cached_property
    def prior_range(self) -> tuple[float, float]:
        """The smallest and the largest entry of any prior."""
        priors = self.topic_prior, self.sentiment_prior, self.word_prior
        return min(prior.min() for prior in priors), max(prior.max() for prior in priors)

    @cached_property
    def word_kinds(self) -> tuple[Floats, NDArray[np.uint32]]:
        """[kind, sentiment] the distinct priors that words have, and [word] each one's kind."""
        smallest = self.word_prior.min()
        special = np.flatnonzero((self.word_prior != smallest).any(axis=0))
        priors, of_special = np.unique(self.word_prior.T[special], axis=0, return_inverse=True)
        kinds = np.zeros(self.n_words, np.uint32)
        kinds[special] = of_special.ravel() + 1
        return np.vstack([np.full(self.n_sentiments, smallest), priors]), kinds

    def with_priors(self, **priors: Any) -> Problem:
        """The same corpus, which need not be indexed again, under other priors."""
        changed = replace(self, **priors)
        if changed.n_words == self.n_words:
            vars(changed).update(docs=self.docs, by_word=self.by_word)
        return changed

    def blocks(self) -> Iterator[slice]:
        """The units, in blocks for which [unit, cell] numbers take little memory."""
        size = BLOCK_NUMBERS // self.n_cells
        return (slice(first, first + size) for first in range(0, len(self.words), size))

    def checked_cells(self, cells: Ints) -> NDArray[np.uint16]:
        """[unit] these cells, once it is certain that they fit this problem."""
        cells = np.asarray(cells)
        if cells.dtype.kind not in "iu" or cells.shape != (len(self.words),):
            raise Misfit(f"Cells must be {len(self.words)} integers, one for each unit.")
        if cells.size and not 0 <= cells.min() <= cells.max() < self.n_cells:
            raise Misfit(f"Cells must lie between 0 and {self.n_cells - 1}.")
        return np.require(cells, np.uint16, ["C", "W"])
