"""The checks of EM."""

import numpy as np
from scipy.optimize import minimize

from opinionlab.validation.checks.em_step import check_em_step
from opinionlab.validation.checks.result import Result, check_equal
from opinionlab.validation.ladder.corpora import likelihood_of
from opinionlab.validation.ladder.subjects import TlcmEm
from opinionlab.validation.oracles.layout import Floats
from opinionlab.validation.oracles.parameters import Params

N_STARTS, N_RISING_STEPS = 5, 20
MAX_ROUNDS, STEPS_A_ROUND = 40, 500
# A fixed point is only approached, so what holds at one is checked less tightly than a formula.
FIXED_POINT_TOLERANCE = 1e-6


def check_likelihood(em: TlcmEm, rng: np.random.Generator) -> Result:
    """The hand-written log-likelihood equals the enumerated program's."""
    oracle, starts = likelihood_of(em.problem), [_start(em, rng) for _ in range(N_STARTS)]
    expected, actual = ([side.log_likelihood(s) for s in starts] for side in (oracle, em))
    return check_equal(expected, actual, f"{N_STARTS} random parameters")


def check_e_step(em: TlcmEm, rng: np.random.Generator) -> Result:
    """The expected counts equal θ ∂/∂θ of the enumerated log-likelihood."""
    oracle, starts = likelihood_of(em.problem), [_start(em, rng) for _ in range(N_STARTS)]
    join = oracle.declaration.params.join
    expected, actual = ([join(side.expected_counts(s)) for s in starts] for side in (oracle, em))
    return check_equal(expected, actual, f"{N_STARTS} random parameters")


def check_m_step(em: TlcmEm, rng: np.random.Generator) -> Result:
    """A whole step equals the program's."""
    seed = int(rng.integers(2**31))
    return check_em_step(likelihood_of(em.problem), em.step, prior=em.has_prior, seed=seed)


def check_rising(em: TlcmEm, rng: np.random.Generator) -> Result:
    """No step lowers the program's objective."""
    oracle, start = likelihood_of(em.problem), _start(em, rng)
    path = [oracle.objective(em.step(start, n), em.has_prior) for n in range(N_RISING_STEPS + 1)]
    falls = np.minimum(np.diff(path), 0)
    return check_equal(np.zeros_like(falls), falls, f"{N_RISING_STEPS} steps", tolerance=1e-12)


def check_kkt(em: TlcmEm, rng: np.random.Generator) -> Result:
    """Where EM settles, no entry's gradient exceeds its row's, and a positive entry's equals it."""
    point = _fixed_point(em, rng)
    counts = _counts(em, point)
    excess = counts / (point * likelihood_of(em.problem).declaration.params.row_totals(counts)) - 1
    violations = np.maximum(excess, point * np.abs(excess))
    return check_equal(0 * violations, violations, "the fixed point", FIXED_POINT_TOLERANCE)


def check_ascent(em: TlcmEm, rng: np.random.Generator) -> Result:
    """L-BFGS on the program cannot improve on where EM settles."""
    oracle, point = likelihood_of(em.problem), _fixed_point(em, rng)
    declaration = oracle.declaration

    def loss(logits: Floats) -> tuple[float, Floats]:
        params = declaration.params.normalise(np.exp(logits))
        counts = _counts(em, params)
        value = oracle.objective(declaration.params.split(params), em.has_prior)
        return -value, params * declaration.params.row_totals(counts) - counts

    # Off the boundary and any saddle.
    start = np.log(point + 1e-6) + rng.normal(0, 1e-3, len(point))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-200, 200)] * len(start))
    gain = max(loss(np.log(point))[0] - best.fun, 0)
    return check_equal([0], [gain], f"{best.nit} steps of L-BFGS", FIXED_POINT_TOLERANCE)


def _start(em: TlcmEm, rng: np.random.Generator) -> Params:
    declaration = likelihood_of(em.problem).declaration
    return declaration.params.split(declaration.params.random(rng))


def _counts(em: TlcmEm, point: Floats) -> Floats:
    """The program's θ ∂(objective)/∂θ."""
    oracle = likelihood_of(em.problem)
    tables = oracle.declaration.params
    counts = tables.join(oracle.expected_counts(tables.split(point)))
    return counts + oracle.pseudo_counts(em.has_prior)


def _fixed_point(em: TlcmEm, rng: np.random.Generator) -> Floats:
    join, params = likelihood_of(em.problem).declaration.params.join, _start(em, rng)
    for _ in range(MAX_ROUNDS):
        params = em.step(params, STEPS_A_ROUND)
        point, after = join(params), join(em.step(params))
        if np.abs(after - point).max() < 1e-10 and (after / point).max() < 1 + 1e-9:
            break
    return point
