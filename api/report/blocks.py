"""The pieces of a report, and those that every model's has."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape
from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd

from opinionlab.corpus.sources import Reading
from opinionlab.estimators.registry import entry_of
from opinionlab.report.tables import named_rows

MAX_QUOTED = 280  # Characters of a review.
MAX_SEARCHED = 20_000  # Reviews among which the typical ones are looked for.
PACKAGES = ("opinionlab", "numpy", "numba", "scipy", "pandas", "arviz")


class Side(NamedTuple):
    """The complaints about a topic, or its praise. A quotation comes with its row."""

    kind: str
    heading: str
    share: float
    words: str
    quotes: list[tuple[str, Any]]


class Card(NamedTuple):
    """What is said of one topic."""

    name: str
    summary: str
    sides: tuple[Side, ...]


@dataclass(frozen=True)
class Block:
    """A paragraph, a list of sentences, a card, a table or a figure.

    Attributes:
        section: the heading under which the page shows it; "" leaves it off the page.
        file: the name of its CSV file, if it has one.
        printed: whether the command line prints it too.
    """

    section: str
    title: str
    content: Any
    file: str = ""
    printed: bool = False


def data_blocks(table: pd.DataFrame, unused: pd.DataFrame) -> Iterator[Block]:
    """What was read, and the rows of `unused`, which has a `row` and a `reason` for each."""
    if "reading" in table.attrs:
        yield Block("Data", "", Reading(**table.attrs["reading"]).describe())
    else:
        yield Block("Data", "", table.attrs.get("description", f"{len(table):,} reviews."))
    groups = unused.groupby("reason", sort=False)["row"]
    lines = [f"{reason.capitalize()}: {named_rows(rows.tolist())}." for reason, rows in groups]
    if lines:
        yield Block("Data", "Texts not used", " ".join(lines), printed=True)
    yield Block("", "", unused, "unused_rows")


def settings_blocks(model: Any) -> Iterator[Block]:
    """What it takes to repeat the fit."""
    settings = {name: _short(repr(value), 80) for name, value in model.get_params().items()}
    listed = ", ".join(f"{name}={value}" for name, value in settings.items())
    steps = entry_of(model).family.steps
    longer = f", resumed to {steps}={model.run_.length}" * (
        model.run_.length != getattr(model, steps)
    )
    made = f"{type(model).__name__}({listed}){longer}, with the seed {model.seed_}."
    yield Block("Settings", "", made)
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    yield Block("Settings", "", f"Python {platform.python_version()}, {versions}.")


def searched(table: pd.DataFrame) -> pd.DataFrame:
    """Rows from all through the table."""
    return table.iloc[:: 1 + len(table) // MAX_SEARCHED]


def quoted(typical: pd.DataFrame) -> pd.DataFrame:
    """Typical reviews, with long ones cut short."""
    return typical.assign(text=[_short(unescape(text), MAX_QUOTED) for text in typical["text"]])


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rstrip() + "…"
