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

    A list of positive words alone, or of negative ones, is no such scale, and a code such as −1
    does not give a scale two sides. The words that the built-in lexicon knows tell them apart.
    """
    values = np.array(list(entries.values()) or [0], dtype=float)
    low, high = values.min(), values.max()
    is_even = -low <= 2 * high <= -4 * low and 0.25 <= (values < 0).mean() <= 0.75
    if low == high or is_even:
        return
    sign = np.sign(np.median(values) or low + high)
    values, end = values * sign, max(low * sign, high * sign)
    known = sign * np.array([_english().get(str(word).lower(), 0) for word in entries])
    alike, opposite = values[known > 0.5], values[known < -0.5]
    is_wrong = len(alike) and len(opposite) and 0 <= np.median(opposite) < np.median(alike)
    weak = values < (end + values.min() * (end > 1)) / 2
    if values.min() >= 0 and weak.any():  # Its weakest words must be known to be on its side.
        agreement = known[weak].sum()
        are_neutral = not agreement and known.any() and not values[weak].any()
        is_wrong = is_wrong or (agreement <= 0 and not are_neutral)
    if is_wrong:
        word = list(entries)[np.lexsort((values, known >= 0, values < 0))[0]]
        side, other = ("positive", "negative") if sign > 0 else ("negative", "positive")
        trouble = "no word" if values.min() >= 0 else "too few words"
        raise ValueError(
            f"The lexicon's scale runs from {low:g} to {high:g}, so {trouble} would count as "
            f"{other}, not even {word!r} at {entries[word]:g}. Remove any code for a missing "
            "value and subtract the neutral value from every polarity (5 on a scale of 1 to 9), "
            f"or give all one weight if all are {side}."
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
