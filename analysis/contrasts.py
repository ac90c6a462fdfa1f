"""The words that tell one side of a topic from the other, and sentences that are no near-copies."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from opinionlab.analysis.intervals import Floats
from opinionlab.corpus.vocabulary import best_first

MIN_TEXTS = 3  # Behind a word.
MIN_RATIO, MIN_Z = 1.5, 2.0  # Between its rates on the two sides, and of that ratio's logarithm.
SLIGHT, STRONG = 0.15, 0.8  # Weights of a word, in the log odds of a text of one word.
N_CANDIDATES = 5  # For each word that is asked for.
NEAR_COPY = 0.7  # The share of their words that two passages or sentences have in common.
MAX_COMPARED = 20  # With more texts behind a word, near-copies cannot be all that it rests on.


def telling_words(
    holds: sparse.csr_array,
    margins: Floats,
    everywhere: Floats,
    leanings: Floats,
    terms: Sequence[str],
    n_words: int,
) -> dict[str, int]:
    """One side's words, best first, and how many of its texts hold each.

    A word must lean to that side and be commoner there. Any weight puts some texts on its own side,
    so unless a word leans strongly, it must be significantly commoner without those texts.
    Words that belong to the topic come first, so "bland" before "bad", which suits any.

    Args:
        holds: [text, term] 1 where a text's passages about the topic hold the term.
        margins: [text] the weight by which it is on that side; negative if it is not, and NaN if
            it does not count.
        everywhere: [term] its share of all topics' passages.
        leanings: [term] its weight in the head, towards that side.
        terms: their names.
        n_words: at most so many.
    """
    own, other = (side.astype(float) @ holds for side in (margins > 0, margins <= 0))
    entries = holds.tocoo()
    is_firm = margins[entries.row] > leanings[entries.col].clip(0)
    firm = np.bincount(entries.col, is_firm, len(own))
    odds = (own.sum() + 1) / (other.sum() + 1)
    ratios, rest = firm / (own + other - firm + 0.5) / odds, own + other - firm
    scores = np.log(ratios.clip(1)) / np.sqrt(1 / (firm + 0.5) + 1 / (rest + 0.5))
    is_clear = ((scores >= MIN_Z) & (leanings >= SLIGHT)) | (leanings >= STRONG)
    found = np.flatnonzero((own >= MIN_TEXTS) & (own >= MIN_RATIO * odds * other) & is_clear)
    lifts = np.log1p(own[found] / max(own.sum(), 1) / everywhere[found])
    merit = own[found] ** 0.7 * leanings[found].clip(max=2 * STRONG) * lifts**1.5
    best = found[best_first(merit, [terms[term] for term in found.tolist()])][
        : N_CANDIDATES * n_words
    ]
    side, words = holds[margins > 0], {}
    for term, column in zip(best.tolist(), side[:, best].T.tolil().rows, strict=True):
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
