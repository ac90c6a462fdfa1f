"""The posterior topic of each token under `models.passages`, by forward and backward passes.

A token either keeps the last topic or draws anew, so a step costs T and not T².
"""

import numpy as np
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import kernel

Floats = NDArray[np.float64]


def topic_posteriors(
    switches: Floats, topic_shares: Floats, likelihoods: Floats, words: NDArray[np.integer]
) -> Floats:
    """[token, topic] for any number of texts laid end to end, each of which begins with a switch.

    Args:
        switches: [token] the chance of a new draw there.
        topic_shares: [topic] all above 0.
        likelihoods: [word, topic] above 0, and proportional to each word's probabilities.
        words: [token] with −1 for a token that tells no topic.
    """
    if len(switches) != len(words) or likelihoods.shape[1:] != topic_shares.shape:
        raise ValueError("The arrays of the passages do not fit together.")
    if len(words) and not (
        switches[0] == 1 and -1 <= words.min() <= words.max() < len(likelihoods)
    ):
        raise ValueError("The first token must switch, and each word must have its likelihoods.")
    table = np.vstack([likelihoods, np.ones(len(topic_shares))])
    return _posteriors(switches.astype(float), topic_shares.astype(float), table, words.astype(int))


@kernel
def _posteriors(switches: Floats, shares: Floats, table: Floats, words: NDArray) -> Floats:
    n_topics = len(shares)
    posteriors, later = np.zeros((len(words), n_topics)), np.ones(n_topics)
    for token in range(len(words)):
        switch, total = switches[token], 0.0
        for topic in range(n_topics):
            prior = switch * shares[topic] + (1 - switch) * posteriors[token - 1, topic]
            posteriors[token, topic] = prior * table[words[token], topic]
            total += posteriors[token, topic]
        for topic in range(n_topics):
            posteriors[token, topic] /= total
    for token in range(len(words) - 1, -1, -1):
        switch, total, drawn = switches[token], 0.0, 0.0
        for topic in range(n_topics):
            posteriors[token, topic] *= later[topic]
            later[topic] *= table[words[token], topic]
            total += posteriors[token, topic]
            drawn += shares[topic] * later[topic]
        for topic in range(n_topics):
            posteriors[token, topic] /= total
            later[topic] = switch + (1 - switch) * later[topic] / drawn
    return posteriors
