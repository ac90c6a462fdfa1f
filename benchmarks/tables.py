"""Writing tables into the docs, between ``<!-- table: NAME -->`` and ``<!-- /table -->``."""

import os
import platform
import re
from pathlib import Path

import pandas as pd

from opinionlab.report.tables import cells

DOCS = Path(__file__).parent.parent / "docs"


def write_table(page: str, name: str, table: pd.DataFrame, note: str = "") -> None:
    """Print the table, and put it in its place."""
    header, rows, numeric = cells(table)
    rule = ["--:" if is_number else "---" for is_number in numeric]
    lines = [
        "| " + " | ".join(c.replace("|", "\\|") for c in row) + " |"
        for row in (header, rule, *rows)
    ]
    block = f"<!-- table: {name} -->\n" + "\n".join([*lines, *(["", note] if note else [])]) + "\n"
    print(block, flush=True)
    place = re.compile(rf"<!-- table: {name} -->.*?(?=<!-- /table -->)", re.DOTALL)
    text, found = place.subn(lambda _: block, (DOCS / page).read_text(encoding="utf-8"))
    if found != 1:
        raise ValueError(f"docs/{page} must have one place for the table {name}.")
    (DOCS / page).write_text(text, encoding="utf-8")


def hardware() -> str:
    """A sentence about this computer."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    processor = named[1] if named else platform.processor()
    from llvmlite.binding import get_host_cpu_name

    cores = f"{os.cpu_count()} cores of {processor} ({get_host_cpu_name()})"
    return f"Measured on {cores}, with Python {platform.python_version()}."
