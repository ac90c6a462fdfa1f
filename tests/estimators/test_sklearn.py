"""The estimators among scikit-learn's tools."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags

from opinionlab import LJST, TLCM, BiLJST
from opinionlab.estimators.registry import MODELS

KINDS = [model.estimator for model in MODELS.values()]
# The others make up tables of real numbers, which are neither texts nor counts.
CHECKS = [
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_get_params_invariance",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_set_params",
    "check_valid_tag_types",
]


def quick(**settings):
    return LJST(3, 3, **{"n_chains": 2, "n_sweeps": 20, "n_jobs": 1} | settings)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_estimator_checks(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize("kind", KINDS)
def test_tags_and_lineage(kind):
    tags = get_tags(kind())
    assert is_regressor(kind())
    assert (tags.input_tags.string, tags.target_tags.required) == (True, False)
    assert (tags.transformer_tags is None) is (kind is TLCM)
    assert sum(base.__module__.startswith("opinionlab") for base in kind.__mro__[1:]) <= 1


def test_nothing_overwrites_a_setting(gear):
    topics = BiLJST(2, 2, n_sweeps=4, window=3)
    maps = TLCM((1, 2), (1, 2), max_iter=2, language=None)
    before = topics.get_params(), maps.get_params()
    topics.fit(gear).resume(8)
    assert maps.fit(gear).resume(4).fit_head("linear").head_name_ == "linear"
    assert (clone(topics).get_params(), clone(maps).get_params()) == before


def test_feature_names_and_set_output(ljst, hotels):
    pipeline = make_pipeline(quick(), Ridge()).set_output(transform="pandas")
    pipeline.fit(hotels["text"], hotels["score"])
    assert pipeline[-1].feature_names_in_.tolist() == ["topic0", "topic1", "topic2"]
    assert pipeline[0].transform(hotels["text"][5:7]).index.tolist() == [5, 6]
    typical = ljst.typical_documents(hotels)
    with config_context(transform_output="pandas"):
        assert ljst.transform(hotels).columns.tolist() == ljst.get_feature_names_out().tolist()
        pd.testing.assert_frame_equal(ljst.typical_documents(hotels), typical)


def test_numpy_scalars_are_settings_like_any_other(hotels, gear, tmp_path):
    topics = {"n_sweeps": 20, "negation": False, "init": "random", "method": "blocked"}
    topics |= {"learn_priors": False, "calibrate": True, "word_prior": 0.5, "random_state": 3}
    maps = {"head": "linear", "max_iter": 3, "early_stopping": False, "sigma": 1, "language": "en"}
    for model, settings in ((quick(), topics), (TLCM((1, 2), (1, 2)), maps)):
        scalars = {name: np.array([value])[0] for name, value in settings.items()}
        plain, other = (clone(model).set_params(**s).fit(gear) for s in (settings, scalars))
        other.save(tmp_path, resumable=True)
        np.testing.assert_array_equal(type(model).load(tmp_path).predict(gear), plain.predict(gear))


@pytest.mark.filterwarnings("ignore:The built-in English lexicon")
def test_searches_and_cross_validation(hotels, gear):
    pipeline = make_pipeline(CountVectorizer(), quick())
    search = GridSearchCV(pipeline, {"ljst__n_sentiments": np.array([1, 3])}, cv=2)
    assert search.fit(hotels["text"], hotels["score"]).best_params_ == {"ljst__n_sentiments": 3}
    maps = TLCM((2, 2), (2, 3), language=None, sigma=0.5)
    assert cross_val_score(maps, gear.drop(columns="score"), gear["score"], cv=2).min() > 0.1


@pytest.mark.parametrize("n_labelled", [150, 301])
def test_a_fold_without_labels_is_never_scored_in_silence(hotels, n_labelled):
    labels, grid = hotels["score"].where(hotels.index < n_labelled), {"n_sentiments": [1, 3]}
    with pytest.warns(UserWarning) as caught:
        search = GridSearchCV(quick(), grid, cv=2).fit(hotels["text"], labels)
    assert any("KFold(shuffle=True)" in str(warning.message) for warning in caught)
    assert np.isnan(search.best_score_)
    search = GridSearchCV(quick(), grid, cv=KFold(2, shuffle=True, random_state=0))
    assert search.fit(hotels["text"], labels).best_params_ == {"n_sentiments": 3}
