"""The inference methods by name, or a user's own."""

from typing import Any

from opinionlab.estimators import declared
from opinionlab.estimators.registry import DECLARED, MAPS, TOPICS, Family
from opinionlab.inference.ljst import blocked, cvb0, map_em
from opinionlab.inference.ljst.topics_first import TopicsFirst
from opinionlab.inference.method import MapSampler, Method, Sampler, adopt


def topic_method(choice: Any, n_warmup: int, n_topic_sweeps: int) -> Method:
    """The method of this name, or the user's own object with `init`, `step` and `draw`."""
    gibbs = TopicsFirst(n_topic_sweeps)
    ours: dict[str, Any] = {"gibbs": gibbs, "blocked": blocked, "cvb0": cvb0, "map-em": map_em}
    ours |= {name: declared.DeclaredLjst(name, n_warmup * (name == "nuts")) for name in DECLARED}
    return _chosen(choice, ours, TOPICS, Sampler, "draw")


def map_method(choice: Any, n_warmup: int) -> Method:
    """The method of this name, or the user's own object with `init`, `step` and `params`."""
    from opinionlab.inference.tlcm import accelerated_em, em, gibbs

    ours: dict[str, Any] = {"accelerated-em": accelerated_em, "em": em, "gibbs": gibbs}
    ours |= {name: declared.DeclaredTlcm(name, n_warmup * (name == "nuts")) for name in DECLARED}
    return _chosen(choice, ours, MAPS, MapSampler, "params")


def _chosen(choice: Any, ours: dict[str, Any], family: Family, shape: type, reader: str) -> Method:
    name = str(choice) if isinstance(choice, str) else None
    source: Any = ours.get(name) if name else choice
    if not isinstance(source, shape):
        raise ValueError(
            f"method must be one of {', '.join(family.methods)}, or an object with init, step "
            f"and {reader}."
        )
    return adopt(source, name)  # type: ignore[arg-type]
