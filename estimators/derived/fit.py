"""A fit of a declaration, and the methods by which it can be made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from opinionlab.analysis import diagnostics
from opinionlab.estimators import running
from opinionlab.inference.derived import methods
from opinionlab.inference.derived.problem import Problem, State
from opinionlab.inference.derived.reading import Read
from opinionlab.inference.derived.run import Course, Record, Run
from opinionlab.inference.derived.structure import Floats, Ints
from opinionlab.inference.derived.tracing import TRACING
from opinionlab.inference.driver import Chain
from opinionlab.inference.method import Method, Sampler, adopt
lazy from opinionlab.inference.nuts import Nuts
lazy from opinionlab.inference.svi import Svi

OURS = {"gibbs": methods.Gibbs, "blocked": methods.Blocked, "cvb0": methods.Cvb0, "em": methods.Em}
METHODS = (*OURS, "nuts", "svi")


class Fit:
    """Finished chains. Two chains may number a latent's values differently, so none is averaged.

    Attributes:
        states: by latent site, [chain, ...] the last state.
        means: by Dirichlet or Beta site, [chain, ...] the posterior mean, or an estimate.
        log_joints: [chain, draw] with the tables integrated out, warm-up included.
        objectives: [chain, sweep + 1] EM's; empty for the other methods.
        seed: the seed that was used.
    """

    def __init__(
        self,
        course: Course,
        n_chains: int,
        seed: int,
        n_jobs: int | None,
        progress: running.Progress | None,
    ) -> None:
        rngs, self.n_jobs, self.seed = np.random.default_rng(seed).spawn(n_chains), n_jobs, seed
        self.run_ = Run(course, tuple(Chain(rng, Record()) for rng in rngs))
        running.require_runnable(self, None)
        running.drive(self, lambda: None, None, progress)
        structure, records = course.problem.structure, [chain.record for chain in self.run_.chains]
        self._course, self._traces = course, np.array([record.traces for record in records])
        self._n_divergent = int(sum(chain.n_divergent for chain in self.run_.chains))
        del self.run_
        if not np.isfinite(self._traces[:, -course.n_kept :, 0]).all() and course.method.samples:
            raise ValueError(
                "A chain is in a state in which the data are impossible: run it longer."
            )
        self.states: dict[str, Ints] = structure.split_state(
            np.array([r.state for r in records], int)
        )
        self.means: dict[str, Floats] = structure.split_tables(np.array([r.means for r in records]))
        self.log_joints: Floats = self._traces[..., 0]
        self.objectives: Floats = np.array([record.objectives for record in records])

    @property
    def samples(self) -> bool:
        """Whether the method is a Markov chain on the posterior, so that R-hat and ESS apply."""
        return self._course.method.samples

    @property
    def best_chain(self) -> int:
        """The one with the highest objective, or else with the highest mean log joint."""
        kept = (
            self.objectives[:, -1:]
            if self.objectives.size
            else self.log_joints[:, -self._course.n_kept :]
        )
        return int(kept.mean(axis=1).argmax())

    def diagnostics(self) -> pd.DataFrame:
        """R-hat, ESS and MCSE of the log joint, and of how evenly each latent uses its values."""
        if not self.samples:
            raise ValueError("This fit's method is no Markov chain: see log_joints and objectives.")
        return diagnostics.diagnose(**self._named_traces())

    def to_arviz(self) -> Any:
        """The same quantities as ArviZ data."""
        return diagnostics.to_arviz(**self._named_traces())

    def convergence(self) -> str:
        """On what the chains agree, in plain words."""
        return diagnostics.verdict(self.diagnostics(), n_divergent=self._n_divergent)

    def _named_traces(self) -> dict[str, Any]:
        names = [
            "log_joint",
            *(f"{name}_entropy" for name in self._course.problem.structure.families),
        ]
        traces = dict(zip(names, np.moveaxis(self._traces, 2, 0), strict=True))
        return {"traces": traces, "n_warmup": self._traces.shape[1] - self._course.n_kept}


def derived_method(choice: Any, read: Read | None, n_warmup: int) -> Method:
    """The method of this name, or the user's own."""
    source: Any = choice
    if isinstance(choice, str) and choice in METHODS:
        source = OURS[choice]() if choice in OURS else _Gradients(choice, read, n_warmup)
    elif callable(choice) and not isinstance(choice, Sampler):
        source = _Sweeps(choice)
    if not isinstance(source, Sampler):
        raise ValueError(
            f"method must be one of {', '.join(METHODS)}, a function sweep(state, rng), or an "
            "object with init, step and draw."
        )
    name = choice if isinstance(choice, str) else None
    return adopt(source, name, ("draw", "params", "objective"))


@dataclass(frozen=True)
class _Sweeps:
    """A user's function from a state to the next, as `check_sweep` takes it."""

    sweep: Callable

    def init(self, problem: Problem, rng: Generator) -> dict[str, Ints]:
        return problem.structure.split_state(problem.start(rng).astype(int))

    def step(self, problem: Problem, state: dict[str, Ints], rng: Generator) -> Any:
        return self.sweep(state, rng)

    def draw(self, problem: Problem, state: Any, rng: Generator) -> Any:
        return state


@dataclass(frozen=True)
class _Gradients:
    """NUTS or SVI on the tables. The latents are drawn given those."""

    name: str
    read: Any
    n_warmup: int

    @property
    def samples(self) -> bool:
        return self.name == "nuts"

    def init(self, problem: Problem, rng: Generator) -> list:
        return self._kernel().init(rng)

    def step(self, problem: Problem, state: list, rng: Generator) -> list:
        return self._kernel().step(state)

    def draw(self, problem: Problem, state: list, rng: Generator) -> State:
        tables = problem.structure.join_tables(self._kernel().params(state), whole=True)
        return problem.draw_state(np.where(problem.structure.is_ruled_out, 0.0, tables), rng)

    def diverged(self, problem: Problem, state: list) -> bool:
        return self.samples and self._kernel().diverged(state)

    def _kernel(self) -> Any:
        with TRACING:  # It is compiled once, for all chains.
            return self._compiled

    @cached_property
    def _compiled(self) -> Any:
        return Nuts(self.read, self.n_warmup) if self.samples else Svi(self.read)

    def __reduce__(self) -> tuple:
        return _Gradients, (self.name, self.read, self.n_warmup)
