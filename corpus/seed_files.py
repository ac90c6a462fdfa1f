"""The seeds of named topics, from a file."""

import json
import os
import re
from pathlib import Path

from opinionlab.corpus.columns import name_key
from opinionlab.corpus.delimited import split_rows
from opinionlab.corpus.seeds import checked_seeds
from opinionlab.corpus.sources import Reading, decode, read_bytes

NAMES = {"topic", "name", "aspect", "category"}
WORDS = {"word", "words", "seed", "seeds", "keyword", "keywords", "term", "terms"}
_SEPARATORS = re.compile("[,;\t、，]")
_NAMED_LINE = re.compile("([^:：,;\t]+)[:：](.*)")


def read_seeds(path: str | os.PathLike) -> dict[str, list[str]]:
    """Lines such as ``service: waiter, staff``, a table of `topic` and `word`, or a JSON object."""
    path = Path(path).expanduser()
    reading = Reading(path.name)
    text = decode(read_bytes(path, reading)[0], reading)
    try:
        return checked_seeds(json.loads(text) if text.lstrip().startswith("{") else _parsed(text))
    except ValueError as error:
        raise ValueError(f"In {path.name}: {error}") from None


def _parsed(text: str) -> dict[str, list[str]]:
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    named = [match for line in lines if (match := _NAMED_LINE.fullmatch(line))]
    if named and len(named) == len(lines):
        rows = [[match[1].strip(" \"'"), *_cells(match[2])] for match in named]
    else:
        rows = _table(lines)
    if not rows or any(len(row) < 2 or not row[0] for row in rows):
        raise ValueError(
            "write each topic on a line, as in 'service: waiter, staff', or give a table with the "
            "columns topic and word."
        )
    seeds: dict[str, list[str]] = {}
    for name, *words in rows:
        seeds.setdefault(name, []).extend(words)
    return seeds


def _table(lines: list[str]) -> list[list[str]]:
    """Each row's name and seeds; nothing if the names might run down or across."""
    separator = next((mark for mark in "\t;" if mark in "".join(lines[:1])), ",")
    rows = [row for row in split_rows("\n".join(lines), separator, strict=False) if any(row)]
    keys, name, words = [*map(name_key, rows[0] if rows else ())], 0, slice(1, None)
    if NAMES & set(keys):
        name, rows = next(n for n, key in enumerate(keys) if key in NAMES), rows[1:]
        own = [n for n, key in enumerate(keys) if key in WORDS]
        if len(own) == 1 and (name or len(keys) > 2):  # Else a row may list its seeds unquoted.
            words = slice(own[0], own[0] + 1)
    elif len({row[0] for row in rows}) == len(rows):
        return []
    return [["".join(row[name : name + 1]).strip(), *_cells(",".join(row[words]))] for row in rows]


def _cells(line: str) -> list[str]:
    return [cell for part in _SEPARATORS.split(line) if (cell := part.strip(" \"'[]"))]
