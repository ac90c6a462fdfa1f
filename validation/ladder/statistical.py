"""The checks of a sampler that involve chance. Each takes its share of the false-alarm rate."""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from typing import Any

import jax
import numpy as np
from joblib import Parallel, delayed
from numpyro import handlers
from scipy.special import gammaln

from opinionlab.estimators.programs import program_of
from opinionlab.inference.nuts import Nuts
from opinionlab.validation.ladder.corpora import joint_of
from opinionlab.validation.ladder.subjects import Sampler
from opinionlab.validation.oracles import sweep
from opinionlab.validation.oracles.declaration import Floats, Ints, State
from opinionlab.validation.oracles.frequencies import (
    check_frequencies,
    check_means,
    check_same_frequencies,
)
from opinionlab.validation.oracles.result import Result

N_REPLICATES = 1500
GEWEKE_ROUNDS = 4
N_RANKS, SBC_REPLICATES, SWEEPS_APART = 4, 600, 25
N_BATCHES, NUTS_CHAINS, NUTS_DRAWS = 40, 4, 1000


def check_sweep(sampler: Sampler, rate: float, rng: np.random.Generator) -> Result:
    """The sweep keeps exact draws exact, and reaches the posterior from the worst start."""
    joint, seed = joint_of(sampler.problem), int(rng.integers(2**31))
    return sweep.check_sweep(joint, sampler.sweep, n_draws=3000, false_alarm_rate=rate, seed=seed)


def check_geweke(sampler: Sampler, rate: float, rng: np.random.Generator) -> Result:
    """Sweeping and redrawing the words in turn keeps the joint prior, as Geweke (2004) has it.

    Replicates are independent, so the test is exact. It sees the sampler on every possible corpus.
    """
    simulate, layout = _simulator(sampler.problem), joint_of(sampler.problem).declaration.states
    reference, (states, words) = simulate(rng, N_REPLICATES), simulate(rng, N_REPLICATES)
    for _ in range(GEWEKE_ROUNDS):
        pairs = zip(states, words, strict=True)
        states = np.array(
            [layout.join(sampler.with_words(w).sweep(layout.split(s), rng)) for s, w in pairs]
        )
        words = simulate(rng, N_REPLICATES, layout.split(states))[1]
    (happened, names), (expected, _) = _ties(states, words), _ties(*reference)
    scope = f"{N_REPLICATES:,} replicates of {GEWEKE_ROUNDS} rounds"
    return check_same_frequencies(happened, expected, names, scope, rate, rng)


def check_calibration(sampler: Sampler, rate: float, rng: np.random.Generator) -> Result:
    """The state that made the data has a uniform rank among draws from a fixed start.

    The quantities are the log-likelihood, the number of cells in use and the first unit's cell.
    """
    layout = joint_of(sampler.problem).declaration.states
    states, words = _simulator(sampler.problem)(rng, SBC_REPLICATES)
    replicates = zip(map(layout.split, states), words, rng.spawn(SBC_REPLICATES), strict=True)
    tasks = (delayed(_ranks)(sampler, *replicate) for replicate in replicates)
    ranks = np.array(Parallel(prefer="threads")(tasks))
    cuts = np.arange(N_RANKS)
    happened = (ranks[..., None] <= cuts).reshape(len(ranks), -1)
    quantities = ("log-likelihood", "cells in use", "first cell")
    names = [f"rank of {quantity} ≤ {cut}" for quantity in quantities for cut in cuts]
    expected = np.tile((cuts + 1) / (N_RANKS + 1), len(quantities))
    return check_frequencies(
        happened, expected, names, f"{len(ranks)} simulated corpora", rate, rng
    )


def check_nuts(sampler: Sampler, rate: float, rng: np.random.Generator) -> Result:
    """The parameters' posterior means are the same by the sampler and by NUTS, in batch means."""
    joint, nuts = joint_of(sampler.problem), _nuts(sampler.problem)
    declaration = joint.declaration
    draws = [draw for chain in rng.spawn(NUTS_CHAINS) for draw in nuts.sample(chain, NUTS_DRAWS)]
    state, states = declaration.states.split(np.zeros(declaration.states.size, int)), list[Ints]()
    for _ in range(NUTS_CHAINS * NUTS_DRAWS):
        state = sampler.sweep(state, rng, 1 if states else SWEEPS_APART)
        states.append(declaration.states.join(state))
    counts, concentrations, _ = joint.statistics(np.array(states))
    both = (
        declaration.normalise(counts + concentrations),
        np.array([*map(declaration.tables.join, draws)]),
    )
    ours, theirs = (part.reshape(N_BATCHES, -1, part.shape[-1]).mean(axis=1) for part in both)
    return check_means(ours - theirs, f"{len(states):,} draws of each", rate)


@cache
def _nuts(problem: Any) -> Nuts:
    return Nuts(program_of(problem), n_warmup=500)


@cache
def _simulator(problem: Any) -> Callable[..., tuple[Ints, Ints]]:
    """Draws [replicate, entry] states, unless given, and [replicate, unit, 1 or 2] words."""
    declaration, program = joint_of(problem).declaration, partial(program_of(problem), words=None)

    def one(key: jax.Array, given: State) -> dict[str, jax.Array]:
        trace = handlers.trace(handlers.seed(handlers.substitute(program, given), key)).get_trace()
        return {
            name: trace[name]["value"] for name in (*declaration.latents, *declaration.observed)
        }

    many = jax.jit(jax.vmap(one))

    def simulate(rng: np.random.Generator, n: int, given: State | None = None) -> tuple[Ints, Ints]:
        with jax.enable_x64():
            sites = many(rng.integers(2**32, size=(n, 2), dtype=np.uint32), given or {})
        states = declaration.states.join({name: sites[name] for name in declaration.latents})
        return states, np.stack([sites[name] for name in declaration.observed], axis=-1)

    return simulate


def _ties(states: Ints, words: Ints) -> tuple[np.ndarray, list[str]]:
    """[replicate, event] which entries are 0, and which pairs of them are equal."""
    entries = np.hstack([states, words.reshape(len(words), -1)])
    events = {f"entry {i} is 0": column == 0 for i, column in enumerate(entries.T)}
    for i, j in combinations(range(entries.shape[1]), 2):
        events[f"entries {i} and {j} are equal"] = entries[:, i] == entries[:, j]
    by_unit = states.reshape(len(states), -1, words.shape[1])
    for i, j in combinations(range(words.shape[1]), 2):
        together = (by_unit[..., i] == by_unit[..., j]).all(axis=1)
        events[f"units {i} and {j} share their classes"] = together
    return np.column_stack(list(events.values())), list(events)


def _ranks(sampler: Sampler, truth: State, words: Ints, rng: np.random.Generator) -> Ints:
    sampler, prior = sampler.with_words(words), sampler.emission_prior

    def quantities(state: State) -> Floats:
        cells, counts = sampler.cells(state), np.zeros_like(prior)
        np.add.at(counts, (cells[:, None], words), 1)
        log_likelihood = gammaln(counts + prior).sum() - gammaln((counts + prior).sum(axis=1)).sum()
        values = np.array([log_likelihood, len(set(cells)), cells[0]])
        return values + rng.uniform(0, 1e-7, len(values))  # Ties are broken at random.

    state, true_values = (
        {name: np.zeros_like(value) for name, value in truth.items()},
        quantities(truth),
    )
    ranks = np.zeros(len(true_values), int)
    for _ in range(N_RANKS):
        state = sampler.sweep(state, rng, SWEEPS_APART)
        ranks += quantities(state) < true_values
    return ranks
