"""Draws from a sampler whose state cannot be set, against the enumerated posterior."""

from collections.abc import Mapping
from dataclasses import replace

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
MIN_HITS = 20  # The correlation of a rarer event cannot be measured.


def check_draws(
    program: Program | CollapsedJoint,
    draws: Mapping[str, ArrayLike],
    *,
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
        false_alarm_rate: at most how often right draws fail.
        seed: for breaking ties in the tests.

    Raises:
        ValueError: the program is outside the supported class or too large to enumerate, a draw
            is outside its site's range, or the draws are worth fewer than 100 independent ones.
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
    worth = _worth(happened)
    if worth < MIN_DRAWS:
        raise ValueError(
            f"The {len(happened):,} draws are so correlated that they are worth about {worth} "
            f"independent ones, and {MIN_DRAWS} are needed: run the chains for longer, or give "
            "one draw from each of many chains."
        )
    scope, rng = f"{len(happened):,} draws", np.random.default_rng(seed)
    probabilities = np.asarray(events.probabilities)
    result = check_frequencies(
        happened, probabilities, events.names, scope, false_alarm_rate, rng, worth
    )
    return replace(result, scope=f"{scope}, worth {worth:,} independent ones")


def _worth(happened: Bools) -> int:
    """The least effective sample size of any event, with the chains laid end to end."""
    hits = happened.sum(axis=0)
    series = happened.T[np.minimum(hits, len(happened) - hits) >= MIN_HITS]
    sizes = [effective_sample_size(each[None].astype(float)) for each in series]
    return int(min([len(happened), *(size for size in sizes if size > 0)]))
