"""What all estimators share: checked settings, and a fit that can stop, be saved and go on."""

import os
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import Parallel
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from opinionlab.estimators.running import run_to_end
from opinionlab.estimators.storage import Saveable

PathLike = str | os.PathLike
Progress = Callable[[int, int], object]  # Told the steps done and the steps planned.


class Estimator(Saveable, BaseEstimator):
    """A model that is fitted in short stretches.

    Attributes:
        finished_: False if the fit was interrupted; `resume` completes it.
        seed_: the seed that was used, also when `random_state` is None.
    """

    n_jobs: int | None
    random_state: Any
    finished_: bool
    seed_: int

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "finished_", False)

    def _advance(self, parallel: Parallel) -> tuple[int, int]:
        """Work for about half a second. Returns the steps done and the steps planned."""
        raise NotImplementedError

    def _summarise(self) -> None:
        """Make the results, once all steps are done."""
        raise NotImplementedError

    def _drive(self, checkpoint: PathLike | None, progress: Progress | None) -> Self:
        self.finished_ = False
        with Parallel(self.n_jobs, prefer="threads") as parallel:

            def advance() -> bool:
                done, planned = self._advance(parallel)
                if progress:
                    progress(done, planned)
                if done >= planned:
                    self._summarise()
                    self.finished_ = True
                return self.finished_

            run_to_end(advance, None if checkpoint is None else lambda: self.save(checkpoint))
        return self

    def _check_run(self, checkpoint: PathLike | None) -> None:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or not self.n_jobs):
            raise ValueError(f"n_jobs must be a number of workers or -1, not {self.n_jobs!r}.")
        if checkpoint is not None:
            self.require_saveable(checkpoint)

    def _require_started(self) -> None:
        if not hasattr(self, "finished_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def _require_fitted(self) -> None:
        self._require_started()
        if not self.finished_:
            raise NotFittedError(
                "This fit was interrupted: finish it with resume(), or with `opinionlab resume`."
            )


def draw_seed(random_state: Any) -> int:
    """The whole number that stands for any of scikit-learn's kinds of `random_state`."""
    if isinstance(random_state, Integral):
        return require_whole(random_state, "random_state", 0)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise ValueError(f"random_state must be a whole number or None, not {random_state!r}.")


def require_whole(value: Any, name: str, least: int = 1) -> int:
    """`value`, if it is a whole number from `least` up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def require_positive(value: Any, name: str) -> float:
    """`value`, if it is a finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def require_one_of(value: Any, name: str, choices: Any) -> None:
    """Refuse a setting that is none of `choices`."""
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
