"""Timing two pieces of work against each other."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil


def seconds(work: Callable[[], object]) -> float:
    """The wall time of one call."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def alternate(
    ours: Callable[[], object], theirs: Callable[[], object], rounds: int = 5
) -> np.ndarray:
    """The median seconds of each, taking turns, after a round that is not counted."""
    return np.median([[seconds(ours), seconds(theirs)] for _ in range(rounds + 1)][1:], axis=0)


def row(work: str, beside: str, times: np.ndarray, unit: str, target: float) -> dict[str, Any]:
    """A line of the table of speeds."""
    line = {"work": work, "beside": beside, "ours": times[0], "theirs": times[1], "unit": unit}
    print(line, f"{times[1] / times[0]:.2f}×", flush=True)
    return line | {"ratio": times[1] / times[0], "target": target}


@contextmanager
def one_core() -> Iterator[None]:
    """Hold this thread, and the threads that it starts, to one core."""
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:1])
    try:
        yield
    finally:
        process.cpu_affinity(cores)
