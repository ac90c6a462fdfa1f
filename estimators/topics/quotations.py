"""Sentences that show what is said for and against each topic."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.contrasts import distinct
from opinionlab.corpus.splitting import sentences
from opinionlab.corpus.texts import as_rows
from opinionlab.estimators.topics.mentions import SIDES, Mentions, Words
from opinionlab.inference.ljst.problem import Ints

N_QUOTES, N_TEXTS = 3, 100  # For each topic and side: the sentences, and the texts that are read.
N_WORDS, ENOUGH_WORDS = 12, 3  # The telling words for which a sentence is preferred.
BEST_LENGTH = 16  # In words.
COLUMNS = ["topic", "side", "row", "logit", "text"]


def quotations(mentions: Mentions, texts: Sequence[Any] | None) -> pd.DataFrame:
    """The best sentences first, from the texts as the user gave them. Counts have none.

    A sentence must mention its topic, and be on its side, when it is read alone. No two are
    near-copies, and a text gives at most one to a side.
    """
    judge, words = mentions.judge, mentions.words(N_WORDS)
    best = _best_texts(mentions, words)
    if texts is None or not len(rows := np.unique(np.concatenate(list(best.values())))):
        return pd.DataFrame(columns=COLUMNS)
    given = as_rows([texts[row] for row in rows], judge.pipeline.reader.phrases)
    parts = sentences([text if isinstance(text, str) else "" for text in given])
    split: list[Any] = [
        own or [text] for own, text in zip(parts, given, strict=True)
    ]  # Token lists are whole.
    owners, found = rows.repeat([len(own) for own in split]), [s for own in split for s in own]
    prose = judge.pipeline.reader.prose(found)
    alone, bags = Mentions(judge, prose), [*map(set, prose.tokens.lists())]
    lengths, sizes = (prose.documents.keep(m).lengths for m in (prose.is_word, prose.is_topical))

    chosen, seen = [], list[set]()
    for (topic, side), rows in best.items():
        fitting = np.flatnonzero(alone.sides[side][:, topic] & np.isin(owners, rows))
        telling = np.array([len(bags[n] & words[topic, side].keys()) for n in fitting])
        merit = np.abs(alone.judged.logits[fitting, topic] - judge.cuts[side]).clip(max=1.5)
        merit += np.minimum(telling, ENOUGH_WORDS) / 2
        merit += 2 * alone.holds[topic].sum(axis=1)[fitting] / sizes[fitting].clip(1)
        merit -= 2 * np.log((lengths[fitting] + 1) / BEST_LENGTH) ** 2
        ranked = fitting[np.argsort(-merit, kind="stable")]
        ranked = ranked[np.sort(np.unique(owners[ranked], return_index=True)[1])]
        for n in ranked[[*islice(distinct((bags[n] for n in ranked), seen), N_QUOTES)]]:
            text = found[n] if isinstance(found[n], str) else " ".join(found[n])
            chosen.append((topic, SIDES[side], owners[n], alone.judged.logits[n, topic], text))
    return pd.DataFrame(chosen, columns=COLUMNS)


def _best_texts(mentions: Mentions, words: Words) -> dict[tuple[int, int], Ints]:
    """By topic and side, the texts that are furthest on it and hold its words."""
    terms, best = pd.Index(mentions.prose.tokens.terms, object), dict[tuple[int, int], Ints]()
    for (topic, side), own in words.items():
        rows = np.flatnonzero(mentions.sides[side][:, topic] & mentions.firsts)
        merit = (mentions.holds[topic] @ terms.isin(own))[rows].clip(max=ENOUGH_WORDS)
        merit += np.abs(mentions.judged.logits[rows, topic] - mentions.judge.cuts[side])
        best[topic, side] = rows[np.argsort(-merit, kind="stable")[:N_TEXTS]]
    return best
