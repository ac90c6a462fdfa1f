"""The checks of a sampler that involve chance. Each takes its share of the false-alarm rate."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import gammaln

from opinionlab.estimators.programs import program_of
from opinionlab.inference.nuts import Nuts
from opinionlab.validation.checks import sweep
from opinionlab.validation.checks.frequencies import check_means
from opinionlab.validation.checks.result import Result
from opinionlab.validation.checks.sampler import Test, check_sampler
from opinionlab.validation.ladder.corpora import joint_of
from opinionlab.validation.ladder.subjects import Sampler
from opinionlab.validation.oracles.layout import Ints
from opinionlab.validation.oracles.simulation import Simulator
from opinionlab.validation.oracles.states import State

N_REPLICATES = {"geweke": 3000, "calibration": 12_000}
MAX_SWEEPS = 25  # In calibration. These corpora mix in a few.
N_WARMUP = 25
N_BATCHES, NUTS_CHAINS, NUTS_DRAWS = 40, 4, 1000


def check_sweep(sampler: Sampler, rate: float, rng: np.random.Generator) -> Result:
    """The sweep keeps exact draws exact, and reaches the posterior from the worst start.

    No path through a compiled kernel can be followed, so neither are those of planted faults.
    """
    joint, seed = joint_of(sampler.problem), int(rng.integers(2**31))
    return sweep.check_sweep(
        joint,
        sampler.sweep,
        n_draws=3000,
        max_sweeps=256,
        max_paths=0,
        false_alarm_rate=rate,
        seed=seed,
    )


def check_by_simulation(
    test: Test, sampler: Sampler, rate: float, rng: np.random.Generator
) -> Result:
    """Geweke's test or calibration, which see the sampler on every possible corpus."""
    declaration, prior = joint_of(sampler.problem).declaration, sampler.emission_prior

    def words(data: State) -> Ints:
        return np.stack([data[name] for name in declaration.observed], axis=-1)

    @cache
    def on(corpus: tuple) -> Sampler:
        return sampler.with_words(np.array(corpus))

    def step(state: State, data: State, rng: np.random.Generator) -> State:
        latents = {name: state[name] for name in declaration.states.shapes}
        return on(tuple(map(tuple, words(data).tolist()))).sweep(latents, rng)

    def log_likelihood(state: State, data: State) -> float:
        counts = prior.copy()
        np.add.at(counts, (sampler.cells(state)[:, None], words(data)), 1)
        return gammaln(counts).sum() - gammaln(counts.sum(axis=1)).sum()

    return check_sampler(
        _simulator(sampler.problem),
        step,
        test=test,
        statistics={"the log-likelihood": log_likelihood},
        n_replicates=N_REPLICATES[test],
        max_sweeps=MAX_SWEEPS,
        false_alarm_rate=rate,
        seed=int(rng.integers(2**31)),
    )


def check_nuts(sampler: Sampler, rate: float, rng: np.random.Generator) -> Result:
    """The parameters' posterior means are the same by the sampler and by NUTS, in batch means."""
    joint, nuts = joint_of(sampler.problem), _nuts(sampler.problem)
    declaration = joint.declaration
    draws = [draw for chain in rng.spawn(NUTS_CHAINS) for draw in nuts.sample(chain, NUTS_DRAWS)]
    state, states = declaration.states.split(np.zeros(declaration.states.size, int)), list[Ints]()
    for _ in range(NUTS_CHAINS * NUTS_DRAWS):
        state = sampler.sweep(state, rng, 1 if states else N_WARMUP)
        states.append(declaration.states.join(state))
    both = (
        joint.means(np.array(states)),
        np.array([*map(declaration.params.join, draws)]),
    )
    ours, theirs = (part.reshape(N_BATCHES, -1, part.shape[-1]).mean(axis=1) for part in both)
    return check_means(ours - theirs, f"{len(states):,} draws of each", rate)


@cache
def _nuts(problem: Any) -> Nuts:
    return Nuts(program_of(problem), n_warmup=500)


@cache
def _simulator(problem: Any) -> Simulator:
    return Simulator(program_of(problem))
