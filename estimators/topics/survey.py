"""Some texts, read once by a fitted model, and the tables that can be made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
lazy from matplotlib.figure import Figure

from opinionlab.analysis import comparisons, contrasts, topics
from opinionlab.analysis.effects import effects
from opinionlab.analysis.intervals import grouped
from opinionlab.corpus.pipeline import duplicates, is_count_matrix, row_index, text_column
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.tokens import Prose
from opinionlab.estimators.scoring import read_scores
from opinionlab.estimators.settings import require_whole
from opinionlab.estimators.topics import new_texts, tables, wording
from opinionlab.estimators.topics.judge import Judge, Judged
from opinionlab.estimators.topics.quotations import SIDES, quotations
from opinionlab.estimators.topics.scale import Scale
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.threads import threads
lazy from opinionlab.analysis.plots import plot_opinions

COPIED_LENGTH = 10  # Equal texts with fewer words may well be by different people.
MIN_LABELS_TO_DOUBT = 100  # So many labels that show no skill outweigh the lexicon.
MIN_Z = 3.1  # Of the correlation of held-out evidence with the ratings, with its variance doubled.
N_LABEL_WORDS = 5


@dataclass(frozen=True, eq=False)
class Survey:
    """What `TopicModel.survey` returns. The model's methods of the same names document the tables."""

    judge: Judge
    scale: Scale
    texts: Any
    prose: Prose
    n_jobs: int | None

    @cached_property
    def predictions(self) -> Floats:
        """[text] the overall scores."""
        shares = new_texts.scores(self.judge.pipeline, self.judge.head, self.prose, self.n_jobs)
        return self.scale.from_unit(shares)

    @property
    def scores(self) -> pd.DataFrame:
        """[text, topic] NaN where a text does not mention a topic."""
        scores = self.scale.from_unit(expit(self._judged.logits))
        return pd.DataFrame(scores, self.rows, self.judge.topics)

    @property
    def cuts(self) -> Floats:
        """The scores beyond which a mention is a complaint, and praise."""
        return self.scale.from_unit(expit(np.array(self.judge.cuts)))

    @property
    def is_telling(self) -> bool:
        """False if enough held-out labels fail to show that the scores follow the words."""
        skill = self.judge.head.trust.skill
        return not skill or skill.beats_mean or skill.n_labels < MIN_LABELS_TO_DOUBT

    def opinions(self, n_words: int = 8, level: float = 0.95) -> pd.DataFrame:
        """A row for each topic."""
        everyone, rows = grouped(np.zeros(len(self.rows), int), self._copies), []
        words, quotes = self._words(require_whole(n_words, "n_words")), self.quotations(1)
        for n, (topic, scores) in enumerate(self.scores.items()):
            counted = scores.notna().to_numpy()
            found = everyone.shares("share", counted, np.ones_like(counted), level)
            means = everyone.means(scores.to_numpy(), self._ends, level)
            found |= {name: means[name] for name in ("score", "score_lower", "score_upper")}
            for name, side in zip(("complaints", "praise"), self._sides, strict=True):
                found |= everyone.shares(name, side[:, n], counted & self.is_telling, level)
            row = {"mentions": counted.sum()} | {name: each[0] for name, each in found.items()}
            for number, side in enumerate(SIDES):
                row[f"{side}_words"] = {
                    self.judge.readable(w): k for w, k in words[n, number].items()
                }
                own = quotes[(quotes["topic"] == topic) & (quotes["side"] == side)]
                row[f"{side}_quote"] = "".join(own["text"])
            rows.append(row)
        return pd.DataFrame(rows, self.judge.topics).assign(words=self._labels)

    def quotations(self, n_quotes: int = 3) -> pd.DataFrame:
        """For each `topic` and `side`, sentences with their `row` and their own `score`."""
        words, merits = self._words(12), {}
        for (topic, side), own in words.items():
            n_telling = self._holds[topic] @ np.isin(self.prose.tokens.terms, list(own))
            strength = np.abs(np.nan_to_num(self._judged.logits[:, topic] - self.judge.cuts[side]))
            is_fit = self._sides[side][:, topic] & self._firsts & self.prose.is_ordered
            merits[topic, side] = is_fit * (np.minimum(n_telling, 3) + strength)
        texts = [] if is_count_matrix(self.texts) else list(text_column(self.texts))
        found = quotations(self.judge, texts, merits, words, require_whole(n_quotes, "n_quotes"))
        return found.rename(columns={"logit": "score"}).assign(
            topic=self.judge.topics[found["topic"].astype(int)],
            row=self.rows[found["row"].astype(int)],
            score=self.scale.from_unit(expit(found["logit"].astype(float))),
        )

    def sentiment_by(self, keys: list[pd.Series], level: float = 0.95) -> pd.DataFrame:
        """A row for each topic and each combination of the keys, which are columns of groups."""
        scores = self.predictions, self.scores
        return comparisons.by_group(*scores, keys, self._copies, self._ends, level)

    @threads(1)
    def topic_effects(self, scores: Any = None, level: float = 0.95) -> pd.DataFrame:
        """A row for each topic."""
        ratings = read_scores(self.texts, scores, len(self.rows))
        if not len(rated := np.flatnonzero(~np.isnan(ratings))):
            raise ValueError("The effects on the rating need scores, or a table that has them.")
        if not self._ends[0] <= ratings[rated].min() <= ratings[rated].max() <= self._ends[1]:
            score_scale(ratings, None, self.rows)  # It refuses a stray one.
        _, firsts, copies = np.unique(self._copies[rated], return_index=True, return_inverse=True)
        rows, means = rated[firsts], np.bincount(copies, ratings[rated]) / np.bincount(copies)
        mentions = ~np.isnan(self._judged.logits[rows])
        lengths = np.log1p(self.prose.documents.lengths[rows])
        complaints, controls = self._unseen_complaints(rows, means), np.c_[lengths, mentions]
        columns = {"mentions": mentions.sum(axis=0)}
        columns |= effects("mention", mentions, lengths, means, level)
        columns |= effects("complaint", complaints, controls, means, level)
        return pd.DataFrame(columns, self.judge.topics)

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

    @cached_property
    def _judged(self) -> Judged:
        return self.judge.judge(self.prose)

    @cached_property
    def _equals(self) -> Ints:
        return duplicates(self.prose.documents.keep(self.prose.is_word))

    @cached_property
    def _firsts(self) -> NDArray[np.bool_]:
        return contrasts.first_copies(self._equals)

    @cached_property
    def _copies(self) -> Ints:
        """[text] one number for the texts that are one observation."""
        is_long = self.prose.documents.keep(self.prose.is_word).lengths >= COPIED_LENGTH
        return pd.factorize(np.where(is_long, self._equals, -1 - np.arange(len(is_long))))[0]

    @cached_property
    def _sides(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """[text, topic] the complaints, and the praise."""
        logits, (low, high) = self._judged.logits, self.judge.cuts
        return (logits < low) & self.is_telling, (logits > high) & self.is_telling

    @cached_property
    def _holds(self) -> list[sparse.csr_array]:
        """For each topic, [text, term] whether its passages hold the term."""
        about, rows, (terms, words, _) = (
            self._judged.about.tocsc(),
            self.prose.rows,
            self.prose.tokens,
        )
        shape = len(self.rows), len(terms)
        return [
            sparse.csr_array((np.ones(len(tokens)), (rows[tokens], words[tokens])), shape).sign()
            for tokens in np.split(about.indices, about.indptr[1:-1])
        ]

    @property
    def _labels(self) -> list[str]:
        result, vocabulary = self.judge.head.result, self.judge.pipeline.vocabulary
        words = tables.leading_words(result, self.judge.named, vocabulary, N_LABEL_WORDS, 0.4)
        return topics.joined(words.map(self.judge.readable))

    def _words(self, n_words: int) -> dict[tuple[int, int], dict[str, int]]:
        everywhere = sum(self._firsts.astype(float) @ holds for holds in self._holds) + 1e-9
        shares, terms, found = everywhere / everywhere.sum(), self.prose.tokens.terms, {}
        for (topic, holds), side in product(enumerate(self._holds), range(len(SIDES))):
            own, other = (self._sides[n][:, topic] & self._firsts for n in (side, 1 - side))
            found[topic, side] = contrasts.telling_words(
                holds, (own, other), shares, terms, n_words
            )
        return found

    def _unseen_complaints(self, rows: Ints, ratings: Floats) -> NDArray[np.bool_]:
        """[row, topic] as many complaints as the head finds, by weights that never saw the rating.

        The head may have been fitted to these very ratings, and would then find them in any text.
        """
        prose, equals, judge = self.prose.take(rows), self._equals[rows], self.judge
        labels = (ratings - ratings.min()) / (np.ptp(ratings) or 1)
        labels = 1 - labels if self.scale.backwards else labels
        wordings = wording.fit_wordings(prose, labels, equals, judge.lexicon, judge.head.seed)
        values = wording.held_out_values(wordings, prose, equals)
        found = wording.evidence(values, prose)
        products = (labels - labels.mean()) * (found - found.mean())
        if products.sum() <= MIN_Z * np.sqrt(2 * products @ products):
            return np.zeros((len(rows), len(judge.topics)), bool)
        ranks = judge.judge(prose, values).logits.argsort(axis=0, kind="stable").argsort(axis=0)
        return ranks < self._sides[0][rows].sum(axis=0)


def titles(table: pd.DataFrame) -> Sequence[str]:
    """For each row of a table of topics, its name, or else its number and first `words`."""
    return [
        topic if isinstance(topic, str) else f"{topic}: {' '.join(words.split()[:4])}"
        for topic, words in table["words"].items()
    ]
