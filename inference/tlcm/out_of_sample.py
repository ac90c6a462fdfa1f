"""Classes for users and items that the fit has not seen, with everything else held fixed.

For newcomers, ``problem.reviews`` holds the newcomers' reviews, and ``params`` the fitted word
distributions and the other side's classes. A newcomer's result depends on its own reviews alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from opinionlab.inference.compiled.decorators import fast_kernel
from opinionlab.inference.tlcm import em
from opinionlab.inference.tlcm.pairs import count_matrix
from opinionlab.inference.tlcm.problem import FLOOR, Floats, Ints, Params, Problem, normalise

MAX_ITER = 1000
TOLERANCE = 1e-7  # Folding in stops when no probability moves by more than this.


class _Evidence(NamedTuple):
    """The newcomers' tokens, those of one newcomer side by side."""

    starts: Ints  # [newcomer + 1]
    words: Ints  # [token]
    partners: Ints  # [token] the item that a new user wrote about, or a new item's reviewer
    noisy_partners: Floats  # [partner, partner's class]
    word_probs: Floats  # [word, newcomer's class, partner's class]


def user_posterior(problem: Problem, params: Params) -> Floats:
    """[user, K] P(y_u | reviews) of Eqs. 20–22, in logs, under the flat prior 1/K.

    These equations give a user one class for all words, where the model draws one for each word.
    The result is far sharper than P(z_u | u) and no substitute for it: see `fold_in_users`.
    """
    return softmax(_log_likelihoods(_evidence(problem, params, 0)), axis=1)


def fold_in_users(problem: Problem, params: Params, n_iter: int = MAX_ITER) -> Floats:
    """[user, K] P(z_u | u), by EM on Eq. 16 alone from equal probabilities."""
    return _fold_in(_evidence(problem, params, 0), problem.user_channel, problem.user_prior, n_iter)


def fold_in_items(problem: Problem, params: Params, n_iter: int = MAX_ITER) -> Floats:
    """[item, L] P(z_p | p), by EM on Eq. 17 alone from equal probabilities."""
    return _fold_in(_evidence(problem, params, 1), problem.item_channel, problem.item_prior, n_iter)


def classes_without_review(
    problem: Problem, params: Params, rows: Ints, copies: Ints
) -> tuple[Floats, Floats]:
    """[row, class] the user's and the item's classes, from their other reviews' expected counts.

    Here `problem` is the fitted one, and `rows` are some of its reviews. Those with the same number
    in `copies` [row] are left out together. A member with no other words gets the mean classes.
    """
    reviews, each = problem.reviews.take(rows), np.arange(len(rows))
    apart = replace(reviews, users=each, items=each, n_users=len(each), n_items=len(each))
    repeated = Params(params[0][reviews.users], params[1][reviews.items], params.word_probs)
    counts = em.expected_counts(replace(problem, reviews=apart), repeated)[0]
    totals = em.expected_counts(problem, params)[0]

    def without(side: int, owners: Ints, prior: Floats) -> Floats:
        own = np.unique(copies * len(params[side]) + owners, return_inverse=True)[1]
        others = totals[side][owners] - _sum_within(own, counts[side])
        has_words = others.sum(axis=1, keepdims=True) > 0.5
        return np.where(has_words, normalise(others + prior), params[side].mean(axis=0))

    users = without(0, reviews.users, problem.user_prior)
    return users, without(1, reviews.items, problem.item_prior)


def _sum_within(groups: Ints, rows: Floats) -> Floats:
    """For each row, the sum of its group's rows."""
    membership = count_matrix(groups, np.arange(len(groups) + 1), int(groups.max()) + 1)
    return (membership.T @ rows)[groups]


def _evidence(problem: Problem, params: Params, side: int) -> _Evidence:
    """``side`` is the newcomers' axis of ``word_probs``: 0 for users, 1 for items."""
    reviews, other = problem.reviews, 1 - side
    n_new = (reviews.n_users, reviews.n_items)[side]
    own = {Params._fields[side]: np.empty((n_new, problem.shape[side]))}
    problem.check_shapes(params._replace(**own))
    reviews = reviews.take(np.argsort((reviews.users, reviews.items)[side], kind="stable"))
    owners, channels = (reviews.users, reviews.items), (problem.user_channel, problem.item_channel)
    return _Evidence(
        reviews.starts[np.searchsorted(owners[side], np.arange(n_new + 1))],
        reviews.words,
        np.repeat(owners[other], reviews.lengths),
        np.asarray(params[other]) @ channels[other],
        np.require(np.transpose(params.word_probs, (2, side, other)), np.float64, ["C", "W"]),
    )


@fast_kernel
def _given_class(evidence: _Evidence, newcomer: int) -> Floats:
    """[token, y] Eq. 21 for one newcomer's tokens."""
    first, last = evidence.starts[newcomer], evidence.starts[newcomer + 1]
    probs = np.empty((last - first, evidence.word_probs.shape[1]))
    for token in range(first, last):
        table = evidence.word_probs[evidence.words[token]]
        np.dot(table, evidence.noisy_partners[evidence.partners[token]], probs[token - first])
    return probs


@fast_kernel
def _log_likelihoods(evidence: _Evidence) -> Floats:
    """[newcomer, y] the log of Eq. 20."""
    logs = np.zeros((len(evidence.starts) - 1, evidence.word_probs.shape[1]))
    for newcomer in range(len(logs)):
        for probs in _given_class(evidence, newcomer):
            for y in range(len(probs)):
                logs[newcomer, y] += np.log(probs[y])
    return logs


@fast_kernel
def _fold_in(evidence: _Evidence, channel: Floats, prior: Floats, n_iter: int) -> Floats:
    """[newcomer, z] Eq. 16 or 17, repeated until it settles."""
    classes = np.full((len(evidence.starts) - 1, len(prior)), 1 / len(prior))
    for newcomer in range(len(classes)):
        own, probs = classes[newcomer], _given_class(evidence, newcomer) @ channel.T
        for _ in range(n_iter):
            counts, total, change = own * ((1 / (probs @ own)) @ probs), 0.0, 0.0
            for z in range(len(own)):
                counts[z] = max(counts[z] + prior[z], FLOOR)
                total += counts[z]
            for z in range(len(own)):
                change = max(change, abs(counts[z] / total - own[z]))
                own[z] = counts[z] / total
            if change < TOLERANCE:
                break
    return classes
