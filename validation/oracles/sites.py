"""Running a program with values of our own, and reading its sample statements."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.contrib.control_flow.scan import scan_wrapper
from numpyro.ops.pytree import PytreeTrace
from numpyro.primitives import Messenger

from opinionlab.inference.arguments import require_no_arguments
from opinionlab.validation.oracles.layout import Shape

Program = Callable[[], Any]

OBSERVED, UNOBSERVED = "_observed", "_unobserved"  # The two sites that `obs_mask` makes of one.


class UnsupportedProgram(ValueError):
    """The oracles cannot answer for this program. The message says why, and what to change."""


class Site(NamedTuple):
    """One sample statement, or one step of it in a `scan`.

    Attributes:
        step, lengths: its place in each scan around it, and how long that is.
        whole: its distribution as written, in its plates.
        law: that of one element, without plates, masks or `to_event`.
        shape: of the elements, to which `mask` and `scale` broadcast.
    """

    name: str
    step: Shape
    lengths: Shape
    plates: frozenset[str]
    whole: Any
    law: Any
    shape: Shape
    mask: Any
    scale: Any
    value: Any
    is_observed: bool

    @property
    def value_shape(self) -> Shape:
        """The shape of its value."""
        return self.shape + self.law.event_shape

    @property
    def event_mask(self) -> Any:
        """The mask, to broadcast to its value."""
        return _trailing(self.mask, len(self.law.event_shape))


def run(
    program: Program, fill: Callable[[Site], Any], is_eager: bool = True
) -> dict[str, list[Site]]:
    """The steps of each site, in program order. `fill` gives a site its value.

    Eager operations on the data stay concrete, so that ``docs.max() + 1`` can size a plate.
    """
    if not callable(program):
        raise ValueError(f"Expected a NumPyro program, not the type {type(program).__name__}.")
    require_no_arguments(program)
    reader, concrete = _Reader(fill), jax.ensure_compile_time_eval() if is_eager else nullcontext()
    try:
        with numpyro.validation_enabled(False), concrete, reader:
            program()
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise UnsupportedProgram(
            "The program uses a sampled value in Python or NumPy: branch with jnp.where, and "
            "pass an array through jnp.asarray before a latent indexes it."
        ) from error
    return {name: [steps[at] for at in sorted(steps)] for name, steps in reader.sites.items()}


def stacked(steps: Sequence[Site], arrays: Iterable[Any], shape: Shape) -> Any:
    """An array for each step of a site as one, with the scans' axes first."""
    arrays = list(arrays)
    module = jnp if any(map(is_traced, arrays)) else np
    whole = module.stack([module.broadcast_to(array, shape) for array in arrays])
    return whole.reshape(steps[0].lengths + shape)


def partly_observed(sites: Iterable[str]) -> list[str]:
    """The names that were sampled with an `obs_mask`."""
    stems = ((a.removesuffix(OBSERVED), a, b) for a, b in pairwise(sites))
    return [stem for stem, *pair in stems if pair == [stem + OBSERVED, stem + UNOBSERVED]]


def is_traced(array: Any) -> bool:
    """Whether it was computed from a sampled value."""
    return isinstance(array, jax.core.Tracer)


class _Reader(Messenger):
    def __init__(self, fill: Callable[[Site], Any]) -> None:
        super().__init__()
        self.fill, self.sites = fill, dict[str, dict[Shape, Site]]()

    def process_message(self, msg: dict) -> None:
        if msg["type"] == "control_flow":
            if msg["fn"] is not scan_wrapper:
                raise UnsupportedProgram(
                    "The program samples inside a cond: choose the parameters with jnp.where, "
                    "and sample once."
                )
            msg["value"] = _unrolled(msg["kwargs"]["substitute_stack"], *msg["args"])
        elif msg["type"] == "plate" and msg["args"][1] not in (None, msg["args"][0]):
            raise UnsupportedProgram(f"The plate {msg['name']!r} subsamples: give it all the data.")
        elif msg["type"] == "sample":
            site = _site(msg)
            steps = self.sites.setdefault(site.name, {})
            if site.step in steps:
                raise UnsupportedProgram(f"Two sites are called {site.name!r}: rename one.")
            msg["value"] = self.fill(site)
            steps[site.step] = site._replace(value=msg["value"])


class _Step(Messenger):
    """Numbers the sites of one step of a scan, and gives each its part of a conditioned series."""

    def __init__(self, step: int, length: int, given: list[tuple[str, Any]]) -> None:
        super().__init__()
        self.step, self.length, self.given = step, length, given

    def process_message(self, msg: dict) -> None:
        if msg["type"] != "sample":
            return
        for handler, series in self.given:
            if isinstance(series, dict) and msg["name"] in series:
                msg["value"] = series[msg["name"]][self.step]
                msg["is_observed"] |= handler == "condition"
        msg["name"] += f"@{self.step}"  # Hides it from the handlers that hold the whole series.
        msg["steps"] = ((self.step, self.length), *msg.get("steps", ()))


def _unrolled(given: list, body: Any, carry: Any, xs: Any, length: Any, reverse: bool) -> tuple:
    """What NumPyro's scan returns, by a Python loop whose sites pass through every handler."""
    length = len(jax.tree.leaves(xs)[0]) if length is None else length
    outputs = [None] * length
    for step, place in enumerate(range(length)[:: -1 if reverse else 1]):
        with _Step(step, length, given):
            x = jax.tree.map(lambda series, place=place: jnp.asarray(series)[place], xs)
            carry, outputs[place] = body(jax.tree.map(jnp.asarray, carry), x)
    ys = jax.tree.map(lambda *each: jnp.stack(each), *outputs) if length else None
    return (length, None, carry), (PytreeTrace({}), ys)


def _site(msg: dict) -> Site:
    whole = law = msg["fn"]
    mask: Any = True
    while isinstance(law, _WRAPPERS):
        if isinstance(law, distributions.MaskedDistribution):
            mask = jnp.logical_and(mask, law._mask)
        elif isinstance(law, distributions.Independent):
            mask = _trailing(mask, law.reinterpreted_batch_ndims)
        law = law.base_dist
    value, places = msg["value"], msg.get("steps", ())
    shape = whole.shape(msg["kwargs"]["sample_shape"])
    shape = np.broadcast_shapes(shape, () if value is None else np.shape(value))
    scale = 1.0 if msg["scale"] is None else msg["scale"]
    return Site(
        name=msg["name"].rsplit("@", len(places))[0],
        step=tuple(step for step, _ in places),
        lengths=tuple(length for _, length in places),
        plates=frozenset(plate.name for plate in msg["cond_indep_stack"]),
        whole=whole,
        law=law,
        shape=shape[: len(shape) - len(law.event_shape)],
        mask=mask,
        scale=_trailing(scale, len(whole.event_shape) - len(law.event_shape)),
        value=value,
        is_observed=msg["is_observed"],
    )


def _trailing(array: Any, n_axes: int) -> Any:
    return jnp.reshape(array, jnp.shape(array) + (1,) * n_axes) if jnp.ndim(array) else array


_WRAPPERS = (
    distributions.ExpandedDistribution,
    distributions.Independent,
    distributions.MaskedDistribution,
)
