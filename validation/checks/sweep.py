"""A whole sampler against the enumerated posterior."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import jax
import numpy as np

from opinionlab.validation.checks.events import Events
from opinionlab.validation.checks.move import InvalidState, Move, MoveResult, judge_move
from opinionlab.validation.checks.result import (
    FALSE_ALARM_RATE,
    Counterexample,
    Result,
    noting,
    require_rate,
    show_arrays,
)
from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.layout import Floats, Ints
from opinionlab.validation.oracles.posterior import ExactPosterior, exact_posterior
from opinionlab.validation.oracles.sites import Program, UnsupportedProgram
from opinionlab.validation.oracles.states import States
from opinionlab.validation.paths.uniform import Unfollowable

MAX_PATHS = 100_000  # Runs of the sweep. The statistical test takes about 15,000.
NEAR = 0.05  # In total variation.
INVARIANCE_SWEEPS = 2  # A second sweep lets a small bias grow.
N_CHAINS = 200
NOT_INVARIANT = "The sweep does not keep the posterior invariant."
FIRST_LOOK = 16  # Sweeps before convergence is first tested. Each later look takes 4 times as many.


def check_sweep(
    program: Program | CollapsedJoint,
    sweep: Move,
    *,
    n_draws: int = 5000,
    max_sweeps: int = 1024,
    max_paths: int = MAX_PATHS,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    seed: int = 0,
) -> Result:
    """Whether `sweep` keeps the exact posterior invariant, and reaches it from a fixed start.

    The check is exact if `check_move` can follow the sweep. Otherwise it is statistical, and its
    result says why, and how large an error it could have missed.

    Args:
        program: a NumPyro program that needs no arguments, small enough to enumerate.
        sweep: ``sweep(state, rng)`` gives the next state. It may change `state` in place.
        n_draws: exact draws to start the statistical test from. Four times as many halve the
            smallest error that it can see.
        max_sweeps: how long chains from the least likely state may take to converge. With 0,
            only invariance is checked.
        max_paths: how often the exact check may run the sweep. With 0 it is not tried.
        false_alarm_rate: at most how often a correct sampler that mixes in time fails.
        seed: for every random number, including those that `sweep` draws from `rng`.

    Raises:
        ValueError: the program is outside the supported class, too large to enumerate, or so
            multimodal that the statistical test cannot wait for any sampler.
    """
    require_rate(false_alarm_rate)
    if n_draws < 100 or max_sweeps < 0:
        raise ValueError("Need n_draws ≥ 100 and max_sweeps ≥ 0.")
    posterior, remark = exact_posterior(program), None
    try:
        if max_paths:
            return _with_reach(posterior, judge_move(posterior, sweep, max_paths), max_sweeps)
    except Unfollowable as reason:
        remark = f"The check is statistical because the sweep {reason}."
    events, rng, rate = Events(posterior), np.random.default_rng(seed), false_alarm_rate / 2
    try:
        result = _check_invariance(events, sweep, n_draws, rate, rng)
        if result and max_sweeps:
            reached = _converge_in_stages(events, sweep, max_sweeps, rate, rng)
            result = reached and replace(result, scope=f"{result.scope}; then {reached.scope}")
    except InvalidState as invalid:
        return invalid.result
    return replace(result, remark=remark) if result else result


def _with_reach(posterior: ExactPosterior, result: MoveResult, max_sweeps: int) -> Result:
    """An exact verdict on invariance, and then on convergence."""
    if not (result and max_sweeps):
        return noting(result, NOT_INVARIANT)
    start, target = worst_start(posterior), posterior.probabilities
    law, distance = _approach(posterior, lambda law: law @ result.transitions, start, max_sweeps)
    if not result.irreducible:
        cause = f"each stays within one of {result.n_classes:,} sets of states"
    elif result.period > 1:
        cause = f"they go round a cycle of period {result.period}"
    elif distance >= NEAR and _gibbs_converges(posterior, start, max_sweeps // 2):
        cause = f"{max_sweeps:,} sweeps are too few, though plain Gibbs needs under half of them"
    else:
        return result
    text = (
        f"The sweep keeps the posterior invariant, but chains do not reach it: {cause}.\n"
        "If it is one move among several, that is no fault: check it with check_move."
    )
    example = Counterexample(text, target, law, {"state": posterior.space.split(start)})
    return replace(
        result,
        passed=False,
        discrepancy=distance,
        measure="total variation",
        counterexample=example,
    )


def _check_invariance(
    events: Events, sweep: Move, n_draws: int, false_alarm_rate: float, rng: np.random.Generator
) -> Result:
    """Exact draws from the posterior must still be such draws after some sweeps."""
    space = events.posterior.space
    starts = space.flatten(events.posterior.sample(rng, n_draws))
    states = advance(space, sweep, starts, INVARIANCE_SWEEPS, rng)
    scope = f"{n_draws:,} exact draws swept {INVARIANCE_SWEEPS} times"
    return noting(
        events.check(states, scope, false_alarm_rate, rng),
        NOT_INVARIANT,
    )


def _check_convergence(
    events: Events, states: Ints, n_sweeps: int, false_alarm_rate: float, rng: np.random.Generator
) -> Result:
    """Chains that have run `n_sweeps` from `worst_start` must have forgotten it."""
    scope = f"{len(states):,} chains {n_sweeps:,} sweeps after a fixed start"
    start = events.posterior.space.split(worst_start(events.posterior))
    return noting(
        events.check(states, scope, false_alarm_rate, rng),
        f"The chains do not reach the posterior from {show_arrays(start)}. If the sweep is one "
        "move among several, that is no fault: give max_sweeps=0.",
    )


def worst_start(posterior: ExactPosterior) -> Ints:
    """The least likely flat state that is possible."""
    log_joints = posterior.joint.enumerated
    number = np.where(np.isfinite(log_joints), log_joints, np.inf).argmin()
    return posterior.space.numbered(number)


def advance(
    space: States, sweep: Move, states: Ints, n_sweeps: int, rng: np.random.Generator
) -> Ints:
    """Flat states [chain, entry] after `n_sweeps` sweeps each."""
    with jax.enable_x64():
        for _ in range(n_sweeps):
            swept = np.array([space.one(sweep(space.split(row), rng)) for row in states.copy()])
            if (invalid := ~space.is_valid(swept).all(axis=1)).any():
                raise InvalidState(space, states[invalid.argmax()], swept[invalid.argmax()])
            states = swept.astype(np.int64)
    return states


def looks(max_sweeps: int) -> Iterator[tuple[int, int]]:
    """How many more sweeps to run before each test of convergence, and how many that makes."""
    done = 0
    while done < max_sweeps:
        look = min(max(FIRST_LOOK, 4 * done), max_sweeps)
        yield look - done, look
        done = look


def _converge_in_stages(
    events: Events, sweep: Move, max_sweeps: int, false_alarm_rate: float, rng: np.random.Generator
) -> Result:
    """Pass at the first look that fits. Only the last look can fail, so the rate holds."""
    posterior = events.posterior
    start = worst_start(posterior)
    states = np.tile(start, (N_CHAINS, 1))
    for more, done in looks(max_sweeps):
        states = advance(posterior.space, sweep, states, more, rng)
        if result := _check_convergence(events, states, done, false_alarm_rate, rng):
            return result
    if (states != start).any() and not _gibbs_converges(posterior, start, max_sweeps // 2):
        raise UnsupportedProgram(
            f"The sweep keeps the posterior invariant but had not reached it in {max_sweeps:,} "
            "sweeps, where an exact Gibbs sampler is slow too: raise max_sweeps or the "
            "concentrations."
        )
    return result


def _gibbs_converges(posterior: ExactPosterior, start: Ints, n_sweeps: int) -> bool:
    """Whether single-site Gibbs comes `NEAR`, computed exactly."""
    return _approach(posterior, posterior.after_gibbs, start, n_sweeps)[1] < NEAR


def _approach(
    posterior: ExactPosterior, sweep: Callable[[Floats], Floats], start: Ints, n_sweeps: int
) -> tuple[Floats, float]:
    """The law from a start once it is `NEAR` the posterior, or at the end; and its distance."""
    law, distance = np.zeros_like(posterior.probabilities), 1.0
    law[posterior.space.number(start)] = 1
    for _ in range(n_sweeps):
        law = sweep(law)
        if (distance := float(np.abs(law - posterior.probabilities).sum() / 2)) < NEAR:
            break
    return law, distance
