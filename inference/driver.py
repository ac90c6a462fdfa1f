"""The one loop over chains, for every model and method.

Chains go on in stretches of about half a second. A stretch changes no chain: it returns new ones.
So whatever ends it early, such as Ctrl-C or an error in a method, the old chains are still whole.
Where a method sweeps several chains at once, they go through a stretch as a *team*. Each chain has
its own random numbers, and no result depends on the workers, the teams or the stretches.
"""

import time
from collections.abc import Generator as Coroutine
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import chain as flat
from itertools import groupby, starmap
from typing import Any, Protocol

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.random import Generator

from opinionlab.inference.method import Method

STRETCH_SECONDS = 0.5
SMALLEST_SHARE = 4  # A team is split for an idle worker only into parts of so many chains.

# It is sent each step's number and the state after it, and then None. It returns the new record.
type Follower[Record] = Coroutine[None, tuple[int, Any] | None, Record]


class _Spare(list):
    """Holds a state that need not be restored, for whoever takes it first. No copy has it."""

    def __reduce__(self) -> tuple:
        return _Spare, ()


@dataclass(frozen=True)
class Chain[Record]:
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

    def moved(self, state: Any, record: Record) -> Chain[Record]:
        """The same chain in another exported state."""
        return replace(self, state=state, record=record, spare=_Spare())

    def at_rest(self, method: Method) -> Chain[Record]:
        """The same chain, without the memory that only a running one needs.

        A user's state stays alive, since a copy may lose something, as that of a NumPy view does.
        """
        return replace(self, spare=_Spare()) if method.name else self


class Course[Record](Protocol):
    """What a chain runs on, how far, and what is noted on the way."""

    @property
    def method(self) -> Method: ...  # noqa: D102
    @property
    def problem(self) -> Any: ...  # noqa: D102
    @property
    def n_warmup(self) -> int: ...  # noqa: D102

    def start(self, rng: Generator) -> Any:
        """The first state."""

    def follow(self, record: Record, rng: Generator) -> Follower[Record]:
        """Note the steps of a stretch. It takes none after the one that makes `is_done` true."""

    def is_done(self, chain: Chain[Record]) -> bool:
        """Whether the chain has gone as far as it should."""


def advance[Record](
    chains: Sequence[Chain[Record]], courses: Sequence[Course[Record]], parallel: Parallel
) -> tuple[Chain[Record], ...]:
    """The chains after one stretch, each on its course. A lone team runs in this thread."""
    n_workers = effective_n_jobs(parallel.n_jobs)
    teams = _teams(chains, courses, n_workers)
    seconds = STRETCH_SECONDS * min(n_workers / max(len(teams), 1), 1)
    tasks = [([chains[n] for n in team], courses[team[0]], seconds) for team in teams]
    done = parallel(starmap(delayed(_stretch), tasks)) if tasks[1:] else starmap(_stretch, tasks)
    moved = dict(zip(flat.from_iterable(teams), flat.from_iterable(done), strict=True))
    return tuple(moved.get(n, chain) for n, chain in enumerate(chains))


def _teams(chains: Sequence[Chain], courses: Sequence[Course], n_workers: int) -> list[list[int]]:
    """The numbers of the running chains. A team's have one course, and have gone equally far."""
    running, teams = [n for n, chain in enumerate(chains) if not courses[n].is_done(chain)], []
    for (_, n_steps), members in groupby(running, lambda n: (id(courses[n]), chains[n].n_steps)):
        group = list(members)
        method, problem = courses[group[0]].method, courses[group[0]].problem
        size = method.team_size(problem, n_steps) if method.team_size else 1
        n_teams = max(
            -(-len(group) // size),
            min(n_workers, len(running) // SMALLEST_SHARE) * len(group) // len(running),
        )
        teams += [team.tolist() for team in np.array_split(group, n_teams)]
    return teams


def _stretch[Record](
    team: Sequence[Chain[Record]], course: Course[Record], seconds: float
) -> list[Chain[Record]]:
    method, problem, deadline = course.method, course.problem, time.monotonic() + seconds
    rngs, states = map(list, zip(*(chain.opened(method, problem) for chain in team), strict=True))
    followers = [course.follow(chain.record, rng) for chain, rng in zip(team, rngs, strict=True)]
    for chain, follower in zip(team, followers, strict=True):
        chain.spare.clear()
        next(follower)
    number, n_divergent = team[0].n_steps, np.array([chain.n_divergent for chain in team])
    records: list[Record] = []
    while not records:
        number += 1
        if not number:
            states = [course.start(rng) for rng in rngs]
        elif team[1:]:
            states = method.step_together(problem, states, rngs)
        else:
            states = [method.step(problem, states[0], rngs[0])]
        if method.diverged and number > course.n_warmup:
            n_divergent += [int(method.diverged(problem, state)) for state in states]
        records = _sent(followers, [(number, state) for state in states])
        if not records and time.monotonic() >= deadline:
            records = _sent(followers, [None] * len(team))
    members = zip(rngs, records, states, n_divergent.tolist(), strict=True)
    return [_kept(Chain(rng, new, state, number, n), course) for rng, new, state, n in members]


def _sent[Record](followers: Sequence[Follower[Record]], steps: Sequence[Any]) -> list[Record]:
    """The records, if this was the followers' last step."""
    records = []
    for follower, step in zip(followers, steps, strict=True):
        try:
            follower.send(step)
        except StopIteration as end:
            records.append(end.value)
    return records


def _kept[Record](live: Chain[Record], course: Course[Record]) -> Chain[Record]:
    """A chain whose state no later step can overwrite."""
    method, problem, rng, state = course.method, course.problem, live.rng, live.state
    if method.name and not method.export:
        return live
    exported = method.export(state) if method.export else state
    try:
        kept_rng, kept = deepcopy((rng, exported), {id(problem): problem})
    except Exception:  # Each object refuses in its own way.
        if method.export:
            raise
        return replace(live, state=..., spare=[(rng, state)])
    return replace(live, rng=kept_rng, state=kept, spare=_Spare([(rng, state)]))
