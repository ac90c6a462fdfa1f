"""CSV, TSV and plain text: finding the separator, and whether quotation marks mean anything."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice

import pandas as pd

from opinionlab.corpus.cells import HEAD_ROWS, Row, count_names, to_table
from opinionlab.corpus.sources import Reading
from opinionlab.corpus.values import NUMBER

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
SAMPLE_CHARACTERS = 2**18


def read_delimited(text: str, suffix: str, keys: Collection[str], reading: Reading) -> pd.DataFrame:
    """Read a table, or else one document a line. `keys` are the column names to look for."""
    with _long_cells():
        separator = _find_separator(text[:SAMPLE_CHARACTERS], suffix, keys)
        if separator is None:
            reading.format = "text, a document a line"
            return to_table(_documents(text, suffix), keys, reading)
        reading.format = f"a table separated by {SEPARATORS[separator]}"
        if separator == "\t" and _has_bare_quotes(text):
            return to_table(
                csv.reader(_lines(text), "excel-tab", quoting=csv.QUOTE_NONE), keys, reading
            )
        return to_table(_quoted_rows(text, separator), keys, reading)


def _lines(text: str) -> Iterator[str]:
    """Split at line ends only; `str.splitlines` also splits at characters that reviews hold."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=None)


def _quoted_rows(text: str, separator: str) -> Iterator[Row]:
    sample = text[:SAMPLE_CHARACTERS]
    reader = csv.reader(_lines(text), strict=True, **_dialect(sample, separator))
    last_good_line = 0
    try:
        for row in reader:
            last_good_line = reader.line_num
            yield row
    except csv.Error:
        raise ValueError(
            f"Line {last_good_line + 1} has a quotation mark that is not closed at the end of "
            'its cell; inside a quoted text, write each mark twice ("").'
        ) from None


def _dialect(sample: str, separator: str) -> dict:
    """Allow a space after each separator, and quotation marks escaped by a backslash."""
    is_escaped = re.search(r'\\"[^"\r\n,;|\t]', sample) and not re.search(r'[^\\,;|\t\n]""', sample)
    return {
        "delimiter": separator,
        "skipinitialspace": True,
        "escapechar": "\\" if is_escaped else None,
    }


def _find_separator(sample: str, suffix: str, keys: Collection[str]) -> str | None:
    """Prefer the separator that reveals column names, then the one that cuts rows evenly."""
    if declared := re.match(r'"?sep=([\t;,|])', sample):  # Excel's own hint.
        return declared[1]
    merits = {}
    for separator in SEPARATORS:
        reader = csv.reader(_lines(sample), **_dialect(sample, separator))
        rows = list(islice((row for row in reader if any(map(str.strip, row))), HEAD_ROWS))
        if not rows:
            return None
        width, count = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1])
        names = max((count_names(row, keys) for row in rows if len(row) > 1), default=0)
        is_named = names > 1 or (len(rows[0]) > 1 and _is_labels(rows[0], keys))
        is_even = width > 1 and count > len(rows) * 0.6
        if is_named or (is_even and _parts_cells(sample, rows, separator, suffix, keys)):
            merits[separator] = (is_named, is_even and count / len(rows) > 0.9, separator != ",")
    return max(merits, key=merits.__getitem__, default=None)


def _is_labels(row: Row, keys: Collection[str]) -> bool:
    return bool(count_names(row, keys)) and all(len(cell.split()) <= 3 for cell in row)


def _parts_cells(
    sample: str, rows: list[list[str]], separator: str, suffix: str, keys: Collection[str]
) -> bool:
    """Tell a separator from the punctuation of sentences that happen to have as much each."""
    if separator == "\t":
        return True
    has_numbers = sum(any(re.fullmatch(NUMBER, cell.strip()) for cell in row) for row in rows)
    if has_numbers > len(rows) / 2:
        return True
    if (
        len(rows[0]) == 1
        and count_names(rows[0], keys)
        and len(rows) > 1
        and len(set(map(len, rows[1:]))) > 1
    ):
        return False
    is_tight = sum(
        bool(re.search(f"[{separator}]\\S", line)) for line in islice(_lines(sample), len(rows))
    )
    return suffix != ".txt" and is_tight > len(rows) / 2


def _has_bare_quotes(text: str) -> bool:
    """Say whether a file with tabs writes quotation marks as ordinary characters.

    It does if a cell opens one without closing it properly, and yet the lines are whole rows.
    """
    if '"' not in text or not re.search(
        r'(?:^|[\t\n\r]) *"(?!(?:[^"\t\n\r]|"")*+"(?:[\t\r\n]|$))', text
    ):
        return False
    widths = [line.count("\t") for line in _lines(text) if line.strip()]
    typical = Counter(widths).most_common(1)[0][0]
    return typical > 0 and set(widths[widths.index(typical) :]) == {typical}


def _documents(text: str, suffix: str) -> list[Row]:
    """Return a row for each line, or for each cell of a one-column CSV with sound quoting."""
    if suffix in (".csv", ".tsv"):
        try:
            rows = csv.reader(_lines(text), delimiter="\x1f", strict=True)
            return [[" ".join(row)] if row else [] for row in rows]
        except csv.Error:
            pass
    return [[line.rstrip("\n")] if line.strip() else [] for line in _lines(text)]


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lift the csv module's limit of 128 kB a cell, and put it back."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
