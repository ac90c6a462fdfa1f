"""Whether predictions are better than the mean of the labels, beyond chance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

FALSE_CLAIM_RATE = 0.001  # Of each of "better" and "worse", where neither is true.


@dataclass(frozen=True)
class Skill:
    """The RMSE of predictions that did not see their labels, beside that of the other labels' mean.

    Attributes:
        p_value: the chance of so large a gain, if the predictions were only as good as the mean.
    """

    rmse: float
    mean_rmse: float
    n_labels: int
    p_value: float

    @property
    def beats_mean(self) -> bool:
        """Whether the gain is beyond chance."""
        return self.p_value < FALSE_CLAIM_RATE

    def __str__(self) -> str:
        if self.beats_mean:
            finding = "The predictions are better than the mean"
        elif self.p_value > 1 - FALSE_CLAIM_RATE:
            finding = "The predictions are worse than the mean"
        else:
            finding = "Nothing shows that the predictions beat the mean"
        return (
            f"{finding}: on {self.n_labels:,} held-out labels their RMSE is {self.rmse:,.4g}, "
            f"against {self.mean_rmse:,.4g} for always predicting it."
        )


def skill(predictions: NDArray, labels: NDArray, groups: NDArray[np.integer]) -> Skill:
    """A paired t-test of squared errors, in which the rows of a group count as one observation.

    `groups` [row] numbers at least two groups from 0, such as the copies of each text.
    """
    sizes = np.bincount(groups)
    means, n_groups = np.bincount(groups, labels) / sizes, len(sizes)
    others_mean = ((means.sum() - means) / (n_groups - 1))[groups]
    ours, theirs = (
        np.bincount(groups, (g - labels) ** 2) / sizes for g in (predictions, others_mean)
    )
    # Each label also helps to predict the others, which can double the variance of the gain.
    gain, error = np.mean(theirs - ours), np.std(theirs - ours, ddof=1) * np.sqrt(2 / n_groups)
    p_value = stdtr(n_groups - 1, -gain / error) if error > 0 and n_groups > 2 else 0.5
    return Skill(
        float(ours.mean() ** 0.5), float(theirs.mean() ** 0.5), len(labels), float(p_value)
    )
