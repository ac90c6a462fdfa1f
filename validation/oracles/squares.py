"""The part of a log density that is no product of powers: − Σ weight · λ · (offset + slopes · μ)².

A Poisson or an Exponential term has an offset of 1 and no slopes. A Normal term's λ is its
precision, or 1 where the variance is known.
"""

from typing import NamedTuple

import numpy as np

from opinionlab.validation.oracles.layout import Bools, Floats
from opinionlab.validation.oracles.sites import UnsupportedProgram

SPREADS = (0.7, 0.3, 0.1, 0.01, 0.001)  # For `Centre.around`, one for each trial of a check.
LEAST_SINGULAR_VALUE = 1e-6  # With columns of unit length. Below it, rounding could reach 1e-9.


class Minimum(NamedTuple):
    """The sum at the means that make it least, which no rate moves.

    Attributes:
        means: [..., mean].
        is_determined: [..., mean] whether no other value of it does as well.
        exposures: [..., rate] what multiplies each rate there.
        constant: [...] what multiplies none.
        n_means: [..., rate] how many means have this rate as a factor of their precision.
        log_volume: [...] log ∫ exp(least sum − sum) dμ where every rate is 1.
    """

    means: Floats
    is_determined: Bools
    exposures: Floats
    constant: Floats
    n_means: Floats
    log_volume: Floats


class Centre(NamedTuple):
    """Rates and means that suit all the data alike, and [mean] how far the data spread.

    Far from there every latent is certain, and no mistake in its law could show.
    """

    rates: Floats
    means: Floats
    scales: Floats

    def around(self, spread: float, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Random rates and means, at about this share of their own sizes from here."""
        rates = self.rates * np.exp(spread * rng.normal(size=len(self.rates)))
        return rates, self.means + spread * self.scales * rng.normal(size=len(self.means))


class Squares(NamedTuple):
    """Such terms. Each field may have leading axes, such as one over states.

    Attributes:
        weights, offsets: [..., term].
        owners: [..., term, rate] 1 at the term's rate, if it has one.
        slopes: [..., term, mean].
    """

    weights: Floats
    offsets: Floats
    owners: Floats
    slopes: Floats

    def pooled(self, weights: Floats) -> Squares:
        """The terms of all states as those of one, each with its [state, term] weight."""
        return Squares(*map(np.concatenate, self._replace(weights=self.weights * weights)))

    def where(self, is_kept: Bools) -> Squares:
        """These terms, with zeros for those that are not [..., term] kept."""
        weights, offsets = (np.where(is_kept, part, 0) for part in self[:2])
        return Squares(weights, offsets, *(np.where(is_kept[..., None], p, 0) for p in self[2:]))

    def undefined(self) -> Floats:
        """[...] NaN where a weight is negative or a number is not finite, and 0 elsewhere."""
        is_sound = (self.weights >= 0) & np.isfinite(self.weights + self.offsets)
        return np.where((is_sound & np.isfinite(self.slopes).all(axis=-1)).all(axis=-1), 0, np.nan)

    def residuals(self, means: Floats) -> Floats:
        """[..., term] offset + slopes · μ."""
        return self.offsets + (self.slopes @ means[..., None])[..., 0]

    def precisions(self, rates: Floats) -> Floats:
        """[..., term] weight · λ."""
        return self.weights * (self.owners @ rates + 1 - self.owners.sum(axis=-1))

    def by_rate(self, squared: Floats) -> Floats:
        """[..., rate] what multiplies each rate, given [..., term] the squared residuals."""
        return np.einsum("...t,...tr->...r", self.weights * squared, self.owners)

    def centre(self, powers: Floats) -> Centre:
        """Where these [term] terms put the parameters, given [rate] each rate's power."""
        means = self._replace(owners=0 * self.owners).minimum().means
        squared, pulls = self.residuals(means) ** 2, self.weights[:, None] * self.slopes**2
        with np.errstate(all="ignore"):
            scales = np.sqrt((self.weights * squared) @ (pulls > 0) / pulls.sum(axis=0))
            rates = powers / self.by_rate(squared)
        rates, scales = (np.where((x > 0) & np.isfinite(x), x, 1) for x in (rates, scales))
        return Centre(rates, means, scales)

    def minimum(self) -> Minimum:
        """Weighted least squares."""
        n_means = self._means_by_rate()
        roots = np.sqrt(2 * self.weights)
        design = roots[..., None] * self.slopes
        lengths = np.linalg.norm(design, axis=-2)
        lengths[lengths == 0] = 1
        left, singular, right = np.linalg.svd(design / lengths[..., None, :], full_matrices=False)
        is_kept = singular > LEAST_SINGULAR_VALUE
        singular = np.where(is_kept, singular, 1)
        along = np.einsum("...t,...tk->...k", roots * self.offsets, left) * is_kept / singular
        means = -np.einsum("...k,...km->...m", along, right) / lengths
        squared = self.residuals(means) ** 2
        return Minimum(
            means,
            np.einsum("...k,...km->...m", is_kept, right**2) > 1 - 1e-9,
            self.by_rate(squared),
            (self.weights * squared * (1 - self.owners.sum(axis=-1))).sum(axis=-1),
            n_means,
            np.log(np.sqrt(2 * np.pi) / lengths).sum(axis=-1) - np.log(singular).sum(axis=-1),
        )

    def _means_by_rate(self) -> Floats:
        touched = (self.slopes != 0) & (self.weights > 0)[..., None]
        owned = np.swapaxes(self.owners, -1, -2) @ touched  # [..., rate, mean]
        if ((owned > 0) & (owned != touched.sum(axis=-2)[..., None, :])).any():
            raise UnsupportedProgram(
                "A Normal mean has terms whose variances are not multiples of one and the same "
                "sampled value, so no closed form exists. Give each mean data of one variance, and "
                "write its prior as Normal(m, jnp.sqrt(variance / k)); or use check_sampler or "
                "check_variational, which take the program as it is."
            )
        return (owned > 0).sum(axis=-1)
