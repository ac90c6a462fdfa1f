"""The folder of results: a model, its checkpoint, one page, and CSV tables."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from opinionlab.estimators.registry import MAPS, TOPICS, entry_of
from opinionlab.estimators.saving.archive import naming, replacing
from opinionlab.estimators.saving.models import CHECKPOINT_FILE, MODEL_FILE, keep_resumable
from opinionlab.report import map_blocks, topic_blocks
from opinionlab.report.blocks import Block, settings_blocks
from opinionlab.report.page import render
from opinionlab.report.tables import to_excel_csv

WRITERS: dict = {TOPICS: topic_blocks, MAPS: map_blocks}  # Each has `blocks` and `predictions`.
LOCK = ".lock"
PAGE = "report.html"
CHECKSUMS = ".report.sha256"  # It tells the files that we wrote from the user's own.
TABLES = (
    *("unused_rows", "diagnostics", "lexicon", "topics", "top_words", "typical_texts"),
    *("opinions", "quotations", "topic_effects", "text_topics", "seeds", "quality"),
    *(f"sentiment_by_{name}" for name in ("group", "date", "group_and_date")),
    *("predictions", "preparation", "map_quality", "search", "trace", "worth"),
    *(
        f"{side}_{name}"
        for side in ("user", "item")
        for name in ("map", "classes", "assignments", "typical_reviews")
    ),
)
FILES = (PAGE, *(f"{name}.csv" for name in TABLES))


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep every other fit out of the folder. One that was made here in vain is removed again."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; you must name a folder.")
    is_new = not folder.exists()
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise ValueError(
                f"Another fit is writing to {folder}; wait, or choose another."
            ) from None
    with lock:
        try:
            yield
        finally:
            if is_new and [path.name for path in folder.iterdir()] == [LOCK]:
                with suppress(OSError):
                    (folder / LOCK).unlink()
                    folder.rmdir()


def require_free(
    folder: Path,
    overwrite: bool,
    *,
    inputs: Iterable[Path | None] = (),
    advice: str = "choose another --out, or add --overwrite",
) -> None:
    """Refuse a folder in which a fit would replace something, or in any case one of its inputs."""
    names = MODEL_FILE, CHECKPOINT_FILE, *FILES
    present = [folder / name for name in names if (folder / name).exists()]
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


def digest(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_results(model: Any, table: pd.DataFrame, folder: Path) -> list[Block]:
    """Write a model that was fitted to `table`, and its page and tables. Returns their parts.

    The old report goes first, so that at no moment does it stand beside the new model.
    """
    keep_resumable(model, folder)
    for name in {PAGE, *_as_written(folder)}:
        (folder / name).unlink(missing_ok=True)
    model.save(folder / MODEL_FILE)
    blocks = [*WRITERS[entry_of(model).family].blocks(model, table), *settings_blocks(model)]
    contents = {f"{b.file}.csv": to_excel_csv(b.content) for b in blocks if b.file}
    contents[PAGE] = render(model, table, blocks).encode()
    lines = (f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in contents.items())
    for name, content in ({CHECKSUMS: "".join(lines).encode()} | contents).items():
        with replacing(folder / name) as file:
            file.write(content)
    return blocks


def _as_written(folder: Path) -> set[str]:
    listed = (folder / CHECKSUMS).read_text().splitlines() if (folder / CHECKSUMS).exists() else []
    present = (name for name in FILES if (folder / name).is_file())
    return {name for name in present if f"{digest(folder / name)}  {name}" in listed}
