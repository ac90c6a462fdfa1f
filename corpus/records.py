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
from opinionlab.corpus.columns import WRAPPERS, last_key, name_key, usual_keys
from opinionlab.corpus.sources import Reading
from opinionlab.corpus.values import POLARITIES, cell_text

SPACE, TEXT_KEYS, OWN_KEYS = re.compile(r"\s*"), usual_keys(["text"]), usual_keys(["text", "score"])


def read_json(text: str, keys: set[str], reading: Reading) -> pd.DataFrame:
    """Read one JSON value that holds a table, or a run of records such as JSON Lines."""
    decoder, values, position = json.JSONDecoder(strict=False), [], 0
    reading.require_room(n_cells=text.count(",") + text.count("{"))
    try:
        while (position := SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            values.append(value)
        reading.format = "JSON" if len(values) == 1 else "JSON Lines"
        table = _json_table(values[0] if len(values) == 1 else values, keys, reading)
        return _flat(table, keys, reading)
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
    is_unnamed = all(name is None or name in frame for name in frame.index.names)
    return _flat(frame.reset_index(drop=is_unnamed), keys, reading)


def read_semeval(content: bytes, reading: Reading) -> pd.DataFrame:
    """Read SemEval's aspect-based sentiment files, of 2014 to 2016.

    `aspects` maps each category, or term if the file has none, to its polarity. `score` is the
    mean of the opinions from −1 to 1, with "conflict" as 0.
    """
    reading.format, records = "SemEval XML", []
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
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
    return pd.DataFrame(records, range(1, len(records) + 1), ["text", "score", "aspects", "id"])


def _json_table(value: Any, keys: set[str], reading: Reading) -> pd.DataFrame:
    if isinstance(value, dict):
        return _object_table(value, keys, reading)
    kinds = set(map(type, value)) if isinstance(value, list) else {None}
    if kinds <= {dict}:
        reading.require_room(n_cells=len(value) * len(set().union(*value)))
        return pd.DataFrame(value, dtype=object)
    if kinds <= {str, type(None)}:
        return pd.DataFrame({"text": value}, dtype=object)
    if kinds == {list}:
        return to_table(([cell_text(cell) for cell in row] for row in value), keys, reading)
    raise ValueError(f"{reading.file} must hold a list of records, or of texts, and nothing else.")


def _object_table(value: dict[str, Any], keys: set[str], reading: Reading) -> pd.DataFrame:
    """An object may be one review, a table's columns, a wrapper of the table, or its rows."""
    if {"columns", "data"} <= value.keys() and isinstance(value["columns"], list):
        names = [c.get("name") if isinstance(c, dict) else c for c in value["columns"]]
        return pd.DataFrame(value["data"], columns=names, dtype=object)
    parts = {name: part for name, part in value.items() if isinstance(part, list | dict)}
    plain = value.keys() - parts.keys() - {"message"}  # That may be an API's word of success.
    columns = [n for n, p in parts.items() if dict not in map(type, p) and not _has_names(p, keys)]
    holders = [n for n, p in parts.items() if type(p) is list or n in WRAPPERS or len(value) == 1]
    tables = [name for name in holders if name not in columns]
    tables = [n for n in tables if _has_names(parts[n], keys)] or tables
    if count_names(plain, TEXT_KEYS if tables else keys):
        return _json_table([value], keys, reading)
    if count_names(columns, TEXT_KEYS if tables else keys):
        if len({len(parts[name]) for name in columns if type(parts[name]) is list}) > 1:
            raise ValueError(f"The columns of {reading.file} differ in length.")
        return pd.DataFrame(value, dtype=object)
    if len(tables) > 1:
        raise ValueError(f"{reading.file} holds several tables ({tables}); keep one.")
    rows = [*parts.values()] if len(parts) == len(value) else [value]
    return _json_table(parts[tables[0]] if tables else rows, keys, reading)


def _has_names(value: Any, keys: set[str]) -> bool:
    if isinstance(value, dict):
        return any(name_key(name) in keys or _has_names(part, keys) for name, part in value.items())
    return isinstance(value, list | np.ndarray) and any(_has_names(p, keys) for p in value[:9])


def _flat(frame: pd.DataFrame, keys: set[str], reading: Reading) -> pd.DataFrame:
    """Give each review a row. The text and rating of a record that listed it are not its own."""
    frame = _spread(frame, keys)
    while name := _list_of_reviews(frame, reading.columns.get("text", "")):
        rows = frame.explode(name, ignore_index=True)
        reading.skip("without a review", rows[name].isna().sum())
        rows = rows.dropna(subset=name)
        reviews = _spread(rows.pop(name).to_frame(), keys)
        others = {n: f"parent.{n}" for n in rows if last_key(n) in OWN_KEYS}
        frame = pd.concat([rows.rename(columns=others), reviews], axis=1)
    return frame.copy().set_axis(pd.RangeIndex(1, len(frame) + 1))


def _spread(frame: pd.DataFrame, keys: set[str]) -> pd.DataFrame:
    """Known objects as columns, such as user.id. A field that is not always one stays as well."""
    parts: list[Any] = [frame.iloc[:, :0]]
    for name, cells in frame.items():
        has_objects = cells.dtype == object and dict in map(type, cells.to_numpy())
        objects = [c if isinstance(c, dict) else {} for c in cells] if has_objects else []
        is_known = any(objects) and _has_names({name: [*filter(None, objects)]}, keys)
        plain = (cell_text(cell) for cell in cells if not isinstance(cell, dict))
        if not is_known or set(plain) - {"", "[]"}:
            parts.append(cells)
        if is_known:
            inner = pd.DataFrame(objects, frame.index, dtype=object).add_prefix(f"{name}.")
            parts.append(_spread(inner, keys))
    return pd.concat(parts, axis=1)


def _list_of_reviews(frame: pd.DataFrame, chosen: str) -> str | None:
    """The one field that lists reviews, unless the records may be reviews themselves."""
    lists = [
        str(name)
        for name, cells in frame.items()
        if (last_key(name) in WRAPPERS or chosen.startswith(f"{name}."))
        and _has_names([c for c in cells if isinstance(c, list | np.ndarray) and len(c)], TEXT_KEYS)
    ]
    texts = {n for n in frame if (n == chosen if chosen else last_key(n) in TEXT_KEYS)}
    is_plain = not chosen and any(last_key(name) in ("review", "reviews") for name in lists)
    return lists[0] if len(lists) == 1 and (is_plain or texts <= set(lists)) else None
