"""Moves against the exact posterior, by their transition matrices."""

from functools import cache, partial

import derivations as d
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro import factor, plate, sample
from numpyro.distributions import Categorical

from opinionlab.validation import check_move, check_sweep, collapsed_log_joint, exact_posterior

N = 4


@cache
def mixture():
    return collapsed_log_joint(d.poisson_mixture)


@cache
def log_joint(z):
    return mixture()({"z": np.array(z)})


def accept(old, new, rng, log_ratio=0.0, joint=log_joint):
    is_taken = np.log(rng.random()) < joint(tuple(new)) - joint(tuple(old)) + log_ratio
    return {"z": np.array(new if is_taken else old)}


def swap(state, rng):
    return accept(state["z"], 1 - state["z"], rng)


def leaning(state, rng, corrected):
    new, i = state["z"].copy(), rng.integers(N)
    proposal = np.array([0.501, 0.499])
    new[i] = rng.choice(2, p=proposal)
    return accept(
        state["z"], new, rng, corrected * np.log(proposal[state["z"][i]] / proposal[new[i]])
    )


def gibbs(state, rng, power=1.0):
    for i in range(N):
        logs = np.array([log_joint((*state["z"][:i], k, *state["z"][i + 1 :])) for k in range(2)])
        weights = np.exp(power * logs)
        state["z"][i] = rng.choice(2, p=weights / weights.sum())
    return state


def test_a_missing_hastings_term_of_a_nearly_even_proposal_is_caught():
    right = check_move(mixture(), partial(leaning, corrected=True))
    assert right and right.reversible and right.irreducible
    wrong = check_move(mixture(), partial(leaning, corrected=False))
    assert not wrong
    example = wrong.counterexample
    assert (example.where["state"]["z"] != example.where["other"]["z"]).sum() == 1
    assert max(example.where["flows"]) / min(example.where["flows"]) == pytest.approx(0.501 / 0.499)


def test_a_valid_move_need_not_reach_every_state_but_a_sweep_must():
    result = check_move(mixture(), swap)
    assert (result.passed, result.reversible, result.n_classes) == (True, True, 8)
    assert "check_move" in repr(check_sweep(mixture(), swap))
    assert not check_sweep(mixture(), swap)
    assert check_sweep(mixture(), swap, max_sweeps=0)


def test_a_sweep_in_a_fixed_order_is_invariant_and_not_reversible():
    result = check_sweep(mixture(), gibbs)
    assert (result.passed, result.reversible, result.p_value) == (True, False, None)
    target = exact_posterior(mixture()).probabilities
    limit = np.linalg.matrix_power(result.transitions.toarray(), 2000)
    np.testing.assert_allclose(limit, np.tile(target, (16, 1)), atol=1e-12)
    assert not check_sweep(mixture(), partial(gibbs, power=1 + 1e-7))


def test_a_cycle_is_invariant_and_does_not_converge():
    def program():
        sample("z", Categorical(np.ones(3) / 3))

    def turn(state, rng):
        return {"z": (state["z"] + 1) % 3}

    assert check_move(program, turn).period == 3
    assert "cycle of period 3" in repr(check_sweep(program, turn))


def test_a_statistical_pass_says_why_and_what_it_could_have_missed():
    def unfollowable(state, rng, power=1.0):
        return gibbs(state, np.random.default_rng(rng.integers(2**32)), power)

    result = check_sweep(mixture(), unfollowable, n_draws=1000, max_sweeps=0)
    assert result and "seed" in result.remark
    assert f"up to {result.missable:.2g} could have been missed" in repr(result)
    wrong = check_sweep(mixture(), partial(unfollowable, power=0.3), n_draws=1000)
    assert not wrong and wrong.p_value is not None


def test_a_one_based_state_is_named():
    result = check_move(mixture(), lambda state, rng: {"z": gibbs(state, rng)["z"] + 1})
    assert not result and "one-based" in repr(result)


def renumbered(z):
    firsts = list(dict.fromkeys(z))
    return tuple(firsts.index(k) for k in z)


def partitions():
    """Any positive weight for each partition of four things, in its first-come numbering."""
    with plate("things", N):
        z = sample("z", Categorical(np.ones(N) / N))
    is_in_order = (z <= jnp.append(0, jnp.maximum.accumulate(z)[:-1] + 1)).all()
    factor("weight", jnp.where(is_in_order, weight(z), -jnp.inf))


def weight(z):
    return 0.7 * z[1] - 0.4 * z[2] + 0.3 * z[3]


def split_or_merge(state, rng, n_anchors, n_gibbs):
    z, (i, j) = state["z"], rng.choice(N, 2, replace=False)
    members, new = (z == z[i]) | (z == z[j]), z.copy()
    if z[i] == z[j]:
        new[members & (rng.random(N) < 0.5)] = N
        new[i], new[j] = N, z[j]
    else:
        new[members] = z[j]
    ratio = (members.sum() - n_anchors) * np.log(2) * (1 if z[i] == z[j] else -1)
    z = tuple(accept(z, renumbered(new.tolist()), rng, ratio, weight)["z"].tolist())
    for i in [*range(N)] * n_gibbs:
        options = sorted({renumbered((*z[:i], k, *z[i + 1 :])) for k in range(N + 1)})
        sums = np.cumsum(np.exp([weight(option) for option in options]))
        z = options[np.searchsorted(sums, rng.random() * sums[-1])]
    return {"z": np.array(z)}


@pytest.mark.parametrize("n_gibbs", [0, 1])
def test_a_split_merge_ratio_that_is_off_by_two_is_caught_also_before_a_gibbs_sweep(n_gibbs):
    joint = collapsed_log_joint(partitions)
    right, wrong = (
        check_sweep(joint, partial(split_or_merge, n_anchors=n, n_gibbs=n_gibbs)) for n in (2, 1)
    )
    assert right, right
    assert not wrong and wrong.p_value is None
    assert ("met another" in right.scope) == bool(n_gibbs)


def test_weights_in_single_precision_are_judged_as_such():
    def independent(state, rng):
        law = exact_posterior(mixture()).probabilities.astype(np.float32)
        return {"z": np.array(np.unravel_index(rng.choice(16, p=law), (2,) * N))}

    result = check_move(mixture(), independent)
    assert result and result.discrepancy > 1e-9
