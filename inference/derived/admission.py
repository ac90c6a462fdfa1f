"""What a site's own arrays must satisfy, before any of them is followed."""

import numpy as np

from opinionlab.inference.derived.graph import Node
from opinionlab.inference.derived.sites import Site
from opinionlab.inference.derived.values import MAX_NUMBERS, Underivable


def admit(site: Site) -> None:
    """Raise `Underivable`, with the end of a sentence about the site, unless it is in order."""
    if site.kind == "table":
        _require_prior(site)
        return
    _require_weights(site)
    if site.kind == "counts":
        _require_counts(site)
    if site.twin and isinstance(site.twin.arrays["value"], Node):
        raise Underivable("has an obs_mask over sampled values: pass data as obs")


def _require_prior(site: Site) -> None:
    if isinstance(prior := site.arrays["prior"], Node):
        raise Underivable("has a prior that depends on another site: give it constants")
    if not (np.isfinite(prior) & (prior >= 0)).all():
        raise Underivable(
            "needs a finite concentration: make it positive, or 0 for an entry that is ruled out"
        )
    if not prior.any(axis=-1).all():
        raise Underivable(
            "has a row whose concentrations are all 0: allow it some category, as by giving every "
            "label to a document that has none"
        )


def _require_weights(site: Site) -> None:
    mask, scale = site.arrays["mask"], site.arrays["scale"]
    if isinstance(mask, Node) and not site.is_observed:
        raise Underivable(
            "is a latent whose mask depends on another: declare it outside that mask, and mask "
            "only the sites that read it"
        )
    if isinstance(scale, Node):
        raise Underivable(
            "has a scale that depends on a latent: declare a site for each weight, and switch "
            "between them with handlers.mask"
        )
    if (shape := np.broadcast_shapes(mask.shape, scale.shape, site.shape)) != site.shape:
        raise Underivable(
            f"has the shape {site.shape}, but a mask or a scale that widens it to {shape}: "
            "declare it outside that handler"
        )
    weights = site.weights
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise Underivable("has a scale that is negative or not finite: mask those places")
    if site.kind == "density":
        return
    if (weights % 1).any():
        raise Underivable("has a scale with fractions: round it up, as with np.ceil(weights)")
    if weights.sum(dtype=float) - np.count_nonzero(weights) > MAX_NUMBERS:
        raise Underivable(
            f"has a scale that makes over {MAX_NUMBERS:,} copies: divide it, and round it up"
        )


def _require_counts(site: Site) -> None:
    if any(isinstance(site.arrays[name], Node) for name in ("value", "total", "mask")):
        raise Underivable(
            "has counts, a total_count or a mask that a latent moves: write a Categorical or a "
            "Bernoulli for each trial"
        )
    counts = site.counts
    totals = np.broadcast_to(site.arrays["total"], site.shape)[site.weights > 0]
    if (counts % 1).any() or (counts < 0).any() or (counts.sum(axis=1) != totals).any():
        raise Underivable(
            "needs whole counts that fit their total_count: round them, and pass the number of "
            "trials as total_count"
        )
