"""Tables as text, as cells and as CSV in which users' text stays text."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

MAX_NAMED_ROWS = 8


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index as its first columns."""
    return table.reset_index(drop=not any(table.index.names))


def cell(value: Any) -> str:
    """A value as people read it: three digits, and nothing for a missing one."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    if isinstance(value, Real):
        whole = isinstance(value, int | np.integer) or abs(float(value)) >= 1000
        return f"{value:,.0f}" if whole else f"{value:#.3g}".rstrip(".") if value else "0"
    return str(value)


def cells(table: pd.DataFrame) -> tuple[list[str], list[list[str]], list[bool]]:
    """The header, the rows, and which columns hold numbers."""
    table = flat(table)
    numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
    rows = [[cell(value) for value in row] for row in table.itertuples(index=False)]
    return [str(name).replace("_", " ") for name in table], rows, numeric


def as_text(table: pd.DataFrame) -> str:
    """Aligned columns."""
    header, rows, numeric = cells(table)
    sides = ["right" if is_number else "left" for is_number in numeric]
    return tabulate(rows, header, "plain", disable_numparse=True, colalign=sides * bool(rows))


def to_csv(table: pd.DataFrame) -> str:
    """CSV, with an apostrophe before any text that a spreadsheet would take for a formula."""
    table = flat(table)
    for name, column in table.items():
        if column.dtype.kind == "O":
            text = column.astype("string")
            table[name] = text.mask(text.str.match(r"\s*[=+\-@]|[\t\r]", na=False), "'" + text)
    return table.to_csv(index=False, lineterminator="\r\n")


def named_rows(numbers: Sequence[Any]) -> str:
    """Such as "3 rows (2, 7, 9)"."""
    listed = ", ".join(map(str, numbers[:MAX_NAMED_ROWS])) + ", …" * (len(numbers) > MAX_NAMED_ROWS)
    return f"{len(numbers):,} row{'s' * (len(numbers) != 1)} ({listed})"
