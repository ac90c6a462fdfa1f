"""Numbers that depend on the element of a site that is being read, and on a few small variables.

Such a number is a table over the variables' values. Elements whose tables are equal are of one
*kind* and share it, so its size does not grow with the corpus unless the data make it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MAX_NUMBERS = 2**27  # In one table.


class Underivable(ValueError):
    """The program is not of the form that can be derived. The message says why."""


@dataclass(eq=False)
class Variable:
    """A latent, at [element] flat `places` of its site; or, without one, a place along an axis.

    A latent that is masked there does not `exist`, and must make no difference to any term.
    """

    size: int
    site: str | None = None
    places: Any = None
    exists: bool = True


@dataclass(eq=False)
class Value:
    """`table` is [kind, *the variables' sizes], and `kinds` is [element], or None for one kind.

    Without variables the table is plain data: [element], or [1] for the same everywhere.
    """

    table: NDArray
    variables: tuple[Variable, ...] = ()
    kinds: NDArray | None = None

    @classmethod
    def of(cls, source: Any) -> Value:
        """A variable's own value, or data."""
        if isinstance(source, Variable) and source.size > 1:
            return cls(np.arange(source.size)[None], (source,))
        return cls(np.atleast_1d(0 if isinstance(source, Variable) else source))

    def over(self, variables: tuple[Variable, ...], elements: Any = None) -> NDArray:
        """The table, or its rows for some elements, with an axis for each of these variables."""
        rows = slice(None) if elements is None or len(self.table) == 1 else elements
        rows = rows if self.kinds is None or elements is None else self.kinds[elements]
        order = sorted(range(len(self.variables)), key=lambda n: variables.index(self.variables[n]))
        table = self.table[rows].transpose(0, *(n + 1 for n in order))
        return table.reshape(-1, *(v.size if v in self.variables else 1 for v in variables))

    def given(self, variable: Variable, value: Value) -> Value:
        """This number, with a variable replaced."""
        if variable not in self.variables:
            return self
        places = (value if v is variable else Value.of(v) for v in self.variables)
        kinds = Value.of(0 if self.kinds is None else self.kinds)
        return apply(lambda *place: self.table[place], kinds, *places)

    def reduced(self, variable: Variable, function: Callable) -> Value:
        """`function`, which takes an `axis`, over the values of a variable."""
        rest = tuple(v for v in self.variables if v is not variable)
        table = self.over((*rest, variable))
        table = np.broadcast_to(table, (*table.shape[:-1], variable.size))
        if not self.variables:
            return Value(function(table, axis=-1))
        return _simplest(function(table, axis=-1), rest, self.kinds)


def apply(function: Callable, *values: Value) -> Value:
    """A function of arrays that broadcasts, applied to these numbers."""
    variables = tuple(dict.fromkeys(v for value in values for v in value.variables))
    if not variables:
        return Value(np.atleast_1d(function(*(value.table for value in values))))
    kinds, firsts = common_kinds(values)
    shape = len(firsts), *(variable.size for variable in variables)
    if prod(shape) > MAX_NUMBERS:
        raise Underivable(
            "needs a table of its own for too many elements and latent values: index by latents "
            "and by data on separate axes, and by fewer latents at once"
        )
    table = function(*(value.over(variables, firsts) for value in values))
    return _simplest(np.broadcast_to(table, shape), variables, kinds)


def common_kinds(values: Sequence[Value]) -> tuple[NDArray | None, NDArray]:
    """[element] kinds within which none of these numbers differs, and an element of each kind."""
    kinds = None
    for value in values:
        if len(value.table) > 1:
            own = value.kinds if value.variables else np.unique_inverse(value.table).inverse_indices
            kinds = pd.factorize(own if kinds is None else kinds * len(value.table) + own)[0]
    if kinds is None:
        return None, np.zeros(1, int)
    firsts = np.empty(kinds.max() + 1, int)
    firsts[kinds] = np.arange(len(kinds))
    return kinds, firsts


def _simplest(table: NDArray, variables: tuple[Variable, ...], kinds: NDArray | None) -> Value:
    """The number, without the variables and kinds that make no difference to it."""
    for axis in range(table.ndim):
        first = table[(slice(None),) * axis + (slice(1),)]
        if table.shape[axis] > 1 and (table == first).all():
            table = first
    kept = tuple(v for v, size in zip(variables, table.shape[1:], strict=True) if size > 1)
    table = table.reshape(-1, *(variable.size for variable in kept))
    if len(table) == 1:
        return Value(table, kept)
    return Value(table, kept, kinds) if kept else Value(table[kinds])
