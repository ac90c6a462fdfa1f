"""JSON, JSON Lines, Excel, Parquet and SemEval's XML as tables, indexed by row number."""

import io
import json
import re
from collections.abc import Collection
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum
lazy from pyarrow import parquet

from opinionlab.corpus.cells import HEAD_ROWS, count_names, to_table
from opinionlab.corpus.columns import name_key
from opinionlab.corpus.sources import Reading
from opinionlab.corpus.values import POLARITIES, cell_text

SPACE = re.compile(r"\s*")


def read_json(text: str, keys: Collection[str], reading: Reading) -> pd.DataFrame:
    """Read one JSON value that holds a table, or a run of records such as JSON Lines."""
    decoder, values, position = json.JSONDecoder(strict=False), [], 0
    try:
        while (position := SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {error.lineno} of {reading.file} is not valid JSON ({error.msg.lower()})."
        ) from None
    except RecursionError:
        raise ValueError(f"{reading.file} is nested too deeply to be a table.") from None
    reading.format = "JSON" if len(values) == 1 else "JSON Lines"
    frame = _json_table(values[0] if len(values) == 1 else values, keys, reading)
    for name in [name for name in frame if name_key(name) in keys]:
        if any(isinstance(cell, dict) for cell in frame[name][:HEAD_ROWS]):  # As in user.id.
            inner = [cell if isinstance(cell, dict) else {} for cell in frame.pop(name)]
            frame = frame.join(
                pd.DataFrame(inner, frame.index, dtype=object).add_prefix(f"{name}.")
            )
    return _numbered(frame)


def _json_table(value: Any, keys: Collection[str], reading: Reading) -> pd.DataFrame:
    if isinstance(value, dict):
        if {"columns", "data"} <= value.keys():
            return pd.DataFrame(value["data"], columns=value["columns"], dtype=object)
        tables = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        is_record = any(isinstance(v, str) and name_key(k) in keys for k, v in value.items())
        if len(tables) == 1 and (not is_record or count_names(list(tables[0][0]), keys)):
            return _json_table(tables[0], keys, reading)
        if len(tables) > 1 and not is_record:
            names = ", ".join(repr(name) for name in value if value[name] in tables)
            raise ValueError(f"{reading.file} holds several tables ({names}); keep one.")
        if not all(isinstance(part, list | dict) for part in value.values()):
            return pd.DataFrame([value], dtype=object)
        if count_names(list(value), keys):
            return pd.DataFrame(value, dtype=object)
        value = list(value.values())
    kinds = set(map(type, value)) if isinstance(value, list) else {None}
    if kinds <= {dict}:
        return pd.DataFrame(value, dtype=object)
    if kinds <= {str, type(None)}:
        return pd.DataFrame({"text": value}, dtype=object)
    if kinds == {list}:
        return to_table(([cell_text(cell) for cell in row] for row in value), keys, reading)
    raise ValueError(f"{reading.file} must hold a list of records, or of texts, and nothing else.")


def read_workbook(
    content: bytes, sheet: str | None, keys: Collection[str], reading: Reading
) -> pd.DataFrame:
    """Read the named sheet, or else the one that holds reviews."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for name in (shown if sheet is None else {sheet} & set(book.sheet_names))
        }
    except CalamineError as error:
        raise ValueError(f"{reading.file} is not a readable workbook ({error}).") from None
    merits = {
        name: max(count_names(_sheet_row(row), keys) for row in rows[:HEAD_ROWS])
        for name, rows in sheets.items()
        if rows
    }
    best = [name for name, merit in merits.items() if min(merit, 2) == min(max(merits.values()), 2)]
    if len(best) != 1:
        raise ValueError(
            f"Choose a sheet that holds reviews with --sheet (in Python, sheet=) among "
            f"{', '.join(map(repr, book.sheet_names))}."
        )
    reading.format = f"a workbook, sheet {best[0]!r}"
    return to_table((_sheet_row(row) for row in sheets[best[0]]), keys, reading)


def _sheet_row(row: list[Any]) -> list[str]:
    """An error such as #DIV/0! keeps its name, so that it is not taken for an empty cell."""
    return [cell.value if isinstance(cell, CellError) else cell_text(cell) for cell in row]


def read_parquet(content: bytes, reading: Reading) -> pd.DataFrame:
    """Read Parquet. Long whole numbers keep their digits, and a named index becomes columns."""
    reading.format = "Parquet"
    try:
        frame = parquet.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{reading.file} is not readable as Parquet ({error}).") from None
    frame = frame.to_pandas(integer_object_nulls=True)
    return _numbered(frame.reset_index(drop=not any(frame.index.names)))


def read_semeval(content: bytes, reading: Reading) -> pd.DataFrame:
    """Read the sentences of SemEval-2014 task 4.

    `aspects` maps each category to its polarity. `score` is their mean from −1 to 1, with
    "conflict" as 0.
    """
    reading.format = "SemEval XML"
    try:
        sentences = list(ElementTree.fromstring(content).iter("sentence"))
    except ElementTree.ParseError as error:
        raise ValueError(f"{reading.file} is not valid XML ({error}).") from None
    if not sentences or sentences[0].find("text") is None:
        raise ValueError(f"{reading.file} is not SemEval's XML, the only kind that can be read.")
    records = []
    for sentence in sentences:
        aspects = {
            aspect.get("category"): aspect.get("polarity")
            for aspect in sentence.iter("aspectCategory")
        }
        scores = [POLARITIES.get(polarity, 0.0) for polarity in aspects.values() if polarity]
        score = np.mean(scores) if scores else np.nan
        records.append((sentence.findtext("text"), score, aspects, sentence.get("id")))
    return _numbered(pd.DataFrame(records, columns=["text", "score", "aspects", "id"]))


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
