"""The labels that come with texts or a table, and R² on those that are there."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from sklearn.metrics import r2_score

from opinionlab.corpus.columns import standardise
from opinionlab.corpus.missed_scores import require_no_missed_score
from opinionlab.corpus.values import as_scores

Floats = NDArray[np.float64]


def read_scores(rows: Any, scores: Any, n_rows: int) -> Floats:
    """[row] the labels, NaN for none. A table brings its own score column."""
    if scores is None and isinstance(rows, pd.DataFrame):
        require_no_missed_score(rows)
        scores = standardise(rows, user=False, item=False).get("score")
    if scores is None:
        return np.full(n_rows, np.nan)
    if np.ndim(scores) != 1 or len(scores) != n_rows:
        raise ValueError(f"Give one score for each of the {n_rows:,} texts, with NaN for none.")
    return as_scores(scores)


def r_squared(predictions: Floats, labels: Floats, sample_weight: Any) -> float:
    """R² on the labelled rows."""
    known = ~np.isnan(labels)
    if known.sum() < 2:
        raise too_few_labels("R² needs two labelled rows")
    weights = None if sample_weight is None else np.asarray(sample_weight)[known]
    return float(r2_score(labels[known], predictions[known], sample_weight=weights))


def too_few_labels(trouble: str) -> ValueError:
    """The error of a fold that cannot be scored, with what to do about it."""
    return ValueError(
        f"{trouble}. In a search, give every fold some labels, as cv=KFold(shuffle=True) does "
        "when the labelled rows stand together."
    )
