"""A report's blocks as one self-contained page."""

import base64
import io
import re
import warnings
from importlib.resources import files
from typing import Any

import pandas as pd
lazy import matplotlib
lazy from jinja2 import Environment

from opinionlab.report.blocks import Block, Card
from opinionlab.report.tables import cells


def render(model: Any, table: pd.DataFrame, blocks: list[Block]) -> str:
    """The page of a model that was fitted to `table`."""
    sections: dict[str, list[dict[str, Any]]] = {}
    for block in blocks:
        if block.section:
            sections.setdefault(block.section, []).append(
                {"title": block.title, **_shown(block.content)}
            )
    source = table.attrs["reading"]["file"] if "reading" in table.attrs else "simulated reviews"
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    title = f"{type(model).__name__} fitted to {source}"
    return Environment(autoescape=True).from_string(template).render(title=title, sections=sections)


def _with_quotes(text: str) -> str:
    return re.sub("`(.*?)`", r"“\1”", text)


def _shown(content: Any) -> dict[str, Any]:
    if isinstance(content, str):
        return {"text": _with_quotes(content)}
    if isinstance(content, list):
        return {"lines": [*map(_with_quotes, content)]}
    if isinstance(content, Card):
        return {"card": content}
    if isinstance(content, pd.DataFrame):
        return dict(zip(("header", "rows", "numeric"), cells(content), strict=True))

    image = io.BytesIO()
    # Words stay text, so that the browser's fonts draw the scripts that matplotlib's lack.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        content.savefig(image, format="svg", metadata={"Date": None})
    return {"image": base64.b64encode(image.getvalue()).decode()}
