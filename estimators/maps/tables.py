"""A result of TLCM as tables and sentences to read."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from opinionlab.analysis import maps
from opinionlab.analysis.diagnostics import diagnose, verdict
from opinionlab.analysis.intervals import bounded, tail
from opinionlab.analysis.topics import top_words
from opinionlab.estimators.maps.portraits import POOLED_MEMBERS, Portrait
from opinionlab.estimators.maps.ratings import SIDES
from opinionlab.estimators.maps.worth import LEVEL
from opinionlab.inference.recurrence import RECURRING
from opinionlab.inference.tlcm.result import Result
from opinionlab.inference.tlcm.trial import RAN_OUT

MIN_Z = 2.0  # By which a word must stand out.


def places(result: Result, axis: int) -> pd.DataFrame:
    """Each class's place on one side's grid, its mean share, and its members."""
    classes = result.params[axis]
    rows, columns = np.divmod(range(classes.shape[1]), result.grids[axis][1])
    members = np.bincount(classes.argmax(axis=1), minlength=len(rows))
    table = {"row": rows, "column": columns, "share": classes.mean(axis=0), "members": members}
    return pd.DataFrame(table).rename_axis("class")


def described(
    table: pd.DataFrame, portrait: Portrait, holds_something: bool, bounds: tuple[float, float]
) -> pd.DataFrame:
    """`places`, with whether each class recurs, and its mean rating with a 95% interval."""
    reach = (
        stdtrit(table["members"].to_numpy() - 1 + POOLED_MEMBERS, tail(LEVEL))
        * portrait.rating_errors
    )
    ratings = {n: v.clip(*bounds) for n, v in bounded("rating", portrait.ratings, reach).items()}
    recurs = (portrait.stability >= RECURRING) & holds_something
    return table.assign(stability=portrait.stability, recurs=recurs, **ratings)


def standing_out(portrait: Portrait, vocabulary: list[str], n_words: int) -> pd.DataFrame:
    """A row of words for each class, by how far they stand out given the other side."""
    return top_words(portrait.words * (portrait.words >= MIN_Z), vocabulary, n_words, 1)


def findings(side: str, worth: pd.DataFrame | None, word_map: pd.DataFrame) -> str:
    """What a side is worth, and how many of its classes recur."""
    if worth is None:
        gain = f"What knowing the {side} is worth was not measured; that takes a new fit's search."
    elif worth["lower"][side] > 0:
        figures = "{:.1%} ({:.1%} to {:.1%})".format(*worth.loc[side, ["gain", "lower", "upper"]])
        gain = f"Knowing the {side} lowers the perplexity of held-out reviews by {figures}."
        if not worth["is_clear"][side]:
            return f"{gain} That could be chance, so take no class of theirs for a finding."
    else:
        return (
            f"The {side}s hold nothing that this fit can show: knowing the {side} does not clearly "
            "help to predict the words of held-out reviews. Take no class of theirs for a finding."
        )
    if "recurs" not in word_map:
        return gain
    n_recurring, where = word_map["recurs"].sum(), "in separate halves of the reviews"
    if not n_recurring:
        return f"{gain} But none of their classes recurs {where}, so take none for a finding."
    return f"{gain} Of the {len(word_map)} {side} classes, {n_recurring} recur {where}."


def map_quality(result: Result) -> pd.DataFrame:
    """A row for each side."""
    rows = {}
    for axis, side in enumerate(SIDES):
        words = maps.class_words(result.params.word_probs, axis, None)
        rows[side] = maps.map_quality(result.params[axis], words, result.grids[axis])
    return pd.DataFrame(rows).T.astype({"classes": int, "occupied": int}).rename_axis("side")


def traces(result: Result) -> dict[str, Any]:
    """Keywords for `diagnose` and `to_arviz`."""
    found = {"log_likelihood": [trace[1:] for trace in result.traces]}
    return {"traces": found, "n_warmup": result.n_warmup}


def diagnostics(result: Result) -> pd.DataFrame:
    """A row for a sampler's log-likelihood, or else one for each start."""
    if result.samples:
        return diagnose(**traces(result))
    table = {
        "iterations": [len(trace) - 1 for trace in result.traces],
        "objective_per_word": [trace[-1] / result.word_counts.sum() for trace in result.traces],
        "stopped_because": result.reasons,
    }
    return pd.DataFrame(table).rename_axis("start")


def convergence(result: Result) -> str:
    """How the best start ended, or whether the chains agree."""
    if result.samples:
        return verdict(diagnostics(result), n_divergent=result.n_divergent)
    trace, reason = result.traces[result.best_start], result.reasons[result.best_start]
    advice = " It has not converged: raise max_iter." * (reason == RAN_OUT)
    return f"The fit stopped after {len(trace) - 1} iterations, because {reason}.{advice}"
