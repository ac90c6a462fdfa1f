"""Draws of all a program's sites, data included, for any program that simulates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from numpyro.distributions import ImproperUniform, Unit, constraints

from opinionlab.validation.oracles.jaxprs import walk
from opinionlab.validation.oracles.layout import Bools
from opinionlab.validation.oracles.sites import (
    Program,
    Site,
    UnsupportedProgram,
    is_traced,
    run,
    stacked,
)

Values = dict[str, NDArray]  # By site, with a first axis over replicates.

BATCH_SIZE = 512
EDGE, NEARLY_ZERO = 1e-12, 1e-250


class Variable(NamedTuple):
    """A site of a simulated program. `is_counted` is False where it is masked."""

    is_observed: bool
    is_discrete: bool
    is_counted: Bools


class Replicates(NamedTuple):
    """By site: its values, and for each replicate its log density and whether it is in support."""

    values: dict[str, Any]
    log_densities: dict[str, Any]
    is_inside: dict[str, Any]


class Simulator:
    """A program with its data forgotten, but for their shapes and their padding.

    Attributes:
        variables: its sites.
        needs: for each site's log density and support, the sites that they are computed from.
    """

    def __init__(self, program: Program) -> None:
        self.program, self.variables = program, dict[str, Variable]()
        with jax.enable_x64():
            self._shapes = jax.eval_shape(self._run, jax.random.key(0), {}, {})
            jaxpr, outputs = jax.make_jaxpr(self._given, return_shape=True)(self._shapes)
        sources = [frozenset([name]) for name in sorted(self._shapes)]  # As JAX orders a dict.
        needs = walk(jaxpr, sources, lambda _: frozenset(), _union)
        self.needs: Any = jax.tree.unflatten(jax.tree.structure(outputs), needs)
        self._draw = jax.jit(jax.vmap(self._run, (0, 0, None)))
        self._score = jax.jit(jax.vmap(self._given))

    def draw(self, rng: np.random.Generator, n: int, given: Values) -> Values:
        """`n` replicates. The sites that are not given are drawn from their laws."""
        is_given = {name: name in given for name in self._shapes}

        def batch(values: Values) -> Values:
            keys = rng.integers(2**32, size=(BATCH_SIZE, 2), dtype=np.uint32)
            return self._draw(keys, values, is_given)

        values = self._in_batches(batch, n, given)
        for name, array in values.items():
            if not np.isfinite(array[:, self.variables[name].is_counted]).all():
                raise UnsupportedProgram(
                    f"Simulated values of {name!r} overflow: narrow the priors."
                )
        return values

    def score(self, given: Values) -> Replicates:
        """The replicates of these values. What needs a site that is not given means nothing."""
        return self._in_batches(self._score, len(next(iter(given.values()))), given)

    def can_redraw_data(self, kept: set[str]) -> bool:
        """Whether `draw`, given the kept sites, draws the data from their law given those.

        It does unless a kept site tells of the data in another way than as their ancestor.
        """
        data = {name for name, variable in self.variables.items() if variable.is_observed}
        return not self._ancestors(kept, kept) & self._ancestors(data, kept)

    def _in_batches(self, compiled: Callable[[Values], Any], n: int, given: Values) -> Any:
        blank = {name: np.zeros((n, *s.shape), s.dtype) for name, s in self._shapes.items()}
        values, batches = blank | given, []
        for start in range(0, n, BATCH_SIZE):
            rows = (start + np.arange(BATCH_SIZE)) % n  # One shape, one compile.
            with jax.enable_x64():
                batches.append(jax.device_get(compiled({k: a[rows] for k, a in values.items()})))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:n], *batches)

    def _ancestors(self, sites: set[str], kept: set[str]) -> set[str]:
        """These sites and their ancestors up to the kept sites, without the kept ones."""
        found = set(sites)
        while more := set().union(*(self.needs.log_densities[n] for n in found)) - kept - found:
            found |= more
        return found - kept

    def _given(self, values: dict[str, Any]) -> Replicates:
        return self._scored(
            run(self.program, lambda site: _off_the_edge(site, values[site.name][site.step]))
        )

    def _run(self, key: Any, values: dict[str, Any], is_given: dict[str, Any]) -> Values:
        keys = [key]

        def fill(site: Site) -> Any:
            _require_simulable(site)
            keys[0], own = jax.random.split(keys[0])
            batch = site.value_shape[: len(site.value_shape) - len(site.whole.event_shape)]
            value = site.whole.expand(batch).sample(own)
            if site.mask is not True and (site.is_observed or site.law.is_discrete):
                value = jnp.where(site.event_mask, value, site.value if site.is_observed else 0)
            if site.name in values:
                value = jnp.where(is_given[site.name], values[site.name][site.step], value)
            return value

        return self._scored(run(self.program, fill)).values

    def _scored(self, sites: dict[str, list[Site]]) -> Replicates:
        found = Replicates({}, {}, {})
        for name, steps in sites.items():
            first, shape = steps[0], steps[0].value_shape
            with jax.ensure_compile_time_eval():
                is_counted = stacked(steps, (site.event_mask for site in steps), shape)
            self.variables[name] = Variable(first.is_observed, first.law.is_discrete, is_counted)
            found.values[name] = stacked(steps, (site.value for site in steps), shape)
            found.log_densities[name] = sum(site.whole.log_prob(site.value).sum() for site in steps)
            inside = [jnp.where(s.mask, s.law.support(s.value), True).all() for s in steps]
            found.is_inside[name] = jnp.array(inside).all()
        return found


def _off_the_edge(site: Site, value: jax.Array) -> jax.Array:
    """Libraries round a draw at the edge of its support differently, so all are moved off it."""
    support = type(site.law.support)
    if support in (type(constraints.simplex), type(constraints.unit_interval)):
        return jnp.where((value >= 0) & (value <= 1), jnp.clip(value, EDGE, 1 - EDGE), value)
    if support is type(constraints.positive):
        return jnp.where(value >= 0, jnp.maximum(value, NEARLY_ZERO), value)
    return value


def _union(eqn: Any, operands: list[frozenset]) -> list[frozenset]:
    return [frozenset().union(*operands)] * len(eqn.outvars)


def _require_simulable(site: Site) -> None:
    if isinstance(site.law, Unit):
        reason = "is a factor: write it as an observed site"
    elif isinstance(site.law, ImproperUniform):
        reason = "has an improper prior: give it a proper one"
    elif is_traced(site.scale) or np.any(site.scale != 1):
        reason = "is scaled: repeat its data in place of the scale"
    elif is_traced(site.mask):
        reason = "has a mask that depends on a sampled value: choose its parameters with jnp.where"
    elif site.is_observed and is_traced(site.value):
        reason = "observes a sampled value: put that value into the site's law, and observe data"
    elif site.value is not None and not site.is_observed:
        reason = "is substituted but not observed: make it a constant"
    else:
        return
    raise UnsupportedProgram(f"The program cannot be simulated. The site {site.name!r} {reason}.")
