"""log p(data, state) with the continuous sites integrated out, from the declaration alone.

Each row of each table integrates to B(α + N) / B(α). The means integrate as a Gaussian, which
leaves each rate a Gamma integral.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from opinionlab.validation.oracles.declaration import Declaration
from opinionlab.validation.oracles.families import TABLE
from opinionlab.validation.oracles.layout import Floats, Ints
from opinionlab.validation.oracles.sites import Program, UnsupportedProgram
from opinionlab.validation.oracles.squares import Minimum
from opinionlab.validation.oracles.statistics import Reader, Statistics

MAX_STATES = 2**20


class CollapsedJoint:
    """A function from a state to log p(data, state). States with leading axes give an array."""

    def __init__(self, program: Program) -> None:
        self.program, self.declaration = program, Declaration(program)
        self.reader = Reader(self.declaration)
        # Every state is vetted as it is scored. These few refuse most programs at once.
        self.score(self.declaration.states.random(np.random.default_rng(0), 8))

    def __call__(self, state: Mapping[str, ArrayLike]) -> Any:
        """log p(data, state)."""
        flat = self.declaration.states.flatten(state)
        log_joints = self.score(flat.reshape(int(np.prod(flat.shape[:-1])), flat.shape[-1]))
        return log_joints.reshape(flat.shape[:-1]) if flat.ndim > 1 else float(log_joints[0])

    def score(self, states: Ints) -> Floats:
        """[state] log p(data, state) of flat states."""
        return np.concatenate([np.zeros(0), *map(self.integrate, self.reader.batches(states))])

    @cached_property
    def enumerated(self) -> Floats:
        """[state] log p(data, state) of every state, in the order of their numbers."""
        states = self.declaration.states
        if states.count > MAX_STATES:
            raise UnsupportedProgram(
                f"The program has about 10^{np.log10(states.n_values).sum():.1f} states and at "
                f"most {MAX_STATES:,} can be enumerated: use fewer tokens or classes."
            )
        chunks = np.array_split(np.arange(states.count), 1 + states.count // 2**16)
        return np.concatenate([self.score(states.numbered(chunk)) for chunk in chunks])

    def integrate(self, statistics: Statistics) -> Floats:
        """[state] log p(data, state)."""
        a, b = statistics.concentrations[:, self.declaration.params.rates], statistics.prior_rates
        shapes, rates, least = self._gammas(statistics)
        of_rates = gammaln(shapes) - shapes * np.log(rates) - gammaln(a) + a * np.log(b)
        of_tables = sum(self.log_integrals(statistics).values())
        of_means = least.log_volume - least.constant
        return statistics.remainders + of_tables + of_rates.sum(axis=1) + of_means

    def log_integrals(self, statistics: Statistics) -> dict[str, Floats]:
        """For each table, [state] the sum over its rows of log B(α + N) − log B(α)."""
        params, integrals = self.declaration.params, {}
        for name, counts in params.held.split(statistics.counts).items():
            if params.families[name].role is not TABLE:
                continue
            prior = params.held.split(statistics.concentrations)[name]
            total, used = prior.sum(axis=-1), counts > 0
            rising = np.zeros_like(counts)
            rising[used] = gammaln(prior[used] + counts[used]) - gammaln(prior[used])
            rows = rising.sum(axis=-1) - gammaln(total + counts.sum(axis=-1)) + gammaln(total)
            integrals[name] = rows.reshape(len(rows), -1).sum(axis=1)
        return integrals

    def means(self, states: Ints) -> Floats:
        """[state, entry] the mean of each entry given the data and a flat state.

        For an InverseGamma site it is the mean of the site's value, which may be infinite.
        """
        params, statistics = self.declaration.params, self.reader.statistics(states)
        means = params.normalise(statistics.counts + statistics.concentrations)
        shapes, rates, least = self._gammas(statistics)
        with np.errstate(divide="ignore"):
            inverse = rates / np.maximum(shapes - 1, 0)
        means[:, params.rates] = np.where(params.powers[params.rates] > 0, shapes / rates, inverse)
        means[:, params.means] = least.means
        return means

    def _gammas(self, statistics: Statistics) -> tuple[Floats, Floats, Minimum]:
        """[state, rate] the shape and rate of each rate's posterior, with the means gone."""
        least, rates = statistics.squares.minimum(), self.declaration.params.rates
        if not least.is_determined[np.isfinite(statistics.remainders)].all():
            raise UnsupportedProgram(
                "Some Normal means are so loosely determined that rounding would spoil their "
                "integral: give their prior a smaller scale."
            )
        shapes = (statistics.concentrations + statistics.counts)[:, rates] - least.n_means / 2
        return shapes, statistics.prior_rates + least.exposures, least


def collapsed_log_joint(program: Program | CollapsedJoint) -> CollapsedJoint:
    """A function from a state to log p(data, state), with the continuous sites integrated out.

    A state maps each discrete latent site's name to an integer array. The function can be passed
    in place of the program anywhere. `exact_posterior` and the checks of conditionals, moves,
    sweeps and draws then compile and enumerate nothing anew.

    Raises:
        ValueError: the program is outside the supported class; the message says why.
    """
    return program if isinstance(program, CollapsedJoint) else CollapsedJoint(program)


def program_of(program: Program | CollapsedJoint) -> Program:
    """The program itself, also where its joint was given for it."""
    return program.program if isinstance(program, CollapsedJoint) else program
