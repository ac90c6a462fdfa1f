"""TLCM (Serra, Tiňo, Xu and Yao 2024)."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis import diagnostics, measures, topics
from opinionlab.analysis.alignment import Alignment, align_grids
from opinionlab.analysis.ratings import SIDES, with_unknown
from opinionlab.corpus.columns import standardise
from opinionlab.corpus.vocabulary import encode
from opinionlab.estimators.tlcm_maps import TlcmMaps
from opinionlab.inference.tlcm import em, out_of_sample, trials
from opinionlab.inference.tlcm.problem import Params, Problem, Reviews


class TLCM(TlcmMaps):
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
        class_prior: the count added to each class of each user and item.
        word_prior: the count added to each word of each pair of classes.
        head: how ratings are predicted: "offsets", "linear" (TLCM-LR) or "cnn" (TLCM-CNN).
        n_words: the size of the vocabulary.
        max_length: how many words of a review to read, or None for all.
        language: the dictionary for lemmas and for dropping non-words, or None.
        stop_words: a list, in place of ours for English.
        min_reviews: keep only the k-core in which each user and item has so many reviews.
        n_jobs: threads. It changes no result.
        random_state: the seed.

    Attributes:
        params_: `user_classes`, `item_classes` and `word_probs`.
        users_, items_, vocabulary_: the names along their axes.
        preparation_: the reviews, users and items left after each step.
        dropped_: the position of each row whose text was not used, and why.
    """

    def perplexity(self, table: pd.DataFrame) -> float:
        """Perplexity per vocabulary word. An unknown user or item gets the mean classes."""
        problem, params = self._on(table)
        return float(np.exp(-em.log_likelihood(problem, params) / len(problem.reviews.words)))

    def unigram_perplexity(self, table: pd.DataFrame) -> float:
        """The perplexity of the same words under the training frequencies, plus one."""
        words, n_words = self._on(table)[0].reviews.words, len(self.vocabulary_)
        return measures.unigram_perplexity(self._problem.reviews.words, words, n_words)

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
        documents = encode(self._cleaner(table["text"]), self.vocabulary_)
        words = self.class_words(side).to_numpy()
        lifts = documents.counts(words.shape[1]) @ np.log(words / words.mean(axis=0)).T
        members = with_unknown(self.params_[axis])[self._numbers(table)[axis]]
        shares = pd.DataFrame(members, table.index).rename_axis(columns="class")
        merit = shares * np.exp(lifts / (documents.lengths[:, None] + 10))
        return topics.typical_documents(merit, shares, table["text"].tolist(), n_reviews)

    def diagnostics(self) -> pd.DataFrame:
        """For a sampler, R-hat, ESS and MCSE. For EM and SVI, how each start ended."""
        if self.samples_:
            return diagnostics.diagnose(**self._traces())
        n_tokens = len(self._problem.reviews.words)
        rows = [(t.n_iter, t.trace[-1] / n_tokens, self._reason(t)) for t in self._trials]
        columns = ["iterations", "objective_per_word", "stopped_because"]
        return pd.DataFrame(rows, columns=columns).rename_axis("start")

    def to_arviz(self) -> Any:
        """A sampler's traces as ArviZ data."""
        if not self.samples_:
            raise ValueError('This method makes no draws: see trace_, or use method="gibbs".')
        return diagnostics.to_arviz(**self._traces())

    def convergence(self) -> str:
        """Which results can be relied on, in plain words."""
        table = self.diagnostics()
        if self.samples_:
            return diagnostics.verdict(table, n_divergent=sum(t.n_divergent for t in self._trials))
        advice = " It has not converged: raise max_iter." * (self.stop_reason_ == trials.RAN_OUT)
        return (
            f"The fit stopped after {self.n_iter_} iterations, because {self.stop_reason_}."
            f"{advice} Another seed gives a map of about the same quality, so rely on which words "
            "and members lie together, not on their places."
        )

    def alignment(self) -> Alignment:
        """How the starts match the best one, after reflecting and turning their grids."""
        self._require_fitted()
        fits = [trial.estimate(self._problem, self._stage[2]).word_probs for trial in self._trials]
        best = [trial is self._best_trial() for trial in self._trials].index(True)
        return align_grids(fits, *self._grids, reference=best)

    def predictive_check(self, n_replicates: int = 50) -> pd.DataFrame:
        """Statistics of the corpus beside those of corpora simulated from the fit."""
        from opinionlab.analysis.predictive import check_tlcm

        return check_tlcm(self.problem_, [self.params_], n_replicates=n_replicates, seed=self.seed_)

    @property
    def samples_(self) -> bool:
        """Whether the method is a Markov chain on the posterior, so that R-hat and ESS apply."""
        self._require_fitted()
        return getattr(self._stage[2], "samples", not hasattr(self._stage[2], "objective"))

    @property
    def problem_(self) -> Problem:
        """The reviews as numbers, with the grids, σ and the priors."""
        self._require_fitted()
        return self._problem

    @property
    def sigma_(self) -> tuple[float, float]:
        """The users' and the items' σ."""
        return self.problem_.user_sigma, self.problem_.item_sigma

    @property
    def search_(self) -> pd.DataFrame:
        """Each σ and start that was tried on held-out reviews."""
        self._require_fitted()
        return self._search

    @property
    def trace_(self) -> pd.Series:
        """EM's objective, or else the log-likelihood, from the start on."""
        self._require_fitted()
        return pd.Series(self._best_trial().trace, name="objective").rename_axis("iteration")

    @property
    def n_iter_(self) -> int:
        """The iterations of the final run."""
        return len(self.trace_) - 1

    @property
    def stop_reason_(self) -> str:
        """Why the final run stopped."""
        self._require_fitted()
        return self._reason(self._best_trial())

    @property
    def converged_(self) -> bool:
        """Whether the objective stopped rising. Never true because the iterations ran out."""
        return self.stop_reason_ == trials.CONVERGED

    def _reason(self, trial: trials.Trial) -> str:
        chosen = trial.reason == trials.RAN_OUT and self._plan["best_iteration"] is not None
        return trials.HELD_OUT if chosen else trial.reason

    def _traces(self) -> dict[str, Any]:
        traces = {"log_likelihood": [trial.trace[1:] for trial in self._trials]}
        return {"traces": traces, "n_warmup": self._plan["limits"].n_warmup}

    def _on(self, table: pd.DataFrame, **newcomers: Any) -> tuple[Problem, Params]:
        """The table as a problem, in which a last user and a last item stand for unknown ones."""
        table = standardise(table, need=["user", "item", "text"], score=False)
        owners = dict(zip(SIDES, self._numbers(table), strict=True))
        params = Params(*map(with_unknown, self.params_[:2]), self.params_.word_probs)  # type: ignore[call-arg]
        sizes = {side: len(classes) for side, classes in zip(SIDES, params, strict=False)}
        owners = {side: numbers % sizes[side] for side, numbers in owners.items()} | newcomers
        sizes |= {side: int(numbers.max()) + 1 for side, numbers in newcomers.items()}
        documents = encode(self._cleaner(table["text"]), self.vocabulary_)
        if not len(documents.words) and not newcomers:
            raise ValueError("These reviews hold no word of the vocabulary.")
        reviews = Reviews(*owners.values(), *documents, *sizes.values(), len(self.vocabulary_))  # type: ignore[call-arg, arg-type]
        return replace(self._problem, reviews=reviews), params

    def _newcomers(self, side: str, table: pd.DataFrame) -> tuple[pd.Index, Problem, Params]:
        self._axis(side)
        table = standardise(table, need=["user", "item", "text"], score=False)
        numbers, names = pd.factorize(table[side])
        if not len(numbers) or (numbers < 0).any():
            raise ValueError(f"Each row to fold in must name its {side}, and there must be a row.")
        return pd.Index(names, name=side), *self._on(table, **{side: numbers})
