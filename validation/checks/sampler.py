"""Geweke's test and simulation-based calibration, for any program that simulates."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from opinionlab.validation.checks.chains import Broken, Chains, Sampler
from opinionlab.validation.checks.frequencies import check_frequencies, check_paired_frequencies
from opinionlab.validation.checks.quantities import Quantities
from opinionlab.validation.checks.result import FALSE_ALARM_RATE, Result, noting, require_rate
from opinionlab.validation.checks.sweep import looks
from opinionlab.validation.oracles.collapsed import CollapsedJoint, program_of
from opinionlab.validation.oracles.layout import Floats
from opinionlab.validation.oracles.simulation import Simulator, Values
from opinionlab.validation.oracles.sites import Program

Test = Literal["both", "geweke", "calibration"]

N_PILOT = 512  # Replicates that set the cuts of the events.
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
N_ROUNDS = 5  # Of Geweke's test. They let a small bias grow.
N_CHAINS = 3  # For each data set in calibration.
REPLICATES_A_DATA_SET = 20  # Calibration takes many sweeps, so it has fewer data sets.


def check_sampler(
    program: Program | CollapsedJoint | Simulator,
    sampler: Sampler,
    *,
    test: Test = "both",
    statistics: Mapping[str, Callable[[dict, dict], float]] | None = None,
    n_replicates: int = 20_000,
    max_sweeps: int = 256,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    seed: int = 0,
) -> Result:
    """Whether `sampler` draws from the posterior of data that the program simulates.

    In Geweke's test, a state and its data start as a draw from the program. Sweeps, and new data
    for the state, must keep their law. In calibration, chains start from states that have nothing
    to do with the data, and the state that made the data must have a uniform rank among theirs.

    Args:
        program: a NumPyro program that needs no arguments. Any laws will do, but no `factor` or
            scale. Its data give only their shapes.
        sampler: ``sampler(state, data, rng)`` gives new values of some sites, by name. `state` maps
            the unobserved sites to arrays, and `data` the observed ones. A site that it neither
            reads nor changes counts as integrated out.
        test: "geweke" suits a move that is only part of a sampler.
        statistics: by name, functions ``statistic(state, data)`` to test beside those that are
            chosen for you.
        n_replicates: of Geweke's test. Calibration takes a twentieth as many. Four times as many
            halve the smallest error that they can see.
        max_sweeps: how long a chain in calibration may take to forget its start.
        false_alarm_rate: at most how often a correct sampler that mixes in time fails.
        seed: for every random number, including those that `sampler` draws from `rng`.

    Raises:
        ValueError: the program cannot be simulated, or a name or shape is wrong.
    """
    require_rate(false_alarm_rate)
    tests = {
        "geweke": partial(_geweke, n_replicates),
        "calibration": partial(_calibration, n_replicates // REPLICATES_A_DATA_SET, max_sweeps),
    }
    if test not in ("both", *tests) or n_replicates < 500 or max_sweeps < 1:
        raise ValueError(
            f"Need a test of {['both', *tests]}, n_replicates ≥ 500 and max_sweeps ≥ 1."
        )
    simulator = program if isinstance(program, Simulator) else Simulator(program_of(program))
    chosen, rng = tests.values() if test == "both" else [tests[test]], np.random.default_rng(seed)
    results = []
    try:
        chains = Chains(simulator, sampler, rng)
        own = {name: partial(_by_row, chains, f) for name, f in (statistics or {}).items()}
        pilot = simulator.score(simulator.draw(rng, N_PILOT, {}))
        quantities = Quantities(simulator, [*chains.held, *chains.data], own, pilot)
        for run in chosen:
            results.append(run(chains, quantities, false_alarm_rate / len(chosen), rng))
            if not results[-1]:
                return results[-1]
    except Broken as broken:
        return broken.result
    others = [name for name in simulator.variables if name not in (*chains.held, *chains.data)]
    remark = f"The sampler does not hold {', '.join(others)}." if others else None
    return replace(results[0], scope="; then ".join(r.scope for r in results), remark=remark)


def _geweke(
    n: int, chains: Chains, quantities: Quantities, rate: float, rng: np.random.Generator
) -> Result:
    """Replicates are independent, and each is compared with its own start, so the test is exact."""
    simulator, redraws = chains.simulator, chains.simulator.can_redraw_data(set(chains.held))
    start = simulator.draw(rng, n, {})
    first = last = chains.advance(start, 1)
    for _ in range(N_ROUNDS - 1):
        state = {name: last[name] for name in chains.held}
        values = simulator.draw(rng, n, state) if redraws else last
        last = chains.advance(values, 1)
    levels = np.quantile(quantities.pilot, QUANTILES, axis=0, method="lower").T
    cuts = [(q, cut) for q, own in enumerate(levels) for cut in np.unique(own)]
    cuts = [(q, cut) for q, cut in cuts if cut < quantities.pilot[:, q].max()]
    columns, heights = map(np.array, zip(*cuts, strict=True))
    before, *after = (
        quantities(chains.scored(each))[:, columns] <= heights for each in (start, first, last)
    )
    names = [
        f"{quantities.names[q]} ≤ {cut:.4g}, after {when}"
        for when in ("one sweep", f"{N_ROUNDS} sweeps")
        for q, cut in cuts
    ]
    scope = f"{n:,} replicates of {N_ROUNDS} sweeps{' with new data between' * redraws}"
    result = check_paired_frequencies(np.hstack(after), np.tile(before, 2), names, scope, rate, rng)
    return noting(result, "The sampler does not keep the joint law of state and data.")


def _calibration(
    n: int,
    max_sweeps: int,
    chains: Chains,
    quantities: Quantities,
    rate: float,
    rng: np.random.Generator,
) -> Result:
    """Pass at the first look that fits. Only the last look can fail, so the rate holds."""
    truth = chains.simulator.draw(rng, n, {})
    data, true = {name: truth[name] for name in chains.data}, quantities(chains.scored(truth))
    starts = states = [chains.simulator.draw(rng, n, {}) | data for _ in range(N_CHAINS)]
    names = [f"rank of {name} ≤ {cut}" for name in quantities.names for cut in range(N_CHAINS)]
    expected = np.tile(np.arange(1, N_CHAINS + 1) / (N_CHAINS + 1), len(quantities.names))
    for more, done in looks(max_sweeps):
        states = [chains.advance(values, more) for values in states]
        chains.require_movement(starts[0], states[0])
        drawn = np.array([quantities(chains.scored(values)) for values in states])
        ranks = (drawn < true).sum(axis=0) + rng.integers((drawn == true).sum(axis=0) + 1)
        happened = (ranks[..., None] <= np.arange(N_CHAINS)).reshape(n, -1)
        scope = f"{N_CHAINS} chains of {done} sweeps on each of {n:,} data sets"
        if result := check_frequencies(happened, expected, names, scope, rate, rng):
            break
    return noting(
        result,
        "The chains have not reached the posterior. If they are only slow, raise max_sweeps or "
        'narrow the priors; for one move among several, give test="geweke".',
    )


def _by_row(chains: Chains, statistic: Callable[[Any, Any], float], values: Values) -> Floats:
    return np.array([statistic(*each) for each in chains.shown(values)], float)
