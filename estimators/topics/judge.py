"""A text's score for each topic: the head's weights, summed over the passages about that topic."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.features import keys_of
from opinionlab.corpus.grammar import grammar_of
from opinionlab.corpus.negation import NEGATED
from opinionlab.corpus.pipeline import Pipeline
from opinionlab.corpus.seeds import seeded_topics
from opinionlab.corpus.tokens import Prose
from opinionlab.estimators.topics import tables
from opinionlab.estimators.topics.heads import Head
from opinionlab.estimators.topics.named import Named
from opinionlab.estimators.topics.new_texts import batches
from opinionlab.estimators.topics.passages import Placed, Subjects, subjects, without_negation
from opinionlab.inference.ljst.problem import Floats, Ints

# A word says more of its own topic than of the rating, which also answers to all the others.
BOLDNESS = 1.3
ABOUT = 0.5  # The posterior from which a word is listed under a topic.
# In log odds. A complaint lies somewhat below a text that says nothing, and either far below it or
# below the middle of the scale. Praise lies somewhat above such a text, and far above the middle.
FAR, SOMEWHAT = 0.7, 0.25


class Judged(NamedTuple):
    """Some texts, topic by topic.

    Attributes:
        logits: [text, topic] log odds, or NaN where the text does not mention the topic.
        slopes: [text, topic] what they gain by a weight of 1 in its passages.
        about: [token, topic] 1 for the topical words of the passages.
        values: [token] what each says, as in `Judge.values`.
    """

    logits: Floats
    slopes: Floats
    about: sparse.csr_array
    values: Floats


@dataclass(frozen=True)
class Judge:
    """The named topics come first. A passage can be about one of those and about a free one."""

    pipeline: Pipeline
    head: Head
    named: Named | None

    @property
    def topics(self) -> pd.Index:
        """Their names and numbers."""
        return tables.topic_index(self.head.result, self.named)

    @property
    def is_named(self) -> NDArray[np.bool_]:
        """[topic] whether seeds name it."""
        return np.arange(len(self.topics)) < len(self.named.names if self.named else ())

    @property
    def language(self) -> str | None:
        """That of the fit."""
        return self.pipeline.reader.language

    @property
    def cuts(self) -> tuple[float, float]:
        """The log odds below which a topic's score is a complaint, and above which it is praise."""
        silent = self.head.terms.intercept
        return max(silent - FAR, min(silent - SOMEWHAT, 0)), max(silent + SOMEWHAT, FAR)

    @property
    def lexicon(self) -> dict[str, float]:
        """The polarities that the head has."""
        return {w: p for w, p in zip(self._known, self.head.polarity, strict=False) if p}

    def judge(self, prose: Prose, values: Floats | None = None) -> Judged:
        """Score some texts, by the head or else by the [token] values given."""
        logits, slopes, about, leanings = [], [], [], []
        for part, tokens, (posteriors, mentions) in self._placed(prose):
            own = self.values(part) if values is None else values[tokens]
            own = own * ~self._is_link(part)
            by_text, weights = _by_text(part), _beside_surest(posteriors, part)
            slopes.append(BOLDNESS / np.sqrt(by_text @ (weights * part.is_word[:, None]) + 1))
            weights[np.ix_(self._is_mere_name(part), self.is_named)] = 0
            sums = slopes[-1] * (by_text @ (weights * own[:, None]))
            logits.append(np.where(by_text @ mentions, self.head.terms.intercept + sums, np.nan))
            leanings.append(own)
            about.append(sparse.csr_array((posteriors >= ABOUT) & part.is_topical[:, None]))
        by_topic = np.vstack(logits), np.vstack(slopes)
        return Judged(*by_topic, sparse.vstack(about, "csr"), np.concatenate(leanings))

    def parts(self, prose: Prose) -> tuple[Floats, Floats]:
        """What each [token] and each [text, topic] adds to a text's log odds.

        Named topics take their words first. A topic that is not mentioned takes none.
        """
        by_token, by_topic, n_named = [], [], int(self.is_named.sum())
        for part, _, (posteriors, mentions) in self._placed(prose):
            by_text, rows = _by_text(part), part.rows
            by_token.append(self.values(part) / np.sqrt(by_text @ part.is_word + 1)[rows])
            posteriors = posteriors * ((by_text @ mentions) > 0)[rows]
            posteriors[:, n_named:] *= 1 - posteriors[:, :n_named].sum(axis=1, keepdims=True)
            by_topic.append(by_text @ (posteriors * by_token[-1][:, None]))
        return np.concatenate(by_token), np.vstack(by_topic)

    def named_shares(self, prose: Prose) -> Floats:
        """[text, named topic] of its topical words, with one word more at the corpus's shares."""
        found, n_named = [], int(self.is_named.sum())
        for part in map(prose.take, batches(prose.documents, n_named + 1, n_named + 1)):
            posteriors = self._subjects[0].place(part, self.language).posteriors
            counts = _by_text(part) @ (posteriors * part.is_topical[:, None])
            counts += self._subjects[0].shares
            found.append(counts[:, :-1] / counts.sum(axis=1, keepdims=True))
        return np.vstack(found)

    def values(self, prose: Prose) -> Floats:
        """[token] its part of the text's log odds, times the root of the text's length plus 1."""
        terms, known, rows = self.head.terms, self.known(prose), prose.rows
        n_words, n_known = (prose.documents.keep(m).lengths for m in (prose.is_word, known >= 0))
        words = np.append(terms.words, 0)[known] * (1 + self.pipeline.pairs)
        return terms.wording.values(prose) + words * np.sqrt((n_words + 1) / n_known.clip(1))[rows]

    def known(self, prose: Prose) -> Ints:
        """[token] its number among the words that the head knows, or −1."""
        numbers = self._known.get_indexer(pd.Index(prose.tokens.terms, dtype=object))
        return np.where(prose.is_topical, numbers[prose.tokens.words], -1)

    def n_known(self, prose: Prose) -> Ints:
        """[text] its words that the topics, the lexicon or the wording know, stop words apart."""
        terms, reader = prose.tokens.terms, self.pipeline.reader
        is_weighed = self.head.wording.weights_of(keys_of(terms)) != 0
        is_weighed &= np.array([term not in reader.stop_words for term in terms], bool)
        is_known = (self.known(prose) >= 0) | (is_weighed[prose.tokens.words] & prose.is_word)
        return prose.documents.keep(is_known).lengths

    def readable(self, term: str) -> str:
        """A term with its negation in the words of its language."""
        plain = term.removeprefix(NEGATED)
        return term if plain == term else grammar_of(self.language).negated.format(plain)

    def _placed(self, prose: Prose) -> Iterator[tuple[Prose, slice, Placed]]:
        starts, size = prose.tokens.starts, len(self.topics)
        for rows in batches(prose.documents, size, size):
            part = prose.take(rows)
            *named, free = (each.place(part, self.language) for each in self._subjects)
            posteriors = np.hstack([*(each.posteriors[:, :-1] for each in named), free.posteriors])
            mentions = np.hstack([*(each.mentions[:, :-1] for each in named), free.mentions])
            yield part, slice(starts[rows[0]], starts[rows[-1] + 1]), Placed(posteriors, mentions)

    @cached_property
    def _subjects(self) -> list[Subjects]:
        words, merge = without_negation(self.pipeline.vocabulary)
        counts = merge @ tables.topic_words(self.head.result).T / (1 + self.pipeline.pairs)
        named = [self.named.subjects(self.pipeline.vocabulary)] if self.named else []
        return [*named, subjects(words, counts)]

    @cached_property
    def _known(self) -> pd.Index:
        return pd.Index(self.pipeline.vocabulary + self.pipeline.unseen, dtype=object)

    def _is_link(self, prose: Prose) -> NDArray[np.bool_]:
        """[token] "but" lowers a text's score, yet says nothing against its own clause."""
        grammar = grammar_of(self.language)
        return prose.each((grammar.turns | grammar.joins).__contains__)

    def _is_mere_name(self, prose: Prose) -> NDArray[np.bool_]:
        """[token] unhappy people speak of waiters, but the seed "waiter" is no complaint.

        Only a lexicon can tell it from the seed "overpriced".
        """
        if not (self.named and self.head.polarity.any()):
            return np.zeros(len(prose.is_topical), bool)
        is_neutral = np.append(self.head.polarity, 0)[self.known(prose)] == 0
        return is_neutral & (seeded_topics(self.named.seeds, prose) >= 0)


def _beside_surest(posteriors: Floats, prose: Prose) -> Floats:
    """[token, topic] over the highest in each text: if it mentions the topic, then surely there."""
    if not prose.is_ordered:  # Rows of counts have no passages.
        return np.ones_like(posteriors)
    lengths = prose.documents.lengths
    surest = np.maximum.reduceat(posteriors, prose.tokens.starts[:-1][lengths > 0])
    return posteriors / surest.repeat(lengths[lengths > 0], axis=0)


def _by_text(prose: Prose) -> sparse.csr_array:
    """[text, token] adds up each text's tokens, in their order."""
    n_tokens, starts = len(prose.is_topical), prose.tokens.starts
    shape = len(starts) - 1, n_tokens
    return sparse.csr_array((np.ones(n_tokens), np.arange(n_tokens), starts), shape)
