"""What every check returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tabulate import tabulate

TOLERANCE = 1e-9  # For everything that involves no chance.
FALSE_ALARM_RATE = 1e-4  # For everything that does, taken together.


@dataclass(frozen=True, repr=False)
class Counterexample:
    """One place where the code and the program disagree.

    Attributes:
        text: the account that is printed.
        expected: what the program implies.
        actual: what the code gave.
        where: what it takes to reproduce it, such as "state" and "position".
    """

    text: str
    expected: Any = None
    actual: Any = None
    where: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class Result:
    """A verdict. It is true when the check passed, so ``assert result, result`` works.

    Attributes:
        passed: the verdict.
        discrepancy: the size of the largest disagreement.
        measure: what `discrepancy` measures.
        scope: what was tried.
        counterexample: where it failed, or None.
        p_values: of each single test in a statistical check. Each is uniform on correct code.
    """

    passed: bool
    discrepancy: float
    measure: str
    scope: str
    counterexample: Counterexample | None = None
    p_values: tuple[float, ...] = ()

    @property
    def p_value(self) -> float | None:
        """The smallest p-value times their number (Bonferroni), or None without chance."""
        return min(1.0, min(self.p_values) * len(self.p_values)) if self.p_values else None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "FAILED"
        chance = "" if self.p_value is None else f" (p = {self.p_value:.2g})"
        headline = f"{verdict}: {self.measure} {self.discrepancy:.2g}{chance} over {self.scope}"
        if self.counterexample is None:
            return headline
        return f"{headline}\n{indent(self.counterexample.text, '  ')}"


def check_equal(
    expected: ArrayLike, actual: ArrayLike, scope: str, tolerance: float = TOLERANCE
) -> Result:
    """Whether two arrays agree in every entry."""
    expected, actual = np.asarray(expected, float), np.asarray(actual, float)
    if expected.shape != actual.shape:
        raise ValueError(f"Expected the shape {expected.shape} for {scope}, not {actual.shape}.")
    errors = np.nan_to_num(np.abs(expected - actual), nan=np.inf, posinf=np.inf)
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    if errors[worst] <= tolerance:
        return Result(True, float(errors[worst]), "absolute error", scope)
    text = f"Entry {list(worst)} should be {expected[worst]:.12g}, but is {actual[worst]:.12g}."
    counterexample = Counterexample(text, expected, actual, {"entry": worst})
    return Result(False, float(errors[worst]), "absolute error", scope, counterexample)


def worst_of(results: Iterable[Result]) -> Result:
    """The failure with the largest discrepancy, or else the largest discrepancy."""
    return max(results, key=lambda result: (not result.passed, result.discrepancy))


def relative_errors(expected: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Between probabilities. Below 1e-6 the scale stops shrinking, to allow for rounding."""
    errors = np.abs(expected - actual) / np.maximum(np.maximum(expected, np.abs(actual)), 1e-6)
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)


def show_arrays(arrays: Mapping[str, ArrayLike]) -> str:
    """Named arrays on one line, long ones cut short."""
    with np.printoptions(threshold=40, edgeitems=8, precision=6, suppress=True):
        return ", ".join(
            f"{name} = {' '.join(str(np.asarray(value)).split())}" for name, value in arrays.items()
        )


def show_table(rows: Sequence[Sequence[str]]) -> str:
    """Cells in aligned columns."""
    return tabulate(rows, tablefmt="plain", disable_numparse=True)
