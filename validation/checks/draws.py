"""Draws from a sampler whose state cannot be set, against the enumerated posterior."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from numpyro.diagnostics import effective_sample_size

from opinionlab.validation.checks.events import Events
from opinionlab.validation.checks.frequencies import check_frequencies
from opinionlab.validation.checks.result import FALSE_ALARM_RATE, Result, require_rate
from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.layout import Bools
from opinionlab.validation.oracles.posterior import exact_posterior
from opinionlab.validation.oracles.sites import Program

MIN_DRAWS = 100  # Independent ones, or their worth.
FEW_SWITCHES = 40  # With fewer, the draws cannot show how long an event lasts.
MAX_LAG = 2000


def check_draws(
    program: Program | CollapsedJoint,
    draws: Mapping[str, ArrayLike],
    *,
    independent: bool = False,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    seed: int = 0,
) -> Result:
    """Whether `draws` follow the program's exact posterior.

    Draws may be independent, or come from chains after their warm-up. Their correlation is
    measured, and they count for as many independent draws as the slowest event is worth.

    Args:
        program: a NumPyro program that needs no arguments, small enough to enumerate.
        draws: for each discrete latent site, [draw, ...] or [chain, draw, ...] its values, in the
            order in which they were drawn.
        independent: whether they are known to be, which makes the test exact and stronger.
        false_alarm_rate: at most how often right draws fail; for chains, approximately.
        seed: for breaking ties in the tests.

    Raises:
        ValueError: the program is outside the supported class or too large to enumerate, a draw
            is outside its site's range, or the chains are too short to judge.
    """
    require_rate(false_alarm_rate)
    posterior = exact_posterior(program)
    states = posterior.space.flatten(draws)
    if states.ndim not in (2, 3) or states[..., 0].size < MIN_DRAWS:
        raise ValueError(
            f"Need at least {MIN_DRAWS} draws of each site, as [draw, ...] or [chain, draw, ...]."
        )
    events = Events(posterior)
    happened = events.happen(states.reshape(-1, states.shape[-1]))
    worth = len(happened) if independent else _worth(happened)
    if worth < MIN_DRAWS:
        raise ValueError(
            f"The {len(happened):,} draws are so correlated that they are worth about {worth} "
            f"independent ones, and {MIN_DRAWS} are needed: run the chains for longer, or give "
            "one draw from each of many chains."
        )
    scope = f"{len(happened):,} draws, worth {worth:,} independent ones"
    rng = np.random.default_rng(seed)
    probabilities = np.asarray(events.probabilities)
    result = check_frequencies(
        happened, probabilities, events.names, scope, false_alarm_rate, rng, worth
    )
    rate, order = false_alarm_rate / len(events.names), np.argsort(result.p_values)
    failing = [event for event in order if result.p_values[event] < rate]
    if (
        failing
        and not independent
        and not any(_stands(events, happened, e, rate, rng) for e in failing)
    ):
        raise ValueError(
            f"{result.counterexample} But a right chain may miss or linger in a mode as much in so "
            "few draws: run the chains for longer, or give independent=True if the draws are."
        )
    return result


def _worth(happened: Bools) -> int:
    """The least effective sample size of any event, with the chains laid end to end."""
    series = happened.T[happened.any(axis=0) & ~happened.all(axis=0)]
    sizes = [effective_sample_size(each[None].astype(float)) for each in series]
    return int(min([len(happened), *(size for size in sizes if size > 0)]))


def _stands(
    events: Events, happened: Bools, event: int, rate: float, rng: np.random.Generator
) -> bool:
    """Whether an event's failure is no accident of a chain that seldom enters or leaves it."""
    column, chance = happened[:, [event]], np.asarray(events.probabilities)[[event]]
    if (column[1:] != column[:-1]).sum() >= FEW_SWITCHES or not 0 < chance[0] < 1:
        return True
    worth = max(int(len(column) / _gibbs_time(events, event)), 1)
    return not check_frequencies(column, chance, [""], "", rate, rng, worth)


def _gibbs_time(events: Events, event: int) -> float:
    """How many sweeps of single-site Gibbs make one independent draw of an event, exactly."""
    posterior = events.posterior
    holds = np.concatenate([events.happen(states)[:, event] for states, _ in posterior.chunks()])
    chance, time = posterior.probabilities @ holds, 1.0
    law = posterior.probabilities * holds / chance
    for _ in range(MAX_LAG):
        law = posterior.after_gibbs(law)
        if (correlation := (law @ holds - chance) / (1 - chance)) < 0.01:
            return time
        time += 2 * correlation
    return time / (1 - min(correlation, 0.999))
