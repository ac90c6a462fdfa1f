"""CSV, TSV and plain text: finding the separator, and what quotation marks mean."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from importlib import util
from itertools import islice
from typing import Any

import pandas as pd

from opinionlab.corpus.cells import HEAD_ROWS, Row, count_names, count_numbers, to_table
from opinionlab.corpus.sources import Reading

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
SAMPLE_CHARACTERS = 2**18

# Our own instance of csv's parser. Its limit on a cell is module state, which others rely on.
_SPEC: Any = util.find_spec("_csv")
_parser = util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(_parser)
_parser.field_size_limit(2**31 - 1)


def read_delimited(text: str, suffix: str, keys: set[str], reading: Reading) -> pd.DataFrame:
    """Read a table, or else one document a line. `keys` are the column names to look for."""
    separator = _find_separator(text[:SAMPLE_CHARACTERS].replace('\\"', ""), suffix, keys)
    n_lines = max(text.count("\n"), text.count("\r"))
    reading.require_room(n_cells=3 * n_lines + (text.count(separator) if separator else 0))
    reading.format = "text, a document a line"
    if separator is None:
        if suffix in (".csv", ".tsv") and _is_sound(text, "\x1f"):  # One column, perhaps quoted.
            return to_table(([" ".join(row)] for row in split_rows(text, "\x1f")), keys, reading)
        return to_table(([line.rstrip("\n")] for line in _lines(text)), keys, reading)
    reading.format = f"a table separated by {SEPARATORS[separator]}"
    if separator == "\t" and _has_bare_quotes(text) and _has_bare_quotes(text.replace('\\"', "")):
        return to_table(split_rows(text, "\t", quoting=csv.QUOTE_NONE), keys, reading)
    if '\\"' in text and not _is_sound(text, separator):
        # Spark writes \" and \\. R writes \" and leaves the other backslashes as they are.
        escape = r'\\(")' if "\\" in re.sub(r'\\["\\]', "", text) else r'\\(["\\])'
        text = re.sub(escape, lambda match: match[1].replace('"', '""'), text)
    return to_table(split_rows(text, separator), keys, reading)


def _lines(text: str) -> Iterator[str]:
    """Split at line ends only; `str.splitlines` also splits at characters that reviews hold."""
    return io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=None)


def split_rows(text: str, separator: str, strict: bool = True, **dialect: Any) -> Iterator[Row]:
    """The cells of each row. Unless `strict` is False, a stray quotation mark is an error."""
    dialect |= {"delimiter": separator, "skipinitialspace": True, "strict": strict}
    reader, last_good_line = _parser.reader(_lines(text), **dialect), 0
    try:
        for row in reader:
            last_good_line = reader.line_num
            yield row
    except _parser.Error:
        raise ValueError(
            f"Line {last_good_line + 1} has a quotation mark that is not closed at the end of "
            'its cell; inside a quoted text, write each mark twice ("").'
        ) from None


def _is_sound(text: str, separator: str) -> bool:
    try:
        deque(split_rows(text, separator), maxlen=0)
    except ValueError:
        return False
    return True


def _find_separator(sample: str, suffix: str, keys: set[str]) -> str | None:
    """Prefer the separator that reveals column names, then the one that cuts rows evenly."""
    # Excel's own hint, or the names as R's write.table quotes them.
    if told := re.match(r'"?sep=([\t;,|])|"[\w.]+"(?:( )"[\w.]+")+\r?\n', sample):
        return told[1] or told[2]
    merits = {}
    for separator in "\t;,|":
        filled = (row for row in split_rows(sample, separator, False) if any(map(str.strip, row)))
        if not (rows := list(islice(filled, HEAD_ROWS))):
            return None
        width, count = max(Counter(map(len, rows)).items(), key=lambda pair: pair[::-1])
        opens_with_name = count_names(rows[0], keys) and all(len(c.split()) < 4 for c in rows[0])
        is_named = any(count_names(row, keys) > 1 for row in rows)
        is_named |= bool(opens_with_name and len(rows[0]) > 1)
        # Sentences may have a comma each, but then a space follows it.
        tight = [re.search(f"[{separator}](?! )", x) for x in islice(_lines(sample), len(rows))]
        is_tight = suffix != ".txt" and not opens_with_name and tight.count(None) < len(rows) / 2
        has_numbers = sum(map(bool, map(count_numbers, rows))) > len(rows) / 2
        is_even = width > 1 and count > len(rows) * 0.6
        if is_named or (is_even and (separator == "\t" or has_numbers or is_tight)):
            merits[separator] = (is_named, is_even and count / len(rows) > 0.9, separator != ",")
    return max(merits, key=merits.__getitem__, default=None)


def _has_bare_quotes(text: str) -> bool:
    """Say whether a cell opens a quotation that it does not close, and yet lines are whole rows."""
    if not re.search(r'(?<![^\t\n\r]) *"(?!(?:[^"\t\n\r]|"")*+"(?![^\t\r\n]))', text):
        return False
    widths = [line.count("\t") for line in _lines(text) if line.strip()]
    typical = Counter(widths).most_common(1)[0][0]
    return typical > 0 and set(widths[widths.index(typical) :]) == {typical}
