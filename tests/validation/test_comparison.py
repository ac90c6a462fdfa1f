import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpyro import sample
from numpyro.distributions import Categorical, Dirichlet

from opinionlab.inference.ljst import blocked
from opinionlab.inference.nuts import Nuts
from opinionlab.validation import compare
from opinionlab.validation.checks.frequencies import check_means
from opinionlab.validation.comparison.tiny import distance_from_exact


def urn(concentration):
    shares = sample("shares", Dirichlet(np.full(4, concentration)))
    sample("word", Categorical(shares), obs=np.array(0))


def test_nuts_is_right_at_a_small_concentration_and_refuses_a_tiny_one():
    nuts = Nuts(partial(urn, 0.01), n_warmup=300)
    chains = [nuts.sample(rng, 1000) for rng in np.random.default_rng(0).spawn(20)]
    means = np.mean([[draw["shares"] for draw in chain] for chain in chains], axis=1)
    result = check_means(means - np.array([1.01, 0.01, 0.01, 0.01]) / 1.04, "NUTS", 1e-5)
    assert result, result
    assert result.discrepancy < 0.01
    with pytest.raises(ValueError, match="concentration"):
        Nuts(partial(urn, 1e-5), n_warmup=1)


@pytest.mark.parametrize(
    ("model", "method", "exact"),
    [
        ("ljst", "gibbs", True),
        ("ljst", "map-em", False),
        ("tlcm", "gibbs", True),
        ("tlcm", "em", False),
    ],
)
def test_only_exact_methods_match_the_posterior(model, method, exact):
    assert distance_from_exact(model, method, 0)["bias_seen"] is not exact


def test_a_users_method_joins_and_a_slow_one_is_stopped(hotels):
    def dawdle(problem, state, rng):
        time.sleep(0.2)
        return state

    methods = {
        "gibbs": "gibbs",
        "slow": SimpleNamespace(init=blocked.init, step=dawdle, draw=blocked.draw),
    }
    found = compare("ljst", hotels[:150], methods, budget=3, n_topics=5, n_sentiments=3)
    assert "budget" in found.summary.loc["slow", "status"]
    assert found.summary.loc["gibbs", ["rmse", "peak_mb", "ess_per_second"]].gt(0).all()
    assert found.curves["perplexity"].iloc[-1] < found.curves["perplexity"].iloc[0]
    assert len(found.plot().axes) == 2
