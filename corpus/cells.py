"""Rows of cells, from a delimited file or a sheet, to a table: titles, header, blanks and notes."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from opinionlab.corpus.columns import name_key
from opinionlab.corpus.sources import Reading
from opinionlab.corpus.values import NUMBER, STRING

Row = Sequence[str]
HEAD_ROWS = 60  # The header is looked for among these.
BATCH_ROWS = 500  # Few enough that the rows are freed before the garbage collector sees them.
SUMMARY = r"(?i)\s*(?:grand |sub)?(?:totals?|sum|average|mean|count):?\s*"


def count_names(row: Row, keys: Collection[str]) -> int:
    """Count the cells that are names of columns that we look for."""
    return len({name_key(cell) for cell in row if len(cell) < 200}.intersection(keys))


def find_header(head: Sequence[Row], keys: Collection[str]) -> int | None:
    """Return the header's position among a table's first rows, or None if there is none."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    numbers = [sum(bool(re.fullmatch(NUMBER, cell.strip())) for cell in row) for row in head]
    typical = np.median([count for count in filled if count] or [1])
    first_full = next((n for n, count in enumerate(filled) if count >= min(typical, 2)), 0)
    names = [count_names(row, keys) for row in head]
    best = max(range(len(head)), key=lambda n: (min(names[n], 2), min(filled[n], typical)))
    is_named = names[best] > 1 or (names[best] and best <= first_full and not numbers[best])
    if is_named and (filled[best] > 1 or typical < 2 or best == first_full):
        return best
    # No name is known: a header is a row of short labels above rows of another kind.
    row, below = head[first_full], [n for n in range(first_full + 1, len(head)) if filled[n]]
    if numbers[first_full] or filled[first_full] < max(typical - 1, 2) or not below:
        return None
    has_gap = filled[first_full] < typical and row[0].strip()  # Only an index goes unnamed.
    are_short = all(len(cell.split()) <= 3 and not re.search(r"\d{2}", cell) for cell in row)
    recurs = any(a == b != "" for n in below for a, b in zip(row, head[n], strict=False))
    if has_gap or recurs or {cell.strip().lower() for cell in row} & {"na", "n/a", "nan", "null"}:
        return None
    return first_full if are_short or np.median([numbers[n] for n in below]) else None


def to_table(rows: Iterable[Row], keys: Collection[str], reading: Reading) -> pd.DataFrame:
    """Return a table of strings, indexed by the row numbers that a spreadsheet would show."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    while head and not any(cell.strip() for row in head[-HEAD_ROWS:] for cell in row):
        if not (more := list(islice(rows, HEAD_ROWS))):
            break
        head += more
    if not head:
        return pd.DataFrame()
    header = find_header(head, keys)
    reading.has_header = header is not None
    if header is None:
        width = int(np.median([len(row) for row in head if row] or [1]) + 0.5)
        start = next((n for n, row in enumerate(head) if len(row) >= min(width, 2)), 0)
        start *= width > 1
        names = [""] * width
    else:
        start, names = header + 1, [" ".join(cell.split()) for cell in head[header]]
    reading.skip(
        "title", sum(any(map(str.strip, row)) for row in head[: start - (header is not None)])
    )
    table, widths = _to_columns(chain(head[start:], rows), len(names), first_row=start + 1)
    if len(names) > 1:
        filled = pd.DataFrame({n: column.str.strip() != "" for n, column in table.items()})
        keep = _rows_with_data(table, filled.sum(axis=1).to_numpy(), names, reading)
        _refuse_broken_rows(table.index[keep], widths[keep], len(names))
        table = table.loc[keep, [bool(names[n]) or filled[n][keep].any() for n in table]]
    else:  # In a single column an empty line is an empty document, unless it ends the file.
        table = table.iloc[: np.flatnonzero(widths).max(initial=-1) + 1]
    return table.set_axis([names[n] or str(n + 1) for n in table], axis=1)


def _to_columns(
    rows: Iterable[Row], width: int, first_row: int
) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """Return `width` columns, and how many cells each row had."""
    rows, kind = iter(rows), pa.large_list(pa.large_string())
    batches = iter(lambda: list(islice(rows, BATCH_ROWS)), [])
    lists = pa.chunked_array([pa.array(batch, kind) for batch in batches], kind).combine_chunks()
    starts, widths = lists.offsets.to_numpy()[:-1], np.diff(lists.offsets.to_numpy())
    for row in np.flatnonzero(widths > width):
        if any(cell.strip() for cell in lists[row].as_py()[width:]):
            raise ValueError(
                f"Row {first_row + row} has {widths[row]} cells where {width} are expected; "
                "put quotation marks around a text that holds the separator."
            )
    columns = {
        n: pd.array(lists.values.take(pa.array(starts + n, mask=widths <= n)).fill_null(""), STRING)
        for n in range(width)
    }
    return pd.DataFrame(columns, pd.RangeIndex(first_row, first_row + len(widths))), widths


def _rows_with_data(
    table: pd.DataFrame, n_filled: NDArray[np.int64], names: list[str], reading: Reading
) -> NDArray[np.bool_]:
    """Leave out blank rows, repeats of the header, and totals and notes under the table."""
    keep = n_filled > 0
    reading.skip("blank", (~keep).sum())
    if reading.has_header:
        repeats = keep & np.all([table[n] == name for n, name in enumerate(names) if name], axis=0)
        reading.skip("repeated header", repeats.sum())
        keep &= ~repeats
    rows = np.flatnonzero(keep)
    last_wide = rows[n_filled[rows] > 1].max(initial=-1)
    gaps = np.flatnonzero(n_filled[last_wide + 1 :] == 0) + last_wide + 1
    if last_wide >= 0 and len(gaps) and keep[gaps[0] :].sum() <= 3:
        reading.skip("footnote", keep[gaps[0] :].sum())
        keep[gaps[0] :] = False
    if keep.sum() > 1:
        last = np.flatnonzero(keep)[-1]
        label, *rest = (cell.strip() for cell in table.iloc[last] if cell.strip())
        is_total = re.fullmatch(SUMMARY, label) and all(re.fullmatch(NUMBER, c) for c in rest)
        # "Average,3" may be a review, unless a blank row sets it apart.
        if is_total and ("total" in label.lower() or not n_filled[last - 1]):
            reading.skip("total", 1)
            keep[last] = False
    return keep


def _refuse_broken_rows(numbers: pd.Index, widths: NDArray[np.int64], width: int) -> None:
    """Let a row leave off its last cells, unless it may be a piece of a row that broke in two."""
    is_piece = widths == 1
    is_piece[:-1] |= (widths[:-1] + widths[1:] == width + 1) & (widths[:-1] < width)
    if is_piece.any():
        first = is_piece.argmax()
        raise ValueError(
            f"Row {numbers[first]} has {widths[first]} of {width} cells; add the missing "
            "separators, or put quotation marks around a text that runs over several lines."
        )
