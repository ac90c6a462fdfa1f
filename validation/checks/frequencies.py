"""Exact tests of how often events happen.

A chi-squared approximation is poor in the far tail where our thresholds lie. So every test of
frequencies is exact, with its ties broken at random, which makes its p-value uniform on correct
code.
A check is a family of such tests that share a false-alarm rate by Bonferroni's inequality.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from opinionlab.validation.checks.result import TOLERANCE, Counterexample, Result
from opinionlab.validation.oracles.layout import Floats

POWER = 0.9  # The chance of a failure at the discrepancy that a result calls `missable`.


def check_frequencies(
    happened: NDArray[np.bool_],
    probabilities: Floats,
    events: Sequence[str],
    scope: str,
    false_alarm_rate: float,
    rng: np.random.Generator,
    n_independent: int | None = None,
) -> Result:
    """Whether draws [draw, event] fit known probabilities (binomial tests).

    Correlated draws count as `n_independent` draws with the same frequencies.
    """
    n, actual = n_independent or len(happened), happened.mean(axis=0)
    probabilities = np.clip(probabilities, 0, 1)
    is_certain = probabilities % 1 == 0  # One exception must not be rounded away.
    hits = np.where(is_certain, np.round(n * probabilities), np.round(n * actual))
    p_values = _two_sided(stats.binom(n, probabilities), hits, rng)
    p_values[is_certain & (actual != probabilities)] = 0
    missable = _standard_errors(false_alarm_rate / len(events)) * 0.5 / np.sqrt(n)
    return _verdict(p_values, probabilities, actual, events, scope, false_alarm_rate, missable)


def check_paired_frequencies(
    happened: NDArray[np.bool_],
    reference: NDArray[np.bool_],
    events: Sequence[str],
    scope: str,
    false_alarm_rate: float,
    rng: np.random.Generator,
) -> Result:
    """Whether both halves of independent pairs [pair, event] have the same law (sign tests)."""
    n_changed = (happened != reference).sum(axis=0)
    p_values = _two_sided(stats.binom(n_changed, 0.5), (happened & ~reference).sum(axis=0), rng)
    # A gap g has the variance (changed share + g) / n, at most.
    z, n = _standard_errors(false_alarm_rate / len(events)), len(happened)
    missable = (z**2 + z * np.sqrt(z**2 + 4 * n_changed.max())) / (2 * n)
    expected, actual = reference.mean(axis=0), happened.mean(axis=0)
    return _verdict(p_values, expected, actual, events, scope, false_alarm_rate, missable)


def check_means(
    errors: Floats, scope: str, false_alarm_rate: float, least_error: Any = 0.0
) -> Result:
    """Whether independent errors [batch, entry] have mean 0.

    These are t-tests, exact only for normal errors, so each batch should average many draws.
    No standard error counts as less than `least_error` [entry].
    """
    errors = errors.reshape(len(errors), -1)
    means, spread = errors.mean(axis=0), errors.std(axis=0, ddof=1) / np.sqrt(len(errors))
    spread = np.maximum(spread, np.ravel(least_error))
    p_values = 2 * stats.t.sf(np.abs(means) / (spread + TOLERANCE), len(errors) - 1)
    worst = p_values.argmin()
    passed = bool(p_values[worst] * len(p_values) >= false_alarm_rate)
    text = (
        f"Entry {worst} is off by {means[worst]:.3g}, with a standard error of {spread[worst]:.3g}."
    )
    example = None if passed else Counterexample(text, 0.0, means[worst], {"entry": worst})
    return Result(
        passed, float(np.abs(means).max()), "gap in means", scope, example, tuple(p_values)
    )


def _standard_errors(false_alarm_rate: float) -> float:
    """How many make a gap that a two-sided test at this rate sees with the chance `POWER`."""
    return float(stats.norm.isf(false_alarm_rate / 2) + stats.norm.ppf(POWER))


def _two_sided(law: Any, hits: NDArray, rng: np.random.Generator) -> Floats:
    share, tie = rng.random(len(hits)), law.pmf(hits)
    return 2 * np.minimum(law.cdf(hits - 1) + share * tie, law.sf(hits) + (1 - share) * tie)


def _verdict(
    p_values: Floats,
    expected: Floats,
    actual: Floats,
    events: Sequence[str],
    scope: str,
    false_alarm_rate: float,
    missable: float,
) -> Result:
    worst, counterexample = int(p_values.argmin()), None
    passed = bool(p_values[worst] * len(p_values) >= false_alarm_rate)
    if not passed:
        counterexample = Counterexample(
            f"The event “{events[worst]}” should have the frequency {expected[worst]:.4g}, "
            f"but has {actual[worst]:.4g}.",
            expected[worst],
            actual[worst],
            {"event": events[worst]},
        )
    gap = float(np.abs(expected - actual).max())
    return Result(
        passed,
        gap,
        "frequency gap",
        scope,
        counterexample,
        tuple(p_values.tolist()),
        float(missable),
    )
