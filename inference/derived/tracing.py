"""A NumPyro program as its sites and a graph of operations. No sampled value is ever computed."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from threading import RLock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.extend.core import Literal, Primitive
from numpyro import distributions, handlers
from numpyro.primitives import Messenger

from opinionlab.inference.derived.values import Underivable

# NumPyro keeps one stack of handlers for all threads, so only one may run a program at a time.
TRACING = RLock()

_CATEGORICAL = distributions.CategoricalProbs, distributions.CategoricalLogits
_BERNOULLI = distributions.BernoulliProbs, distributions.BernoulliLogits
_MULTINOMIAL = distributions.MultinomialProbs, distributions.MultinomialLogits
_BINOMIAL = distributions.BinomialProbs, distributions.BinomialLogits
_CALLS = {"jit": "jaxpr", "pjit": "jaxpr", "closed_call": "call_jaxpr", "remat": "jaxpr"}
_CALLS |= {"custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}

_site_p = Primitive("site")  # Stands in the graph for the value of an unobserved site.
_site_p.def_abstract_eval(lambda _, *, site, shape, dtype: jax.core.ShapedArray(shape, dtype))


@dataclass(eq=False)
class Node:
    """An array that depends on a sampled value. Any other array is a NumPy array."""

    primitive: Any
    params: dict[str, Any]
    inputs: list[Any]
    shape: tuple[int, ...]
    dtype: Any


@dataclass(eq=False)
class Site:
    """A sample statement.

    Attributes:
        kind: "table" for a Dirichlet or a Beta; "choice" for a Categorical or a Bernoulli; "counts"
            for a Multinomial or a Binomial; and "density" for any other law, which is observed.
        shape: that of its batch, or of a table with its categories.
        is_binary: whether it is the second of each pair above.
        arrays: a table's `prior`; else `value`, `mask`, `scale`, and `probs` or `log_density`.
    """

    name: str
    kind: str
    shape: tuple[int, ...]
    plates: tuple[str, ...]
    is_observed: bool
    is_binary: bool = False
    arrays: dict[str, Any] = field(default_factory=dict)

    @property
    def n_values(self) -> int:
        """How many categories it has."""
        return 2 if self.is_binary else self.arrays["probs"].shape[-1]


def trace(program: Callable[[], Any]) -> list[Site]:
    """The program's sites, in its order."""
    try:
        inspect.signature(program).bind()
    except TypeError:
        raise ValueError(
            "The program must need no arguments: bind its data with functools.partial."
        ) from None
    sites: list[Site] = []

    def run(anchor: jax.Array) -> list[Any]:
        # Operations on the data stay concrete, so that `docs.max() + 1` can size a plate.
        with jax.ensure_compile_time_eval():
            with handlers.trace() as messages, _Standing(anchor):
                program()
            sites.extend(_site(m) for m in messages.values() if m["type"] == "sample")
        return [array for site in sites for array in site.arrays.values() if _is_traced(array)]

    try:
        with TRACING, jax.enable_x64(), numpyro.validation_enabled(False):
            graph = jax.make_jaxpr(run)(0)
            nodes = iter(_nodes(graph, [np.zeros(())]))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise Underivable(
            "The program uses a sampled value in Python or NumPy: branch with jnp.where, and pass "
            "an array through jnp.asarray before a latent indexes it."
        ) from error
    for site in sites:
        site.arrays = {
            name: next(nodes) if _is_traced(array) else np.asarray(array)
            for name, array in site.arrays.items()
        }
    return sites


def named_arrays(program: Any) -> dict[str, np.ndarray]:
    """The arrays of whole numbers that the program knows by name, to print its indices by."""
    known: dict[str, Any] = {}
    if isinstance(program, partial):
        known = dict(
            inspect.signature(program.func).bind(*program.args, **program.keywords).arguments
        )
        program = program.func
    if inspect.isfunction(program):
        known = {**(scope := inspect.getclosurevars(program)).globals, **scope.nonlocals} | known
    arrays = {n: np.asarray(a) for n, a in known.items() if isinstance(a, np.ndarray | jax.Array)}
    return {name: array for name, array in arrays.items() if array.dtype.kind in "iub"}


class _Standing(Messenger):
    """Gives each unobserved site a value that only stands for one."""

    def __init__(self, anchor: jax.Array) -> None:
        super().__init__()
        self.anchor = anchor

    def process_message(self, msg: dict) -> None:
        if msg["type"] == "control_flow":
            raise Underivable("The program uses scan or cond: write a Python loop instead.")
        if msg["type"] == "plate" and msg["args"][1] not in (None, msg["args"][0]):
            raise Underivable(f"The plate {msg['name']!r} subsamples: give it all the data.")
        if msg["type"] == "param":
            raise Underivable(
                f"{msg['name']!r} is a param: make it a constant or a Dirichlet site."
            )
        if msg["type"] != "sample" or msg["is_observed"]:
            return
        name, (law, mask) = msg["name"], _unwrapped(msg["fn"])
        is_table = type(law) in (distributions.Dirichlet, distributions.Beta)
        if msg["value"] is not None:
            reason = "is substituted but not observed: use numpyro.handlers.condition"
        elif mask is not True or msg["scale"] is not None:
            reason = (
                "is masked or scaled: declare only the latents that exist, in a plate of their own"
            )
        elif not is_table and type(law) not in _CATEGORICAL + _BERNOULLI:
            reason = (
                f"is a {type(law).__name__}, and only Dirichlet, Beta, Categorical and Bernoulli "
                "may be unobserved"
            )
        else:
            shape = tuple(map(int, msg["fn"].shape(msg["kwargs"]["sample_shape"])))
            dtype = np.dtype(np.float64 if is_table else np.int64)
            msg["value"] = _site_p.bind(self.anchor, site=name, shape=shape, dtype=dtype)
            return
        raise Underivable(f"The site {name!r} {reason}.")


def _site(message: dict) -> Site:
    (law, mask), value = _unwrapped(message["fn"]), message["value"]
    plates = tuple(plate.name for plate in sorted(message["cond_indep_stack"], key=lambda p: p.dim))
    site = Site(message["name"], "density", (), plates, message["is_observed"])
    site.is_binary = type(law) in (distributions.Beta, *_BERNOULLI, *_BINOMIAL)
    if not site.is_observed and not law.is_discrete:
        priors = (law.concentration0, law.concentration1) if site.is_binary else None
        prior = jnp.stack(jnp.broadcast_arrays(*priors), -1) if priors else law.concentration
        site.kind, site.shape = "table", value.shape + (2,) * site.is_binary
        site.arrays = {"prior": prior}
        return site
    scale = 1 if message["scale"] is None else message["scale"]
    n_gathered = len(message["fn"].event_shape) - len(law.event_shape)  # By `to_event`.
    site.arrays = {"mask": mask, "scale": jnp.reshape(scale, jnp.shape(scale) + (1,) * n_gathered)}
    site.shape = jnp.broadcast_shapes(jnp.shape(value), message["fn"].shape())
    site.shape = site.shape[: len(site.shape) - len(law.event_shape)]
    if type(law) in _CATEGORICAL + _BERNOULLI:
        site.kind = "choice"
        site.arrays |= {"value": value, "probs": law.probs}
    elif type(law) in _MULTINOMIAL + _BINOMIAL and not _is_traced(value):
        rest = law.total_count - (value if site.is_binary else value.sum(axis=-1))
        if _is_traced(rest) or (not site.is_binary and np.any(rest)):
            raise Underivable(f"The counts at {site.name!r} must add up to a fixed total_count.")
        counts = jnp.stack(jnp.broadcast_arrays(rest, value), -1) if site.is_binary else value
        site.kind = "counts"
        site.arrays |= {"value": counts, "probs": law.probs}
    else:
        is_possible = True if law.event_shape else law.support(value)
        site.arrays["log_density"] = jnp.where(is_possible, law.log_prob(value), -jnp.inf)
    if "probs" in site.arrays and type(law) in (
        _BERNOULLI[1],
        _BINOMIAL[1],
    ):  # 1 − p may round to 0.
        site.is_binary = False
        site.arrays["probs"] = jax.nn.sigmoid(
            jnp.asarray(law.logits)[..., None] * np.array([-1, 1])
        )
    return site


def _unwrapped(law: Any) -> tuple[Any, Any]:
    """The law of one value, and the mask over those values, which is True for none."""
    mask: Any = True
    wrappers = distributions.ExpandedDistribution, distributions.Independent
    while isinstance(law, (*wrappers, distributions.MaskedDistribution)):
        if isinstance(law, distributions.MaskedDistribution):
            mask = law._mask if mask is True else mask & law._mask
        elif isinstance(law, distributions.Independent) and mask is not True:
            mask = jnp.reshape(mask, jnp.shape(mask) + (1,) * law.reinterpreted_batch_ndims)
        law = law.base_dist
    return law, mask


def _is_traced(array: Any) -> bool:
    return isinstance(array, jax.core.Tracer)


def _nodes(graph: Any, arguments: list[Any]) -> list[Any]:
    """The outputs of a jaxpr, with its calls pasted in and its constant parts computed."""
    jaxpr, constants = getattr(graph, "jaxpr", graph), getattr(graph, "consts", ())
    known = dict(zip(jaxpr.constvars, map(np.asarray, constants), strict=True))
    known |= dict(zip(jaxpr.invars, arguments, strict=True))

    def read(variable: Any) -> Any:
        is_literal = isinstance(variable, Literal)
        return np.asarray(variable.val, variable.aval.dtype) if is_literal else known[variable]

    for equation in jaxpr.eqns:
        primitive, params = equation.primitive, equation.params
        inputs = [read(variable) for variable in equation.invars]
        if primitive.name in _CALLS:
            outputs = _nodes(params[_CALLS[primitive.name]], inputs)
        elif (
            primitive is _site_p
            or primitive.name == "broadcast_in_dim"
            or Node in map(type, inputs)
        ):
            avals = [variable.aval for variable in equation.outvars]
            outputs = [
                Node(primitive, params | {"output": n}, inputs, aval.shape, aval.dtype)
                for n, aval in enumerate(avals)
            ]
        else:
            found = primitive.bind(*inputs, **params)
            outputs = list(map(np.asarray, found if primitive.multiple_results else [found]))
        known |= dict(zip(equation.outvars, outputs, strict=True))
    return [read(variable) for variable in jaxpr.outvars]
