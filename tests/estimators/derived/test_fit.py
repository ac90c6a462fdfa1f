"""Derived methods against the enumerated posterior, and against what was simulated."""

import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import programs
import pytest
from programs import ODD, OURS, RESEARCHERS, simulated_lda
from scipy.optimize import linear_sum_assignment

from opinionlab import derive
from opinionlab.estimators.programs import program_of
from opinionlab.inference.derived import methods
from opinionlab.validation import check_sweep, exact_posterior
from opinionlab.validation.ladder.corpora import mild

TINY = {program.__name__: program for program in RESEARCHERS + ODD[:-1]}
TINY |= {model: program_of(mild(model)) for model in OURS}


@cache
def both(name):
    return derive(TINY[name]), exact_posterior(TINY[name])


def sweep_of(problem, method, state, rng):
    latents = problem.structure.checked(state)
    own = method.restore(problem, latents) if hasattr(method, "restore") else latents
    after = method.draw(problem, method.step(problem, own, rng), rng)
    return problem.structure.split_state(after.astype(int))


@pytest.mark.parametrize("method", [methods.Gibbs(), methods.Blocked()], ids=["gibbs", "blocked"])
@pytest.mark.parametrize("name", TINY)
def test_the_samplers_match_the_enumerated_posterior(name, method):
    derivation, exact = both(name)
    result = check_sweep(exact.joint, partial(sweep_of, derivation.problem, method), n_draws=2000)
    assert result, result


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("asum", "gibbs"),
        ("hmm", "blocked"),
        ("urn", "gibbs"),
        ("second_order", "blocked"),
    ],
)
def test_the_means_are_the_posteriors(name, method):
    program = getattr(programs, name)
    fit = derive(program).fit(method, n_chains=16, n_sweeps=400, n_warmup=150)
    for site, exact in exact_posterior(program).means.items():
        error = fit.means[site].std(axis=0, ddof=1) / 4
        assert (abs(fit.means[site].mean(axis=0) - exact) < 7 * error + 1e-12).all()
        assert error.max() < 0.03


def test_nuts_finds_the_mean_of_a_beta():
    exact = both("background")[1].means["rate"][1]
    fit = derive(programs.beta_background).fit("nuts", n_chains=1, n_sweeps=500, n_warmup=100)
    assert fit.means["rate"][0] == pytest.approx(exact, abs=0.06)


@pytest.mark.parametrize("method", ["gibbs", "blocked", "cvb0", "em", "svi"])
def test_each_method_finds_simulated_topics(method):
    program, topics, _ = simulated_lda(100, 60)
    fit = derive(program).fit(method, n_chains=3, n_sweeps=200)
    distances = abs(fit.means["phi"][fit.best_chain][:, None] - topics).sum(axis=2) / 2
    assert distances[linear_sum_assignment(distances)].max() < 0.15
    assert abs(topics - topics.mean(axis=0)).sum(axis=1).min() / 2 > 0.4


@pytest.mark.parametrize("name", ["asum", "hmm", "clustered_lda", "tlcm"])
def test_no_em_step_lowers_the_objective(name):
    objectives = both(name)[0].fit("em", n_sweeps=20).objectives
    assert np.diff(objectives).min() > -1e-10
    assert (objectives[:, -1] > objectives[:, 0]).all()


@pytest.mark.parametrize("name", TINY)
def test_cvb0_is_the_exact_conditional_where_the_rest_is_certain(name):
    derivation, method = both(name)[0], methods.Cvb0()
    problem = derivation.problem
    state = problem.structure.split_state(problem.start(np.random.default_rng(0)))
    laws, _ = method.step(problem, method.init(problem, np.random.default_rng(0)), None)
    first = problem.singles[0].positions[0]
    sites = [z.name for z in problem.structure.latents if z.positions.start in first]
    expected = derivation.conditional(state, 0, sites).ravel()
    np.testing.assert_allclose(laws[: len(expected)], expected, atol=1e-10)


@pytest.mark.parametrize("method", ["gibbs", "blocked", "cvb0", "em"])
def test_workers_and_stretches_change_nothing(method, monkeypatch):
    fit = partial(both("asum")[0].fit, method, n_sweeps=30)
    first, other_seed = fit(n_jobs=1), fit(random_state=1)
    monkeypatch.setattr("opinionlab.inference.driver.STRETCH_SECONDS", 0)
    second = fit(n_jobs=2)
    np.testing.assert_array_equal(first.log_joints, second.log_joints)
    np.testing.assert_array_equal(first.means["phi"], second.means["phi"])
    assert not np.array_equal(first.log_joints, other_seed.log_joints)


def test_chains_that_do_not_move_are_not_called_converged():
    derivation, seen = derive(simulated_lda(20, 20)[0]), []
    stuck = derivation.fit(lambda state, _: state, n_sweeps=100, progress=lambda *n: seen.append(n))
    assert seen[-1] == (100, 100)
    assert (stuck.log_joints == stuck.log_joints[:, :1]).all()
    mixed = both("lda")[0].fit(n_sweeps=4000)
    assert mixed.diagnostics()["r_hat"].max() < 1.02
    assert stuck.convergence() != mixed.convergence()
    assert not (stuck.diagnostics()["r_hat"] < 1.1).any()


def test_an_optimiser_has_no_r_hat():
    with pytest.raises(ValueError, match="no Markov chain"):
        both("lda")[0].fit("cvb0", n_sweeps=5).diagnostics()


def test_a_second_run_compiles_nothing_even_for_another_program():
    both("lda")[0].fit(n_sweeps=2)
    script = (
        "import programs, opinionlab\n"
        "from numba.core.event import install_recorder\n"
        "with install_recorder('numba:compile') as compiled:\n"
        "    opinionlab.derive(programs.hmm).fit(n_sweeps=2)\n"
        "assert not compiled.buffer, compiled.buffer[0][1].data"
    )
    paths = os.pathsep.join([str(Path(programs.__file__).parent), *sys.path])
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": paths}
    )
