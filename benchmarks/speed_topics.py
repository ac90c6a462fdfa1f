"""Whole jobs of LJST beside tomotopy's, on the same tokens."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import tomotopy

from benchmarks import data
from benchmarks.timing import alternate, row
from opinionlab import LJST, BiLJST
from opinionlab.corpus.stop_words import STOP_WORDS
from opinionlab.corpus.tokens import tokenize
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.models.examples import hotel_reviews

WARM_SWEEPS, TIMED_SWEEPS, N_SWEEPS = 100, 10, 500
PLAIN = {
    "n_chains": 1,
    "n_jobs": 1,
    "lexicon": None,
    "learn_priors": False,
    "calibrate": False,
    "init": "random",
}


@cache
def corpus(name: str) -> pd.DataFrame:
    """Texts, scores and token lists, without the empty ones."""
    table = (
        hotel_reviews(10_000, n_rare_words=20_000).table
        if name == "simulated"
        else data.table(name)
    )
    table = table.assign(tokens=tokenize(table["text"], stop_words=STOP_WORDS).lists())
    return table[table["tokens"].map(len) > 0]


def lda(documents: Any, k: int) -> tomotopy.LDAModel:
    """tomotopy's LDA with our priors, which it does not learn."""
    model = tomotopy.LDAModel(k=k, alpha=0.1, eta=0.01, seed=0)
    model.optim_interval = 0
    for words in documents:
        model.add_doc(words)
    return model


def our_sweeps(
    kind: type[LJST | BiLJST], table: pd.DataFrame, size: tuple[int, int]
) -> tuple[Any, Any]:
    """A function that makes `TIMED_SWEEPS` more sweeps of a warm chain, and its problem."""
    problem = kind(*size, n_sweeps=1, **PLAIN).fit(table["tokens"], table["score"]).problem_
    gibbs, rng = CollapsedGibbs(), np.random.default_rng(0)
    state = gibbs.init(problem, rng)

    def sweeps(n_sweeps: int = TIMED_SWEEPS) -> None:
        for _ in range(n_sweeps):
            gibbs.step(problem, state, rng)

    sweeps(WARM_SWEEPS)
    return sweeps, problem


def whole_jobs(name: str) -> Iterator[dict]:
    """One chain, and otherwise our defaults, from raw texts. The peer is handed the tokens."""
    table, model, peers = corpus(name), LJST(n_chains=1, n_sweeps=N_SWEEPS, n_jobs=1), []

    def train() -> None:
        peers[:] = [lda(table["tokens"], model.n_topics * model.n_sentiments)]
        peers[0].train(N_SWEEPS, workers=1)

    times = alternate(lambda: model.fit(table["text"], table["score"]), train, 1)
    yield row(f"Texts to a fitted LJST, {name}", "tomotopy", times, "s", 2)

    new, model = table.iloc[:10_000], LJST().fit(table["text"], table["score"]).set_params(n_jobs=1)

    def infer() -> None:
        peers[0].infer([peers[0].make_doc(words) for words in new["tokens"]], workers=1)

    times = alternate(lambda: model.predict(new["text"]), infer, 1)
    yield row(f"Predicting 10,000 texts, {name}", "tomotopy infer", times, "s", 2)


def two_cores(name: str) -> Iterator[dict]:
    """A default fit."""
    table = corpus(name)
    fits = (lambda n=n: LJST(n_jobs=n).fit(table["text"], table["score"]) for n in (2, 1))
    yield row(f"A default LJST on two cores, {name}", "one core", alternate(*fits, 1), "s", 1.7)
