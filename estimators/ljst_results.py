"""What a fitted sentiment-topic model says about texts, topics and its own chains."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import entr
from sklearn.base import RegressorMixin

from opinionlab.analysis import calibration, diagnostics, measures, topics
from opinionlab.analysis.alignment import Alignment, align_topics
from opinionlab.corpus.vocabulary import Documents, encode
from opinionlab.estimators.base import require_whole
from opinionlab.estimators.ljst_fit import SentimentTopicFit
from opinionlab.estimators.ljst_text import read_scores, row_index, text_column
from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.problem import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PARALLEL_TOKENS = 50_000  # Below this, starting threads takes longer than folding in.


class SentimentTopicModel(RegressorMixin, SentimentTopicFit):
    """The methods of LJST, Bi-LJST and the baselines.

    Scores average over all chains. Topics are those of one chain, `best_chain_`, because chains
    that settle in different modes have no topics in common to average.
    """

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

    def perplexity(self, texts: Any, n_particles: int = 20) -> float:
        """Held-out perplexity per known word (per biterm for Bi-LJST), by a particle filter."""
        documents = self._encode(texts)
        documents = documents.keep(documents.words < len(self.vocabulary_))
        if not len(documents.words):
            raise ValueError("These texts hold no word that the model knows.")
        evidence = self._scorer.log_evidence(documents, self.best_chain_, n_particles)
        return float(np.exp(-evidence / self._reader.unit_counts(documents).sum()))

    def top_words(self, n_words: int = 10, *, relevance: float = 0.6) -> pd.DataFrame:
        """A row of words for each topic and sentiment, best first.

        `relevance` 1 ranks words by probability, and 0 by how much more likely they are here than
        in the corpus.
        """
        levels, counts = self._level_names(), self._word_counts()
        index = pd.MultiIndex.from_product(
            [range(len(counts)), levels], names=["topic", levels.name]
        )
        rows = counts.reshape(len(index), -1)
        return topics.top_words(rows, self.vocabulary_, n_words, relevance).set_axis(index)

    def topics(self, n_words: int = 8, *, relevance: float = 0.6) -> pd.DataFrame:
        """A row for each topic: its share of the corpus, mean score, stability and words."""
        counts, cells = self._word_counts().sum(axis=1), self.cell_shares_.to_numpy()
        words = topics.top_words(counts, self.vocabulary_, n_words, relevance)
        shares = cells.sum(axis=1)
        levels = (cells + 1e-12) @ self._scorer.level_scores / (cells + 1e-12).sum(axis=1)
        columns = {
            "share": shares,
            "score": self._on_scale(levels) if self._levels_are_pinned() else np.nan,
            "stability": self.alignment().stability,
            "words": topics.joined(words),
        }
        return pd.DataFrame(columns).rename_axis("topic")

    def coherence(self, texts: Any, n_words: int = 10) -> pd.DataFrame:
        """UMass and NPMI of each topic's most probable words, by where they meet in `texts`."""
        words = topics.top_words(self._word_counts().sum(axis=1), self.vocabulary_, n_words, 1.0)
        words = words[(words != "").sum(axis=1) > 1]
        return measures.coherence(words.to_numpy(), self._reader.tokens(texts)).set_axis(
            words.index
        )

    def typical_documents(self, texts: Any, n_documents: int = 3) -> pd.DataFrame:
        """For each topic, the distinct texts most given to it: `row`, `share` and `text`."""
        texts = text_column(texts)
        n_documents = require_whole(n_documents, "n_documents")
        return topics.typical_documents(self.transform(texts), list(texts), n_documents)

    def sentiment_by(self, texts: Any, groups: Any, *, freq: str | None = None) -> pd.DataFrame:
        """For each group: its texts, mean prediction, and mean score for each topic.

        `groups` has a value for each text. With `freq`, such as "M" or "Y", they are dates.
        """
        scores, shares = self.topic_sentiment(texts), self.transform(texts)
        return topics.sentiment_by(self.predict(texts), scores, shares, groups, freq)

    def plot(self) -> "Figure":
        """Each topic's share of the corpus, divided by sentiment."""
        from opinionlab.analysis.plots import plot_topics

        return plot_topics(self.cell_shares_, self.topics(5)["words"].tolist())

    def pyldavis_inputs(self) -> dict[str, Any]:
        """Keywords for ``pyLDAvis.prepare`` that keep our topic numbers."""
        problem, counts = self.problem_, self._word_counts()
        words = (counts + problem.word_prior).sum(axis=1)
        docs = self._last_state().sum(axis=2)
        return {
            "topic_term_dists": words / words.sum(axis=1, keepdims=True),
            "doc_topic_dists": docs,
            "doc_lengths": np.diff(problem.doc_starts),
            "vocab": self.vocabulary_,
            "term_frequency": counts.sum(axis=(0, 1)),
            "sort_topics": False,
            "start_index": 0,
        }

    def diagnostics(self) -> pd.DataFrame:
        """R-hat, ESS and MCSE of quantities that label switching cannot change."""
        if not self.samples_:
            raise ValueError(f"The method {self._plan['method']!r} is no Markov chain.")
        return diagnostics.diagnose(**self._traces(False))

    def to_arviz(self, *, cells: bool = False) -> Any:
        """The traces as ArviZ data. `cells` adds each cell's share, with the chains aligned."""
        return diagnostics.to_arviz(**self._traces(cells))

    def convergence(self) -> str:
        """Which results can be relied on, in plain words."""
        self._require_fitted()
        held_out = self._scorer.held_out
        return diagnostics.verdict(
            self.diagnostics() if self.samples_ else None,
            predictions=held_out if held_out.size else None,
            stability=self.alignment().stability,
            n_divergent=sum(chain.n_divergent for chain in self._run.chains),
        )

    def alignment(self) -> Alignment:
        """How each chain's topics match those of `best_chain_`, and how far they stay apart."""
        sizes, best = self.cell_shares_.to_numpy(), self.best_chain_
        word_probs = [self._run.word_probs(chain) for chain in range(len(self._run.chains))]
        return align_topics(word_probs, self.problem_, reference=best, sizes=sizes)

    def predictive_check(self, n_replicates: int = 50) -> pd.DataFrame:
        """Statistics of the corpus beside those of corpora simulated from the fit."""
        from opinionlab.analysis.predictive import check_ljst

        self._require_fitted()
        cells = [np.asarray(chain.last_cells) for chain in self._run.chains]
        return check_ljst(self.problem_, cells, n_replicates=n_replicates, seed=self.seed_)

    @property
    def can_predict_(self) -> bool:
        """Whether labels or a lexicon gave the sentiment levels a direction."""
        self._require_fitted()
        return bool(self._plan["n_labels"]) or self._levels_are_pinned()

    @property
    def samples_(self) -> bool:
        """Whether the method is a Markov chain on the posterior, so that R-hat and ESS apply."""
        self._require_fitted()
        return getattr(self._run.method, "samples", True)

    @property
    def best_chain_(self) -> int:
        """The chain with the highest mean log joint."""
        self._require_fitted()
        kept = [chain.log_joints[-self._run.n_kept :] for chain in self._run.chains]
        return int(np.mean(kept, axis=1).argmax())

    @property
    def word_probs_(self) -> Floats:
        """[topic, sentiment, word] φ, in the order of `vocabulary_`."""
        best = self.best_chain_
        return self._run.word_probs(best)

    @property
    def cell_shares_(self) -> pd.DataFrame:
        """[topic, sentiment] each cell's share of the corpus."""
        best = self.best_chain_
        counts = self._run.cell_counts(best)
        return pd.DataFrame(counts / counts.sum(), columns=self._level_names()).rename_axis("topic")

    @property
    def chain_scores_(self) -> Floats:
        """[training row] the paper's estimate: the mean level under the last state's θ and π."""
        return self._on_scale(self._last_state().sum(axis=1) @ self._scorer.level_scores)

    @property
    def quality_(self) -> pd.Series:
        """RMSE on labelled training texts, each left out of the word counts, beside the mean's."""
        self._require_fitted()
        labels, width = self._watched.labels, np.ptp(self.score_range_)
        errors = (
            {"model": self._held_out() - labels, "training mean": labels - labels.mean()}
            if len(labels)
            else {}
        )
        return pd.Series(
            {k: width * np.sqrt(np.mean(e**2)) for k, e in errors.items()}, dtype=float
        )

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

    def _word_counts(self) -> Floats:
        """[topic, sentiment, word] the best chain's mean counts."""
        best = self.best_chain_
        counts = self._run.chains[best].word_counts.sum(axis=0) / self._run.n_kept
        return counts.T.reshape(self.problem_.n_topics, self.problem_.n_sentiments, -1)

    def _last_state(self) -> Floats:
        """[doc, topic, sentiment] the mean shares, given the best chain's last draw."""
        best, problem = self.best_chain_, self.problem_
        counts = uncollapsed.count(problem, np.asarray(self._run.chains[best].last_cells))
        return uncollapsed.cell_shares(problem, uncollapsed.means(problem, counts))

    def _traces(self, with_cells: bool) -> dict[str, Any]:
        self._require_fitted()
        run, problem = self._run, self.problem_
        log_joints = np.array([chain.log_joints for chain in run.chains])
        cells = np.array([chain.cell_counts for chain in run.chains]) / len(problem.words)
        cells = cells.reshape(*log_joints.shape, problem.n_topics, -1)
        traces = {"log_joint": log_joints}
        if problem.n_topics > 1:
            traces["topic_entropy"] = entr(cells.sum(axis=3)).sum(axis=2)
        if problem.n_sentiments > 1 and self._levels_are_pinned():
            traces["sentiment_share"] = cells.sum(axis=2)
        if with_cells:
            traces["cell_share"] = self.alignment().cells(cells, axis=2)
        return {
            "traces": traces,
            "n_warmup": log_joints.shape[1] - run.n_kept,
            "dims": {"sentiment_share": ["sentiment"], "cell_share": ["topic", "sentiment"]},
            "coords": {"sentiment": self._level_names()},
        }
