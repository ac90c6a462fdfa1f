"""The posterior of a tiny corpus, by enumeration."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from opinionlab.validation.oracles.collapsed import CollapsedJoint, collapsed_log_joint
from opinionlab.validation.oracles.declaration import (
    Floats,
    Ints,
    Params,
    Program,
    State,
    UnsupportedProgram,
)

STATES_PER_CHUNK = 2**14


class ExactPosterior:
    """p(state | data) for every state.

    Attributes:
        probabilities: [state], in the order of `states`.
        log_evidence: log p(data).
    """

    def __init__(self, joint: CollapsedJoint) -> None:
        self.joint, self.declaration = joint, joint.declaration
        if np.isneginf(joint.enumerated).all():
            raise UnsupportedProgram("The program gives its data probability zero.")
        self.log_evidence = float(logsumexp(joint.enumerated))
        self.probabilities: Floats = np.exp(joint.enumerated - self.log_evidence)

    def __repr__(self) -> str:
        n_states = len(self.probabilities)
        return f"ExactPosterior({n_states:,} states, log evidence {self.log_evidence:.6f})"

    @cached_property
    def states(self) -> State:
        """For each latent site, [state, *shape] its value in every state."""
        numbers = np.arange(len(self.probabilities))
        return self.declaration.states.split(self.declaration.numbered_states(numbers))

    @cached_property
    def marginals(self) -> dict[str, Floats]:
        """For each latent site, [*shape, value] the posterior probability of each value."""
        declaration = self.declaration
        by_position = [
            self.probabilities.reshape(-1, n_values, stride).sum(axis=(0, 2))
            for n_values, stride in zip(declaration.n_values, declaration.strides, strict=True)
        ]
        return {
            name: np.reshape(by_position[part], (*shape, declaration.latents[name].n_values))
            for (name, part), shape in zip(
                declaration.states.slices.items(), declaration.states.shapes.values(), strict=True
            )
        }

    @cached_property
    def means(self) -> Params:
        """For each Dirichlet site, its posterior mean."""
        total = np.zeros(self.declaration.tables.size)
        for states, probabilities in self.chunks():
            counts, concentrations, _ = self.joint.statistics(states)
            total += probabilities @ self.declaration.normalise(counts + concentrations)
        return self.declaration.tables.split(total)

    def index(self, state: Mapping[str, ArrayLike]) -> Any:
        """Where a state, or each of several along leading axes, stands in `probabilities`."""
        return self.declaration.flatten(state) @ self.declaration.strides

    def probability(self, state: Mapping[str, ArrayLike]) -> Any:
        """p(state | data)."""
        return self.probabilities[self.index(state)]

    def sample(self, rng: np.random.Generator, n_draws: int) -> State:
        """Independent draws, along a first axis."""
        numbers = rng.choice(len(self.probabilities), n_draws, p=self.probabilities)
        return self.declaration.states.split(self.declaration.numbered_states(numbers))

    def chunks(self) -> Iterator[tuple[Ints, Floats]]:
        """All flat states and their probabilities, in pieces of bounded size."""
        for start in range(0, len(self.probabilities), STATES_PER_CHUNK):
            part = self.probabilities[start : start + STATES_PER_CHUNK]
            yield self.declaration.numbered_states(start + np.arange(len(part))), part


def exact_posterior(program: Program | CollapsedJoint) -> ExactPosterior:
    """Every state's probability, the marginals, the Dirichlet sites' means and the log evidence.

    Raises:
        ValueError: the program is outside the supported class, or has over 2^20 states.
    """
    return ExactPosterior(collapsed_log_joint(program))
