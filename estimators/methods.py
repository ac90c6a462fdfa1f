"""The inference methods by name, or a user's own."""

from importlib import import_module
from typing import Any

from opinionlab.estimators import declared
from opinionlab.estimators.registry import DECLARED, MAPS, TOPICS, Family
from opinionlab.inference.ljst.topics_first import TopicsFirst
from opinionlab.inference.method import MapSampler, Method, Sampler, adopt


def topic_method(choice: Any, n_warmup: int, n_topic_sweeps: int, in_lanes: bool = False) -> Method:
    """The method of this name, or the user's own object with `init`, `step` and `draw`."""
    built: dict[str, Any] = {
        n: declared.DeclaredLjst(n, n_warmup * (n == "nuts")) for n in DECLARED
    }
    built["gibbs"] = TopicsFirst(n_topic_sweeps, in_lanes)
    return _chosen(choice, built, TOPICS, "ljst", Sampler, ("draw", "responsibilities"))


def map_method(choice: Any, n_warmup: int) -> Method:
    """The method of this name, or the user's own object with `init`, `step` and `params`."""
    built = {n: declared.DeclaredTlcm(n, n_warmup * (n == "nuts")) for n in DECLARED}
    return _chosen(choice, built, MAPS, "tlcm", MapSampler, ("params", "objective"))


def _chosen(
    choice: Any, built: dict, family: Family, folder: str, shape: type, own: tuple[str, ...]
) -> Method:
    """A method of ours that is not among the `built` is the module of its name in `folder`."""
    name = str(choice) if isinstance(choice, str) else None
    if name and name in family.methods:
        module = f"opinionlab.inference.{folder}.{name.replace('-', '_')}"
        choice = built.get(name) or import_module(module)
    if not isinstance(choice, shape):
        raise ValueError(
            f"method must be one of {', '.join(family.methods)}, or an object with init, step "
            f"and {own[0]}."
        )
    return adopt(choice, name, own)
