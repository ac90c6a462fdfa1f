"""JST, a baseline of the LJST paper."""

from numpyro import plate, sample
from numpyro.distributions import Categorical

from opinionlab.models.shared import Floats, Ints, dirichlet_table


def jst(
    docs: Ints,
    topic_prior: Floats,
    sentiment_prior: Floats,
    word_prior: Floats,
    words: Ints | None = None,
) -> None:
    """Each token takes a sentiment, then a topic within it. The arguments are those of `ljst`."""
    n_topics, (n_docs, n_sentiments) = len(topic_prior), sentiment_prior.shape
    word_probs = dirichlet_table("word_probs", (n_topics, n_sentiments), word_prior)
    sentiment_shares = dirichlet_table("sentiment_shares", (n_docs,), sentiment_prior)
    topic_shares = dirichlet_table("topic_shares", (n_docs, n_sentiments), topic_prior)
    with plate("token", len(docs)):
        sentiment = sample("sentiment", Categorical(sentiment_shares[docs]))
        topic = sample("topic", Categorical(topic_shares[docs, sentiment]))
        sample("word", Categorical(word_probs[topic, sentiment]), obs=words)
