"""Sentiment-topic models over repeated splits, beside simple regressions and the baselines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from opinionlab.analysis import measures
from opinionlab.corpus.columns import standardise
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.splits import related_rows, split_rows
from opinionlab.estimators.registry import MODELS, entry_of
from opinionlab.estimators.settings import require_whole
from opinionlab.estimators.topics.kinds import LJST
from opinionlab.validation.evaluation.aspects import aspect_f1
from opinionlab.validation.evaluation.ridge import ridge_predictions
from opinionlab.validation.evaluation.topic_numbers import COLUMNS, compare_numbers

TRAINING_SHARE = 0.8
MIN_LABELS = 10
SETTING = ["labelled", "n_topics", "model"]


def evaluate_ljst(
    table: pd.DataFrame,
    models: Mapping[str, Any] | None = None,
    *,
    n_splits: int = 5,
    labelled: Sequence[float] = (TRAINING_SHARE,),
    n_topics: Sequence[int] | None = None,
    group: str | None = None,
    overlap: int | None = None,
    test: pd.DataFrame | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    progress: Callable[[int, int], object] | None = None,
) -> pd.DataFrame:
    """A row of measures for each split, labelled share, number of topics and model.

    Each split tests on 20% of the rows. Their labels never reach a fit, and their texts only that
    of a model with `calibrate=False`, which is scored within its chain as in the paper.

    Args:
        table: texts and scores. With SemEval's `aspects` column, F1 is measured too.
        models: estimators by name; by default LJST and the three baselines.
        n_splits: how many random splits. With `test`, how many seeds.
        labelled: the shares of all rows that keep their label, up to 0.8.
        n_topics: the numbers of topics to try; by default each model's own.
        group: a column whose equal values stay on one side of a split, as equal texts always do.
        overlap: likewise for texts that share a run of so many words.
        test: a fixed test table, in place of random splits.
        seed: of the splits and the fits.
        n_jobs: workers over the fits.
        progress: called with the fits done and planned.
    """
    original, table = table, standardise(table, need=["text", "score"], user=False, item=False)
    test = None if test is None else standardise(test, need=["text", "score"])
    if not all(0 < share <= TRAINING_SHARE for share in labelled):
        raise ValueError(f"A labelled share must lie above 0 and at most at {TRAINING_SHARE}.")
    if group is not None and group not in original:
        raise ValueError(f"There is no column {group!r} among {', '.join(map(str, original))}.")
    n_topics = [require_whole(size, "n_topics") for size in n_topics or []]
    models = with_baselines(LJST()) if models is None else models
    for model, part in product(models.values(), [table] if test is None else [table, test]):
        score_scale(part["score"], model.score_range, part.index)
    related = related_rows(table["text"], original[group] if group else None, overlap=overlap)
    tasks = []
    for split, share in product(range(require_whole(n_splits, "n_splits")), labelled):
        if test is None:
            rows = split_rows(related, (TRAINING_SHARE, 1 - TRAINING_SHARE), (seed, split))
            train, held_out = (table.iloc[part] for part in rows)
        else:
            train, held_out = table, test
        parts = _hide_labels(train, share, (seed, split)), held_out.dropna(subset="score")
        if parts[0]["score"].count() < MIN_LABELS or parts[1].empty:
            raise ValueError(f"Each split needs {MIN_LABELS} labels to train on and one to test.")
        key = {"split": split, "labelled": share}
        tasks.append(delayed(_regressions)(key, *parts))
        for (name, model), size in product(models.items(), n_topics or [0]):
            model = clone(model).set_params(n_topics=size or model.n_topics, n_jobs=1)
            model.set_params(random_state=1000 * seed + split)
            tasks.append(delayed(_topic_model)(key | {"model": name}, model, *parts))
    records = []
    for done, rows in enumerate(Parallel(n_jobs, prefer="threads", return_as="generator")(tasks)):
        records += rows
        if progress:
            progress(done + 1, len(tasks))
    results = pd.DataFrame(records).astype({"n_topics": "Int64"})
    ridge = results["rmse"].where(results["model"] == "ridge")
    ridge = ridge.groupby([results["split"], results["labelled"]]).transform("max")
    results.insert(results.columns.get_loc("rmse") + 1, "to_ridge", results["rmse"] / ridge)
    return results


def with_baselines(model: Any) -> dict[str, Any]:
    """`model`, and the three baselines with the same settings, lexicon and calibration."""
    others = {e.class_name: e.estimator() for e in MODELS.values() if e.is_baseline}
    for other in others.values():
        other.set_params(**{name: getattr(model, name) for name in other.get_params()})
    first = {type(model).__name__: model}
    return first | others | first


def summarise_ljst(results: pd.DataFrame) -> pd.DataFrame:
    """The means over the splits, and the standard deviation of RMSE.

    Where several numbers of topics were tried, `perplexity_gap` and `gap_error` set each against
    the best on the same splits, and `chosen` marks the fewest that do as well.
    """
    groups = results.drop(columns="split").groupby(SETTING, sort=False, dropna=False)
    summary = groups.mean()
    summary.insert(1, "rmse_sd", groups["rmse"].std())
    compared = {key: compare_numbers(rows) for key, rows in results.groupby(["labelled", "model"])}
    if numbers := {key: table for key, table in compared.items() if len(table)}:
        joined = pd.concat(numbers, names=["labelled", "model"]).reorder_levels(SETTING)
        summary[COLUMNS] = joined.reindex(summary.index)
    return summary


def _hide_labels(train: pd.DataFrame, share: float, seed: tuple[int, int]) -> pd.DataFrame:
    ranks = np.random.default_rng([*seed, 1]).permutation(len(train))
    return train.assign(score=train["score"].where(ranks < len(train) * share / TRAINING_SHARE))


def _regressions(key: dict, train: pd.DataFrame, test: pd.DataFrame) -> list[dict]:
    named = _regression_predictions(train.dropna(subset="score"), test)
    key = key | {"n_topics": None}
    return [key | {"model": name} | measures.errors(test["score"], guess) for name, guess in named]


def _regression_predictions(train: pd.DataFrame, test: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    yield "mean", np.full(len(test), train["score"].mean())
    for name, longest in (("ridge", 1), ("ridge, bigrams", 2)):
        yield name, ridge_predictions(train, test, longest)


def _topic_model(key: dict, model: Any, train: pd.DataFrame, test: pd.DataFrame) -> list[dict]:
    model = clone(model)  # The list of tasks would keep every fit alive.
    row, texts, scores = key | {"n_topics": model.n_topics}, test["text"], test["score"].to_numpy()
    if model.calibrate:
        bounds = model.fit(train["text"], train["score"]).predict_interval(texts)
        row |= measures.errors(scores, bounds["prediction"])
        row["coverage"] = np.mean((bounds["lower"] <= scores) & (scores <= bounds["upper"]))
        row[f"{entry_of(model).unit}_perplexity".removeprefix("word_")] = model.perplexity(texts)
    else:
        model.fit([*train["text"], *texts], [*train["score"], *[np.nan] * len(test)])
        row |= measures.errors(scores, model.chain_scores_[len(train) :])
    row |= model.coherence(train["text"])[["umass", "npmi"]].mean().to_dict()
    row["stability"] = model.topics()["stability"].mean()
    row["h_score"] = measures.h_score(model.transform(texts))
    if "aspects" in train and isinstance(train["aspects"].iloc[0], dict):
        row |= aspect_f1(model, train[train["score"].notna()], test)
    return [row]
