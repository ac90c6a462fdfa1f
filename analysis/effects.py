"""What goes with a higher or lower rating, all else equal: least squares with robust errors."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from opinionlab.analysis.intervals import Floats, bounded, tail

MIN_TEXTS = 10  # With an indicator, and without it.


def effects(
    name: str, indicators: NDArray[np.bool_], controls: Floats, ratings: Floats, level: float
) -> dict[str, Floats]:
    """Each [text, any] indicator's coefficient, with its interval and its p-value.

    The errors are HC3, since ratings vary less at the ends of their scale. An indicator that too
    few texts have or lack, or that the others determine, gets NaN.
    """
    design = np.column_stack([indicators, np.ones(len(ratings)), controls]).astype(float)
    gram = design.T @ design
    inverse, n_indicators = np.linalg.pinv(gram, 1e-10, hermitian=True), indicators.shape[1]
    influence = design @ inverse
    weights, leverages = ratings @ influence, np.einsum("dk,dk->d", influence, design)
    residuals = (ratings - design @ weights) / (1 - leverages).clip(1e-9)
    errors = np.sqrt(residuals**2 @ influence[:, :n_indicators] ** 2).clip(1e-12)

    fewer = np.minimum(indicators.sum(axis=0), (~indicators).sum(axis=0))
    is_known = (fewer >= MIN_TEXTS) & np.isclose(np.diag(inverse @ gram), 1)[:n_indicators]
    is_known &= len(ratings) >= 2 * design.shape[1]
    found, freedom = np.where(is_known, weights[:n_indicators], np.nan), np.maximum(fewer - 1, 1)
    p_values = 2 * stdtr(freedom, -np.abs(found) / errors)
    return bounded(name, found, stdtrit(freedom, tail(level)) * errors) | {f"{name}_p": p_values}
