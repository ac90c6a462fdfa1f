"""One method's fits at growing lengths, in a process of its own that can be timed and stopped."""

import os
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import psutil
from joblib.externals.loky import ProcessPoolExecutor
from sklearn.base import clone

from opinionlab.analysis.measures import errors

LENGTHS = (8, 32, 128, 512)
COMPILE_ALLOWANCE = 90.0  # Seconds, on top of the budget.
Extra = Callable[[Any], dict[str, float]] | None


def race(
    model: Any, train: pd.DataFrame, test: pd.DataFrame, budget: float, extra: Extra
) -> tuple[list[dict[str, float]], str]:
    """The measures of each fit that ended within `budget` seconds, and why there were no more."""
    points: list[dict[str, float]] = []
    pool = ProcessPoolExecutor(1)
    try:
        worker = _Worker(pool)
        for length in LENGTHS:
            if len(points) > 1 and _next_seconds(points) > budget:
                break
            sized = clone(model).set_params(**{_length_setting(model): length})
            cold = worker.call(budget + COMPILE_ALLOWANCE, _warm_up, sized, train, not points)
            point = worker.call(budget, _timed_fit, sized, train)
            point |= worker.call(None, _measure, test, extra)
            point["ess_per_second"] = point.pop("ess") / point["seconds"]
            compiling = points[0]["compile_seconds"] if points else max(cold - point["seconds"], 0)
            points.append(
                {
                    "steps": length,
                    **point,
                    "compile_seconds": compiling,
                    "peak_mb": worker.peak / 1e6,
                }
            )
    except TimeoutError:
        pass
    except (ValueError, ImportError) as refusal:
        return points, str(refusal)
    finally:
        pool.shutdown(kill_workers=True)
    return points, "done" if len(points) == len(LENGTHS) else f"stopped by the {budget:g} s budget"


class _Worker:
    """Calls functions in the pool's one process, and watches its memory."""

    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self.pool, self.peak = pool, 0
        self.process = psutil.Process(pool.submit(os.getpid).result())

    def call(self, limit: float | None, function: Callable, *arguments: Any) -> Any:
        future, began = self.pool.submit(function, *arguments), time.monotonic()
        while not wait([future], timeout=0.02).done:
            if limit is not None:  # Measuring a fit is no part of its cost.
                self.peak = max(self.peak, self.process.memory_info().rss)
                if time.monotonic() - began > limit:
                    raise TimeoutError
        return future.result()


def _next_seconds(points: list[dict[str, float]]) -> float:
    before, last = points[-2]["seconds"], points[-1]["seconds"]
    return last + (last - before) * LENGTHS[1] / LENGTHS[0]


def _length_setting(model: Any) -> str:
    return "max_iter" if hasattr(model, "max_iter") else "n_sweeps"


_latest: list[Any] = []  # In the worker, the fit to be measured.


def _warm_up(model: Any, train: pd.DataFrame, whole: bool) -> float:
    """Have everything compiled. NUTS compiles anew for each length of warm-up."""

    def stop(*_: int) -> None:
        raise StopIteration

    began = time.perf_counter()
    if whole or model.method == "nuts":
        with suppress(StopIteration):
            model.fit(train, progress=None if whole else stop)
    return time.perf_counter() - began


def _timed_fit(model: Any, train: pd.DataFrame) -> dict[str, float]:
    _latest.clear()
    began = time.perf_counter()
    _latest.append(model.fit(train))
    return {"seconds": time.perf_counter() - began}


def _measure(test: pd.DataFrame, extra: Extra) -> dict[str, float]:
    model, point = _latest[0], {"perplexity": _latest[0].perplexity(test), "ess": np.nan}
    if "score" in test and len(rated := test.dropna(subset="score")):
        point["rmse"] = errors(rated["score"], model.predict(rated))["rmse"]
    if model.samples_:
        point["ess"] = model.diagnostics()["ess_bulk"].iloc[0]
    return point | (extra(model) if extra else {})
