"""Some texts, read once by a fitted model, and the tables that can be made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
lazy from matplotlib.figure import Figure

from opinionlab.analysis import comparisons, topics
from opinionlab.analysis.intervals import grouped
from opinionlab.corpus.documents import Documents
from opinionlab.corpus.pipeline import equal_texts, is_count_matrix, row_index, text_column
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.tokens import Prose
from opinionlab.estimators.scoring import read_scores
from opinionlab.estimators.settings import require_whole
from opinionlab.estimators.topics import logistic, new_texts, tables
from opinionlab.estimators.topics.judge import Judge
from opinionlab.estimators.topics.mentions import SIDES, Mentions
from opinionlab.estimators.topics.quotations import quotations
from opinionlab.estimators.topics.rating_effects import rating_effects
from opinionlab.estimators.topics.scale import Scale
from opinionlab.inference.ljst.problem import Floats
lazy from opinionlab.analysis.plots import plot_opinions

N_LABEL_WORDS = 5


@dataclass(frozen=True, eq=False)
class Survey:
    """What `TopicModel.survey` returns. The model's methods document the tables."""

    judge: Judge
    scale: Scale
    texts: Any
    prose: Prose
    n_jobs: int | None

    @property
    def predictions(self) -> Floats:
        """[text] the overall scores."""
        return self.scale.from_unit(self._unit_scores)

    def predict_interval(self, level: float = 0.9) -> pd.DataFrame:
        """A row for each text."""
        bounds = np.array(logistic.interval(self._unit_scores, self.judge.head.trust.errors, level))
        lower, upper = np.sort(self.scale.from_unit(bounds), axis=0)
        columns = {"prediction": self.predictions, "lower": lower, "upper": upper}
        return pd.DataFrame(columns | {"known_words": self.judge.n_known(self.prose)}, self.rows)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """[text, topic] the named topics' shares, and θ within what they leave."""
        judge = self.judge
        shares = new_texts.topic_shares(judge.pipeline, judge.head, self._documents)
        if judge.named:
            named = judge.named_shares(self.prose)
            shares = np.hstack([named, shares * (1 - named.sum(axis=1, keepdims=True))])
        return pd.DataFrame(shares, self.rows, judge.topics)

    def typical_documents(self, n_documents: int = 3) -> pd.DataFrame:
        """For each topic, distinct texts."""
        if is_count_matrix(self.texts):
            raise ValueError("Typical documents are chosen among texts, not rows of counts.")
        named, documents = self.judge.named, self._documents
        fits = [topics.typicality(documents, named.counts.T)[:, :-1]] if named else []
        fits.append(topics.typicality(documents, tables.topic_words(self.judge.head.result)))
        merit, texts = self.shares * np.hstack(fits), list(text_column(self.texts))
        return topics.typical_documents(
            merit, self.shares, texts, n_documents, equal_texts(self.prose)
        )

    @property
    def scores(self) -> pd.DataFrame:
        """[text, topic] NaN where a text does not mention a topic."""
        scores = self.scale.from_unit(expit(self._mentions.judged.logits))
        return pd.DataFrame(scores, self.rows, self.judge.topics)

    @property
    def cuts(self) -> Floats:
        """The scores beyond which a mention is a complaint, and praise."""
        return self.scale.from_unit(expit(np.array(self.judge.cuts)))

    @property
    def is_telling(self) -> bool:
        """False if enough held-out labels fail to show that the scores follow the words."""
        return self._mentions.is_telling

    def opinions(self, n_words: int = 8, level: float = 0.95) -> pd.DataFrame:
        """A row for each topic."""
        mentions, rows = self._mentions, []
        everyone = grouped(np.zeros(len(self.rows), int), mentions.copies)
        words = mentions.words(require_whole(n_words, "n_words"))
        quotes = self._quotations.groupby(["topic", "side"])["text"].first()
        for topic, scores in enumerate(self.scores.to_numpy().T):
            counted, means = ~np.isnan(scores), everyone.means(scores, self._ends, level)
            found = everyone.shares("share", counted, np.ones_like(counted), level)
            found |= {name: means[name] for name in tables.SCORES}
            for name, marks in zip(("complaints", "praise"), mentions.sides, strict=True):
                found |= everyone.shares(name, marks[:, topic], counted & self.is_telling, level)
            row = {"mentions": counted.sum()} | {name: each[0] for name, each in found.items()}
            for side, name in enumerate(SIDES):
                own = words[topic, side].items()
                row[f"{name}_words"] = {self.judge.readable(word): n_texts for word, n_texts in own}
                row[f"{name}_quote"] = quotes.get((topic, name), "")
            rows.append(row)
        return pd.DataFrame(rows, self.judge.topics).assign(words=self._labels)

    def quotations(self) -> pd.DataFrame:
        """For each `topic` and `side`, up to three sentences, with their `row` and own `score`."""
        found = self._quotations
        return found.rename(columns={"logit": "score"}).assign(
            topic=self.judge.topics[found["topic"].astype(int)],
            row=self.rows[found["row"].astype(int)],
            score=self.scale.from_unit(expit(found["logit"].astype(float))),
        )

    def sentiment_by(
        self,
        groups: Any = None,
        *,
        dates: Any = None,
        freq: str | None = None,
        dayfirst: bool | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A row for each group and topic."""
        keys = comparisons.group_keys(groups, dates, freq, dayfirst, len(self.rows))
        scores = self.predictions, self.scores
        table = comparisons.by_group(*scores, keys, self._mentions.copies, self._ends, level)
        if not self.is_telling:  # Scores that follow no rating still follow the words.
            table[[*table.filter(like="difference"), "p_value"]] = np.nan
        return table

    def topic_effects(self, scores: Any = None, level: float = 0.95) -> pd.DataFrame:
        """A row for each topic."""
        ratings = read_scores(self.texts, scores, len(self.rows))
        if ((ratings < self.scale.low) | (ratings > self.scale.high)).any():
            score_scale(ratings, None, self.rows)  # It refuses a stray one.
        return rating_effects(self._mentions, ratings, level)

    def plot(self) -> Figure:
        """Each topic's complaints and praise."""
        table = self.opinions(1)
        counts = table[["complaints", "praise"]].mul(table["mentions"], axis=0).fillna(0)
        return plot_opinions(counts.set_axis(titles(table)))

    @property
    def rows(self) -> pd.Index:
        """The texts' names, or else their positions."""
        given = row_index(self.texts)
        return pd.RangeIndex(len(self.prose.tokens.starts) - 1) if given is None else given

    @property
    def _ends(self) -> tuple[float, float]:
        return self.scale.low, self.scale.high

    @property
    def _documents(self) -> Documents:
        return self.judge.pipeline.encode(self.prose.topical())

    @cached_property
    def _unit_scores(self) -> Floats:
        self.scale.require_direction()
        return new_texts.scores(self.judge.pipeline, self.judge.head, self.prose, self.n_jobs)

    @cached_property
    def _mentions(self) -> Mentions:
        self.scale.require_direction()
        return Mentions(self.judge, self.prose)

    @cached_property
    def _quotations(self) -> pd.DataFrame:
        texts = None if is_count_matrix(self.texts) else list(text_column(self.texts))
        return quotations(self._mentions, texts)

    @property
    def _labels(self) -> list[str]:
        result, pipeline = self.judge.head.result, self.judge.pipeline
        words = tables.leading_words(result, self.judge.named, pipeline, N_LABEL_WORDS, 0.4)
        return topics.joined(words.map(self.judge.readable))


def titles(table: pd.DataFrame) -> Sequence[str]:
    """For each row of a table of topics, its name, or else its number and first `words`."""
    return [
        topic if isinstance(topic, str) else f"{topic}: {' '.join(words.split()[:4])}"
        for topic, words in table["words"].items()
    ]
