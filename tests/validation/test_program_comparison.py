import numpy as np
import programs
import pytest
from numpyro import sample
from numpyro.distributions import Categorical, Dirichlet

from opinionlab import derive
from opinionlab.estimators.derived.derivation import Derivation
from opinionlab.estimators.derived.fit import derived_method
from opinionlab.validation import compare, exact_posterior
from opinionlab.validation.comparison import enumeration
from opinionlab.validation.comparison.held_out import other_data, random_part
from opinionlab.validation.comparison.program_entrant import Field, _Entrant


def lda_sweep(divide=True):
    """Without `divide`, it forgets each topic's total."""

    def sweep(state, rng):
        z, docs, words = state["z"], programs.docs, programs.words
        for i in range(5):
            counted = np.eye(2)[z] * (np.arange(5) != i)[:, None]
            weights = (programs.ALPHA + (docs == docs[i]) @ counted) * (
                programs.BETA[:, words[i]] + (words == words[i]) @ counted
            )
            weights /= programs.BETA.sum(axis=1) + counted.sum(axis=0) if divide else 1
            z[i] = rng.random() * weights.sum() < weights[1]
        return state

    return sweep


def urn(words):
    prior = np.ones(words.max() + 1)
    return lambda: sample("w", Categorical(sample("shares", Dirichlet(prior))), obs=words)


def distance(program, method):
    problem = derive(program).problem
    chosen = derived_method(method, None, 0)
    return enumeration.distance_from_pairs(problem, chosen, enumeration.exact_pairs(problem), 0)


def test_a_wrong_sweep_shows_as_wrong_and_gets_no_score_on_data_that_it_has_seen():
    methods = {"gibbs": "gibbs", "wrong": lda_sweep(divide=False)}
    found = compare(programs.lda, methods=methods)
    assert found.exact["bias_seen"].to_dict() == {"gibbs": False, "wrong": True}
    assert found.summary["perplexity"].isna().tolist() == [False, True]
    assert "held_out" in found.summary.loc["wrong", "status"]
    assert found.summary[["seconds", "ess_per_second", "r_hat"]].gt(0).all(axis=None)
    assert len(found.plot().axes) == 2


def test_a_method_that_cannot_run_says_why():
    assert "loop" in compare(programs.block_model, methods=["em"]).summary.loc["em", "status"]


def test_a_right_sweep_passes_and_an_approximation_does_not():
    assert not distance(programs.lda, lda_sweep())["bias_seen"]
    assert distance(programs.lda, "em")["bias_seen"]


def test_a_value_too_rare_to_be_drawn_is_no_sign_of_bias():
    def rare():
        sample("z", Categorical(np.array([[1e-6, 1 - 1e-6]])))

    assert not distance(rare, "gibbs")["bias_seen"]


def test_the_exact_pairs_are_the_oracles():
    posterior = exact_posterior(programs.lda)
    z = posterior.states["z"]
    expected = [
        np.bincount(2 * z[:, i] + z[:, j], posterior.probabilities)
        for i, j in zip(*np.triu_indices(5, 1), strict=True)
    ]
    np.testing.assert_allclose(enumeration.exact_pairs(derive(programs.lda).problem), expected)


@pytest.mark.parametrize("method", ["gibbs", "svi"])
def test_a_fit_never_sees_what_is_held_out(method):
    """Twenty words occur once each, so each of two that are held out has 1 / (20 + 18)."""
    field = Field(urn(np.arange(20)), None, 1, 0)
    entrant = _Entrant(field, method, field.held_out)
    entrant._part.prepare(4)
    assert field.held_out.perplexity(entrant._part.fit()) == pytest.approx(38)


def test_latents_in_a_loop_are_scored_as_they_stand():
    held_out = random_part(derive(programs.block_model).problem, 0)
    fit = Derivation(held_out.given).fit(n_chains=1, n_sweeps=20)
    z, links = fit.states["z"][0], fit.means["links"][0]
    each = links[z[[0, 1, 2, 2, 3]], z[[1, 2, 0, 2, 0]], [1, 0, 1, 1, 0]]
    assert np.isclose(held_out.perplexity(fit), 1 / each).any()


def test_a_users_sweep_is_scored_on_a_held_out_program():
    train, test = urn(np.array([0, 0, 0, 1])), urn(np.array([0, 1]))
    found = compare(train, methods=[lambda state, rng: state], held_out=test)
    assert found.summary["perplexity"].item() == pytest.approx((4 / 6 * 2 / 6) ** -0.5)
    with pytest.raises(ValueError, match="same names and shapes"):
        other_data(derive(train).problem, derive(programs.lda).problem)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": ["gibbs"]}, "methods="),
        ({"methods": ["map-em"]}, "must be one of"),
        ({"methods": [lda_sweep(), lda_sweep()]}, "same name"),
        ({"n_topics": 3}, "n_topics"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(programs.lda, **arguments)
