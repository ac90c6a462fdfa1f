"""How far a method is from the exact posterior of a corpus small enough to enumerate."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from opinionlab.estimators.methods import map_method, topic_method
from opinionlab.estimators.registry import MAPS, entry
from opinionlab.inference.ljst.problem import Floats, Ints
from opinionlab.inference.tlcm.problem import Params
from opinionlab.validation.comparison.distance import N_WARMUP, batches, distance
from opinionlab.validation.comparison.recovery import pair_word_probs
from opinionlab.validation.ladder.corpora import joint_of, mild
from opinionlab.validation.ladder.subjects import TopicSampler
from opinionlab.validation.oracles.posterior import exact_posterior


def distance_from_exact(model: str, choice: Any, seed: int) -> dict[str, Any]:
    """The `distance` of one of our models, fitted by this method.

    For a topic model the marginals are those of each pair of units' cells. For TLCM they are the
    posterior means of P(w | u, p), since its parameters themselves are not identifiable.
    """
    problem = mild(model)
    subject = _tlcm if entry(model).family is MAPS else _topics
    method, exact, start, read = subject(problem, choice)
    return distance(batches(method, problem, start, read, seed).mean(axis=1) - exact)


def _topics(problem: Any, choice: Any) -> tuple[Any, Floats, Callable, Callable]:
    method = topic_method(choice, N_WARMUP, N_WARMUP // 2)
    posterior = exact_posterior(joint_of(problem))
    first, second = np.transpose(list(combinations(range(len(problem.words)), 2)))

    def pairs(cells: Ints) -> Floats:
        return np.eye(problem.n_cells**2)[cells[..., first] * problem.n_cells + cells[..., second]]

    exact = np.tensordot(
        posterior.probabilities, pairs(TopicSampler(problem).cells(posterior.states)), 1
    )
    return (
        method,
        exact,
        lambda rng: method.init(problem, rng),
        lambda state, rng: pairs(problem.checked_cells(method.draw(problem, state, rng))),
    )


def _tlcm(problem: Any, choice: Any) -> tuple[Any, Floats, Callable, Callable]:
    method, joint = map_method(choice, N_WARMUP), joint_of(problem)
    declaration, posterior = joint.declaration, exact_posterior(joint)

    def predictive(flat: Floats) -> Floats:
        return pair_word_probs(problem, Params(**declaration.params.split(flat)))

    given_states = [predictive(m) for m in joint.means(posterior.space.flatten(posterior.states))]
    return (
        method,
        np.tensordot(posterior.probabilities, given_states, 1),
        lambda rng: method.init(
            problem, Params(**declaration.params.split(declaration.params.random(rng))), rng
        ),
        lambda state, _: pair_word_probs(problem, method.params(problem, state)),
    )
