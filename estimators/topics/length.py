"""How long the chains run: as the settings say, or until they agree or reach a cap on work.

Work is counted in units swept by a chain, never in seconds, so that a seed gives one result.
"""

from typing import Any

import numpy as np

from opinionlab.analysis import diagnostics
from opinionlab.estimators.settings import require_one_of, require_whole
from opinionlab.estimators.topics import convergence
from opinionlab.estimators.topics.scale import Scale
from opinionlab.inference.ljst.problem import Floats
from opinionlab.inference.ljst.run import Run
from opinionlab.inference.ljst.schedule import Schedule

USUAL_SWEEPS = 500  # For a method other than Gibbs, when no number is given.
KEPT_DRAWS, MAX_THIN = 50, 5  # `thin=None` thins as far as both allow.
LEARN_EVERY = {False: 0, True: 25, "paper": 5}
SETTLING_SWEEPS = 25  # On the topics alone, after a search.
FIRST_WARMUP, FIRST_SAMPLING = 150, 150
SWEEP_COST = 5000  # What a sweep costs besides its units, in units.
WARMUP_WORK, MAX_WARMUP = 3e7, 1200
SAMPLING_WORK, MAX_SAMPLING = 6e8, 24_000
GOOD_EXCESS = diagnostics.MAX_R_HAT**2 - 1
TRYING_SHARE = 0.025  # Of the cap, which is spent even if agreement looks out of reach.


def first_schedule(model: Any) -> Schedule:
    """The schedule that the settings give, before the corpus is known."""
    init = require_one_of(model.init, "init", ("search", "topics", "random"))
    learning = require_one_of(model.learn_priors, "learn_priors", LEARN_EVERY)
    n_warmup = None if model.n_warmup is None else require_whole(model.n_warmup, "n_warmup", 0)
    thin = None if model.thin is None else require_whole(model.thin, "thin")
    if _is_open(model):
        thin, least = thin or MAX_THIN, FIRST_WARMUP if init == "search" else USUAL_SWEEPS // 2
        n_warmup = least if n_warmup is None else n_warmup
        n_sweeps = n_warmup + max(FIRST_SAMPLING, diagnostics.MIN_DRAWS * thin)
    else:
        n_sweeps = USUAL_SWEEPS if model.n_sweeps is None else model.n_sweeps
        n_sweeps = require_whole(n_sweeps, "n_sweeps")
        n_warmup = n_sweeps // 2 if n_warmup is None else n_warmup
        thin = thin or min(max((n_sweeps - n_warmup) // KEPT_DRAWS, 1), MAX_THIN)
    if n_sweeps < n_warmup + thin:
        raise ValueError("n_sweeps must be at least n_warmup + thin, or no draw is kept.")
    return Schedule(
        n_sweeps,
        n_warmup,
        thin,
        n_topic_sweeps=n_warmup // 2 * (init != "random"),
        learn_every=LEARN_EVERY[learning],
        paper_updates=learning == "paper",
    )


def capped(schedule: Schedule, model: Any, n_units: int) -> Schedule:
    """The same, with the caps that this corpus gives to whatever was left open."""
    if not _is_open(model):
        return schedule
    cost = n_units + SWEEP_COST
    max_warmup = max(int(min(WARMUP_WORK / cost, MAX_WARMUP)), schedule.n_warmup)
    max_kept = max(int(min(SAMPLING_WORK / cost, MAX_SAMPLING)) // schedule.thin, schedule.n_kept)
    return schedule._replace(
        max_warmup=max_warmup if model.n_warmup is None else 0,
        max_kept=max_kept,
    )


def next_schedule(run: Run, scale: Scale) -> Schedule:
    """Of a run that has reached its end: a longer one, if the chains can yet come to agree."""
    schedule = run.schedule
    n_kept, max_kept = schedule.n_kept, schedule.max_kept
    if n_kept >= max_kept:
        return schedule
    needed, limit = n_kept * _shortfall(run.traces()), int(TRYING_SHARE * max_kept)
    if needed <= max_kept:
        result = run.result()
        if needed < 2 * n_kept:  # That guess is rough and sees no cells, so ArviZ takes over.
            table = convergence.judged(result, scale)
            if diagnostics.have_mixed(table):
                return schedule
            needed = np.fmax(needed, n_kept * (table["r_hat"].max() ** 2 - 1) / GOOD_EXCESS)
        limit = max_kept if needed <= max_kept and convergence.has_mode(result) else limit
    longer = min(int(np.clip(needed, 1.5 * n_kept, 3 * n_kept)), limit)
    return schedule.keeping(longer) if longer > n_kept else schedule


def _is_open(model: Any) -> bool:
    return model.n_sweeps is None and model.method == "gibbs"


def _shortfall(traces: Floats) -> float:
    """About how many times as long the [chain, draw, quantity] traces must be for a good R-hat.

    The square of split R-hat exceeds 1 by the variance of the halves' means over that within
    them, which falls as one over their length. This needs no ArviZ, which is slow to import.
    """
    size = traces.shape[1] // 2
    halves = np.concatenate([traces[:, :size], traces[:, -size:]])
    between, within = halves.mean(axis=1).var(axis=0, ddof=1), halves.var(axis=1).mean(axis=0)
    return float(np.max(between / np.maximum(within, 1e-12)) / GOOD_EXCESS)
