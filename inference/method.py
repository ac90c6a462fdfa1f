"""What an inference method offers, and the one place where that is found out.

A method is any object or module with the functions of `Sampler` or of `MapSampler`. `step` may
overwrite the state that it is given. Besides, a method may have:

- ``export(state)`` and ``restore(problem, exported)``, to and from plain arrays. Without both, the
  state is copied as it is, about twice a second. One of ours may have `restore` alone, as a check.
- ``samples = False``, if its steps are no Markov chain on the posterior. An optimiser's are not.
- ``learns_priors = False``, if `step` cannot take a problem whose priors have changed.
- ``renumber(problem, state, order)``, which gives a new state whose topic j is the old one's
  ``order[j]``, both as exported. Without it, several chains learn one α for all their topics.
- ``step_together(problem, states, rngs)``, which gives the states that `step` would, only sooner,
  with ``team_size(problem, n_steps)``: the most chains that it takes after so many steps.
- ``diverged(problem, state)``, if a step can, and ``state_bytes(problem)``, for a large state.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, Protocol, runtime_checkable

from numpy.random import Generator
from numpy.typing import NDArray


@runtime_checkable
class Sampler(Protocol):
    """A method for the sentiment-topic models. Its result is the mean of its draws."""

    def init(self, problem: Any, rng: Generator) -> Any:
        """A state to start from."""

    def step(self, problem: Any, state: Any, rng: Generator) -> Any:
        """The state after one sweep or iteration."""

    def draw(self, problem: Any, state: Any, rng: Generator) -> NDArray:
        """[unit] one draw of the cells, from the posterior as the method has it."""


class Optimiser(Sampler, Protocol):
    """One whose result is its own last estimate. Its draws serve only the traces and the priors."""

    def responsibilities(self, problem: Any, state: Any) -> Iterable[NDArray]:
        """[unit, cell] the law of each unit's cell: one array, or consecutive blocks of it."""


@runtime_checkable
class MapSampler(Protocol):
    """A method for TLCM. Its result is the mean of its parameters after warm-up."""

    def init(self, problem: Any, start: Any, rng: Generator) -> Any:
        """A state at or near the parameters `start`."""

    def step(self, problem: Any, state: Any, rng: Generator) -> Any:
        """The state after one sweep or iteration."""

    def params(self, problem: Any, state: Any) -> Any:
        """The state's parameters."""


class MapOptimiser(MapSampler, Protocol):
    """One whose result is its last parameters, and which can converge."""

    def objective(self, problem: Any, state: Any) -> float:
        """What its steps raise."""


@dataclass(frozen=True)
class Method:
    """A method's members, with None for each that it lacks. `name` is None for a user's own."""

    name: str | None
    init: Callable
    step: Callable
    draw: Any = None
    params: Any = None
    responsibilities: Callable | None = None
    objective: Callable | None = None
    export: Callable | None = None
    restore: Callable | None = None
    renumber: Any = None
    step_together: Any = None
    team_size: Callable | None = None
    diverged: Callable | None = None
    state_bytes: Callable | None = None
    samples: bool = True
    learns_priors: bool = True


def adopt(source: Any, name: str | None, own: Iterable[str] = ()) -> Method:
    """Find out what a method can do.

    `own` names those of draw, params, responsibilities and objective that its family uses.
    """
    foreign = {"name", "draw", "params", "responsibilities", "objective"}.difference(own)
    members: dict = {
        f.name: getattr(source, f.name, f.default) for f in fields(Method) if f.name not in foreign
    }
    if not (members["restore"] and (members["export"] or name)):
        members["export"] = members["restore"] = None
    if not members["step_together"]:
        members["team_size"] = None
    optimises = members.get("objective") or members.get("responsibilities")
    members["samples"] = getattr(source, "samples", not optimises)
    return Method(name, **members)
