"""Ridge regression on tf-idf: the simple model that a topic model's scores are set beside."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from opinionlab.corpus.grammar import grammar_of
from opinionlab.corpus.language import language_of
from opinionlab.corpus.pipeline import duplicate_texts
from opinionlab.estimators.topics.watched import HeldOut
from opinionlab.estimators.topics.wording import N_FOLDS
from opinionlab.inference.threads import threads

ALPHAS = (0.3, 1, 3)
ENOUGH_TEXTS = 800  # Folds are held out until so many texts have been scored.
MAX_TEXTS = 30_000  # Past so many labels, ridge takes longer than the fit that it is set beside.


def ridge_predictions(train: pd.DataFrame, test: pd.DataFrame, longest: int) -> np.ndarray:
    """With n-grams up to `longest`, and its alpha chosen by cross-validation."""
    old, new = _strings(train["text"]), _strings(test["text"])
    words = _vectoriser(old, longest)
    search = GridSearchCV(Ridge(), {"alpha": ALPHAS}, scoring="neg_mean_squared_error")
    return search.fit(words.fit_transform(old), train["score"]).predict(words.transform(new))


@threads(1)
def beside_ridge(table: pd.DataFrame, held_out: HeldOut) -> pd.DataFrame:
    """The `score` of some texts, and its held-out predictions by the `model` and by `ridge`.

    Ridge has words and pairs, four fifths of the labels, and the alpha that is best on these texts.
    It is left out where there are too many labels, or too few.
    """
    scores, rows = table["score"].to_numpy(), held_out.rows
    found = pd.DataFrame({"score": scores[rows], "model": held_out.predictions}, rows)
    labelled = np.flatnonzero(~np.isnan(scores))
    if len(labelled) > MAX_TEXTS:
        return found
    texts = table["text"].iloc[labelled]
    folds, strings = duplicate_texts(texts) % N_FOLDS, _strings(texts)
    words, scores = _vectoriser(strings, 2), scores[labelled]
    if len(set(folds)) < N_FOLDS or not any(map(words.build_analyzer(), strings)):
        return found
    features, is_watched = words.fit_transform(strings), np.isin(labelled, rows)
    guesses, is_done = np.zeros((len(ALPHAS), len(scores))), np.zeros(len(scores), bool)
    for fold in range(N_FOLDS):
        if is_done.sum() < ENOUGH_TEXTS:
            for own, alpha in zip(guesses, ALPHAS, strict=True):
                ridge = Ridge(alpha).fit(features[folds != fold], scores[folds != fold])
                own[folds == fold] = ridge.predict(features[folds == fold])
            is_done |= (folds == fold) & is_watched
    guesses = guesses[:, is_done].clip(scores.min(), scores.max())
    best = guesses[np.square(guesses - scores[is_done]).sum(axis=1).argmin()]
    return found.loc[labelled[is_done]].assign(ridge=best)


def _strings(texts: Iterable[Any]) -> list[str]:
    return [text if isinstance(text, str) else " ".join(text) for text in texts]


def _vectoriser(texts: list[str], longest: int) -> TfidfVectorizer:
    """Without spaces a word is about two characters, so those get n-grams one longer."""
    if grammar_of(language_of("auto", texts)).is_unspaced:
        return TfidfVectorizer(sublinear_tf=True, analyzer="char", ngram_range=(1, longest + 1))
    return TfidfVectorizer(sublinear_tf=True, ngram_range=(1, longest))
