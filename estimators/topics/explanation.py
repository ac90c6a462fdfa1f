"""A score as a sum of parts, by topic and by word.

The parts add up in log odds. One slope for each text, that of the line from the baseline to its
prediction, carries them over to the scale of the labels.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit

from opinionlab.estimators.topics.survey import Survey
from opinionlab.inference.ljst.problem import Floats


def explain(survey: Survey) -> pd.DataFrame:
    """A row for each text."""
    judge = survey.judge
    scale = survey.scale
    predictions = survey.predictions
    rows = survey.prose.rows
    intercept = judge.head.terms.intercept
    baseline = scale.from_unit(expit(intercept))
    gaps = logit(np.clip(scale.to_unit(predictions), 1e-12, 1 - 1e-12)) - intercept
    gaps = np.where(np.abs(gaps) < 1e-6, 1e-6, gaps)
    slopes = (scale.from_unit(expit(intercept + gaps)) - baseline) / gaps

    by_token, by_topic = judge.parts(survey.prose)
    by_token, by_topic = by_token * slopes[rows], by_topic * slopes[:, None]
    totals = np.bincount(rows, by_token, len(slopes))
    columns = {"prediction": predictions, "baseline": baseline}
    columns |= dict(zip(judge.topics, by_topic.T, strict=True))
    columns |= {"rest": totals - by_topic.sum(axis=1), "context": predictions - baseline - totals}
    return pd.DataFrame(columns | {"words": _by_word(survey, by_token)}, survey.rows)


def _by_word(survey: Survey, parts: Floats) -> list[dict[str, float]]:
    """For each text, the sum of [token] parts for each of its words, the largest first."""
    terms, words, _ = survey.prose.tokens
    numbers, names = pd.Index([*map(survey.judge.readable, terms)], object).factorize(sort=True)
    shape = len(survey.rows), len(names)
    sums = sparse.csr_array((parts, (survey.prose.rows, numbers[words])), shape)
    sums.eliminate_zeros()
    order = np.lexsort((-np.abs(sums.data), np.arange(shape[0]).repeat(np.diff(sums.indptr))))
    pairs = [*zip(names[sums.indices[order]], sums.data[order].tolist(), strict=True)]
    return [dict(pairs[first:last]) for first, last in pairwise(sums.indptr)]
