"""The two meanings of a latent under a `scale`. NumPyro uses both, and each makes a valid method.

Its log density multiplies each term by the weight n, so that n copies of the data share one latent.
Its enumerated ELBO, like pLSA on a matrix of counts, takes the weight for n latents: for *copies*.
"""

import numpy as np

from opinionlab.validation.oracles.layout import Floats


def readings(weights: Floats) -> list[bool]:
    """Whether weights stand for copies: the answers to try. A weight of NaN rules that out."""
    is_weighted = not (np.isin(weights, (0, 1)).all() or np.isnan(weights).any())
    return [True, False] if is_weighted else [False]


def reading(weights: Floats, copies: bool) -> str | None:
    """A sentence on the meaning that a pass has, if the weights leave a choice."""
    if np.isin(weights, (0, 1)).all():
        return None
    meaning = "n latents" if copies else "one latent that n copies of the data share"
    return f"Your code takes a latent of weight n for {meaning}."
