"""A result of TLCM as tables and sentences to read."""

from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis import maps
from opinionlab.analysis.diagnostics import diagnose, verdict
from opinionlab.estimators.maps.ratings import SIDES
from opinionlab.inference.tlcm.result import Result
from opinionlab.inference.tlcm.trial import RAN_OUT


def places(result: Result, axis: int) -> pd.DataFrame:
    """Each class's place on one side's grid, its mean share, and its members."""
    classes = result.params[axis]
    rows, columns = np.divmod(range(classes.shape[1]), result.grids[axis][1])
    members = np.bincount(classes.argmax(axis=1), minlength=len(rows))
    table = {"row": rows, "column": columns, "share": classes.mean(axis=0), "members": members}
    return pd.DataFrame(table).rename_axis("class")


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
    return (
        f"The fit stopped after {len(trace) - 1} iterations, because {reason}.{advice} Another "
        "seed gives other maps, so compare a second fit before you take a class for a finding."
    )
