"""Words of known polarity: the built-in ones, or a user's."""

from collections.abc import Collection, Mapping
from functools import cache
from importlib.resources import files
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.corpus.values import POLARITIES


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
            require_neutral_zero(entries)
            largest = max(map(abs, entries.values()), default=0) or 1
            return {str(word): float(value / largest) for word, value in entries.items()}
        lists = all(isinstance(v, Collection) and not isinstance(v, str) for v in entries.values())
        if lists and entries.keys() <= POLARITIES.keys():
            return {str(w): POLARITIES[name] for name, words in entries.items() for w in words}
    raise ValueError(
        'lexicon must be "english", None, a mapping from words to numbers, or a mapping from '
        '"positive", "neutral" and "negative" to lists of words.'
    )


def require_neutral_zero(entries: Mapping[str, float]) -> None:
    """Refuse a scale such as 1 to 9, on which the negative words would count as positive.

    A list of positive words alone, or of negative ones, is no such scale. Its weakest words tell
    the two apart, if the built-in lexicon knows them.
    """
    low, high = min(entries.values(), default=0), max(entries.values(), default=0)
    if low < 0 < high:
        return
    end = high if high > 0 else low
    known = {word: _english().get(str(word).lower(), 0) * end for word in entries}
    weak = [word for word, value in entries.items() if abs(value) < abs(end) / 2]
    agreement = sum(known[word] for word in weak)
    are_neutral = not agreement and any(known.values()) and not any(map(entries.get, weak))
    if weak and agreement <= 0 and not are_neutral:
        word = min(weak, key=lambda word: (known[word], abs(entries[word])))
        side, other = ("positive", "negative") if end > 0 else ("negative", "positive")
        raise ValueError(
            f"The lexicon's scale runs from {low:g} to {high:g}, so no word would count as "
            f"{other}, not even {word!r} at {entries[word]:g}. Subtract the neutral value from "
            f"every polarity (5 on a scale of 1 to 9), or add a {other} word if all are {side}."
        )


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
