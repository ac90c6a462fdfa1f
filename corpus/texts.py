"""What each row of the input is: a text, a text given as its sentences, or a list of tokens."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

LISTS = (list, tuple, np.ndarray)
Row = str | Sequence[str]

# Lines that no token looks like: six words, two words and a full stop, or a Chinese full stop.
_SENTENCE = re.compile(r"^(?:\S+ +){5}\S|\S +\S*\w\w ?[.!?…]+[\"'”’)]* *$|\w[。！？] *$", re.M)
_PROSE = re.compile(r"\S\s+\S|\w[.!?…。！？]+\W*$")


def as_rows(texts: Iterable[Any], phrases: bool = True) -> list[Row]:
    """A string or a list of tokens for each row, decided by that row alone.

    Args:
        texts: strings, lists of sentences or lists of tokens, or an array with one column of them.
        phrases: whether a token may hold several words, so that only plain sentences are joined.
    """
    if isinstance(texts, pd.DataFrame | str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise ValueError(
            f"Give the texts as a list or a column, one per document, not a {type(texts).__name__}."
        )
    if isinstance(texts, np.ndarray) and texts.shape[1:] == (1,):
        texts = texts[:, 0]
    rows = texts.tolist() if isinstance(texts, pd.Series | np.ndarray) else list(texts)
    for number, row in enumerate(rows):
        if not isinstance(row, str):
            rows[number] = row = _strings(row, number)
            if _is_text(row, phrases):
                rows[number] = " . ".join(row)  # The stop ends a negation, and is no token.
    if not rows:
        raise ValueError("There are no texts.")
    return rows


def are_token_lists(texts: Iterable[Any]) -> bool:
    """The `phrases` that suits a corpus: whether most of its lists hold tokens and not sentences.

    ``["new york"]`` and ``["great cable"]`` look alike, so a fit decides once and keeps the answer.
    """
    rows = [row for row in as_rows(texts) if len(row)]
    # A list of one word could be either.
    telling = [row for row in rows if isinstance(row, str) or len(row) > 1 or " " in row[0]]
    n_texts = sum(isinstance(row, str) or _are_all_phrases(row) for row in telling)
    return n_texts <= len(telling) / 2


def _strings(row: Any, number: int) -> Sequence[str]:
    """The strings of a row that is not itself one. What is missing is left out."""
    parts: Any = row if isinstance(row, LISTS) else [row]
    if set(map(type, parts)) <= {str, np.str_}:
        return parts
    for part in parts:
        if not isinstance(part, str) and pd.isna(part) is not True:
            raise ValueError(f"Row {number} holds {repr(part)[:60]}, which is not text.")
    return [part for part in parts if isinstance(part, str)]


def _is_text(parts: Sequence[str], phrases: bool) -> bool:
    lines = "\n".join(parts)  # The pattern is slow, and cannot match without one of these marks.
    if phrases and not (any(mark in lines for mark in " 。！？") and _SENTENCE.search(lines)):
        return False
    return len(parts) == 1 or sum(map(bool, map(_PROSE.search, parts))) >= len(parts) / 2


def _are_all_phrases(parts: Sequence[str]) -> bool:
    """Whether each part has several words, unless they overlap as n-grams do."""
    return all(" " in part for part in parts) and (
        len(parts) == 1 or any(a.split()[1:] != b.split()[:-1] for a, b in pairwise(parts))
    )
