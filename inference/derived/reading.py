"""From a program's sites to its structure."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from opinionlab.inference.derived.admission import admit
from opinionlab.inference.derived.factors import factor_of, merged
from opinionlab.inference.derived.indices import Sources
from opinionlab.inference.derived.layout import Layout
from opinionlab.inference.derived.sites import Site
from opinionlab.inference.derived.structure import UNSEEN, Ints, Latent, Structure, without_number
from opinionlab.inference.derived.terms import log_coefficient, terms_of
from opinionlab.inference.derived.tracing import named_arrays, trace
from opinionlab.inference.derived.values import Underivable


class Read(NamedTuple):
    """A program that has been read. A structure with a part of the data has no `program`."""

    structure: Structure
    program: Callable[[], Any] | None = None


def read(program: Callable[[], Any]) -> Structure:
    """The structure of a program that needs no arguments. Raise `Underivable` if it has none."""
    sites, carries = trace(program)
    sources: Sources = {site.key: site for site in sites if site.key is not None}
    sources |= {carry.key: carry for carry in carries}
    for site in sites:
        with _about(site):
            admit(site)
    tables: list[Any] = [site for site in sites if site.kind == "table"]
    terms = []
    for site in (site for site in sites if site.kind != "table"):
        with _about(site):
            terms += terms_of(sources, tables, site)
    latents, layout = _latents(sites), Layout(tables, terms)
    names = {site.twin.name: latents[site.name].observed for site in sites if site.twin}
    names |= named_arrays(program)
    factors = merged([factor_of(each, latents, layout, names) for each in terms])
    arrays = layout.prior, layout.row_of, layout.is_fixed
    constant = sum(each.constant for each in terms)
    constant += sum(log_coefficient(site) for site in sites if site.kind == "counts")
    return Structure(layout.sites, tuple(latents.values()), factors, *arrays, constant)


@contextmanager
def _about(site: Site) -> Iterator[None]:
    """Makes a reason into a sentence about this site."""
    try:
        yield
    except Underivable as reason:
        raise Underivable(f"The site {site.name!r} {reason}.") from None


def _latents(sites: list[Site]) -> dict[str, Latent]:
    own = [site for site in sites if site.kind == "choice" and not site.is_observed]
    stems = [without_number(site.name) for site in own]
    kinds = Counter((stem, site.n_values) for stem, site in zip(stems, own, strict=True))
    latents, first = {}, 0
    for stem, site in zip(stems, own, strict=True):
        family = stem if stem and kinds[stem, site.n_values] == stems.count(stem) > 1 else site.name
        exists = np.asarray(site.weights > 0)
        positions = slice(first, first := first + int(exists.sum()))
        latents[site.name] = Latent(
            site.name, family, site.plates, site.n_values, positions, exists, _observed(site)
        )
    return latents


def _observed(site: Site) -> Ints:
    if not site.twin:
        return np.broadcast_to(UNSEEN, site.shape)
    values = np.asarray(site.twin.arrays["value"], float)
    return np.where(site.twin.weights > 0, values, UNSEEN).astype(int)
