"""Talking to the person at the terminal: messages, progress, tables and JSON."""

import json
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy from rich.console import Console
lazy from rich.progress import Progress

from opinionlab.corpus.notices import OpinionlabWarning
lazy from opinionlab.corpus.reading import read_file
lazy from opinionlab.report.tables import as_text


def say(message: str) -> None:
    """A message, on stderr."""
    print(_printable(message), file=sys.stderr)


def show(title: str, content: pd.DataFrame | str | list[str]) -> None:
    """A result, on stdout."""
    content = "\n".join(f"- {line}" for line in content) if isinstance(content, list) else content
    text = _printable(f"{title}\n{content if isinstance(content, str) else as_text(content)}\n")
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def show_json(**parts: Any) -> None:
    """One JSON object, in which a table is a list of records and what is not finite is null."""

    def records(table: pd.DataFrame) -> Any:
        named = table.reset_index() if any(table.index.names) else table
        named = named.replace([float("inf"), -float("inf")], float("nan"))
        return named.astype(object).where(named.notna(), None).to_dict("records")

    print(json.dumps(parts, default=records, indent=1))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], object]]:
    """A function to call with the steps done and planned. The bar shows on a terminal only."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, planned: bar.update(task, completed=done, total=planned)


def read(path: Path, need: Collection[str], **choices: Any) -> pd.DataFrame:
    """The reviews, indexed by their rows in the file. It says how they were read."""
    choices = {name: False if value == "none" else value for name, value in choices.items()}
    table, reading = read_file(path, need, **choices)
    say(reading.describe())
    table.attrs["reading"] = vars(reading)
    return table


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Say each of our own warnings once, as a sentence."""
    said: set[str] = set()
    with warnings.catch_warnings():
        usual = warnings.showwarning

        def tell(message: Any, kind: Any, *place: Any, **options: Any) -> None:
            if not issubclass(kind, OpinionlabWarning):
                usual(message, kind, *place, **options)
            elif str(message) not in said:
                said.add(str(message))
                say(str(message))

        warnings.simplefilter("always", OpinionlabWarning)
        warnings.showwarning = tell  # type: ignore[assignment]
        yield


def _printable(text: str) -> str:
    """A file's control characters must not reach the terminal."""
    return "".join(c if c == "\n" or not (c < " " or "\x7f" <= c <= "\x9f") else " " for c in text)
