"""LJST and Bi-LJST (Sengupta et al. 2021)."""

import inspect
from typing import Any, Self

from opinionlab.estimators.base import require_whole
from opinionlab.estimators.ljst_diagnostics import SentimentTopicModel


class LJST(SentimentTopicModel):
    """Topics and sentiment from texts, some of which have a score.

    Args:
        n_topics: T.
        n_sentiments: S, the levels between the lowest score and the highest.
        n_chains: independent chains.
        n_sweeps: all sweeps of a chain, warm-up included.
        n_warmup: the sweeps to discard; by default half.
        thin: sweeps between kept draws; by default 5, or fewer in a short run.
        method: "gibbs", "blocked", "cvb0", "map-em", "nuts", "svi", "pyro-svi", or your own.
        init: "topics" spends half of Gibbs' warm-up on the topics alone; "random" does not.
        topic_prior: α, or its start if priors are learned.
        word_prior: β, or its start.
        label_prior: how a label sets γ_d: "linear" or "paper".
        learn_priors: whether Minka's updates move α and β in warm-up. "paper" only raises α.
        calibrate: whether to smooth φ for new texts and map their shares to the labels' scale.
        lexicon: "english", None, {word: polarity}, or {"positive": [...], "negative": [...]}.
        stop_words: "english", None or a list. Token lists are never changed.
        negation: whether "not good" becomes "not", "not_good".
        min_count: how often a word must occur to be kept.
        score_range: (lowest, highest); by default those of the labels.
        n_jobs: threads for the chains. It changes no result.
        random_state: the seed.

    Attributes:
        vocabulary_: the words, most frequent first.
        score_range_: the scale of the predictions.
        lexicon_report_: each lexicon word's `polarity`, and whether it was `found`.
        empty_rows_: the positions of the texts in which no word was left.
    """


class BiLJST(SentimentTopicModel):
    """LJST on pairs of words. It takes LJST's settings, and one more.

    Args:
        window: how many places apart a pair's words may stand, or None for all pairs.
    """

    def __init__(
        self, n_topics: int = 10, n_sentiments: int = 5, *, window: int | None = 1, **settings: Any
    ) -> None:
        super().__init__(n_topics, n_sentiments, **settings)
        self.window = window

    # scikit-learn, help() and editors read the settings from the signature.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            *inspect.signature(SentimentTopicModel.__init__).parameters.values(),
            inspect.signature(__init__).parameters["window"],
        ]
    )

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The authors' settings, with their scripts' window: at most five words between."""
        return super().paper(**{"window": 6} | changes)

    def _pairing(self) -> tuple[bool, int | None]:
        return True, None if self.window is None else require_whole(self.window, "window")
