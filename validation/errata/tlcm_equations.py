"""The TLCM paper's equations as they are printed, in plain NumPy, for study."""

from itertools import product

import numpy as np

from opinionlab.inference.tlcm.problem import Floats, Params, Problem

Token = tuple[int, int, int]  # user, item, word


def tokens(problem: Problem) -> list[Token]:
    """Every occurrence of a word."""
    reviews = problem.reviews
    owners = (np.repeat(side, reviews.lengths) for side in (reviews.users, reviews.items))
    return list(zip(*owners, reviews.words, strict=True))


def eq2(grid: tuple[int, int], sigma: float) -> Floats:
    """[z, y] the channel."""
    places = np.array(list(product(*map(range, grid))))
    weights = np.exp(-(np.linalg.norm(places[:, None] - places, axis=2) ** 2) / (2 * sigma**2))
    return weights / weights.sum(axis=1, keepdims=True)


def paths(problem: Problem, params: Params, token: Token) -> Floats:
    """[z_u, y_u, z_p, y_p] the product inside Eqs. 9 and 37."""
    user, item, word = token
    channels = (
        eq2(problem.user_grid, problem.user_sigma),
        eq2(problem.item_grid, problem.item_sigma),
    )
    factors = params.user_classes[user], params.item_classes[item], params.word_probs[..., word]
    return np.einsum("ab,cd,a,c,bd->abcd", *channels, *factors)


def eq9(problem: Problem, params: Params) -> float:
    """The log-likelihood, through Eqs. 3–8."""
    return sum(np.log(paths(problem, params, token).sum()) for token in tokens(problem))


def story_likelihood(problem: Problem, params: Params) -> float:
    """The log-likelihood if, as in section III-A, each user and item has one y for all words."""
    reviews, total = problem.reviews, 0.0
    users = params.user_classes @ eq2(problem.user_grid, problem.user_sigma)
    items = params.item_classes @ eq2(problem.item_grid, problem.item_sigma)
    who, what, words = np.array(tokens(problem)).T
    for of_user in product(range(users.shape[1]), repeat=reviews.n_users):
        for of_item in product(range(items.shape[1]), repeat=reviews.n_items):
            prior = (
                users[range(len(users)), of_user].prod() * items[range(len(items)), of_item].prod()
            )
            total += (
                prior
                * params.word_probs[np.take(of_user, who), np.take(of_item, what), words].prod()
            )
    return float(np.log(total))


def eq10(problem: Problem, params: Params, token: Token, *, corrected: bool) -> Floats:
    """[z_u, z_p] their posterior. As printed, the priors below keep the k and ℓ of those above."""
    joint = paths(problem, params, token).sum(axis=(1, 3))
    prior = np.outer(params.user_classes[token[0]], params.item_classes[token[1]])
    return joint / (joint.sum() if corrected else prior * (joint / prior).sum())


def eq11(problem: Problem, params: Params, token: Token) -> Floats:
    """[y_u, y_p] their posterior."""
    joint = paths(problem, params, token).sum(axis=(0, 2))
    return joint / joint.sum()


def eqs15_to_17(problem: Problem, params: Params, *, sets: bool) -> Params:
    """The M-step, with B(w) and W(u, p) read as sets or as multisets."""
    counts = Params(*map(np.zeros_like, params))
    for token in set(tokens(problem)) if sets else tokens(problem):
        clean = eq10(problem, params, token, corrected=True)
        counts.user_classes[token[0]] += clean.sum(axis=1)
        counts.item_classes[token[1]] += clean.sum(axis=0)
        counts.word_probs[..., token[2]] += eq11(problem, params, token)
    return Params(*(table / table.sum(axis=-1, keepdims=True) for table in counts))


def eq22(problem: Problem, params: Params, item: int, words: np.ndarray) -> Floats:
    """[y_u] a new user's posterior, through Eqs. 20 and 21."""
    noisy_item = params.item_classes[item] @ eq2(problem.item_grid, problem.item_sigma)
    likelihood = (noisy_item @ params.word_probs[..., words]).prod(axis=1)
    return likelihood / likelihood.sum()
