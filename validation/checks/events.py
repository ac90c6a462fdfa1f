"""Events whose exact probabilities summarise an enumerated posterior."""

from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from opinionlab.validation.checks.frequencies import check_frequencies
from opinionlab.validation.checks.result import Result, show_arrays
from opinionlab.validation.oracles.layout import Ints
from opinionlab.validation.oracles.posterior import ExactPosterior

N_LIKELIEST = 32
MAX_PAIRS = 128
QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)


class Events:
    """Each value of each position, ties between positions, likely states, and the log joint.

    Ties and the log joint do not change when labels switch, so they have power where symmetry
    makes every marginal uniform whatever the sampler does.
    """

    def __init__(self, posterior: ExactPosterior) -> None:
        self.posterior = posterior
        space, log_joints = posterior.space, posterior.joint.enumerated
        places, free = space.places(), np.flatnonzero(space.n_values > 1).tolist()
        values = [(i, value) for i in free for value in range(space.n_values[i])]
        # Sites of one value each, as a loop makes them, are compared as if they were one site.
        sites = [[i for i in free if part.start <= i < part.stop] for part in space.slices.values()]
        alone = [positions[0] for positions in sites if len(positions) == 1]
        pairs = [
            pair for own in (*sites, alone) for pair in islice(combinations(own, 2), MAX_PAIRS)
        ]
        self._values, self._pairs = (np.array(x, int).reshape(-1, 2).T for x in (values, pairs))
        order = np.argsort(log_joints)
        self._likeliest = order[-N_LIKELIEST:]
        cuts = np.searchsorted(posterior.probabilities[order].cumsum(), QUANTILES)
        self._levels = np.unique([-np.inf, *(log_joints[order[cuts]] + 1e-6)])
        self.names = [
            *(f"{places[i]} = {value}" for i, value in values),
            *(f"{places[i]} = {places[j]}" for i, j in pairs),
            *(show_arrays(space.split(s)) for s in space.numbered(self._likeliest)),
            *(f"log joint ≤ {level:.4f}" for level in self._levels),
        ]
        self.probabilities = sum(weights @ self.happen(s) for s, weights in posterior.chunks())

    def happen(self, states: Ints) -> NDArray[np.bool_]:
        """[state, event] for flat states."""
        numbers = self.posterior.space.number(states)[:, None]
        return np.hstack(
            [
                states[:, self._values[0]] == self._values[1],
                states[:, self._pairs[0]] == states[:, self._pairs[1]],
                numbers == self._likeliest,
                self.posterior.joint.enumerated[numbers] <= self._levels,
            ]
        )

    def check(
        self, states: Ints, scope: str, false_alarm_rate: float, rng: np.random.Generator
    ) -> Result:
        """Whether flat states could be independent draws from the posterior."""
        probabilities = np.asarray(self.probabilities)
        return check_frequencies(
            self.happen(states), probabilities, self.names, scope, false_alarm_rate, rng
        )
