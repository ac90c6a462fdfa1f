"""Bi-LJST (Sengupta et al. 2021, Eq. 24)."""

from numpyro import plate, sample
from numpyro.distributions import Categorical

from opinionlab.models.shared import Floats, Ints, dirichlet_table


def bi_ljst(
    docs: Ints,
    topic_prior: Floats,
    sentiment_prior: Floats,
    word_prior: Floats,
    words: Ints | None = None,
) -> None:
    """LJST in which a pair of words shares one topic and one sentiment.

    `docs` is [biterm] and `words` is [biterm, 2]. The priors are those of `ljst`.
    """
    n_topics, (n_docs, n_sentiments) = len(topic_prior), sentiment_prior.shape
    first, second = (None, None) if words is None else words.T
    word_probs = dirichlet_table("word_probs", (n_topics, n_sentiments), word_prior)
    topic_shares = dirichlet_table("topic_shares", (n_docs,), topic_prior)
    sentiment_shares = dirichlet_table(
        "sentiment_shares", (n_docs, n_topics), sentiment_prior[:, None]
    )
    with plate("biterm", len(docs)):
        topic = sample("topic", Categorical(topic_shares[docs]))
        sentiment = sample("sentiment", Categorical(sentiment_shares[docs, topic]))
        sample("first_word", Categorical(word_probs[topic, sentiment]), obs=first)
        sample("second_word", Categorical(word_probs[topic, sentiment]), obs=second)
