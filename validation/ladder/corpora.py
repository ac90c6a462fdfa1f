"""Tiny corpora that hold every awkward case, and the oracles for them, each built once."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from opinionlab.estimators.programs import program_of
from opinionlab.estimators.registry import MAPS, entry
from opinionlab.estimators.topics.priors import sentiment_prior, word_prior
from opinionlab.inference.ljst.problem import Problem, Structure
from opinionlab.inference.tlcm.problem import Problem as TlcmProblem
from opinionlab.inference.tlcm.problem import Reviews
from opinionlab.validation.oracles.collapsed import CollapsedJoint
from opinionlab.validation.oracles.likelihood import Likelihood


@cache
def mild(model: str) -> Any:
    """Small enough to enumerate, with unequal priors under which a sampler mixes in a few sweeps.

    A word is repeated, a biterm holds one word twice, one document is labelled and one is not.
    """
    if entry(model).family is MAPS:
        reviews = Reviews(
            np.array([0, 1]), np.array([0, 0]), np.array([0, 0, 1]), np.array([0, 2, 3]), 2, 1, 2
        )
        return TlcmProblem(reviews, (1, 2), (2, 1), 0.6, 0.9, [0.5, 1.2], [0.9, 0.4], [0.3, 0.6])
    structure, width = _form(model)
    return Problem(
        np.array([[0, 0], [0, 1], [1, 2], [0, 2]])[:, :width],
        np.array([0, 3, 4]),
        np.array([0.5, 1.2]),
        np.array([[2.5, 0.4], [0.7, 0.7]])[[0, int(entry(model).estimator._sees_labels)]],
        np.array([[0.3, 0.3, 0.9], [0.3, 0.5, 0.3]]),
        structure,
    )


@cache
def sharp(model: str) -> Any:
    """Priors as small as in real use (β = 0.01), labels, a lexicon, and non-square grids."""
    if entry(model).family is MAPS:
        words, starts = np.array([0, 0, 1, 2, 3, 1, 0, 3, 3, 2]), np.array([0, 3, 5, 5, 7, 10])
        reviews = Reviews(
            np.array([0, 0, 1, 1, 2]), np.array([0, 1, 0, 1, 1]), words, starts, 3, 2, 4
        )
        priors = np.linspace(0.1, 0.6, 6), [0.2, 0.05, 0.4], 0.01
        return TlcmProblem(reviews, (2, 3), (1, 3), 0.8, 1.1, *priors)
    (structure, width), rng = _form(model), np.random.default_rng(0)
    labels = np.array(
        [0.9, np.nan, 0.0, np.nan, 0.3] if entry(model).estimator._sees_labels else [np.nan] * 5
    )
    return Problem(
        rng.integers(5, size=(18, width)),
        np.array([0, 6, 7, 7, 13, 18]),
        np.array([0.1, 0.3, 0.05, 0.7]),
        sentiment_prior(labels, 4, 3, "linear"),
        word_prior(0.01, np.array([np.nan, 1, np.nan, -0.5, np.nan, np.nan]), 3),
        structure,
    )


@cache
def without_priors() -> TlcmProblem:
    """TLCM's sharp corpus for maximum likelihood."""
    return replace(sharp("tlcm"), user_prior=0, item_prior=0, word_prior=0)


@cache
def joint_of(problem: Any) -> CollapsedJoint:
    """The declaration's collapsed joint."""
    return CollapsedJoint(program_of(problem))


@cache
def likelihood_of(problem: Any) -> Likelihood:
    """The declaration's enumerated likelihood."""
    return Likelihood(program_of(problem))


def _form(model: str) -> tuple[Structure, int]:
    """A topic model's structure, and the words in its unit."""
    return entry(model).estimator._structure, 1 + (entry(model).unit == "biterm")
