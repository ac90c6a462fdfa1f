"""Who mentions each topic, on which side, and in which words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.analysis.contrasts import telling_words
from opinionlab.corpus.pipeline import equal_texts
from opinionlab.corpus.tokens import Prose
from opinionlab.estimators.topics.judge import Judge, Judged
from opinionlab.inference.ljst.problem import Ints

SIDES = ("complaint", "praise")
COPIED_LENGTH = 10  # Equal texts with fewer words may well be by different people.
MIN_LABELS_TO_DOUBT = 100  # So many labels that show no skill outweigh the lexicon.
Words = dict[tuple[int, int], dict[str, int]]  # By topic and side, each word's number of texts.


@dataclass(frozen=True, eq=False)
class Mentions:
    """Each part is worked out when it is first needed."""

    judge: Judge
    prose: Prose

    @cached_property
    def judged(self) -> Judged:
        """The texts, topic by topic."""
        return self.judge.judge(self.prose)

    @property
    def marks(self) -> NDArray[np.bool_]:
        """[text, topic] whether the one mentions the other."""
        return ~np.isnan(self.judged.logits)

    @property
    def is_telling(self) -> bool:
        """False if enough held-out labels fail to show that the scores follow the words."""
        skill = self.judge.head.trust.skill
        return not skill or skill.beats_mean or skill.n_labels < MIN_LABELS_TO_DOUBT

    @cached_property
    def sides(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """[text, topic] the complaints, and the praise."""
        logits, (low, high) = self.judged.logits, self.judge.cuts
        return (logits < low) & self.is_telling, (logits > high) & self.is_telling

    @cached_property
    def equals(self) -> Ints:
        """[text] one number for texts with the same words."""
        return equal_texts(self.prose)

    @cached_property
    def firsts(self) -> NDArray[np.bool_]:
        """[text] whether it is the first of those."""
        return ~pd.Series(self.equals).duplicated().to_numpy()

    @cached_property
    def copies(self) -> Ints:
        """[text] one number for the texts that are one observation."""
        is_long = self.prose.documents.keep(self.prose.is_word).lengths >= COPIED_LENGTH
        return pd.factorize(np.where(is_long, self.equals, -1 - np.arange(len(is_long))))[0]

    @cached_property
    def holds(self) -> list[sparse.csr_array]:
        """For each topic, [text, term] whether its passages hold the term."""
        about, rows, words = self.judged.about.tocsc(), self.prose.rows, self.prose.tokens.words
        shape = len(self.equals), len(self.prose.tokens.terms)
        return [
            sparse.csr_array((np.ones(len(tokens)), (rows[tokens], words[tokens])), shape).sign()
            for tokens in np.split(about.indices, about.indptr[1:-1])
        ]

    def words(self, n_words: int) -> Words:
        """Those that tell each side from the topic's other mentions, best first."""
        everywhere = np.sum([self.firsts.astype(float) @ holds for holds in self.holds], 0) + 1e-9
        (terms, words, _), found = self.prose.tokens, {}
        sizes = np.bincount(words, minlength=len(terms)).clip(1)
        leanings = np.bincount(words, self.judged.values, len(terms)) / sizes
        for (topic, holds), side in product(enumerate(self.holds), range(len(SIDES))):
            margins = self.judged.logits[:, topic] - self.judge.cuts[side]
            margins *= (2 * side - 1) / self.judged.slopes[:, topic]
            margins[~(self.firsts & self.is_telling)] = np.nan
            of_terms = everywhere / everywhere.sum(), leanings * (2 * side - 1), terms
            found[topic, side] = telling_words(holds, margins, *of_terms, n_words)
        return found
