"""A NumPyro program as its sites and a graph of operations. No sampled value is ever computed."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import RLock
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.contrib.control_flow.scan import scan_wrapper
from numpyro.primitives import Messenger

from opinionlab.inference.arguments import require_no_arguments
from opinionlab.inference.derived.graph import is_traced, nodes_of, source
from opinionlab.inference.derived.scanning import Carry, scanned
from opinionlab.inference.derived.sites import (
    CHOICES,
    TABLES,
    UNOBSERVED,
    Site,
    Stacked,
    sites_of,
    unwrapped,
)
from opinionlab.inference.derived.values import Underivable

# NumPyro keeps one stack of handlers for all threads, so only one may run a program at a time.
TRACING = RLock()

_NOT_NUMPYRO = {  # What NumPyro itself will not run, by the words of its error.
    "control flow primitive under a `plate`": (
        "NumPyro runs no scan inside a plate: enter the plate in the scan's body."
    ),
    "'scale' argument should be positive": (
        "NumPyro takes only positive scales: write handlers.mask(mask=counts > 0) and "
        "handlers.scale(scale=np.maximum(counts, 1))."
    ),
}


def trace(program: Callable[[], Any]) -> tuple[list[Site], list[Carry]]:
    """The program's sites, in its order, and the carries of its scans."""
    require_no_arguments(program)
    sites, carries = list[Site](), list[Carry]()

    def all_arrays() -> list[dict[str, Any]]:
        return [site.arrays for site in sites] + [carry.arrays for carry in carries]

    def run(anchor: jax.Array) -> list[Any]:
        # Operations on the data stay concrete, so that `docs.max() + 1` can size a plate.
        with jax.ensure_compile_time_eval():
            with handlers.trace() as messages, _Standing(anchor, carries):
                program()
            sites.extend(sites_of(messages).values())
        return [array for arrays in all_arrays() for array in arrays.values() if is_traced(array)]

    with TRACING, jax.enable_x64(), numpyro.validation_enabled(False), _explained():
        nodes = iter(nodes_of(jax.make_jaxpr(run)(0), [np.zeros(())]))
    for arrays in all_arrays():
        arrays |= {
            name: next(nodes) if is_traced(a) else np.asarray(a) for name, a in arrays.items()
        }
    for site in sites:
        if site.twin:
            site.name = site.name.removesuffix(UNOBSERVED)
    return sites, carries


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


@contextmanager
def _explained() -> Iterator[None]:
    """Turns errors of JAX and NumPyro into refusals."""
    try:
        yield
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise Underivable(
            "The program uses a sampled value, or an input of a scan, in Python or NumPy: branch "
            "with jnp.where, and pass an array through jnp.asarray before such a value indexes it."
        ) from error
    except (ValueError, NotImplementedError) as error:
        for words, refusal in _NOT_NUMPYRO.items():
            if words in str(error):
                raise Underivable(refusal) from error
        raise


class _Standing(Messenger):
    """Gives each unobserved site a value that only stands for one. In a scan, `carries` is None."""

    def __init__(self, anchor: jax.Array, carries: list[Carry] | None = None) -> None:
        super().__init__()
        self.anchor, self.carries = anchor, carries

    def process_message(self, msg: dict) -> None:
        if msg["type"] == "control_flow":
            if msg["fn"] is not scan_wrapper:
                raise Underivable(
                    "The program uses cond: declare each site once, and choose its probs with "
                    "jnp.where."
                )
            if self.carries is None:
                raise Underivable("A scan holds another: make one a plate or a Python loop.")
            msg["fn"] = partial(scanned, _Standing, self.anchor, self.carries)
        elif msg["type"] == "plate" and msg["args"][1] not in (None, msg["args"][0]):
            raise Underivable(f"The plate {msg['name']!r} subsamples: drop its subsample_size.")
        elif msg["type"] == "param":
            raise Underivable(
                f"{msg['name']!r} is a param: make it a constant or a Dirichlet site."
            )
        elif msg["type"] == "sample" and not msg["is_observed"]:
            self._stand_in(msg)

    def _stand_in(self, msg: dict) -> None:
        name, law = msg["name"], type(unwrapped(msg["fn"])[0])
        if law is Stacked:
            return
        if msg["value"] is not None:
            raise Underivable(
                f"The site {name!r} is substituted but not observed: use "
                "numpyro.handlers.condition."
            )
        if law not in TABLES + CHOICES:
            change = (
                "write handlers.mask in place of obs_mask"
                if name.endswith(UNOBSERVED)
                else "make it a constant, or let a Categorical choose among a grid of its values"
            )
            raise Underivable(
                f"The site {name!r} is a {law.__name__}, and only Dirichlet, Beta, Categorical "
                f"and Bernoulli may be unobserved: {change}."
            )
        shape = msg["fn"].shape(msg["kwargs"]["sample_shape"])
        msg["key"], msg["value"] = source(self.anchor, shape, float if law in TABLES else int)
