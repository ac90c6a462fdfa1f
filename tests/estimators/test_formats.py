"""Files of every released format open whole. The fixtures were written by those releases."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from opinionlab import load, read_reviews

FIXTURES = Path(__file__).parent.parent / "fixtures"
OLD = FIXTURES / "format-1"
EXPECTED = pd.read_csv(OLD / "predictions.csv", index_col="model")
NAMES = sorted(path.stem for path in OLD.glob("*.opinionlab"))


@pytest.fixture(scope="module")
def table():
    return read_reviews(OLD / "reviews.csv")[:5]


@pytest.mark.parametrize("name", NAMES)
def test_format_1_predicts_as_it_did_and_survives_saving_again(name, table, tmp_path):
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
    model, table = (
        load(FIXTURES / f"{name}-1.opinionlab"),
        pd.read_csv(FIXTURES / "predictions-1.csv"),
    )
    np.testing.assert_allclose(model.predict(table), table[name], rtol=1e-9)
