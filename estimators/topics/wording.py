"""A logistic regression of the labels on the wording, which the head weighs beside the topics.

The topics see a bag of topical words. This sees what they cannot: "but", "too", "would have",
pairs of words, and the pieces of words that no training text holds. A feature is penalised less the
more its own texts' labels stand out, as in Wang and Manning's NBSVM.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from opinionlab.corpus.features import Features, Keys, features, keys_of
from opinionlab.corpus.pipeline import duplicates
from opinionlab.corpus.tokens import Prose
from opinionlab.inference.ljst.problem import Floats, Ints

MIN_LABELS = 40
MAX_TOKENS = 3_000_000  # Of a larger corpus, random texts are taken.
MIN_TEXTS = 2  # That must hold a feature. So no one text's phrases are kept.
N_FOLDS, N_STEPS, PENALTY = 5, 25, 0.35
UNSEEN_TEXTS, LEAST_LEAN, POWER = 15, 0.05, 0.75  # See `_scales`.


@dataclass(frozen=True)
class Wording:
    """[feature] the `weights` of the sorted `keys`. With none, every text has the evidence 0."""

    keys: Keys
    weights: Floats

    def values(self, prose: Prose) -> Floats:
        """[token] its own weight, and half of each of its pairs'. A repeated one counts less."""
        if not len(self.keys) or not len((found := features(prose)).places):
            return np.zeros(len(prose.is_topical))
        repeats = found.counts()[found.rows, found.grams]
        values = (found.parts @ self.weights_of(found.keys))[found.grams]
        values *= _damped(repeats) / repeats / 2
        ends = found.places + (found.grams >= len(prose.tokens.terms))
        return np.add(
            *(np.bincount(at, values, len(prose.is_topical)) for at in (found.places, ends))
        )

    def weights_of(self, keys: Keys) -> Floats:
        """0 for a feature that it does not know."""
        places = np.searchsorted(self.keys, keys)
        is_known = np.append(self.keys, np.uint64(0))[places] == keys
        return np.append(self.weights, 0)[places] * is_known


NO_WORDING = Wording(np.zeros(0, np.uint64), np.zeros(0))


def evidence(values: Floats, prose: Prose) -> Floats:
    """[text] log odds less a constant, from [token] values. They grow as the length's root."""
    lengths = prose.documents.keep(prose.is_word).lengths
    return np.bincount(prose.rows, values, len(lengths)) / np.sqrt(lengths + 1)


def fit_wordings(
    prose: Prose, labels: Floats, groups: Ints, lexicon: Mapping[str, float], seed: int
) -> list[Wording]:
    """A regression without each fold of the groups, and last the one on all of them.

    Args:
        prose: the corpus. Copies of a text count once, with their mean label.
        labels: [text] between 0 and 1, or NaN.
        groups: [text] one number for texts that are held out together.
        lexicon: polarities, which share one weight.
        seed: for the choice of texts from a large corpus.
    """
    order = np.random.default_rng([seed, 3]).permutation(np.flatnonzero(~np.isnan(labels)))
    chosen = np.sort(order[prose.documents.lengths[order].cumsum() <= MAX_TOKENS])
    copies = duplicates(prose.documents.keep(prose.is_word).take(chosen))
    firsts = chosen[np.unique(copies, return_index=True)[1]]
    if len(firsts) < MIN_LABELS:
        return [NO_WORDING] * (N_FOLDS + 1)
    means, prose = np.bincount(copies, labels[chosen]) / np.bincount(copies), prose.take(firsts)
    found = features(prose)
    polarity = np.zeros(found.parts.shape[0])
    polarity[: len(prose.tokens.terms)] = [lexicon.get(term, 0) for term in prose.tokens.terms]
    keys, weights = _cross_fit(found, polarity, means, groups[firsts] % N_FOLDS)
    keys, places = np.unique(np.append(keys, keys_of(list(lexicon))), return_inverse=True)
    weights = np.vstack([weights[:-1], np.outer(list(lexicon.values()), weights[-1])])
    return [Wording(keys, np.bincount(places, each, len(keys))) for each in weights.T]


def held_out_values(wordings: list[Wording], prose: Prose, groups: Ints) -> Floats:
    """[token] the values under the one of `fit_wordings` that did not see its text's group."""
    values, folds = np.zeros(len(prose.is_topical)), groups % N_FOLDS
    for fold, wording in enumerate(wordings[:N_FOLDS]):
        values[folds[prose.rows] == fold] = wording.values(prose.take(folds == fold))
    return values


def _cross_fit(
    found: Features, polarity: Floats, labels: Floats, folds: Ints
) -> tuple[Keys, Floats]:
    """The features that recur, and [feature, fit] their weights and then the lexicon's."""
    counts = found.counts()
    sees = (folds[:, None] != np.arange(N_FOLDS + 1)) * 1.0  # The last fit sees every text.
    holds = counts.sign() @ found.parts.sign()
    holds.data[:] = 1
    recurs = np.flatnonzero(holds.sum(axis=0) >= MIN_TEXTS)
    scales = _scales(holds[:, recurs], labels, sees)
    del holds

    counts.data = _damped(counts.data) / np.sqrt(found.lengths + 1).repeat(np.diff(counts.indptr))
    parts = found.parts[:, recurs]
    sizes = counts.power(2).mean(axis=0) @ parts.power(2) @ scales**2
    scales = np.vstack([scales / np.sqrt(sizes).clip(1e-12), np.ones(N_FOLDS + 1)])
    parts = sparse.hstack([parts, sparse.csr_array(polarity[:, None])], "csr")
    used = np.flatnonzero(np.diff(parts.indptr))
    counts, parts = counts[:, used].astype(np.float32), parts[used].astype(np.float32)
    return found.keys[recurs], _descend(counts, parts, scales.astype(np.float32), labels, sees)


def _scales(holds: sparse.csr_array, labels: Floats, sees: Floats) -> Floats:
    """[feature, fit] larger for a rare feature, and for one whose texts' labels lean to a side."""
    n_texts, n_holding = sees.sum(axis=0).clip(1), holds.T @ sees
    gaps = (labels[:, None] - labels @ sees / n_texts) * sees
    spread = np.sqrt(np.square(gaps).sum(axis=0) / n_texts).clip(1e-12)
    lean = np.abs(holds.T @ gaps) / (n_holding + UNSEEN_TEXTS) / spread
    rarity = 1 + np.log(n_texts / n_holding.clip(1))
    return (rarity * (lean + LEAST_LEAN)) ** POWER * (n_holding >= MIN_TEXTS)


def _descend(
    counts: sparse.csr_array, parts: sparse.csr_array, scales: NDArray, labels: Floats, sees: Floats
) -> Floats:
    """[feature, fit] the weights of all fits at once, by Polak and Ribière's method."""
    weights, direction, earlier = (np.zeros_like(scales) for _ in range(3))
    logits, tiny = np.zeros_like(sees), 1e-30

    def dot(first: Floats, second: Floats) -> Floats:
        return np.einsum("ij,ij->j", first, second)

    for step in range(N_STEPS):
        for _ in range(2):  # Newton's steps on the intercept.
            fitted = expit(logits)
            slopes = (fitted * (1 - fitted) + 0.01) * sees
            logits -= dot(fitted - labels[:, None], sees) / (slopes.sum(axis=0) + tiny)
        errors = ((expit(logits) - labels[:, None]) * sees).astype(np.float32)
        gradient = scales * (parts.T @ (counts.T @ errors)) + PENALTY * weights
        memory = dot(gradient, gradient - earlier) / (dot(earlier, earlier) + tiny) if step else 0
        direction = np.maximum(memory, 0, dtype=np.float32) * direction - gradient
        earlier = gradient
        change = counts @ (parts @ (scales * direction))
        change -= dot(change, slopes) / (slopes.sum(axis=0) + tiny)
        curvature = dot(change * slopes, change) + PENALTY * dot(direction, direction)
        size = -dot(gradient, direction) / (curvature + tiny)
        weights += size.astype(np.float32) * direction
        logits += size * change
    return (weights * scales).astype(np.float64)


def _damped(counts: Floats) -> Floats:
    return 1 + np.log(counts)
