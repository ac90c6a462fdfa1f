"""Tables as text, as cells, and as files in which users' text stays text."""

import json
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from opinionlab.corpus.formulas import guarded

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
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            table.isetitem(position, guarded(column))
    return table.to_csv(index=False, header=list(guarded(table.columns)), lineterminator="\r\n")


def to_json_lines(table: pd.DataFrame) -> str:
    """A record a line, with every digit of its numbers."""
    return "".join(f"{json.dumps(record)}\n" for record in records(flat(table)))


def records(table: pd.DataFrame) -> list[dict]:
    """The rows as JSON takes them: what is not finite is None."""
    table = table.replace([np.inf, -np.inf], np.nan)
    return table.astype(object).where(table.notna(), None).to_dict("records")


def to_excel_csv(table: pd.DataFrame) -> bytes:
    """The bytes of a CSV file. The byte-order mark tells Excel that it is UTF-8."""
    return to_csv(table).encode("utf-8-sig")


ENCODERS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    ".csv": to_excel_csv,
    ".jsonl": lambda table: to_json_lines(table).encode(),
    ".parquet": lambda table: flat(table).to_parquet(index=False),
}


def named_rows(numbers: Sequence[Any]) -> str:
    """Such as "3 rows (2, 7, 9)"."""
    listed = ", ".join(map(str, numbers[:MAX_NAMED_ROWS])) + ", …" * (len(numbers) > MAX_NAMED_ROWS)
    return f"{len(numbers):,} row{'s' * (len(numbers) != 1)} ({listed})"
