"""A whole sampler against the enumerated posterior."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import jax
import numpy as np
from numpy.typing import ArrayLike

from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.declaration import (
    Declaration,
    Ints,
    Program,
    State,
    UnsupportedProgram,
)
from opinionlab.validation.oracles.events import Events
from opinionlab.validation.oracles.posterior import ExactPosterior, exact_posterior
from opinionlab.validation.oracles.result import (
    FALSE_ALARM_RATE,
    Counterexample,
    Result,
    show_arrays,
)

Sweep = Callable[[State, np.random.Generator], Mapping[str, ArrayLike]]

INVARIANCE_SWEEPS = 2  # A second sweep lets a small bias grow.
N_CHAINS = 200
FIRST_LOOK = 16  # Sweeps before convergence is first tested. Each later look takes 4 times as many.


class InvalidState(Exception):
    """A sweep returned a value outside a site's range."""

    def __init__(self, before: State, after: State) -> None:
        text = (
            f"From {show_arrays(before)} the sweep went to {show_arrays(after)}, "
            "which is outside the sites' ranges."
        )
        super().__init__(text)
        counterexample = Counterexample(text, actual=after, where={"state": before})
        self.result = Result(False, 1.0, "frequency gap", "one sweep", counterexample)


def check_sweep(
    program: Program | CollapsedJoint,
    sweep: Sweep,
    *,
    n_draws: int = 5000,
    max_sweeps: int = 1024,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    seed: int = 0,
) -> Result:
    """Whether `sweep` keeps the exact posterior invariant, and reaches it from a fixed start.

    Args:
        program: a NumPyro program that needs no arguments, small enough to enumerate.
        sweep: ``sweep(state, rng)`` gives the next state. It may change `state` in place.
        n_draws: exact draws to start the invariance test from. Four times as many halve the
            smallest error that it can see.
        max_sweeps: how long 200 chains from the least likely state may take to converge.
        false_alarm_rate: at most how often a correct sampler that mixes in time fails.
        seed: for every random number, including those that `sweep` draws from `rng`.

    Raises:
        ValueError: the program is outside the supported class, too large to enumerate, or so
            multimodal that an exact Gibbs sampler would not converge in time either.
    """
    if n_draws < 100 or max_sweeps < 1 or not 0 < false_alarm_rate < 1:
        raise ValueError("Need n_draws ≥ 100, max_sweeps ≥ 1 and a false_alarm_rate in (0, 1).")
    events, rng = Events(exact_posterior(program)), np.random.default_rng(seed)
    try:
        invariance = check_invariance(events, sweep, n_draws, false_alarm_rate / 2, rng)
        if not invariance:
            return invariance
        convergence = _converge_in_stages(events, sweep, max_sweeps, false_alarm_rate / 2, rng)
    except InvalidState as invalid:
        return invalid.result
    if not convergence:
        return convergence
    return replace(invariance, scope=f"{invariance.scope}; then {convergence.scope}")


def check_invariance(
    events: Events, sweep: Sweep, n_draws: int, false_alarm_rate: float, rng: np.random.Generator
) -> Result:
    """Exact draws from the posterior must still be such draws after some sweeps."""
    declaration = events.posterior.declaration
    starts = declaration.flatten(events.posterior.sample(rng, n_draws))
    states = advance(declaration, sweep, starts, INVARIANCE_SWEEPS, rng)
    scope = f"{n_draws:,} exact draws swept {INVARIANCE_SWEEPS} times"
    return _noting(
        events.check(states, scope, false_alarm_rate, rng),
        "The sweep does not keep the posterior invariant.",
    )


def check_convergence(
    events: Events, states: Ints, n_sweeps: int, false_alarm_rate: float, rng: np.random.Generator
) -> Result:
    """Chains that have run `n_sweeps` from `worst_start` must have forgotten it."""
    scope = f"{len(states):,} chains {n_sweeps:,} sweeps after a fixed start"
    start = events.posterior.declaration.states.split(worst_start(events.posterior))
    return _noting(
        events.check(states, scope, false_alarm_rate, rng),
        f"The chains do not reach the posterior from {show_arrays(start)}.",
    )


def worst_start(posterior: ExactPosterior) -> Ints:
    """The least likely flat state that is possible."""
    log_joints = posterior.joint.enumerated
    number = np.where(np.isfinite(log_joints), log_joints, np.inf).argmin()
    return posterior.declaration.numbered_states(np.asarray(number))


def advance(
    declaration: Declaration, sweep: Sweep, states: Ints, n_sweeps: int, rng: np.random.Generator
) -> Ints:
    """Flat states [chain, entry] after `n_sweeps` sweeps each."""
    layout = declaration.states
    with jax.enable_x64():
        for _ in range(n_sweeps):
            swept = np.array([layout.join(sweep(layout.split(row), rng)) for row in states.copy()])
            invalid = ((swept < 0) | (swept >= declaration.n_values) | (swept % 1 != 0)).any(axis=1)
            if invalid.any():
                raise InvalidState(*(layout.split(s[invalid.argmax()]) for s in (states, swept)))
            states = swept.astype(np.int64)
    return states


def _converge_in_stages(
    events: Events, sweep: Sweep, max_sweeps: int, false_alarm_rate: float, rng: np.random.Generator
) -> Result:
    """Pass at the first look that fits. Only the last look can fail, so the rate holds."""
    posterior = events.posterior
    start = worst_start(posterior)
    states, done = np.tile(start, (N_CHAINS, 1)), 0
    while done < max_sweeps:
        look = min(max(FIRST_LOOK, 4 * done), max_sweeps)
        states, done = advance(posterior.declaration, sweep, states, look - done, rng), look
        if result := check_convergence(events, states, done, false_alarm_rate, rng):
            return result
    if (states != start).any() and not _gibbs_converges(posterior, start, max_sweeps // 2):
        raise UnsupportedProgram(
            f"The sweep keeps the posterior invariant but had not reached it in {max_sweeps:,} "
            "sweeps, where an exact Gibbs sampler is slow too: raise max_sweeps or the "
            "concentrations."
        )
    return result


def _gibbs_converges(posterior: ExactPosterior, start: Ints, n_sweeps: int) -> bool:
    """Whether single-site Gibbs comes within 0.05 in total variation, computed exactly."""
    declaration, target = posterior.declaration, posterior.probabilities
    law = np.zeros_like(target)
    law[start @ declaration.strides] = 1
    for _ in range(n_sweeps):
        for shape in zip(declaration.n_values, declaration.strides, strict=True):
            weights = target.reshape(-1, *shape)
            totals = np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
            law = (law.reshape(-1, *shape).sum(axis=1, keepdims=True) * (weights / totals)).ravel()
        if np.abs(law - target).sum() / 2 < 0.05:
            return True
    return False


def _noting(result: Result, note: str) -> Result:
    if (example := result.counterexample) is None:
        return result
    return replace(result, counterexample=replace(example, text=f"{note}\n{example.text}"))
