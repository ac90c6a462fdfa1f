"""LJST (Sengupta et al. 2021, Eq. 14)."""

from numpyro import plate, sample
from numpyro.distributions import Categorical

from opinionlab.models.shared import Floats, Ints, dirichlet_table


def ljst(
    docs: Ints,
    topic_prior: Floats,
    sentiment_prior: Floats,
    word_prior: Floats,
    words: Ints | None = None,
) -> None:
    """Each token takes a topic, then a sentiment within that topic, then a word.

    Args:
        docs: [token] the document of each token.
        topic_prior: [topic] α.
        sentiment_prior: [doc, sentiment] γ_d, through which a document's label enters.
        word_prior: [sentiment, word] β, through which a lexicon enters.
        words: [token] the words, or None to leave them unobserved.
    """
    n_topics, (n_docs, n_sentiments) = len(topic_prior), sentiment_prior.shape
    word_probs = dirichlet_table("word_probs", (n_topics, n_sentiments), word_prior)
    topic_shares = dirichlet_table("topic_shares", (n_docs,), topic_prior)
    sentiment_shares = dirichlet_table(
        "sentiment_shares", (n_docs, n_topics), sentiment_prior[:, None]
    )
    with plate("token", len(docs)):
        topic = sample("topic", Categorical(topic_shares[docs]))
        sentiment = sample("sentiment", Categorical(sentiment_shares[docs, topic]))
        sample("word", Categorical(word_probs[topic, sentiment]), obs=words)
