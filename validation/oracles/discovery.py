"""Which sites a program has, and the refusal of those that the oracles cannot answer for."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from opinionlab.validation.oracles import densities
from opinionlab.validation.oracles.families import PRIORS
from opinionlab.validation.oracles.layout import Ints
from opinionlab.validation.oracles.parameters import Parameters
from opinionlab.validation.oracles.sites import (
    OBSERVED,
    UNOBSERVED,
    Program,
    Site,
    UnsupportedProgram,
    is_traced,
    partly_observed,
    run,
    stacked,
)
from opinionlab.validation.oracles.states import Latent, States


class Discovery(NamedTuple):
    """A program's sites.

    Attributes:
        observed: the data, by site.
        aliases: for the unobserved half of a site with an `obs_mask`, the name of the whole.
    """

    states: States
    params: Parameters
    observed: dict[str, NDArray]
    aliases: dict[str, str]


def discover(program: Program) -> Discovery:
    """Run the program once, with values that only stand for the unobserved ones."""
    found = []

    def read(zero: jax.Array) -> None:
        sites = run(program, lambda site: _stand_in(site, zero))
        with jax.ensure_compile_time_eval():
            found.append(_sorted_out(sites))

    with jax.enable_x64():
        jax.eval_shape(read, 0)
    return found[0]


def concentrations_and_rates(steps: Sequence[Site]) -> list:
    """Both parts of a continuous site's prior, in the shape in which the site is held."""
    family = PRIORS[type(steps[0].law)]
    shape = steps[0].value_shape + (2,) * family.is_pair
    parts = zip(*(family.prior(site.law) for site in steps), strict=True)
    return [stacked(steps, part, shape) for part in parts]


def _stand_in(site: Site, zero: jax.Array) -> jax.Array:
    if site.is_observed:
        is_known = not any(map(is_traced, (site.value, site.mask)))
        fits = site.law.support(site.value) if is_known and np.size(site.value) else True
        if not is_traced(fits) and is_known and not np.all(fits | ~np.asarray(site.mask)):
            raise UnsupportedProgram(
                f"The data at {site.name!r} lie outside its support: count categories from 0, "
                "give counts their total_count, and put NaN and padding under a mask."
            )
        return site.value
    if reason := _objection(site):
        raise UnsupportedProgram(f"The site {site.name!r} {reason}.")
    return jnp.broadcast_to(zero + 0.5 if type(site.law) in PRIORS else zero, site.value_shape)


def _objection(site: Site) -> str | None:
    is_moved = is_traced(site.mask) or is_traced(site.scale)
    if site.value is not None:
        return "is substituted but not observed: use numpyro.handlers.condition"
    if type(site.law) in densities.CATEGORICAL + densities.BERNOULLI:
        return (
            "has a mask or a scale that depends on a sampled value: leave that out, and where the "
            "site does not exist choose probs that are certain of 0, with jnp.where"
            if is_moved
            else None
        )
    if site.name.endswith(UNOBSERVED):
        return "holds missing data that are no categories: use handlers.mask in place of obs_mask"
    if type(site.law) not in PRIORS:
        *others, last = (law.__name__ for law in PRIORS)
        return (
            f"is a {type(site.law).__name__}, and only Categorical, Bernoulli, "
            f"{', '.join(others)} and {last} may be unobserved: write it as one of them, or test "
            "the whole sampler with check_sampler"
        )
    if is_moved or not np.all(site.mask) or np.any(site.scale != 1):
        return "is masked or scaled, and so has no prior: sample it outside the mask and the scale"
    return None


def _sorted_out(sites: dict[str, list[Site]]) -> Discovery:
    stems = [stem for stem in partly_observed(sites) if sites[stem + OBSERVED][0].is_observed]
    aliases = {stem + UNOBSERVED: stem for stem in stems}
    latents, families, priors, observed = {}, {}, {}, {}
    for name, steps in sites.items():
        first = steps[0]
        if first.is_observed:
            data = stacked(steps, (site.value for site in steps), first.value_shape)
            if not is_traced(data) and data.size:
                observed[name] = data
        elif family := PRIORS.get(type(first.law)):
            families[name], (a, b) = family, concentrations_and_rates(steps)
            priors[name] = np.full(a.shape, np.nan) if is_traced(a) or is_traced(b) else a
        else:
            weights = stacked(steps, (site.mask * site.scale for site in steps), first.shape)
            labels = _labels(sites[aliases[name] + OBSERVED]) if name in aliases else np.array(-1)
            n_values = int(getattr(first.law.support, "upper_bound", 1)) + 1
            latents[aliases.get(name, name)] = Latent(n_values, first.plates, weights, labels)
    return Discovery(States(latents), Parameters(families, priors), observed, aliases)


def _labels(steps: Sequence[Site]) -> Ints:
    if any(is_traced(site.value) for site in steps):
        raise UnsupportedProgram(
            f"The data at {steps[0].name!r} depend on a sampled value: give obs_mask plain data."
        )
    labels = (np.where(site.mask, np.asarray(site.value, float), -1) for site in steps)
    return stacked(steps, labels, steps[0].shape).astype(int)
