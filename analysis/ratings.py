"""Rating heads: from a user's and an item's classes to a score.

A head is a dict of arrays. Users and items are numbered, and −1 stands for an unknown one, which
gets the mean classes and no offset.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Head = dict[str, Any]

SIDES = ("user", "item")
N_ROUNDS = 40
START_PENALTIES = (10.0, 100.0)  # On a member's offset, and on a class's effect.
PENALTY_RANGE = (1e-2, 1e6)


class Ratings(NamedTuple):
    """[review] who gave which score to what."""

    users: Ints
    items: Ints
    scores: Floats


def with_unknown(classes: Floats) -> Floats:
    """[member + 1, class] with the mean as a last row, which −1 picks."""
    return np.vstack([classes, classes.mean(axis=0)])


def fit_offsets(ratings: Ratings, classes: tuple[Floats, Floats]) -> Head:
    """score = mean + the effects of the user's and the item's classes + an offset for each.

    It is a linear mixed model. Each side is solved exactly in turn, and its two penalties follow
    from the variances by MacKay's updates, so that no data are held out.
    """
    pairs = pd.DataFrame(ratings._asdict()).groupby(["users", "items"], as_index=False).mean()
    owners, scores = (
        (pairs["users"].to_numpy(), pairs["items"].to_numpy()),
        pairs["scores"].to_numpy(),
    )
    sides = [_Side(*pair) for pair in zip(owners, classes, strict=True)]
    residuals, mean = scores - scores.mean(), scores.mean()
    for _ in range(N_ROUNDS):
        for side in sides:
            residuals = side.solve(residuals)
        mean, residuals = mean + residuals.mean(), residuals - residuals.mean()
        freedom = len(scores) - sum(side.freedom.sum() for side in sides)
        for side in sides:
            side.tune(residuals @ residuals / max(freedom, 1))
    head: Head = {"mean": float(mean)}
    for name, side in zip(SIDES, sides, strict=True):
        head[f"{name}_classes"] = np.append(side.centred @ side.effects, 0)
        head[f"{name}_offset"] = np.append(side.offsets, 0)
    return head


def fit_linear(ratings: Ratings, classes: tuple[Floats, Floats]) -> Head:
    """TLCM-LR: least squares on the two vectors of class probabilities."""
    centred = [with_unknown(table) - table.mean(axis=0) for table in classes]
    features = np.hstack([centred[0][ratings.users], centred[1][ratings.items]])
    centre, mean = features.mean(axis=0), ratings.scores.mean()
    weights = np.linalg.lstsq(features - centre, ratings.scores - mean, rcond=1e-8)[0]
    parts = np.split(weights, [classes[0].shape[1]])
    effects = {f"{n}_classes": c @ w for n, c, w in zip(SIDES, centred, parts, strict=True)}
    return {"mean": float(mean - centre @ weights), **effects}


def parts(head: Head, users: Ints, items: Ints) -> pd.DataFrame:
    """The terms whose sum is a transparent head's prediction."""
    owners = dict(zip(SIDES, (users, items), strict=True))
    terms = {name: head[name][owners[name[:4]]] for name in head if name != "mean"}
    return pd.DataFrame({"mean": np.full(len(users), head["mean"]), **terms})


class _Side:
    """The class effects and offsets of the users, or of the items."""

    def __init__(self, owners: Ints, classes: Floats) -> None:
        self.owners, self.centred = owners, classes - classes.mean(axis=0)
        self.counts = np.bincount(owners, minlength=len(classes))
        self.offsets, self.effects = np.zeros(len(classes)), np.zeros(classes.shape[1])
        self.penalties, self.freedom = np.array(START_PENALTIES), np.zeros(2)

    def solve(self, residuals: Floats) -> Floats:
        """Refit this side to what the rest leaves unexplained. Returns the new residuals."""
        targets = residuals + self._totals()[self.owners]
        sums = np.bincount(self.owners, targets, len(self.counts))
        trust = self.counts / (self.counts + self.penalties[0])
        gram = (self.centred.T * (self.counts * (1 - trust))) @ self.centred
        inverse = np.linalg.inv(gram + self.penalties[1] * np.eye(len(gram)))
        self.effects = inverse @ (self.centred.T @ (sums * (1 - trust)))
        rest = sums - self.counts * (self.centred @ self.effects)
        self.offsets = rest / (self.counts + self.penalties[0])
        self.freedom = np.array([trust.sum(), (inverse * gram).sum()])
        return targets - self._totals()[self.owners]

    def tune(self, noise: float) -> None:
        """MacKay's update, with one imagined term at the starting penalty to steady small data."""
        squares = np.array([self.offsets @ self.offsets, self.effects @ self.effects])
        noise += 1e-12
        penalties = noise * (self.freedom + 1) / (squares + noise / np.array(START_PENALTIES))
        self.penalties = penalties.clip(*PENALTY_RANGE)

    def _totals(self) -> Floats:
        return self.offsets + self.centred @ self.effects
