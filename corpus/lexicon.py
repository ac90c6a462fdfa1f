"""Words of known polarity, and which of them a vocabulary holds."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from importlib.resources import files
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.corpus.tokens import NEGATED

_SEED_POLARITY = {"negative": -1.0, "neutral": 0.0, "positive": 1.0}
NEGATED_POLARITY = -0.5  # "Not good" is less bad than "good" is good.


def polarities(lexicon: Any) -> dict[str, float]:
    """A polarity from −1 to 1 for each word of a lexicon.

    Args:
        lexicon: None; "english" for the built-in one; a mapping from words to numbers around a
            neutral 0, which are scaled by the largest; or a mapping from "positive", "neutral"
            and "negative" to seed words.
    """
    if lexicon is None:
        return {}
    if isinstance(lexicon, str) and lexicon == "english":
        return dict(_english())
    if isinstance(lexicon, Mapping | pd.Series):
        entries = dict(lexicon)
        if all(isinstance(value, Real) and np.isfinite(float(value)) for value in entries.values()):
            largest = max(map(abs, entries.values()), default=0) or 1
            return {str(word): float(value / largest) for word, value in entries.items()}
        lists = all(isinstance(v, Collection) and not isinstance(v, str) for v in entries.values())
        if lists and entries.keys() <= _SEED_POLARITY.keys():
            return {str(w): _SEED_POLARITY[name] for name, words in entries.items() for w in words}
    raise ValueError(
        'lexicon must be "english", None, a mapping from words to numbers, or a mapping from '
        '"positive", "neutral" and "negative" to lists of words.'
    )


def match_lexicon(lexicon: Any, vocabulary: Sequence[str]) -> pd.DataFrame:
    """A row for each word of the lexicon, and for each negated form that the vocabulary holds.

    The columns are `polarity`, `found`, and `number`, the word's place in the vocabulary or −1.
    A word that the vocabulary lacks as it is written is looked for in lower case.
    """
    numbers = {word: number for number, word in enumerate(vocabulary)}
    words = {w if w in numbers else w.lower(): value for w, value in polarities(lexicon).items()}
    negated = {
        NEGATED + w: NEGATED_POLARITY * v for w, v in words.items() if NEGATED + w in numbers
    }
    words = negated | words
    number = np.array([numbers.get(word, -1) for word in words], dtype=np.int64)
    return pd.DataFrame(
        {"polarity": np.array(list(words.values()), float), "found": number >= 0, "number": number},
        index=pd.Index(list(words), name="word"),
    ).sort_index()


@cache
def _english() -> dict[str, float]:
    listed: dict[str, float] = {}
    inflected: dict[str, float] = {}
    text = files(__package__).joinpath("english_lexicon.txt").read_text(encoding="utf-8")
    for polarity, *words in (line.split() for line in text.splitlines() if line[0] != "#"):
        for word in words:
            listed[word.removesuffix("+")] = float(polarity)
            if word.endswith("+"):
                inflected |= dict.fromkeys(_inflections(word[:-1]), float(polarity))
    return inflected | listed


def _inflections(word: str) -> tuple[str, ...]:
    if word.endswith("y") and word[-2] not in "aeiou":
        return word[:-1] + "ies", word[:-1] + "ied", word + "ing"
    stem = {"regret": "regrett", "drag": "dragg"}.get(word, word.removesuffix("e"))
    return (
        word + ("es" if word.endswith(("s", "sh", "ch", "x")) else "s"),
        stem + "ed",
        stem + "ing",
    )
