"""Means and shares of groups of texts, with confidence intervals. Copies are one observation."""

from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]

POOLED_TEXTS = 20  # A group's variance is shrunk to everybody's, as if by so many more texts.
MIN_TEXTS = 3


def require_level(level: float) -> float:
    """`level`, if it is the probability of an interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return level


def tail(level: float) -> float:
    """The quantile at which an interval of this level ends."""
    return (1 + require_level(level)) / 2


def bounded(name: str, estimate: Floats, reach: Floats) -> dict[str, Floats]:
    """The three columns of an estimate and its interval."""
    return {name: estimate, f"{name}_lower": estimate - reach, f"{name}_upper": estimate + reach}


class Groups(NamedTuple):
    """[text] the number of each text's group, and one number for its copies in that group."""

    numbers: Ints
    copies: Ints
    n_groups: int

    def sums(self, values: NDArray) -> Floats:
        """[group] of [text] values."""
        return np.bincount(self.numbers, values, self.n_groups)

    def sizes(self, counted: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """[group] the counted texts, NaN for none, and the sum of their numbers of copies.

        The first squared, over the second, is how many independent texts they are worth.
        """
        n_texts = self.sums(counted)
        repeats = self.sums(np.bincount(self.copies, counted)[self.copies] * counted)
        return np.where(n_texts > 0, n_texts, np.nan), repeats

    def shares(
        self, name: str, holds: NDArray, counted: NDArray, level: float
    ) -> dict[str, Floats]:
        """The share of the counted texts for which something holds, with Wilson's interval."""
        n_texts, repeats = self.sizes(counted)
        share, widening = self.sums(holds & counted) / n_texts, ndtri(tail(level)) ** 2
        widening = widening * repeats / n_texts**2
        centre = (share + widening / 2) / (1 + widening)
        reach = np.sqrt(widening * share * (1 - share) + widening**2 / 4) / (1 + widening)
        return bounded(name, centre, reach) | {name: share}

    def means(self, scores: Floats, ends: tuple[float, float], level: float) -> dict[str, Floats]:
        """Each group's mean `score`, and its `difference` from the other groups'. NaN is no score.

        The intervals are Student's and Welch's, and `p_value` is that of no difference.
        """
        counted = ~np.isnan(scores)
        (n_texts, repeats), n_all = self.sizes(counted), int(counted.sum())
        centre = scores[counted].mean() if n_all else np.nan
        gaps = np.where(counted, scores - centre, 0)
        is_enough = n_all**2 >= MIN_TEXTS * repeats.sum() > 0
        pooled = gaps @ gaps / (n_all - 1) if is_enough else np.nan

        def summary(size: Floats, copies: Floats, sums: Floats, squares: Floats) -> list[Floats]:
            """The mean less the centre, its variance, and the degrees of freedom."""
            worth, borrowed = size**2 / copies.clip(1), np.minimum(n_all - size, POOLED_TEXTS)
            freedom = np.maximum(worth - 1 + borrowed, 1)
            squares = (squares - sums**2 / size).clip(0)
            return [
                sums / size,
                (squares * worth / size + borrowed * pooled) / freedom / worth,
                freedom,
            ]

        parts = repeats, self.sums(gaps), self.sums(gaps**2)
        n_others = np.where(n_texts < n_all, n_all - n_texts, np.nan)
        own, others = summary(n_texts, *parts), summary(n_others, *(p.sum() - p for p in parts))
        found = bounded("score", centre + own[0], stdtrit(own[2], tail(level)) * own[1] ** 0.5)
        found = {name: values.clip(*ends) for name, values in found.items()}

        difference, error = own[0] - others[0], np.sqrt(own[1] + others[1]).clip(1e-12)
        freedom = error**4 / (own[1] ** 2 / own[2] + others[1] ** 2 / others[2]).clip(1e-48)
        found |= bounded("difference", difference, stdtrit(freedom, tail(level)) * error)
        return found | {"p_value": 2 * stdtr(freedom, -np.abs(difference) / error)}


def grouped(numbers: Ints, copies: Ints) -> Groups:
    """From [text] the groups' numbers, and one number for the copies of a text anywhere."""
    within = pd.factorize(numbers.astype(np.int64) * len(copies) + copies)[0]
    return Groups(numbers, within, int(numbers.max()) + 1)
