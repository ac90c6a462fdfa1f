"""Which topic each token of a text is about. This is ours, not the paper's."""

import jax.numpy as jnp
from numpyro import sample
from numpyro.distributions import Categorical

from opinionlab.models.shared import Floats, Ints


def passages(switches: Floats, topic_shares: Floats, word_probs: Floats, words: Ints) -> None:
    """A text keeps to a topic for a while, and then draws the next from the corpus's shares.

    Args:
        switches: [token] the chance of a new draw there: low in a clause, and 1 at a text's start.
        topic_shares: [topic] of the corpus.
        word_probs: [topic, word].
        words: [token] the words, with −1 for a token that tells no topic, such as a stop word.
    """
    kept = jnp.zeros(len(topic_shares))
    for place, (switch, word) in enumerate(zip(switches, words, strict=True)):
        topic = sample(f"topic_{place}", Categorical(switch * topic_shares + (1 - switch) * kept))
        if word >= 0:
            sample(f"word_{place}", Categorical(jnp.asarray(word_probs)[topic]), obs=word)
        kept = jnp.eye(len(topic_shares))[topic]
