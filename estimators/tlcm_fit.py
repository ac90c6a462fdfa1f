"""Fitting, resuming and saving TLCM.

A fit has up to two stages. The *search* holds some reviews out, to choose σ, the start and the
number of iterations. The *final* stage then uses all reviews.
"""

from dataclasses import asdict, fields, replace
from itertools import product
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from joblib import Parallel, delayed, effective_n_jobs

from opinionlab.analysis.measures import unigram_perplexity
from opinionlab.analysis.ratings import Ratings
from opinionlab.corpus.columns import standardise
from opinionlab.corpus.preparation import Cleaner, prepare
from opinionlab.corpus.splits import related_rows, split_rows
from opinionlab.estimators.base import (
    Estimator,
    PathLike,
    Progress,
    draw_seed,
    require_one_of,
    require_positive,
    require_whole,
)
from opinionlab.estimators.memory import require_memory
from opinionlab.estimators.methods import export_state, restore_state, tlcm_method
from opinionlab.inference.tlcm import trials
from opinionlab.inference.tlcm.pairs import MAX_BLOCKS
from opinionlab.inference.tlcm.problem import Params, Problem, Reviews, check_grid
from opinionlab.inference.tlcm.start import som_start
from opinionlab.inference.tlcm.threads import threads
from opinionlab.inference.tlcm.trials import Limits, Trial

HEADS = ("offsets", "linear", "cnn")
SIGMAS = (
    (1.0, 0.5),
    (0.5, 0.5),
    (2.0, 0.5),
    (1.0, 1.0),
)  # For "auto"; the first if none is held out.
HELD_OUT_SHARE, MAX_HELD_OUT, MIN_TO_HOLD_OUT = 0.1, 5000, 50
_KEPT = ("seed_", "finished_", "vocabulary_", "users_", "items_", "preparation_", "dropped_")


class TlcmFit(Estimator):
    """The settings and the trials. `TLCM` documents both."""

    def __init__(
        self,
        user_grid: tuple[int, int] = (5, 5),
        item_grid: tuple[int, int] = (4, 4),
        *,
        sigma: Any = "auto",
        max_iter: int = 200,
        n_warmup: int | None = None,
        tol: float = 1e-5,
        early_stopping: bool = True,
        n_starts: int = 1,
        method: Any = "accelerated-em",
        class_prior: float = 0.5,
        word_prior: float = 0.02,
        head: str = "offsets",
        n_words: int = 2000,
        max_length: int | None = 300,
        language: str | None = "en",
        stop_words: Any = None,
        min_reviews: int = 1,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.user_grid = user_grid
        self.item_grid = item_grid
        self.sigma = sigma
        self.max_iter = max_iter
        self.n_warmup = n_warmup
        self.tol = tol
        self.early_stopping = early_stopping
        self.n_starts = n_starts
        self.method = method
        self.class_prior = class_prior
        self.word_prior = word_prior
        self.head = head
        self.n_words = n_words
        self.max_length = max_length
        self.language = language
        self.stop_words = stop_words
        self.min_reviews = min_reviews
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's settings: σ = (3, 2), 50 plain iterations, no smoothing, and TLCM-LR."""
        settings: dict[str, Any] = {
            "sigma": (3.0, 2.0),
            "max_iter": 50,
            "tol": 0,
            "early_stopping": False,
        }
        settings |= {"method": "em", "class_prior": 0, "word_prior": 0, "head": "linear"}
        return cls(**settings | changes)

    def fit(
        self,
        table: pd.DataFrame,
        scores: Any = None,
        *,
        checkpoint: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Fit the maps to the texts, and the rating head to the scores if there are any.

        Args:
            table: columns user, item, text and perhaps score, by these or other usual names.
            scores: in place of the table's own.
            checkpoint: a file to save to now and then, on Ctrl-C and at the end.
            progress: called with the iterations done and the most that there can be.
        """
        sigmas, limits, seed = self._sigmas(), self._limits(), draw_seed(self.random_state)
        grids = check_grid(self.user_grid, "user_grid"), check_grid(self.item_grid, "item_grid")
        method = tlcm_method(self.method, limits.n_warmup)
        self._check_settings(checkpoint)
        if scores is not None:
            table = standardise(table, score=False).assign(score=np.asarray(scores))
        table = standardise(table, need=["user", "item", "text"])
        stop_words = self.stop_words
        if np.iterable(stop_words) and not isinstance(stop_words, str):
            stop_words = frozenset(map(str, stop_words))
        cleaner = Cleaner(self.max_length, self.language, stop_words)
        prepared = prepare(table, cleaner, self.n_words, self.min_reviews)

        kept = table.iloc[prepared.rows]
        (users, user_ids), (items, item_ids) = (
            pd.factorize(kept["user"]),
            pd.factorize(kept["item"]),
        )
        sizes = len(user_ids), len(item_ids), len(prepared.vocabulary)
        reviews = Reviews(users, items, *prepared.documents, *sizes)
        priors = self.class_prior, self.class_prior, self.word_prior
        problem = Problem(reviews, *grids, *sigmas[0], *priors)
        self._require_memory(problem, len(sigmas) * self.n_starts)

        stops_early = self.early_stopping and hasattr(method, "objective")
        held_out = _hold_out(kept, reviews, seed) if stops_early or len(sigmas) > 1 else None
        if held_out is None:
            sigmas = sigmas[:1]
        pa.default_memory_pool().release_unused()  # Arrow keeps what the text took, for reuse.
        seen = reviews if held_out is None else reviews.take(~held_out)
        rngs = np.random.default_rng(seed).spawn(self.n_starts)
        with threads(1):
            starts = [som_start(seen, *grids, rng) for rng in rngs]

        self.seed_, self.vocabulary_ = seed, prepared.vocabulary
        self.users_, self.items_ = pd.Index(user_ids, name="user"), pd.Index(item_ids, name="item")
        self.preparation_, self.dropped_ = prepared.report, prepared.dropped
        self._cleaner, self._problem, self._held_out = cleaner, problem, held_out
        self._scores = kept["score"].to_numpy() if "score" in kept else np.full(len(kept), np.nan)
        self._plan: dict[str, Any] = {
            "method": self.method,
            "head": self.head,
            "limits": limits,
            "starts": starts,
            "stops_early": stops_early,
            "best_iteration": None,
        }
        self._search = pd.DataFrame()
        self._begin_stage(sigmas, starts)
        del seen, kept, prepared
        return self._drive(checkpoint, progress)

    def resume(
        self,
        max_iter: int | None = None,
        *,
        checkpoint: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Finish an interrupted fit, or give one whose iterations ran out a higher `max_iter`."""
        self._require_started()
        self._check_run(checkpoint)
        if max_iter is not None:
            limits = self._plan["limits"]
            self.max_iter = require_whole(max_iter, "max_iter", limits.max_iter)
            self.n_warmup = limits.n_warmup
            self._plan["limits"] = limits._replace(max_iter=self.max_iter)
            for trial in self._trials:
                if trial.reason == trials.RAN_OUT and trial.n_iter < self._stage_limits().max_iter:
                    trial.reason = ""
        return self._drive(checkpoint, progress)

    def _sigmas(self) -> list[tuple[float, float]]:
        if isinstance(self.sigma, str) and self.sigma == "auto":
            return list(SIGMAS)
        pair: Any = [self.sigma] * 2 if isinstance(self.sigma, Real) else self.sigma
        if np.shape(pair) != (2,):
            raise ValueError(f'sigma must be "auto", a number or a pair, not {self.sigma!r}.')
        return [(require_positive(pair[0], "sigma"), require_positive(pair[1], "sigma"))]

    def _limits(self) -> Limits:
        max_iter = require_whole(self.max_iter, "max_iter")
        n_warmup = max_iter // 2 if self.n_warmup is None else self.n_warmup
        if require_whole(n_warmup, "n_warmup", 0) >= max_iter:
            raise ValueError("n_warmup must be below max_iter.")
        return Limits(
            max_iter, int(n_warmup), 0 if self.tol == 0 else require_positive(self.tol, "tol")
        )

    def _check_settings(self, checkpoint: PathLike | None) -> None:
        require_whole(self.n_starts, "n_starts")
        require_one_of(self.head, "head", HEADS)
        for name in ("class_prior", "word_prior"):
            if getattr(self, name) != 0:
                require_positive(getattr(self, name), name)
        if self.head == "cnn":  # Without torch, fail before the fit and not after it.
            import opinionlab.analysis.rating_cnn  # noqa: F401
        self._check_run(checkpoint)

    def _require_memory(self, problem: Problem, n_trials: int) -> None:
        reviews, (n_user_classes, n_item_classes, n_words) = problem.reviews, problem.shape
        members = reviews.n_users * n_user_classes + reviews.n_items * n_item_classes
        a_trial = 8 * (7 * n_user_classes * n_item_classes * n_words + (6 + MAX_BLOCKS) * members)
        n_bytes = n_trials * a_trial + 64 * len(reviews.words)
        require_memory(n_bytes, "choose smaller grids, or lower n_words or n_starts")

    def _begin_stage(self, sigmas: list[tuple[float, float]], starts: list) -> None:
        pairs = list(product(sigmas, starts))
        rngs = np.random.default_rng([self.seed_, 1]).spawn(len(pairs))
        self._trials = [Trial(pair[0], pair[1], rng) for pair, rng in zip(pairs, rngs, strict=True)]
        if self._held_out is None:
            self._problem = self._trials[0].problem(self._problem)
        self._set_stage()

    def _set_stage(self) -> None:
        """The problem, the held-out reviews and the method of the stage at hand."""
        problem, held_out = self._problem, self._held_out
        method = tlcm_method(self._plan["method"], self._plan["limits"].n_warmup)
        self._stage: tuple[Problem, Reviews | None, Any] = problem, None, method
        if held_out is not None:
            method = method if hasattr(method, "objective") else tlcm_method("accelerated-em", 0)
            rest = replace(problem, reviews=problem.reviews.take(~held_out))
            self._stage = rest, problem.reviews.take(held_out), method

    def _stage_limits(self) -> Limits:
        limits, best = self._plan["limits"], self._plan["best_iteration"]
        return limits if best is None else limits._replace(max_iter=best)

    def _advance(self, parallel: Parallel) -> tuple[int, int]:
        running = [number for number, trial in enumerate(self._trials) if not trial.reason]
        n_workers, shared = effective_n_jobs(self.n_jobs), (*self._stage, self._stage_limits())
        if len(running) == 1:  # It has all the threads to itself.
            with threads(n_workers):
                trials.advance(self._trials[running[0]], *shared, 1.0)
        elif running:
            share = min(n_workers / len(running), 1)
            with threads(1):
                done = parallel(
                    delayed(trials.advance)(self._trials[n], *shared, share) for n in running
                )
            for number, trial in zip(running, done, strict=True):
                self._trials[number] = trial
        limit = self._plan["limits"].max_iter
        n_done = min(limit if trial.reason else trial.n_iter for trial in self._trials)
        if self._held_out is not None:
            if all(trial.reason for trial in self._trials):
                self._end_search(self._problem.reviews.take(self._held_out))
            return n_done, 2 * limit
        return (limit + n_done, 2 * limit) if len(self._search) else (n_done, limit)

    def _end_search(self, held_out: Reviews) -> None:
        seen = self._stage[0].reviews
        n_tokens, unigram = (
            len(held_out.words),
            unigram_perplexity(seen.words, held_out.words, seen.n_words),
        )
        rows = [
            (*trial.sigmas, np.argmax(trial.held_out), np.exp(-max(trial.held_out) / n_tokens))
            for trial in self._trials
        ]
        columns = ["user_sigma", "item_sigma", "best_iteration", "held_out_perplexity"]
        self._search = pd.DataFrame(rows, columns=columns).assign(unigram_perplexity=unigram)
        best = max(self._trials, key=lambda trial: max(trial.held_out))
        if self._plan["stops_early"] and best.reason == trials.HELD_OUT:
            self._plan["best_iteration"] = max(int(np.argmax(best.held_out)), 1)
        self._held_out = None
        starts = [best.nodes] if self._plan["stops_early"] else self._plan["starts"]
        self._begin_stage([best.sigmas], starts)

    def _best_trial(self) -> Trial:
        first = -1 if hasattr(self._stage[2], "objective") else self._plan["limits"].n_warmup + 1
        return max(self._trials, key=lambda trial: np.mean(trial.trace[first:]))

    def _summarise(self) -> None:
        self.params_: Params = self._best_trial().estimate(self._problem, self._stage[2])
        self._head = self._new_head(self._plan["head"], None)

    def _new_head(self, name: str, validation: Ratings | None) -> dict[str, Any]:
        raise NotImplementedError

    def _export(self) -> dict[str, Any]:
        self._require_started()
        problem, method = self._problem, self._stage[2]
        state = {name: getattr(self, name) for name in _KEPT}
        if self.finished_:
            state |= {"params": self.params_, "head": self._head}
        return state | {
            "plan": self._plan,
            "cleaner": asdict(self._cleaner),
            "reviews": [getattr(problem.reviews, part.name) for part in fields(Reviews)],
            "problem": [getattr(problem, part.name) for part in fields(Problem)[1:]],
            "data": [self._held_out, self._scores, self._search],
            "trials": [vars(t) | {"state": export_state(method, t.state)} for t in self._trials],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        for name in _KEPT:
            setattr(self, name, state[name])
        self._plan = state["plan"] | {"limits": Limits(*state["plan"]["limits"])}
        self._cleaner = Cleaner(**state["cleaner"])
        self._problem = Problem(Reviews(*state["reviews"]), *state["problem"])
        self._held_out, self._scores, self._search = state["data"]
        self._set_stage()
        self._trials = [Trial(**kept) for kept in state["trials"]]
        for trial in self._trials:
            trial.state = restore_state(self._stage[2], trial.problem(self._stage[0]), trial.state)
        if self.finished_:
            self.params_, self._head = Params(*state["params"]), state["head"]
            self._problem.check_shapes(self.params_)


def _hold_out(table: pd.DataFrame, reviews: Reviews, seed: int) -> np.ndarray | None:
    """[review] a mask of reviews that have no copy among the rest, or None if there are too few."""
    rows = np.flatnonzero(reviews.lengths)
    related = related_rows(table["text"].iloc[rows])
    if len(np.unique(related)) < MIN_TO_HOLD_OUT:
        return None
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(rows))
    return np.isin(np.arange(len(reviews)), rows[split_rows(related, (1 - share, share), seed)[1]])
