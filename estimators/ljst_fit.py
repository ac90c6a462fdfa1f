"""Fitting, resuming and saving, for every sentiment-topic model."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import Parallel

from opinionlab.analysis.scoring import Smoothing
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.vocabulary import Documents, encode, select_vocabulary
from opinionlab.estimators import ljst_priors, ljst_text
from opinionlab.estimators.base import (
    Estimator,
    PathLike,
    Progress,
    draw_seed,
    require_one_of,
    require_positive,
    require_whole,
)
from opinionlab.estimators.ljst_scorer import MAX_WATCHED_UNITS, Scorer, Watched
from opinionlab.estimators.ljst_text import Reader
from opinionlab.estimators.memory import require_memory
from opinionlab.estimators.methods import export_state, ljst_method, restore_state
from opinionlab.inference.ljst import chains
from opinionlab.inference.ljst.problem import MAX_CELLS, Floats, Problem, Structure

KEPT_DRAWS, MAX_THIN = 50, 5  # `thin=None` thins as far as both allow.
LEARN_EVERY = {False: 0, True: 25, "paper": 5}
_KEPT = ("seed_", "finished_", "vocabulary_", "score_range_", "lexicon_report_", "empty_rows_")


class SentimentTopicFit(Estimator):
    """The settings and the chains. `LJST` documents both."""

    _structure: ClassVar[Structure] = "ljst"
    _sees_labels: ClassVar[bool] = True

    def __init__(
        self,
        n_topics: int = 10,
        n_sentiments: int = 5,
        *,
        n_chains: int = 4,
        n_sweeps: int = 500,
        n_warmup: int | None = None,
        thin: int | None = None,
        method: Any = "gibbs",
        init: str = "topics",
        topic_prior: float = 0.1,
        word_prior: float = 0.01,
        label_prior: str = "linear",
        learn_priors: bool | str = True,
        calibrate: bool = True,
        lexicon: Any = "english",
        stop_words: Any = "english",
        negation: bool = True,
        min_count: int = 1,
        score_range: tuple[float, float] | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.n_topics = n_topics
        self.n_sentiments = n_sentiments
        self.n_chains = n_chains
        self.n_sweeps = n_sweeps
        self.n_warmup = n_warmup
        self.thin = thin
        self.method = method
        self.init = init
        self.topic_prior = topic_prior
        self.word_prior = word_prior
        self.label_prior = label_prior
        self.learn_priors = learn_priors
        self.calibrate = calibrate
        self.lexicon = lexicon
        self.stop_words = stop_words
        self.negation = negation
        self.min_count = min_count
        self.score_range = score_range
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The model with the authors' settings, which predict far worse than the defaults.

        As in their scripts, read the scores of unlabelled rows from `chain_scores_`.
        """
        n_sweeps = require_whole(changes.get("n_sweeps", 20), "n_sweeps")
        settings: dict[str, Any] = {
            "n_topics": 20,
            "n_sentiments": 10,
            "n_chains": 1,
            "n_sweeps": n_sweeps,
            "n_warmup": n_sweeps - 1,
            "topic_prior": 10 / require_whole(changes.get("n_topics", 20), "n_topics"),
            "init": "random",
            "label_prior": "paper",
            "learn_priors": "paper",
            "calibrate": False,
            "lexicon": None,
            "negation": False,
        }
        return cls(**settings | changes)

    def fit(
        self,
        texts: Any,
        scores: Any = None,
        *,
        terms: Sequence[str] | None = None,
        checkpoint: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Run the chains.

        Args:
            texts: strings, lists of sentences or of tokens, a table from `read_reviews`, or a
                [doc, term] count matrix.
            scores: one for each text, on any scale, with NaN or None for no label.
            terms: the names of a count matrix's columns.
            checkpoint: a file to save to now and then, on Ctrl-C and at the end.
            progress: called with the sweeps done and the sweeps planned.
        """
        schedule = self._schedule()
        self._check_settings(checkpoint)
        method = ljst_method(self.method, schedule.n_warmup, self.init)
        seed = draw_seed(self.random_state)
        if not getattr(method, "learns_priors", True):
            schedule = schedule._replace(learn_every=0)

        columns = ljst_text.column_terms(texts, terms)
        stop_words = ljst_text.stop_list(self.stop_words)
        reader = Reader(stop_words, bool(self.negation), columns, *self._pairing())
        reader, tokens = reader.adapt(texts)
        rows = ljst_text.row_index(scores if isinstance(scores, pd.Series) else texts)
        scores = ljst_text.read_scores(texts, scores, len(tokens.starts) - 1)
        scale = score_scale(scores, self.score_range, rows)
        vocabulary = select_vocabulary(tokens, min_count=self.min_count)
        if not vocabulary:
            raise ValueError("No word is left to fit: the texts are empty or all stop words.")
        report, polarity = ljst_text.lexicon_words(self.lexicon, vocabulary, tokens, reader)
        documents, labels = encode(tokens, vocabulary), ljst_priors.on_unit_scale(scores, scale)
        del tokens
        is_ours = isinstance(self.lexicon, str)
        if is_ours and ljst_text.runs_backwards(polarity.to_numpy(), documents, labels):
            report, polarity = report.assign(polarity=-report["polarity"]), -polarity

        self._require_memory(int(reader.unit_counts(documents).sum()), len(labels), len(polarity))
        units = reader.units(documents)
        problem = self._problem(units, labels, polarity.to_numpy()[: len(vocabulary)])
        if hasattr(method, "state_bytes"):
            require_memory(self.n_chains * method.state_bytes(problem), "choose another method")
        _require_room_to_count(problem, schedule, self.n_sweeps)
        to_watch = labels if self.calibrate else np.full(len(labels), np.nan)
        watched = Watched.choose(documents, units, to_watch, seed)
        teach = ~np.isnan(labels)
        run = chains.start(
            problem,
            method,
            schedule,
            n_chains=self.n_chains,
            seed=seed,
            groups=teach | (not self._sees_labels or not teach.any()),
            watched=watched.units(units),
        )

        self.seed_, self.vocabulary_, self.score_range_ = seed, vocabulary, scale
        self.lexicon_report_, self.empty_rows_ = report, np.flatnonzero(documents.lengths == 0)
        self._run, self._reader, self._watched = run, reader, watched
        self._plan: dict[str, Any] = {
            "n_sweeps": self.n_sweeps,
            "method": self.method,
            "init": self.init,
            "calibrate": self.calibrate,
            "label_prior": self.label_prior,
            "words": polarity.index.tolist(),
            "polarity": polarity.fillna(0).to_numpy(),
            "multiplicity": problem.words.size / len(documents.words),
            "n_labels": int(teach.sum()),
        }
        return self._drive(checkpoint, progress)

    def resume(
        self,
        n_sweeps: int | None = None,
        *,
        checkpoint: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Finish an interrupted fit, or go on to `n_sweeps` in all. The warm-up stays as it was."""
        self._require_started()
        self._check_run(checkpoint)
        if n_sweeps is not None:
            least = max(self._run.n_done, self._run.schedule.n_warmup + self._run.schedule.thin)
            n_sweeps = require_whole(n_sweeps, "n_sweeps", least)
            _require_room_to_count(self._run.problem, self._run.schedule, n_sweeps)
            self.n_sweeps = self._plan["n_sweeps"] = n_sweeps
            self.n_warmup, self.thin = self._run.schedule[:2]  # So that a clone repeats this fit.
        return self._drive(checkpoint, progress)

    @property
    def problem_(self) -> Problem:
        """The corpus as numbers, with the priors as they were after warm-up."""
        self._require_started()
        return self._run.problem

    @property
    def n_sweeps_done_(self) -> int:
        """The sweeps that each chain has made."""
        self._require_started()
        return self._run.n_done

    def _pairing(self) -> tuple[bool, int | None]:
        """Whether the units are biterms, and their window."""
        return False, None

    def _schedule(self) -> chains.Schedule:
        n_sweeps = require_whole(self.n_sweeps, "n_sweeps")
        n_warmup = n_sweeps // 2 if self.n_warmup is None else self.n_warmup
        n_kept = n_sweeps - require_whole(n_warmup, "n_warmup", 0)
        thin = min(max(n_kept // KEPT_DRAWS, 1), MAX_THIN) if self.thin is None else self.thin
        if n_kept < require_whole(thin, "thin"):
            raise ValueError("n_sweeps must be at least n_warmup + thin, or no draw is kept.")
        require_one_of(self.learn_priors, "learn_priors", LEARN_EVERY)
        every = LEARN_EVERY[self.learn_priors]
        return chains.Schedule(int(n_warmup), int(thin), every, self.learn_priors == "paper")

    def _check_settings(self, checkpoint: PathLike | None) -> None:
        for name in ("n_topics", "n_sentiments", "n_chains", "min_count"):
            require_whole(getattr(self, name), name)
        for name in ("topic_prior", "word_prior"):
            require_positive(getattr(self, name), name)
        for name in ("calibrate", "negation"):
            require_one_of(getattr(self, name), name, (True, False))
        require_one_of(self.init, "init", ("topics", "random"))
        require_one_of(self.label_prior, "label_prior", ("linear", "paper"))
        if self.n_topics * self.n_sentiments > MAX_CELLS:
            raise ValueError(f"n_topics × n_sentiments must be at most {MAX_CELLS:,}.")
        self._check_run(checkpoint)

    def _require_memory(self, n_units: int, n_docs: int, n_words: int) -> None:
        n_cells, n_watched = self.n_topics * self.n_sentiments, min(n_units, MAX_WATCHED_UNITS)
        a_chain = 16 * n_units + n_cells * (32 * n_words + 4 * n_watched)
        shared = 40 * n_units + 24 * n_docs * self.n_sentiments + 48 * n_cells * n_watched
        advice = "lower n_topics, n_sentiments or n_chains, or raise min_count"
        if self._pairing()[0]:
            advice = f"choose a smaller window, {advice}"
        require_memory(self.n_chains * a_chain + shared, advice)

    def _problem(self, units: Documents, labels: Floats, polarity: Floats) -> Problem:
        seen = labels if self._sees_labels else np.full(len(labels), np.nan)
        return Problem(
            *units,
            np.full(self.n_topics, self.topic_prior),
            ljst_priors.sentiment_prior(seen, self.n_topics, self.n_sentiments, self.label_prior),
            ljst_priors.word_prior(self.word_prior, polarity, self.n_sentiments),
            self._structure,
        )

    def _advance(self, parallel: Parallel) -> tuple[int, int]:
        if self._run.n_done < self._plan["n_sweeps"]:
            self._run.advance(self._plan["n_sweeps"], parallel)
        return self._run.n_done, self._plan["n_sweeps"]

    def _summarise(self) -> None:
        self._scorer = self._new_scorer()
        if self._plan["calibrate"]:
            self._scorer.calibrate(self._watched)

    def _new_scorer(self) -> Scorer:
        problem, plan, form = self._run.problem, self._plan, self._plan["label_prior"]
        sizes = problem.n_topics, problem.n_sentiments
        return Scorer(
            self._run,
            self._reader,
            plan["polarity"],
            plan["multiplicity"],
            ljst_priors.sentiment_prior(np.array([np.nan]), *sizes, form)[0],
            ljst_priors.level_scores(problem.n_sentiments, form),
            self.seed_ % 2**63,
        )

    def _export(self) -> dict[str, Any]:
        self._require_started()
        run = self._run
        state = {name: getattr(self, name) for name in _KEPT}
        if self.finished_ and (scorer := self._scorer).smoothing:
            state["calibration"] = scorer.smoothing, scorer.weights, scorer.held_out
        return state | {
            "plan": self._plan,
            "reader": asdict(self._reader),
            "watched": vars(self._watched),
            "problem": {part.name: getattr(run.problem, part.name) for part in fields(Problem)},
            "run": [run.schedule, run.groups, run.watched, run.n_done],
            "chains": [
                vars(chain)
                | {
                    "state": export_state(run.method, chain.state),
                    "cell_counts": np.array(chain.cell_counts),
                }
                for chain in run.chains
            ],
        }

    def _restore(self, state: dict[str, Any]) -> None:
        for name in _KEPT:
            setattr(self, name, state[name])
        self._plan, self._reader = state["plan"], Reader(**state["reader"])
        self._watched = Watched(**state["watched"])
        self._watched.documents = Documents(*self._watched.documents)
        problem, (schedule, groups, watched, n_done) = Problem(**state["problem"]), state["run"]
        schedule = chains.Schedule(*schedule)
        method = ljst_method(self._plan["method"], schedule.n_warmup, self._plan["init"])
        restored = [chains.Chain(**kept) for kept in state["chains"]]
        for chain in restored:
            chain.state = restore_state(method, problem, chain.state)
            chain.cell_counts = list(chain.cell_counts)
        self._run = chains.Run(problem, method, schedule, groups, watched, restored, n_done)
        self._scorer = scorer = self._new_scorer()
        if "calibration" in state:
            smoothing, scorer.weights, scorer.held_out = state["calibration"]
            scorer.smoothing = Smoothing(*smoothing)

    def _level_names(self) -> pd.Index:
        n_levels = self.problem_.n_sentiments
        usual = {2: ["negative", "positive"], 3: ["negative", "neutral", "positive"]}
        usual[5] = ["very negative", *usual[3], "very positive"]
        names = usual.get(n_levels) if self._levels_are_pinned() else None
        return pd.Index(names or [f"level {k}" for k in range(n_levels)], name="sentiment")

    def _levels_are_pinned(self) -> bool:
        labelled = self._sees_labels and self._plan["n_labels"] > 0
        return labelled or bool(self.lexicon_report_["found"].any())


def _require_room_to_count(problem: Problem, schedule: chains.Schedule, n_sweeps: int) -> None:
    most = (2**32 - 1) // int(np.bincount(problem.words.ravel()).max())
    if (n_sweeps - schedule.n_warmup) // schedule.thin > most:
        raise ValueError(f"The counts of at most {most:,} draws can be summed here; raise thin.")
