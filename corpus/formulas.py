"""Keeping text from being a formula in a spreadsheet, in a way that can be undone."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from opinionlab.corpus.values import STRING, as_strings

# A spreadsheet that expects semicolons or tabs also begins a cell inside our quotation marks.
_CELL_START, _FORMULA = r"(^|[;\t\r\n])", r"""([\p{Z}"']*[-+=@])"""


def guarded(cells: Any) -> pd.Series:
    """Return strings with an apostrophe before whatever could be taken for a formula."""
    return _replaced(as_strings(cells), _CELL_START + _FORMULA, r"\1'\2")


def unguarded(cells: Any) -> pd.Series:
    """Undo `guarded`."""
    return _replaced(as_strings(cells), f"{_CELL_START}'{_FORMULA}", r"\1\2")


def _replaced(cells: pd.Series, pattern: str, replacement: str) -> pd.Series:
    replaced = pc.replace_substring_regex(pa.array(cells), pattern, replacement)
    return pd.Series(pd.array(replaced, STRING), cells.index, name=cells.name)
