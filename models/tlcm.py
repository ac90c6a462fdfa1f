"""TLCM (Serra, Tiňo, Xu and Yao 2024, Eqs. 2-9)."""

from math import prod

import numpy as np
from numpyro import plate, sample
from numpyro.distributions import Categorical

from opinionlab.models.shared import Floats, Grid, Ints, channel, dirichlet_table


def tlcm(
    users: Ints,
    items: Ints,
    words: Ints | None = None,
    *,
    n_users: int,
    n_items: int,
    n_words: int,
    user_grid: Grid,
    item_grid: Grid,
    user_sigma: float,
    item_sigma: float,
    user_prior: Floats | float = 1.0,
    item_prior: Floats | float = 1.0,
    word_prior: Floats | float = 1.0,
) -> None:
    """Each token takes a user class and an item class; noise moves both; the pair emits a word.

    `users`, `items` and `words` are [token]. Classes are drawn anew for each token, as Eqs. 5, 9
    and 37 have it. The Dirichlet priors are ours: without them this is the paper's likelihood.
    """
    n_user_classes, n_item_classes = classes = prod(user_grid), prod(item_grid)
    user_classes = dirichlet_table("user_classes", (n_users,), user_prior * np.ones(n_user_classes))
    item_classes = dirichlet_table("item_classes", (n_items,), item_prior * np.ones(n_item_classes))
    word_probs = dirichlet_table("word_probs", classes, word_prior * np.ones(n_words))
    user_channel, item_channel = channel(user_grid, user_sigma), channel(item_grid, item_sigma)
    with plate("token", len(users)):
        user_class = sample("user_class", Categorical(user_classes[users]))
        noisy_user_class = sample("noisy_user_class", Categorical(user_channel[user_class]))
        item_class = sample("item_class", Categorical(item_classes[items]))
        noisy_item_class = sample("noisy_item_class", Categorical(item_channel[item_class]))
        sample("word", Categorical(word_probs[noisy_user_class, noisy_item_class]), obs=words)
