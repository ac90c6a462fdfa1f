"""The values that a program's discrete latents can take together, and their numbering."""

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opinionlab.validation.oracles.layout import Bools, Floats, Ints, Layout

State = dict[str, Ints]


class Latent(NamedTuple):
    """A discrete latent site.

    Attributes:
        weights: how often each of its values counts; 0 where it is padding or observed.
        labels: its value where `obs_mask` observes it, and −1 elsewhere.
    """

    n_values: int
    plates: frozenset[str]
    weights: Floats
    labels: Ints


class States(Layout):
    """A flat state has a *position* for each latent value, also for padding and for labels.

    Attributes:
        sizes: [position] how many values its site has.
        n_values: [position] how many of them it can take; one for padding or a label.
        lowest: [position] the first of them.
        weights: [position] as for a `Latent`.
        count: how many states there are.
    """

    def __init__(self, latents: dict[str, Latent]) -> None:
        super().__init__({name: site.weights.shape for name, site in latents.items()})
        self.latents = latents
        self.weights: Floats = self.spread({n: z.weights for n, z in latents.items()}, float)
        labels = self.spread({name: site.labels for name, site in latents.items()}, int)
        self.sizes: Ints = self.spread({name: site.n_values for name, site in latents.items()}, int)
        self.is_padding: Bools = (self.weights == 0) & (labels < 0)
        self.n_values: Ints = np.where(self.weights > 0, self.sizes, 1)
        self.lowest: Ints = np.maximum(labels, 0)
        self.count = prod(self.n_values.tolist())

    @property
    def strides(self) -> Ints:
        """[position] what a step there adds to a state's number. The last changes fastest."""
        return self.count // np.cumprod(self.n_values)

    def numbered(self, numbers: Any) -> Ints:
        """The flat states with these numbers."""
        return self.lowest + np.asarray(numbers)[..., None] // self.strides % self.n_values

    def number(self, flat: Ints) -> Any:
        """The inverse of `numbered`."""
        return (flat - self.lowest) @ self.strides

    def random(self, rng: np.random.Generator, n_states: int) -> Ints:
        """[state, position] flat states, each as likely as any other."""
        return self.lowest + rng.integers(self.n_values, size=(n_states, self.size))

    def unpadded(self, state: Mapping[str, ArrayLike]) -> NDArray:
        """A state, or states with leading axes, flat and with 0 for whatever the padding held."""
        return np.where(self.is_padding, 0, self.join(state))

    def one(self, state: Mapping[str, ArrayLike]) -> NDArray:
        """The same, of a single state."""
        if (flat := self.unpadded(state)).ndim > 1:
            raise ValueError(
                f"A state's sites must have the shapes {self.shapes}, with no more axes."
            )
        return flat

    def is_valid(self, flat: NDArray) -> Bools:
        """[..., position] whether it holds one of its values."""
        return (flat >= self.lowest) & (flat < self.lowest + self.n_values) & (flat % 1 == 0)

    def flatten(self, state: Mapping[str, ArrayLike]) -> Ints:
        """A state, or states with leading axes, as checked flat vectors."""
        flat = self.unpadded(state)
        if flat.dtype.kind not in "iub":
            raise ValueError(f"A state must hold integers, not {flat.dtype}: use astype(int).")
        if not self.is_valid(flat).all():
            raise ValueError(f"A state is outside its sites' ranges. {self.complaint(flat)}")
        return flat.astype(np.int64)

    def complaint(self, flat: NDArray) -> str:
        """What is wrong with flat states that are not all valid."""
        *row, position = np.argwhere(~self.is_valid(flat))[0]
        low, high = self.lowest[position], self.lowest[position] + self.n_values[position] - 1
        allowed = f"lie in 0..{high}" if self.weights[position] else f"stay at its label, {low}"
        text = f"{self.places()[position]} is {flat[*row, position]}, and must {allowed}."
        if (self.is_valid(flat - 1) | self.is_padding).all():
            return f"{text} The values look one-based: subtract 1."
        return text
