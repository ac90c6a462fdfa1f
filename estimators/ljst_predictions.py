"""What a fitted sentiment-topic model says about texts."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import RegressorMixin

from opinionlab.analysis import calibration
from opinionlab.analysis.skill import Skill, skill
from opinionlab.corpus.vocabulary import Documents, encode
from opinionlab.estimators.base import require_whole
from opinionlab.estimators.ljst_fit import SentimentTopicFit
from opinionlab.estimators.ljst_text import read_scores, row_index
from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.evidence import settled_perplexity
from opinionlab.inference.ljst.problem import Floats

PARALLEL_TOKENS = 50_000  # Below this, starting threads takes longer than folding in.


class SentimentTopicPredictions(RegressorMixin, SentimentTopicFit):
    """Scores average over all chains. Topic shares are those of `best_chain_`."""

    def predict(self, texts: Any) -> Floats:
        """One score for each text, on the scale of the labels."""
        return self._on_scale(self._unit_scores(self._encode(texts)))

    def predict_interval(self, texts: Any, level: float = 0.9) -> pd.DataFrame:
        """Columns `prediction`, `lower`, `upper` and `known_words`.

        The bounds hold a new text's label with probability `level`. Without labels or calibration
        they are the ends of the scale.
        """
        documents = self._encode(texts)
        scores = self._unit_scores(documents)
        errors = calibration.nonconformity(self._held_out(), self._watched.labels)
        lower, upper = calibration.interval(scores, errors, level)
        columns = {"prediction": scores, "lower": lower, "upper": upper}
        table = self._on_scale(pd.DataFrame(columns, row_index(texts)))
        return table.assign(known_words=documents.lengths)

    def score(self, texts: Any, scores: Any = None, sample_weight: Any = None) -> float:
        """R² on the labelled texts."""
        from sklearn.metrics import r2_score

        predictions = self.predict(texts)
        labels = read_scores(texts, scores, len(predictions))
        known = ~np.isnan(labels)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(labels[known], predictions[known], sample_weight=weights))

    def transform(self, texts: Any) -> pd.DataFrame:
        """[text, topic] the posterior mean topic shares θ."""
        documents, prior = self._encode(texts), self.problem_.topic_prior
        parts = self._scorer.shares(documents, self.best_chain_)
        shares = np.concatenate([part.cells.sum(axis=2) for part in parts])
        counts = shares * self._reader.unit_counts(documents)[:, None] + prior
        return self._by_topic(counts / counts.sum(axis=1, keepdims=True), texts)

    def fit_transform(self, texts: Any, scores: Any = None, **options: Any) -> pd.DataFrame:
        """`fit`, then `transform`."""
        return self.fit(texts, scores, **options).transform(texts)

    def topic_sentiment(self, texts: Any) -> pd.DataFrame:
        """[text, topic] a score for each. It means little where the topic's share is small."""
        documents, chain = self._encode(texts), self.best_chain_
        self._require_scale()
        parts = [self._scorer.topic_scores(p, chain) for p in self._scorer.shares(documents, chain)]
        return self._by_topic(self._on_scale(np.concatenate(parts)), texts)

    def perplexity(self, texts: Any, n_particles: int | None = None) -> float:
        """Held-out perplexity per known word (per biterm for Bi-LJST), by a particle filter.

        It errs high, by less with more particles. By default they are raised until it is within 1%.
        """
        documents = self._encode(texts)
        documents = documents.keep(documents.words < len(self.vocabulary_))
        if not len(documents.words):
            raise ValueError("These texts hold no word that the model knows.")
        n_units = int(self._reader.unit_counts(documents).sum())
        evidence = partial(
            self._scorer.log_evidence, documents, self.best_chain_, n_jobs=self.n_jobs
        )
        if n_particles is None:
            return settled_perplexity(evidence, n_units)
        return float(np.exp(-evidence(require_whole(n_particles, "n_particles")) / n_units))

    @property
    def can_predict_(self) -> bool:
        """Whether labels or a lexicon gave the sentiment levels a direction."""
        self._require_fitted()
        return bool(self._plan["n_labels"]) or self._levels_are_pinned()

    @property
    def best_chain_(self) -> int:
        """The chain with the highest mean log joint."""
        self._require_fitted()
        kept = [chain.log_joints[-self._run.n_kept :] for chain in self._run.chains]
        return int(np.mean(kept, axis=1).argmax())

    @property
    def chain_scores_(self) -> Floats:
        """[training row] the paper's estimate: the mean level under the last state's θ and π."""
        return self._on_scale(self._last_state().sum(axis=1) @ self._scorer.level_scores)

    @property
    def skill_(self) -> Skill | None:
        """Whether the predictions beat the mean; None without labels or calibration."""
        self._require_fitted()
        texts = self._watched.texts
        if not texts.any():
            return None
        return skill(self._on_scale(self._held_out()), self._on_scale(self._watched.labels), texts)

    @property
    def quality_(self) -> pd.Series:
        """RMSE on labelled training texts, each held out in turn, beside the mean's."""
        found = self.skill_
        errors = {"model": found.rmse, "training mean": found.mean_rmse} if found else {}
        return pd.Series(errors, dtype=float)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = tags.input_tags.one_d_array = True
        tags.target_tags.required = False
        return tags

    def _encode(self, texts: Any) -> Documents:
        self._require_fitted()
        words = self._plan["words"] if self._scorer.smoothing else self.vocabulary_
        return encode(self._reader.tokens(texts), words)

    def _require_scale(self) -> None:
        if not self.can_predict_:
            raise ValueError(
                "This fit had no labels and found no lexicon word, so nothing says which "
                "sentiment level is the positive one: give some scores or seed words."
            )

    def _unit_scores(self, documents: Documents) -> Floats:
        self._require_scale()
        n_jobs = self.n_jobs if len(documents.words) > PARALLEL_TOKENS else 1
        chains = range(len(self._run.chains))
        tasks = (delayed(self._scorer.scores)(documents, chain) for chain in chains)
        return sum(
            Parallel(n_jobs, require="sharedmem")(tasks), np.zeros(len(documents.lengths))
        ) / len(chains)

    def _held_out(self) -> Floats:
        return self._scorer.held_out.mean(axis=0) if self._scorer.held_out.size else np.zeros(0)

    def _on_scale(self, scores: Any) -> Any:
        low, high = self.score_range_
        return low + (high - low) * scores

    def _by_topic(self, values: Floats, texts: Any) -> pd.DataFrame:
        return pd.DataFrame(values, row_index(texts)).rename_axis(columns="topic")

    def _last_state(self) -> Floats:
        """[doc, topic, sentiment] the mean shares, given the best chain's last draw."""
        best, problem = self.best_chain_, self.problem_
        counts = uncollapsed.count(problem, np.asarray(self._run.chains[best].last_cells))
        return uncollapsed.cell_shares(problem, uncollapsed.means(problem, counts))
