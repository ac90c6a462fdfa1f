"""What keeps a program's density from the conjugate form, worded with what to change."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from opinionlab.validation.oracles import powers
from opinionlab.validation.oracles.families import MEAN, RATE, TABLE, Family, Term
from opinionlab.validation.oracles.layout import Floats
from opinionlab.validation.oracles.parameters import Parameters
from opinionlab.validation.oracles.sites import UnsupportedProgram

Faults = dict[str, Any]  # For each reason to refuse, whether it holds.

ROUNDING = 1e-9  # Of a power that automatic differentiation has read.
NO_STATE = (
    "The program gives its data probability zero: allow each datum a value of its latents under "
    "which its probs and concentrations are not 0."
)
LAST_RESORT = "Or test the whole sampler with check_sampler, which needs no conjugacy."
_PROBS = "be probabilities", "sum to 1"
_USES = {
    TABLE: "Pass rows unchanged as probs=, not as logits=, and choose among them by an index or "
    "jnp.where; give any mixture its own discrete site; and "
    "put a constraint, an order or a floor into the concentrations or on the latents.",
    RATE: "A Gamma value may be, times a constant, the rate of a Poisson or an Exponential site or "
    "the precision of a Normal one, and an InverseGamma value its variance.",
    MEAN: "Normal values may enter only the loc of a Normal site, linearly; for several dimensions "
    "write Normal(loc, scale).to_event(1).",
}


def flaws_of(
    families: Mapping[str, Family],
    terms: Iterable[tuple[str, Term]],
    priors: Mapping[str, list[powers.Value]],
) -> Faults:
    """The faults of the terms by site, whose parts are `powers.Value`s, and of the priors."""
    faults: Faults = OrderedDict()  # JAX would sort a plain dict, and the first flaw is the cause.
    for name, prior in priors.items():
        faults |= _of_prior(name, families[name], *prior)
    for name, term in terms:
        for operation, sites, when in _of_term(families, term):
            uses = dict.fromkeys(_USES[families[site].role] for site in sorted(sites))
            reason = (
                f"The density of {name!r} is not conjugate to "
                f"{' and '.join(map(repr, sorted(sites)))}, because of {operation}. "
                f"{' '.join(uses)} {LAST_RESORT}"
            )
            faults[reason] = faults.get(reason, False) | when
    return faults


def improper_probs(
    families: Mapping[str, Family], found: Iterable[tuple[str, list[powers.Value]]]
) -> tuple[Faults, Faults]:
    """The faults of each site's `improprieties`. A rate has no bound, so it is no probability."""
    both: tuple[Faults, Faults] = {}, {}
    for name, values in found:
        for faults, value, wanted in zip(both, values, _PROBS, strict=True):
            reason = (
                f"The probs of {name!r} must {wanted}: normalise fixed ones, and pass a Beta "
                "site, or whole rows of a Dirichlet site."
            )
            is_unbounded = any(families[site].role is not TABLE for site in value.sites)
            faults[reason] = faults.get(reason, False) | value.array | is_unbounded
    return both


def not_one_rate(name: str) -> str:
    """The reason to refuse an exposure that is another product of powers of the rates."""
    return (
        f"The density of {name!r} is not conjugate: it has a product of sampled values, or the "
        f"wrong power of one. {_USES[RATE]} A Normal's scale is then 1 / jnp.sqrt(precision) or "
        f"jnp.sqrt(variance). {LAST_RESORT}"
    )


def refuse(faults: Faults) -> None:
    """Raise the first reason that holds, in any of the states that were evaluated."""
    for reason, holds in faults.items():
        if np.any(holds):
            raise UnsupportedProgram(reason)


def require_integrable(params: Parameters, counts: Floats, log_densities: Floats) -> None:
    """Refuse a density that is NaN or infinite, or that has a negative power of an entry."""
    if not (np.all(log_densities < np.inf) and np.isfinite(counts).all()):
        raise UnsupportedProgram(
            "The density is undefined in some state. Look for an index past the end of a site, "
            "and count from 0; for NaN among the constants, even under a mask, and put 0 there; "
            "for a scale or a rate that is not positive; or for 0 × ∞."
        )
    for name, table in params.held.split(counts).items():
        if (table < -ROUNDING).any():
            raise UnsupportedProgram(
                f"The density has a negative power of an entry of {name!r}: lower its "
                "concentration instead."
            )


def _of_prior(name: str, family: Family, concentration: powers.Value, rate: powers.Value) -> Faults:
    if others := concentration.sites | rate.sites:
        raise UnsupportedProgram(
            f"The prior of {name!r} depends on the continuous site {min(others)!r}, so the two "
            f"cannot be integrated out: fix it, or let a discrete site choose it. {LAST_RESORT}"
        )
    a, b = concentration.array, rate.array
    if family.role is TABLE:
        wanted = "finite and not negative, with a positive entry in each row"
        is_proper = (a >= 0).all() & (a.sum(axis=-1) > 0).all()
    else:
        wanted, is_proper = "finite and positive", (family.role is MEAN) | ((a > 0) & (b > 0)).all()
    return {f"The prior of {name!r} must be {wanted}.": ~(is_proper & jnp.isfinite(a * b).all())}


def _of_term(families: Mapping[str, Family], term: Term) -> Iterator[powers.Flaw]:
    parts = (
        (term.logs, powers.LOG, {TABLE, RATE}, "a log density that lacks the logarithm"),
        (term.exposure, powers.POWER, {RATE}, "a logarithm in a rate or a scale"),
        (term.residual, powers.LOG, {MEAN}, "a loc that is not linear"),
    )
    for value, form, roles, otherwise in parts:
        if value is None:
            continue
        yield from value.flaws.values()
        if misplaced := frozenset(s for s in value.sites if families[s].role not in roles):
            yield powers.Flaw("the place where it is used", misplaced)
        elif value.form not in (form, powers.CONSTANT):
            yield powers.Flaw(otherwise, value.sites)
