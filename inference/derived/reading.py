"""From a program's sites to its structure."""

import re
from collections import Counter
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from opinionlab.inference.derived.factors import factor_of, merged
from opinionlab.inference.derived.layout import Layout
from opinionlab.inference.derived.structure import (
    Latent,
    Structure,
)
from opinionlab.inference.derived.terms import terms_of
from opinionlab.inference.derived.tracing import Node, Site, named_arrays, trace
from opinionlab.inference.derived.values import Underivable


def read(program: Callable[[], Any]) -> Structure:
    """The structure of a program that needs no arguments. Raise `Underivable` if it has none."""
    sites = {site.name: site for site in trace(program)}
    tables: list[Any] = [site for site in sites.values() if site.kind == "table"]
    terms = []
    for site in sites.values():
        try:
            if site.kind == "table":
                _require_prior(site.arrays["prior"])
            elif found := terms_of(sites, tables, site):
                terms.append(found)
        except Underivable as reason:
            raise Underivable(f"The site {site.name!r} {reason}.") from None
    latents, layout = _latents(list(sites.values())), Layout(tables, terms)
    names = named_arrays(program)
    factors = merged([factor_of(each, latents, layout, names) for each in terms])
    arrays = layout.prior, layout.row_of, layout.is_fixed
    constant = sum(each.constant for each in terms)
    return Structure(layout.sites, tuple(latents.values()), factors, *arrays, constant)


def _require_prior(prior: Any) -> None:
    if isinstance(prior, Node):
        raise Underivable("has a prior that depends on another site: give it constants")
    if not (np.isfinite(prior) & (prior > 0)).all():
        raise Underivable("needs a positive, finite concentration")


def _latents(sites: list[Site]) -> dict[str, Latent]:
    own = [site for site in sites if site.kind == "choice" and not site.is_observed]
    stems = [re.sub(r"[\W_]*\d+\W*", "", site.name) for site in own]
    kinds = Counter((stem, site.n_values) for stem, site in zip(stems, own, strict=True))
    latents, first = {}, 0
    for stem, site in zip(stems, own, strict=True):
        family = stem if stem and kinds[stem, site.n_values] == stems.count(stem) > 1 else site.name
        latents[site.name] = Latent(
            site.name, family, site.shape, site.plates, site.n_values, first
        )
        first += prod(site.shape)
    return latents
