"""A program's log density as a function of flat parameters and a flat state."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal
from scipy import sparse

from opinionlab.analysis.verdict import SINGLE_PRECISION_TOLERANCE, TOLERANCE
from opinionlab.validation.oracles import densities, powers
from opinionlab.validation.oracles.discovery import concentrations_and_rates, discover
from opinionlab.validation.oracles.families import LIKELIHOODS, MEAN, Term
from opinionlab.validation.oracles.flaws import (
    ROUNDING,
    Faults,
    flaws_of,
    improper_probs,
    not_one_rate,
)
from opinionlab.validation.oracles.reach import Marked, reach
from opinionlab.validation.oracles.sites import Program, Site, UnsupportedProgram, run
from opinionlab.validation.oracles.squares import Squares

IMPOSSIBLE = -1e300  # Some libraries clip log 0 to the most negative float.
MAX_BATCH = 1024  # States in one compiled call.
NUMBERS_PER_BATCH = 2**23  # Intermediate numbers in one.


class Density(NamedTuple):
    """A program at one state and one value of the parameters.

    Attributes:
        logs: [term] one for each sampled value but the tables and rates.
        exposures, residuals: [square] with `logs`, the parts of a `Term`.
        concentrations, prior_rates: [entry] the priors of the tables and rates.
        flaws: what puts the program outside the supported class. To be read at the plain probe,
            where no power underflows.
        improper: `probs` that do not sum to 1. To be read at the random probe: a sum of
            products of powers that is 1 there is 1 everywhere.
    """

    logs: Any
    exposures: Any
    residuals: Any
    concentrations: Any
    prior_rates: Any
    flaws: Faults
    improper: Faults


class Declaration:
    """The sites of a program, and its log density as a function that JAX can transform.

    Attributes:
        states, params, observed: as `discover` finds them.
        n_terms: the number of terms in the log density.
        is_prior: [term] whether it is the prior of a mean.
        squared: [square] the terms that have an exposure.
        batch_size: how many states to evaluate at once.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.states, self.params, self.observed, self._aliases = discover(program)
        inputs = [jax.ShapeDtypeStruct(shape, float) for shape in self.params.shapes.values()]
        inputs += [jax.ShapeDtypeStruct(shape, int) for shape in self.states.shapes.values()]
        self._names: list[str] = []
        with jax.enable_x64():
            jaxpr, outputs = jax.make_jaxpr(self._score, return_shape=True)(*inputs)
        self._jaxpr, self._outputs = jaxpr, jax.tree.structure(outputs)
        sizes = [term.logs.size for term in outputs[0]]
        names = np.repeat(self._names, sizes)
        self.n_terms, self.is_prior = len(names), np.isin(names, list(self.params.shapes))
        self.squared = np.flatnonzero(
            np.repeat([t.exposure is not None for t in outputs[0]], sizes)
        )
        self._square_names = names[self.squared]
        self._is_single = _has_single_constants(jaxpr) or self._has_promoted_constants(inputs)
        numbers = sum(prod(getattr(v.aval, "shape", ())) for e in jaxpr.eqns for v in e.outvars)
        numbers *= 1 + len(self.params.rates) + len(self.params.means)
        self.batch_size = int(np.clip(NUMBERS_PER_BATCH // (numbers + 1), 1, MAX_BATCH))
        self._require_idle_padding()

    def tolerance(self, *answers: Any) -> float:
        """1e-9, unless the program's constants or some of these arrays are in single precision."""
        dtypes = {getattr(array, "dtype", None) for array in jax.tree.leaves(answers)}
        is_single = self._is_single or np.dtype(np.float32) in dtypes
        return SINGLE_PRECISION_TOLERANCE if is_single else TOLERANCE

    def probe(self, state: jax.Array, is_random: Any) -> jax.Array:
        """One of `Parameters.probes`, for the entries that this state's priors leave alive."""
        params, is_alive = self.params, self.params.is_alive
        if not params.has_fixed_priors:
            concentrations = self.evaluate(np.ones(params.size), state).concentrations
            is_alive = ~params.is_table | (concentrations != 0)
        plain, random = params.probes(is_alive)
        return jnp.where(is_random, random, plain)

    def evaluate(self, params: Any, state: Any) -> Density:
        """The program at flat parameters and a flat state."""
        families, held = self.params.families, self.params.held.split(jnp.asarray(params))
        values = [powers.source(name, families[name], array) for name, array in held.items()]
        values += map(powers.Value, self.states.split(state).values())
        terms, improper, priors = jax.tree.unflatten(self._outputs, powers.run(self._jaxpr, values))
        priors = dict(zip(families, priors, strict=True))
        flaws = flaws_of(families, zip(self._names, terms, strict=True), priors)
        outside, unsummed = improper_probs(families, zip(self._names, improper, strict=True))
        logs, exposures, residuals = (_joined(term[part] for term in terms) for part in range(3))
        a, b = (_joined(prior[part] for prior in priors.values()) for part in range(2))
        return Density(logs, exposures, residuals, a, b, flaws | outside, unsummed)

    def squares(self, plain: jax.Array, state: jax.Array) -> tuple[Squares, Faults]:
        """A state's terms with an exposure, read at the plain probe, and their faults."""
        rates, means = self.params.rates, self.params.means
        if not len(self.squared):
            none = np.zeros(0)
            return Squares(none, none, np.zeros((0, len(rates))), np.zeros((0, 0))), {}

        def parts(at_rates: jax.Array, at_means: jax.Array) -> tuple[Any, Any]:
            density = self.evaluate(plain.at[rates].set(at_rates).at[means].set(at_means), state)
            return ((density.exposures, density.residuals),) * 2

        derivatives, (weights, offsets) = jax.jacfwd(parts, (0, 1), has_aux=True)(
            plain[rates], plain[means]
        )
        is_used = (weights != 0)[:, None]
        exponents = jnp.where(is_used, derivatives[0][0] / weights[:, None], 0)
        owners: Any = jnp.clip(jnp.round(exponents), 0, 1)
        is_wrong = (jnp.abs(exponents - owners) > ROUNDING).any(axis=1) | (owners.sum(axis=1) > 1)
        names = dict.fromkeys(self._square_names.tolist())
        faults = {not_one_rate(name): is_wrong[self._square_names == name].any() for name in names}
        return Squares(weights, offsets, owners, derivatives[1][1]), faults

    @cached_property
    def links(self) -> sparse.csr_array:
        """[position, term] whether the latent there can move the term."""
        size = self.states.size
        with jax.enable_x64():
            found = jax.lax.map(
                lambda position: self._reached(jax.nn.one_hot(position, size))[0],
                jnp.arange(size),
                batch_size=min(self.batch_size, 64),
            )
        return sparse.csr_array(np.asarray(found))

    def _reached(self, marks: jax.Array) -> tuple[jax.Array, jax.Array]:
        """[term] which ones some [position] marked latents can move, and whether any prior."""
        inputs = [Marked(jnp.ones(s), jnp.zeros(s)) for s in self.params.shapes.values()]
        inputs += [Marked(jnp.zeros(m.shape, int), m) for m in self.states.split(marks).values()]
        found = [
            jnp.zeros(jnp.shape(array)) if mark is None else mark
            for array, mark in reach(self._jaxpr, inputs)
        ]
        terms, _, priors = jax.tree.unflatten(self._outputs, found)
        by_term = [sum(jax.tree.leaves(term), jnp.zeros(())).ravel() for term in terms]
        in_priors = sum(map(jnp.sum, jax.tree.leaves(priors)), jnp.zeros(()))
        return jnp.concatenate([jnp.zeros(0), *by_term]) > 0, in_priors > 0

    def _has_promoted_constants(self, inputs: list[Any]) -> bool:
        """Unless JAX is told otherwise it makes singles, which arithmetic may hide in doubles."""

        def lazily(*values: jax.Array) -> None:
            self._sites(values, is_eager=False)

        if not jax.config.jax_enable_x64:  # type: ignore[attr-defined]
            with jax.enable_x64(), suppress(Exception):  # The program may need concrete data.
                return _has_single_constants(jax.make_jaxpr(lazily)(*inputs))
        return False

    def _require_idle_padding(self) -> None:
        is_idle = self.states.weights == 0
        if not is_idle.any():
            return
        with jax.enable_x64():
            terms, priors = jax.jit(self._reached)(is_idle.astype(float))
            is_used = terms.any() or priors
        if is_used:
            raise UnsupportedProgram(
                "A latent that is masked is used by something that is not: mask that too, or "
                "replace the latent by jnp.where(mask, latent, 0) before it is used."
            )

    def _sites(self, values: tuple, is_eager: bool = True) -> dict[str, list[Site]]:
        given = dict(zip([*self.params.shapes, *self.states.shapes], values, strict=True))

        def fill(site: Site) -> Any:
            name = self._aliases.get(site.name, site.name)
            return site.value if site.is_observed else given[name][site.step]

        return run(self.program, fill, is_eager)

    def _score(self, *values: jax.Array) -> tuple[list[Term], list[Any], list[list]]:
        """The terms of each step of each site, whether its `probs` is improper, and the priors."""
        sites = self._sites(values)
        roles = {name: family.role for name, family in self.params.families.items()}
        scored = [s for n, steps in sites.items() if roles.get(n, MEAN) is MEAN for s in steps]
        self._names = [self._aliases.get(site.name, site.name) for site in scored]
        return (
            [_term(site, has_squares=not self.params.is_table.all()) for site in scored],
            [
                [jnp.any(f & site.mask) for f in densities.improprieties(site.law)]
                for site in scored
            ],
            [list(map(jnp.asarray, concentrations_and_rates(sites[name]))) for name in roles],
        )


def _has_single_constants(closed: Any) -> bool:
    literals = (atom.val for eqn in closed.eqns for atom in eqn.invars if isinstance(atom, Literal))
    return any(getattr(c, "dtype", None) == np.float32 for c in (*closed.consts, *literals))


def _term(site: Site, has_squares: bool) -> Term:
    """A site's term, with each part in its shape. It has no exposure if it needs none."""

    def counted(part: Any, times: Any) -> jax.Array:
        return jnp.broadcast_to(times * jnp.where(site.mask, part, 0.0), site.shape)

    law, value = site.law, site.value
    if site.is_observed and site.mask is not True:  # Padding may hold anything.
        value = jnp.where(site.event_mask, value, jnp.zeros_like(value))
    if not (has_squares and type(law) in LIKELIHOODS):
        return Term(counted(densities.log_prob(law, value), site.scale), None, None)
    logs, exposure, residual = LIKELIHOODS[type(law)](law, jnp.asarray(value, float))
    if site.is_observed:  # A value may be computed from a latent.
        logs = jnp.where(law.support(value), logs, -jnp.inf)
    return Term(counted(logs, site.scale), counted(exposure, site.scale), counted(residual, 1))


def _joined(values: Iterator[powers.Value | None]) -> jax.Array:
    return jnp.concatenate([jnp.zeros(0), *(jnp.ravel(v.array) for v in values if v is not None)])
