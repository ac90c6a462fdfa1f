"""The words in which a schema is written, and building values from parts that keep to it.

A *spec* says whether a saved value is of the right form. Axes have names, and a name stands for one
size throughout a file, which is how arrays are known to fit together. "_" is any size.
"""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from opinionlab.estimators.saving.packing import Parts
from opinionlab.inference.misfit import Misfit

Sizes = dict[str, int]
Spec = Callable[[Any, Sizes], Any]


class Schema(NamedTuple):
    """How a class of ours is saved.

    Attributes:
        fields: a spec for each attribute that is saved.
        build: makes it from those, if the class itself does not.
        needs: the model's other values that it refers to, and does not save again.
    """

    kind: type
    fields: dict[str, Spec]
    build: Callable | None = None
    needs: tuple[str, ...] = ()


def of(*kinds: Any) -> Spec:
    """An instance of one of these."""
    return lambda value, _: isinstance(value, kinds)


def one_of(*choices: Any) -> Spec:
    """One of these names."""
    return lambda value, _: isinstance(value, str) and value in choices


def maybe(spec: Spec) -> Spec:
    """That, or None."""
    return lambda value, sizes: value is None or spec(value, sizes)


def size(axis: str) -> Spec:
    """A whole number that is the size of an axis."""
    return lambda value, sizes: isinstance(value, Integral) and _fits(axis, [int(value)], sizes)


def listed(axis: str, kind: Any, spec: Spec | None = None) -> Spec:
    """A list, tuple, index or table as long as the axis, of which each item meets `spec`."""
    return lambda value, sizes: (
        isinstance(value, kind)
        and _fits(axis, [len(value)], sizes)
        and (spec is None or all(spec(item, sizes) for item in value))
    )


def several(*specs: Spec) -> Spec:
    """A tuple with an item for each."""
    return lambda value, sizes: (
        isinstance(value, tuple)
        and len(value) == len(specs)
        and all(spec(item, sizes) for spec, item in zip(specs, value, strict=True))
    )


def named(spec: Spec) -> Spec:
    """A dict of which each value is that."""
    return lambda value, sizes: (
        isinstance(value, dict) and all(spec(item, sizes) for item in value.values())
    )


def array(kinds: str, axes: str, below: str | None = None, form: Any = np.ndarray) -> Spec:
    """An array of one of NumPy's `kinds` on these axes, whose entries may number another axis."""

    def spec(value: Any, sizes: Sizes) -> bool:
        fits = isinstance(value, form) and value.dtype.kind in kinds
        if not fits or not _fits(axes, value.shape, sizes):
            return False
        return not (below and value.size) or 0 <= value.min() <= value.max() < sizes.get(below, 0)

    return spec


def matrix(axes: str) -> Spec:
    """A sparse matrix."""
    return array("fi", axes, form=sparse.csr_array)


def build(value: Any, schemas: Mapping[str, Schema], sizes: Sizes, built: dict[str, Any]) -> Any:
    """`value`, with each of its `Parts` checked and built. `built` has the earlier values."""
    if type(value) is tuple:
        return tuple(build(item, schemas, sizes, built) for item in value)
    if not isinstance(value, Parts):
        return value
    schema = schemas.get(value.kind)
    if schema is None or value.fields.keys() != schema.fields.keys() or schema.needs - built.keys():
        raise Misfit(f"It holds a {value.kind} of an unknown form.")
    fields = {name: build(value.fields[name], schemas, sizes, built) for name in schema.fields}
    require(fields, schema.fields, sizes)
    others = {name.rstrip("_"): built[name] for name in schema.needs}
    return (schema.build or schema.kind)(**fields, **others)


def require(values: Mapping[str, Any], specs: Mapping[str, Spec], sizes: Sizes) -> None:
    """Refuse values that do not meet their specs."""
    for name, spec in specs.items():
        if name not in values or not spec(values[name], sizes):
            raise Misfit(f"Its {name.strip('_')} does not fit the rest.")


def _fits(axes: str, shape: Any, sizes: Sizes) -> bool:
    names = axes.split()
    return len(names) == len(shape) and all(
        name == "_" or sizes.setdefault(name, n) == n for name, n in zip(names, shape, strict=True)
    )
