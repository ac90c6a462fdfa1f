"""Python values as JSON plus a list of plain arrays, and back, with their types kept.

Whatever JSON lacks becomes ``{"kind": ..., "value": ...}``. Unpacking builds only the kinds named
here, so a file cannot make it run code.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


@dataclass(frozen=True)
class Parts:
    """A value of ours that has been read, but not yet checked against its schema or built."""

    kind: str
    fields: dict[str, Any]


def pack(value: Any, arrays: list[np.ndarray], ours: Callable = lambda _: None) -> Any:
    """Return `value` as JSON, appending its arrays to `arrays`. Raise TypeError if it has none.

    `ours` gives the kind and the parts of a value that has a schema, and None for any other.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [item if type(item) is str else pack(item, arrays, ours) for item in value]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"kind": "array", "value": len(arrays) - 1}
    kind, parts = ours(value) or _take_apart(value)
    return {"kind": kind, "value": pack(parts, arrays, ours)}


def unpack(packed: Any, arrays: list[np.ndarray]) -> Any:
    """Undo `pack`, but for the values that have a schema, which come back as `Parts`."""
    if isinstance(packed, list):
        return [item if type(item) is str else unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    if packed["kind"] == "array":
        return arrays[packed["value"]]
    return _put_together(packed["kind"], unpack(packed["value"], arrays))


def _take_apart(value: Any) -> tuple[str, Any]:
    if sparse.issparse(value):  # Before Mapping: one sparse format is a dict.
        matrix = sparse.csr_array(value)
        return "sparse", [matrix.data, matrix.indices, matrix.indptr, matrix.shape]
    match value:
        case Mapping():
            return "mapping", [list(value), list(value.values())]
        case tuple():
            return "tuple", list(value)
        case set() | frozenset():
            return "set" if isinstance(value, set) else "frozenset", sorted(value, key=repr)
        case range():
            return "range", [value.start, value.stop, value.step]
        case PurePath():
            return "path", str(value)
        case np.ndarray():
            return "objects", [value.ravel().tolist(), value.shape]
        case pd.Index():
            return "index", [value.to_numpy(), list(value.names)]
        case pd.Series():
            return "series", [value.to_numpy(), value.index, value.name]
        case pd.DataFrame():
            return "frame", [[part.to_numpy() for _, part in value.items()], *value.axes]
        case np.random.Generator():
            return "generator", value.bit_generator.state
        case np.random.RandomState():
            return "random_state", value.get_state()
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _put_together(kind: str, parts: Any) -> Any:
    match kind:
        case "mapping":
            return dict(zip(*parts, strict=True))
        case _ if kind in COLLECTIONS:
            return COLLECTIONS[kind](parts)
        case "range":
            return range(*parts)
        case "path":
            return Path(parts)
        case "objects":
            return np.fromiter(parts[0], dtype=object, count=len(parts[0])).reshape(parts[1])
        case "sparse":
            matrix = sparse.csr_array(tuple(parts[:3]), shape=parts[3])
            matrix.check_format(full_check=True)
            return matrix
        case "index":
            return pd.Index(parts[0].tolist() if len(parts[1]) > 1 else parts[0]).set_names(
                parts[1]
            )
        case "series":
            return pd.Series(parts[0], index=parts[1], name=parts[2])
        case "frame":
            return pd.DataFrame(dict(enumerate(parts[0])), parts[1]).set_axis(parts[2], axis=1)
        case "generator" if parts["bit_generator"] in BIT_GENERATORS:
            bits = getattr(np.random, parts["bit_generator"])()
            bits.state = parts
            return np.random.Generator(bits)
        case "random_state":
            random_state = np.random.RandomState()
            random_state.set_state(parts)
            return random_state
        case _ if kind[0].isupper():
            return Parts(kind, dict(parts))
    raise ValueError(f"unknown kind {kind!r}")
