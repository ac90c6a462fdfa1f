"""From TLCM's settings and a table to everything that stands before the first iteration."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import effective_n_jobs

from opinionlab.corpus.columns import standardise
from opinionlab.corpus.language import language_of
from opinionlab.corpus.memory import require_memory
from opinionlab.corpus.pipeline import Pipeline
from opinionlab.corpus.preparation import Cleaner, Prepared, prepare
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.stop_words import FUNCTION_WORDS, stop_list
from opinionlab.corpus.texts import are_token_lists
from opinionlab.estimators.maps import heads, search
from opinionlab.estimators.methods import map_method
from opinionlab.estimators.scoring import read_scores
from opinionlab.estimators.settings import (
    draw_seed,
    require_one_of,
    require_positive,
    require_whole,
)
from opinionlab.inference.threads import each, threads
from opinionlab.inference.tlcm.pairs import MAX_BLOCKS
from opinionlab.inference.tlcm.problem import Problem, Reviews, check_grid
from opinionlab.inference.tlcm.search import search_start
from opinionlab.inference.tlcm.start import som_start
from opinionlab.inference.tlcm.trial import Limits

INITS: dict[str, Callable] = {"search": search_start, "som": som_start}


class Start(NamedTuple):
    """The values of a model that has made no step yet."""

    pipeline: Pipeline
    users: pd.Index
    items: pd.Index
    prepared: Prepared
    head_name: str
    run: search.Run


def start(model: Any, table: pd.DataFrame, scores: Any) -> Start:
    """Check the settings, prepare the reviews, and draw the starting maps."""
    sigmas, limits, seed = _sigmas(model.sigma), _limits(model), draw_seed(model.random_state)
    grids = check_grid(model.user_grid, "user_grid"), check_grid(model.item_grid, "item_grid")
    method, head = map_method(model.method, limits.n_warmup), heads.require_head(model.head)
    n_starts = require_whole(model.n_starts, "n_starts")
    stops_early = require_one_of(model.early_stopping, "early_stopping", (True, False))
    stops_early = stops_early and method.objective is not None
    class_prior, word_prior = (_from_zero(model, name) for name in ("class_prior", "word_prior"))

    given, table = table, standardise(table, need=["user", "item", "text"], score=False)
    scores = read_scores(given, scores, len(table))
    score_scale(scores, model.score_range, table.index)
    language = language_of(model.language, table["text"])
    stop_words = stop_list(model.stop_words, FUNCTION_WORDS, language)
    cleaner = Cleaner(model.max_length, language, stop_words, are_token_lists(table["text"]))
    prepared = prepare(table, cleaner, model.n_words, model.min_reviews)
    (users, user_ids), (items, item_ids) = (
        pd.factorize(table[side].iloc[prepared.rows]) for side in heads.SIDES
    )
    sizes = len(user_ids), len(item_ids), len(prepared.vocabulary)
    reviews = Reviews(users, items, *prepared.documents, *sizes)
    problem = Problem(reviews, *grids, *sigmas[0], class_prior, class_prior, word_prior)
    _require_memory(problem, len(sigmas) * n_starts)
    pa.default_memory_pool().release_unused()  # Arrow keeps what the text took, for reuse.

    held_out = search.hold_out(reviews, seed) if stops_early or len(sigmas) > 1 else None
    seen = reviews if held_out is None else reviews.take(~held_out)
    begin = INITS[require_one_of(model.init, "init", INITS)]

    def starts_on(part: Reviews) -> tuple:
        rngs = np.random.default_rng(seed).spawn(n_starts)
        return tuple(begin(part, *grids, rng) for rng in rngs)

    # A search of all reviews does not depend on which ones the seed held out.
    parts = [seen, reviews] if held_out is not None and begin is search_start else [seen]
    with threads(effective_n_jobs(model.n_jobs)):
        starts, *final = each(lambda number: starts_on(parts[number]), len(parts))
    choices = sigmas[: 1 if held_out is None else None], starts, held_out, stops_early
    plan = search.Plan(problem, scores[prepared.rows], method, limits, *choices, seed, *final)
    names = pd.Index(user_ids, name="user"), pd.Index(item_ids, name="item")
    pipeline = Pipeline(cleaner.settled(prepared.vocabulary), prepared.vocabulary)
    return Start(pipeline, *names, prepared, head, search.begin(plan))


def _sigmas(sigma: Any) -> tuple[tuple[float, float], ...]:
    if isinstance(sigma, str) and sigma == "auto":
        return search.SIGMAS
    pair: Any = [sigma] * 2 if isinstance(sigma, Real) else sigma
    if np.shape(pair) != (2,):
        raise ValueError(f'sigma must be "auto", a number or a pair, not {sigma!r}.')
    return ((require_positive(pair[0], "sigma"), require_positive(pair[1], "sigma")),)


def _limits(model: Any) -> Limits:
    max_iter = require_whole(model.max_iter, "max_iter")
    n_warmup = max_iter // 2 if model.n_warmup is None else model.n_warmup
    if require_whole(n_warmup, "n_warmup", 0) >= max_iter:
        raise ValueError("n_warmup must be below max_iter.")
    return Limits(max_iter, int(n_warmup), _from_zero(model, "tol"))


def _from_zero(model: Any, name: str) -> float:
    value = getattr(model, name)
    return 0.0 if value == 0 else require_positive(value, name)


def _require_memory(problem: Problem, n_trials: int) -> None:
    reviews, (n_user_classes, n_item_classes, n_words) = problem.reviews, problem.shape
    members = reviews.n_users * n_user_classes + reviews.n_items * n_item_classes
    a_trial = 8 * (9 * n_user_classes * n_item_classes * n_words + (8 + MAX_BLOCKS) * members)
    n_bytes = n_trials * a_trial + 64 * len(reviews.words)
    require_memory(n_bytes, "choose smaller grids, or lower n_words or n_starts")
