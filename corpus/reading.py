"""Reviews from the files that people have."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from opinionlab.corpus import formats
from opinionlab.corpus.columns import (
    ROLES,
    Choice,
    apply_roles,
    find_roles,
    name_key,
    remember_unfilled,
    standardise,
    usual_keys,
)
from opinionlab.corpus.delimited import read_delimited
from opinionlab.corpus.lexicon_tables import NAMES, table_polarities
from opinionlab.corpus.sources import Reading, decode, read_bytes
from opinionlab.corpus.values import STRING, numbers_where_plain

WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*"')


def read_reviews(
    source: str | os.PathLike | pd.DataFrame,
    *,
    text: Choice = None,
    score: Choice = None,
    user: Choice = None,
    item: Choice = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read reviews into a table with columns text, score, user and item, where present.

    Args:
        source: a DataFrame, or a file: CSV, TSV, Excel, JSON, JSON Lines, Parquet, SemEval's XML
            or a document a line, also inside gzip or zip.
        text, score, user, item: a column's name, or its number from 1. By default the usual
            names are recognised. False leaves a role unfilled.
        encoding: the file's encoding, if the detected one is wrong.
        sheet: which sheet of a workbook, if several hold reviews.

    Returns:
        A row for each review, with the other columns kept. A missing text is "", a missing score
        or id NaN. For a file, ``attrs["reading"]`` says how it was read and what was skipped.
    """
    choices: dict[str, Any] = {"text": text, "score": score, "user": user, "item": item}
    if isinstance(source, pd.DataFrame):
        return remember_unfilled(standardise(source, **choices), choices)
    table, reading = read_file(source, encoding=encoding, sheet=sheet, **choices)
    table = table.reset_index(drop=True)
    table.attrs["reading"] = asdict(reading)
    return table


def read_file(
    path: str | os.PathLike,
    need: Collection[str] | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    prefer: Mapping[str, str] | None = None,
    **choices: Choice,
) -> tuple[pd.DataFrame, Reading]:
    """Return the reviews, indexed by their row numbers in the file, and how they were read.

    `need` names the roles that must be found: by default a text, or else a user and an item.
    `prefer` names columns to take for a role that is not chosen, if the file has them.
    """
    path = Path(path).expanduser()
    reading = Reading(path.name)
    prefer = {role: name for role, name in (prefer or {}).items() if not name.isdecimal()}
    named = [
        c for c in (*choices.values(), *prefer.values()) if isinstance(c, str) and not c.isdecimal()
    ]
    frame = _read_cells(path, encoding, sheet, usual_keys() | set(map(name_key, named)), reading)
    if frame.empty:
        raise ValueError(f"{path.name} holds no reviews.")
    choices |= {r: name for r, name in prefer.items() if choices.get(r) is None and name in frame}
    if need is None:
        has_pairs = {"user", "item"} <= find_roles(frame, (), choices, reading.has_header).keys()
        need = () if has_pairs else ("text",)
    roles = find_roles(frame, need, choices, reading.has_header)
    reading.rows = len(frame)
    reading.columns = {role: str(frame.columns[position]) for role, position in roles.items()}
    table = apply_roles(frame, roles)
    if "score" in roles and len(labels := table["score"].dropna()):
        reading.labels, reading.scale = len(labels), (float(labels.min()), float(labels.max()))
    for position, (name, cells) in enumerate(table.items()):
        if name not in ROLES and cells.dtype == object:
            table.isetitem(position, cells.infer_objects())
        elif name not in ROLES and cells.dtype == STRING and reading.format != "Parquet":
            table.isetitem(position, numbers_where_plain(cells))
    return remember_unfilled(table, choices), reading


def _read_cells(
    path: Path, encoding: str | None, sheet: str | None, keys: set[str], reading: Reading
) -> pd.DataFrame:
    """Choose the format by the content first, since a file's name is often wrong."""
    content, suffix = read_bytes(path)
    if content.startswith(b"PAR1"):
        return formats.read_parquet(content, reading)
    if content.startswith(WORKBOOK_MAGIC):
        return formats.read_workbook(content, sheet, keys, reading)
    if suffix == ".xml" or content.startswith(b"<?xml"):
        return formats.read_semeval(content, reading)
    text = decode(content, encoding, reading)
    del content
    if suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(text):
        return formats.read_json(text, keys, reading)
    return read_delimited(text, suffix, keys, reading)


def read_lexicon(path: str | os.PathLike) -> dict[str, float]:
    """The words of a file and their polarities, in any layout that `table_polarities` knows."""
    reading = Reading(Path(path).name)
    frame = _read_cells(Path(path).expanduser(), None, None, NAMES, reading)
    try:
        return table_polarities(frame)
    except ValueError as error:
        raise ValueError(f"In {reading.file}: {error}") from None
