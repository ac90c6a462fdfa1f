"""Observations that a fit of a program has not seen, and their perplexity under it."""

from dataclasses import dataclass

import numpy as np

from opinionlab.estimators.derived.fit import Fit
from opinionlab.inference.derived.problem import Problem, logarithms
from opinionlab.inference.derived.structure import Factor, Floats, Ints, Structure

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class HeldOut:
    """The observations of `scored`, less those of `given`, on which they are conditioned."""

    scored: Problem
    given: Problem | None = None

    def perplexity(self, fit: Fit) -> float:
        """Per observation, at each chain's estimate of the tables; the chains' geometric mean."""
        structure = self.scored.structure
        n_given = _n_observations(self.given.structure) if self.given else 0
        scores = [self._log_probability(fit, chain) for chain in range(len(fit.log_joints))]
        return float(np.exp(-np.mean(scores) / (_n_observations(structure) - n_given)))

    def _log_probability(self, fit: Fit, chain: int) -> float:
        """Latents in a loop cannot be summed out, so they stay as the chain left them."""
        structure = self.scored.structure
        logs = logarithms(structure.join_tables({n: v[chain] for n, v in fit.means.items()}))
        problems = [self.scored, self.given] if self.given else [self.scored]
        if self.scored.is_forest:
            totals = [problem.summed.expect(logs, with_counts=False)[0] for problem in problems]
        else:
            state = structure.checked({n: v[chain] for n, v in fit.states.items()})
            totals = [_at_state(problem.structure, logs, state) for problem in problems]
        return totals[0] - sum(totals[1:])


def random_part(problem: Problem, seed: int) -> HeldOut | None:
    """A random tenth of the observations, given the rest. None if there are too few to part.

    The copies that a weight makes of one observation stay together.
    """
    structure, rng = problem.structure, np.random.default_rng(seed)
    total = sum(int((~factor.is_copy).sum()) for factor in structure.factors if _is_data(factor))
    if total < 2:
        return None
    kept, factors = rng.permutation(total) >= HELD_OUT_SHARE * total, []
    for factor in structure.factors:
        if _is_data(factor):
            own, kept = np.split(kept, [(~factor.is_copy).sum()])
            factor = factor.take(own[np.cumsum(~factor.is_copy) - 1])
        if len(factor.kinds):
            factors.append(factor)
    return HeldOut(problem, Problem(structure.with_factors(factors)))


def other_data(problem: Problem, other: Problem) -> HeldOut:
    """The observations of another program, which must have the same tables."""
    ours, theirs = (
        {table.name: (table.shape, table.is_beta) for table in each.structure.tables}
        for each in (problem, other)
    )
    if ours != theirs or not _n_observations(other.structure):
        raise ValueError(
            "held_out must be the same program bound to other observations: its Dirichlet and "
            "Beta sites need the same names and shapes."
        )
    if not other.is_forest:
        raise ValueError("The latents of held_out form a loop, so they cannot be summed out.")
    return HeldOut(other)


def _is_data(factor: Factor) -> bool:
    """A term that reads no table, such as a `numpyro.factor`, need not be a probability."""
    return factor.is_observed and any(use.table for use in factor.uses)


def _n_observations(structure: Structure) -> int:
    return sum(len(factor.kinds) for factor in structure.factors if _is_data(factor))


def _at_state(structure: Structure, logs: Floats, state: Ints) -> float:
    return sum(logs[factor.used(state)[0]].sum() for factor in structure.factors)
