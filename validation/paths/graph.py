"""The graph of a function's random choices, found by running it once for each branch.

A long function has too many paths, but they meet. Two that stand at the same place with the same
variables are followed only once from there. That is wrong if something unseen differs, such as a
global or an iterator. So each run that meets another path goes on at random, and must find every
choice and the result as the graph has them. If one does not, the search starts again and
looks at more variables at that place, and in the end joins no paths there.
"""

import inspect
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from opinionlab.validation.paths import snapshots
from opinionlab.validation.paths.generator import Chooser
from opinionlab.validation.paths.snapshots import Opaque, Place
from opinionlab.validation.paths.uniform import Unfollowable

Function = Callable[[int, np.random.Generator], int]  # From a start's number to a result's.

MAX_CHOICES = 256  # On one path.
N_PROOF_RUNS = 2000  # Whole random paths that must agree with the finished graph.
MAX_ENTRIES = 2**22  # Of the matrix.
NEGLIGIBLE = 1e-17  # The probability of still going round a loop.
ONE_STEP = "check each of its steps alone, since steps that keep the posterior keep it in a row"


class TooManyPaths(Unfollowable):
    """The budget of runs is spent."""


def over_budget(max_runs: int) -> TooManyPaths:
    """The refusal of a function that takes more runs than these."""
    return TooManyPaths(
        f"has over {max_runs:,} paths: raise max_paths, use fewer tokens or classes, or {ONE_STEP}"
    )


class Mismatch(BaseException):
    """A run has left the graph. `args[0]` is where it had met another path, or None."""


class _Unfinished(BaseException):
    """A run has met a path whose branches are not all known yet."""


@dataclass(eq=False, slots=True)
class Choice:
    """A random choice. A branch leads to another, to a result, or to None if not yet followed."""

    probabilities: Sequence[float]
    branches: list[Any]


class Path(NamedTuple):
    """How to reach a branch: a start, the branches taken, and where it met another path."""

    start: int
    taken: tuple[int, ...] = ()
    meeting: Place | None = None


@dataclass
class Graph:
    """All paths of a function from the starts 0 to `n_starts` − 1.

    Attributes:
        mismatches: how many each place has had; None to join no paths at all.
        n_runs, n_meetings: so far.
    """

    function: Function
    n_starts: int
    max_runs: int
    mismatches: Counter[Place] | None
    n_runs: int = 0
    n_meetings: int = 0
    _choices: list[Choice] = field(default_factory=list)
    _seen: dict[Hashable, Choice] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._roots = Choice((), [None] * self.n_starts)
        self._waiting = deque(map(Path, range(self.n_starts)))
        self._random, self.rng = Random(0), Chooser(self._choose)

    def explore(self) -> None:
        """Follow every branch, depth first."""
        while self._waiting:
            self.n_runs += 1
            if self.n_runs > self.max_runs:
                raise over_budget(self.max_runs)
            self._run(self._waiting.pop())
        for _ in range(N_PROOF_RUNS):
            self._run(Path(self._random.randrange(self.n_starts), meeting=()))

    def matrix(self, n_results: int) -> sparse.csr_array:
        """[start, result] the probabilities."""
        nodes = {choice: n_results + number for number, choice in enumerate(self._choices)}

        def edges(rows: Iterator[tuple[Sequence[float], list[Any]]]) -> sparse.csr_array:
            weights, targets, ends = list[float](), list[int](), [0]
            for probabilities, branches in rows:
                weights += probabilities
                targets += [nodes.get(branch, branch) for branch in branches]
                ends.append(len(targets))
            shape = len(ends) - 1, n_results + len(nodes)
            return sparse.csr_array((weights, targets, ends), shape, float)

        onward = edges((choice.probabilities, choice.branches) for choice in self._choices)
        mass = edges(([1.0], [root]) for root in self._roots.branches)
        arrived = mass[:, :n_results]
        for _ in range(100 * MAX_CHOICES):
            mass = mass[:, n_results:]
            if mass.sum() < NEGLIGIBLE:
                return arrived
            if mass.nnz > MAX_ENTRIES:
                break
            mass = mass @ onward
            arrived = arrived + mass[:, :n_results]
        raise TooManyPaths(f"has too many paths: use fewer tokens or classes, or {ONE_STEP}")

    def _run(self, path: Path) -> None:
        self._path, self._taken, self._meeting = path, list[int](), path.meeting
        self._choice, self._branch = self._roots, path.start
        try:
            result = self.function(path.start, self.rng)
        except _Unfinished:
            self._waiting.appendleft(self._path)
            return
        if self._choice.branches[self._branch] is None and self._meeting is None:
            self._choice.branches[self._branch] = result
        if self._choice.branches[self._branch] is None:
            self._waiting.appendleft(self._path)
        elif self._choice.branches[self._branch] != result:
            raise Mismatch(self._meeting)

    def _choose(self, probabilities: Sequence[float]) -> int:
        choice, depth = self._choice.branches[self._branch], len(self._taken)
        if choice is None:
            if self._meeting is not None:
                raise _Unfinished
            choice = self._choice.branches[self._branch] = self._find(probabilities)
        elif not _agree(choice, probabilities):
            raise Mismatch(self._meeting)
        if depth < len(self._path.taken):
            branch = self._path.taken[depth]
        else:
            branch = 0 if self._meeting is None else self._random.randrange(len(probabilities))
        self._choice, self._branch = choice, branch
        self._taken.append(branch)
        return branch

    def _find(self, probabilities: Sequence[float]) -> Choice:
        """The choice of another path that this one meets, or else a new one."""
        start, taken, key = self._path.start, tuple(self._taken), self._key(probabilities)
        if key is not None and key in self._seen:
            self.n_meetings += 1
            self._meeting = key[0]
            self._path = Path(start, taken, key[0])
            return self._seen[key]
        if len(taken) == MAX_CHOICES:
            raise TooManyPaths(f"makes over {MAX_CHOICES} choices in a row: {ONE_STEP}")
        choice = Choice(probabilities, [None] * len(probabilities))
        self._choices.append(choice)
        self._waiting += [Path(start, (*taken, n)) for n in range(1, len(probabilities))]
        if key is not None:
            self._seen[key] = choice
        return choice

    def _key(self, probabilities: Sequence[float]) -> tuple | None:
        if self.mismatches is None:
            return None
        stack = snapshots.frames(inspect.currentframe(), self._run.__code__)
        stack = [frame for frame in stack if frame.f_globals is not globals()]
        if (n_wary := self.mismatches[place := snapshots.place(stack)]) > len(stack):
            return None
        try:
            return place, probabilities, snapshots.variables(stack, n_wary)
        except Opaque:
            return None


def _agree(choice: Any, probabilities: Sequence[float]) -> bool:
    if not isinstance(choice, Choice) or len(choice.probabilities) != len(probabilities):
        return False
    known = choice.probabilities
    return known == probabilities or np.allclose(known, probabilities, rtol=1e-12, atol=0)
