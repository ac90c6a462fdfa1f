"""Fits to the built-in corpora, and how well they recover what was planted."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.alignment import align_topics
from opinionlab.estimators.registry import MAPS, entry, entry_of
from opinionlab.inference.tlcm.problem import Floats, Params, Problem
from opinionlab.models.examples import Example, gear_reviews, hotel_reviews


def example_for(model: str, n_reviews: int, seed: int = 0) -> tuple[Example, dict[str, Any]]:
    """A simulated corpus, and the settings that give an estimator the planted sizes."""
    if entry(model).family is not MAPS:
        sizes = {"n_topics": 5, "n_sentiments": 3, "topic_prior": 0.2, "word_prior": 0.05}
        return hotel_reviews(n_reviews, seed=seed), sizes | {"stop_words": None, "negation": False}
    example = gear_reviews(n_reviews, n_reviews // 15, n_reviews // 25, seed=seed)
    grids = {name: example.settings[name] for name in ("user_grid", "item_grid")}
    sigmas = example.settings["user_sigma"], example.settings["item_sigma"]
    return example, grids | {"sigma": sigmas, "language": None}


def recovery(fitted: Any, example: Example) -> dict[str, float]:
    """The mean total variation from the planted word distributions, and that of no model at all.

    A topic model is judged on φ after alignment, and TLCM on P(w | u, p) for the reviewed pairs.
    """
    columns = pd.Index(example.vocabulary).get_indexer(fitted.vocabulary_)
    planted = example.planted["word_probs"][..., columns]
    planted = planted / planted.sum(axis=-1, keepdims=True)
    frequencies = np.bincount(example.words)[columns]
    if entry_of(fitted).family is MAPS:
        users = pd.Index(example.names["user"]).get_indexer(fitted.users_)
        items = pd.Index(example.names["item"]).get_indexer(fitted.items_)
        truth = Params(
            example.planted["user_classes"][users], example.planted["item_classes"][items], planted
        )
        sigmas = {name: example.settings[name] for name in ("user_sigma", "item_sigma")}
        planted = pair_word_probs(replace(fitted.problem_, **sigmas), truth)
        error = (
            np.abs(pair_word_probs(fitted.problem_, fitted.params_) - planted).sum(-1).mean() / 2
        )
    else:  # The planted topics are exchangeable, whatever α was learned.
        symmetric = replace(fitted.problem_, topic_prior=np.ones(len(planted)))
        error = align_topics([fitted.word_probs_], symmetric, reference=planted).distance[0]
    unigram = np.abs(frequencies / frequencies.sum() - planted).sum(-1).mean() / 2
    return {"recovery_error": float(error), "unigram_error": float(unigram)}


def pair_word_probs(problem: Problem, params: Params) -> Floats:
    """[review, word] P(w | u, p) of Eq. 5."""
    users = (params.user_classes @ problem.user_channel)[problem.reviews.users]
    items = (params.item_classes @ problem.item_channel)[problem.reviews.items]
    cells = (users[:, :, None] * items[:, None]).reshape(len(users), -1)
    return cells @ params.word_probs.reshape(cells.shape[1], -1)
