"""Input that would take all the memory or all the time."""

import bz2
import gzip
import json
import lzma
import zipfile
from contextlib import suppress

import pandas as pd
import pytest

from opinionlab import read_reviews
from opinionlab.corpus import memory, sources
from opinionlab.corpus.dates import as_periods
from opinionlab.corpus.formulas import guarded
from opinionlab.corpus.reading import read_lexicon
from opinionlab.corpus.seed_files import read_seeds
from opinionlab.corpus.splitting import sentences
from opinionlab.corpus.texts import as_rows
from opinionlab.corpus.tokens import tokenize

ROWS = b"text,score\n" + b"fine,4\n" * 300_000


def zipped(path, name):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, ROWS)


@pytest.mark.parametrize("how", [gzip, bz2, lzma, "a.csv", "xl/workbook.xml"])
def test_an_archive_that_expands_too_far_is_refused(tmp_path, monkeypatch, how):
    monkeypatch.setattr(sources, "ALWAYS_UNPACKED", 10**6)
    path = tmp_path / "a"
    zipped(path, how) if isinstance(how, str) else path.write_bytes(how.compress(ROWS))
    with pytest.raises(ValueError, match="expands to over 100 times its size"):
        read_reviews(path)


SMALL_FILES = {
    "rows.csv.gz": lambda path: path.write_bytes(gzip.compress(ROWS)),
    "wide.csv": lambda path: path.write_text("text,score" + ",x" * 999 + "\n" + "a,1\n" * 2000),
    "keys.json": lambda path: path.write_text(json.dumps([{n: 1} for n in range(2000)])),
    "same.parquet": pd.DataFrame({"text": ["long " * 1000] * 3000}).to_parquet,
    "same.xlsx": pd.DataFrame({"text": ["long " * 1000] * 3000}).to_excel,
}


@pytest.mark.parametrize("name", SMALL_FILES)
def test_a_small_file_that_would_fill_the_memory_is_refused(tmp_path, monkeypatch, name):
    SMALL_FILES[name](tmp_path / name)
    monkeypatch.setenv("OPINIONLAB_MEMORY_GB", "0.05")
    with pytest.raises(ValueError, match=f"GB is free; split {name}"):
        read_reviews(tmp_path / name)


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [
        ("0::/slurm/job/step/task", "slurm/job", "memory.max", "anon"),
        ("4:cpu,memory:/slurm/job/task", "memory/slurm/job", "memory.limit_in_bytes", "total_rss"),
        ("0::/hidden/by/a/container", "", "memory.max", "anon"),
    ],
)
def test_a_limit_on_any_cgroup_above_counts(tmp_path, monkeypatch, line, folder, limit, used):
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / folder / "step" / limit).write_text("max\n")
    (tmp_path / folder / limit).write_text("300000000\n")
    (tmp_path / folder / "memory.stat").write_text(f"file 7\n{used} 100000000\n")
    (tmp_path / "own").write_text(f"1:pids:/other\n{line}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    with pytest.raises(ValueError, match=r"0\.5 GB of memory and 0\.2 GB is free; lower n_topics"):
        memory.require_memory(5e8, "lower n_topics")
    monkeypatch.setenv("OPINIONLAB_MEMORY_GB", "0.6")
    assert memory.free_memory() == 6e8
    monkeypatch.setenv("OPINIONLAB_MEMORY_GB", "lots")
    with pytest.raises(ValueError, match="OPINIONLAB_MEMORY_GB must be a number"):
        memory.free_memory()


@pytest.mark.timeout(120)  # A pattern that backtracks takes far longer on one of these cells.
@pytest.mark.parametrize("unit", ["1", " ", "(", "."])
def test_no_long_cell_stalls_anything(tmp_path, unit):
    for cell in (unit * 200_000 + "x", "a" + unit * 200_000 + "1"):
        for content in (f"{cell},b\n{cell},{cell}\n{cell},1\n", f"text,{cell}\na,{cell}\n", cell):
            (tmp_path / "a.csv").write_text(content)
            for read in (read_reviews, read_lexicon, read_seeds):
                with suppress(ValueError):
                    read(tmp_path / "a.csv")
        with suppress(ValueError):
            as_periods([cell], "M")
        assert len(tokenize(as_rows([cell, [cell, cell]])).starts) == 3
        assert len(sentences([cell])) == len(guarded([cell])) == 1
