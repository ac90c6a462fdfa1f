"""log p(data), by annealed importance sampling in both directions (Neal 2001; Grosse et al. 2015).

The path scales the step of every urn from 0 to 1. At 0 the tables are at their priors' means, and
the latents can be summed out; at 1 it is the collapsed posterior. Latents in a loop first come from
a uniform law, through powers of those means. A forward run's weight errs low on average, and that
of a run back from an exact posterior draw errs high.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed
from scipy.special import logsumexp, softmax

from opinionlab.inference.derived import urns
from opinionlab.inference.derived.problem import Problem, State, logarithms
from opinionlab.inference.derived.structure import Floats

STANDARD_ERRORS = 3.0
TIE = 1e-6


@dataclass(frozen=True)
class Evidence:
    """log p(data), in nats.

    Attributes:
        lower: the forward runs' estimate, less three standard errors.
        upper: the backward runs', plus three.
        is_exact: whether the backward runs began at an exact draw. Otherwise they began where the
            forward ones ended, and cannot show a mode that none of those found.
    """

    estimate: float
    lower: float
    upper: float
    is_exact: bool

    @property
    def error(self) -> float:
        """Half the distance between the two bounds."""
        return (self.upper - self.lower) / 2

    def against(self, other: Evidence) -> str:
        """Which of two models of the same data these favour, if their errors let them say."""
        gap, error = self.estimate - other.estimate, self.error + other.error
        if abs(gap) + error < TIE:
            return "The data favour neither model: their evidence is the same."
        # An upper bound that is not exact gets its own width again as a margin.
        if abs(gap) > sum(each.error * (1 if each.is_exact else 2) for each in (self, other)):
            which = "first" if gap > 0 else "second"
            return f"The data favour the {which} model, by {abs(gap):,.2f} ± {error:,.2f} nats."
        return (
            f"The error is too large to choose: the two differ by {gap:,.2f} ± {error:,.2f} nats. "
            "Raise n_steps, or compare them on held-out data."
        )

    def __repr__(self) -> str:
        kind = (
            "bounds" if self.is_exact else "a lower bound, and an upper one if no mode was missed"
        )
        bounds = f"between {self.lower:,.2f} and {self.upper:,.2f}"
        return f"log p(data) = {self.estimate:,.2f}, {bounds} ({kind})"


def estimate(
    problem: Problem, n_steps: int, n_runs: int, seed: int, truth: State | None, parallel: Parallel
) -> Evidence:
    """`truth` is the state from which the data were simulated, if they were."""
    structure, (rng, *rngs) = problem.structure, np.random.default_rng(seed).spawn(1 + 2 * n_runs)
    path = _path(problem, n_steps, rng)
    if problem.is_forest:
        start = problem.summed.expect(logarithms(structure.normalised(structure.prior)), False)[0]
        firsts = [problem.start(own) for own in rngs[:n_runs]]
    else:
        start = structure.constant + np.log(structure.n_values).sum()
        firsts = [own.integers(structure.n_values).astype(np.uint32) for own in rngs[:n_runs]]

    def runs(states: Sequence[State], points: Floats, own: list) -> tuple[Floats, tuple]:
        tasks = (delayed(_anneal)(problem, x, points, r) for x, r in zip(states, own, strict=True))
        weights, ends = zip(*parallel(tasks), strict=True)
        return np.array(weights), ends

    forward, ends = runs(firsts, path, rngs[:n_runs])
    if not np.isfinite(forward).any():
        raise ValueError(
            "No run found a state in which the data are possible: raise n_runs, or compare the "
            "models on held-out data."
        )
    lasts = [
        ends[n] if truth is None else truth for n in rng.choice(n_runs, n_runs, p=softmax(forward))
    ]
    backward = runs(lasts, path[::-1], rngs[n_runs:])[0]
    (low, low_error), (high, high_error) = _log_mean(forward), _log_mean(backward)
    low, high = sorted((start + low, start - high))
    bounds = low - STANDARD_ERRORS * low_error, high + STANDARD_ERRORS * high_error
    possible = np.log(np.isfinite(forward).mean())  # No run back reaches an impossible state.
    return Evidence(max((low + high + possible) / 2, low), *bounds, truth is not None)


def _path(problem: Problem, n_steps: int, rng: np.random.Generator) -> Floats:
    """Steps from 0 to 1; before them, for a loop, powers from 0 to 1 written as −1 to 0.

    A row starts to feel its counts at a step of its prior total over their number.
    """
    structure = problem.structure
    counts = structure.totals(structure.counts(problem.start(rng)))
    scale = (structure.totals(structure.prior) / np.maximum(counts, 1)).min(initial=1)
    steps = scale * np.expm1(np.linspace(0, np.log1p(1 / scale), n_steps + 1))
    steps[-1] = 1
    return steps if problem.is_forest else np.append(np.linspace(-1, 0, n_steps, False), steps)


def _anneal(
    problem: Problem, state: State, path: Floats, rng: np.random.Generator
) -> tuple[float, State]:
    """The log weight of one run, and where it ends."""
    structure, state, total = problem.structure, state.copy(), 0.0

    def at(point: float) -> tuple[urns.Urns, float]:
        if point >= 0:
            return urns.filled(structure, state, problem.empty, point)
        powers = structure.normalised(structure.prior) ** (1 + point)
        fixed = replace(structure, prior=powers, is_fixed=np.ones_like(structure.is_fixed))
        return urns.filled(structure, state, urns.empty(fixed))

    for old, new in pairwise(path):
        held, after = at(new)
        if after == -np.inf:
            return after, state
        total += after - at(old)[1]
        problem.sweep(state, held, rng)
    return total, state


def _log_mean(logs: Floats) -> tuple[float, float]:
    """log mean exp, and its standard error: that of the weights, or of their logs if larger."""
    mean = float(logsumexp(logs) - np.log(len(logs)))
    spread = max(np.exp(logs - mean).std(ddof=1), logs[np.isfinite(logs)].std())
    return mean, float(spread / np.sqrt(len(logs)))
