"""Reaching and wording the checks' verdicts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tabulate import tabulate

from opinionlab.analysis.verdict import TOLERANCE, Counterexample, Result

FALSE_ALARM_RATE = 1e-4  # For everything that involves chance, taken together.


def require_rate(false_alarm_rate: float) -> None:
    """Refuse what is no probability."""
    if not 0 < false_alarm_rate < 1:
        raise ValueError("Need a false_alarm_rate in (0, 1).")


def noting(result: Result, note: str) -> Result:
    """The result, with a line before its counterexample if it has one."""
    if (example := result.counterexample) is None:
        return result
    return replace(result, counterexample=replace(example, text=f"{note}\n{example.text}"))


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


def relative_errors(expected: np.ndarray, actual: np.ndarray, floor: Any = 1e-6) -> np.ndarray:
    """Below the floor, by default one for probabilities, errors count absolutely."""
    errors = np.abs(expected - actual) / np.maximum(
        np.maximum(np.abs(expected), np.abs(actual)), floor
    )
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
