"""Workers, interruptions, saving and pickling change no result."""

import pickle
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from opinionlab import LJST, TLCM, BiLJST, load
from opinionlab.inference.tlcm import trials
from opinionlab.validation import evaluate_ljst

FIXTURES = Path(__file__).parent.parent / "fixtures"
SMALL = {"user_grid": (2, 2), "item_grid": (1, 3), "language": None, "max_iter": 12}
MODELS = {
    "gibbs": LJST(4, 3, n_chains=3, n_sweeps=120),
    "sparse biterms": BiLJST(30, 10, n_chains=2, n_sweeps=12),
    **{
        name: LJST(3, 2, n_chains=2, n_sweeps=12, method=name)
        for name in ("blocked", "cvb0", "map-em", "svi", "pyro-svi")
    },
    "tlcm": TLCM(**SMALL),
    **{f"tlcm {name}": TLCM(**SMALL, method=name, n_starts=2) for name in ("em", "gibbs")},
    "tlcm nuts": TLCM((1, 2), (1, 2), sigma=1, max_iter=6, n_words=8, language=None, method="nuts"),
}


def results(model, table):
    return np.append(model.predict(table), model.perplexity(table))


@pytest.mark.parametrize("name", MODELS)
def test_interrupted_saved_and_resumed_on_two_threads(name, gear, tmp_path, monkeypatch):
    table, calls = gear[:120], []
    expected = results(clone(MODELS[name]).set_params(n_jobs=1).fit(table), table)

    def interrupt(done, planned):
        calls.append(done)
        if len(calls) % 2 == 0:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(trials, "STRETCH_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        clone(MODELS[name]).set_params(n_jobs=2).fit(table, checkpoint=tmp_path, progress=interrupt)
    with pytest.raises(NotFittedError, match="interrupted"):
        load(tmp_path).predict(table)
    model = load(tmp_path).resume(checkpoint=tmp_path)
    for copy in (model, load(tmp_path), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(results(copy, table), expected)


def test_more_sweeps_equal_a_longer_fit(hotels):
    short, long = (LJST(4, 3, n_sweeps=n, n_warmup=30, thin=2).fit(hotels) for n in (40, 70))
    np.testing.assert_array_equal(results(short.resume(70), hotels), results(long, hotels))
    assert clone(short).fit(hotels).perplexity(hotels) == long.perplexity(hotels)
    assert clone(short).set_params(random_state=1).fit(hotels).perplexity(
        hotels
    ) != long.perplexity(hotels)


def test_a_dask_cluster_gives_the_same_results(gear):
    from distributed import Client

    table, models = gear[:120], [LJST(4, 3, n_chains=2, n_sweeps=60), MODELS["tlcm"]]

    def work():
        fits = [results(clone(model).fit(table), table) for model in models]
        return [*fits, evaluate_ljst(table, {"ours": models[0]}, n_splits=2)["rmse"]]

    expected = work()
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(**options) as client, parallel_config(backend="dask"):
        actual = work()
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    np.testing.assert_array_equal(np.concatenate(actual), np.concatenate(expected))


@pytest.mark.parametrize("name", ["ljst", "bi-ljst", "tlcm"])
def test_files_of_format_1_open_whole(name):
    model, table = (
        load(FIXTURES / f"{name}-1.opinionlab"),
        pd.read_csv(FIXTURES / "predictions-1.csv"),
    )
    np.testing.assert_allclose(model.predict(table), table[name], rtol=1e-9)
    assert np.isfinite(model.resume(300).predict(table)).all()
