"""Collapsed Gibbs sampling for TLCM with Dirichlet priors. The paper has maximum likelihood only.

A token's four classes are drawn together. Their weight is a term of Eq. 5 with the parameters
integrated out: with the token's own counts taken out, a user, an item and a word factor,

    (n_uz + α_z) P(y | z) × (n_pz′ + α′_z′) P(y′ | z′) × (n_yy′w + β_w) / (n_yy′ + Σβ).

Summed over z, the first factor is a vector over y that changes by one row of the channel with each
count. So y′, y, z and z′ are drawn in turn, at a cost of K·L and not K²·L².
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from opinionlab.inference.compiled.decorators import fast_kernel, inlined
from opinionlab.inference.compiled.draws import draw_index
from opinionlab.inference.misfit import Misfit
from opinionlab.inference.tlcm.problem import Floats, Ints, Params, Problem, normalise


class State(NamedTuple):
    """[token] z_u, y_u, z_p and y_p, named like the declaration's sites."""

    user_class: Ints
    noisy_user_class: Ints
    item_class: Ints
    noisy_item_class: Ints


class _Side(NamedTuple):
    """What the kernel needs of users, or of items."""

    owners: Ints  # [review]
    classes: Ints  # [token] z
    noisy_classes: Ints  # [token] y
    counts: Floats  # [owner, z]
    prior: Floats  # [z]
    channel: Floats  # [z, y]


def init(problem: Problem, start: Params, rng: np.random.Generator) -> State:
    """Draw each token's classes given ``start``: by a sweep, with so many counts that it holds."""
    problem.check_shapes(start)
    n_tokens = len(problem.reviews.words)
    state = _checked(problem, State(*np.zeros((4, n_tokens), dtype=np.int16)))
    users, items, word_counts = _tally(problem, state)
    many = 1e6 * n_tokens
    users.counts[:] += many * start.user_classes
    items.counts[:] += many * start.item_classes
    word_counts += many * np.moveaxis(start.word_probs, 2, 0)
    _run(problem, users, items, word_counts, rng.random((n_tokens, 4)))
    return state


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    """One sweep."""
    return sweep(problem, state, rng.random((len(problem.reviews.words), 4)))


def sweep(problem: Problem, state: State, uniforms: Floats) -> State:
    """The state after one sweep, as a function of ``uniforms`` [token, 4] (for y′, y, z and z′)."""
    if np.shape(uniforms) != (len(problem.reviews.words), 4):
        raise ValueError("uniforms must hold four numbers a token.")
    state = _checked(problem, state)
    _run(problem, *_tally(problem, state), np.require(uniforms, np.float64, ["C", "W"]))
    return state


def conditional(problem: Problem, state: State, token: int) -> Floats:
    """[z, y, z′, y′] one token's conditional: the product of the laws that a sweep draws from."""
    reviews = problem.reviews
    if not 0 <= token < len(reviews.words):
        raise ValueError(f"token must lie between 0 and {len(reviews.words) - 1}.")
    users, items, word_counts = _tally(problem, _checked(problem, state))
    review, word = np.searchsorted(reviews.starts, token, "right") - 1, reviews.words[token]
    word_counts[word, users.noisy_classes[token], items.noisy_classes[token]] -= 1
    noisy, clean = [], []
    for side in (users, items):
        owner_counts, n_classes = side.counts[side.owners[review]], len(side.prior)
        noisy.append(_through_channel(owner_counts, side.prior, side.channel))
        _move(owner_counts, noisy[-1], side.channel, side.classes[token], -1.0)
        clean.append(np.empty((n_classes, n_classes)))
        for y, weights in enumerate(clean[-1]):
            _class_weights(owner_counts, side.prior, side.channel, y, weights)
    inverse_totals = 1 / (word_counts.sum(axis=0) + problem.word_prior.sum())
    table, columns = np.empty_like(inverse_totals), np.empty(len(items.prior))
    _cell_weights(
        *noisy, word_counts[word], problem.word_prior[word], inverse_totals, table, columns
    )
    laws = normalise(columns), normalise(table.T), normalise(clean[0]), normalise(clean[1])
    return np.einsum("d,db,ba,dc->abcd", *laws)


def log_joint(problem: Problem, state: State) -> float:
    """Log p(words, classes), with the three Dirichlet families integrated out."""
    users, items, word_counts = _tally(problem, _checked(problem, state))
    total = _log_evidence(np.moveaxis(word_counts, 0, 2), problem.word_prior)
    for side in (users, items):
        total += _log_evidence(side.counts, side.prior)
        total += np.log(side.channel)[side.classes, side.noisy_classes].sum()
    return float(total)


def params(problem: Problem, state: State) -> Params:
    """The parameters' mean, given the classes."""
    users, items, word_counts = _tally(problem, _checked(problem, state))
    word_counts += problem.word_prior[:, None, None]
    word_counts /= word_counts.sum(axis=0)
    user_classes, item_classes = (normalise(side.counts + side.prior) for side in (users, items))
    return Params(user_classes, item_classes, np.moveaxis(word_counts, 0, 2))


def restore(problem: Problem, kept: tuple) -> State:
    """The state with these four arrays."""
    return _checked(problem, State(*kept))


def _checked(problem: Problem, state: State) -> State:
    """A copy that the kernel may trust and overwrite."""
    if min(problem.user_prior.min(), problem.item_prior.min(), problem.word_prior.min()) <= 0:
        raise ValueError("Gibbs sampling needs priors above 0.")
    sizes = np.repeat(problem.shape[:2], 2)
    for name, classes, size in zip(State._fields, state, sizes, strict=True):
        classes = np.asarray(classes)
        if classes.dtype.kind not in "iu" or classes.shape != problem.reviews.words.shape:
            raise Misfit(f"{name} must hold one integer a token.")
        if classes.size and not 0 <= classes.min() <= classes.max() < size:
            raise Misfit(f"{name} must lie between 0 and {size - 1}.")
    return State(*(np.array(classes, dtype=np.int16) for classes in state))


def _tally(problem: Problem, state: State) -> tuple[_Side, _Side, Floats]:
    """Both sides, and the [word, y, y′] counts."""
    reviews, (n_user_classes, n_item_classes, n_words) = problem.reviews, problem.shape
    user_counts = np.zeros((reviews.n_users, n_user_classes))
    item_counts = np.zeros((reviews.n_items, n_item_classes))
    users = _Side(reviews.users, *state[:2], user_counts, problem.user_prior, problem.user_channel)
    items = _Side(reviews.items, *state[2:], item_counts, problem.item_prior, problem.item_channel)
    word_counts = np.zeros((n_words, n_user_classes, n_item_classes))
    _count(reviews.words, reviews.starts, users, items, word_counts)
    return users, items, word_counts


def _run(
    problem: Problem, users: _Side, items: _Side, word_counts: Floats, uniforms: Floats
) -> None:
    reviews, prior = problem.reviews, problem.word_prior
    totals = word_counts.sum(axis=0)
    _sweep(reviews.words, reviews.starts, users, items, word_counts, totals, prior, uniforms)


def _log_evidence(counts: Floats, prior: Floats) -> float:
    """Log probability of sequences with ``counts`` [..., outcome] under Dirichlet-categoricals."""
    seen = np.nonzero(counts)
    outcomes = gammaln(counts[seen] + prior[seen[-1]]) - gammaln(prior)[seen[-1]]
    return outcomes.sum() - (gammaln(counts.sum(-1) + prior.sum()) - gammaln(prior.sum())).sum()


@fast_kernel
def _count(words: Ints, starts: Ints, users: _Side, items: _Side, word_counts: Floats) -> None:
    for review in range(len(starts) - 1):
        for token in range(starts[review], starts[review + 1]):
            users.counts[users.owners[review], users.classes[token]] += 1
            items.counts[items.owners[review], items.classes[token]] += 1
            word_counts[words[token], users.noisy_classes[token], items.noisy_classes[token]] += 1


@fast_kernel
def _sweep(
    words: Ints,
    starts: Ints,
    users: _Side,
    items: _Side,
    word_counts: Floats,
    totals: Floats,
    word_prior: Floats,
    uniforms: Floats,
) -> None:
    prior_mass = word_prior.sum()
    inverse_totals, table = 1 / (totals + prior_mass), np.empty_like(totals)
    rows, columns = np.empty(totals.shape[0]), np.empty(totals.shape[1])
    for review in range(len(starts) - 1):
        user, item = users.counts[users.owners[review]], items.counts[items.owners[review]]
        noisy_user = _through_channel(user, users.prior, users.channel)
        noisy_item = _through_channel(item, items.prior, items.channel)
        for token in range(starts[review], starts[review + 1]):
            word, uniform = word_counts[words[token]], uniforms[token]
            row, column = users.noisy_classes[token], items.noisy_classes[token]
            _move(user, noisy_user, users.channel, users.classes[token], -1.0)
            _move(item, noisy_item, items.channel, items.classes[token], -1.0)
            _move_word(word, totals, inverse_totals, prior_mass, row, column, -1.0)

            beta = word_prior[words[token]]
            _cell_weights(noisy_user, noisy_item, word, beta, inverse_totals, table, columns)
            column = items.noisy_classes[token] = _pick(columns, uniform[0])
            row = users.noisy_classes[token] = _pick(table[:, column], uniform[1])
            _class_weights(user, users.prior, users.channel, row, rows)
            _class_weights(item, items.prior, items.channel, column, columns)
            users.classes[token] = _pick(rows, uniform[2])
            items.classes[token] = _pick(columns, uniform[3])

            _move(user, noisy_user, users.channel, users.classes[token], 1.0)
            _move(item, noisy_item, items.channel, items.classes[token], 1.0)
            _move_word(word, totals, inverse_totals, prior_mass, row, column, 1.0)


@fast_kernel
def _through_channel(counts: Floats, prior: Floats, channel: Floats) -> Floats:
    """[y] the user or the item factor, summed over z: Σ_z (n_z + α_z) P(y | z)."""
    noisy = np.zeros(len(counts))
    for z in range(len(counts)):
        for y in range(len(counts)):
            noisy[y] += (counts[z] + prior[z]) * channel[z, y]
    return noisy


@inlined
def _move(counts: Floats, noisy: Floats, channel: Floats, z: int, change: float) -> None:
    counts[z] += change
    for y in range(len(noisy)):
        noisy[y] += change * channel[z, y]


@inlined
def _move_word(
    word: Floats,
    totals: Floats,
    inverses: Floats,
    mass: float,
    row: int,
    column: int,
    change: float,
) -> None:
    word[row, column] += change
    totals[row, column] += change
    inverses[row, column] = 1 / (totals[row, column] + mass)


@inlined
def _cell_weights(
    noisy_user: Floats,
    noisy_item: Floats,
    word: Floats,
    beta: float,
    inverse_totals: Floats,
    table: Floats,
    columns: Floats,
) -> None:
    """Fill ``columns`` with the weights of y′, and each column of ``table`` with y's given y′."""
    columns[:] = 0.0
    for row in range(len(noisy_user)):
        for column in range(len(noisy_item)):
            word_factor = (word[row, column] + beta) * inverse_totals[row, column]
            table[row, column] = weight = noisy_user[row] * word_factor
            columns[column] += weight * noisy_item[column]


@inlined
def _class_weights(counts: Floats, prior: Floats, channel: Floats, y: int, out: Floats) -> None:
    """Fill ``out`` with the weights of z, given y."""
    for z in range(len(out)):
        out[z] = (counts[z] + prior[z]) * channel[z, y]


@inlined
def _pick(weights: Floats, uniform: float) -> int:
    total = 0.0
    for index in range(len(weights)):
        total += weights[index]
    return draw_index(weights, uniform * total)
