"""Bi-LJST in Pyro."""

from pyro import plate, sample
from pyro.distributions import Categorical

from opinionlab.models.pyro_twins.shared import dirichlet_table, indices
from opinionlab.models.shared import Floats, Ints


def bi_ljst(
    docs: Ints, topic_prior: Floats, sentiment_prior: Floats, word_prior: Floats, words: Ints
) -> None:
    """The twin of `opinionlab.models.bi_ljst.bi_ljst`."""
    n_topics, (n_docs, n_sentiments) = len(topic_prior), sentiment_prior.shape
    word_probs = dirichlet_table("word_probs", (n_topics, *word_prior.shape), word_prior)
    topic_shares = dirichlet_table("topic_shares", (n_docs, n_topics), topic_prior)
    sentiment_shares = dirichlet_table(
        "sentiment_shares", (n_docs, n_topics, n_sentiments), sentiment_prior[:, None]
    )
    with plate("biterm", len(docs)):
        topic = sample("topic", Categorical(topic_shares[indices(docs)]))
        sentiment = sample("sentiment", Categorical(sentiment_shares[indices(docs), topic]))
        sample("first_word", Categorical(word_probs[topic, sentiment]), obs=indices(words[:, 0]))
        sample("second_word", Categorical(word_probs[topic, sentiment]), obs=indices(words[:, 1]))
