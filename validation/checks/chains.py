"""A user's sampler, run on many simulated data sets side by side."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray

from opinionlab.validation.checks.result import Counterexample, Result, show_arrays
from opinionlab.validation.oracles.layout import require_shape
from opinionlab.validation.oracles.simulation import Replicates, Simulator, Values
from opinionlab.validation.oracles.sites import OBSERVED, UNOBSERVED, partly_observed

Sampler = Callable[[dict[str, Any], dict[str, Any], np.random.Generator], Mapping[str, ArrayLike]]

N_TRIALS = 64  # Sweeps that show which sites the sampler holds.


class Broken(Exception):
    """The sampler did what no test of frequencies is needed for."""

    def __init__(self, text: str) -> None:
        self.result = Result(False, 1.0, "frequency gap", "its first sweeps", Counterexample(text))


class Chains:
    """A sampler and its program. It holds the sites that it changes or reads, and no others.

    Attributes:
        data, held: the names of the observed sites, and of those.
    """

    def __init__(self, simulator: Simulator, sampler: Sampler, rng: np.random.Generator) -> None:
        self.simulator, self._sampler, self._rng = simulator, sampler, rng
        variables = simulator.variables
        self._stems = [s for s in partly_observed(variables) if variables[s + OBSERVED].is_observed]
        self.data = [name for name, variable in variables.items() if variable.is_observed]
        self.held = unobserved = [name for name in variables if name not in self.data]
        before = simulator.draw(rng, N_TRIALS, {})
        after = self.advance(before, 1)
        unchanged = [name for name in unobserved if np.array_equal(before[name], after[name])]
        if unchanged == unobserved:
            raise Broken(f"The sampler changed nothing in {N_TRIALS} sweeps.")
        for name in unchanged:
            held = self.held
            try:
                self.held = [other for other in held if other != name]
                self.advance(before, 1)
            except KeyError:
                self.held = held

    def advance(self, values: Values, n_sweeps: int) -> Values:
        """The held sites and the data of each replicate, after some sweeps."""
        states = []
        with jax.enable_x64():
            for state, data in self.shown(values):
                for _ in range(n_sweeps):
                    state = state | self._checked(self._sampler(state, data, self._rng), state)
                states.append(state)
        after = {name: self._gathered(name, states, values[name]) for name in self.held}
        return after | {name: values[name] for name in self.data}

    def scored(self, known: Values) -> Replicates:
        """The replicates of these values, which must lie in their sites' supports."""
        replicates = self.simulator.score(known)
        for name in self.held:
            is_decided = self.simulator.needs.is_inside[name] <= known.keys()
            if is_decided and not replicates.is_inside[name].all():
                value = known[name][replicates.is_inside[name].argmin()]
                is_one_based = self.simulator.variables[name].is_discrete and known[name].min() == 1
                hint = " The values look one-based: subtract 1." if is_one_based else ""
                raise Broken(
                    f"The sampler went to {show_arrays({self._public(name): value})}, outside the "
                    f"site's support.{hint}"
                )
        return replicates

    def require_movement(self, before: Values, after: Values) -> None:
        """No entry that the prior varies may stay where it started in every replicate."""
        for name in self.held:
            varies = (before[name] != before[name][0]).any(axis=0)
            is_stuck = varies & (before[name] == after[name]).all(axis=0)
            for index in np.argwhere(is_stuck)[:1].tolist():
                raise Broken(
                    f"The sampler never changes {self._public(name)}{index or ''}. For one move "
                    'among several, give test="geweke".'
                )

    def shown(self, values: Values) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Copies of each replicate's state and data. A site with an `obs_mask` is in both."""
        state, data = (
            {self._public(name): values[name].copy() for name in names}
            for names in (self.held, self.data)
        )
        for stem in state.keys() & data.keys():
            is_label = self.simulator.variables[stem + OBSERVED].is_counted
            state[stem] = np.where(is_label, data[stem], state[stem])
        for row in range(len(next(iter(values.values())))):
            yield (
                {n: a[row, ...] for n, a in state.items()},
                {n: a[row, ...] for n, a in data.items()},
            )

    def _public(self, name: str) -> str:
        stem = name.removesuffix(OBSERVED).removesuffix(UNOBSERVED)
        return stem if stem in self._stems else name

    def _checked(self, new: Any, state: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(new, Mapping) or new.keys() - state.keys():
            found = list(new) if isinstance(new, Mapping) else type(new).__name__
            raise ValueError(
                f"The sampler must return a dict of some of {list(state)}, not {found}."
            )
        return {name: np.array(value) for name, value in new.items()}

    def _gathered(self, name: str, states: list[dict[str, Any]], before: NDArray) -> NDArray:
        variable, public = self.simulator.variables[name], self._public(name)
        for state in states:
            require_shape(repr(public), state[public], before.shape[1:])
        after = np.where(variable.is_counted, [state[public] for state in states], before)
        is_wrong = ~np.isfinite(after) | (variable.is_discrete & (after != np.round(after)))
        if is_wrong.any():
            wrong = after[np.argwhere(is_wrong)[0, 0]]
            raise Broken(f"The sampler went to {show_arrays({public: wrong})}.")
        return after.astype(before.dtype)
