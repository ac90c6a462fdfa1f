"""The arguments and options that several commands take, and the settings that they stand for."""

import ast
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from opinionlab.estimators.registry import MODELS, entry
lazy from opinionlab.corpus.reading import read_lexicon
lazy from opinionlab.corpus.seed_files import read_seeds


def _column(role: str) -> Any:
    return Option(metavar="COL", help=f"The {role} column: a name, a number from 1, or 'none'.")


Model = Annotated[str, Argument(metavar="MODEL", help=f"One of {', '.join(MODELS)}.")]
File = Annotated[Path, Argument(metavar="FILE", help="A table, or a text a line; may be zipped.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A folder that fit wrote.")]
Text = Annotated[str | None, _column("text")]
Score = Annotated[str | None, _column("score")]
User = Annotated[str | None, _column("user")]
Item = Annotated[str | None, _column("item")]
Encoding = Annotated[str | None, Option(help="The file's encoding, if the detected one is wrong.")]
Sheet = Annotated[str | None, Option(help="Which sheet of a workbook.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a row names the columns, if unclear.")
]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Jobs = Annotated[int, Option(help="Workers; -1 for all cores. It changes no result.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of tables.")]
Paper = Annotated[bool, Option("--paper", help="Start from the paper's settings.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Any estimator setting, such as item_grid=3,4."),
]
Lexicon = Annotated[
    Path | None, Option(metavar="FILE", help="A table of words and their polarities.")
]
Seeds = Annotated[
    Path | None,
    Option(metavar="FILE", help="Named topics, as lines like 'service: waiter, staff'."),
]
Language = Annotated[str | None, Option(help="A code such as de, if the detected one is wrong.")]


def require_new_file(path: Path, suffixes: Collection[str], option: str) -> None:
    """Refuse before the work what could not be written after it, or would replace something."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{option} must end in {' or '.join(suffixes)}, and {path} does not.")
    if path.exists() or not path.parent.is_dir():
        raise ValueError(f"{option} must name a new file in a folder that exists, not {path}.")


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is a Python literal or a word, and commas make a list of either."""
    settings = {}
    for pair in pairs or []:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {pair!r}.")
        value: Any
        try:
            value = ast.literal_eval(text.title() if text in ("true", "false", "none") else text)
        except ValueError, SyntaxError, TypeError:
            words = [word.strip() for word in text.strip("[]()").split(",")]
            value = [word for word in words if word] if "," in text else text
        settings[name.replace("-", "_")] = value
    return settings


def build(model: str, paper: bool, pairs: list[str] | None, **given: Any) -> Any:
    """The estimator, with the settings that are not None."""
    kind = entry(model).estimator
    settings = {name: value for name, value in given.items() if value is not None}
    if "lexicon" in settings:
        settings["lexicon"] = read_lexicon(settings["lexicon"])
    if "topic_seeds" in settings:
        settings["topic_seeds"] = read_seeds(settings["topic_seeds"])
    settings |= parse_settings(pairs)
    known = kind().get_params()
    if unknown := settings.keys() - known.keys():
        raise ValueError(
            f"{kind.__name__} has no setting {min(unknown)}; it has {', '.join(known)}."
        )
    return (kind.paper if paper else kind)(**settings)
