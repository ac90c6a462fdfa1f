"""LJST and Bi-LJST (Sengupta et al. 2021), and their paper's baselines.

A baseline's chains never see a label. Labels give it only the scale and the calibration.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from opinionlab.estimators.settings import require_whole
from opinionlab.estimators.topics.model import TopicModel


class LJST(TopicModel):
    """Topics and sentiment from texts, some of which have a score.

    Args:
        n_topics: T.
        n_sentiments: S, the levels between the lowest score and the highest.
        n_chains: by default 8 where Gibbs can sweep them side by side, and otherwise 4.
        n_sweeps: all sweeps of a chain, warm-up included. By default Gibbs runs until its chains
            have mixed or it reaches a cap on work, and other methods make 500.
        n_warmup: the sweeps to discard; by default half of `n_sweeps`, or until the drift ends.
        thin: sweeps between kept draws; by default 5, or fewer in a short run.
        method: "gibbs", "blocked", "cvb0", "map-em", "nuts", "svi", "pyro-svi", or your own.
        init: where Gibbs starts. "search": all chains at the topics that a search finds. "topics":
            each at random, with half of its warm-up on the topics alone. "random": at random.
        topic_prior: α, or its start if priors are learned.
        word_prior: β, or its start.
        label_prior: how a label sets γ_d: "linear" or "paper".
        learn_priors: whether Minka's updates move α and β in warm-up. "paper" only raises α.
        calibrate: whether to smooth φ for new texts and map their shares to the labels' scale.
        lexicon: "english", None, {word: polarity}, or {"positive": [...], "negative": [...]}.
        topic_seeds: {name: [word or phrase, ...]}, for named topics beside the free ones.
        language: "auto", a code such as "de", or None. It gives the stop words, the negation, and
            the way in which words are found.
        stop_words: "auto" for the language's, "english" for a short list, a list, or None for
            none. Token lists are never changed.
        negation: whether "not good" becomes "not", "not_good".
        min_count: how often a word must occur to be kept.
        score_range: (lowest, highest); by default those of the labels.
        n_jobs: threads for the chains. It changes no result.
        random_state: the seed.

    Attributes:
        pipeline_, run_, result_, head_: the values that a fit is made of. `run_` holds the
            training data, and is None after loading a model that was saved without them.
        lexicon_report_: each lexicon word's `polarity`, whether it was `found`, and why it is
            `unusable`, if it is.
        named_: the named topics, or None.
        held_out_: the `rows` of some labelled texts, and `predictions` that did not see their own
            labels. It is saved only with the training data.
        empty_rows_: the positions of the texts in which no topical word was left.
        ties_sorted_: whether equally frequent words stand alphabetically, unlike in format 1.
        finished_: False if the fit was interrupted; `resume` completes it.
        seed_: the seed that was used, also when `random_state` is None.
    """


@dataclass(eq=False, repr=False, kw_only=True)
class BiLJST(TopicModel):
    """LJST on pairs of words. It takes LJST's settings, and one more.

    Args:
        window: how many places apart a pair's words may stand, or None for all pairs.
    """

    window: int | None = 1

    _paper: ClassVar[dict[str, Any]] = {"window": 6}  # At most five words stand between.

    def _pairing(self) -> tuple[bool, int | None]:
        return True, None if self.window is None else require_whole(self.window, "window")


class JST(TopicModel):
    """A document picks a sentiment, then a topic within it. It takes LJST's settings."""

    _structure = "jst"
    _sees_labels = False


class ReverseJST(TopicModel):
    """A document picks a topic, then a sentiment within it: LJST without labels."""

    _sees_labels = False


class TSM(TopicModel):
    """Reverse JST in which a topic has the same sentiment shares in every document."""

    _structure = "tsm"
    _sees_labels = False
