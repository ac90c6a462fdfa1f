"""A run of TLCM, in up to two stages.

The *search* holds some reviews out, to choose σ, the start and the number of iterations. The
*final* stage then uses all reviews.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, effective_n_jobs
from numpy.typing import NDArray

from opinionlab.analysis.measures import unigram_perplexity
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.pipeline import duplicates
from opinionlab.corpus.splits import split_rows
from opinionlab.estimators.maps.worth import worth
from opinionlab.estimators.methods import map_method
from opinionlab.inference import driver
from opinionlab.inference.driver import Chain
from opinionlab.inference.method import Method
from opinionlab.inference.threads import threads
from opinionlab.inference.tlcm.problem import Floats, Ints, Params, Problem, Reviews
from opinionlab.inference.tlcm.result import Result
from opinionlab.inference.tlcm.trial import HELD_OUT, PATIENCE, RAN_OUT, Limits, Record, Trial

# For "auto"; the first if nothing is held out.
SIGMAS = ((1.0, 0.25), (0.5, 0.5), (2.0, 0.25))
HELD_OUT_SHARE, MAX_HELD_OUT, MIN_TO_HOLD_OUT = 0.1, 5000, 50

Chains = tuple[Chain[Record], ...]


@dataclass(frozen=True)
class Plan:
    """What a run was asked to do.

    Attributes:
        scores: [review] the ratings, NaN for none. Only the head reads them.
        sigmas: the pairs to choose from.
        starts: each start's nodes for the users and for the items.
        final_starts: the same for the final stage, if it has its own.
        held_out: [review] which ones the search holds out, or None for no search.
        stops_early: whether the search chooses the start and the iterations too.
    """

    problem: Problem
    scores: Floats
    method: Method
    limits: Limits
    sigmas: tuple[tuple[float, float], ...]
    starts: tuple[tuple[Ints, Ints], ...]
    held_out: NDArray[np.bool_] | None
    stops_early: bool
    seed: int
    final_starts: tuple[tuple[Ints, Ints], ...] | None = None

    def trial(self, record: Record, searches: bool, max_iter: int | None = None) -> Trial:
        """The course of a chain in either stage. A sampler's search is left to EM."""
        key = record.sigmas, searches
        if key not in self._problems:
            whole = replace(self.problem, user_sigma=key[0][0], item_sigma=key[0][1])
            parts = [replace(whole, reviews=part) for part in self.parts] if searches else []
            self._problems[key] = parts or (whole, None)
        by_em = searches and not self.method.objective
        method = map_method("accelerated-em", 0) if by_em else self.method
        limits = self.limits._replace(max_iter=max_iter or self.limits.max_iter)
        nodes = (self.starts if searches else self.final_starts or self.starts)[record.start]
        return Trial(*self._problems[key], nodes, method, limits)  # type: ignore[call-arg, arg-type]

    def chains(self, sigmas: tuple, starts: range | list[int]) -> Chains:
        """A new chain for each pair of σ and each start."""
        pairs = list(product(sigmas, starts))
        rngs = np.random.default_rng([self.seed, 1]).spawn(len(pairs))
        return tuple(Chain(rng, Record(*pair)) for rng, pair in zip(rngs, pairs, strict=True))

    @cached_property
    def parts(self) -> tuple[Reviews, Reviews]:
        """The reviews that the search fits, and those that it holds out."""
        mask = np.asarray(self.held_out)
        return self.problem.reviews.take(~mask), self.problem.reviews.take(mask)

    @cached_property
    def _problems(self) -> dict:
        return {}


@dataclass(frozen=True)
class Run:
    """A plan, and its chains so far.

    Attributes:
        search: the search's chains, until it ends.
        tried: a row for each of them, once it has.
        best_iteration: where the held-out likelihood peaked, if the final stage is to stop there.
        worth: of each side, under the best of the search's chains.
    """

    plan: Plan
    search: Chains = ()
    final: Chains = ()
    tried: pd.DataFrame = field(default_factory=pd.DataFrame)
    best_iteration: int | None = None
    worth: pd.DataFrame | None = None

    @property
    def chains(self) -> Chains:
        """Those of the stage at hand."""
        return self.search or self.final

    @property
    def trials(self) -> list[Trial]:
        """Their courses."""
        stage = (True, None) if self.search else (False, self.best_iteration)
        return [self.plan.trial(chain.record, *stage) for chain in self.chains]

    @property
    def length(self) -> int:
        """The most iterations that a stage can take."""
        return self.plan.limits.max_iter

    @property
    def progress(self) -> tuple[int, int]:
        """The iterations done, and the most that there can be."""
        limit, pairs = self.length, zip(self.chains, self.trials, strict=True)
        done = min(limit if trial.is_done(c) else max(c.n_steps, 0) for c, trial in pairs)
        planned = limit * (1 if self.plan.held_out is None else 2)
        return done if self.search else planned - limit + done, planned

    @property
    def problem(self) -> Problem:
        """All the reviews, under the chosen σ."""
        return self.plan.trial(self.final[0].record, False).problem

    def advance(self, parallel: Parallel) -> Run:
        """The run after one stretch. A chain that runs alone has all the threads to itself."""
        trials = self.trials
        n_running = sum(not t.is_done(c) for c, t in zip(self.chains, trials, strict=True))
        with threads(effective_n_jobs(parallel.n_jobs) if n_running == 1 else 1):
            chains = driver.advance(self.chains, trials, parallel)
        if not self.search:
            return replace(self, final=chains)
        run = replace(self, search=chains)
        return run._chosen() if all(map(Trial.is_done, trials, chains, strict=True)) else run

    def longer(self, max_iter: int) -> Run:
        """The run with a higher limit. A search that the old one cut short is made again."""
        plan = replace(self.plan, limits=self.plan.limits._replace(max_iter=max_iter))
        peaks = self.tried.get("best_iteration", pd.Series())
        was_cut = (peaks + PATIENCE > self.length).any() and not self.search
        if was_cut and max_iter > self.length and plan.held_out is not None:
            return replace(begin(plan), final=self.final)
        return replace(self, plan=plan)

    def result(self) -> tuple[Result, list[Params]]:
        """What the finished run found, and each start's parameters."""
        problem, pairs = self.problem, list(zip(self.trials, self.final, strict=True))
        estimates = [trial.estimate(chain) for trial, chain in pairs]
        best = int(np.argmax([trial.merit(chain.record) for trial, chain in pairs]))
        reasons = [trial.reason(chain.record) for trial, chain in pairs]
        return Result(
            params=estimates[best],
            grids=(problem.user_grid, problem.item_grid),
            sigmas=(problem.user_sigma, problem.item_sigma),
            priors=(problem.user_prior, problem.item_prior, problem.word_prior),
            word_counts=_word_counts(problem.reviews),
            traces=tuple(np.array(chain.record.trace) for chain in self.final),
            reasons=tuple(HELD_OUT if r == RAN_OUT and self.best_iteration else r for r in reasons),
            best_start=best,
            n_warmup=self.plan.limits.n_warmup,
            n_divergent=int(sum(chain.n_divergent for chain in self.final)),
            samples=bool(self.plan.method.samples),
        ), estimates

    def _chosen(self) -> Run:
        """The final stage that the search calls for. It keeps any chains that are on its way."""
        plan, records = self.plan, [chain.record for chain in self.search]
        seen, unseen = plan.parts
        peaks = np.array([max(record.held_out) for record in records])
        tried = pd.DataFrame([r.sigmas for r in records], columns=["user_sigma", "item_sigma"])
        tried["best_iteration"] = [np.argmax(record.held_out) for record in records]
        tried["held_out_perplexity"] = np.exp(-peaks / len(unseen.words))
        tried["unigram_perplexity"] = unigram_perplexity(_word_counts(seen), unseen.words)

        best, stop = records[peaks.argmax()], None
        if plan.stops_early and plan.trial(best, True).reason(best) == HELD_OUT:
            stop = max(int(np.argmax(best.held_out)), 1)
        starts = [best.start] if plan.stops_early else range(len(plan.starts))
        final = plan.chains((best.sigmas,), starts)
        same = [c.record[:2] for c in final] == [c.record[:2] for c in self.final]
        if same and (stop is None or self.final[0].n_steps <= stop):
            final = self.final
        trial, chain = self.trials[peaks.argmax()], self.search[peaks.argmax()]
        with threads(1):
            gains = worth(seen, replace(trial.problem, reviews=unseen), trial.estimate(chain))
        return Run(replace(plan), (), final, tried, stop, gains)  # The copy lets the two parts go.


def begin(plan: Plan) -> Run:
    """A run that has made no step."""
    chains = plan.chains(plan.sigmas, range(len(plan.starts)))
    return Run(plan, final=chains) if plan.held_out is None else Run(plan, search=chains)


def hold_out(reviews: Reviews, seed: int) -> NDArray[np.bool_] | None:
    """[review] a mask of reviews that have no duplicate among the rest, or None if too few."""
    rows = np.flatnonzero(reviews.lengths)
    related = review_duplicates(reviews)[rows]
    if len(np.unique(related)) < MIN_TO_HOLD_OUT:
        return None
    share = min(HELD_OUT_SHARE, MAX_HELD_OUT / len(rows))
    return np.isin(np.arange(len(reviews)), rows[split_rows(related, (1 - share, share), seed)[1]])


def review_duplicates(reviews: Reviews) -> Ints:
    """[review] one number for those with the same words."""
    return duplicates(Documents(reviews.words, reviews.starts))  # type: ignore[arg-type]


def _word_counts(reviews: Reviews) -> Ints:
    return np.bincount(reviews.words, minlength=reviews.n_words)
