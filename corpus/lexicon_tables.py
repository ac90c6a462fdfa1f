"""The layouts in which lexicons are published, as a polarity for each word."""

import re

import numpy as np
import pandas as pd

from opinionlab.corpus.cells import count_numbers
from opinionlab.corpus.columns import name_key
from opinionlab.corpus.lexicon import require_neutral_zero
from opinionlab.corpus.values import NUMBER, POLARITIES, as_scores, as_strings, spell_scores

WORD_NAMES = {"word", "words", "term", "token"}
POLARITY_NAMES = ("polarity", "sentiment", "valence", "score", "value", "weight")  # Best first.
STRENGTH_NAMES = (*POLARITY_NAMES, "strength", "intensity")
NAMES = {*WORD_NAMES, *POLARITY_NAMES}
FLAGS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
# NRC lists these beside "positive" and "negative".
EMOTIONS = ("anger", "anticipation", "disgust", "fear", "joy", "sadness", "surprise", "trust")
LABELS = (*POLARITIES, *EMOTIONS)


def table_polarities(frame: pd.DataFrame) -> dict[str, float]:
    """The mean polarity of each word of a table.

    Beside the words it has a column of numbers (VADER, AFINN); or one that says "positive" or
    "negative", perhaps with a strength or a flag (NRC); or two columns of those names.
    """
    if frame.shape[1] == 1:
        frame = _split_lines(as_strings(frame.iloc[:, 0]).str.strip())
    if frame.empty:
        raise ValueError("There must be a column of words and then one of polarities.")
    keys = [name_key(name) for name in frame]
    columns = [as_strings(cells).str.strip() for _, cells in frame.items()]
    spelled = [spell_scores(cells).replace(FLAGS) for cells in columns]
    labelled = [n for n, cells in enumerate(spelled) if cells.isin(LABELS).mean() > 0.5]
    if any(keys[n] in LABELS for n in labelled):  # The first row of data was taken for a header.
        names = pd.DataFrame([frame.columns], [frame.index[0] - 1], frame.columns)
        return table_polarities(pd.concat([names, frame]).set_axis(range(len(keys)), axis=1))
    numeric = [
        n for n, cells in enumerate(spelled) if count_numbers(cells) > (cells != "").sum() / 2
    ]
    texts = [n for n in range(len(keys)) if n not in labelled + numeric]
    place = next((n for n, key in enumerate(keys) if key in WORD_NAMES), min(texts, default=0))
    others = [n for n in range(len(keys)) if n != place]
    labelled = [n for n in labelled if n != place]
    numeric = [n for n in numeric if n > place or (n < place and not _counts_rows(spelled[n]))]
    has_header = not all(re.fullmatch(r"(?:column)?\d+", key) for key in keys)
    if {"positive", "negative"} <= set(keys):
        positive, negative = (spelled[keys.index(key)] for key in ("positive", "negative"))
        values = _flags(positive) - _flags(negative)
        values[values == 0] = np.nan  # Most words of such a table are neither.
    elif labelled:
        labels = max((spelled[n] for n in labelled), key=lambda c: c.isin(list(POLARITIES)).sum())
        named = [n for n in numeric if keys[n] in STRENGTH_NAMES or not has_header]
        flags = [n for n in numeric if np.isin(as_scores(spelled[n]), (0, 1)).all()]
        strengths = [spelled[n] for n in named or flags * (len(numeric) == 1)]
        values = _signed(labels, strengths[0] if strengths else None, columns[place].is_unique)
    else:
        named = [n for name in POLARITY_NAMES for n in others if keys[n] == name]
        # VADER has no header, and a standard deviation after its two-sided mean.
        is_vader = not has_header and numeric and (as_scores(spelled[numeric[0]]) < 0).any()
        if len(numeric) > 1 and not named and not is_vader:
            listed = " or ".join(repr(frame.columns[n]) for n in numeric)
            raise ValueError(
                f'The polarity could be in column {listed}; name one "polarity" in the first row.'
            )
        values = as_scores(columns[(named or numeric or others)[0]])
    means = pd.Series(values, columns[place]).drop("", errors="ignore").dropna()
    entries = means.groupby(level=0, sort=False).mean().to_dict()
    if not any(entries.values()):
        raise ValueError("No word has a polarity; give each a label, or a number other than 0.")
    require_neutral_zero(entries)
    return entries


def _split_lines(lines: pd.Series) -> pd.DataFrame:
    """Lines such as "great 3" as two columns, or no rows if they are of another kind."""
    pattern = rf"(?i)^(?P<word>.*?[^ ,;])[ ,;]+(?P<polarity>{NUMBER}|{'|'.join(POLARITIES)})$"
    table = lines[lines != ""].str.extract(pattern)
    return table.dropna() if table[1:].notna().all(axis=None) else table[:0]  # Row 1 may be names.


def _counts_rows(cells: pd.Series) -> bool:
    return bool((pd.to_numeric(cells, errors="coerce").diff()[1:] == 1).all())


def _flags(cells: pd.Series) -> np.ndarray:
    """Weights from 0 to 1. Loughran and McDonald flag a word with the year in which it came."""
    return np.nan_to_num(as_scores(cells)).clip(0, 1)


def _signed(labels: pd.Series, strengths: pd.Series | None, are_unique: bool) -> np.ndarray:
    """NaN for a row that names an emotion, or whose flag says that it does not hold."""
    signs = as_scores(labels.mask(labels.isin(EMOTIONS), ""))
    if strengths is None:
        return signs
    sizes = np.nan_to_num(np.abs(as_scores(strengths)), nan=1)
    if not are_unique or sizes[signs < 0].any() or not (signs < 0).any():
        return np.where((sizes > 0) | (are_unique & (signs == 0)), signs * sizes, np.nan)
    return signs  # The number repeats the label, with 0 for negative.
