"""The estimator class of every sentiment-topic model."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
lazy from matplotlib.figure import Figure

from opinionlab.analysis import comparisons, diagnostics, measures, topics
from opinionlab.analysis.alignment import Alignment
from opinionlab.analysis.skill import Skill
from opinionlab.corpus.documents import Documents
from opinionlab.estimators import running, scoring
from opinionlab.estimators.running import PathLike, Progress
from opinionlab.estimators.saving import models as saving
from opinionlab.estimators.settings import require_whole
from opinionlab.estimators.topics import convergence, length, new_texts, priors, tables
from opinionlab.estimators.topics.calibration import calibrate
from opinionlab.estimators.topics.explanation import explain
from opinionlab.estimators.topics.heads import Head, PaperHead
from opinionlab.estimators.topics.judge import Judge
from opinionlab.estimators.topics.start import start
from opinionlab.estimators.topics.survey import Survey
from opinionlab.estimators.topics.watched import HeldOut
from opinionlab.inference.ljst.problem import Floats, Problem, Structure
from opinionlab.inference.ljst.result import Result
from opinionlab.inference.ljst.run import Run
from opinionlab.inference.method import Optimiser, Sampler
lazy from opinionlab.analysis.plots import plot_topics
lazy from opinionlab.analysis.predictive import check_ljst
lazy from opinionlab.estimators.checking.report import Report, report
lazy from opinionlab.estimators.checking.topics import checks_of


@dataclass(eq=False, repr=False)
class TopicModel(RegressorMixin, TransformerMixin, BaseEstimator):
    """Topics and sentiment from texts. `LJST` documents the settings."""

    n_topics: int = 10
    n_sentiments: int = 5
    _: KW_ONLY
    n_chains: int | None = None
    n_sweeps: int | None = None
    n_warmup: int | None = None
    thin: int | None = None
    method: str | Sampler | Optimiser = "gibbs"
    init: str = "search"
    topic_prior: float = 0.1
    word_prior: float = 0.01
    label_prior: str = "linear"
    learn_priors: bool | str = True
    calibrate: bool = True
    lexicon: Any = "english"
    topic_seeds: Any = None
    language: str | None = "auto"
    stop_words: Any = "auto"
    negation: bool = True
    min_count: int = 1
    score_range: tuple[float, float] | None = None
    n_jobs: int | None = -1
    random_state: Any = 0

    notes = None  # Plain data of the user's own, which is saved with the model.
    _structure: ClassVar[Structure] = "ljst"
    _sees_labels: ClassVar[bool] = True
    _paper: ClassVar[dict[str, Any]] = {}

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The model with the authors' settings, which predict far worse than the defaults.

        As in their scripts, read the scores of unlabelled rows from `chain_scores_`.
        """
        n_sweeps = require_whole(changes.get("n_sweeps", 20), "n_sweeps")
        n_topics = require_whole(changes.get("n_topics", 20), "n_topics")
        settings: dict[str, Any] = {
            "n_topics": n_topics,
            "n_sentiments": 10,
            "n_chains": 1,
            "n_sweeps": n_sweeps,
            "n_warmup": n_sweeps - 1,
            "topic_prior": 10 / n_topics,
            "init": "random",
            "label_prior": "paper",
            "learn_priors": "paper",
            "calibrate": False,
            "lexicon": None,
            "language": "en",
            "stop_words": "english",
            "negation": False,
        }
        return cls(**settings | cls._paper | changes)

    # Fitting and saving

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
            checkpoint: a file to save to now and then, on Ctrl-C and at the end. It holds the
                training data.
            progress: called with the sweeps done and the sweeps planned.
        """
        running.require_runnable(self, checkpoint)
        new = start(self, texts, scores, terms)
        self.seed_, self.pipeline_, self.scale_ = new.seed, new.pipeline, new.scale
        self.lexicon_report_, self.empty_rows_ = new.lexicon_report, new.empty_rows
        self.run_: Run | None = new.run
        self.named_ = new.named
        self.held_out_: HeldOut | None = None
        self.watched_, self.ties_sorted_, self.finished_ = new.watched, True, False
        running.drive(self, self._finish, checkpoint, progress, self._extend)
        return self

    def resume(
        self,
        n_sweeps: int | None = None,
        *,
        checkpoint: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Finish an interrupted fit, or go on to `n_sweeps` in all. The warm-up stays as it was."""
        run: Run = running.require_run(self)
        running.require_runnable(self, checkpoint)
        if n_sweeps is not None:
            reached = max(chain.n_steps for chain in run.chains) + (not self.finished_)
            first_kept = run.schedule.n_warmup + run.schedule.thin
            least = max(min(reached, run.schedule.n_sweeps), first_kept)
            n_sweeps = require_whole(n_sweeps, "n_sweeps", least)
            schedule = run.schedule._replace(n_sweeps=n_sweeps, max_warmup=0, max_kept=0)
            self.run_ = replace(run, schedule=schedule)
        running.drive(self, self._finish, checkpoint, progress, self._extend)
        return self

    def save(self, path: PathLike, *, resumable: bool = False) -> None:
        """Write what predicts and describes. `resumable` adds the chains and the training data."""
        saving.save(self, path, resumable)

    def require_saveable(self, path: PathLike | None = None) -> None:
        """Raise now what `save` would raise about the settings, or about writing to `path`."""
        saving.require_saveable(self, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved model of this class."""
        return saving.load_as(cls, path)

    # New texts

    def predict(self, texts: Any) -> Floats:
        """One score for each text, on the scale of the labels: the mean over the chains."""
        return self.survey(texts).predictions

    def predict_interval(self, texts: Any, level: float = 0.9) -> pd.DataFrame:
        """Columns `prediction`, `lower`, `upper` and `known_words`.

        The bounds hold a new text's label with probability `level`. Without labels or calibration
        they are the ends of the scale.
        """
        return self.survey(texts).predict_interval(level)

    def score(self, texts: Any, scores: Any = None, sample_weight: Any = None) -> float:
        """R² on the labelled texts."""
        predictions = self.predict(texts)
        if not self.scale_.n_labels and self.score_range is None:
            raise scoring.too_few_labels("This fit had no label or score_range to give it a scale")
        labels = scoring.read_scores(texts, scores, len(predictions))
        return scoring.r_squared(predictions, labels, sample_weight)

    def transform(self, texts: Any) -> pd.DataFrame:
        """[text, topic] the posterior mean topic shares θ, of what the named topics leave."""
        return self.survey(texts).shares

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names that scikit-learn gives the columns of `transform`."""
        names = tables.topic_index(self._result, self.named_)
        return np.array([n if isinstance(n, str) else f"topic{n}" for n in names], dtype=object)

    def topic_sentiment(self, texts: Any) -> pd.DataFrame:
        """[text, topic] the score of the passages about it; NaN if the text does not mention it.

        With `calibrate=False` the free topics have the paper's scores, by π, and none is NaN.
        """
        survey = self.survey(texts)
        table = survey.scores
        if isinstance(self.head_, PaperHead):
            documents = self.pipeline_.encode(survey.prose.topical())
            shares = new_texts.topic_scores(self.pipeline_, self.head_, documents)
            table.iloc[:, -shares.shape[1] :] = self.scale_.from_unit(shares)
        return table

    def opinions(self, texts: Any, n_words: int = 8, *, level: float = 0.95) -> pd.DataFrame:
        """For each topic: its `mentions`, their mean `score`, and what is said for and against it.

        `share` is of all texts, and `complaints` and `praise` are shares of the mentions. Each has
        an interval. Each side has its telling words, with their numbers of texts, and a quotation.
        """
        return self.survey(texts).opinions(n_words, level)

    def sentiment_by(
        self,
        texts: Any,
        groups: Any = None,
        *,
        dates: Any = None,
        freq: str | None = None,
        dayfirst: bool | None = None,
        level: float = 0.95,
        tidy: bool = False,
    ) -> pd.DataFrame:
        """For each group: its texts, mean prediction, and mean score for each topic, with details.

        Those are a topic's mentions, their share, and the difference from the other groups, with
        intervals. A topic that nobody in a group mentions has NaN.

        Args:
            texts: as for `predict`.
            groups: a value for each text, or a table of several such columns.
            dates: one for each text. Without them, `freq` takes the last of the groups for dates.
            freq: the period, such as "Q" or "Y"; by default months.
            dayfirst: whether 01/02/2024 is in February, where no other date settles it.
            level: of the intervals.
            tidy: whether to give a row for each group and topic, in place of many columns.
        """
        survey = self.survey(texts)
        table = survey.sentiment_by(groups, dates=dates, freq=freq, dayfirst=dayfirst, level=level)
        return table if tidy else comparisons.widened(table, survey.judge.topics)

    def topic_effects(self, texts: Any, scores: Any = None, *, level: float = 0.95) -> pd.DataFrame:
        """For each topic, how the rating differs with a `mention`, and with a `complaint` about it.

        Both hold the other topics and the length equal, and have an interval and a p-value. The
        second is beside another mention, and needs enough ratings that follow the words.
        """
        return self.survey(texts).topic_effects(scores, level)

    def explain(self, texts: Any) -> pd.DataFrame:
        """Each `prediction` as a sum: the `baseline`, each topic, the `rest`, and the `context`.

        `words` divides the topics' parts and the rest among the words. The context is what the
        subject of a text, and its words taken together, add to that.
        """
        return explain(self.survey(texts))

    def survey(self, texts: Any) -> Survey:
        """The texts read once, for several of the tables above, their quotations and a plot."""
        running.require_fitted(self)
        self.pipeline_.require_order(texts)
        texts = list(texts) if isinstance(texts, Iterator) else texts
        judge = Judge(self.pipeline_, self.head_, self.named_)
        return Survey(judge, self.scale_, texts, self.pipeline_.reader.prose(texts), self.n_jobs)

    def perplexity(self, texts: Any, n_particles: int | None = None) -> float:
        """Held-out perplexity per known word (per biterm for Bi-LJST), by a particle filter.

        It errs high, by less with more particles. By default they are raised until it is within 1%.
        """
        documents, result = self._documents(texts), self.result_
        prior = priors.unlabelled_prior(*result.shape[:2], self.scale_.form)
        size = None if n_particles is None else require_whole(n_particles, "n_particles")
        effort = size, self.seed_, self.n_jobs
        return new_texts.perplexity(self.pipeline_, result, documents, prior, *effort)

    # Topics

    def topics(
        self, n_words: int = 8, *, relevance: float = 0.4, level: float = 0.9
    ) -> pd.DataFrame:
        """A row for each topic: its share of the corpus, its texts' mean score, stability, words.

        Then come intervals of the share and the score, with probability `level`.
        """
        table = tables.overview(self._result, self.named_, self.scale_, level)
        words = tables.leading_words(self.result_, self.named_, self.pipeline_, n_words, relevance)
        table.insert(3, "words", topics.joined(words))
        return table

    def top_words(self, n_words: int = 10, *, relevance: float = 0.6) -> pd.DataFrame:
        """A row of words for each topic and sentiment, best first.

        `relevance` 1 ranks words by probability, and 0 by how much more likely they are here than
        in the corpus.
        """
        fit = self._result, self.named_, self.scale_, self.pipeline_
        return tables.top_words(*fit, n_words, relevance)

    def coherence(self, texts: Any, n_words: int = 10) -> pd.DataFrame:
        """UMass and NPMI of each topic's most probable words, by where they meet in `texts`."""
        words = tables.leading_words(self._result, self.named_, self.pipeline_, n_words, 1.0)
        words = words[(words != "").sum(axis=1) > 1]
        found = measures.coherence(words.to_numpy(), self.pipeline_.reader(texts))
        return found.set_axis(words.index)

    def typical_documents(self, texts: Any, n_documents: int = 3) -> pd.DataFrame:
        """For each topic, distinct texts that are mostly about it and use its top words."""
        return self.survey(texts).typical_documents(n_documents)

    def plot(self) -> Figure:
        """Each free topic's share of the corpus, divided by sentiment."""
        shares = self.cell_shares_
        return plot_topics(shares, self.topics(5)["words"].tolist()[-len(shares) :])

    def pyldavis_inputs(self) -> dict[str, Any]:
        """Keywords for ``pyLDAvis.prepare`` that keep our topic numbers."""
        shares, lengths = self._training_shares().sum(axis=2), np.diff(self.problem_.doc_starts)
        return tables.pyldavis_inputs(self.result_, self.vocabulary_, shares, lengths)

    # The chains

    def diagnostics(self, *, cells: bool = False) -> pd.DataFrame:
        """R-hat, ESS and MCSE of what renumbering cannot change. `cells` is as in `to_arviz`."""
        if not self.samples_:
            raise ValueError("This fit's method is no Markov chain.")
        return convergence.table(self.result_, self.scale_, cells)

    def to_arviz(self, *, cells: bool = False) -> Any:
        """The traces as ArviZ data. `cells` adds each cell's share, with the chains aligned."""
        return diagnostics.to_arviz(**tables.traces(self._result, self.scale_, cells))

    def convergence(self) -> str:
        """How the predictions compare with the mean, and on what the chains agree."""
        chains = convergence.account(self._result, self.scale_, self.head_.trust.chain_noise)
        return f"{self.skill_ or ''} {chains}".strip()

    def alignment(self) -> Alignment:
        """How each chain's topics match those of `best_chain_`, and how far they stay apart."""
        return tables.alignment(self._result)

    def check(self, *, seed: int = 0, progress: Progress | None = None) -> Report:
        """Compare the kernels with the declaration, on this fit's corpus, priors and state."""
        return report(self, checks_of, seed, progress)

    def predictive_check(self, n_replicates: int = 50) -> pd.DataFrame:
        """Statistics of the corpus beside those of corpora simulated from the fit."""
        running.require_fitted(self)
        cells = [chain.record.last_cells for chain in running.require_run(self).chains]
        return check_ljst(self.problem_, cells, n_replicates=n_replicates, seed=self.seed_)

    # What the fit found

    @property
    def vocabulary_(self) -> list[str]:
        """The words, most frequent first."""
        return self.pipeline_.vocabulary

    @property
    def language_(self) -> str | None:
        """The code of the language in which texts are read."""
        return self.pipeline_.reader.language

    @property
    def seed_report_(self) -> pd.DataFrame | None:
        """For each `topic` and `seed`, the `forms` that were found, and in how many `texts`."""
        return self.named_.report if self.named_ else None

    @property
    def score_range_(self) -> tuple[float, float]:
        """The scale of the predictions."""
        return self.scale_.low, self.scale_.high

    @property
    def problem_(self) -> Problem:
        """The corpus as numbers, with the priors as they were after warm-up."""
        return running.require_run(self).problem

    @property
    def n_sweeps_done_(self) -> int:
        """The sweeps that every chain has made."""
        running.require_started(self)
        return self.result_.n_sweeps if self.run_ is None else self.run_.progress[0]

    @property
    def converged_(self) -> bool:
        """Whether R-hat and ESS are good, for the log joint and for every aligned cell."""
        return convergence.has_converged(self._result, self.scale_)

    @property
    def stop_reason_(self) -> str:
        """Why the run ended."""
        return convergence.stop_reason(self._result, self.scale_)

    @property
    def samples_(self) -> bool:
        """Whether the method is a Markov chain on the posterior, so that R-hat and ESS apply."""
        return self._result.samples

    @property
    def best_chain_(self) -> int:
        """The chain with the highest mean log joint, which numbers the topics."""
        return self._result.best_chain

    @property
    def word_probs_(self) -> Floats:
        """[topic, sentiment, word] φ, in the order of `vocabulary_`."""
        return self._result.word_probs()

    @property
    def cell_shares_(self) -> pd.DataFrame:
        """[topic, sentiment] each cell's share of the corpus."""
        shares = tables.cell_shares(self._result)
        names = self.scale_.level_names(shares.shape[1])
        return pd.DataFrame(shares, columns=names).rename_axis("topic")

    @property
    def can_predict_(self) -> bool:
        """Whether labels or a lexicon gave the sentiment levels a direction."""
        running.require_fitted(self)
        return self.scale_.is_directed

    @property
    def chain_scores_(self) -> Floats:
        """[training row] the paper's estimate: the mean level under the last state's θ and π."""
        levels = self._training_shares().sum(axis=1)
        return self.scale_.from_unit(levels @ self.scale_.level_scores(levels.shape[1]))

    @property
    def skill_(self) -> Skill | None:
        """Whether the predictions beat the mean; None without labels or calibration."""
        running.require_fitted(self)
        return self.head_.trust.skill

    @property
    def quality_(self) -> pd.Series:
        """RMSE on labelled training texts, each held out in turn, beside the mean's."""
        found = self.skill_
        errors = {"model": found.rmse, "training mean": found.mean_rmse} if found else {}
        return pd.Series(errors, dtype=float)

    def __sklearn_is_fitted__(self) -> bool:
        return vars(self).get("finished_", False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given = tags.input_tags
        given.string = given.one_d_array = given.sparse = given.positive_only = True
        given.two_d_array = False  # It takes whole counts, but no table of measurements.
        tags.target_tags.required, tags.transformer_tags.preserves_dtype = False, []
        return tags

    def _pairing(self) -> tuple[bool, int | None]:
        """Whether the units are biterms, and their window."""
        return False, None

    def _extend(self) -> None:
        run = running.require_run(self)
        self.run_ = replace(run, schedule=length.next_schedule(run, self.scale_))

    def _finish(self) -> None:
        run, seed = running.require_run(self), self.seed_ % 2**63
        self.result_: Result = run.result()
        self.head_: Head = PaperHead(self.result_, self.scale_, seed)
        if watched := self.watched_:
            fit = run, self.result_, watched, self.pipeline_, self.scale_
            self.head_, shares = calibrate(*fit, seed)
            if watched.rows is not None:
                self.held_out_ = HeldOut(watched.rows, self.scale_.from_unit(shares))

    @property
    def _result(self) -> Result:
        running.require_fitted(self)
        return self.result_

    def _documents(self, texts: Any) -> Documents:
        running.require_fitted(self)
        return self.pipeline_.documents(texts)

    def _training_shares(self) -> Floats:
        return running.require_run(self).document_shares(self.best_chain_)
