"""The layouts in which lexicons are published, as a polarity for each word."""

import numpy as np
import pandas as pd

from opinionlab.corpus.columns import name_key
from opinionlab.corpus.lexicon import require_neutral_zero
from opinionlab.corpus.values import NUMBER, POLARITIES, as_scores, as_strings, is_number

WORD_NAMES = {"word", "words", "term", "token"}
POLARITY_NAMES = {"polarity", "score", "sentiment", "valence", "value", "weight"}
NAMES = WORD_NAMES | POLARITY_NAMES
# NRC lists these beside "positive" and "negative".
EMOTIONS = ("anger", "anticipation", "disgust", "fear", "joy", "sadness", "surprise", "trust")


def table_polarities(frame: pd.DataFrame) -> dict[str, float]:
    """The mean polarity of each word of a table.

    Beside the words it has a column of numbers (VADER, AFINN); or one that says "positive" or
    "negative", perhaps with a flag of 0 or 1 after it (NRC); or two columns of those names.
    """
    if frame.shape[1] == 1:
        frame = _split_lines(as_strings(frame.iloc[:, 0]).str.strip())
    if frame.empty:
        raise ValueError("There must be a column of words and then one of polarities.")
    keys = [name_key(name) for name in frame]
    columns = [as_strings(cells).str.strip() for _, cells in frame.items()]
    if len(keys) == 2 and keys[0] not in POLARITIES and keys[1] in POLARITIES:
        # The first row of data was taken for a header.
        columns = [pd.concat([pd.Series([c.name], [c.index[0] - 1]), c]) for c in columns]
    texts = [n for n, cells in enumerate(columns) if _holds_words(cells)]
    place = next((n for n, key in enumerate(keys) if key in WORD_NAMES), min(texts, default=0))
    if {"positive", "negative"} <= set(keys):
        positive, negative = (columns[keys.index(key)] for key in ("positive", "negative"))
        values = _flags(positive) - _flags(negative)
        values[values == 0] = np.nan  # Most words of such a table are neither.
    else:
        others = [*range(place + 1, len(keys)), *range(place)]
        chosen = next((n for n in others if keys[n] in POLARITY_NAMES), others[0])
        values = _polarities(columns[chosen], columns[chosen + 1 :])
    means = pd.Series(values, columns[place]).drop("", errors="ignore").dropna()
    if means.empty:
        raise ValueError("No word has a polarity.")
    entries = means.groupby(level=0, sort=False).mean().to_dict()
    require_neutral_zero(entries)
    return entries


def _split_lines(lines: pd.Series) -> pd.DataFrame:
    """Lines such as "great 3" as two columns, or no rows if they are of another kind."""
    pattern = rf"(?i)^(?P<word>.+?)[ ,;]+(?P<polarity>{NUMBER}|{'|'.join(POLARITIES)})$"
    table = lines[lines != ""].str.extract(pattern)
    return table.dropna() if table[1:].notna().all(axis=None) else table[:0]  # Row 1 may be names.


def _holds_words(cells: pd.Series) -> bool:
    return bool((is_number(cells) | cells.str.lower().isin([*POLARITIES, *EMOTIONS])).mean() < 0.5)


def _flags(cells: pd.Series) -> np.ndarray:
    """Weights from 0 to 1. Loughran and McDonald flag a word with the year in which it came."""
    return np.nan_to_num(as_scores(cells)).clip(0, 1)


def _polarities(cells: pd.Series, after: list[pd.Series]) -> np.ndarray:
    """NaN for a row that names an emotion, or whose flag says that it does not hold."""
    holds = ~cells.str.lower().isin(EMOTIONS)
    if after and not is_number(cells).any() and after[0].isin(["0", "1"]).all():
        holds &= after[0] == "1"
    return as_scores(cells.where(holds, ""))
