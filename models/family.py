"""The program of the LJST family that fits a corpus, bound to its data."""

from functools import partial

from opinionlab.models.bi_ljst import bi_ljst
from opinionlab.models.jst import jst
from opinionlab.models.ljst import ljst
from opinionlab.models.shared import Floats, Ints
from opinionlab.models.tsm import tsm


def bind(
    structure: str,
    docs: Ints,
    words: Ints,
    topic_prior: Floats,
    sentiment_prior: Floats,
    word_prior: Floats,
) -> partial[None]:
    """A program that needs no arguments. Call it with ``words=None`` to leave them unobserved.

    Args:
        structure: "ljst" (which covers reverse JST), "jst" or "tsm".
        docs: [unit] the document of each token or biterm.
        words: [unit, 1] for tokens, [unit, 2] for biterms.
        topic_prior: [topic] α.
        sentiment_prior: [doc, sentiment] γ_d.
        word_prior: [sentiment, word] β.
    """
    priors = (topic_prior, sentiment_prior, word_prior)
    match structure, words.shape[1]:
        case "ljst", 1:
            return partial(ljst, docs, *priors, words=words[:, 0])
        case "ljst", 2:
            return partial(bi_ljst, docs, *priors, words=words)
        case "jst", 1:
            return partial(jst, docs, *priors, words=words[:, 0])
        case "tsm", 1:
            priors = (topic_prior, sentiment_prior[0], word_prior)
            return partial(tsm, docs, len(sentiment_prior), *priors, words=words[:, 0])
    raise ValueError(f"No program declares {structure!r} with {words.shape[1]} words a unit.")
