"""One of our estimators in a race."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.measures import errors
from opinionlab.estimators.registry import entry_of
from opinionlab.validation.comparison.race import Point


@dataclass(frozen=True)
class EstimatorEntrant:
    """It is fitted to `train` and measured on `test`, and by `extra` if that is given."""

    model: Any
    train: pd.DataFrame
    test: pd.DataFrame
    extra: Callable[[Any], Point] | None

    def prepare(self, length: int) -> None:
        """NUTS compiles anew for each length of warm-up."""
        self.model.set_params(**{entry_of(self.model).family.steps: length})
        if self.model.method == "nuts":
            with suppress(InterruptedError):
                self.model.fit(self.train, progress=_interrupt)

    def fit(self) -> None:
        """From the texts on."""
        self.model.fit(self.train)

    def measure(self, seconds: float) -> Point:
        """Perplexity, prediction error, and the ESS of the log joint or the log-likelihood."""
        model, test = self.model, self.test
        point = {"perplexity": model.perplexity(test)}
        if "score" in test and len(rated := test.dropna(subset="score")):
            point["rmse"] = errors(rated["score"], model.predict(rated))["rmse"]
        ess = model.diagnostics()["ess_bulk"].iloc[0] if model.samples_ else np.nan
        return point | {"ess_per_second": ess / seconds} | (self.extra(model) if self.extra else {})


def _interrupt(*_: int) -> None:
    raise InterruptedError
