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

from opinionlab.validation.oracles.declaration import Floats
from opinionlab.validation.oracles.result import TOLERANCE, Counterexample, Result


def check_frequencies(
    happened: NDArray[np.bool_],
    probabilities: Floats,
    events: Sequence[str],
    scope: str,
    false_alarm_rate: float,
    rng: np.random.Generator,
) -> Result:
    """Whether independent draws [draw, event] fit known probabilities (binomial tests)."""
    law = stats.binom(len(happened), np.clip(probabilities, 0, 1))
    p_values = _two_sided(law, happened.sum(axis=0), rng)
    return _verdict(p_values, probabilities, happened.mean(axis=0), events, scope, false_alarm_rate)


def check_same_frequencies(
    happened: NDArray[np.bool_],
    reference: NDArray[np.bool_],
    events: Sequence[str],
    scope: str,
    false_alarm_rate: float,
    rng: np.random.Generator,
) -> Result:
    """Whether two independent samples [draw, event] have the same law (Fisher's exact tests)."""
    hits = happened.sum(axis=0)
    law = stats.hypergeom(len(happened) + len(reference), hits + reference.sum(0), len(happened))
    expected, actual = reference.mean(axis=0), happened.mean(axis=0)
    return _verdict(_two_sided(law, hits, rng), expected, actual, events, scope, false_alarm_rate)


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
    return Result(passed, gap, "frequency gap", scope, counterexample, tuple(p_values.tolist()))
