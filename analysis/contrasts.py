"""The words that tell one side of a topic from the other, and sentences that are no near-copies."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.analysis.intervals import Floats
from opinionlab.corpus.vocabulary import best_first

MIN_TEXTS = 3  # Behind a word.
MIN_RATIO, MIN_Z = 1.5, 2.0  # Between its rates on the two sides, and of that ratio's logarithm.
SLIGHT, STRONG = 0.1, 0.5  # Weights of a word, in the log odds of a text of one word.
N_CANDIDATES = 5  # For each word that is asked for.
NEAR_COPY = 0.7  # The share of their words that two passages or sentences have in common.
MAX_COMPARED = 20  # With more texts behind a word, near-copies cannot be all that it rests on.


def telling_words(
    holds: sparse.csr_array,
    sides: tuple[NDArray[np.bool_], NDArray[np.bool_]],
    everywhere: Floats,
    leanings: Floats,
    terms: Sequence[str],
    n_words: int,
) -> dict[str, int]:
    """The first side's words, best first, and how many of its texts hold each.

    A word must lean to that side and be commoner there: significantly, unless it leans strongly.
    Words that belong to the topic come first, so "bland" before "bad", which suits any.

    Args:
        holds: [text, term] 1 where a text's passages about the topic hold the term.
        sides: [text] who is on that side, and who else mentions the topic.
        everywhere: [term] its share of all topics' passages.
        leanings: [term] its weight in the head, towards that side.
        terms: their names.
        n_words: at most so many.
    """
    own, other = (side.astype(float) @ holds for side in sides)
    ratios = own / max(own.sum(), 1) / ((other + 0.5) / (other.sum() + 1))
    scores = np.log(ratios.clip(1)) / np.sqrt(1 / (own + 0.5) + 1 / (other + 0.5))
    is_clear = ((scores >= MIN_Z) & (leanings >= SLIGHT)) | (leanings >= STRONG)
    found = np.flatnonzero((own >= MIN_TEXTS) & (ratios >= MIN_RATIO) & is_clear)
    lifts = np.log1p(own[found] / max(own.sum(), 1) / everywhere[found])
    merit = (own[found] * leanings[found].clip(max=2 * STRONG)) ** 0.7 * lifts**2
    best = found[best_first(merit, [terms[term] for term in found])][: N_CANDIDATES * n_words]
    side, words = holds[sides[0]], {}
    for term, column in zip(best, side[:, best].T.tolil().rows, strict=True):
        passages = (set(side[[row]].indices) for row in column)
        n_texts = len(column) if len(column) > MAX_COMPARED else len([*distinct(passages)])
        if n_texts >= MIN_TEXTS:
            words[terms[term]] = n_texts
        if len(words) == n_words:
            break
    return words


def distinct(candidates: Iterable[set], seen: list[set] | None = None) -> Iterator[int]:
    """The positions of the sets of words that are no near-copy of an earlier one, or of `seen`."""
    seen = [] if seen is None else seen
    for position, words in enumerate(candidates):
        if all(len(words & each) < NEAR_COPY * len(words | each) for each in seen):
            seen.append(words)
            yield position
