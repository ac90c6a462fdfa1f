"""Columns that could be meant as the score, of a table in which none was recognised."""

import re
from typing import Any

import pandas as pd

from opinionlab.corpus.columns import ID_KEYS, ROLES, name_key, sample, standardise
from opinionlab.corpus.values import NO_SCORE, NUMBER, UNIT, spell_scores

# Parts of a column's name that speak for its being a score, and last words that speak against.
SCORE_HINT = re.compile(r"(?<![a-z])(?:stars?|rating|rated|score|grade|nps|satisf\w*)(?![a-z])")
OTHER_HINT = re.compile(
    r"(?<![a-z])(?:id|index|row|unnamed: \d+|date|year|month|week|day|hour|age|count|length)$"
)
# The steps of a scale in words, such as "Very satisfied".
VERDICT = (
    r"(?:[a-z]+ ){0,3}(?:(?:dis|un)?(?:satisfied|agree|likely|happy)"
    r"|positive|neutral|negative|excellent|good|fair|average|poor|bad|terrible)"
)


def require_no_missed_score(frame: pd.DataFrame) -> None:
    """Before a fit: refuse a table that has no score, if one of its columns could be meant as one.

    Reading a table never stops for this, since it may be read to be scored.
    """
    if "score" in frame.attrs.get("without", ()):
        return
    table = standardise(frame, user=False, item=False)
    if "score" in table:
        return
    free = [(n, name) for n, name in enumerate(frame) if name in table and name not in ROLES]
    names = [name for n, name in free if _could_be_score(name, sample(frame, n))]
    if names:
        raise ValueError(
            f"No column is plainly the score, but it could be {' or '.join(map(repr, names))}; "
            "choose with --score, or fit without labels with --score none (in Python, "
            f"read_reviews(table, score={str(names[0])!r}) or score=False)."
        )


def _could_be_score(name: Any, cells: pd.Series) -> bool:
    """Say whether a column is named as scores are, or holds small numbers or verdicts."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(name)).lower()
    cells = spell_scores(cells)[lambda spelled: ~spelled.isin(NO_SCORE)]
    is_hinted, other = SCORE_HINT.search(words), OTHER_HINT.search(words)
    if cells.empty or name_key(name) in ID_KEYS or (other and other[0] in ("id", words)):
        return False
    has_verdicts = cells.nunique() <= 11 and cells.str.fullmatch(VERDICT).mean() > 0.5
    if has_verdicts or (is_hinted and not other):
        return True
    numbers = pd.to_numeric(cells.str.extract(rf"^({NUMBER}){UNIT}$")[0].str.replace(",", "."))
    is_counter = len(numbers) > 2 and (numbers.diff()[1:] == 1).all()
    if other and not is_hinted and numbers.max() > 10:  # As "review_month" has, and no mood.
        return False
    return bool((numbers.abs() <= 100).mean() > 0.8 and numbers.nunique() > 1 and not is_counter)
