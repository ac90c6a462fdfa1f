"""Cells as texts, ids and scores."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

STRING = pd.StringDtype("pyarrow", na_value=np.nan)  # pandas' `str`, whatever its options say.
NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]+)?"
STARS = r"stars?|sterne?n?|étoiles?|estrellas?"
UNIT = rf" ?(?:%|(?:/|out of|of|von|sur|de) ?[0-9]+)?(?: ?(?:{STARS}))?"  # "4.0 out of 5 stars"
# "6 - Don't know" is no step of a scale, and "4-May" is a date that a spreadsheet made.
NO_STEP = r"know|sure|refuse|applicable|answer|no opinion|n/a|out of|^[0-9]+-[adfjmnos][a-z]{2}$"
UNCALCULATED = "#UNCALCULATED"  # A formula with no stored value.
NO_SCORE = ("", "na", "n/a", "#n/a", "nan", "null", "none")
POLARITIES = {"negative": -1.0, "neutral": 0.0, "positive": 1.0}
NAMES = tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))


def cell_text(value: Any) -> str:
    """Spell a cell as a person would: 7.0 is "7", and a missing value is "". Binary is hex."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return text if (text := value.decode(errors="ignore")).encode() == value else value.hex()
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def as_strings(values: Any) -> pd.Series:
    """Return every cell as `cell_text` spells it."""
    cells = _series(values)
    if not isinstance(cells.dtype, pd.StringDtype) and pd.api.types.infer_dtype(cells) != "string":
        cells = pd.Series([cell_text(cell) for cell in cells], cells.index, dtype=object)
    try:
        return cells.astype(STRING).fillna("")
    except UnicodeEncodeError:  # JSON can hold half an emoji, which is no character.
        return as_strings(cells.fillna("").map(lambda cell: cell.encode(errors="replace").decode()))


def as_texts(values: Any) -> pd.Series:
    """Return strings, with "" for a missing one. Token lists stay as they are."""
    cells = _series(values)
    if cells.dtype == object and any(isinstance(c, list | tuple | np.ndarray) for c in cells):
        return cells.map(lambda cell: list(cell) if np.ndim(cell) else cell_text(cell))
    return as_strings(cells)


def as_ids(values: Any) -> pd.Series:
    """Return ids as text, so that zeros stay and 7, 7.0 and "7.0" are one. A missing id is NaN."""
    ids = as_strings(values).str.strip().str.replace(r"^(-?[0-9]+)\.0$", r"\1", regex=True)
    return ids.where(ids != "")


def as_scores(values: Any) -> NDArray[np.float64]:
    """Return finite numbers, with NaN for a missing one. Anything else is an error naming its row.

    Decimal commas, a unit that all share ("4/5"), what `spell_scores` simplifies, `POLARITIES` and
    a Likert scale's labels are read. Rows are named by a Series' index, otherwise by position.
    """
    cells = _series(values)
    if pd.api.types.infer_dtype(cells) in ("integer", "floating", "mixed-integer-float", "boolean"):
        with suppress(OverflowError):
            scores = cells.to_numpy(np.float64, na_value=np.nan)
            _refuse_first(cells, np.isinf(scores), "is not a finite number")
            return scores
    which, distinct = pd.factorize(as_strings(cells))
    spelled = spell_scores(pd.Series(distinct))
    is_given = ~spelled.isin(NO_SCORE)
    patterns = NAMES["steps"].items()
    steps: Any = sum(spelled.str.fullmatch(pattern) * int(step) for step, pattern in patterns)
    if is_given.any() and steps[is_given].iloc[0]:
        numbers, form = steps.where(steps > 0), "a step of the others' scale of five"
        numbers = numbers.mask(numbers.duplicated() & ~spelled.duplicated())  # As on one of seven.
        if spelled[steps > 0].isin(POLARITIES).all():
            numbers, form = spelled.map(POLARITIES), "negative, neutral or positive"
    else:
        number, unit = spelled.str.extract(rf"^({NUMBER})({UNIT})$").T.to_numpy()
        numbers, form = pd.Series(number, dtype=STRING).str.replace(",", "."), "a number"
        units = pd.Series(unit, dtype=STRING).dropna().str.replace("[^0-9%]", "", regex=True)
        if units.nunique() > 1:
            first, others = distinct[units.index[0]][:40], units.index[units != units.iloc[0]]
            reason = f"and the score {first!r} are on different scales; put all on one scale"
            _refuse_first(cells, np.isin(which, others), reason)
    scores = numbers.astype(np.float64).to_numpy()[which]
    is_unreadable = is_given.to_numpy()[which] & ~np.isfinite(scores)
    _refuse_first(cells, is_unreadable, f"is not {form}; correct it, or empty it for no label")
    commas = spelled[spelled.str.contains(",")]
    if commas.str.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}").all():
        _refuse_first(cells, np.isin(which, commas.index), "may mean thousands; write a point")
    return scores


def spell_scores(cells: pd.Series) -> pd.Series:
    """Strings in lower case, with "Rated 4", "4 - Good" and "★★★★☆" as "4", and "pos" in full."""
    cells = cells.str.strip().str.lower().str.replace("−", "-")
    cells = cells.str.replace("[\\s\xa0]+", " ", regex=True).str.removeprefix("rated ")
    bare = cells.str.replace(rf"^({NUMBER}) ?[-–=:(][^0-9]+$", r"\1", regex=True)
    cells = bare.mask(cells.str.contains(NO_STEP), cells)
    cells = cells.mask(cells.str.fullmatch("[★⭐☆\ufe0f ]+"), as_strings(cells.str.count("[★⭐]")))
    return cells.replace({word[:3]: word for word in POLARITIES})


def numbers_where_plain(cells: pd.Series) -> pd.Series:
    """Turn a column of strings into numbers if no zero or digit is lost by it."""
    given = cells.where(cells != "")
    for pattern, dtype in ((r"", "int64"), (r"(?:\.[0-9]+)?", "float64")):
        plain = rf"-?(?:0|[1-9][0-9]{{0,14}}){pattern}"
        required = cells if dtype == "int64" else given.dropna()
        if len(required) and all(p.str.fullmatch(plain).all() for p in (required[:9], required)):
            return given.astype(f"{dtype}[pyarrow]").astype(dtype)
    return cells


def _series(values: Any) -> pd.Series:
    return pd.Series(values, dtype=None if hasattr(values, "dtype") else object)


def _refuse_first(cells: pd.Series, is_wrong: NDArray[np.bool_], reason: str) -> None:
    if is_wrong.any():
        first = is_wrong.argmax()
        shown = cell_text(cells.iloc[first])[:40]
        raise ValueError(f"The score {shown!r} in row {cells.index[first]} {reason}.")
