"""Reads the sites of a Pyro program, and holds them to ``summable``.

The program runs on tensors that know their origin. Each latent is a single 0, so no array of
tokens by words is made.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from pyro import distributions
from pyro.poutine.messenger import Messenger
from pyro.poutine.util import site_is_subsample
from torch.utils._pytree import tree_map_only

from opinionlab.inference.summable import (
    UNBATCHED,
    UNKNOWN_LAW,
    Kind,
    Origin,
    Plate,
    Site,
    merge,
    plate_depth,
    refusal,
    require_summable,
)

# After these, and after an operation in place, no origin could be followed.
ESCAPES = {
    *("__bool__", "__int__", "__float__", "__index__", "__array__", "__setitem__"),
    *("item", "tolist", "numpy"),
}
JUMPS = {  # Though their results are real.
    *("floor", "ceil", "round", "trunc", "fix", "frac", "sign", "sgn", "copysign", "heaviside"),
    *("fmod", "remainder", "mod", "rmod", "floor_divide", "floordiv", "rfloordiv"),
    *("atan2", "arctan2", "threshold", "hardshrink", "histc"),
}
ELEMENTWISE = {
    *("add", "sub", "rsub", "mul", "div", "rdiv", "neg", "pow", "exp", "log", "where"),
    *("eq", "ne", "lt", "le", "gt", "ge", "long", "double", "bool", "expand", "broadcast_tensors"),
}


def screen(program: Callable[[], Any]) -> tuple[dict[str, torch.Tensor], int]:
    """The priors of the Dirichlet sites and the depth of the plates, or a `ValueError`."""
    depth = plate_depth(_read(program, 1).sites)
    reader = _read(program, depth + 1)
    require_summable(reader.sites, 1)
    return reader.concentrations, depth


def _read(program: Callable[[], Any], rank: int) -> _Reader:
    try:
        with _Reader(rank) as reader:
            program()
    except IndexError as error:
        raise ValueError(UNBATCHED) from error
    return reader


class _Reader(Messenger):
    """Notes each site, and gives an unobserved one a value. A latent's has `rank` axes."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank
        self.sites: dict[str, Site] = {}
        self.concentrations: dict[str, torch.Tensor] = {}

    def _pyro_sample(self, msg: Any) -> None:
        name, law, data = msg["name"], msg["fn"], msg["value"]
        if site_is_subsample(msg):
            if law.subsample_size not in (None, law.size) or data is not None:
                raise refusal(name, "is a plate that subsamples: give it all the data")
            return
        kind, frames = _kind(msg), msg["cond_indep_stack"]
        arrays = list(_tensors([law, data, msg["mask"], msg["scale"]]))
        rows = () if data is None else data.shape[: data.dim() - law.event_dim]
        weights = [weight.shape for weight in _tensors([msg["mask"], msg["scale"]])]
        self.sites[name] = Site(
            kind,
            frozenset(Plate(p.name, p.dim, p.size) for p in frames if p.vectorized),
            tuple(torch.broadcast_shapes(law.batch_shape, rows, *weights)),
            merge(map(_origin, arrays)),
        )
        if kind == "table":
            prior = self.concentrations[name] = _base(law).concentration.expand(law.shape())
            value = torch.ones(prior.shape, dtype=prior.dtype) / prior.shape[-1]
            msg["value"] = _mark(value, Origin(tables=frozenset([name])), self.rank)
        elif kind == "latent":
            value = torch.zeros((1,) * self.rank, dtype=law.enumerate_support(False).dtype)
            msg["value"] = _mark(value, Origin(latents=frozenset([name])), self.rank)
        elif isinstance(law, distributions.Categorical) and not law.support.check(data).all():
            raise refusal(name, "has data outside its support")


def _kind(msg: Any) -> Kind:
    if msg["is_observed"]:
        return "observed"
    if msg["value"] is not None or torch.is_tensor(msg["scale"]) or msg["scale"] != 1:
        raise refusal(msg["name"], "is scaled or given a value, but not observed")
    if type(_base(msg["fn"])) is distributions.Dirichlet and msg["mask"] is None:
        return "table"
    if isinstance(msg["fn"], distributions.Categorical | distributions.Bernoulli):
        return "latent"
    raise refusal(msg["name"], UNKNOWN_LAW)


def _base(law: Any) -> Any:
    return law.base_dist if isinstance(law, torch.distributions.Independent) else law


class _Marked(torch.Tensor):
    """A tensor that hands its origin on to whatever is computed from it."""

    origin: Origin
    rank: int

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.__name__.strip("_"), kwargs or {}
        operands = [tensor for tensor in _tensors([args, kwargs]) if isinstance(tensor, _Marked)]
        origin, rank = merge(map(_origin, operands)), operands[0].rank
        if func.__name__ in ESCAPES or func.__name__ == f"{name}_" or "out" in kwargs:
            reason = f"goes through `{name}`: compute new tensors from it, and branch with where"
            raise refusal(min(origin.tables | origin.latents), reason)
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs)
            if not (outputs := list(_tensors(result))):
                return result
            if origin.latents and not all(
                _keeps_apart(name, args, kwargs, o, rank) for o in outputs
            ):
                origin = origin.mixed_by(name)
            is_real = all(output.is_floating_point() for output in outputs)
            if origin.tables and (name in JUMPS or kwargs.get("rounding_mode") or not is_real):
                origin = origin.cut_by(name)
            return tree_map_only(torch.Tensor, lambda out: _mark(out, origin, rank), result)


def _keeps_apart(name: str, args: Any, kwargs: Any, result: torch.Tensor, rank: int) -> bool:
    """Whether the first `rank` axes of all that depends on a latent become those of the result."""
    ranks = {tensor.dim() for tensor in _tensors([args, kwargs]) if _origin(tensor).latents}
    if name == "getitem":
        table, index = args[0], args[1] if isinstance(args[1], tuple) else args[1:]
        if _origin(table).latents:
            return index == (..., None)
        arrays = [part for part in index if torch.is_tensor(part) and part.dtype == torch.long]
        leading = all(isinstance(part, int | torch.Tensor) for part in index)
        only_numbers = len(arrays) == len(list(_tensors(index)))
        return leading and only_numbers and ranks == {max(part.dim() for part in arrays)}
    if name in ("sum", "logsumexp"):  # As a Categorical normalises its rows.
        return [*args[1:], *kwargs.values()] == [-1, True] and result.dim() > rank
    return name in ELEMENTWISE and ranks == {result.dim()}


def _mark(tensor: torch.Tensor, origin: Origin, rank: int) -> torch.Tensor:
    marked = tensor.as_subclass(_Marked)
    marked.origin, marked.rank = origin, rank
    return marked


def _origin(tensor: torch.Tensor) -> Origin:
    return getattr(tensor, "origin", Origin())


def _tensors(tree: Any) -> Iterator[torch.Tensor]:
    if isinstance(tree, torch.Tensor):
        yield tree
    elif isinstance(tree, torch.distributions.Distribution):
        yield from _tensors(vars(tree))
    elif isinstance(tree, list | tuple | dict):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _tensors(branch)
