"""A Markov chain's move against the enumerated posterior, by its exact transition matrix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components, shortest_path

from opinionlab.validation.checks.result import Counterexample, Result, show_arrays, show_table
from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.layout import Floats, Ints
from opinionlab.validation.oracles.posterior import ExactPosterior, exact_posterior
from opinionlab.validation.oracles.sites import Program
from opinionlab.validation.oracles.states import State, States
from opinionlab.validation.paths.following import Law, follow
from opinionlab.validation.paths.graph import Function
from opinionlab.validation.paths.uniform import Unfollowable

Move = Callable[[State, np.random.Generator], Mapping[str, ArrayLike]]

MAX_PATHS = 500_000
LEAST_SCALE = 1e-5  # Below this probability errors count absolutely, to allow for rounding.


class InvalidState(BaseException):
    """A move returned a value outside a site's range."""

    def __init__(self, space: States, before: Ints, after: np.ndarray) -> None:
        where, actual = {"state": space.split(before)}, space.split(after)
        text = f"From {show_arrays(where['state'])} it went to {show_arrays(actual)}."
        example = Counterexample(f"{text}\n{space.complaint(after)}", actual=actual, where=where)
        self.result = MoveResult(False, 1.0, "relative error", "one step", example)


@dataclass(frozen=True, repr=False)
class MoveResult(Result):
    """A verdict on invariance alone, and what else the transition matrix shows.

    Attributes:
        reversible: whether the flow from each state to each other equals the flow back.
        n_classes: into how many sets of states that reach each other the possible ones fall.
        period: with one class, the greatest common divisor of the lengths of its cycles.
        transitions: [from, to] a sparse matrix, with the states as `exact_posterior` orders them.
    """

    reversible: bool = False
    n_classes: int = 0
    period: int = 0
    transitions: Any = field(default=None, compare=False)

    @property
    def irreducible(self) -> bool:
        """Whether every possible state can be reached from every other."""
        return self.n_classes == 1

    def __repr__(self) -> str:
        if not self.passed:
            return super().__repr__()
        reach = "reaches every state"
        if not self.irreducible:
            reach = (
                f"stays within one of {self.n_classes:,} sets of states, so it needs other moves"
            )
        elif self.period > 1:
            reach += f", in a cycle of period {self.period}"
        kind = "reversible" if self.reversible else "not reversible"
        return f"{super().__repr__()}\n  The move is {kind}. Alone, it {reach}."


def check_move(
    program: Program | CollapsedJoint, move: Move, *, max_paths: int = MAX_PATHS
) -> MoveResult:
    """Whether `move` keeps the posterior invariant, exactly.

    The move is run once for each path through its random choices, from each possible state. It
    need not be reversible or reach every state: the result reports both apart from its verdict.

    Args:
        program: a NumPyro program that needs no arguments, small enough to enumerate.
        move: ``move(state, rng)`` gives the next state. It may change `state` in place. Of `rng`
            it may call `choice`, `integers`, `permutation`, `shuffle`, `binomial` and
            `multinomial`, and compare with a number what `random`, `uniform` or `exponential`
            gives, also after a shift, a factor, a power or a log.
        max_paths: how often the move may be run.

    Raises:
        ValueError: the program is outside the supported class, or the move cannot be followed.
    """
    try:
        return judge_move(exact_posterior(program), move, max_paths)
    except Unfollowable as reason:
        message = f"The move {reason}. Or test it statistically, with check_sweep."
        raise ValueError(message) from reason.__cause__


def judge_move(posterior: ExactPosterior, move: Move, max_paths: int) -> MoveResult:
    """The same, with `Unfollowable` for a move that cannot be followed."""
    space, target = posterior.space, posterior.probabilities
    possible = np.flatnonzero(np.isfinite(posterior.joint.enumerated))
    try:
        with jax.enable_x64():
            law = follow(_numbered(space, move, possible), len(possible), space.count, max_paths)
    except InvalidState as invalid:
        return invalid.result
    rows = sparse.csr_array(
        (np.ones(len(possible)), (possible, np.arange(len(possible)))), (space.count, len(possible))
    )
    transitions = rows @ law.matrix
    flows = sparse.diags_array(target) @ transitions
    tolerance = posterior.joint.declaration.tolerance(law.weights)
    scales = np.maximum(target, LEAST_SCALE)
    errors = np.abs(flows.sum(axis=0) - target) / scales
    passed = bool(errors.max() <= tolerance)
    among = transitions[possible][:, possible]
    n_classes = int(connected_components(among, connection="strong")[0])
    return MoveResult(
        passed,
        float(errors.max()),
        "relative error",
        _scope(len(possible), law),
        None if passed else _explain(posterior, transitions, errors > tolerance),
        reversible=bool((abs(flows - flows.T).max(axis=0).toarray() <= tolerance * scales).all()),
        n_classes=n_classes,
        period=_period(among) if n_classes == 1 else 0,
        transitions=transitions,
    )


def _numbered(space: States, move: Move, possible: Ints) -> Function:
    """The move, from the number of a possible state to the number of any.

    No variable of `step` outlives the start of the move, so that paths from two states can meet.
    """
    numbers: dict[tuple, int] = {}
    before = cache(lambda start: space.numbered(possible[start]))
    latest = [0]

    def step(start: int, rng: np.random.Generator) -> int:
        latest[0] = start
        after = space.one(move(space.split(before(start).copy()), rng))
        if (key := tuple(after.tolist())) not in numbers:
            if not space.is_valid(after).all():
                raise InvalidState(space, before(latest[0]), after)
            numbers[key] = int(space.number(after))
        return numbers[key]

    return step


def _scope(n_states: int, law: Law) -> str:
    joined = f", of which {law.n_meetings:,} met another" if law.n_meetings else ""
    return f"all {n_states:,} states and {law.n_paths:,} paths{joined}"


def _period(transitions: sparse.csr_array) -> int:
    depths = shortest_path(transitions, unweighted=True, indices=0).astype(int)
    sources, targets = transitions.nonzero()
    return int(np.gcd.reduce(depths[sources] + 1 - depths[targets]))


def _explain(
    posterior: ExactPosterior, transitions: sparse.csr_array, is_wrong: Any
) -> Counterexample:
    """The state that gains or loses most, and the one with which its flows differ most."""
    target, space = posterior.probabilities, posterior.space
    after: Floats = target @ transitions
    a = int(np.where(is_wrong, np.abs(after - target), -1).argmax())
    outward, inward = transitions[[a]].toarray()[0], transitions[:, [a]].toarray()[:, 0]
    b = int((np.sign(after[a] - target[a]) * (target * inward - target[a] * outward)).argmax())
    first, second = (space.split(space.numbered(number)) for number in (a, b))
    flows = target[a] * outward[b], target[b] * inward[b]
    table = [
        ["", "posterior at its start", "chance of the step", "flow"],
        ["A to B", *(f"{x:.9g}" for x in (target[a], outward[b], flows[0]))],
        ["B to A", *(f"{x:.9g}" for x in (target[b], inward[b], flows[1]))],
    ]
    ratio = (
        f"The flows are as {max(flows) / min(flows):.6g} to 1" if min(flows) else "One flow is 0"
    )
    lines = [
        f"A: {show_arrays(first)}",
        f"B: {show_arrays(second)}",
        f"A has the posterior {target[a]:.9g}, but {after[a]:.9g} after a step from the posterior.",
        show_table(table),
        f"{ratio}; a Gibbs or Metropolis-Hastings step makes them equal, a sweep need not.",
    ]
    where = {"state": first, "other": second, "flows": flows}
    return Counterexample("\n".join(lines), target, after, where)
