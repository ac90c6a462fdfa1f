import numpy as np
import pytest

from opinionlab.estimators.maps import ratings
from opinionlab.estimators.topics import logistic


def test_too_few_errors_give_the_whole_scale():
    assert np.ravel(logistic.interval(np.array([0.4]), np.full(8, 0.1), 0.9)).tolist() == [0, 1]
    assert np.ravel(logistic.interval(np.array([0.4]), np.full(9, 0.1), 0.9))[0] > 0.3


def test_the_head_learns_class_effects_from_the_classes_that_leave_a_review_out():
    rng, n = np.random.default_rng(0), 3000
    classes, rows = np.eye(2)[np.arange(500) % 2], np.arange(n)
    users, items = rows % 500, rng.integers(30, size=n)
    known = ratings.Ratings(users, items, classes[users] @ [0.2, -0.2] + rng.normal(size=n))
    for left_out, learned in ((classes[users], True), (np.full((n, 2), 0.5), False)):
        both = (classes, np.ones((30, 1))), lambda _, users=left_out: (users, np.ones((n, 1)))
        assert (ratings.class_effects(known, known.scores, *both, rows)[0][0] > 0.1) == learned


def test_copies_of_a_review_count_once():
    rng = np.random.default_rng(0)
    known = ratings.Ratings(*rng.integers(20, size=(2, 200)), rng.normal(size=200))
    rows = np.repeat(np.arange(200), rng.integers(1, 6, size=200))
    repeated = ratings.Ratings(*(column[rows] for column in known))
    once = ratings.fit_offsets(known, (20, 20), np.arange(200)).terms
    np.testing.assert_allclose(
        ratings.fit_offsets(repeated, (20, 20), rows).terms["offset"], once["offset"]
    )


@pytest.mark.parametrize("n_members", [5, 60, 400, 10**5])
def test_offsets_claim_no_skill_on_scores_that_mean_nothing(n_members):
    rng, rows = np.random.default_rng(0), np.arange(400)
    for _ in range(50):
        scores = rng.integers(1, 6, size=400).astype(float)
        known = ratings.Ratings(*rng.integers(n_members, size=(2, 400)), scores)
        users, items = ratings.fit_offsets(known, (n_members, n_members), rows).sides
        assert not ratings.skill_of(scores, users.left_out + items.left_out, rows).beats_mean
