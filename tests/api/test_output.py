"""What leaves the program: files, the terminal, and spreadsheets."""

import csv
import io
import json
import logging
import os
import sys
import warnings

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab import read_reviews
from opinionlab.cli import console, main
from opinionlab.cli.options import parse_settings
from opinionlab.report.tables import to_csv

IDS = ["-7mG3x", "a;=1+1", "@\x1b[2Jb", "007", "'=1"]


@pytest.fixture
def predict(tlcm, tmp_path, capsys):
    tlcm.save(tmp_path)
    table = pd.DataFrame({"user": IDS, "item": tlcm.items_[: len(IDS)]})
    table.to_parquet(tmp_path / "new.parquet")

    def run(*options):
        with pytest.raises(SystemExit) as ending:
            main(["predict", *map(str, (tmp_path, tmp_path / "new.parquet", *options))])
        return ending.value.code, *capsys.readouterr()

    run.expected = tlcm.predict(table).tolist()
    return run


@given(st.text(" \"'\t\r\n;,=+-@a1", max_size=8))
def test_no_spreadsheet_finds_a_formula_and_an_id_comes_back(tmp_path_factory, cell):
    written = to_csv(pd.DataFrame({"user": [f"{cell}z"], "item": "i", cell: [cell]}))
    for separator in ",;\t":
        cells = (
            c for row in csv.reader(io.StringIO(written, ""), delimiter=separator) for c in row
        )
        assert not any(found.lstrip().startswith(tuple("=+-@")) for found in cells)
    (path := tmp_path_factory.getbasetemp() / "ours.csv").write_bytes(written.encode())
    if cell == cell.lstrip() and "\r" not in cell:
        assert read_reviews(path)["user"].tolist() == [f"{cell}z"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_predictions_are_written_exactly_and_replace_nothing(predict, tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    assert predict("--out", out)[:2] == (0, "")
    table = read_reviews(out)
    assert table["user"].tolist() == IDS
    assert table["prediction"].tolist() == predict.expected
    if suffix == "jsonl":
        assert [json.loads(line)["user"] for line in out.read_text().splitlines()] == IDS
    status, _, stderr = predict("--out", out)
    assert (status, "must name a new file" in stderr) == (2, True)


def test_no_control_character_reaches_a_terminal(predict, monkeypatch):
    assert "\x1b" in predict()[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b" not in predict()[1]
    status, _, stderr = predict("--history", "\x1b]0;gone\x07.csv")
    assert (status, {"\x1b", "\x07"} & set(stderr)) == (2, set())


def test_a_failed_write_names_its_file_and_leaves_nothing(predict, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    status, _, stderr = predict("--out", tmp_path / "out.csv")
    assert status == 2
    assert f"Could not write {tmp_path / 'out.csv'} (No space left on device)." in stderr
    assert not list(tmp_path.glob("out*"))


def test_a_librarys_warning_is_not_shown(capsys, caplog):
    with warnings.catch_warnings(record=True, action="always") as shown, console.plain_warnings():
        warnings.warn("Glyph missing", UserWarning, stacklevel=1)
        logging.getLogger("matplotlib").warning("Building the font cache")
    assert (shown, caplog.text, capsys.readouterr().err) == ([], "", "")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("3,4", (3, 4)), ("-4,4.5", (-4, 4.5)), ("the,and", ["the", "and"]), ("the,", ["the"])],
        *[("[the, in]", ["the", "in"]), ("['the']", ["the"]), ("cnn", "cnn"), ("none", None)],
    ],
)
def test_commas_make_a_list_of_numbers_or_of_words(text, value):
    assert parse_settings([f"name={text}"]) == {"name": value}
