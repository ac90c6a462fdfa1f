"""Rows of cells, from a delimited file or a sheet, to a table under its header."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched, chain, islice, zip_longest

import numpy as np
import pandas as pd

from opinionlab.corpus.columns import ID_KEYS, name_key
from opinionlab.corpus.sources import Reading
from opinionlab.corpus.values import NAMES, NUMBER, STRING, UNCALCULATED

Row = Sequence[str]
HEAD_ROWS, BATCH_ROWS = 60, 20_000  # The header is looked for among the first.
WORD = f"(?:{NAMES['labels']})s?"
LABEL = re.compile(  # What a column may be called, and a review of three words is not.
    rf"\w_\w|^[A-Z]?[a-z]{{2,}}+[A-Z]\w++$|^[A-Z]\d\b|(?i:^{WORD}\b|\b{WORD}\W*+$)"
)
SURVEY_LABEL = re.compile(r'\{"ImportId":.*|Open-Ended Response')  # Qualtrics', SurveyMonkey's.
FOOTER = re.compile(  # A last row that says what it is. "Average,3" and "Mean,1" are reviews.
    rf"(?i)(?:(?:(?:grand |sub)?totals?|sum|summe|gesamt|count):?|(?:average|mean)"
    rf"(?::|\t\d+[.,]\d\d+))(?:\t{NUMBER}|\t{UNCALCULATED})*|(?:source:|©)[^\t]*"
    r"|(?:exported|generated)\b(?=[^\t]*\b20\d\d\b)[^\t]*"
)


def count_names(row: Iterable[str], keys: set[str]) -> int:
    """Count the cells that are names of columns that we look for."""
    return len({name_key(cell) for cell in row if len(cell) < 500 and "!" not in cell} & keys)


def count_numbers(row: Iterable[str]) -> int:
    """Count the cells that are numbers."""
    return sum(bool(re.fullmatch(NUMBER, cell.strip().lower())) for cell in row)


def to_table(rows: Iterable[Row], keys: set[str], reading: Reading) -> pd.DataFrame:
    """Return a table of strings, indexed by the row numbers that a spreadsheet would show."""
    rows, head = iter(rows), list[Row]()
    while not any(map(_filled, head[-HEAD_ROWS:])):
        if not (more := list(islice(rows, HEAD_ROWS))):
            return pd.DataFrame()
        head += more
    start, reading.has_header = _find_start(head, keys, reading.has_header)
    names, n_rows = [""] * int(np.median([len(row) for row in head if _filled(row)]) + 0.5), 0
    if reading.has_header:
        names, n_rows = _names(head[start:])
    reading.skip("title", sum(map(bool, map(_filled, head[:start]))) + max(n_rows - 1, 0))
    batches = list[pd.DataFrame]()
    for batch in batched(chain([names], head[start + n_rows :], rows), BATCH_ROWS, strict=False):
        reading.require_room(n_cells=BATCH_ROWS * len(batches) * len(names))
        reading.require_room(n_cells=len(batch) * max(map(len, batch)))
        batches.append(
            pd.DataFrame(dict(enumerate(zip_longest(*batch))), range(len(batch)), dtype=STRING)
        )
    cells = pd.concat(batches, ignore_index=True)[1:]
    cells.index += start + n_rows
    table = cells.iloc[:, : len(names)].fillna("")
    filled = pd.DataFrame({n: column.str.strip().fillna("") != "" for n, column in cells.items()})
    keep = filled.any(axis=1)
    if cells.shape[1] == 1:  # Here an empty line is an empty document, unless it ends the file.
        return table[keep[::-1].cummax()[::-1]].set_axis([names[0] or "1"], axis=1)
    repeats = keep & (table == names).all(axis=1) & reading.has_header
    reading.skip("blank", (~keep).sum())
    reading.skip("repeated header", repeats.sum())
    keep &= ~repeats
    for row in table.index[keep][:0:-1] if "text" in keys else ():  # A lexicon has no footer.
        if not FOOTER.fullmatch("\t".join(_filled(cells.loc[row].dropna()))):
            break
        reading.skip("total or source", 1)
        keep[row] = False
    _require_whole_rows(cells[keep], filled[keep], len(names))
    table = table.loc[keep, [bool(names[n]) or filled[n][keep].any() for n in table]]
    return table.set_axis([names[n] or str(n + 1) for n in table], axis=1)


def _filled(row: Iterable[str]) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell]


def _find_start(head: list[Row], keys: set[str], told: bool | None) -> tuple[int, bool]:
    """Return where the table begins below any titles, and whether it begins with a header."""
    sizes, numbers = [len(_filled(row)) for row in head], list(map(count_numbers, head))
    typical = float(np.median([*filter(None, sizes)]))
    first = next(n for n, size in enumerate(sizes) if size >= min(typical, 2))
    named = None if told is False else _row_of_names(head, keys, first, typical)
    start, is_named = first if named is None else named, named is not None
    row, below = head[start], [n for n in range(start + 1, len(head)) if sizes[n]]
    recurs = [any(a == b != "" for a, b in zip(row, head[n], strict=False)) for n in below]
    is_data = numbers[start] or any(recurs) or re.search(r"(?im)^(n/?a|nan|null)$", "\n".join(row))
    if told is None and is_named:  # But a placeholder such as "#user#" stands in every row.
        told = len(recurs) < 2 or not all(recurs)
    elif told is None and below and not is_data and sizes[start] + (not row[0]) >= max(typical, 2):
        are_short = all(len(cell.split()) <= 3 and not re.search(r"\d\d", cell) for cell in row)
        above_numbers = np.median([numbers[n] for n in below]) > 0
        told = are_short and ("text" not in keys or any(map(LABEL.search, row)))
        told |= above_numbers and not any(re.search(r"^\d|[!★]", cell) for cell in row)
        if not told and (are_short or above_numbers):
            raise ValueError(
                f"Row {start + 1} may be a review or the names of the columns; give --header or "
                "--no-header (in Python, header=True or header=False)."
            )
    shapes = {(sizes[n], numbers[n]) for n in (*range(start), *below[:1])}
    if told and start and below and len(shapes) == 1 and not any(map(LABEL.search, head[0])):
        raise ValueError(f"Row {start + 1} names the columns; put no review above it.")
    is_titled = told or (typical > 1 and not sizes[start - 1])  # A header or a gap ends a title.
    return start if is_titled else 0, bool(told)


def _row_of_names(head: list[Row], keys: set[str], first: int, typical: float) -> int | None:
    """Below the table's `first` row, one name is too few: a category may be called "product"."""
    names, sizes = [count_names(row, keys) for row in head], [len(_filled(row)) for row in head]
    best = max(range(len(head)), key=lambda n: (min(names[n], 2), min(sizes[n], typical)))
    pairs = zip(map(name_key, head[first]), map(name_key, head[best]), strict=False)
    is_under_name = any(above in keys - ID_KEYS and key not in keys for above, key in pairs)
    if sizes[first] >= typical and (is_under_name or count_numbers(head[best])):
        best = first
    n_needed = 2 if best != first or count_numbers(head[best]) else 1
    return best if names[best] >= n_needed else None


def _names(rows: list[Row]) -> tuple[list[str], int]:
    """Return the columns' names and the rows that they take: survey tools write two or three."""
    names, n_rows = [" ".join(cell.split()) for cell in rows[0]], 1
    for number, row in enumerate(rows[1:3], 2):
        n_restated = sum(name_key(a) == name_key(b) != "" for a, b in zip(names, row, strict=False))
        if n_restated > 1 or any(map(SURVEY_LABEL.fullmatch, row)):
            names = [name or "".join(rows[1][n : n + 1]).strip() for n, name in enumerate(names)]
            n_rows = number
    data = [row for row in rows[n_rows:] if row]  # R numbers them, in a column with no name.
    numbered = {row[0] for row in data if len(row) == len(names) + 1 and row[0].isdecimal()}
    return [""] * (len(numbered) == len(data) > 1 and any(r[-1] for r in data)) + names, n_rows


def _require_whole_rows(cells: pd.DataFrame, filled: pd.DataFrame, width: int) -> None:
    """Let a row leave off or add empty cells, unless it may have broken in two or slid along."""
    widths = cells.count(axis=1)
    is_wrong = (widths == 1) | ((widths + widths.shift(-1) == width + 1) & (widths < width))
    is_long = widths > max(width, widths.min())
    is_wrong[is_long] = np.array([not count_numbers([c]) for c in cells[width - 1][is_long]], bool)
    if (is_wrong := is_wrong | filled.iloc[:, width:].any(axis=1)).any():
        row = is_wrong.idxmax()
        raise ValueError(
            f"Row {row} has {widths[row]} cell{'s' * int(widths[row] > 1)} where {width} are "
            "expected; put quotation marks around a text that holds the separator or a line break, "
            "add any missing separators, or delete the row if it is no review."
        )
