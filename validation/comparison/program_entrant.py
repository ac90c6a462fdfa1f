"""A user's program in a race."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opinionlab.estimators.derived.derivation import Derivation, derive
from opinionlab.estimators.derived.fit import Fit, derived_method
from opinionlab.inference.derived.problem import Problem
from opinionlab.inference.derived.reading import Read
from opinionlab.inference.derived.structure import Floats
from opinionlab.validation.comparison import enumeration
from opinionlab.validation.comparison.distance import N_WARMUP
from opinionlab.validation.comparison.held_out import HeldOut, other_data, random_part
from opinionlab.validation.comparison.race import Outcome, Point, race

UNSCORED = "no perplexity, since your method may read all the data: give held_out"


class Field:
    """What the methods share: the program, the held-out data and the exact posterior."""

    def __init__(self, program: Any, held_out: Any, n_chains: int, seed: int) -> None:
        self.derivation, self.n_chains, self.seed = _derived(program), n_chains, seed
        problem = self.derivation.problem
        self.held_out: HeldOut | None = (
            random_part(problem, seed)
            if held_out is None
            else other_data(problem, _derived(held_out).problem)
        )
        is_small = enumeration.is_enumerable(problem.structure)
        self.exact: Floats | None = enumeration.exact_pairs(problem) if is_small else None

    def run(self, choice: Any, budget: float) -> Outcome:
        """One method's race. Only ours are certain to read no data but their problem's."""
        is_unscored = self.held_out and self.held_out.given and not isinstance(choice, str)
        entrant = _Entrant(self, choice, None if is_unscored else self.held_out)
        outcome = race(entrant, budget, None if self.exact is None else entrant.distance)
        if is_unscored and outcome.points:
            return outcome._replace(status=f"{outcome.status}; {UNSCORED}")
        return outcome


class _Fitter:
    """Fits of one problem by one method, which is compiled no more often than it must be."""

    def __init__(self, field: Field, choice: Any, problem: Problem, program: Any = None) -> None:
        self.field, self.choice, self.problem = field, choice, problem
        self.read = Read(problem.structure, program)
        self.method: Any = None

    def prepare(self, n_warmup: int) -> None:
        if self.method is None or self.method.name == "nuts":  # It is compiled for its warm-up.
            self.method = derived_method(self.choice, self.read, n_warmup)
            self.method.init(self.problem, np.random.default_rng(self.field.seed))
        self.n_warmup = n_warmup

    def fit(self) -> Fit:
        return Derivation(self.problem).fit(
            self.method,
            n_chains=self.field.n_chains,
            n_sweeps=2 * self.n_warmup,
            thin=1,
            n_jobs=1,
            random_state=self.field.seed,
        )


@dataclass
class _Entrant:
    """It is timed on all the data. If some are to be held out, a second fit goes without them."""

    field: Field
    choice: Any
    held_out: HeldOut | None

    def __post_init__(self) -> None:
        field, given = self.field, self.held_out.given if self.held_out else None
        self._whole = _Fitter(
            field, self.choice, field.derivation.problem, field.derivation.program
        )
        self._part = _Fitter(field, self.choice, given) if given else None

    def prepare(self, length: int) -> None:
        self._whole.prepare(length // 2)

    def fit(self) -> None:
        self._fit = self._whole.fit()

    def measure(self, seconds: float) -> Point:
        fit, n_warmup = self._fit, self._whole.n_warmup
        point: Point = {"log_joint": fit.log_joints[:, n_warmup:].mean()}
        mixing = fit.diagnostics().iloc[0] if fit.samples else {"ess_bulk": np.nan, "r_hat": np.nan}
        if self._part:
            self._part.prepare(n_warmup)
            fit = self._part.fit()
        if self.held_out:
            point["perplexity"] = self.held_out.perplexity(fit)
        return point | {"ess_per_second": mixing["ess_bulk"] / seconds, "r_hat": mixing["r_hat"]}

    def distance(self) -> Point:
        whole, field = self._whole, self.field
        whole.prepare(N_WARMUP)
        assert field.exact is not None
        return enumeration.distance_from_pairs(whole.problem, whole.method, field.exact, field.seed)


def _derived(program: Any) -> Derivation:
    return program if isinstance(program, Derivation) else derive(program)
