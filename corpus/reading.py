"""Reviews from the files that people have."""

import os
import re
from collections.abc import Collection
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from opinionlab.corpus import columns, records
from opinionlab.corpus.columns import ROLES, Choice, find_roles, name_key
from opinionlab.corpus.delimited import read_delimited
from opinionlab.corpus.formulas import unguarded
from opinionlab.corpus.lexicon_tables import NAMES, table_polarities
from opinionlab.corpus.sources import Reading, decode, read_bytes
from opinionlab.corpus.values import STRING, UNCALCULATED, as_strings, numbers_where_plain
from opinionlab.corpus.workbooks import read_workbook

WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')
HTML_START = re.compile(r"(?i)\s*<(?:!doctype html|html|head|meta|style|table)\b[^<>]*+>\s*<")


def read_reviews(
    source: str | os.PathLike | pd.DataFrame,
    *,
    text: Choice = None,
    score: Choice = None,
    user: Choice = None,
    item: Choice = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
) -> pd.DataFrame:
    """Read reviews into a table with columns text, score, user and item, where present.

    Args:
        source: a DataFrame, or a file: CSV, TSV, Excel, JSON, JSON Lines, Parquet, SemEval's XML
            or a document a line, also inside gzip or zip.
        text, score, user, item: a column's name, or its number from 1. By default the usual
            names are recognised. False leaves a role unfilled.
        encoding: the file's encoding, if the detected one is wrong.
        sheet: which sheet of a workbook, if several hold reviews.
        header: whether the table begins with its columns' names, if that is not plain.

    Returns:
        A row for each review, with the other columns kept. A missing text is "", a missing score
        or id NaN. For a file, ``attrs["reading"]`` says how it was read and what was skipped.
    """
    choices: dict[str, Any] = {"text": text, "score": score, "user": user, "item": item}
    if isinstance(source, pd.DataFrame):
        return columns.standardise(source, **choices)
    table = read_file(source, encoding=encoding, sheet=sheet, header=header, **choices)
    return table.reset_index(drop=True)


def read_file(
    path: str | os.PathLike, need: Collection[str] | None = None, **choices: Any
) -> pd.DataFrame:
    """`read_reviews` with the same options, but indexed by the row numbers in the file.

    `need` names the roles that must be found: by default a text, or else a user and an item.
    The option `prefer` names columns to take for a role that is not chosen, if the file has them.
    """
    encoding, sheet, header = (choices.pop(name, None) for name in ("encoding", "sheet", "header"))
    prefer = {r: name for r, name in choices.pop("prefer", {}).items() if not name.isdecimal()}
    named = [c for c in (*choices.values(), *prefer.values()) if isinstance(c, str)]
    own = (*map(name_key, named), *map(columns.last_key, named))
    keys = columns.usual_keys() | {key for key in own if key and not key.isdecimal()}
    reading = Reading(Path(path).name, header, encoding, sheet)
    if isinstance(choices.get("text"), str):
        reading.columns["text"] = choices["text"]
    if (frame := _read_cells(Path(path), keys, reading)).empty:
        raise ValueError(f"{reading.file} holds no reviews.")
    reading.rows, reading.has_header = len(frame), reading.has_header is not False
    choices |= {r: name for r, name in prefer.items() if choices.get(r) is None and name in frame}
    if need is None:
        has_pairs = {"user", "item"} <= find_roles(frame, (), choices, reading.has_header).keys()
        need = () if has_pairs else ("text",)
    roles = find_roles(frame, need, choices, reading.has_header)
    for role, position in roles.items():
        reading.columns[role] = str(frame.columns[position])
        _require_sound(frame.iloc[:, position], role, reading, is_told=encoding is not None)
        if role in ("user", "item") and reading.format.startswith("a table separated"):
            frame.isetitem(position, unguarded(frame.iloc[:, position]))
    table = columns.apply_roles(frame, roles, choices)
    if "score" in roles and len(labels := table["score"].dropna()):
        reading.labels, reading.scale = len(labels), (float(labels.min()), float(labels.max()))
    for position, (name, cells) in enumerate(table.items()):
        if name not in ROLES and cells.dtype == object:
            table.isetitem(position, cells.infer_objects())
        elif name not in ROLES and cells.dtype == STRING and reading.format != "Parquet":
            table.isetitem(position, numbers_where_plain(cells))
    table.attrs["reading"] = asdict(reading)
    return table


def read_lexicon(path: str | os.PathLike) -> dict[str, float]:
    """The words of a file and their polarities, in any layout that `table_polarities` knows."""
    reading = Reading(Path(path).name)
    try:
        return table_polarities(_read_cells(Path(path), NAMES, reading))
    except ValueError as error:
        raise ValueError(f"In {reading.file}: {error}") from None


def _read_cells(path: Path, keys: set[str], reading: Reading) -> pd.DataFrame:
    """Choose the format by the content first, since a file's name is often wrong."""
    content, suffix = read_bytes(path.expanduser(), reading)
    if content.startswith(b"PAR1"):
        return records.read_parquet(content, keys, reading)
    if content.startswith(WORKBOOK_MAGIC):
        return read_workbook(content, keys, reading)
    if suffix == ".xml" or content.startswith(b"<?xml"):
        return records.read_semeval(content, reading)
    text = decode(content, reading)
    del content
    if HTML_START.match(text):
        raise ValueError(f"{reading.file} is a web page; save it as CSV from a spreadsheet.")
    if suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(text):
        return records.read_json(text, keys, reading)
    return read_delimited(text, suffix, keys, reading)


def _require_sound(cells: pd.Series, role: str, reading: Reading, is_told: bool) -> None:
    """Refuse a column that lost something before we read it. Those without a role may."""
    is_mixed = role == "text" and pd.api.types.infer_dtype(cells).startswith("mixed")
    if is_mixed and dict in map(type, chain(cells, cells.explode())):
        raise ValueError(
            f"Column {cells.name!r} holds objects; choose the text with --text (in Python, text=), "
            f"as in '{cells.name}.body'."
        )
    if reading.format.startswith("a workbook") and (is_lost := cells == UNCALCULATED).any():
        raise ValueError(
            f"Row {is_lost.idxmax()} has a formula with no stored value in column {cells.name!r}; "
            f"open {reading.file} in a spreadsheet and save it."
        )
    if reading.undecodable_bytes and not is_told and as_strings(cells).str.contains("\ufffd").any():
        raise ValueError(
            f"Line {reading.undecodable_line} of {reading.file} has a byte that is not "
            f"{reading.encoding}; correct it, or give --encoding {reading.encoding} to read around "
            f"such bytes (in Python, encoding={reading.encoding!r})."
        )
