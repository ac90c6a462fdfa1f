"""log p(data) against enumeration, and its bounds on simulated data."""

import numpy as np
import programs
import pytest
from numpyro import sample
from numpyro.distributions import Bernoulli, Categorical
from programs import simulated_lda

from opinionlab import derive
from opinionlab.validation import exact_posterior


@pytest.mark.parametrize("name", ["asum", "hmm", "block_model", "counts_and_measurements", "urn"])
def test_the_estimate_is_the_enumerated_evidence(name):
    program = getattr(programs, name)
    exact, found = exact_posterior(program).log_evidence, derive(program).evidence(200, n_jobs=1)
    assert found.lower - 1e-9 <= exact <= found.upper + 1e-9
    assert found.error < 0.5


def test_impossible_states_in_a_loop_do_not_bias_the_estimate():
    def colouring():
        z = sample("z", Categorical(np.tile([0.5, 0.3, 0.2], (3, 1))))
        sample("edge", Bernoulli(0.8 * (z != z[np.array([1, 2, 0])])), obs=np.ones(3))

    found = derive(colouring).evidence(10, 300, n_jobs=1)
    assert found.estimate == pytest.approx(np.log(6 * 0.5 * 0.3 * 0.2 * 0.8**3), abs=0.4)


def test_bounds_on_simulated_data_close_in_and_then_choose():
    program, _, truth = simulated_lda(20, 30)
    rough, fine = (derive(program).evidence(n, 4, truth=truth, n_jobs=1) for n in (3, 600))
    assert rough.lower < fine.lower < fine.upper < rough.upper
    assert fine.error < rough.error / 5
    one_topic = derive(simulated_lda(20, 30, n_topics=1)[0]).evidence(3, 4)
    assert "favour the first" in fine.against(one_topic)
    assert "favour the second" in one_topic.against(fine)


def test_nothing_is_chosen_between_a_model_and_itself():
    derivation = derive(simulated_lda(20, 30)[0])
    runs = [derivation.evidence(n, n_jobs=1, random_state=n) for n in (2, 10, 30, 100, 200)]
    assert all("too large to choose" in a.against(b) for a in runs for b in runs)
