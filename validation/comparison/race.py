"""One method's fits at growing lengths, in a process of its own that can be watched and stopped."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np
import psutil
from joblib.externals.loky.backend import get_context

LENGTHS = (8, 32, 128, 512)
COMPILE_ALLOWANCE = 90.0  # Seconds, on top of the budget.
Point = dict[str, Any]


class Entrant(Protocol):
    """One method, bound to a model and its data."""

    def prepare(self, length: int) -> None:
        """Set the steps of the next fit, and compile what only that length needs."""

    def fit(self) -> None:
        """The work that is timed."""

    def measure(self, seconds: float) -> Point:
        """How good the last fit is, which took so long."""


class Outcome(NamedTuple):
    """The measures of each fit, why there were no more, and what the last check found."""

    points: list[Point]
    status: str
    verdict: Point


def race(entrant: Entrant, budget: float, check: Callable[[], Point] | None = None) -> Outcome:
    """Fit until one would pass `budget` seconds. If none does, run `check`, also watched."""
    context = get_context("loky")  # It can send a method that was defined in a notebook.
    ours, theirs = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(theirs, entrant, budget, check))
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
                return Outcome(points, content, {})
            if kind == "done":
                return Outcome(points, "done", content)
            if kind == "limit":
                deadline = time.monotonic() + content
            else:
                points.append(content | {"peak_mb": peak / 1e6})
        return Outcome(points, _out_of_time(budget), {})
    except EOFError, psutil.NoSuchProcess:
        return Outcome(points, "its process died", {})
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
    except Exception as error:  # A user's method may raise anything.
        pipe.send(("end", f"it raised {error!r}"))


def _fits(
    entrant: Entrant, budget: float, check: Callable[[], Point] | None
) -> Iterator[tuple[str, Any]]:
    times: list[float] = []
    for length in LENGTHS:
        if (
            len(times) > 1
            and times[-1] + (times[-1] - times[-2]) * length / LENGTHS[len(times) - 1] > budget
        ):
            yield "end", _out_of_time(budget)
            return
        yield "limit", budget + COMPILE_ALLOWANCE
        preparing = _seconds(entrant.prepare, length)
        if not times:
            cold = preparing + _seconds(entrant.fit)
        yield "limit", budget
        times.append(_seconds(entrant.fit))
        yield "limit", np.inf
        point = {"steps": length, "seconds": times[-1], "compile_seconds": max(cold - times[0], 0)}
        yield "point", point | entrant.measure(times[-1])
    yield "limit", budget + COMPILE_ALLOWANCE
    yield "done", check() if check else {}


def _seconds(work: Callable, *arguments: Any) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began
