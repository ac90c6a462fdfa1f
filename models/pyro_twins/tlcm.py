"""TLCM in Pyro."""

from math import prod

from pyro import plate, sample
from pyro.distributions import Categorical

from opinionlab.models.pyro_twins.shared import channel, dirichlet_table, indices
from opinionlab.models.shared import Floats, Grid, Ints


def tlcm(
    users: Ints,
    items: Ints,
    words: Ints,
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
    """The twin of `opinionlab.models.tlcm.tlcm`."""
    n_user_classes, n_item_classes = classes = prod(user_grid), prod(item_grid)
    user_classes = dirichlet_table("user_classes", (n_users, n_user_classes), user_prior)
    item_classes = dirichlet_table("item_classes", (n_items, n_item_classes), item_prior)
    word_probs = dirichlet_table("word_probs", (*classes, n_words), word_prior)
    user_channel, item_channel = channel(user_grid, user_sigma), channel(item_grid, item_sigma)
    with plate("token", len(users)):
        user_class = sample("user_class", Categorical(user_classes[indices(users)]))
        noisy_user_class = sample("noisy_user_class", Categorical(user_channel[user_class]))
        item_class = sample("item_class", Categorical(item_classes[indices(items)]))
        noisy_item_class = sample("noisy_item_class", Categorical(item_channel[item_class]))
        emission = Categorical(word_probs[noisy_user_class, noisy_item_class])
        sample("word", emission, obs=indices(words))
