"""The production code, spoken to in the declarations' terms: states and parameters by site name."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from opinionlab.inference.ljst import joint
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.inference.ljst.problem import Problem
from opinionlab.inference.method import adopt
from opinionlab.inference.tlcm import em
from opinionlab.inference.tlcm import gibbs as tlcm_gibbs
from opinionlab.inference.tlcm import problem as tlcm
from opinionlab.validation.oracles.layout import Floats, Ints
from opinionlab.validation.oracles.parameters import Params
from opinionlab.validation.oracles.states import State


@dataclass(frozen=True)
class TopicSampler:
    """A sampler of a sentiment-topic model, on one problem."""

    problem: Problem
    method: Any = CollapsedGibbs()  # noqa: RUF009

    def with_words(self, words: Ints) -> Self:
        """The same sampler on other [unit, 1 or 2] words."""
        return replace(self, problem=replace(self.problem, words=words))

    def log_joint(self, state: State) -> float:
        """log p(words, state)."""
        return joint.log_joint(self.problem, self.cells(state))

    def conditional(self, state: State, unit: int) -> Floats:
        """The weights from which the kernel draws, with the axes in program order."""
        weights = self.method.weights(self.problem, self._restore(state), unit)
        return weights.T if self.problem.structure == "jst" else weights

    def draw(self, state: State, unit: int, uniform: float) -> State:
        """The state after one unit is resampled with this uniform number."""
        return self._state(self.method.resample(self.problem, self._restore(state), unit, uniform))

    def sweep(self, state: State, rng: np.random.Generator, n_sweeps: int = 1) -> State:
        """The state after some sweeps."""
        inner = self._restore(state)
        for _ in range(n_sweeps):
            inner = self.method.step(self.problem, inner, rng)
        return self._state(inner)

    def cells(self, state: State) -> Ints:
        """[unit] which word distribution emits each unit."""
        return state["topic"] * self.problem.n_sentiments + state["sentiment"]

    @property
    def emission_prior(self) -> Floats:
        """[cell, word] the prior of each word distribution."""
        return np.tile(self.problem.word_prior, (self.problem.n_topics, 1))

    def _restore(self, state: State) -> Any:
        kept = {"cells": self.cells(state)}
        return (
            restore(self.problem, kept) if (restore := adopt(self.method, None).restore) else kept
        )

    def _state(self, inner: Any) -> State:
        cells = self.method.draw(self.problem, inner, None).astype(int)
        return dict(
            zip(("topic", "sentiment"), divmod(cells, self.problem.n_sentiments), strict=True)
        )


@dataclass(frozen=True)
class TlcmSampler:
    """TLCM's collapsed Gibbs sampler, with the methods of `TopicSampler` but `draw`."""

    problem: tlcm.Problem

    def with_words(self, words: Ints) -> Self:
        """The same sampler on other [token, 1] words."""
        reviews = replace(self.problem.reviews, words=words[:, 0])
        return replace(self, problem=replace(self.problem, reviews=reviews))

    def log_joint(self, state: State) -> float:
        """log p(words, state)."""
        return tlcm_gibbs.log_joint(self.problem, tlcm_gibbs.State(**state))

    def conditional(self, state: State, token: int) -> Floats:
        """The law of one token's four classes."""
        return tlcm_gibbs.conditional(self.problem, tlcm_gibbs.State(**state), token)

    def sweep(self, state: State, rng: np.random.Generator, n_sweeps: int = 1) -> State:
        """The state after some sweeps."""
        inner = tlcm_gibbs.State(**state)
        for _ in range(n_sweeps):
            inner = tlcm_gibbs.step(self.problem, inner, rng)
        return inner._asdict()

    def cells(self, state: State) -> Ints:
        """[token] which word distribution emits each token."""
        return state["noisy_user_class"] * self.problem.shape[1] + state["noisy_item_class"]

    @property
    def emission_prior(self) -> Floats:
        """[cell, word] the prior of each word distribution."""
        return np.tile(self.problem.word_prior, (np.prod(self.problem.shape[:2]), 1))


@dataclass(frozen=True)
class TlcmEm:
    """An EM method of TLCM, on one problem."""

    problem: tlcm.Problem
    method: Any = em

    @property
    def has_prior(self) -> bool:
        """False for maximum likelihood."""
        return bool(self.problem.word_prior.any())

    def log_likelihood(self, params: Params) -> float:
        """Eq. 9."""
        return em.log_likelihood(self.problem, tlcm.Params(**params))

    def expected_counts(self, params: Params) -> Params:
        """The E-step."""
        return em.expected_counts(self.problem, tlcm.Params(**params))[0]._asdict()

    def step(self, params: Params, n_steps: int = 1) -> Params:
        """The parameters after some steps."""
        state = self.method.init(self.problem, tlcm.Params(**params))
        for _ in range(n_steps):
            state = self.method.step(self.problem, state)
        return self.method.params(self.problem, state)._asdict()


Sampler = TopicSampler | TlcmSampler
