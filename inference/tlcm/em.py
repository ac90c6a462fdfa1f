"""Expectation-maximisation for TLCM (Eqs. 10–17), and the likelihood that it raises (Eq. 9).

Words count as often as they occur: the paper's B(w) and W(u, p) are multisets. With priors, the
update is counts plus concentration and the objective is the log-likelihood plus
Σ concentration × log parameter, which is the log posterior in the softmax basis.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opinionlab.inference.threads import each
from opinionlab.inference.tlcm import em_kernel
from opinionlab.inference.tlcm.problem import FLOOR, Floats, Params, Problem, normalise, word_major


class State(NamedTuple):
    """Parameters, how good they are, and where one EM step takes them."""

    params: Params
    log_likelihood: float
    objective: float
    updated: Params


def init(problem: Problem, start: Params, rng: np.random.Generator | None = None) -> State:
    """Evaluate ``start``, in one pass over the data."""
    counts, log_likelihood = expected_counts(problem, start)
    objective = log_likelihood + log_prior(problem, start)
    return State(start, log_likelihood, objective, _maximise(problem, counts))


def step(problem: Problem, state: State, rng: np.random.Generator | None = None) -> State:
    """One iteration."""
    return init(problem, state.updated)


def params(problem: Problem, state: State) -> Params:
    """The current estimate."""
    return state.params


def objective(problem: Problem, state: State) -> float:
    """What no step lowers."""
    return state.objective


def export(state: State) -> Params:
    """All that a state is made from."""
    return state.params


def restore(problem: Problem, kept: Sequence[Floats]) -> State:
    """Undo `export`."""
    return init(problem, Params(*kept))


def update(problem: Problem, params: Params) -> Params:
    """The parameters after one E-step and one M-step."""
    return init(problem, params).updated


def expected_counts(problem: Problem, params: Params) -> tuple[Params, float]:
    """The E-step: Eqs. 10–11 summed as in the numerators of Eqs. 15–17; and the log-likelihood."""
    pairs = problem.reviews.pairs
    noisy_users, noisy_items, word_probs = _kernel_inputs(problem, params)
    word_counts = np.empty_like(word_probs)

    def visit(block: int) -> tuple[float, Floats, Floats]:
        probs, user_gradient, item_gradient = em_kernel.accumulate(
            pairs, block, noisy_users, noisy_items, word_probs, word_counts
        )
        logs = np.log(probs) * pairs.counts[pairs.of_block(block)]
        return float(logs.sum()), user_gradient, item_gradient  # BLAS would sum by its threads.

    parts = each(visit, pairs.n_blocks)
    log_likelihood, user_gradient, item_gradient = next(parts)
    for part in parts:
        log_likelihood += part[0]
        user_gradient += part[1]
        item_gradient += part[2]
    counts = Params(
        params.user_classes * (user_gradient @ problem.user_channel.T),
        params.item_classes * (item_gradient @ problem.item_channel.T),
        np.moveaxis(word_counts, 0, 2),
    )
    return counts, float(log_likelihood)


def review_log_likelihoods(problem: Problem, params: Params) -> Floats:
    """[review] log P(r | u, p) of Eq. 7."""
    pairs, inputs = problem.reviews.pairs, _kernel_inputs(problem, params)
    parts = each(lambda block: em_kernel.accumulate(pairs, block, *inputs, None)[0], pairs.n_blocks)
    logs = np.log(np.concatenate(list(parts))) * pairs.counts
    return np.bincount(pairs.reviews, logs, len(problem.reviews)).astype(np.float64)


def log_likelihood(problem: Problem, params: Params) -> float:
    """Eq. 9."""
    return float(review_log_likelihoods(problem, params).sum())


def log_prior(problem: Problem, params: Params) -> float:
    """Σ concentration × log parameter."""
    pairs, word_probs = problem.reviews.pairs, word_major(params.word_probs)

    def of_words(block: int) -> float:
        words = pairs.words_of_block(block)
        return np.log(word_probs[words]).sum(axis=(1, 2)) @ problem.word_prior[words]

    total = sum(each(of_words, pairs.n_blocks)) if problem.word_prior.any() else 0.0
    for classes, prior in zip(params, (problem.user_prior, problem.item_prior), strict=False):
        if prior.any():
            total += (np.log(classes) @ prior).sum()
    return float(total)


def normalise_words(problem: Problem, counts: Floats, prior: Floats) -> Floats:
    """Eq. 15 with a prior. It overwrites ``counts`` [word, K, L], and returns [K, L, word]."""
    pairs, flat = problem.reviews.pairs, counts.reshape(len(counts), -1)
    blocks = [pairs.words_of_block(block) for block in range(pairs.n_blocks)]
    totals = each(
        lambda i: em_kernel.add_prior(flat[blocks[i]], prior[blocks[i]], FLOOR), len(blocks)
    )
    scale = 1 / sum(totals)
    list(each(lambda i: em_kernel.rescale(flat[blocks[i]], scale), len(blocks)))
    return np.moveaxis(counts, 0, 2)


def _maximise(problem: Problem, counts: Params) -> Params:
    """The M-step, Eqs. 15–17."""
    return Params(
        normalise(counts.user_classes + problem.user_prior),
        normalise(counts.item_classes + problem.item_prior),
        normalise_words(problem, word_major(counts.word_probs), problem.word_prior),
    )


def _kernel_inputs(problem: Problem, params: Params) -> tuple[Floats, Floats, Floats]:
    """P(y_u | u) and P(y_p | p) of Eqs. 3–4, and P(w | y_u, y_p) as [word, K, L]."""
    problem.check_shapes(params)
    return (
        np.asarray(params.user_classes) @ problem.user_channel,
        np.asarray(params.item_classes) @ problem.item_channel,
        word_major(params.word_probs),
    )
