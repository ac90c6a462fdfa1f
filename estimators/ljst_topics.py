"""The topics of a fitted sentiment-topic model, as tables and pictures."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from opinionlab.analysis import measures, topics
from opinionlab.analysis.alignment import Alignment, align_topics
from opinionlab.corpus.dates import as_periods
from opinionlab.estimators.ljst_predictions import SentimentTopicPredictions
from opinionlab.estimators.ljst_text import is_count_matrix, text_column
from opinionlab.inference.ljst.problem import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


MIN_UNLABELLED_UNITS = 200  # Unlabelled texts weigh as this many units, or a tenth of the labelled.


class SentimentTopics(SentimentTopicPredictions):
    """Topics are those of `best_chain_`: chains in different modes have none to average."""

    def top_words(self, n_words: int = 10, *, relevance: float = 0.6) -> pd.DataFrame:
        """A row of words for each topic and sentiment, best first.

        `relevance` 1 ranks words by probability, and 0 by how much more likely they are here than
        in the corpus.
        """
        levels, counts = self._level_names(), self._level_counts()
        index = pd.MultiIndex.from_product(
            [range(len(counts)), levels], names=["topic", levels.name]
        )
        rows = counts.reshape(len(index), -1)
        return topics.top_words(rows, self.vocabulary_, n_words, relevance).set_axis(index)

    def topics(self, n_words: int = 8, *, relevance: float = 0.4) -> pd.DataFrame:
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
        """For each topic, distinct texts that are mostly about it and use its top words."""
        texts, shares = text_column(texts), self.transform(texts)
        if is_count_matrix(texts):
            raise ValueError("Typical documents are chosen among texts, not rows of counts.")
        documents, counts = self._encode(texts), self._word_counts().sum(axis=1)
        holds = documents.counts(len(self._plan["words"]))[:, : counts.shape[1]].sign()
        n_top_words = holds @ topics.among_top_words(counts).T
        merit = shares * (n_top_words + 0.1) / (documents.lengths[:, None] + 10)
        return topics.typical_documents(merit, shares, list(texts), n_documents)

    def sentiment_by(
        self, texts: Any, groups: Any, *, freq: str | None = None, dayfirst: bool | None = None
    ) -> pd.DataFrame:
        """For each group: its texts, mean prediction, and mean score for each topic.

        `groups` has a value for each text. With `freq`, such as "M" or "Y", they are dates.
        `dayfirst` says whether 01/02/2024 is in February, where no other date settles it.
        """
        if freq is not None:
            groups = as_periods(groups, freq, dayfirst)
        scores, shares = self.topic_sentiment(texts), self.transform(texts)
        return topics.sentiment_by(self.predict(texts), scores, shares, groups)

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

    def alignment(self) -> Alignment:
        """How each chain's topics match those of `best_chain_`, and how far they stay apart."""
        sizes, best = self.cell_shares_.to_numpy(), self.best_chain_
        word_probs = [self._run.word_probs(chain) for chain in range(len(self._run.chains))]
        return align_topics(word_probs, self.problem_, reference=best, sizes=sizes)

    @property
    def word_probs_(self) -> Floats:
        """[topic, sentiment, word] φ, in the order of `vocabulary_`."""
        best = self.best_chain_
        return self._run.word_probs(best)

    @property
    def cell_shares_(self) -> pd.DataFrame:
        """[topic, sentiment] each cell's share of the corpus."""
        levels = self._level_counts().sum(axis=2) + 1e-12
        counts = (
            self._word_counts().sum(axis=(1, 2))[:, None] * levels / levels.sum(axis=1)[:, None]
        )
        return pd.DataFrame(counts / counts.sum(), columns=self._level_names()).rename_axis("topic")

    def _word_counts(self, unlabelled_weight: float = 1.0) -> Floats:
        """[topic, sentiment, word] the best chain's mean counts."""
        best, problem = self.best_chain_, self.problem_
        unlabelled, labelled = self._run.chains[best].word_counts
        counts = (labelled + unlabelled_weight * unlabelled) / self._run.n_kept
        return counts.T.reshape(problem.n_topics, problem.n_sentiments, -1)

    def _level_counts(self) -> Floats:
        """The counts that say what each level means. Unlabelled texts choose levels too freely."""
        sizes = np.bincount(self._run.groups, np.diff(self.problem_.doc_starts), 2)
        return self._word_counts(
            min(max(sizes[1] / 10, MIN_UNLABELLED_UNITS) / max(sizes[0], 1), 1)
        )
