"""NumPyro's sample statements, each as a few arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from numpyro import distributions

from opinionlab.inference.derived.graph import Node
from opinionlab.inference.derived.values import Underivable

_CATEGORICAL = distributions.CategoricalProbs, distributions.CategoricalLogits
_BERNOULLI = distributions.BernoulliProbs, distributions.BernoulliLogits
_MULTINOMIAL = distributions.MultinomialProbs, distributions.MultinomialLogits
_BINOMIAL = distributions.BinomialProbs, distributions.BinomialLogits
TABLES, CHOICES = (distributions.Dirichlet, distributions.Beta), _CATEGORICAL + _BERNOULLI

OBSERVED, UNOBSERVED = "_observed", "_unobserved"  # What `obs_mask` adds to a site's name.
_WRAPPERS = (
    distributions.ExpandedDistribution,
    distributions.Independent,
    distributions.MaskedDistribution,
)


@dataclass(eq=False)
class Site:
    """A sample statement.

    Attributes:
        kind: "table" for a Dirichlet or a Beta; "choice" for a Categorical or a Bernoulli; "counts"
            for a Multinomial or a Binomial; and "density" for any other law, which is observed.
        shape: that of its batch, or of a table with its categories.
        key: of its value in the graph, unless it is observed.
        is_binary: whether it is the second of each pair above.
        arrays: a table's `prior`; else `mask`, `scale`, and `log_density` or `value` and `probs`.
            Counts also have their `total`.
        twin: for the latent part of a site with an `obs_mask`, the observed part.
    """

    name: str
    kind: str
    shape: tuple[int, ...]
    plates: tuple[str, ...]
    key: int | None
    is_binary: bool = False
    arrays: dict[str, Any] = field(default_factory=dict)
    twin: Site | None = None

    @property
    def is_observed(self) -> bool:
        """Whether the program gives its value."""
        return self.key is None

    @property
    def n_values(self) -> int:
        """How many categories it has."""
        return 2 if self.is_binary else self.arrays["probs"].shape[-1]

    @cached_property
    def weights(self) -> NDArray:
        """In its shape, how often each term counts: 0 for padding, which no latent unmasks."""
        mask = True if isinstance(self.arrays["mask"], Node) else self.arrays["mask"]
        return np.broadcast_to(np.where(mask, self.arrays["scale"], 0), self.shape)

    @property
    def counts(self) -> NDArray:
        """[place that is no padding, category] the value of a site of counts."""
        return np.broadcast_to(self.arrays["value"], (*self.shape, self.n_values))[self.weights > 0]

    def rank_of(self, name: str) -> int:
        """The axes of one of its arrays, once that is broadcast."""
        has_categories = {"probs": not self.is_binary, "value": self.kind == "counts"}
        return len(self.shape) + has_categories.get(name, False)


class Stacked(distributions.Distribution):
    """Takes a site of a scan, with all its steps, through the handlers around the scan."""

    def __init__(self, site: Site) -> None:
        self.site = site
        super().__init__(site.shape)


def sites_of(messages: Mapping[str, dict]) -> dict[str, Site]:
    """The sample statements of a NumPyro trace."""
    sites = {name: _site(each) for name, each in messages.items() if each["type"] == "sample"}
    for name in (name for name, each in messages.items() if each["type"] == "deterministic"):
        seen, unseen = sites.get(name + OBSERVED), sites.get(name + UNOBSERVED)
        if seen and unseen and seen.is_observed and seen.shape == unseen.shape:
            unseen.twin = seen
    return sites


def _site(message: dict) -> Site:
    law, mask = unwrapped(message["fn"])
    site = law.site if isinstance(law, Stacked) else _unweighted(message, law)
    site.name = message["name"]
    if site.kind != "table":
        scale = 1 if message["scale"] is None else message["scale"]
        scale = jnp.reshape(scale, jnp.shape(scale) + (1,) * n_gathered(message["fn"]))
        site.arrays["mask"] = site.arrays.get("mask", True) & mask
        site.arrays["scale"] = site.arrays.get("scale", 1) * scale
    elif mask is not True or message["scale"] is not None:
        raise Underivable(
            f"The site {site.name!r} is a table with a mask or a scale: declare it outside them."
        )
    return site


def _unweighted(message: dict, law: Any) -> Site:
    value = message["value"]
    plates = tuple(plate.name for plate in sorted(message["cond_indep_stack"], key=lambda p: p.dim))
    site = Site(message["name"], "density", (), plates, message.get("key"))
    site.is_binary = type(law) in (distributions.Beta, *_BERNOULLI, *_BINOMIAL)
    if not site.is_observed and not law.is_discrete:
        priors = (law.concentration0, law.concentration1) if site.is_binary else None
        prior = jnp.stack(jnp.broadcast_arrays(*priors), -1) if priors else law.concentration
        site.kind, site.shape = "table", value.shape + (2,) * site.is_binary
        site.arrays = {"prior": prior}
        return site
    site.shape = jnp.broadcast_shapes(jnp.shape(value), message["fn"].shape())
    site.shape = site.shape[: len(site.shape) - len(law.event_shape)]
    if type(law) in CHOICES:
        site.kind, site.arrays = "choice", {"value": value, "probs": law.probs}
    elif type(law) in _MULTINOMIAL + _BINOMIAL:
        if site.is_binary:
            value = jnp.stack(jnp.broadcast_arrays(law.total_count - value, value), -1)
        site.kind = "counts"
        site.arrays = {"value": value, "probs": law.probs, "total": law.total_count}
    else:
        is_possible = True if law.event_shape else law.support(value)
        site.arrays = {"log_density": jnp.where(is_possible, law.log_prob(value), -jnp.inf)}
    if type(law) in (distributions.BernoulliLogits, distributions.BinomialLogits):
        logits = jnp.asarray(law.logits)[..., None] * np.array([-1, 1])  # 1 − p may round to 0.
        site.is_binary, site.arrays["probs"] = False, jax.nn.sigmoid(logits)
    return site


def n_gathered(law: Any) -> int:
    """How many axes of the batch `to_event` has taken."""
    inner = law
    while isinstance(inner, _WRAPPERS):  # Not `unwrapped`: the masks may belong to a finished map.
        inner = inner.base_dist
    return len(law.event_shape) - len(inner.event_shape)


def unwrapped(law: Any) -> tuple[Any, Any]:
    """The law of one value, and the mask over those values, which is True for none."""
    mask: Any = True
    while isinstance(law, _WRAPPERS):
        if isinstance(law, distributions.MaskedDistribution):
            mask = law._mask if mask is True else mask & law._mask
        elif isinstance(law, distributions.Independent) and mask is not True:
            mask = jnp.reshape(mask, jnp.shape(mask) + (1,) * law.reinterpreted_batch_ndims)
        law = law.base_dist
    return law, mask
