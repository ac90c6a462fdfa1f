"""What a program declares, and the refusal of programs that the oracles cannot answer for.

A *table* is an unobserved Dirichlet site, a *latent* an unobserved discrete one. Inside the
oracles a state is a flat integer vector, and parameters are a flat vector of the tables' entries.
"""

import inspect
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

from opinionlab.validation.oracles.result import TOLERANCE

Program = Callable[[], Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
State = dict[str, Ints]
Params = dict[str, Floats]
Site = dict[str, Any]

SINGLE_PRECISION_TOLERANCE = 1e-5
IMPOSSIBLE = -1e300  # NumPyro clips log 0 to the most negative float.
MAX_BATCH, NUMBERS_PER_BATCH = (
    1024,
    2**23,
)  # States, and intermediate numbers, in one compiled call.
_FINITE = (
    distributions.CategoricalProbs,
    distributions.CategoricalLogits,
    distributions.BernoulliProbs,
    distributions.BernoulliLogits,
)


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
            jaxpr = jax.make_jaxpr(self._discover)(0)
        self.states = Layout({name: self._shapes.pop(name) for name in self.latents})
        self.tables = Layout(self._shapes)
        sizes = [prod(shape) for shape in self.states.shapes.values()]
        self.n_values = np.repeat([s.n_values for s in self.latents.values()], sizes).astype(int)
        self.n_states = prod(self.n_values.tolist())
        self.n_terms = jaxpr.out_avals[0].size
        single = any(np.asarray(constant).dtype == np.float32 for constant in jaxpr.consts)
        self.tolerance = SINGLE_PRECISION_TOLERANCE if single else TOLERANCE
        numbers = sum(prod(getattr(v.aval, "shape", ())) for e in jaxpr.eqns for v in e.outvars)
        self.batch_size = int(np.clip(NUMBERS_PER_BATCH // (numbers + 1), 1, MAX_BATCH))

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

    def evaluate(self, params: jax.Array, state: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Every term of log p(data, state | params), and the flat concentrations."""
        values = self.tables.split(params) | self.states.split(state)
        return self._score(handlers.substitute(data=values))

    def _score(self, filler: Messenger) -> tuple[jax.Array, jax.Array]:
        with numpyro.validation_enabled(False):
            # Operations on the data stay concrete, so that `docs.max() + 1` can size a plate.
            with jax.ensure_compile_time_eval(), handlers.trace() as trace, filler:
                self.program()
            terms, concentrations = [jnp.zeros(0)], [jnp.zeros(0)]
            for name, site in trace.items():
                if site["type"] != "sample":
                    continue
                if site["is_observed"] or name in self.latents:
                    scale = 1.0 if site["scale"] is None else site["scale"]
                    terms.append(jnp.ravel(scale * site["fn"].log_prob(site["value"])))
                else:
                    prior = _unwrap(site["fn"]).concentration
                    concentrations.append(jnp.broadcast_to(prior, site["value"].shape).ravel())
        return jnp.concatenate(terms), jnp.concatenate(concentrations)

    def _discover(self, zero: jax.Array) -> tuple[jax.Array, jax.Array]:
        try:
            return self._score(_Filler(lambda site: self._register(site, zero)))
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
    elif not isinstance(distribution, (distributions.Dirichlet, *_FINITE)):
        kind = type(distribution).__name__
        reason = f"is a {kind}, and only Dirichlet, Categorical and Bernoulli may be unobserved"
    else:
        return
    raise UnsupportedProgram(f"The site {site['name']!r} {reason}.")


def require_conjugate(
    declaration: Declaration, counts: Floats, remainders: Floats, concentrations: Floats
) -> None:
    """Refuse unless p(data, state | θ) = c ∏ θ^N, given N, log c and the priors at two θ.

    Each argument has a first axis of length two, and the oracles rest on the two being equal.
    """
    tolerance = declaration.tolerance
    for name, part in declaration.tables.slices.items():
        prior = concentrations[..., part]
        if not (np.isfinite(prior) & (prior > 0)).all():
            raise UnsupportedProgram(f"The concentration of {name!r} must be positive and finite.")
        if (prior[0] != prior[1]).any():
            raise UnsupportedProgram(
                f"The concentration of {name!r} depends on another Dirichlet site, so the two "
                "cannot be integrated out."
            )
    for name, part in declaration.tables.slices.items():
        first, second = counts[..., part]
        if not np.allclose(first, second, tolerance, tolerance) or (first < 0).any():
            raise UnsupportedProgram(
                f"The density is not a product of powers of the entries of {name!r}: pass its rows "
                "unchanged as probs=, not as logits=, and give any mixture its own discrete site."
            )
    if not np.allclose(remainders[0], remainders[1], tolerance, 100 * tolerance):
        raise UnsupportedProgram(
            "The density is undefined, or is not a product of powers of the Dirichlet sites."
        )
