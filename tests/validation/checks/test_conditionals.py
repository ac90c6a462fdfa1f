"""Conditionals of the models that researchers derive, in the forms in which they write them."""

from functools import cache, partial

import derivations as d
import numpy as np
import pytest

from opinionlab.validation import check_conditional, collapsed_log_joint

joint_of = cache(collapsed_log_joint)

DERIVED = {
    "Gaussian mixture": (d.gaussian_mixture, d.gaussian_conditional, {}),
    "Gamma-Poisson mixture": (d.poisson_mixture, d.poisson_conditional, {}),
    "Twitter-LDA's switch": (d.twitter_lda, d.twitter_switch, {"sites": "y"}),
    "Twitter-LDA's topic": (d.twitter_lda, d.twitter_topic, {"sites": "z", "log": True}),
    "block model": (d.block_model, d.block_conditional, {"log": True}),
    "Labeled LDA": (d.labeled_lda, d.labeled_conditional, {}),
    "hidden Markov model": (d.hidden_markov, d.markov_conditional, {}),
    "supervised LDA": (d.supervised_lda, d.supervised_conditional, {}),
}


@pytest.mark.parametrize("name", DERIVED)
def test_a_right_derivation_passes_and_a_subtly_wrong_one_fails(name):
    program, conditional, options = DERIVED[name]
    right = check_conditional(joint_of(program), conditional, **options)
    wrong = check_conditional(joint_of(program), partial(conditional, slip=True), **options)
    assert right, right
    assert not wrong
    assert "the right one" not in repr(wrong)  # None of the usual slips explains these.


def test_possible_states_are_found_where_random_ones_never_are():
    rng = np.random.default_rng(0)
    data = {"labels": 1 - np.eye(3)[np.arange(12) % 3], "words": rng.integers(3, size=(12, 5))}
    joint = collapsed_log_joint(partial(d.labeled_lda, **data))
    result = check_conditional(joint, partial(d.labeled_conditional, **data))
    assert result, result
    assert int(result.scope.split()[0].replace(",", "")) >= 25
    assert not check_conditional(joint, partial(d.labeled_conditional, slip=True, **data))


def in_a_block(joint, positions):
    """The conditional of some positions, by the joint itself."""

    def conditional(state, number):
        places = [(site, at) for site, own in positions[number].items() for at in own]
        weights = np.zeros((2,) * len(places))
        for values in np.ndindex(weights.shape):
            for (site, at), value in zip(places, values, strict=True):
                state[site][at] = value
            weights[values] = table[joint.declaration.states.number(space.flatten(state))]
        return weights

    space, table = joint.declaration.states, np.exp(joint.enumerated)
    return conditional


def test_a_block_of_neighbours_is_more_than_the_product_of_its_conditionals():
    joint, blocks = joint_of(d.hidden_markov), [[0, 1], [3, 2, 4]]
    assert check_conditional(joint, in_a_block(joint, [{"z": b} for b in blocks]), blocks=blocks)

    def apart(state, number):
        return np.outer(d.markov_conditional(state, 0), d.markov_conditional(state, 1))

    assert not check_conditional(joint, apart, blocks=blocks[:1])


def test_a_block_across_plates():
    joint = joint_of(d.twitter_lda)
    blocks = [{"y": [(0, 0), (0, 2)], "z": [0]}, {"z": [1], "y": [(1, 1), (1, 2)]}]
    assert check_conditional(joint, in_a_block(joint, blocks), blocks=blocks)
    with pytest.raises(ValueError, match="distinct positions"):
        check_conditional(joint, in_a_block(joint, blocks), blocks=[{"z": [2]}])


def two_sites(state, i):
    """Twitter-LDA's conditional of two switches, which is not symmetric in them."""
    return in_a_block(joint_of(d.twitter_lda), [{"y": [(0, 1), (0, 2)]}])(state, i)


def still_counted(state, i, tables):
    """The Gamma-Poisson conditional of a unit that some of the tables still hold."""
    members, rest = np.eye(2)[state["z"]], d.others(state["z"], i)
    own = members if "rate" in tables else rest
    a, b = 1.7 + d.COUNTS @ own, 0.6 + d.EXPOSURES @ own
    sizes = (members if "shares" in tables else rest).sum(axis=0)
    return (sizes + d.ALPHA) * d.stats.nbinom.pmf(d.COUNTS[i], a, b / (b + d.EXPOSURES[i]))


right = d.poisson_conditional
SLIPS = {
    "in logs: give log=True": lambda state, i: np.log(right(state, i)),
    "two values swapped": lambda state, i: right(state, i)[::-1],
    "the state's values were one-based": lambda state, i: right({"z": state["z"] - 1}, i),
    "the position were one-based": lambda state, i: right(state, i - 1),
    "still counted, in shares and rate:": partial(still_counted, tables=["shares", "rate"]),
    "still counted, in shares:": partial(still_counted, tables=["shares"]),
    "still counted, in rate:": partial(still_counted, tables=["rate"]),
}


@pytest.mark.parametrize("words", SLIPS)
def test_a_usual_slip_is_named(words):
    result = check_conditional(joint_of(d.poisson_mixture), SLIPS[words])
    assert not result
    assert words in repr(result).splitlines()[1]


def test_a_transposed_answer_is_named_and_the_order_given_mends_it():
    joint, positions = joint_of(d.twitter_lda), [(0, 1), (0, 2)]

    def transposed(state, i):
        return two_sites(state, i).T

    result = check_conditional(joint, transposed, sites="y", blocks=[positions])
    assert "transposed, with the axes y[0, 2], y[0, 1]" in repr(result)
    assert check_conditional(joint, transposed, sites="y", blocks=[positions[::-1]])


def test_an_answer_with_an_unused_first_entry_is_called_one_based():
    with pytest.raises(ValueError, match="one-based"):
        check_conditional(joint_of(d.poisson_mixture), lambda s, i: [0, *right(s, i)])
