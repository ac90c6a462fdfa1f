"""The evidence lower bound of a fully factorised q, and each factor's optimum, by enumeration.

The best q of one factor is proportional to exp E[log p], with the expectation over all the others.
For a conjugate site that is its prior, updated by the expected statistics.
"""

from typing import NamedTuple

import jax
import numpy as np
from scipy import stats
from scipy.special import digamma, entr, gammaln, softmax

from opinionlab.validation.oracles.declaration import Declaration
from opinionlab.validation.oracles.flaws import NO_STATE
from opinionlab.validation.oracles.layout import Bools, Floats
from opinionlab.validation.oracles.sites import Program, UnsupportedProgram
from opinionlab.validation.oracles.statistics import Reader

MAX_STATES = 2**16


class Factors(NamedTuple):
    """A fully factorised q.

    Attributes:
        laws: [position, value] of the latents.
        first: [entry] a concentration, or the loc of a mean.
        second: [entry] the rate of a rate, or the scale of a mean; unused for a table.
    """

    laws: Floats
    first: Floats
    second: Floats


class MeanField:
    """What a program implies for any such q.

    Attributes:
        is_allowed: [position, value] whether any possible state has it.
    """

    def __init__(self, program: Program) -> None:
        self.declaration = declaration = Declaration(program)
        space = declaration.states
        if space.count > MAX_STATES:
            raise UnsupportedProgram(
                f"At most {MAX_STATES:,} states can be enumerated: use fewer tokens or classes."
            )
        states = space.numbered(np.arange(space.count))
        statistics = Reader(declaration).statistics(states)
        is_possible = np.isfinite(statistics.remainders)
        if not is_possible.any():
            raise UnsupportedProgram(NO_STATE)
        self._states = states[is_possible]
        self._statistics = jax.tree.map(lambda part: part[is_possible], statistics)
        self.is_allowed: Bools = np.zeros((space.size, space.sizes.max(initial=1)), bool)
        self.is_allowed[np.arange(space.size), self._states] = True
        self._is_alive = self._statistics.concentrations[0] > 0
        if (
            self.is_allowed.sum(axis=1).prod() != len(self._states)
            or ((self._statistics.concentrations > 0) != self._is_alive).any()
        ):
            raise UnsupportedProgram(
                "Some latents rule out each other's values, or entries of a table, so a factorised "
                "q has a bound of −∞: replace those zeros by small probabilities."
            )

    def random(self, rng: np.random.Generator, spread: float) -> Factors:
        """A q that has a finite bound, with its rates and means around the data's `Centre`."""
        params, (counts, *_, squares) = self.declaration.params, self._statistics
        centre = squares.pooled(np.array(1 / len(counts))).centre(counts.mean(axis=0)[params.rates])
        laws = rng.uniform(0.05, 1, self.is_allowed.shape) ** 2 * self.is_allowed
        first, second = rng.uniform(0.3, 3, (2, params.size))
        first[~self._is_alive] = 0
        rates, first[params.means] = centre.around(spread, rng)
        first[params.rates] /= spread
        second[params.rates] = first[params.rates] / rates
        second[params.means] *= spread * centre.scales
        return Factors(laws / laws.sum(axis=1, keepdims=True), first, second)

    def bound(self, q: Factors, copies: bool) -> float:
        """E[log p] − E[log q]. With `copies`, a latent of weight n stands for n latents."""
        params, first = self.declaration.params, q.first
        of_latents = entr(q.laws).sum(axis=1) @ self._multiplicities(copies)
        of_tables = -self._log_dirichlets(first[None], self._expected_logs(q))[0]
        of_rates = stats.gamma.entropy(first[params.rates], scale=1 / q.second[params.rates])
        of_means = stats.norm.entropy(scale=q.second[params.means])
        expected = self._probabilities(q).prod(axis=1) @ self._expected_log_joints(q)
        return float(expected + of_latents + of_tables + of_rates.sum() + of_means.sum())

    def optima(self, q: Factors, copies: bool) -> Factors:
        """Each factor's optimum, given all the others as they are in `q`."""
        params, statistics = self.declaration.params, self._statistics
        each, log_joints = self._probabilities(q), self._expected_log_joints(q)
        logs = np.full(q.laws.shape, -np.inf)
        for position, row in enumerate(logs):
            others = np.delete(each, position, axis=1).prod(axis=1)
            sums = np.bincount(self._states[:, position], others * log_joints, len(row))
            row[self.is_allowed[position]] = sums[self.is_allowed[position]]
        laws = softmax(logs / self._multiplicities(copies)[:, None], axis=1)

        weights, squares = each.prod(axis=1), statistics.squares
        first, second = weights @ (statistics.concentrations + statistics.counts), q.second.copy()
        second[params.rates] = weights @ (
            statistics.prior_rates + squares.by_rate(self._squared(q))
        )
        locs = q.first[params.means]
        pulls = 2 * weights[:, None] * squares.precisions(self._expected_rates(q))
        precisions = np.einsum("st,stm->m", pulls, squares.slopes**2)
        gradient = np.einsum("st,stm->m", pulls * squares.residuals(locs), squares.slopes)
        first[params.means], second[params.means] = locs - gradient / precisions, precisions**-0.5
        return Factors(laws, first, second)

    def _multiplicities(self, copies: bool) -> Floats:
        weights = self.declaration.states.weights
        return np.where(copies & (weights > 0), weights, 1)

    def _probabilities(self, q: Factors) -> Floats:
        """[state, position] q of the state's value there."""
        return q.laws[np.arange(len(q.laws)), self._states]

    def _expected_rates(self, q: Factors) -> Floats:
        rates = self.declaration.params.rates
        return q.first[rates] / q.second[rates]

    def _expected_logs(self, q: Factors) -> Floats:
        """[entry] E log θ or E log λ, and 0 for a mean or an entry that is always 0."""
        params = self.declaration.params
        with np.errstate(invalid="ignore"):
            below = np.where(params.is_table, digamma(params.row_totals(q.first)), np.log(q.second))
            return np.where(self._is_alive, digamma(q.first) - below, 0)

    def _squared(self, q: Factors) -> Floats:
        """[state, term] E residual²."""
        means, squares = self.declaration.params.means, self._statistics.squares
        return squares.residuals(q.first[means]) ** 2 + squares.slopes**2 @ q.second[means] ** 2

    def _log_dirichlets(self, concentrations: Floats, logs: Floats) -> Floats:
        """[state] Σ log Dirichlet(θ | [state, entry] concentrations), where log θ is `logs`."""
        params = self.declaration.params
        is_counted = params.is_table & self._is_alive
        alpha = concentrations[:, is_counted]
        totals = params.row_totals(concentrations)[:, is_counted]
        # A row's Γ(Σα) is shared out among its entries.
        each = (alpha - 1) * logs[is_counted] - gammaln(alpha) + alpha / totals * gammaln(totals)
        return each.sum(axis=1)

    def _expected_log_joints(self, q: Factors) -> Floats:
        """[state] E log p(data, state, parameters), over the parameters."""
        counts, concentrations, b, remainders, squares = self._statistics
        at = self.declaration.params.rates
        logs = self._expected_logs(q)
        rates = self._expected_rates(q)
        a = concentrations[:, at]
        gammas = a * np.log(b) - gammaln(a) + (a - 1) * logs[at] - b * rates
        priors = self._log_dirichlets(concentrations, logs) + gammas.sum(axis=1)
        exposed = (squares.precisions(rates) * self._squared(q)).sum(axis=1)
        return remainders + counts @ logs - exposed + priors
