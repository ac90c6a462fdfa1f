import numpy as np
import pytest

from opinionlab.analysis.diagnostics import chain_noise, diagnose, to_arviz, verdict


@pytest.fixture
def mixed():
    return np.random.default_rng(0).normal(size=(4, 1000))


def status(draws):
    return diagnose({"x": draws}).loc["x", "status"]


def autoregressive(correlation, n_draws):
    draws = np.random.default_rng(1).normal(size=(4, n_draws))
    for draw in range(1, n_draws):
        draws[:, draw] += correlation * draws[:, draw - 1]
    return draws


def test_effective_sample_size_and_error_follow_theory():
    row = diagnose({"x": autoregressive(0.5, 5000)}).loc["x"]
    expected = 20_000 * (1 - 0.5) / (1 + 0.5)
    assert row.status == "ok"
    assert row.ess_bulk == pytest.approx(expected, rel=0.1)
    assert row.mcse == pytest.approx(row.sd / np.sqrt(expected), rel=0.1)


def test_figures_are_the_same_under_every_version_of_arviz():
    row = diagnose({"x": autoregressive(0.9, 500)}).loc["x"]
    under_0_23 = [0.273289574, 71.2212960, 233.644343, 1.04943936]
    assert row[["mcse", "ess_bulk", "ess_tail", "r_hat"]].tolist() == pytest.approx(under_0_23)


def test_a_chain_that_stops_moving_is_flagged(mixed):
    mixed[2, 400:] = 0.0
    assert status(mixed) == "chain 2 stuck"


def test_a_chain_in_another_mode_is_named(mixed):
    mixed[1] += 3
    assert status(mixed) == "chain 1 stuck"
    mixed[0] += 3
    assert status(mixed) == "chains disagree"


def test_constant_chains_get_no_effective_sample_size():
    row = diagnose({"x": np.full((4, 1000), 0.1)}).loc["x"]
    assert row.status == "constant"
    assert np.isnan(row.ess_bulk)
    assert "stuck" in status(np.arange(4.0)[:, None] * np.ones(1000))


def test_one_chain_short_chains_and_broken_chains(mixed):
    assert status(mixed[:1]) == "ok"
    assert status(mixed[:1] + np.linspace(0, 3, 1000)) == "drifting"
    assert status(mixed[:, :3]) == status(mixed[:, :0]) == "too few draws"
    assert status(np.tile(mixed[0, :25], (4, 2))) == "few effective draws"
    mixed[0, 0] = np.inf
    assert status(mixed) == "not finite"


def test_warm_up_is_kept_apart_and_axes_are_named(mixed):
    shares = np.stack([mixed, -mixed], axis=-1)
    shares[:, :100] += 50
    layout = {"n_warmup": 100, "dims": {"share": ["level"]}, "coords": {"level": ["low", "high"]}}
    data = to_arviz({"share": shares}, sample_stats={"diverging": mixed > 9}, **layout)
    np.testing.assert_array_equal(data.posterior["share"].sel(level="high"), -mixed[:, 100:])
    assert data.warmup_posterior["share"].shape == (4, 100, 2)
    assert data.sample_stats["diverging"].shape == (4, 900)
    table = diagnose({"share": shares}, **layout)
    assert table["status"].to_dict() == {"share[low]": "ok", "share[high]": "ok"}


def test_a_trace_without_chains_is_refused():
    with pytest.raises(ValueError, match="chain, draw"):
        diagnose({"x": np.zeros(10)})


def test_the_verdict_tells_agreeing_predictions_from_disagreeing_modes(mixed):
    table = diagnose({"log_joint": mixed + np.arange(4)[:, None], "mean_score": mixed})
    words = verdict(table, noise=chain_noise(mixed[0] + 0.1 * mixed), stability=[0.9, 0.2, 0.7])
    assert "The chains agree on the predictions" in words
    assert "relied on" not in words
    assert "recur across the chains: topic 0 and topic 2." in words
    assert "The chains disagree on log_joint" in words
    assert "The draws of mean_score have mixed" in words
    assert "depend on the chain" in verdict(None, noise=chain_noise(mixed))
    assert "One chain" in verdict(None, noise=chain_noise(mixed[:1]), stability=[np.nan])
