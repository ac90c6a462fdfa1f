"""One method's fits at growing lengths, in a process of its own that can be watched and stopped."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import psutil
from joblib.externals.loky.backend import get_context

from opinionlab.analysis.measures import errors
from opinionlab.estimators.registry import entry_of

LENGTHS = (8, 32, 128, 512)
COMPILE_ALLOWANCE = 90.0  # Seconds, on top of the budget.
Extra = Callable[[Any], dict[str, float]] | None
Point = dict[str, float]


def race(
    model: Any, train: pd.DataFrame, test: pd.DataFrame, budget: float, extra: Extra
) -> tuple[list[Point], str]:
    """The measures of each fit that ended within `budget` seconds, and why there were no more."""
    context = get_context("loky")  # It can send a method that was defined in a notebook.
    ours, theirs = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(theirs, model, train, test, budget, extra))
    worker.start()
    theirs.close()
    points: list[Point] = []
    process, deadline, peak = psutil.Process(worker.pid), np.inf, 0
    try:
        while time.monotonic() < deadline:
            if not ours.poll(0.02):
                if np.isfinite(deadline):  # Measuring a fit is no part of its cost.
                    peak = max(peak, process.memory_info().rss)
                continue
            kind, content = ours.recv()
            if kind == "end":
                return points, content
            if kind == "limit":
                deadline = time.monotonic() + content
            else:
                points.append(content | {"peak_mb": peak / 1e6})
        return points, _out_of_time(budget)
    except (EOFError, psutil.NoSuchProcess):
        return points, "its process died"
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        worker.join()
        ours.close()


def _out_of_time(budget: float) -> str:
    return f"stopped by the {budget:g} s budget"


def _work(pipe: Any, *arguments: Any) -> None:
    try:
        for message in _fits(*arguments):
            pipe.send(message)
    except (ValueError, ImportError) as refusal:
        pipe.send(("end", str(refusal)))


def _fits(
    model: Any, train: pd.DataFrame, test: pd.DataFrame, budget: float, extra: Extra
) -> Iterator[tuple[str, Any]]:
    times: list[float] = []
    for length in LENGTHS:
        if (
            len(times) > 1
            and times[-1] + (times[-1] - times[-2]) * length / LENGTHS[len(times) - 1] > budget
        ):
            yield "end", _out_of_time(budget)
            return
        model.set_params(**{entry_of(model).family.steps: length})
        yield "limit", budget + COMPILE_ALLOWANCE
        if not times:
            cold = _seconds(model, train)
        elif model.method == "nuts":  # It compiles anew for each length of warm-up.
            with suppress(InterruptedError):
                model.fit(train, progress=_interrupt)
        yield "limit", budget
        times.append(_seconds(model, train))
        yield "limit", np.inf
        point = {"steps": length, "seconds": times[-1], "compile_seconds": max(cold - times[0], 0)}
        yield "point", point | _measure(model, test, times[-1]) | (extra(model) if extra else {})
    yield "end", "done"


def _interrupt(*_: int) -> None:
    raise InterruptedError


def _seconds(model: Any, train: pd.DataFrame) -> float:
    began = time.perf_counter()
    model.fit(train)
    return time.perf_counter() - began


def _measure(model: Any, test: pd.DataFrame, seconds: float) -> Point:
    point = {"perplexity": model.perplexity(test)}
    if "score" in test and len(rated := test.dropna(subset="score")):
        point["rmse"] = errors(rated["score"], model.predict(rated))["rmse"]
    ess = model.diagnostics()["ess_bulk"].iloc[0] if model.samples_ else np.nan
    return point | {"ess_per_second": ess / seconds}
