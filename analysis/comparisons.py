"""Sentiment by group and by date."""

from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.intervals import Floats, Ints, grouped
from opinionlab.corpus.dates import as_periods

OVERALL = "prediction"  # The topic under which the scores of whole texts stand.
MENTIONS = ["mentions", "share", "share_lower", "share_upper"]
DETAILS = ["score_lower", "score_upper", "difference", "difference_lower", "difference_upper"]


def group_keys(
    groups: Any, dates: Any, freq: str | None, dayfirst: bool | None, n_texts: int
) -> list[pd.Series]:
    """A column for each thing that the texts are grouped by. The arguments are `sentiment_by`'s."""
    keys = [] if groups is None else [groups]
    if isinstance(groups, pd.DataFrame):
        keys = [column for _, column in groups.items()]
    elif isinstance(groups, list | tuple) and all(isinstance(key, pd.Series) for key in groups):
        keys = list(groups)
    if dates is not None:
        keys.append(dates.squeeze(axis=1) if isinstance(dates, pd.DataFrame) else dates)
    if not keys or any(
        isinstance(key, str | pd.MultiIndex) or getattr(key, "ndim", 1) != 1 or len(key) != n_texts
        for key in keys
    ):
        raise ValueError(
            f"Give one group, or one date, for each of the {n_texts:,} texts; several kinds of "
            "group go in a DataFrame."
        )
    if freq is not None or dates is not None:
        keys[-1] = as_periods(keys[-1], freq or "M", dayfirst)
    return [pd.Series(key).reset_index(drop=True) for key in keys]


def by_group(
    predictions: Floats,
    scores: pd.DataFrame,
    keys: list[pd.Series],
    copies: Ints,
    ends: tuple[float, float],
    level: float,
) -> pd.DataFrame:
    """A row for each group and topic, from [text, topic] `scores` that are NaN if not mentioned."""
    split = keys[0].groupby(keys, dropna=False, observed=True)
    sizes, groups = split.size(), grouped(split.ngroup().to_numpy(), copies)
    parts = []
    for topic, column in [(OVERALL, predictions), *scores.items()]:
        own = np.asarray(column)
        mentioned = ~np.isnan(own)
        columns = {"topic": pd.Series(topic, sizes.index, object), "texts": sizes}
        columns["mentions"] = groups.sums(mentioned).astype(int)
        columns |= groups.shares("share", mentioned, np.ones(len(own), bool), level)
        parts.append(pd.DataFrame(columns | groups.means(own, ends, level)))
    order = np.arange(len(parts) * len(sizes)).reshape(len(parts), -1).T.ravel()
    return pd.concat(parts).iloc[order].set_index("topic", append=True)


def widened(tidy: pd.DataFrame, topics: pd.Index) -> pd.DataFrame:
    """A row for each group: `texts`, `prediction`, each topic's score, and then their details."""
    names = [OVERALL, *topics]
    parts = {name: tidy.iloc[n :: len(names)].droplevel(-1) for n, name in enumerate(names)}
    columns = {"texts": parts[OVERALL]["texts"]} | {n: p["score"] for n, p in parts.items()}
    for name, part in parts.items():
        details = DETAILS if name == OVERALL else MENTIONS + DETAILS
        columns |= {f"{name}_{each.removeprefix('score_')}": part[each] for each in details}
    index = parts[OVERALL].index
    return pd.DataFrame({name: column.to_numpy() for name, column in columns.items()}, index)
