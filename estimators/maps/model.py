"""TLCM (Serra, Tiňo, Xu and Yao 2024)."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin
lazy from matplotlib.figure import Figure

from opinionlab.analysis import diagnostics, maps, measures, topics
from opinionlab.analysis.alignment import Alignment, align_grids
from opinionlab.analysis.skill import Skill
from opinionlab.corpus.columns import standardise
from opinionlab.corpus.pipeline import duplicate_texts
from opinionlab.corpus.values import as_ids
from opinionlab.estimators import running, scoring
from opinionlab.estimators.maps import heads, tables
from opinionlab.estimators.maps.history import with_history
from opinionlab.estimators.maps.portraits import Portrait, portraits
from opinionlab.estimators.maps.ratings import SIDES, Ratings, with_unknown
from opinionlab.estimators.maps.search import Run
from opinionlab.estimators.maps.start import start
from opinionlab.estimators.running import PathLike, Progress
from opinionlab.estimators.saving import models as saving
from opinionlab.estimators.settings import require_one_of, require_whole
from opinionlab.inference.method import MapOptimiser, MapSampler
from opinionlab.inference.threads import threads
from opinionlab.inference.tlcm import em, out_of_sample
from opinionlab.inference.tlcm.problem import Floats, Ints, Params, Problem, Reviews
from opinionlab.inference.tlcm.result import Result
from opinionlab.inference.tlcm.trial import CONVERGED
lazy from opinionlab.analysis.plots import plot_map
lazy from opinionlab.analysis.predictive import check_tlcm
lazy from opinionlab.estimators.checking.maps import checks_of
lazy from opinionlab.estimators.checking.report import Report, report

RELEVANCE = {"probability": 1.0, "distinctiveness": 0.3}


@dataclass(eq=False, repr=False)
class TLCM(RegressorMixin, BaseEstimator):
    """Users and items in classes on two grids, from the words of their reviews.

    Args:
        user_grid: rows and columns of the users' map.
        item_grid: rows and columns of the items' map.
        sigma: the channels' width: a number, (users', items'), or "auto" by held-out reviews.
        max_iter: the most iterations; for a sampler or SVI, all of them.
        n_warmup: the iterations that a sampler or SVI discards; by default half.
        tol: EM has converged when an iteration gains less than this, in nats a word. 0 never stops.
        early_stopping: whether EM's iterations are chosen by held-out reviews.
        n_starts: runs from different starting maps; for a sampler, its chains. The best is kept.
        method: "accelerated-em", "em", "gibbs", "nuts", "svi", "pyro-svi", or your own.
        init: the starting maps: the best of many clusterings ("search"), or the paper's ("som").
        class_prior: the count added to each class of each user and item.
        word_prior: the count added to each word of each pair of classes.
        head: how ratings are predicted: "offsets", "linear" (TLCM-LR) or "cnn" (TLCM-CNN).
        n_words: the size of the vocabulary.
        max_length: how many words of a review to read, or None for all.
        language: "auto", a code such as "de", or None. It gives the stop words, the way in which
            words are found, and the dictionary for lemmas and for dropping non-words.
        stop_words: "auto" for the language's, "english", a list, or None.
        min_reviews: keep only the k-core in which each user and item has so many reviews.
        score_range: (lowest, highest), to admit ratings that would be refused as mistakes.
        n_jobs: threads. It changes no result.
        random_state: the seed.

    Attributes:
        pipeline_, run_, result_, head_: the values that a fit is made of. `run_` holds the
            training data, and is None after loading a model that was saved without them.
        users_, items_: the names along the axes of `params_`.
        preparation_: the reviews, users and items left after each step.
        dropped_: the position of each row whose text was not used, and why.
        search_: each σ and start that was tried on held-out reviews.
        worth_: the share by which knowing the user, or the item, lowers their perplexity, with a
            95% interval; None if no reviews were held out.
        portraits_: for each side, what `word_map` and `assignments` tell of it.
        head_name_: the head that predicts.
        finished_: False if the fit was interrupted; `resume` completes it.
        seed_: the seed that was used, also when `random_state` is None.
    """

    user_grid: tuple[int, int] = (5, 5)
    item_grid: tuple[int, int] = (4, 4)
    _: KW_ONLY
    sigma: Any = "auto"
    max_iter: int = 200
    n_warmup: int | None = None
    tol: float = 1e-5
    early_stopping: bool = True
    n_starts: int = 1
    method: str | MapSampler | MapOptimiser = "accelerated-em"
    init: str = "search"
    class_prior: float = 2.0
    word_prior: float = 0.02
    head: str = "offsets"
    n_words: int = 2000
    max_length: int | None = 300
    language: str | None = "auto"
    stop_words: Any = "auto"
    min_reviews: int = 1
    score_range: tuple[float, float] | None = None
    n_jobs: int | None = -1
    random_state: Any = 0

    notes = None  # Plain data of the user's own, which is saved with the model.

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's settings: σ = (3, 2), 50 plain iterations, no smoothing, and TLCM-LR."""
        settings: dict[str, Any] = {"sigma": (3.0, 2.0), "method": "em", "head": "linear"}
        settings |= {"max_iter": 50, "tol": 0, "early_stopping": False}
        settings |= {"class_prior": 0, "word_prior": 0, "language": "en", "init": "som"}
        return cls(**settings | changes)

    # Fitting and saving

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
            checkpoint: a file to save to now and then, on Ctrl-C and at the end. It holds the
                training data.
            progress: called with the iterations done and the most that there can be.
        """
        running.require_runnable(self, checkpoint)
        new = start(self, table, scores)
        self.pipeline_, self.users_, self.items_ = new.pipeline, new.users, new.items
        self.preparation_, self.dropped_ = new.prepared.report, new.prepared.dropped
        self.seed_, self.head_name_, self.finished_ = new.run.plan.seed, new.head_name, False
        self.run_: Run | None = new.run
        del new
        running.drive(self, self._finish, checkpoint, progress)
        return self

    def resume(
        self,
        max_iter: int | None = None,
        *,
        checkpoint: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Finish an interrupted fit, or go on as one with a higher `max_iter` would have."""
        run: Run = running.require_run(self)
        running.require_runnable(self, checkpoint)
        if max_iter is not None:
            self.run_ = run.longer(require_whole(max_iter, "max_iter", run.length))
        running.drive(self, self._finish, checkpoint, progress)
        return self

    def fit_head(self, head: str, validation: pd.DataFrame | None = None) -> Self:
        """Fit another head on the same maps. The CNN stops on `validation`, or else on a tenth."""
        result, name, held_out = self._result, heads.require_head(head), None
        if validation is not None:
            validation = standardise(validation, need=["user", "item", "score"])
            validation = validation.dropna(subset="score")
            held_out = Ratings(*self._numbers(validation), validation["score"].to_numpy())
        self.head_ = heads.fit_head(name, running.require_run(self), result, held_out)
        self.head_name_ = name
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

    # Ratings

    def predict(self, table: pd.DataFrame, history: pd.DataFrame | None = None) -> Floats:
        """A rating for each row, from its user and item alone; see `explain`."""
        return self.explain(table, history)["prediction"].to_numpy()

    def explain(self, table: pd.DataFrame, history: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each `prediction`, the terms that add up to it, and `known_user` and `known_item`.

        The sum is held within the range of the training scores. The CNN has no terms. An unknown
        user or item gets the mean classes and no offset, unless `history` has its earlier rated
        reviews. Those of the fit's own users and items change nothing.
        """
        table = standardise(table, need=["user", "item"], text=False, score=False)
        (users, items), head = self._numbers(table), self.head_
        if head is None:
            raise ValueError("This TLCM was fitted without scores, so it cannot predict ratings.")
        if history is not None:
            head, names = with_history(head, self.pipeline_, (self.users_, self.items_), history)
            users, items = (
                own.get_indexer(table[side]) for own, side in zip(names, SIDES, strict=True)
            )
        terms = head.explain(users, items)
        return terms.assign(known_user=users >= 0, known_item=items >= 0).set_axis(table.index)

    def score(self, table: pd.DataFrame, scores: Any = None, sample_weight: Any = None) -> float:
        """R² on the rated rows."""
        labels = scoring.read_scores(table, scores, len(table))
        return scoring.r_squared(self.predict(table), labels, sample_weight)

    # New reviews

    def perplexity(self, table: pd.DataFrame) -> float:
        """Perplexity per vocabulary word. An unknown user or item gets the mean classes."""
        problem, params = self._on(table)
        return float(np.exp(-em.log_likelihood(problem, params) / len(problem.reviews.words)))

    def unigram_perplexity(self, table: pd.DataFrame) -> float:
        """The perplexity of the same words under the training frequencies, plus one."""
        words = self._on(table)[0].reviews.words
        return measures.unigram_perplexity(self.result_.word_counts, words)

    def nll(self, table: pd.DataFrame) -> float:
        """Eq. 24: the negative log-likelihood per review that holds a vocabulary word."""
        problem, params = self._on(table)
        return -em.log_likelihood(problem, params) / np.count_nonzero(problem.reviews.lengths)

    def review_classes(self, text: Any, item: Any) -> pd.Series:
        """Eqs. 20–22: P(y_u | review), for one review of an item by a new user."""
        table = pd.DataFrame({"user": ["new"], "item": [item], "text": [text]})
        posterior = out_of_sample.user_posterior(*self._newcomers("user", table)[1:])[0]
        return pd.Series(posterior, name="probability").rename_axis("class")

    def fold_in(self, side: str, table: pd.DataFrame) -> pd.DataFrame:
        """[user or item, class] P(z) of the table's users or items, from their reviews in it."""
        names, problem, params = self._newcomers(side, table)
        fold = out_of_sample.fold_in_users if side == "user" else out_of_sample.fold_in_items
        return pd.DataFrame(fold(problem, params), names).rename_axis(columns="class")

    def typical_reviews(self, side: str, table: pd.DataFrame, n_reviews: int = 2) -> pd.DataFrame:
        """For each class, reviews by or of its members whose words it makes likeliest."""
        table, axis = standardise(table, need=["user", "item", "text"]), self._axis(side)
        members = with_unknown(self.params_[axis])[self._numbers(table)[axis]]
        shares = pd.DataFrame(members, table.index).rename_axis(columns="class")
        documents, words = self.pipeline_.documents(table["text"]), self.class_words(side)
        merit = shares * maps.typicality(documents, words.to_numpy())
        texts = table["text"].tolist()
        return topics.typical_documents(merit, shares, texts, n_reviews, duplicate_texts(texts))

    # The maps. A side is "user" or "item", and its classes are numbered row by row.

    def classes(self, side: str) -> pd.DataFrame:
        """[user or item, class] P(z | u) or P(z | p)."""
        axis = self._axis(side)
        members = (self.users_, self.items_)[axis]
        return pd.DataFrame(self.params_[axis], members).rename_axis(columns="class")

    def class_words(self, side: str, *, given: int | None = None) -> pd.DataFrame:
        """[class, word] Eq. 25 or 26, or P(w | y_u, y_p) at the class `given` of the other side."""
        words = maps.class_words(self.params_.word_probs, self._axis(side), given)
        return pd.DataFrame(words, columns=self.vocabulary_).rename_axis("class")

    def top_words(
        self,
        side: str = "item",
        n_words: int = 10,
        *,
        by: str = "distinctiveness",
        given: int | None = None,
    ) -> pd.DataFrame:
        """A row of words for each class, `by` "probability" or "distinctiveness".

        A user class's distinctive words are those that its members use more than others who write
        about the same items, unless an item class is `given`.
        """
        relevance, axis = RELEVANCE[require_one_of(by, "by", RELEVANCE)], self._axis(side)
        if self.portraits_ and (side, by, given) == ("user", "distinctiveness", None):
            words = tables.standing_out(self.portraits_[axis], self.vocabulary_, n_words)
            return words.rename_axis("class")
        words = self.class_words(side, given=given).to_numpy()
        return topics.top_words(words, self.vocabulary_, n_words, relevance).rename_axis("class")

    def word_map(self, side: str = "item", n_words: int = 8, **options: Any) -> pd.DataFrame:
        """Each class's `row`, `column`, mean `share`, `members` and `words`; see `top_words`.

        Then come its `stability`, whether it `recurs`, its members' mean `rating` with a 95%
        interval, and for users their `usual_items`.
        """
        words, axis = topics.joined(self.top_words(side, n_words, **options)), self._axis(side)
        table = tables.places(self.result_, axis).assign(words=words)
        if not self.portraits_:
            return table
        is_worth = self.worth_ is None or bool(self.worth_["is_clear"][side])
        bounds = self.head_.bounds if self.head_ else (-np.inf, np.inf)
        table = tables.described(table, self.portraits_[axis], is_worth, bounds)
        if side == "user":
            table["usual_items"] = [
                self.items_[row[row >= 0]].tolist() for row in self.portraits_[0].partners
            ]
        return table

    def findings(self, side: str) -> str:
        """What knowing the user or the item is worth, and how many classes recur, in words."""
        word_map = self.word_map(side)
        return tables.findings(side, self.worth_, word_map)

    def assignments(self, side: str) -> pd.DataFrame:
        """Each member's likeliest `class`, its `probability`, and how sure that is.

        `agreement` is the share of four fits to halves of the reviews that give it the same class.
        """
        classes = self.classes(side)
        agreement = self.portraits_[self._axis(side)].agreement if self.portraits_ else np.nan
        columns = {"class": classes.idxmax(axis=1), "probability": classes.max(axis=1)}
        return pd.DataFrame(columns).assign(agreement=agreement)

    def members(self, side: str, number: int) -> pd.Series:
        """The users or items whose likeliest class this is, with its probability, largest first."""
        classes = self.classes(side)
        if number not in classes.columns:
            raise ValueError(f"The {side} classes are numbered 0 to {classes.columns[-1]}.")
        members = classes.loc[classes.idxmax(axis=1) == number, number]
        return members.sort_values(ascending=False).rename("probability")

    def class_image(self, side: str, member: Any) -> pd.DataFrame:
        """[row, column] one user's or item's class probabilities: the CNN's input."""
        classes, name = self.classes(side), as_ids([member]).iloc[0]
        if name not in classes.index:
            raise ValueError(f"The fit has not seen the {side} {member!r}; see fold_in.")
        image = classes.loc[name].to_numpy().reshape(self.result_.grids[self._axis(side)])
        return pd.DataFrame(image).rename_axis(index="row", columns="column")

    def map_quality(self) -> pd.DataFrame:
        """For each side: occupancy, topographic error, and how alike near and far classes are."""
        return tables.map_quality(self._result)

    def plot(
        self, side: str = "item", n_words: int = 6, *, shading: Any = None, **options: Any
    ) -> Figure:
        """The word map, shaded by each class's share or else by `shading`; see `top_words`.

        Shade by `class_image` for the paper's Figure 1, and by `review_classes` for its Figure 3.
        """
        words, title = self.top_words(side, n_words, **options), f"{side.capitalize()} classes"
        if options.get("given") is not None:
            title += f", given {SIDES[1 - self._axis(side)]} class {options['given']}"
        if shading is None:
            shading, title = self.classes(side).mean(), f"{title}, shaded by their share of {side}s"
        faint = ~self.word_map(side).get("recurs", pd.Series(True, words.index)).to_numpy()
        title += "\nGrey ones do not recur" * bool(faint.any())
        return plot_map(words, shading, self.result_.grids[self._axis(side)], title, faint)

    # How the fit went

    def diagnostics(self) -> pd.DataFrame:
        """For a sampler, R-hat, ESS and MCSE. For EM and SVI, how each start ended."""
        return tables.diagnostics(self._result)

    def to_arviz(self) -> Any:
        """A sampler's traces as ArviZ data."""
        if not self.samples_:
            raise ValueError('This method makes no draws: see trace_, or use method="gibbs".')
        return diagnostics.to_arviz(**tables.traces(self.result_))

    def convergence(self) -> str:
        """How the ratings compare with the mean, how the fit ended, and what it found."""
        parts = tables.convergence(self._result), self.findings("item"), self.findings("user")
        return f"{self.skill_ or ''} {' '.join(parts)}".strip()

    def alignment(self) -> Alignment:
        """How the starts match the best one, after reflecting and turning their grids."""
        running.require_fitted(self)
        return self.alignment_

    def check(self, *, seed: int = 0, progress: Progress | None = None) -> Report:
        """Compare the kernels with the declaration, on this fit's corpus, priors and state."""
        return report(self, checks_of, seed, progress)

    def predictive_check(self, n_replicates: int = 50) -> pd.DataFrame:
        """Statistics of the corpus beside those of corpora simulated from the fit."""
        return check_tlcm(self.problem_, [self.params_], n_replicates=n_replicates, seed=self.seed_)

    @property
    def params_(self) -> Params:
        """`user_classes`, `item_classes` and `word_probs`."""
        return self._result.params

    @property
    def language_(self) -> str | None:
        """The code of the language in which reviews are read."""
        return self.pipeline_.reader.language

    @property
    def vocabulary_(self) -> list[str]:
        """The words, best first."""
        return self.pipeline_.vocabulary

    @property
    def samples_(self) -> bool:
        """Whether the method is a Markov chain on the posterior, so that R-hat and ESS apply."""
        return self._result.samples

    @property
    def skill_(self) -> Skill | None:
        """Whether the ratings beat the mean; None without scores, and for "linear" and "cnn"."""
        running.require_fitted(self)
        return None if self.head_ is None else self.head_.skill

    @property
    def problem_(self) -> Problem:
        """The reviews as numbers, with the grids, σ and the priors."""
        running.require_fitted(self)
        return running.require_run(self).problem

    @property
    def sigma_(self) -> tuple[float, float]:
        """The users' and the items' σ."""
        return self._result.sigmas

    @property
    def trace_(self) -> pd.Series:
        """EM's objective, or else the log-likelihood, from the start on."""
        trace = self._result.traces[self.result_.best_start]
        return pd.Series(trace, name="objective").rename_axis("iteration")

    @property
    def n_iter_(self) -> int:
        """The iterations of the final run."""
        return len(self.trace_) - 1

    @property
    def stop_reason_(self) -> str:
        """Why the final run stopped."""
        return self._result.reasons[self.result_.best_start]

    @property
    def converged_(self) -> bool:
        """Whether the objective stopped rising. Never true because the iterations ran out."""
        return self.stop_reason_ == CONVERGED

    def __sklearn_is_fitted__(self) -> bool:
        return vars(self).get("finished_", False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False  # Only a table names its columns.
        tags.target_tags.required = False
        return tags

    def _finish(self) -> None:
        self._read_maps()
        run: Run = running.require_run(self)
        self.head_ = heads.fit_head(self.head_name_, run, self.result_, None)
        found = portraits(run, self.result_.params, effective_n_jobs(self.n_jobs))
        self.portraits_: tuple[Portrait, Portrait] | None = found

    def _read_maps(self) -> None:
        run: Run = running.require_run(self)
        with threads(1):
            result, estimates = run.result()
            fits, best = [params.word_probs for params in estimates], result.best_start
            self.alignment_: Alignment = align_grids(fits, *result.grids, reference=best)
        self.result_: Result = result
        self.search_, self.worth_ = run.tried, run.worth
        self.portraits_ = None
        self.run_ = replace(run, final=tuple(c.at_rest(run.plan.method) for c in run.final))

    @property
    def _result(self) -> Result:
        running.require_fitted(self)
        return self.result_

    def _axis(self, side: str) -> int:
        running.require_fitted(self)
        return SIDES.index(require_one_of(side, "side", SIDES))

    def _numbers(self, table: pd.DataFrame) -> tuple[Ints, Ints]:
        """Each row's user and item, with −1 for an unknown one."""
        running.require_fitted(self)
        return self.users_.get_indexer(table["user"]), self.items_.get_indexer(table["item"])

    def _on(self, table: pd.DataFrame, **newcomers: Ints) -> tuple[Problem, Params]:
        """The table as a problem, in which a last user and a last item stand for unknown ones."""
        table = standardise(table, need=["user", "item", "text"], score=False)
        users, items, word_probs = self.params_
        params = Params(with_unknown(users), with_unknown(items), word_probs)
        owners, sizes = [], []
        for side, numbers, classes in zip(SIDES, self._numbers(table), params, strict=False):
            owners.append(newcomers.get(side, numbers % len(classes)))
            sizes.append(int(owners[-1].max()) + 1 if side in newcomers else len(classes))
        documents = self.pipeline_.documents(table["text"])
        if not len(documents.words) and not newcomers:
            raise ValueError("These reviews hold no word of the vocabulary.")
        reviews = Reviews(*owners, *documents, *sizes, len(self.vocabulary_))  # type: ignore[call-arg, arg-type]
        return self.result_.problem(reviews), params

    def _newcomers(self, side: str, table: pd.DataFrame) -> tuple[pd.Index, Problem, Params]:
        self._axis(side)
        table = standardise(table, need=["user", "item", "text"], score=False)
        numbers, names = pd.factorize(table[side])
        if not len(numbers) or (numbers < 0).any():
            raise ValueError(f"Each row to fold in must name its {side}, and there must be a row.")
        return pd.Index(names, name=side), *self._on(table, **{side: numbers})
