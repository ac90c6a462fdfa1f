"""log p(data, state) with the Dirichlet sites integrated out, from the declaration alone.

If p(data, state | θ) = c ∏ θ^N, then N = θ ∂(log p)/∂θ: automatic differentiation reads the
counts off the program. Where every entry is 1, the gradient is N and the density is c. The integral
over each row of each table is then B(α + N) / B(α).
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from opinionlab.validation.oracles.declaration import (
    IMPOSSIBLE,
    Declaration,
    Density,
    Floats,
    Ints,
    Program,
    UnsupportedProgram,
    refuse,
    require_integrable,
)

MAX_STATES = 2**20


class Statistics(NamedTuple):
    """All that the joint depends on. Each field has a first axis over states.

    Attributes:
        counts: [state, entry] N, the power of each entry of the flat tables.
        concentrations: [state, entry] α.
        remainders: [state] log c, the factors that involve no table.
    """

    counts: Floats
    concentrations: Floats
    remainders: Floats


class CollapsedJoint:
    """A function from a state to log p(data, state). States with leading axes give an array."""

    def __init__(self, program: Program) -> None:
        self.declaration = declaration = Declaration(program)

        def log_density(params: jax.Array, state: jax.Array) -> tuple[jax.Array, Density]:
            density = declaration.evaluate(params, state)
            return density.terms.sum(), density._replace(terms=None)

        over_states = jax.vmap(jax.value_and_grad(log_density, has_aux=True), (None, 0))
        self._compiled = jax.jit(over_states)
        # Every state is vetted as it is scored. These few refuse most programs at once.
        rng = np.random.default_rng(0)
        self.score(rng.integers(declaration.n_values, size=(8, declaration.states.size)))

    def __call__(self, state: Mapping[str, ArrayLike]) -> Any:
        """log p(data, state)."""
        flat = self.declaration.flatten(state)
        log_joints = self.score(flat.reshape(int(np.prod(flat.shape[:-1])), flat.shape[-1]))
        return log_joints.reshape(flat.shape[:-1]) if flat.ndim > 1 else float(log_joints[0])

    def score(self, states: Ints) -> Floats:
        """[state] log p(data, state) of flat states."""
        parts = [
            batch.remainders + sum(self.log_integrals(batch).values())
            for batch in self.batches(states)
        ]
        return np.concatenate([np.zeros(0), *parts])

    @cached_property
    def enumerated(self) -> Floats:
        """[state] log p(data, state) of every state, in the order of their numbers."""
        n_states = self.declaration.n_states
        if n_states > MAX_STATES:
            exponent = np.log10(self.declaration.n_values).sum()
            raise UnsupportedProgram(
                f"The program has about 10^{exponent:.1f} states and at most {MAX_STATES:,} can "
                "be enumerated: use fewer tokens or classes."
            )
        chunks = np.array_split(np.arange(n_states), 1 + n_states // 2**16)
        return np.concatenate([self.score(self.declaration.numbered_states(c)) for c in chunks])

    def log_integrals(self, statistics: Statistics) -> dict[str, Floats]:
        """For each table, [state] the sum over its rows of log B(α + N) − log B(α)."""
        split, integrals = self.declaration.tables.split, {}
        for name, counts in split(statistics.counts).items():
            prior = split(statistics.concentrations)[name]
            total, used = prior.sum(axis=-1), counts > 0
            rising = np.zeros_like(counts)
            rising[used] = gammaln(prior[used] + counts[used]) - gammaln(prior[used])
            rows = rising.sum(axis=-1) - gammaln(total + counts.sum(axis=-1)) + gammaln(total)
            integrals[name] = rows.reshape(len(rows), -1).sum(axis=1)
        return integrals

    def statistics(self, states: Ints) -> Statistics:
        """Of a few flat states."""
        return Statistics(*map(np.concatenate, zip(*self.batches(states), strict=True)))

    def batches(self, states: Ints) -> Iterator[Statistics]:
        """The statistics of any number of flat states, a batch at a time."""
        size = 1 if len(states) == 1 else self.declaration.batch_size
        for start in range(0, len(states), size):
            yield self._read_batch(states[start : start + size], size)

    def _read_batch(self, states: Ints, size: int) -> Statistics:
        padded = states[np.arange(size) % len(states)].astype(np.int64)  # One shape, one compile.
        with jax.enable_x64():
            outputs = [self._compiled(probe, padded) for probe in self.declaration.probes]
        at_ones, at_random = jax.tree.map(lambda array: np.asarray(array)[: len(states)], outputs)
        (remainders, density), counts = at_ones
        refuse(density.flaws | at_random[0][1].improper)
        possible = ~(remainders < IMPOSSIBLE)
        counts = np.where(possible[:, None], counts, 0)
        require_integrable(self.declaration, counts, remainders)
        return Statistics(counts, density.concentrations, np.where(possible, remainders, -np.inf))


def collapsed_log_joint(program: Program | CollapsedJoint) -> CollapsedJoint:
    """A function from a state to log p(data, state), with the Dirichlet sites integrated out.

    A state maps each discrete latent site's name to an integer array. The function can be passed
    in place of the program to `exact_posterior`, `check_conditional` and `check_sweep`, which then
    compile and enumerate nothing anew.

    Raises:
        ValueError: the program is outside the supported class; the message says why.
    """
    return program if isinstance(program, CollapsedJoint) else CollapsedJoint(program)
