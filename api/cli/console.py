"""Talking to the person at the terminal: messages, progress, tables and JSON."""

import json
import logging
import re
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
lazy from opinionlab.corpus.sources import Reading
lazy from opinionlab.estimators.saving.archive import naming
lazy from opinionlab.report.tables import as_text, flat, records, to_csv


def say(message: str) -> None:
    """A message, on stderr."""
    print(printable(message), file=sys.stderr)


def show(title: str, content: pd.DataFrame | str | list[str]) -> None:
    """A result, on stdout."""
    content = "\n".join(f"- {line}" for line in content) if isinstance(content, list) else content
    text = printable(f"{title}\n{content if isinstance(content, str) else as_text(content)}\n")
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))


def show_csv(table: pd.DataFrame) -> None:
    """CSV on stdout: as UTF-8 with its own line ends for a file, and harmless for a terminal."""
    text = to_csv(table)
    if sys.stdout.isatty():
        print(printable(text.replace("\r\n", "\n")), end="")
    else:
        with naming("the output"):
            sys.stdout.buffer.write(text.encode())
            sys.stdout.buffer.flush()


def show_json(**parts: Any) -> None:
    """One JSON object, in which a table is a list of records and what is not finite is null."""
    print(json.dumps(parts, default=lambda table: records(flat(table)), indent=1))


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
    table = read_file(path, need, **choices)
    say(Reading(**table.attrs["reading"]).describe())
    return table


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Say each of our own warnings once, as a sentence. Those of libraries need python -W."""
    said: set[str] = set()
    with warnings.catch_warnings():
        usual = warnings.showwarning

        def tell(message: Any, kind: Any, *place: Any, **options: Any) -> None:
            if issubclass(kind, OpinionlabWarning) and str(message) not in said:
                said.add(str(message))
                say(str(message))
            elif sys.warnoptions and not issubclass(kind, OpinionlabWarning):
                usual(message, kind, *place, **options)

        warnings.simplefilter("always", OpinionlabWarning)
        warnings.showwarning = tell  # type: ignore[assignment]
        silenced = logging.root.manager.disable
        logging.disable(silenced if sys.warnoptions else logging.WARNING)
        try:
            yield
        finally:
            logging.disable(silenced)


def printable(text: str) -> str:
    """A file's control characters, and its orders to reverse a line, must not reach a terminal."""
    return re.sub("[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)
