"""From a function that draws from a NumPy generator to the matrix of its probabilities."""

import pickle
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import prod
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from opinionlab.validation.paths.generator import Chooser
from opinionlab.validation.paths.graph import (
    ONE_STEP,
    Function,
    Graph,
    Mismatch,
    TooManyPaths,
    over_budget,
)
from opinionlab.validation.paths.snapshots import Place
from opinionlab.validation.paths.uniform import NeedsFloat, Unfollowable, math_stand_ins

N_TRIALS = 64  # Runs with real random numbers, and runs that gauge the number of paths.
FEW_PATHS = 20_000  # Up to about so many are followed one by one, and none is joined to another.
OWN_ERRORS = LookupError, ArithmeticError, AssertionError, ValueError
HIDDEN = (
    "does not repeat itself when rng does: draw everything from rng, not from np.random or a "
    "generator of your own, and keep nothing from call to call"
)


class Law(NamedTuple):
    """A function's [start, result] probabilities, and how many runs and meetings they took.

    `weights` are some that it chose by, in the least precision that it used.
    """

    matrix: sparse.csr_array
    n_paths: int
    n_meetings: int
    weights: Any


def follow(function: Function, n_starts: int, n_results: int, max_paths: int) -> Law:
    """The exact law of ``function(start, rng)``. Raise `Unfollowable` if it cannot be had."""
    starts = np.random.default_rng(0).integers(n_starts, size=N_TRIALS).tolist()
    before = _global_generators()
    drawn, again = (
        [function(start, np.random.default_rng(seed)) for seed, start in enumerate(starts)]
        for _ in range(2)
    )
    if drawn != again or _global_generators() != before:
        raise Unfollowable(HIDDEN)
    with ExitStack() as patches:
        while True:
            try:
                graph = _explored(_guarded(function), n_starts, starts, max_paths)
                break
            except NeedsFloat as error:
                if not patches.enter_context(_with_our_math(error.namespace)):
                    raise
    if _global_generators() != before:
        raise Unfollowable(HIDDEN)
    matrix = graph.matrix(n_results)
    if not matrix[starts, drawn].all():
        raise Unfollowable("acts otherwise on real random numbers: only compare them with numbers")
    return Law(matrix, graph.n_runs, graph.n_meetings, graph.rng.coarsest)


def _global_generators() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002


def _explored(function: Function, n_starts: int, starts: list[int], max_paths: int) -> Graph:
    widths = [_widths(function, start, random.Random(seed)) for seed, start in enumerate(starts)]
    if n_starts * np.mean([sum(each) - len(each) + 1 for each in widths]) > 2 * max_paths:
        raise over_budget(max_paths)  # Even if all paths met as soon as they could.
    is_few = n_starts * sum(map(prod, widths)) <= FEW_PATHS * len(widths)  # Knuth's estimate.
    mismatches: Counter[Place] | None = None if is_few else Counter()
    n_runs = 0
    while True:
        budget = max_paths if mismatches is not None else min(2 * FEW_PATHS, max_paths)
        graph = Graph(function, n_starts, budget, mismatches, n_runs)
        try:
            graph.explore()
        except TooManyPaths:
            if mismatches is not None:
                raise
            mismatches = Counter()
        except Mismatch as mismatch:
            if mismatches is None or mismatch.args[0] is None:
                raise Unfollowable(HIDDEN) from None
            if not mismatch.args[0]:
                raise Unfollowable(f"has too many paths that do not meet: {ONE_STEP}") from None
            mismatches[mismatch.args[0]] += 1
            n_runs = graph.n_runs
        else:
            return graph


def _widths(function: Function, start: int, picks: random.Random) -> list[int]:
    """How many branches each choice has, on one path."""
    widths = []

    def choose(probabilities: Sequence[float]) -> int:
        widths.append(len(probabilities))
        return picks.randrange(len(probabilities))

    function(start, Chooser(choose))
    return widths


def _guarded(function: Function) -> Function:
    """An error on a path may be of our making, unless real numbers lead to it too."""

    def guarded(start: int, rng: Any) -> int:
        rng.branches.clear()
        rng.draws.clear()
        try:
            return function(start, rng)
        except Exception as error:
            if own := _error_of(function, start, rng.replaying()):
                raise own from None
            cause = f"{type(error).__name__}: {shorten(str(error), 80)}"
            raise Unfollowable(
                f"fails on one of its paths ({cause}). If that is no fault of its own, it does "
                "more with a random number than to shift, scale or take the log of it and compare "
                "it with a number in Python: use rng.choice with p="
            ) from error

    return guarded


def _error_of(function: Function, start: int, rng: Chooser) -> Exception | None:
    """One that is no complaint about the generator's type or methods."""
    try:
        function(start, rng)
    except Exception as error:
        return error if isinstance(error, OWN_ERRORS) else None
    return None


@contextmanager
def _with_our_math(namespace: dict[str, Any]) -> Iterator[bool]:
    """Let `math.log` take a uniform number in one module for a while, if that module knows it."""
    stand_ins = math_stand_ins(namespace)
    originals = {name: namespace[name] for name in stand_ins}
    namespace |= stand_ins
    try:
        yield bool(stand_ins)
    finally:
        namespace |= originals
