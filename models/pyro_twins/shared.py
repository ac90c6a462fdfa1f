"""The steps that the Pyro programs have in common, in float64."""

from typing import Any

import torch
from pyro import plate_stack, sample
from pyro.distributions import Dirichlet


def indices(numbers: Any) -> torch.Tensor:
    """Integers that torch can index with."""
    return torch.tensor(numbers, dtype=torch.long)


def dirichlet_table(name: str, shape: tuple[int, ...], concentration: Any) -> torch.Tensor:
    """A table whose rows along the last axis are independent Dirichlet draws."""
    with plate_stack(f"{name}_rows", shape[:-1]):
        return sample(
            name, Dirichlet(torch.tensor(concentration, dtype=torch.float64).expand(shape))
        )


def channel(grid: tuple[int, int], sigma: float) -> torch.Tensor:
    """[class z, noisy class y] P(y | z) of TLCM's Eq. 2."""
    places = torch.cartesian_prod(*(torch.arange(side, dtype=torch.float64) for side in grid))
    return torch.softmax(-((places[:, None] - places) ** 2).sum(-1) / (2 * sigma**2), dim=1)
