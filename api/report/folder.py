"""The folder of results: one self-contained page, with CSV tables beside it."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from opinionlab.estimators.storage import MODEL_FILE
from opinionlab.report.blocks import Block, settings_blocks
from opinionlab.report.tables import cells, to_csv

PAGE = "report.html"
CHECKSUMS = ".report.sha256"  # It tells the files that we wrote from the user's own.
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
    inputs: Iterable[Path | None] = (),
    advice: str = "choose another --out, or add --overwrite",
) -> None:
    """Refuse a folder in which a fit would replace something, or in any case one of its inputs."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, and --out must name a folder.")
    present = [folder / name for name in (MODEL_FILE, *FILES) if (folder / name).exists()]
    for given in inputs:
        if given and given.exists() and any(map(given.samefile, present)):
            raise ValueError(f"The results would replace {given} itself; choose another --out.")
    if present and not overwrite:
        raise ValueError(f"{present[0]} exists already; {advice}.")


def require_untouched(folder: Path) -> None:
    """Refuse a folder in which a file with one of the report's names is the user's own."""
    for name in sorted(set(FILES) - _as_written(folder)):
        if (folder / name).exists():
            raise ValueError(
                f"{folder / name} is not as fit wrote it; move it, or it would be lost."
            )


def remove_report(folder: Path) -> None:
    """Remove the page and the tables that are as we wrote them, once the model has moved on."""
    for name in _as_written(folder):
        (folder / name).unlink()


def digest(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_report(model: Any, table: pd.DataFrame, folder: Path) -> list[Block]:
    """Write the page and tables of a model that was fitted to `table`. Returns their parts."""
    from opinionlab.report.map_blocks import map_blocks
    from opinionlab.report.topic_blocks import topic_blocks

    parts = map_blocks if hasattr(model, "word_map") else topic_blocks
    blocks = [*parts(model, table), *settings_blocks(model)]
    page = _page(model, table, blocks)
    remove_report(folder)
    # The byte-order mark tells Excel that it is UTF-8.
    contents = {f"{b.file}.csv": to_csv(b.content).encode("utf-8-sig") for b in blocks if b.file}
    contents[PAGE] = page.encode()
    with (folder / CHECKSUMS).open("w") as checksums:
        for name, content in contents.items():
            (folder / name).write_bytes(content)
            print(digest(folder / name), name, sep="  ", file=checksums, flush=True)
    return blocks


def _as_written(folder: Path) -> set[str]:
    listed = (folder / CHECKSUMS).read_text().splitlines() if (folder / CHECKSUMS).exists() else []
    present = (name for name in FILES if (folder / name).is_file())
    return {name for name in present if f"{digest(folder / name)}  {name}" in listed}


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
