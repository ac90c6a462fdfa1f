"""The posterior of a tiny corpus, by enumeration."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from opinionlab.validation.oracles.collapsed import CollapsedJoint, collapsed_log_joint
from opinionlab.validation.oracles.flaws import NO_STATE
from opinionlab.validation.oracles.layout import Floats, Ints
from opinionlab.validation.oracles.parameters import Params
from opinionlab.validation.oracles.sites import Program, UnsupportedProgram
from opinionlab.validation.oracles.states import State

STATES_PER_CHUNK = 2**14


class ExactPosterior:
    """p(state | data) for every state.

    Attributes:
        probabilities: [state], in the order of `states`.
        log_evidence: log p(data).
    """

    def __init__(self, joint: CollapsedJoint) -> None:
        self.joint, self.space = joint, joint.declaration.states
        if np.isneginf(joint.enumerated).all():
            raise UnsupportedProgram(NO_STATE)
        self.log_evidence = float(logsumexp(joint.enumerated))
        self.probabilities: Floats = np.exp(joint.enumerated - self.log_evidence)

    def __repr__(self) -> str:
        n_states = len(self.probabilities)
        return f"ExactPosterior({n_states:,} states, log evidence {self.log_evidence:.6f})"

    @cached_property
    def states(self) -> State:
        """For each latent site, [state, *shape] its value in every state."""
        numbers = np.arange(len(self.probabilities))
        return self.space.split(self.space.numbered(numbers))

    @cached_property
    def marginals(self) -> dict[str, Floats]:
        """For each latent site, [*shape, value] the posterior probability of each value."""
        space = self.space
        widths = [site.n_values for site in space.latents.values()]
        laws = np.zeros((space.size, max(widths, default=0)))
        for law, low, n, stride in zip(
            laws, space.lowest, space.n_values, space.strides, strict=True
        ):
            law[low : low + n] = self.probabilities.reshape(-1, n, stride).sum(axis=(0, 2))
        return {
            name: np.moveaxis(by_value[:width], 0, -1)
            for (name, by_value), width in zip(space.split(laws.T).items(), widths, strict=True)
        }

    @cached_property
    def means(self) -> Params:
        """For each continuous site, its posterior mean."""
        params = self.joint.declaration.params
        total = np.zeros(params.size)
        for states, probabilities in self.chunks():
            if (is_possible := probabilities > 0).any():
                total += probabilities[is_possible] @ self.joint.means(states[is_possible])
        return {
            name: mean[..., 1] if params.families[name].is_pair else mean
            for name, mean in params.held.split(total).items()
        }

    def index(self, state: Mapping[str, ArrayLike]) -> Any:
        """Where a state, or each of several along leading axes, stands in `probabilities`."""
        return self.space.number(self.space.flatten(state))

    def probability(self, state: Mapping[str, ArrayLike]) -> Any:
        """p(state | data)."""
        return self.probabilities[self.index(state)]

    def sample(self, rng: np.random.Generator, n_draws: int) -> State:
        """Independent draws, along a first axis."""
        numbers = rng.choice(len(self.probabilities), n_draws, p=self.probabilities)
        return self.space.split(self.space.numbered(numbers))

    def after_gibbs(self, law: Floats) -> Floats:
        """[state] what a sweep of single-site Gibbs makes of a law."""
        for shape in zip(self.space.n_values, self.space.strides, strict=True):
            weights = self.probabilities.reshape(-1, *shape)
            totals = np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
            law = (law.reshape(-1, *shape).sum(axis=1, keepdims=True) * (weights / totals)).ravel()
        return law

    def chunks(self) -> Iterator[tuple[Ints, Floats]]:
        """All flat states and their probabilities, in pieces of bounded size."""
        for start in range(0, len(self.probabilities), STATES_PER_CHUNK):
            part = self.probabilities[start : start + STATES_PER_CHUNK]
            yield self.space.numbered(start + np.arange(len(part))), part


def exact_posterior(program: Program | CollapsedJoint) -> ExactPosterior:
    """Every state's probability, the marginals, the other sites' means and the log evidence.

    Raises:
        ValueError: the program is outside the supported class, or has over 2^20 states.
    """
    return ExactPosterior(collapsed_log_joint(program))
