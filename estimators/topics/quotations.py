"""Sentences that show what is said for and against each topic."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.contrasts import distinct
from opinionlab.corpus.splitting import sentences
from opinionlab.corpus.texts import as_rows
from opinionlab.estimators.topics.judge import Judge
from opinionlab.inference.ljst.problem import Floats

SIDES = ("complaint", "praise")
N_TEXTS = 150  # Of each topic and side, whose sentences are read.
BEST_LENGTH = 16  # In words.


def quotations(
    judge: Judge,
    texts: Sequence[Any],
    merits: Mapping[tuple[int, int], Floats],
    words: Mapping[tuple[int, int], Mapping[str, int]],
    n_quotes: int,
) -> pd.DataFrame:
    """Rows of `topic`, `side`, `row`, `logit` and `text`, with no near-copy and no text twice a side.

    A sentence must mention its topic, and be on its side, when it is read alone.

    Args:
        judge: reads the sentences.
        texts: as the user gave them.
        merits: by topic and side, [text] above 0 for those on that side; the best are read.
        words: by topic and side, the telling words, for which a sentence is preferred.
        n_quotes: for each topic and side.
    """
    columns = ["topic", "side", "row", "logit", "text"]
    best = {key: np.argsort(-merit, kind="stable")[:N_TEXTS] for key, merit in merits.items()}
    best = {key: rows[merits[key][rows] > 0] for key, rows in best.items()}
    if not len(rows := np.unique(np.concatenate(list(best.values())))):
        return pd.DataFrame(columns=columns)
    given = as_rows([texts[row] for row in rows], judge.pipeline.reader.phrases)
    split = sentences([text if isinstance(text, str) else "" for text in given])
    split = [own or [text] for own, text in zip(split, given, strict=True)]  # Token lists.
    owners, found = rows.repeat([len(own) for own in split]), [s for own in split for s in own]
    prose = judge.pipeline.reader.prose(found)
    logits, about = judge.judge(prose)
    bags, lengths = [*map(set, prose.tokens.lists())], prose.documents.keep(prose.is_word).lengths
    sizes = prose.documents.keep(prose.is_topical).lengths

    chosen, seen = [], list[set]()
    for (topic, side), rows in best.items():
        strength = (logits[:, topic] - judge.cuts[side]) * (2 * side - 1)
        fitting = np.flatnonzero((strength > 0) & np.isin(owners, rows))
        on_topic = np.bincount(prose.rows, about[:, [topic]].toarray()[:, 0], len(found))[fitting]
        telling = np.array([len(bags[n] & words[topic, side].keys()) for n in fitting])
        merit = np.minimum(strength[fitting], 1.5) + np.minimum(telling, 3) / 2
        merit += 2 * on_topic / sizes[fitting].clip(1)
        merit -= 2 * np.log((lengths[fitting] + 1) / BEST_LENGTH) ** 2
        ranked = fitting[np.argsort(-merit, kind="stable")]
        ranked = ranked[np.sort(np.unique(owners[ranked], return_index=True)[1])]
        for n in ranked[[*islice(distinct((bags[n] for n in ranked), seen), n_quotes)]]:
            text = found[n] if isinstance(found[n], str) else " ".join(found[n])
            chosen.append((topic, SIDES[side], owners[n], logits[n, topic], text))
    return pd.DataFrame(chosen, columns=columns)
