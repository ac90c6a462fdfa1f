"""Forward simulation of our programs, in time and memory that do not multiply tokens by words.

Run as it is written, ``Categorical(word_probs[topic, sentiment])`` gathers one row of word
probabilities for each token. So the program is handed, in place of each Dirichlet table, a table
of row labels with a last axis of length one. Its own indexing then says which row each token
draws from, and the draw is a binary search in that row.
"""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import numpyro
from numpy.typing import NDArray
from numpyro.distributions import Dirichlet
from numpyro.primitives import Messenger
from scipy.special import softmax

from opinionlab.models.shared import Floats, Ints

# Labels are negative, so that they cannot be taken for probabilities: -1 - (table × this + row).
ROWS_PER_TABLE = 2**40


def simulate(
    program: Callable[[], None],
    seed: int | np.random.Generator = 0,
    given: Mapping[str, NDArray] | None = None,
) -> dict[str, NDArray]:
    """One draw of every unobserved site of a program of this package, by name.

    Args:
        program: a program that needs no arguments, with its words left out.
        seed: a seed, or a generator to draw from.
        given: sites to hold at these values. Only what comes after them is affected.
    """
    simulator = _Simulator(np.random.default_rng(seed), given or {})
    with jax.enable_x64(), numpyro.validation_enabled(False), simulator:
        program()
    if unknown := simulator.given.keys() - simulator.draws.keys():
        raise ValueError(f"The program has no unobserved site named {min(unknown)!r}.")
    return simulator.draws


class _Simulator(Messenger):
    def __init__(self, rng: np.random.Generator, given: Mapping[str, NDArray]) -> None:
        super().__init__()
        self.rng, self.given = rng, given
        self.draws: dict[str, NDArray] = {}
        self.tables: list[Floats] = []

    def process_message(self, site: dict[str, Any]) -> None:
        if site["type"] != "sample" or site["value"] is not None:
            return
        name, shape = site["name"], site["fn"].shape()
        distribution = getattr(site["fn"], "base_dist", site["fn"])  # A plate wraps it.
        is_table = isinstance(distribution, Dirichlet)
        if name in self.given:
            value = np.asarray(self.given[name])
            if value.shape != shape:
                raise ValueError(f"{name!r} must have the shape {shape}, not {value.shape}.")
        elif is_table:
            value = _draw_dirichlet(np.asarray(distribution.concentration), shape, self.rng)
        else:
            value = self._draw_categorical(np.asarray(distribution.probs), shape)
        self.draws[name] = value
        site["value"] = self._label_rows(value) if is_table else value

    def _label_rows(self, table: Floats) -> Floats:
        first = len(self.tables) * ROWS_PER_TABLE
        self.tables.append(table.reshape(-1, table.shape[-1]))
        return (-1.0 - first - np.arange(len(self.tables[-1]))).reshape(*table.shape[:-1], 1)

    def _draw_categorical(self, probs: Floats, shape: tuple[int, ...]) -> Ints:
        if probs.size and probs.flat[0] < 0:
            tables, rows = np.divmod((-1 - probs[..., 0]).astype(np.int64), ROWS_PER_TABLE)
            table = self.tables[tables.flat[0]]
        else:
            table = probs.reshape(-1, probs.shape[-1])
            rows = np.arange(len(table)).reshape(probs.shape[:-1])
        return _draw_from_rows(table, np.broadcast_to(rows, shape), self.rng)


def _draw_dirichlet(prior: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Gamma(a) = Gamma(a + 1) × U^(1/a), in logs: at small a a whole row can underflow."""
    logs = np.log(rng.standard_gamma(prior + 1, shape))
    logs -= rng.standard_exponential(shape) / prior
    return softmax(logs, axis=-1)


def _draw_from_rows(table: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """Lay the rows' cumulative sums end to end, so that row r spans r to r + 1, and search."""
    ends = table.cumsum(axis=1)
    ends /= ends[:, -1:]
    ends += np.arange(len(table))[:, None]
    targets = np.minimum(rows + rng.random(rows.shape), np.nextafter(rows + 1.0, 0))
    found = np.searchsorted(ends.ravel(), targets, side="right")
    return (found - rows * table.shape[1]).astype(np.int32)
