import pickle

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from opinionlab import JST, LJST, TLCM, TSM, BiLJST, load
from opinionlab.estimators.checking import draws, reading
from opinionlab.estimators.checking.report import compare
from opinionlab.inference.ljst import blocked, gibbs_dense, gibbs_lanes, joint
from opinionlab.inference.tlcm import em_kernel, gibbs

SHORT = {"n_chains": 1, "n_sweeps": 8, "calibrate": False}
MAPS = {"language": None, "sigma": 1.0, "early_stopping": False, "max_iter": 4}


@pytest.fixture(autouse=True)
def few_sweeps(monkeypatch):
    monkeypatch.setattr(draws, "MAX_SWEEPS", 5)


def failed(report):
    return [name for (_, name), result in report.results.items() if not result]


@pytest.mark.parametrize(
    ("kind", "method", "code"),
    [
        (LJST, "gibbs", "Gibbs on topics alone, dense"),
        (BiLJST, "gibbs", "Gibbs, dense"),
        (TSM, "gibbs", "Gibbs, sparse"),
        (JST, "blocked", "blocked Gibbs"),
        (JST, "cvb0", "CVB0"),
        (LJST, "map-em", "MAP-EM"),
    ],
)
def test_a_topic_fit_is_checked_by_its_own_kernel(hotels, kind, method, code):
    report = kind(3, 2, method=method, **SHORT).fit(hotels[:60]).check()
    assert report, report
    assert code in set(report.table()["code"])
    assert not report.remark


@pytest.mark.parametrize(
    "model",
    [
        TLCM((2, 2), (1, 3), class_prior=0, **MAPS),
        TLCM((2, 2), (1, 3), method="gibbs", **MAPS),
        TLCM((3, 3), (2, 2), method="gibbs", **MAPS),  # Too many cells for one block.
    ],
)
def test_a_check_works_after_loading_and_changes_nothing(gear, model, tmp_path):
    model.fit(gear[:40]).save(tmp_path / "model", resumable=True)
    loaded = load(tmp_path / "model")
    report = loaded.check()
    assert report, report
    assert repr(report) == repr(model.check())
    untouched = load(tmp_path / "model")
    np.testing.assert_equal(loaded.resume(6).params_, untouched.resume(6).params_)


def test_the_rounding_of_tiny_priors_is_no_fault(hotels):
    tiny = {"word_prior": 1e-9, "topic_prior": 1e-8, "learn_priors": False}
    report = LJST(**tiny, **SHORT).fit(hotels[:60]).check()
    assert report, report


def test_a_check_leaves_the_chains_alone(hotels):
    model = LJST(3, 2, **SHORT).fit(hotels[:60])
    before = pickle.dumps(model.run_.chains)
    assert model.check()
    assert pickle.dumps(model.run_.chains) == before


@pytest.mark.parametrize("kind", [LJST, TLCM])
def test_a_check_needs_a_fit_and_its_data(kind, gear, tmp_path):
    model = kind(**(SHORT if kind is LJST else MAPS))
    with pytest.raises(NotFittedError):
        model.check()
    model.fit(gear[:40]).save(tmp_path / "model")
    with pytest.raises(ValueError, match="saved without"):
        load(tmp_path / "model").check()


def test_a_users_own_method_is_said_to_be_unchecked(hotels):
    assert "not checked" in repr(LJST(3, 2, method=blocked, **SHORT).fit(hotels[:60]).check())


def test_faults_in_a_topic_fits_kernels_are_named(hotels, monkeypatch):
    model = LJST(3, 2, init="random", **SHORT).fit(hotels[:200])
    sweep = gibbs_dense.sweep
    monkeypatch.setattr(gibbs_dense, "sweep", lambda *a: sweep(*a[:5], a[5] ** 1.5, a[6]))
    monkeypatch.setattr(joint, "log_joint", lambda *_: np.nan)
    report = model.check()
    assert not report
    assert failed(report) == ["joint", "draws"]
    assert "should number" in repr(report)


def test_faults_in_the_lanes_are_named(hotels, monkeypatch):
    model, build = LJST(5, 3, init="random", n_sweeps=10).fit(hotels[:200]), gibbs_lanes.build
    assert model.check()

    def heavy_first_lane(*arguments):
        tables = build(*arguments)
        tables.work[gibbs_lanes.PRIOR_MASS, 0] += 2000
        return tables

    monkeypatch.setattr(gibbs_lanes, "build", heavy_first_lane)
    assert failed(model.check()) == ["error of a draw", "same in any lane", "draws"]


def test_faults_in_tlcms_kernels_are_named(gear, monkeypatch):
    model = TLCM((3, 3), (2, 2), method="gibbs", **MAPS).fit(gear[:40])
    sweep, rescale = gibbs.sweep, em_kernel.rescale
    monkeypatch.setattr(gibbs, "sweep", lambda p, s, u: sweep(p, s, u ** np.array([1, 2, 1, 1])))
    monkeypatch.setattr(em_kernel, "rescale", lambda c, scale: rescale(c, scale * (1 + 1e-7)))
    assert failed(model.check()) == ["EM step", "draws"]


def test_the_length_of_a_stretch_changes_no_law(hotels, monkeypatch):
    model = LJST(5, 3, **SHORT).fit(hotels[:60])
    read, rng = reading.Reading(model.problem_), np.random.default_rng(0)
    states = [
        {
            "topic": rng.integers(5, size=read.n_units),
            "sentiment": rng.integers(3, size=read.n_units),
        }
        for _ in range(2)
    ]
    whole = np.vstack([stretch.laws for stretch in read.replay(*states)])
    monkeypatch.setattr(reading, "STRETCH_NUMBERS", 1000)
    stretches = list(read.replay(*states))
    assert max(stretch.laws.size for stretch in stretches) <= 1000
    np.testing.assert_array_equal(np.vstack([stretch.laws for stretch in stretches]), whole)


def simulated(rng, rate, tilted=slice(0)):
    laws = rng.dirichlet(np.full(6, 0.3), 6400)
    weights = laws.copy()
    weights[tilted, -1] *= 20
    new = (rng.random((len(laws), 1)) * weights.sum(1, keepdims=True) > weights.cumsum(1)).sum(1)
    tally = draws.Tally(("a", "b"), (2, 3), len(laws))
    tally.add(reading.Stretch(0, 0, laws, laws.argmax(axis=1), new), rng)
    return draws.verdict([tally], "", rate)


def test_exact_draws_raise_fewer_alarms_than_the_rate():
    rng = np.random.default_rng(0)
    assert sum(not simulated(rng, 0.1) for _ in range(30)) <= 3


def test_a_fault_in_a_thirty_second_of_a_sweep_is_located():
    result = simulated(np.random.default_rng(0), 1e-6, slice(6200, None))
    assert result.counterexample.where["units"] == (6200, 6400)


def test_the_worst_entry_is_the_counterexample():
    result = compare([("a", [1, 2], [1, 2.1]), ("b", [1, 2], [3, 2]), ("c", 1, 1.1)], "")
    assert result.counterexample.text == "b, entry [0], should be 1, but is 3."
