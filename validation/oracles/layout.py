"""Named arrays laid end to end."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]
Shape = tuple[int, ...]


class Layout:
    """Where each array lies along a last axis."""

    def __init__(self, shapes: dict[str, Shape]) -> None:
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
        require_names(arrays, list(self.shapes))
        parts: list[NDArray] = []
        for name, shape in self.shapes.items():
            array = np.asarray(arrays[name])
            batch = parts[0].shape[:-1] if parts else array.shape[: array.ndim - len(shape)]
            require_shape(repr(name), array, batch + shape)
            parts.append(array.reshape(*batch, prod(shape)))
        return np.concatenate(parts, axis=-1) if parts else np.zeros(0, dtype=int)

    def spread(self, values: Mapping[str, Any], dtype: type) -> NDArray:
        """[entry] each array's own value, or values that broadcast to it."""
        whole = {name: np.broadcast_to(values[name], shape) for name, shape in self.shapes.items()}
        return self.join(whole).astype(dtype)

    def places(self) -> list[str]:
        """[entry] its name, such as z[2]."""
        return [
            name + (str(list(index)) if index else "")
            for name, shape in self.shapes.items()
            for index in np.ndindex(shape)
        ]


def require_names(arrays: Any, names: list[str]) -> None:
    """Refuse anything but a mapping of exactly these names."""
    if not isinstance(arrays, Mapping) or arrays.keys() != set(names):
        found = list(arrays) if isinstance(arrays, Mapping) else type(arrays).__name__
        raise ValueError(f"Expected a dict of the sites {names}, not {found}.")


def require_shape(what: str, array: NDArray, shape: Shape) -> None:
    """Refuse another shape, and say what it looks like."""
    if array.shape == shape:
        return
    hint = ""
    if sorted(array.shape) == sorted(shape):
        hint = " It looks transposed."
    elif array.shape == tuple(size + 1 for size in shape):
        hint = " It looks one-based: count from 0."
    raise ValueError(f"{what} must have the shape {shape}, not {array.shape}.{hint}")
