"""The folder of results: one self-contained page, with CSV tables beside it."""

import base64
import io
import re
import warnings
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from opinionlab.estimators.storage import MODEL_FILE
from opinionlab.report.blocks import Block, settings_blocks
from opinionlab.report.tables import cells, to_csv

PAGE = "report.html"
TABLES = (
    *("unused_rows", "diagnostics", "lexicon", "topics", "top_words", "typical_texts"),
    *("predictions", "preparation", "map_quality", "search", "trace"),
    *(
        f"{side}_{name}"
        for side in ("user", "item")
        for name in ("map", "classes", "typical_reviews")
    ),
)
FILES = (PAGE, *(f"{name}.csv" for name in TABLES))


def require_free(
    folder: Path,
    overwrite: bool,
    *,
    keep: Path | None = None,
    advice: str = "choose another --out, or add --overwrite",
) -> None:
    """Refuse a folder in which a fit would replace something, or in any case the file `keep`."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, and --out must name a folder.")
    for path in (folder / name for name in (MODEL_FILE, *FILES)):
        if path.exists() and keep and keep.exists() and path.samefile(keep):
            raise ValueError(f"The results would replace {keep} itself; choose another --out.")
        if path.exists() and not overwrite:
            raise ValueError(f"{path} exists already; {advice}.")


def remove_report(folder: Path) -> None:
    """Remove the page and the tables, once they no longer describe the folder's model."""
    for name in FILES:
        (folder / name).unlink(missing_ok=True)


def write_report(model: Any, table: pd.DataFrame, folder: Path) -> list[Block]:
    """Write the page and tables of a model that was fitted to `table`. Returns their parts."""
    from opinionlab.report.map_blocks import map_blocks
    from opinionlab.report.topic_blocks import topic_blocks

    parts = map_blocks if hasattr(model, "word_map") else topic_blocks
    blocks = [*parts(model, table), *settings_blocks(model)]
    page = _page(model, table, blocks)
    remove_report(folder)
    for block in blocks:
        if block.file:  # The byte-order mark tells Excel that it is UTF-8.
            (folder / f"{block.file}.csv").write_bytes(to_csv(block.content).encode("utf-8-sig"))
    (folder / PAGE).write_text(page, encoding="utf-8")
    return blocks


def _page(model: Any, table: pd.DataFrame, blocks: list[Block]) -> str:
    from jinja2 import Environment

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


def _shown(content: Any) -> dict[str, Any]:
    if isinstance(content, str):
        return {"text": re.sub("`(.*?)`", r"“\1”", content)}
    if isinstance(content, pd.DataFrame):
        return dict(zip(("header", "rows", "numeric"), cells(content), strict=True))
    import matplotlib

    image = io.BytesIO()
    # Words stay text, so that the browser's fonts draw the scripts that matplotlib's lack.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        content.savefig(image, format="svg", metadata={"Date": None})
    return {"image": base64.b64encode(image.getvalue()).decode()}
