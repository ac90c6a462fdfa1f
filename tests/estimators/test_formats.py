"""Files of every released format open whole. The fixtures were written by those releases."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from opinionlab import load, read_reviews
from opinionlab.estimators.saving import format_1
from opinionlab.inference.ljst.run import Run

FIXTURES = Path(__file__).parent.parent / "fixtures"
OLD = FIXTURES / "format-1"
EXPECTED = pd.read_csv(OLD / "predictions.csv", index_col="model")
NAMES = sorted(path.stem for path in OLD.glob("*.opinionlab"))


@pytest.fixture(scope="module")
def table():
    return read_reviews(OLD / "reviews.csv")[:5]


@pytest.mark.parametrize("name", NAMES)
def test_format_1_predicts_as_it_did_and_survives_saving_again(name, table, tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "_matched", lambda run, _: run)  # That release matched nothing.
    load(OLD / f"{name}.opinionlab").save(tmp_path, resumable=True)
    model = load(tmp_path)
    assert model.notes == {"made for": name}
    assert model.finished_ is ("unfinished" not in name)
    if not model.finished_:
        model.resume()
    np.testing.assert_allclose(model.predict(table), EXPECTED.loc[name], rtol=1e-9)
    assert model.convergence()


@pytest.mark.parametrize("name", [name for name in NAMES if "nuts" not in name])
def test_format_1_resumes_and_keeps_its_settings(name, table):
    with zipfile.ZipFile(OLD / f"{name}.opinionlab") as archive:
        names, values = json.loads(archive.read("manifest.json"))["parameters"]["value"]
    model = load(OLD / f"{name}.opinionlab")
    for setting, value in zip(names, values, strict=True):
        if isinstance(value, int | float | str):
            assert model.get_params()[setting] == value
    steps = {"ljst": 70, "ljst-svi": 10}.get(name, model.run_.length + 2)
    predictions = model.resume(steps).predict(table)
    assert model.run_.length == steps
    if f"{name} resumed" in EXPECTED.index:
        np.testing.assert_allclose(predictions, EXPECTED.loc[f"{name} resumed"], rtol=1e-6)
    assert np.isfinite(predictions).all()


@pytest.mark.parametrize("name", ["ljst", "bi-ljst", "tlcm"])
def test_format_1_with_the_default_lexicon_and_text(name):
    model = load(FIXTURES / f"{name}-1.opinionlab")
    table = pd.read_csv(FIXTURES / "predictions-1.csv")
    np.testing.assert_allclose(model.predict(table), table[name], rtol=1e-9)


@pytest.mark.parametrize("name", ["ljst", "bi-ljst", "ljst-paper", "ljst-cvb0", "tsm"])
def test_format_1_is_shared_without_the_order_of_its_corpus(name, table, tmp_path):
    load(OLD / f"{name}.opinionlab").save(tmp_path, resumable=True)
    old = load(tmp_path)
    old.save(tmp_path)
    shared = load(tmp_path / "model.opinionlab")
    counts = shared.result_.word_counts(0).sum(axis=(0, 1)).round()
    ranked = list(zip(-counts, shared.vocabulary_, strict=True))
    assert ranked == sorted(ranked)
    assert shared.vocabulary_ != old.vocabulary_
    for model in (shared, load(tmp_path).resume()):
        np.testing.assert_allclose(model.predict(table), EXPECTED.loc[name], rtol=1e-9)


def test_format_1_in_a_folder_stays_resumable(tmp_path):
    shutil.copy(OLD / "ljst.opinionlab", tmp_path / "model.opinionlab")
    load(tmp_path).save(tmp_path)
    assert load(tmp_path / "model.opinionlab").run_ is None
    assert load(tmp_path).resume(70).n_sweeps_done_ == 70


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("ljst", "inference.ljst.run.word_rows"),
        ("ljst", "estimators.topics.watched.Watched.sum_rows"),
        ("tlcm", "estimators.maps.search.hold_out"),
    ],
)
def test_an_error_of_ours_in_the_migration_is_not_called_damage(name, ours, monkeypatch):
    monkeypatch.setattr(f"opinionlab.{ours}", lambda *_: {}["ours"])
    with pytest.raises(KeyError, match="ours"):
        load(OLD / f"{name}.opinionlab")


def test_format_1_keeps_its_users_whose_ids_were_written_as_floats():
    old = pd.Index(["7.0", "8.0", "8", "a.0"], name="user")
    assert format_1._ids(old).tolist() == ["7", "8.0", "8", "a.0"]
