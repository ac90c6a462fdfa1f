"""The steps that several generative stories have in common."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from numpyro import plate_stack, sample
from numpyro.distributions import Dirichlet

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Grid = tuple[int, int]


def dirichlet_table(name: str, rows: tuple[int, ...], concentration: Floats) -> Array:
    """A table [*rows, category] whose rows are independent Dirichlet draws."""
    with plate_stack(f"{name}_rows", rows):
        return sample(name, Dirichlet(concentration))


def channel(grid: Grid, sigma: float) -> Array:
    """[class z, noisy class y] P(y | z) of TLCM's Eq. 2, with the cells numbered row by row."""
    places = np.array(list(np.ndindex(*grid)))
    squared_distances = ((places[:, None] - places) ** 2).sum(axis=-1)
    closeness = np.exp(-squared_distances / (2 * sigma**2))
    return jnp.asarray(closeness / closeness.sum(axis=1, keepdims=True))
