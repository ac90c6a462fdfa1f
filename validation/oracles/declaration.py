"""What a program declares, and the refusal of programs that the oracles cannot answer for.

A *table* is an unobserved Dirichlet site, a *latent* an unobserved discrete one. Inside the
oracles a state is a flat integer vector, and parameters are a flat vector of the tables' entries.
"""

import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpy.typing import ArrayLike, NDArray
from numpyro import distributions, handlers
from numpyro.primitives import Messenger

from opinionlab.validation.oracles import densities, powers
from opinionlab.validation.oracles.reach import Marked, reach
from opinionlab.validation.oracles.result import TOLERANCE

Program = Callable[[], Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
State = dict[str, Ints]
Params = dict[str, Floats]
Site = dict[str, Any]
Faults = dict[str, Any]  # For each reason to refuse, whether it holds.

SINGLE_PRECISION_TOLERANCE = 1e-5
IMPOSSIBLE = -1e300  # Some libraries clip log 0 to the most negative float.
MAX_BATCH = 1024  # States in one compiled call.
NUMBERS_PER_BATCH = 2**23  # Intermediate numbers in one.


class UnsupportedProgram(ValueError):
    """The oracles cannot answer for this program. The message says why."""


class Layout:
    """Named arrays laid end to end along a last axis."""

    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.shapes, self.slices, self.size = shapes, {}, 0
        for name, shape in shapes.items():
            self.slices[name] = slice(self.size, self.size + prod(shape))
            self.size += prod(shape)

    def split(self, flat: Any) -> dict[str, Any]:
        """Views of `flat`, by name. Leading axes are kept."""
        return {
            name: flat[..., self.slices[name]].reshape(flat.shape[:-1] + shape)
            for name, shape in self.shapes.items()
        }

    def join(self, arrays: Mapping[str, ArrayLike]) -> NDArray:
        """The inverse of `split`, with names and shapes checked."""
        if not isinstance(arrays, Mapping) or arrays.keys() != self.shapes.keys():
            found = list(arrays) if isinstance(arrays, Mapping) else type(arrays).__name__
            raise ValueError(f"Expected a dict of the sites {list(self.shapes)}, not {found}.")
        parts: list[NDArray] = []
        for name, shape in self.shapes.items():
            array = np.asarray(arrays[name])
            batch = parts[0].shape[:-1] if parts else array.shape[: array.ndim - len(shape)]
            if array.shape != batch + shape:
                raise ValueError(f"{name!r} must have the shape {shape}, not {array.shape}.")
            parts.append(array.reshape(*batch, prod(shape)))
        return np.concatenate(parts, axis=-1) if parts else np.zeros(0, dtype=int)


class Latent(NamedTuple):
    """A discrete latent site."""

    n_values: int
    plates: frozenset[str]


class Density(NamedTuple):
    """A program at one state and one value of the tables.

    Attributes:
        terms: those of log p(data, state | params), one for each sampled value.
        concentrations: the flat priors.
        flaws: what puts the program outside the supported class. To be read where every entry is
            1, so that no power underflows.
        improper: `probs` that are no distribution. To be read at random parameters: a sum of
            products of powers that is 1 there is 1 everywhere.
    """

    terms: Any
    concentrations: Any
    flaws: Faults
    improper: Faults


class Declaration:
    """The sites of a program, and its log density as a function that JAX can transform.

    Attributes:
        latents: the discrete latent sites in program order.
        states: how a state is flattened.
        tables: how the Dirichlet sites are flattened.
        observed: the data, by site.
        n_values: [position] how many values each entry of a flat state can take.
        n_terms: the number of terms in the log density, one for each sampled value.
        tolerance: 1e-9, unless the program holds constants in single precision.
        batch_size: how many states to evaluate at once.
        probes: flat parameters at which to read a `Density`'s flaws, and then what is improper.
    """

    def __init__(self, program: Program) -> None:
        try:
            inspect.signature(program).bind()
        except TypeError:
            raise ValueError(
                "The program must need no arguments: bind its data with functools.partial."
            ) from None
        self.program = program
        self.latents: dict[str, Latent] = {}
        self.observed: dict[str, NDArray] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        with jax.enable_x64():
            jax.eval_shape(self._discover, 0)
            inputs = [
                jax.ShapeDtypeStruct(shape, int if name in self.latents else float)
                for name, shape in self._shapes.items()
            ]
            jaxpr, outputs = jax.make_jaxpr(self._score, return_shape=True)(*inputs)
        self._jaxpr, self._outputs = jaxpr, jax.tree.structure(outputs)
        self.states = Layout({name: self._shapes[name] for name in self.latents})
        self.tables = Layout({n: s for n, s in self._shapes.items() if n not in self.latents})
        sizes = [prod(shape) for shape in self.states.shapes.values()]
        self.n_values = np.repeat([s.n_values for s in self.latents.values()], sizes).astype(int)
        self.n_states = prod(self.n_values.tolist())
        self.n_terms = sum(terms.size for terms in outputs[0].values())
        single = any(np.asarray(constant).dtype == np.float32 for constant in jaxpr.consts)
        self.tolerance = SINGLE_PRECISION_TOLERANCE if single else TOLERANCE
        numbers = sum(prod(getattr(v.aval, "shape", ())) for e in jaxpr.eqns for v in e.outvars)
        self.batch_size = int(np.clip(NUMBERS_PER_BATCH // (numbers + 1), 1, MAX_BATCH))
        self.probes = np.ones(self.tables.size), self.random_params(np.random.default_rng(0))

    def flatten(self, state: Mapping[str, ArrayLike]) -> Ints:
        """A state, or states with leading axes, as checked flat vectors."""
        flat = self.states.join(state)
        if flat.dtype.kind not in "iub":
            raise ValueError(f"A state must hold integers, not {flat.dtype}.")
        if ((flat < 0) | (flat >= self.n_values)).any():
            ranges = ", ".join(f"{n} 0..{site.n_values - 1}" for n, site in self.latents.items())
            raise ValueError(f"A state holds a value outside its site's range ({ranges}).")
        return flat.astype(np.int64)

    def numbered_states(self, numbers: Ints) -> Ints:
        """The flat states with these numbers. The last position changes fastest."""
        return numbers[..., None] // self.strides % self.n_values

    @cached_property
    def strides(self) -> Ints:
        """[position] what a step at each position adds to a state's number."""
        return self.n_states // np.cumprod(self.n_values)

    def random_params(self, rng: np.random.Generator) -> Floats:
        """Flat parameters well inside their simplices."""
        return self.normalise(rng.uniform(0.1, 1, self.tables.size))

    def row_totals(self, entries: Floats) -> Floats:
        """For each entry of the flat tables, the sum of its row."""
        totals = [
            np.repeat(table.sum(axis=-1).reshape(*entries.shape[:-1], -1), table.shape[-1], axis=-1)
            for table in self.tables.split(entries).values()
        ]
        return np.concatenate(totals, axis=-1) if totals else entries

    def normalise(self, entries: Floats) -> Floats:
        """Each row over its sum. A row of zeros becomes NaN."""
        with np.errstate(invalid="ignore"):
            return entries / self.row_totals(entries)

    def evaluate(self, params: jax.Array, state: jax.Array) -> Density:
        """The program at flat parameters and a flat state."""
        values = {name: powers.table(name, a) for name, a in self.tables.split(params).items()}
        values |= {name: powers.Value(a) for name, a in self.states.split(state).items()}
        outputs = powers.run(self._jaxpr, [values[name] for name in self._shapes])
        terms, priors, improper = jax.tree.unflatten(self._outputs, outputs)
        return Density(
            _concatenate([term.array for term in terms.values()]),
            _concatenate([priors[name].array for name in self.tables.shapes]),
            _flaws(terms, priors),
            {
                f"The probs of {name!r} must be probabilities that sum to 1: normalise fixed "
                "ones, and pass whole rows of a Dirichlet site.": fault.array
                for name, fault in improper.items()
            },
        )

    @cached_property
    def has_fixed_priors(self) -> bool:
        """Whether no concentration is computed from a latent."""

        def marks(*values: jax.Array) -> dict[str, Any]:
            inputs = [
                Marked(value, jnp.ones(value.shape) if name in self.latents else None)
                for name, value in zip(self._shapes, values, strict=True)
            ]
            outputs = [output.mark for output in reach(self._jaxpr, inputs)]
            return jax.tree.unflatten(self._outputs, outputs)[1]

        with jax.enable_x64():
            return not jax.tree.leaves(jax.eval_shape(marks, *self._jaxpr.in_avals))

    def _score(self, *values: jax.Array) -> tuple[dict[str, jax.Array], ...]:
        """By site: the terms, the concentrations, and whether `probs` is improper."""
        trace = self._trace(handlers.substitute(data=dict(zip(self._shapes, values, strict=True))))
        terms, priors, improper = {}, {}, {}
        for name, site in trace.items():
            law, value = site["fn"], site["value"]
            if site["is_observed"] or name in self.latents:
                scale = 1.0 if site["scale"] is None else site["scale"]
                terms[name] = scale * densities.log_prob(law, value)
                improper[name] = densities.is_improper(law, value)
            else:
                priors[name] = jnp.broadcast_to(_unwrap(law).concentration, value.shape)
        return terms, priors, improper

    def _trace(self, filler: Messenger) -> dict[str, Site]:
        # Operations on the data stay concrete, so that `docs.max() + 1` can size a plate.
        concrete = jax.ensure_compile_time_eval()
        with numpyro.validation_enabled(False), concrete, handlers.trace() as trace, filler:
            self.program()
        return {name: site for name, site in trace.items() if site["type"] == "sample"}

    def _discover(self, zero: jax.Array) -> None:
        try:
            self._trace(_Filler(lambda site: self._register(site, zero)))
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise UnsupportedProgram(
                "The program uses a sampled value in Python or NumPy: branch with jnp.where, and "
                "pass an array through jnp.asarray before a latent indexes it."
            ) from error

    def _register(self, site: Site, zero: jax.Array) -> jax.Array | None:
        """Record a site, and give an unobserved one a value that is traced like a real one."""
        name, distribution = site["name"], _unwrap(site["fn"])
        if site["is_observed"]:
            if not isinstance(site["value"], jax.core.Tracer):
                _require_in_support(site)
                if np.size(site["value"]):
                    self.observed[name] = np.asarray(site["value"])
            return None
        _require_supported(site, distribution)
        shape = self._shapes[name] = tuple(site["fn"].shape(site["kwargs"]["sample_shape"]))
        if isinstance(distribution, distributions.Dirichlet):
            return jnp.broadcast_to(zero + 1 / shape[-1], shape)
        n_values = int(getattr(distribution.support, "upper_bound", 1)) + 1
        self.latents[name] = Latent(n_values, frozenset(p.name for p in site["cond_indep_stack"]))
        return jnp.broadcast_to(zero, shape)


class _Filler(Messenger):
    def __init__(self, fill: Callable[[Site], jax.Array | None]) -> None:
        super().__init__()
        self.fill = fill

    def process_message(self, site: Site) -> None:
        if site["type"] == "control_flow":
            raise UnsupportedProgram("The program uses scan or cond: write a Python loop instead.")
        if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
            raise UnsupportedProgram(
                f"The plate {site['name']!r} subsamples: give it all the data."
            )
        if site["type"] == "sample" and (value := self.fill(site)) is not None:
            site["value"] = value


def _unwrap(distribution: Any) -> Any:
    while isinstance(distribution, distributions.ExpandedDistribution | distributions.Independent):
        distribution = distribution.base_dist
    return distribution


def _require_in_support(site: Site) -> None:
    inside = site["fn"].support(site["value"])
    if not isinstance(inside, jax.core.Tracer) and not np.all(inside):
        raise UnsupportedProgram(f"The data at {site['name']!r} lie outside its support.")


def _require_supported(site: Site, distribution: Any) -> None:
    if site["value"] is not None:
        reason = "is substituted but not observed: use numpyro.handlers.condition"
    elif isinstance(distribution, distributions.MaskedDistribution) or site["scale"] is not None:
        reason = "is masked or scaled: list the real tokens in one plate, with a document index"
    elif isinstance(distribution, distributions.Beta):
        reason = "is a Beta: declare it as a Dirichlet of two categories"
    elif type(distribution) not in (
        distributions.Dirichlet,
        *densities.CATEGORICAL,
        *densities.BERNOULLI,
    ):
        kind = type(distribution).__name__
        reason = f"is a {kind}, and only Dirichlet, Categorical and Bernoulli may be unobserved"
    else:
        return
    raise UnsupportedProgram(f"The site {site['name']!r} {reason}.")


def _concatenate(arrays: list[jax.Array]) -> jax.Array:
    return jnp.concatenate([jnp.zeros(0), *map(jnp.ravel, arrays)])


def _flaws(terms: dict[str, powers.Value], priors: dict[str, powers.Value]) -> Faults:
    """What keeps p(data, state | θ) from being c ∏ θ^N, or θ from being Dirichlet."""
    faults: Faults = {}
    for name, prior in priors.items():
        if prior.tables:
            raise UnsupportedProgram(
                f"The concentration of {name!r} depends on the Dirichlet site {min(prior.tables)!r}"
                ", so the two cannot be integrated out: fix it, or let a discrete site choose it."
            )
        positive = jnp.isfinite(prior.array) & (prior.array > 0)
        faults[f"The concentration of {name!r} must be positive and finite."] = ~positive.all()
    for name, term in terms.items():
        flaws = list(term.flaws.values())
        if term.form is powers.POWER:
            flaws.append(powers.Flaw("a log density that lacks the logarithm", term.tables))
        for operation, tables, when in flaws:
            reason = (
                f"The density of {name!r} is not a product of powers of the entries of "
                f"{' and '.join(map(repr, sorted(tables)))}, because of {operation}. Pass rows "
                "unchanged as probs=, not as logits=; give any mixture its own discrete site; and "
                "put a constraint, an order or a floor into the concentrations or on the latents."
            )
            faults[reason] = faults.get(reason, False) | when
    return OrderedDict(faults)  # JAX would sort a plain dict, and the first flaw is the cause.


def refuse(faults: Faults) -> None:
    """Raise the first reason that holds, in any of the states that were evaluated."""
    for reason, holds in faults.items():
        if np.any(holds):
            raise UnsupportedProgram(reason)


def require_integrable(declaration: Declaration, counts: Floats, log_densities: Floats) -> None:
    """Refuse a density that is NaN or infinite, or that has a negative power of an entry."""
    if not (np.all(log_densities < np.inf) and np.isfinite(counts).all()):
        raise UnsupportedProgram(
            "The density is undefined in some state: look for 0 × ∞, a logit of +∞ among several, "
            "or an index out of range."
        )
    for name, table in declaration.tables.split(counts).items():
        if (table < -declaration.tolerance).any():
            raise UnsupportedProgram(
                f"The density has a negative power of an entry of {name!r}: lower its "
                "concentration instead."
            )
