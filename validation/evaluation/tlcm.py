"""TLCM's rating heads under the paper's protocol, beside collaborative filtering."""

from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.base import clone
lazy import surprise

from opinionlab.corpus.columns import standardise
from opinionlab.corpus.pipeline import duplicate_texts
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.splits import all_but_one, related_rows, split_rows
from opinionlab.estimators.maps.heads import own_copies, terms_head
from opinionlab.estimators.maps.model import TLCM
from opinionlab.estimators.maps.ratings import Ratings, fit_offsets
from opinionlab.estimators.settings import require_whole

SHARES = (0.8, 0.1, 0.1)
REFERENCE = "offsets alone"
HEAD_NAMES = {"offsets": "TLCM with offsets", "linear": "TLCM-LR", "cnn": "TLCM-CNN"}


def evaluate_tlcm(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame],
    model: TLCM | None = None,
    *,
    n_splits: int = 5,
    cnn: bool = True,
    leak: bool = False,
    seed: int = 0,
    n_jobs: int | None = -1,
    progress: Callable[[int, int], object] | None = None,
) -> pd.DataFrame:
    """The test MSE of each head and baseline, a row for each category, split and model.

    Splits are 80/10/10 and keep copies of a review together. As in the paper, test reviews whose
    user or item is not in training are left out, unless that is all of them.

    Args:
        tables: reviews with scores, or several such tables by category.
        model: the settings; by default TLCM's own.
        n_splits: how many random splits.
        cnn: whether to train TLCM-CNN, if torch is installed. SVD and NMF need scikit-surprise.
        leak: let EM see the texts of the held-out reviews too, as the authors' scripts do.
        seed: of the splits and the fits.
        n_jobs: workers over the splits and categories.
        progress: called with the splits done and planned.
    """
    named = {"reviews": tables} if isinstance(tables, pd.DataFrame) else tables
    named = {n: standardise(t, need=["text", "score", "user", "item"]) for n, t in named.items()}
    model = model or TLCM()
    for table in named.values():
        score_scale(table["score"], model.score_range, table.index)
    related = {name: related_rows(table["text"]) for name, table in named.items()}
    keys = list(product(named, range(require_whole(n_splits, "n_splits"))))
    tasks = (
        delayed(_one_split)(
            clone(model).set_params(random_state=1000 * seed + split, n_jobs=1),
            [named[name].iloc[rows] for rows in split_rows(related[name], SHARES, (seed, split))],
            cnn and find_spec("torch") is not None,
            leak,
        )
        for name, split in keys
    )
    parts = []
    # Processes, not threads: torch and Surprise each draw from one generator for a whole process.
    for (name, split), part in zip(
        keys, Parallel(n_jobs, return_as="generator")(tasks), strict=True
    ):
        parts.append(part.assign(category=name, split=split))
        if progress:
            progress(len(parts), len(keys))
    return pd.concat(parts).set_index(["category", "split"]).reset_index()


def summarise_tlcm(results: pd.DataFrame, reference: str = REFERENCE) -> pd.DataFrame:
    """Mean MSE, and its paired difference from `reference` with a 95% t-interval."""
    base = results["mse"].where(results["model"] == reference)
    base = base.groupby([results["category"], results["split"]]).transform("max")
    groups = results.assign(gap=results["mse"] - base).groupby(["category", "model"], sort=False)
    gap = groups["gap"].mean()
    reach = groups["gap"].sem() * stats.t.ppf(0.975, groups.size() - 1)
    columns = {"difference": gap, "lower": gap - reach, "upper": gap + reach}
    return pd.DataFrame({"mse": groups["mse"].mean(), **columns})


def evaluate_words(table: pd.DataFrame, model: TLCM | None = None, seed: int = 0) -> pd.Series:
    """The all-but-one protocol: Eq. 24 and perplexity on one review of each prolific user."""
    table = standardise(table, need=["text", "user", "item"])
    train, test = (table.iloc[rows] for rows in all_but_one(table["user"], seed=seed))
    if test.empty:
        raise ValueError("The all-but-one protocol needs a user with ten reviews.")
    related = related_rows([*train["text"], *test["text"]])
    train = train[~np.isin(related[: len(train)], related[len(train) :])]
    fitted = clone(model or TLCM()).fit(train)
    return pd.Series(
        {
            "train_nll": fitted.nll(train),
            "test_nll": fitted.nll(test),
            "perplexity": fitted.perplexity(test),
            "unigram_perplexity": fitted.unigram_perplexity(test),
        }
    )


def _one_split(model: TLCM, parts: list[pd.DataFrame], cnn: bool, leak: bool) -> pd.DataFrame:
    train = parts[0]
    validation, test = (_answerable(part, train) for part in parts[1:])
    model.set_params(head="offsets")
    model.fit(pd.concat([train, *(part.assign(score=np.nan) for part in parts[1:] if leak)]))
    guesses = dict(_baselines(train.dropna(subset=["user", "item", "score"]), test, model.seed_))
    for head in ["offsets", "linear", "cnn"][: 2 + cnn]:
        guesses[HEAD_NAMES[head]] = model.fit_head(head, validation).predict(test)
    errors = [np.mean((guess - test["score"].to_numpy()) ** 2) for guess in guesses.values()]
    return pd.DataFrame({"model": list(guesses), "mse": errors}).assign(
        test_reviews=len(test),
        perplexity=model.perplexity(test),
        unigram_perplexity=model.unigram_perplexity(test),
    )


def _answerable(part: pd.DataFrame, train: pd.DataFrame) -> pd.DataFrame:
    part = part.dropna(subset=["user", "item", "score"])
    if part.empty:
        raise ValueError("A split has no rated review to test on: the table is too small.")
    known = part["user"].isin(train["user"]) & part["item"].isin(train["item"])
    return part[known] if known.any() else part


def _baselines(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> Iterator[tuple[str, Any]]:
    scores = train["score"].to_numpy()
    yield "training mean", np.full(len(test), scores.mean())
    (users, user_ids), (items, item_ids) = pd.factorize(train["user"]), pd.factorize(train["item"])
    known, copies = Ratings(users, items, scores), own_copies(users, duplicate_texts(train["text"]))
    offsets = fit_offsets(known, (len(user_ids), len(item_ids)), copies)
    head = terms_head(known, offsets.mean, offsets.terms)
    terms = head.explain(user_ids.get_indexer(test["user"]), item_ids.get_indexer(test["item"]))
    yield REFERENCE, terms["prediction"].to_numpy()
    if find_spec("surprise") is None:
        return
    reader = surprise.Reader(rating_scale=(scores.min(), scores.max()))
    data = surprise.Dataset.load_from_df(train[["user", "item", "score"]], reader)
    pairs, trainset = test[["user", "item"]].to_numpy(), data.build_full_trainset()
    peers = {
        "BaselineOnly": surprise.BaselineOnly(verbose=False),
        "SVD": surprise.SVD(random_state=seed),
        "NMF": surprise.NMF(random_state=seed),
    }
    for name, peer in peers.items():
        if name != "NMF" or scores.min() > 0:  # Its updates divide by zero otherwise.
            peer.fit(trainset)
            yield name, np.array([peer.predict(user, item).est for user, item in pairs])
