"""The law that following finds, against the law of the same code on real random numbers."""

import math
from bisect import bisect
from math import log

import numpy as np
import pytest
from scipy import stats

from opinionlab.validation.paths import following
from opinionlab.validation.paths.uniform import Unfollowable

P = np.array([0.2, 0.0, 0.5, 0.3])
SUMS = P.cumsum()


def law(draw, n_results=32):
    found = following.follow(lambda _, rng: int(draw(rng)), 1, n_results, 50_000)
    return found.matrix.toarray()[0]


def by_subtraction(rng):
    u = rng.random() * 2
    for k, p in enumerate(2 * P):
        if (u := u - p) < 0:
            return k
    return 31


def shuffled(rng):
    rng.shuffle(things := [0, 1, 2])
    return 3 * things[0] + things[2]


def until_different(rng):
    first = rng.integers(3)
    while (second := rng.choice(4, p=P)) == first:
        pass
    return 4 * first + second


CATEGORICAL = {
    "choice": lambda rng: rng.choice(4, p=P),
    "choice of elements": lambda rng: rng.choice([3, 2, 1, 0], p=P[::-1]),
    "searchsorted": lambda rng: np.searchsorted(SUMS, rng.random()),
    "its method": lambda rng: (3 * SUMS).searchsorted(rng.uniform(0, 3), side="right"),
    "bisect": lambda rng: bisect(SUMS.tolist(), rng.random()),
    "a count": lambda rng: (rng.random() > SUMS).sum(),
    "the first": lambda rng: np.argmax(np.log(SUMS) >= np.log(rng.random())),
    "subtraction": by_subtraction,
    "multinomial": lambda rng: rng.multinomial(1, P).argmax(),
}
COINS = {
    "math.log": lambda rng: math.log(rng.random()) < math.log(0.3),
    "log by name": lambda rng: log(rng.random()) < log(0.3),
    "from above": lambda rng: np.log1p(-rng.random()) >= np.log(0.7),
    "exponential": lambda rng: rng.exponential(2.0) > -2 * np.log(0.3),
    "powers": lambda rng: 2 / np.sqrt(rng.random()) ** 4 > 2 / 0.09,
    "negation": lambda rng: ~(rng.random() > np.float64(0.3)),
    "binomial": lambda rng: rng.binomial(1, 0.3),
    "floor division": lambda rng: rng.random() // 0.1 < 3,
    "round": lambda rng: round(rng.random() - 0.2),
    "log2": lambda rng: np.log2(rng.random()) < np.log2(0.3),
    "rounding": lambda rng: int(rng.random() * 10) < 3,
}
OTHERS = {
    "without replacement": lambda rng: rng.choice(4, 2, replace=False, p=P) @ [4, 1],
    "with": lambda rng: rng.choice(3, size=(2, 1)).ravel() @ [3, 1],
    "integers": lambda rng: rng.integers([0, 2], [1, 4], endpoint=True) @ [8, 1],
    "permutation": lambda rng: rng.permutation([2, 0, 1]) @ [0, 1, 3],
    "shuffle": shuffled,
    "binomials": lambda rng: rng.binomial([2, 3], [0.3, 1.0]) @ [1, 4],
    "multinomials": lambda rng: rng.multinomial(2, P, size=2)[:, 2] @ [3, 1],
    "an array of coins": lambda rng: (rng.random((2, 2)) < [0.2, 0.6]).ravel() @ [8, 4, 2, 1],
    "Python's truth values": lambda rng: (rng.random() < 0.4) + (rng.random() < 0.7),
    "one number twice": lambda rng: ((u := rng.random()) < 0.5) * (rng.integers(2) + 2 * (u < 0.1)),
    "rejection": until_different,
}


@pytest.mark.parametrize("name", CATEGORICAL | COINS)
def test_each_way_to_draw_a_category_has_its_law(name):
    expected = P if name in CATEGORICAL else [0.7, 0.3, 0, 0]
    np.testing.assert_allclose(law((CATEGORICAL | COINS)[name], 4), expected, atol=1e-15)
    assert log is math.log and math.__name__ == "math" and isinstance(math, type(np))


@pytest.mark.parametrize("name", OTHERS)
def test_the_law_is_that_of_numpys_own_generator(name):
    found, rng, n = law(OTHERS[name]), np.random.default_rng(0), 5000
    hits = np.bincount([OTHERS[name](rng) for _ in range(n)], minlength=32)
    assert found.sum() == pytest.approx(1, abs=1e-14)
    assert not hits[found == 0].any()
    assert stats.chisquare(hits[found > 0], n * found[found > 0]).pvalue > 1e-5


UNSEEN = []


def in_a_global(start, rng):
    UNSEEN.clear()
    for _ in range(5):
        UNSEEN.append(rng.choice(2, p=[0.3, 0.7]))
    return (start + sum(UNSEEN)) % 8


def in_a_comprehension(start, rng):
    return (start + sum([rng.choice(2, p=[0.3, 0.7]) for _ in range(5)])) % 8


def in_an_iterator(start, rng):
    for factor in rng.permutation([1, 2, 3, 5]):
        start = (start * factor + (rng.random() < 0.2)) % 8
    return start


def in_plain_sight(start, rng):
    for _ in range(6):
        start = (start + (rng.random() < (start + 1) / 10)) % 8
    return start


@pytest.mark.parametrize(
    "function", [in_a_global, in_a_comprehension, in_an_iterator, in_plain_sight]
)
def test_joining_paths_changes_nothing_wherever_the_code_keeps_its_past(function, monkeypatch):
    apart = following.follow(function, 8, 8, 50_000)
    monkeypatch.setattr(following, "FEW_PATHS", 0)
    joined = following.follow(function, 8, 8, 50_000)
    assert not apart.n_meetings
    assert joined.n_meetings or function is not in_plain_sight
    np.testing.assert_allclose(joined.matrix.toarray(), apart.matrix.toarray(), atol=1e-15)


OWN = np.random.default_rng(0)
REFUSED = {
    "draw everything from rng, not": lambda rng: OWN.integers(4),
    "not from np.random": lambda rng: np.random.rand() < 1e-9,  # noqa: NPY002
    "rng.beta: use choice": lambda rng: rng.beta(1, 1) < 0.5,
    "into a float": lambda rng: float(rng.random()) < 0.5,
    "two random numbers": lambda rng: rng.random(3).argmax(),
    "as for a seed": lambda rng: np.random.default_rng(rng.integers(2**31)).integers(2),
    "another generator": lambda rng: rng.spawn(1)[0].integers(2),
    "TypeError": lambda rng: np.sin(rng.random()) < 0.5,
    "acts otherwise": lambda rng: isinstance(rng.random(), float),
    "raise max_paths": lambda rng: rng.integers(4000, size=30).sum() % 2,
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_be_followed_is_refused(reason):
    with pytest.raises(Unfollowable, match=reason):
        law(REFUSED[reason])


def test_the_codes_own_error_on_a_rare_path_is_raised():
    with pytest.raises(IndexError):
        law(lambda rng: [0][int(rng.integers(2) and rng.random() < 1e-6)])
