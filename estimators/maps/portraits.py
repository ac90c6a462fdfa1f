"""What can be said of each class: whether it recurs, its words, its ratings and its partners.

Fits to the same reviews agree even on noise. So the reviews are halved, each half is fitted from a
search of its own, and its classes are described by what their members wrote in the other half.
"""

from dataclasses import dataclass, replace
from itertools import batched, product

import numpy as np
import pandas as pd
from scipy import sparse

from opinionlab.estimators.maps.heads import review_copies
from opinionlab.estimators.maps.search import Run, review_duplicates
from opinionlab.inference.recurrence import best_order, recurrence, to_unit_length
from opinionlab.inference.threads import each, threads
from opinionlab.inference.tlcm import accelerated_em
from opinionlab.inference.tlcm.departures import Departures, departures
from opinionlab.inference.tlcm.problem import Floats, Ints, Params
from opinionlab.inference.tlcm.search import search_start
from opinionlab.inference.tlcm.start import from_nodes

N_SPLITS, N_ITERATIONS, EFFORT = 2, 12, 0.25
MIN_MEMBERS, MIN_MEMBER_SHARE = 3, 0.1  # Of a class, who must use a word that describes it.
N_PARTNERS, POOLED_MEMBERS = 5, 5


@dataclass(frozen=True)
class Portrait:
    """One side's classes. A member is in its likeliest one.

    Attributes:
        stability: [class] from 0 to 1.
        agreement: [member] the share of the halves' fits that put it in the same class.
        words: [class, word] how far each stands out, given the other side; 0 if few use it.
        ratings, rating_errors: [class] the members' mean rating, and its standard error.
        partners: [class, rank] the usual items of users, or users of items; −1 for none.
    """

    stability: Floats
    agreement: Floats
    words: Floats
    ratings: Floats
    rating_errors: Floats
    partners: Ints


def portraits(run: Run, params: Params, n_threads: int) -> tuple[Portrait, Portrait]:
    """The users' and the items'. Copies of a review count once."""
    problem, scores, seed = run.problem, run.plan.scores, run.plan.seed
    rng, copies = np.random.default_rng([seed, 2]), review_duplicates(problem.reviews)
    firsts = np.unique(copies, return_index=True)[1]
    reviews, whose = problem.reviews.take(firsts), (problem.reviews.users, problem.reviews.items)
    sides = [rng.permutation(len(reviews)) % 2 for _ in range(N_SPLITS)]
    halves = [reviews.take(side == half) for side, half in product(sides, range(2))]
    rngs = rng.spawn(len(halves))

    def fit(number: int) -> Params:
        half = replace(problem, reviews=halves[number])
        if not len(half.reviews.words):
            return params
        nodes = search_start(half.reviews, half.user_grid, half.item_grid, rngs[number], EFFORT)
        state = accelerated_em.init(half, from_nodes(half, *nodes))
        for _ in range(min(N_ITERATIONS, run.length)):
            state = accelerated_em.step(half, state)
        return accelerated_em.params(half, state)

    with threads(n_threads):
        fits = list(each(fit, len(halves)))

    own_copies = review_copies(problem.reviews)

    def portrait(axis: int) -> Portrait:
        # Here a copy is left out only if its member has the same review already.
        keys = pd.DataFrame({"member": whose[axis], "review": own_copies})
        owners, ratings = (column[~keys.duplicated()] for column in (whose[axis], scores))
        whole, parts = departures(reviews, axis), [departures(half, axis) for half in halves]
        members = _members(params[axis], whole)
        theirs = [_members(own[axis], part) for own, part in zip(fits, parts, strict=True)]
        n_using = members @ whole.observed.sign()
        is_shared = (
            n_using >= np.maximum(MIN_MEMBER_SHARE * members.sum(axis=1), MIN_MEMBERS)[:, None]
        )
        return Portrait(
            *_recurrence(members, whole, theirs, parts),
            whole.residuals(members).clip(0) * is_shared,
            *_mean_ratings(params[axis].argmax(axis=1), owners, ratings, len(members)),
            _usual_partners(members, *whose[:: 1 - 2 * axis]),
        )

    with threads(1):
        return portrait(0), portrait(1)


def _members(classes: Floats, gaps: Departures) -> Floats:
    """[class, member] 1 for the likeliest class of each member that has words."""
    is_likeliest = classes.argmax(axis=1) == np.arange(classes.shape[1])[:, None]
    return is_likeliest * (gaps.observed.sum(axis=1) > 0).astype(float)


def _recurrence(
    members: Floats, whole: Departures, theirs: list[Floats], parts: list[Departures]
) -> tuple[Floats, Floats]:
    """`stability` and `agreement`. A half's classes are described by the other half's words."""
    fitted = to_unit_length(whole.residuals(members))
    matched = [
        own[best_order(fitted, to_unit_length(part.residuals(own)))]
        for own, part in zip(theirs, parts, strict=True)
    ]
    unseen = (to_unit_length(parts[half ^ 1].residuals(own)) for half, own in enumerate(matched))
    n_fits = np.sum(matched, axis=(0, 1))
    agreement = (np.sum(matched, axis=0) * members).sum(axis=0) / np.where(n_fits, n_fits, np.nan)
    return recurrence(fitted, batched(unseen, 2, strict=True)), agreement


def _mean_ratings(
    classes: Ints, owners: Ints, scores: Floats, n_classes: int
) -> tuple[Floats, Floats]:
    """Each member counts once, and too few give NaN. A variance is shrunk to the common one."""
    rated = ~np.isnan(scores)
    n_ratings = np.bincount(owners[rated], minlength=len(classes))
    means = np.bincount(owners[rated], scores[rated], len(classes))[n_ratings > 0]
    means, classes = means / n_ratings[n_ratings > 0], classes[n_ratings > 0]
    sizes = np.bincount(classes, minlength=n_classes)
    sizes = np.where(sizes >= MIN_MEMBERS, sizes, np.nan)
    ratings = np.bincount(classes, means, n_classes) / sizes
    squares = np.bincount(classes, (means - ratings[classes]) ** 2, n_classes)
    pooled = means.var(ddof=1) if len(means) > 1 else np.nan
    return ratings, np.sqrt(
        (squares + POOLED_MEMBERS * pooled) / (sizes - 1 + POOLED_MEMBERS) / sizes
    )


def _usual_partners(members: Floats, owners: Ints, partners: Ints) -> Ints:
    """Those whom most of a class's members share, if several do."""
    shape = members.shape[1], int(partners.max()) + 1
    counts = members @ sparse.csr_array((np.ones(len(owners)), (owners, partners)), shape).sign()
    best = np.argsort(-counts, axis=1, kind="stable")[:, :N_PARTNERS]
    return np.where(np.take_along_axis(counts, best, axis=1) >= MIN_MEMBERS, best, -1)
