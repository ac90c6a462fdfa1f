"""JSON, JSON Lines, Parquet and SemEval's XML as flat tables, indexed by row number."""

import json
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from pyarrow import parquet

from opinionlab.corpus.cells import count_names, to_table
from opinionlab.corpus.columns import name_key, usual_keys
from opinionlab.corpus.sources import Reading
from opinionlab.corpus.values import POLARITIES, cell_text

SPACE, TEXT_KEYS = re.compile(r"\s*"), usual_keys(["text"])
NESTED = dict, list, np.ndarray


def read_json(text: str, keys: set[str], reading: Reading) -> pd.DataFrame:
    """Read one JSON value that holds a table, or a run of records such as JSON Lines."""
    decoder, values, position = json.JSONDecoder(strict=False), [], 0
    reading.require_room(n_cells=text.count(",") + text.count("{"))
    try:
        while (position := SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            values.append(value)
        reading.format = "JSON" if len(values) == 1 else "JSON Lines"
        return _flat(_json_table(values[0] if len(values) == 1 else values, keys, reading), keys)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {error.lineno} of {reading.file} is not valid JSON ({error.msg.lower()})."
        ) from None
    except RecursionError:
        raise ValueError(f"{reading.file} is nested too deeply to be a table.") from None


def read_parquet(content: bytes, keys: set[str], reading: Reading) -> pd.DataFrame:
    """Read Parquet. Long whole numbers keep their digits, and a named index becomes columns."""
    reading.format, batches, n_bytes = "Parquet", [], 0
    try:
        file = parquet.ParquetFile(pa.BufferReader(content))
        reading.require_room(n_cells=file.metadata.num_rows * len(file.schema_arrow))
        for batch in file.iter_batches(2**10):  # A value that is stored once may fill every row.
            batches.append(batch)
            n_bytes += batch.nbytes
            reading.require_room(n_bytes)
        frame = pa.Table.from_batches(batches, file.schema_arrow).to_pandas(
            integer_object_nulls=True
        )
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{reading.file} is not readable as Parquet ({error}).") from None
    return _flat(frame.reset_index(drop=not any(frame.index.names)), keys)


def read_semeval(content: bytes, reading: Reading) -> pd.DataFrame:
    """Read SemEval's aspect-based sentiment files, of 2014 to 2016.

    `aspects` maps each category, or term if the file has none, to its polarity. `score` is the
    mean of the opinions from −1 to 1, with "conflict" as 0.
    """
    reading.format, records = "SemEval XML", []
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ValueError(f"{reading.file} is not valid XML ({error}).") from None
    if root.find(".//sentence/text") is None:
        raise ValueError(f"{reading.file} is not SemEval's XML, the only kind that can be read.")
    tags = ("aspectCategory", "Opinion", "aspectTerm")
    tag = next((tag for tag in tags if root.find(f".//{tag}") is not None), tags[0])
    for unit in root.iter("sentence" if root.find("Review/Opinions") is None else "Review"):
        said = [(o.get("category") or o.get("term"), o.get("polarity")) for o in unit.iter(tag)]
        aspects = dict[Any, Any]()
        for name, polarity in said:
            aspects[name] = polarity if aspects.get(name, polarity) == polarity else "conflict"
        scores = [POLARITIES.get(polarity, 0.0) for _, polarity in said if polarity] or [np.nan]
        text = " ".join(part.text or "" for part in unit.iter("text"))
        records.append((text, np.mean(scores), aspects, unit.get("id") or unit.get("rid")))
    return _flat(pd.DataFrame(records, columns=["text", "score", "aspects", "id"]), set())


def _json_table(value: Any, keys: set[str], reading: Reading) -> pd.DataFrame:
    if isinstance(value, dict):
        if {"columns", "data"} <= value.keys():
            return pd.DataFrame(value["data"], columns=value["columns"], dtype=object)
        tables = [n for n, part in value.items() if type(part) is list and dict in map(type, part)]
        is_record = count_names([n for n, part in value.items() if isinstance(part, str)], keys)
        tables = [n for n in tables if _has_names(value[n], keys)] or tables * (not is_record)
        if len(tables) > 1 and not is_record:
            raise ValueError(f"{reading.file} holds several tables ({tables}); keep one.")
        if len(tables) == 1:
            value = value[tables[0]]
        elif not all(isinstance(part, list | dict) for part in value.values()):
            value = [value]
        elif count_names(value, keys) and not _has_names(list(value.values()), keys):
            return pd.DataFrame(value, dtype=object)
        else:
            value = list(value.values())
    kinds = set(map(type, value)) if isinstance(value, list) else {None}
    if kinds <= {dict}:
        reading.require_room(n_cells=len(value) * len(set().union(*value)))
        return pd.DataFrame(value, dtype=object)
    if kinds <= {str, type(None)}:
        return pd.DataFrame({"text": value}, dtype=object)
    if kinds == {list}:
        return to_table(([cell_text(cell) for cell in row] for row in value), keys, reading)
    raise ValueError(f"{reading.file} must hold a list of records, or of texts, and nothing else.")


def _has_names(value: Any, keys: set[str]) -> bool:
    if isinstance(value, dict):
        return any(name_key(name) in keys or _has_names(part, keys) for name, part in value.items())
    return isinstance(value, list | np.ndarray) and any(_has_names(p, keys) for p in value[:9])


def _flat(frame: pd.DataFrame, keys: set[str]) -> pd.DataFrame:
    """Spread known objects over columns, as in user.id, and lists of reviews over rows."""
    objects = ((name, cells) for name, cells in frame.items() if cells.dtype == object)
    nested = {
        name: [c for c in cells if isinstance(c, NESTED) and len(c)] for name, cells in objects
    }
    for name, cells in nested.items():
        if cells and isinstance(cells[0], dict) and _has_names({name: cells}, keys):
            plain = frame[name].map(lambda cell: None if isinstance(cell, dict) else cell)
            inner = [cell if isinstance(cell, dict) else {} for cell in frame.pop(name)]
            spread = pd.DataFrame(inner, frame.index, dtype=object).add_prefix(f"{name}.")
            if plain.count():
                raise ValueError(f"The field {name!r} is an object in some records only.")
            return _flat(pd.concat([frame, spread], axis=1), keys)
    has_text = {name for name in frame if name_key(str(name).split(".")[-1]) in TEXT_KEYS}
    lists = [name for name, cells in nested.items() if _has_names(cells, TEXT_KEYS)]
    if len(lists) == 1 and has_text <= set(lists):
        return _flat(frame.explode(lists[0], ignore_index=True).dropna(subset=lists), keys)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
