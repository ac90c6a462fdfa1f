"""The one loop over chains, for every model and method.

Chains go on in stretches of about half a second. A stretch changes no chain: it returns new ones.
So whatever ends it early, such as Ctrl-C or an error in a method, the old chains are still whole.
Each chain has its own random numbers, and no result depends on the workers or on the stretches.
"""

import time
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, Generic, Protocol, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from numpy.random import Generator

from opinionlab.inference.method import Method

STRETCH_SECONDS = 0.5

Record = TypeVar("Record")
Steps = Iterator[tuple[int, Any]]  # Each step's number, and the state after it.


class _Spare(list):
    """Holds a state that need not be restored, for whoever takes it first. No copy has it."""

    def __reduce__(self) -> tuple:
        return _Spare, ()


@dataclass(frozen=True)
class Chain(Generic[Record]):
    """A chain between two stretches.

    Attributes:
        record: what its course has noted of it.
        state: as the method exports it; `...` if it could not be copied.
        n_steps: the number of its last step. The start is step 0.
        n_divergent: the steps after warm-up that diverged.
    """

    rng: Generator
    record: Record
    state: Any = None
    n_steps: int = -1
    n_divergent: int = 0
    spare: list = field(default_factory=_Spare, repr=False)

    def opened(self, method: Method, problem: Any) -> tuple[Generator, Any]:
        """A generator and a state. Whoever overwrites them must first clear `spare`."""
        if self.spare:
            return self.spare[0]
        if self.state is ...:
            raise ValueError(
                "A stretch broke off, and the method's state cannot be copied, so the fit must be "
                "started again. With export and restore it could be resumed."
            )
        rng, state = deepcopy((self.rng, self.state), {id(problem): problem})
        is_exported = self.n_steps >= 0 and method.restore
        return rng, method.restore(problem, state) if is_exported else state  # type: ignore[misc]

    def moved(self, state: Any, record: Record) -> "Chain[Record]":
        """The same chain in another exported state."""
        return replace(self, state=state, record=record, spare=_Spare())

    def at_rest(self, method: Method) -> "Chain[Record]":
        """The same chain, without the memory that only a running one needs.

        A user's state stays alive, since a copy may lose something, as that of a NumPy view does.
        """
        return replace(self, spare=_Spare()) if method.name else self


class Course(Protocol[Record]):
    """What a chain runs on, how far, and what is noted on the way."""

    @property
    def method(self) -> Method: ...  # noqa: D102
    @property
    def problem(self) -> Any: ...  # noqa: D102
    @property
    def n_warmup(self) -> int: ...  # noqa: D102

    def start(self, rng: Generator) -> Any:
        """The first state."""

    def follow(self, record: Record, steps: Steps, rng: Generator) -> Record:
        """A new record, with these steps. It takes none after the one that makes `is_done` true."""

    def is_done(self, chain: Chain[Record]) -> bool:
        """Whether the chain has gone as far as it should."""


def advance(
    chains: Sequence[Chain[Record]], courses: Sequence[Course[Record]], parallel: Parallel
) -> tuple[Chain[Record], ...]:
    """The chains after one stretch, each on its course. A lone chain runs in this thread."""
    running = [n for n, chain in enumerate(chains) if not courses[n].is_done(chain)]
    seconds = STRETCH_SECONDS * min(effective_n_jobs(parallel.n_jobs) / max(len(running), 1), 1)
    tasks = [(chains[n], courses[n], seconds) for n in running]
    done = parallel(starmap(delayed(_stretch), tasks)) if tasks[1:] else starmap(_stretch, tasks)
    moved = dict(zip(running, done, strict=True))
    return tuple(moved.get(n, chain) for n, chain in enumerate(chains))


def _stretch(chain: Chain[Record], course: Course[Record], seconds: float) -> Chain[Record]:
    method, problem, deadline = course.method, course.problem, time.monotonic() + seconds
    rng, state = chain.opened(method, problem)
    chain.spare.clear()
    number, n_divergent = chain.n_steps, chain.n_divergent

    def steps() -> Steps:
        nonlocal state, number, n_divergent
        while number == chain.n_steps or time.monotonic() < deadline:
            number += 1
            state = method.step(problem, state, rng) if number else course.start(rng)
            if method.diverged and number > course.n_warmup:
                n_divergent += method.diverged(problem, state)
            yield number, state

    record = course.follow(chain.record, steps(), rng)
    if method.name and not method.export:
        return Chain(rng, record, state, number, n_divergent)
    exported = method.export(state) if method.export else state
    try:
        kept_rng, kept = deepcopy((rng, exported), {id(problem): problem})
    except Exception:  # Each object refuses in its own way.
        if method.export:
            raise
        return Chain(rng, record, ..., number, n_divergent, [(rng, state)])
    return Chain(kept_rng, record, kept, number, n_divergent, _Spare([(rng, state)]))
