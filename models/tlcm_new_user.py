"""TLCM's out-of-sample model (Serra, Tiňo, Xu and Yao 2024, Eqs. 20-22)."""

import jax.numpy as jnp
from numpyro import plate, sample
from numpyro.distributions import Categorical

from opinionlab.models.shared import Floats, Grid, Ints, channel


def tlcm_new_user(
    words: Ints, word_probs: Floats, item_classes: Floats, item_grid: Grid, item_sigma: float
) -> None:
    """One review of a known item, all of whose words share one user class under a flat prior.

    Args:
        words: [token] the review.
        word_probs: [user class, item class, word] the fitted P(w | y_u, y_p).
        item_classes: [item class] the fitted P(z_p | p) of the reviewed item.
        item_grid: rows and columns of the item map.
        item_sigma: the width of its channel.
    """
    emission, item_channel = jnp.asarray(word_probs), channel(item_grid, item_sigma)
    flat = jnp.full(len(word_probs), 1 / len(word_probs))
    noisy_user_class = sample("noisy_user_class", Categorical(flat))
    with plate("token", len(words)):
        item_class = sample("item_class", Categorical(jnp.asarray(item_classes)))
        noisy_item_class = sample("noisy_item_class", Categorical(item_channel[item_class]))
        sample("word", Categorical(emission[noisy_user_class, noisy_item_class]), obs=words)
