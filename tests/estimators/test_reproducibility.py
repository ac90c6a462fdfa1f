"""Workers, interruptions, saving and pickling change no result."""

import pickle
import signal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from opinionlab import LJST, TLCM, BiLJST, load
from opinionlab.inference import driver
from opinionlab.inference.ljst import blocked
from opinionlab.inference.ljst.topics_first import TopicsFirst
from opinionlab.inference.tlcm import gibbs
from opinionlab.models.examples import hotel_reviews
from opinionlab.validation import evaluate_ljst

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

    monkeypatch.setattr(driver, "STRETCH_SECONDS", 0)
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
    assert (short.n_sweeps, short.n_sweeps_done_) == (40, 70)
    assert clone(long).set_params(random_state=1).fit(hotels).perplexity(hotels) != long.perplexity(
        hotels
    )


@pytest.mark.parametrize("first", [5, 14, 40])
@pytest.mark.parametrize("settings", [{}, {"n_starts": 2}, {"method": "gibbs", "n_warmup": 2}])
def test_more_iterations_equal_a_longer_fit_with_its_early_stopping(gear, first, settings):
    sizes = {"user_grid": (3, 3), "item_grid": (3, 3), "language": None, "word_prior": 1e-3}
    short, long = (TLCM(max_iter=n, **sizes | settings).fit(gear[:200]) for n in (first, 60))
    np.testing.assert_array_equal(results(short.resume(60), gear), results(long, gear))
    pd.testing.assert_frame_equal(short.search_, long.search_)
    assert (short.max_iter, short.stop_reason_) == (first, long.stop_reason_)


def in_place(problem, state, rng):
    state["cells"][:] = blocked.step(problem, state, rng)["cells"]
    return state


@pytest.mark.parametrize("trouble", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("family", ["topics", "maps"])
def test_a_stretch_that_breaks_off_leaves_no_trace(family, trouble, gear):
    def fit(fails_at):
        calls = iter(range(10**6))

        def step(problem, state, rng):
            state = (in_place if family == "topics" else gibbs.step)(problem, state, rng)
            if next(calls) == fails_at:
                raise trouble
            return state

        if family == "topics":
            method = SimpleNamespace(init=blocked.init, step=step, draw=blocked.draw)
            return LJST(3, 2, n_chains=2, n_sweeps=60, method=method, n_jobs=1)
        method = SimpleNamespace(init=gibbs.init, step=step, params=gibbs.params)
        return TLCM(**SMALL | {"max_iter": 60}, n_starts=2, method=method, n_jobs=1)

    model, table = fit(100), gear[:120]
    with pytest.raises(trouble):
        model.fit(table)
    np.testing.assert_array_equal(
        results(model.resume(), table), results(fit(-1).fit(table), table)
    )


def test_a_second_interrupt_loses_only_the_stretch_at_hand(hotels, monkeypatch):
    expected = LJST(4, 3, n_sweeps=80, init="topics").fit(hotels)
    calls = iter(range(10**6))
    step = TopicsFirst.step_together

    def impatient(*arguments):
        if next(calls) in (35, 36):
            signal.raise_signal(signal.SIGINT)
        return step(*arguments)

    monkeypatch.setattr(TopicsFirst, "step_together", impatient)
    monkeypatch.setattr(driver, "STRETCH_SECONDS", 60)
    model = LJST(4, 3, n_sweeps=80, init="topics", n_jobs=1)
    with pytest.raises(KeyboardInterrupt):
        model.fit(hotels)
    assert model.n_sweeps_done_ == 25
    np.testing.assert_array_equal(results(model.resume(), hotels), results(expected, hotels))


@pytest.fixture(scope="module")
def large():
    """A table whose arrays of words, states and counts are all above a megabyte."""
    table = hotel_reviews(24_000, n_rare_words=10_000).table
    table = table.assign(user=table.index % 500, item=table.index % 70)
    models = [
        LJST(n_chains=2, n_sweeps=6, init="topics"),
        LJST(2, 2, n_chains=2, n_sweeps=4, method="cvb0", calibrate=False),
        TLCM(language=None, sigma=1, max_iter=2, early_stopping=False, n_starts=2),
        TLCM(**SMALL | {"max_iter": 3}, sigma=1, n_starts=2, method="gibbs"),
    ]

    def work():
        fits = [clone(model).fit(table) for model in models]
        assert fits[0].problem_.words.nbytes > 2**20
        scores = evaluate_ljst(table[:300], {"ours": models[0]}, n_splits=2)["rmse"]
        return np.concatenate([*(results(model, table[:50]) for model in fits), scores])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "STRETCH_SECONDS", 0)
        yield work, work()


def test_processes_give_the_same_results(large):
    work, expected = large
    with parallel_config(backend="loky"):
        np.testing.assert_array_equal(work(), expected)


@pytest.mark.filterwarnings("ignore:Sending large graph")  # As an error it stalls the client.
@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_results(large):
    from distributed import Client

    work, expected = large
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **options) as client, parallel_config(backend="dask"):
        np.testing.assert_array_equal(work(), expected)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
