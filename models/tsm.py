"""TSM, a baseline of the LJST paper."""

from numpyro import plate, sample
from numpyro.distributions import Categorical

from opinionlab.models.shared import Floats, Ints, dirichlet_table


def tsm(
    docs: Ints,
    n_docs: int,
    topic_prior: Floats,
    sentiment_prior: Floats,
    word_prior: Floats,
    words: Ints | None = None,
) -> None:
    """Reverse JST in which a topic has the same sentiment shares in every document."""
    n_topics, n_sentiments = len(topic_prior), len(sentiment_prior)
    word_probs = dirichlet_table("word_probs", (n_topics, n_sentiments), word_prior)
    topic_shares = dirichlet_table("topic_shares", (n_docs,), topic_prior)
    sentiment_shares = dirichlet_table("sentiment_shares", (n_topics,), sentiment_prior)
    with plate("token", len(docs)):
        topic = sample("topic", Categorical(topic_shares[docs]))
        sentiment = sample("sentiment", Categorical(sentiment_shares[topic]))
        sample("word", Categorical(word_probs[topic, sentiment]), obs=words)
