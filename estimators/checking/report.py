"""Running the checks of a fit, and what they found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from opinionlab.analysis.verdict import TOLERANCE, Counterexample, Result
from opinionlab.estimators import running
from opinionlab.estimators.settings import require_whole

FALSE_ALARM_RATE = 1e-6  # Of one fit's checks, taken together.
ROUNDING = 1e-15  # Of a few additions near 1.


class Check(NamedTuple):
    """One check of one piece of code.

    Attributes:
        function: takes the subject, a false-alarm rate if `by_chance`, and a generator.
    """

    code: str
    name: str
    function: Callable[..., Result]
    subject: Any
    by_chance: bool = False


@dataclass(frozen=True, repr=False)
class Report:
    """The verdicts on a fit. It is true when all passed, so ``assert report, report`` works.

    Attributes:
        results: by the code that was checked and the name of the check.
        remark: what could not be checked, if anything.
    """

    results: dict[tuple[str, str], Result]
    remark: str = ""

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(self.results.values())

    def table(self) -> pd.DataFrame:
        """A row for each check, as `validate` gives."""
        rows = [as_row(*names, result) for names, result in self.results.items()]
        return pd.DataFrame(rows).astype({"p_value": float})

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [f"{code}: {name} {result}" for (code, name), result in self.results.items()]
        return "\n".join([*lines, self.remark]).rstrip()


def report(
    model: Any,
    checks_of: Callable[[Any], tuple[Iterable[Check], str]],
    seed: int,
    progress: running.Progress | None,
) -> Report:
    """Run a fitted model's checks. `checks_of` gives them, and a remark."""
    running.require_fitted(model)
    running.require_run(model)
    rng = np.random.default_rng(require_whole(seed, "seed", 0))
    found, remark = checks_of(model)
    checks, results = list(found), {}
    rate = FALSE_ALARM_RATE / max(sum(check.by_chance for check in checks), 1)
    for code, name, function, subject, by_chance in checks:
        results[code, name] = function(subject, *[rate] * by_chance, rng)
        if progress:
            progress(len(results), len(checks))
    return Report(results, remark)


def as_row(code: str, name: str, result: Result) -> dict[str, Any]:
    """A result as a row of a table."""
    fields = ("passed", "discrepancy", "measure", "p_value", "scope")
    row = {"code": code, "check": name} | {field: getattr(result, field) for field in fields}
    return row | {"counterexample": result.counterexample and result.counterexample.text}


def compare(
    pairs: Iterable[tuple[str, ArrayLike, ArrayLike]],
    scope: str,
    floor: float = 1e-6,
    least_prior: float = 1.0,
) -> Result:
    """Whether named arrays, the derived and the kernel's, agree relative to their size.

    Below `floor` the scale stops shrinking, to allow for rounding. Taking a count back out of
    a count plus a prior rounds that prior, which passes the tolerance if it is under about 1e-6.
    """
    tolerance = max(TOLERANCE, ROUNDING / least_prior)
    largest, example = 0.0, None
    for name, derived, ours in pairs:
        expected, actual = np.asarray(derived, float), np.asarray(ours, float)
        errors = np.abs(expected - actual) / np.maximum(np.abs(expected), floor)
        errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
        at = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        if errors[at] > max(largest, tolerance):
            place = f"{name}, entry {list(at)}," if at else name
            text = f"{place} should be {expected[at]:.12g}, but is {actual[at]:.12g}."
            example = Counterexample(text, expected[at], actual[at], {"array": name, "entry": at})
        largest = max(largest, float(errors[at]))
    return Result(example is None, largest, "relative error", scope, example)
